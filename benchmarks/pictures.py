"""Each display's 20 panels, beside the same marks drawn with pyplot; and a lineup of 100,000 rows."""

import io
import time

import matplotlib.pyplot as plt
import numpy as np
from timing import measure_median_seconds

import ppc_widgets as ppc
from ppc_widgets.plots.registry import DISPLAYS
from ppc_widgets.plots.render.artists import add_marks
from ppc_widgets.plots.render.panel_images import PanelRenderer

MODEL = """
y ~ Normal(x, 1)
k ~ Poisson(3)
hit ~ Bernoulli(logit=x)
t ~ Censored(Exponential(1), upper=2)
a[40] ~ Normal(0, 1)
observe y, k, hit, t
"""
SHOWS = {
    **{name: f"{name}(y)" for name in DISPLAYS},
    **{name: f"{name}(k)" for name in ("bars", "rootogram")},
    **{name: f"{name}(y, by=g)" for name in ("dots", "box")},
    "scatter": "scatter(x, y)",
    "calibration": "calibration(hit)",
    "survival": "survival(t)",
    "batch": "batch(a)",
    "heatmap": "heatmap(y, g, step)",
    "map": "map(x, north, y)",
}


def fit_example(rows):
    rng = np.random.default_rng(1)
    x, index = rng.normal(size=rows), np.arange(rows)
    data = {"x": x, "north": rng.normal(size=rows), "g": index % 5, "step": index // 5, "y": rng.normal(x)}
    data.update(k=rng.poisson(3, rows), hit=rng.logistic(x) > 0, t=np.minimum(rng.exponential(size=rows), 2))
    return ppc.Model(MODEL, data).fit(seed=1)


def render_panels(lineup):
    renderer = PanelRenderer(lineup.plot)
    return [renderer.render_panel(panel_id) for panel_id in lineup.panel_ids]


def render_with_pyplot(lineup):
    """Draw `lineup` with pyplot, given our computed marks, with one artist for each mark."""
    figure, axes = plt.subplots(4, 5, sharex=True, sharey=True, figsize=(10, 6))
    for panel, panel_id in zip(axes.flat, lineup.panel_ids, strict=True):
        add_marks(panel, lineup.plot.get_marks(panel_id), "C0")
    panel.set(xlim=lineup.plot.x.limits, ylim=lineup.plot.y.limits)
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def print_report():
    small = fit_example(100)
    large = fit_example(100_000)
    print("| display | 20 panels | pyplot | ratio | 100,000 rows |\n|" + " --- |" * 5)
    for name, show in SHOWS.items():
        lineups = iter([small.lineup(show, redraw="a") for _ in range(7)])
        seconds = measure_median_seconds(lambda lineups=lineups: render_panels(next(lineups)), 5)
        last = next(lineups)
        rival_seconds = measure_median_seconds(lambda last=last: render_with_pyplot(last), 2)
        start_time = time.perf_counter()
        render_panels(
            large.lineup(
                show,
                redraw="a",
                keep=[
                    node
                    for node in ("y", "k", "hit", "t")
                    if f"{node})" not in show and f"({node}," not in show
                ],
            )
        )
        large_seconds = time.perf_counter() - start_time
        print(
            f"| {name} | {seconds * 1000:.0f} ms | {rival_seconds * 1000:.0f} ms |"
            f" {rival_seconds / seconds:.1f}× | {large_seconds:.2f} s |",
            flush=True,
        )
