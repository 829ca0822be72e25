"""Each feature at a textbook size and at ten times that, through its Python call, its magic and its widget.

The data are simulated counts in groups. Times are of one call in a warm process, drawing included.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

import ppc_widgets as ppc
from ppc_widgets.runtime import progress
from ppc_widgets.widgets.exercise import ExerciseWidget
from ppc_widgets.widgets.lineup import LineupWidget
from ppc_widgets.widgets.network import NetworkWidget

ROWS = (300, 3000)
FORMULA = "formula y ~ x + z + (1 | g), family=Poisson"


def simulate_counts(rows):
    rng = np.random.default_rng(rows)
    x, z, g = rng.normal(size=rows), rng.normal(size=rows), rng.integers(rows // 20, size=rows)
    rate = np.exp(1 + 0.3 * x + rng.normal(0, 0.4, rows // 20)[g]) * rng.gamma(12, 1 / 12, rows)
    return {"x": x, "z": z, "g": g, "y": rng.poisson(rate)}


def run_steps(data, shell, output_directory):
    """Run each feature on `data`, and yield its name when it has finished."""
    shell.user_ns["data"] = data
    model = ppc.Model(FORMULA, data)
    yield "`Model`, from a formula"
    fit = model.fit(seed=1)
    yield "`fit`"
    fit.summary()._repr_html_()
    yield "`summary`"
    for name, line in (
        ("`%%ppcheck`, to its still picture", ""),
        ("the same, with another `test`", "test max(y)"),
    ):
        shell.run_cell(f"%%ppcheck check --data data --seed 2\n{FORMULA}\n{line}").raise_error()
        widget = LineupWidget(shell.user_ns["check"].lineup)
        widget.render_static_output()
        yield name
    for action, value in (
        ("replications", 99),
        ("reveal", None),
        ("get_tests", None),
        ("switch", "u_g"),
        ("show", "rootogram(y)"),
    ):
        widget.handle_request({"action": action, "value": value})
        yield f"lineup widget: {action}"
    calls = {
        "`test`": lambda: fit.test("sd(y)", seed=1),
        "`screen`": lambda: fit.screen(seed=1),
        "`loo`": lambda: fit.loo(seed=1),
        "`predict`, 100 rows": lambda: fit.predict({name: values[:100] for name, values in data.items()}),
        "`predictive_comparison`": lambda: fit.predictive_comparison("x"),
        "`curve`": lambda: fit.curve("x"),
        "`pretend`": lambda: model.pretend({"b0": 1, "b_x": 0.3, "b_z": 0, "sd_g": 0.4}, seed=1),
        "`fake_data`, 10 runs": (
            lambda: model.extend("b_x ~ Normal(0, 0.3)\nb_z ~ Normal(0, 0.3)").fake_data(10, seed=1)
        ),
    }
    for name, call in calls.items():
        call()._repr_html_()
        yield name
    widget = NetworkWidget(shell.run_line_magic("ppcompare", "check --seed 1"))
    yield "`%ppcompare`, to its widget"
    for action, value in (("select", "check"), ("follow", "Poisson → NegativeBinomial")):
        widget.handle_request({"action": action, "value": value})
        yield f"network widget: {action}"
    exercise = ppc.Exercise([fit, "skew", "outliers", "missed curve"], rorschach=1)
    ExerciseWidget(exercise)
    yield "`Exercise` of 5 rounds, to its widget"
    exercise.save(
        output_directory / "week.html", output_directory / "key.json", students=len(data["y"]) // 10
    )
    yield "`save`, for a student to every 10 rows"


def time_steps(rows, shell):
    """Return, by step, the seconds and the longest interval without a progress report."""
    timestamps, timings = [time.perf_counter()], {}
    progress.register_progress_display(
        lambda: contextlib.nullcontext(lambda *_: timestamps.append(time.perf_counter()))
    )
    with tempfile.TemporaryDirectory() as output_directory, contextlib.redirect_stdout(io.StringIO()):
        for name in run_steps(simulate_counts(rows), shell, Path(output_directory)):
            timestamps.append(time.perf_counter())
            timings[name] = timestamps[-1] - timestamps[0], np.diff(timestamps).max()
            del timestamps[:-1]
    return timings


def print_report():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "ppc_widgets")
    time_steps(200, shell)
    small, large = (time_steps(rows, shell) for rows in ROWS)
    print(f"| | {ROWS[0]} rows | longest silence | {ROWS[1]:,} rows |\n|" + " --- |" * 4)
    for name, (seconds, silence) in small.items():
        print(f"| {name} | {seconds:.2f} s | {silence:.2f} s | {large[name][0]:.2f} s |")
