"""What a user waits for in a notebook: the first lineup, its pictures, and the slider."""

import io
import subprocess
import sys
import tempfile
import time

import numpy as np
from jupyter_client.manager import KernelManager
from processes import BENCHMARK_DIRECTORY, RIVAL_PYTHON
from timing import measure_median_seconds

import ppc_widgets as ppc

SETUP = "%load_ext ppc_widgets\nimport ppc_widgets as ppc\nnewcomb = ppc.datasets.load('newcomb')"
MODEL = "mu ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(mu, sigma)\nobserve y"
CELL = f"%%ppcheck light --data newcomb\n{MODEL}\nshow hist(y)\ntest smallest = min(y)"

# A rival's user also needs the 20 histograms, and would draw them with pyplot.
RIVAL_CELL = """
import sys; sys.path.insert(0, {directory!r})
import pandas, rivals
import matplotlib.pyplot as plt
data = pandas.DataFrame({{"y": {y}}})
rivals.fit_with_{rival}("newcomb", data, 1.0, 1)
figure, axes = plt.subplots(4, 5, sharex=True, sharey=True)
for panel in axes.flat:
    panel.hist(data["y"], bins=25)
plt.show()
"""


def time_fresh_kernel(cells, python_command):
    """Return the seconds from the first of `cells` to the last one's output, in a kernel of `python_command`.

    The result is the minimum of three runs, so that disk caches are warm.
    """
    durations = []
    for _ in range(3):
        manager = KernelManager()
        manager.kernel_spec.argv = [*python_command, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        manager.start_kernel(stderr=subprocess.DEVNULL)
        client = manager.client()
        client.start_channels()
        try:
            client.wait_for_ready(timeout=600)
            start_time = time.perf_counter()
            for cell in cells:
                reply = client.execute_interactive(cell, output_hook=lambda message: None)
                assert reply["content"]["status"] == "ok", reply["content"]
            durations.append(time.perf_counter() - start_time)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
    return min(durations)


def print_first_lineup_times():
    seconds = time_fresh_kernel([SETUP, CELL], [sys.executable])
    y = np.asarray(ppc.datasets.load("newcomb")["y"]).tolist()
    rival_seconds = {}
    for rival in ("nutpie", "numpyro"):
        cell = RIVAL_CELL.format(directory=str(BENCHMARK_DIRECTORY), rival=rival, y=y)
        rival_seconds[rival] = time_fresh_kernel([cell], RIVAL_PYTHON)
    rival_text = ", ".join(f"{rival} {value:.2f} s" for rival, value in rival_seconds.items())
    ratio = min(rival_seconds.values()) / seconds
    print(f"Fresh kernel to first lineup: {seconds:.2f} s; {rival_text}: {ratio:.1f}× (goal 2×)")
    probe = "import IPython, sys; IPython.InteractiveShell.instance().run_cell('%load_ext ppc_widgets')\n"
    probe += "print([name for name in ('scipy', 'matplotlib', 'jax') if name in sys.modules])"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    print(f"Of SciPy, matplotlib and JAX, %load_ext imports: {loaded.strip()}")


def print_panel_times():
    import matplotlib.pyplot as plt

    from ppc_widgets.plots.render.panel_images import PanelRenderer

    fit = ppc.Model(MODEL, ppc.datasets.load("newcomb")).fit(seed=1)
    samples = [panel["y"] for panel in fit.lineup().panels]

    def render_panels():
        lineup = fit.lineup("hist(y)")
        renderer = PanelRenderer(lineup.plot)
        return [renderer.render_panel(panel_id) for panel_id in lineup.panel_ids]

    def render_with_pyplot():
        figure, axes = plt.subplots(4, 5, sharex=True, sharey=True, figsize=(10, 6))
        for panel, y in zip(axes.flat, samples, strict=True):
            panel.hist(y, bins=np.linspace(-48, 72, 31))
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)

    fast, slow = measure_median_seconds(render_panels, 9), measure_median_seconds(render_with_pyplot, 5)
    print(f"20 panels: {fast * 1000:.0f} ms; pyplot {slow * 1000:.0f} ms: {slow / fast:.1f}× (goal 5×)")


def print_slider_times():
    sys.path.insert(0, str(BENCHMARK_DIRECTORY.parent / "tests"))
    from browser.lab import find_chromium, start_jupyter_lab

    if find_chromium() is None:
        print("Slider: skipped, since there is no Chromium.")
        return
    with tempfile.TemporaryDirectory() as directory, start_jupyter_lab(directory) as lab:
        notebook = lab.create_notebook()
        notebook.run_cell(SETUP)
        lineup = notebook.run_cell(CELL).wait_for_view()
        times = [lineup.move_slider(stop) for stop in (20, 24, 39, 9, 59, 99, 19, 49, 29)]
    print(
        f"Slider move until painted: median {np.median(times):.0f} ms, worst {max(times):.0f} ms (goal about 100 ms)"
    )


def print_report():
    print_first_lineup_times()
    print_panel_times()
    print_slider_times()
