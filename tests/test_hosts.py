"""Without a browser: nbconvert, plain IPython, a script, and an installation that lacks JAX and the extras."""

import subprocess
import sys

import nbformat
import pytest
from examples import NEWCOMB

pytestmark = pytest.mark.slow
SETUP = "%load_ext ppc_widgets\nimport ppc_widgets as ppc\nnewcomb = ppc.datasets.load('newcomb')"
CELL = f"%%ppcheck light --data newcomb\n{NEWCOMB}\ntest smallest = min(y)"
SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["jax", "arviz", "arviz_stats", "distributed", "jupyterlab", "IPython"]))
import ppc_widgets as ppc
from ppc_widgets.runtime import jobs

jobs.offload_thresholds.set(jobs.OffloadThresholds(0, 0))  # starts workers, from a script without a main guard
print("once")
model = ppc.Model("formula y ~ 1", ppc.datasets.load("newcomb"))
network = ppc.Network({"normal": model}, seed=1)
network.follow("normal", "Normal -> StudentT")
print(network.compare().best, model.fake_data(20, seed=1).runs)
schools = "tau ~ HalfNormal(5)\\ntheta[school] ~ Normal(0, tau)\\ny ~ Normal(theta[school], sigma)\\nobserve y"
print(ppc.Model(schools, ppc.datasets.load("eight_schools")).fit(seed=1).diagnostics.ok)
for suffix in ("html", "png", "pdf", "svg"):
    network.fit("normal").lineup().save(f"lineup.{suffix}")
"""


def run_python(directory, *arguments):
    process = subprocess.run(
        [sys.executable, *arguments], cwd=directory, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_nbconvert_output_has_images_and_no_answers(tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, CELL, "ppc.Exercise(['skew'])")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "in.ipynb")
    html = run_python(tmp_path, "-m", "nbconvert", "--execute", "--to", "html", "--stdout", "in.ipynb")
    assert 'alt="A lineup of 20 panels"' in html
    assert 'alt="Panel 20"' in html
    assert "0 of 4,000" not in html
    assert "One tail is longer" not in html


def test_terminal_ipython_prints_text_instead_of_widgets(tmp_path):
    source = (
        f"{SETUP}\nget_ipython().run_cell({CELL!r})\nprint(light.tests['smallest'].headline)\ndisplay(ppc.Network({{'a':"
        " light}))"
    )
    (tmp_path / "run.ipy").write_text(source)
    output = run_python(tmp_path, "-m", "IPython", "--ipython-dir", tmp_path, "run.ipy")
    assert all(
        expected in output
        for expected in ("Lineup of 20 panels", "needs a notebook", "0 of 4,000", "network of 1 model")
    )


def test_script_runs_without_jax_or_optional_dependencies(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run_python(tmp_path, "script.py").split() == ["once", "StudentT", "20", "True"]
    assert len(list(tmp_path.glob("lineup.*"))) == 4
