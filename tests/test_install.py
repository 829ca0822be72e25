"""A wheel, and an install from git, each run the first cell in a clean environment outside the checkout."""

import shutil
import subprocess
from pathlib import Path

import pytest
from examples import NEWCOMB

ROOT = Path(__file__).resolve().parents[1]
SCRIPT = f"""
import IPython, ppc_widgets as ppc
from ppc_widgets.widgets.lineup import LineupWidget
assert "site-packages" in ppc.__file__
shell = IPython.InteractiveShell.instance()
shell.user_ns["newcomb"] = ppc.datasets.load("newcomb")
shell.run_cell("%load_ext ppc_widgets").raise_error()
shell.run_cell('''%%ppcheck light --data newcomb\\n{NEWCOMB}\\ntest smallest = min(y)''').raise_error()
light = shell.user_ns["light"]
assert "render" in str(LineupWidget(light.lineup)._esm)
print(light.tests["smallest"].headline)
"""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_first_cell(source, tmp_path):
    if shutil.which("uv") is None or not (ROOT / ".git").exists():
        pytest.skip("needs uv and a git checkout")

    def run_command(*command):
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    if source == "wheel":
        run_command("uv", "build", "--quiet", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"ppc-widgets @ git+{ROOT.as_uri()}"
    assert "0 of 4,000" in run_command(
        "uv", "run", "--isolated", "--no-project", "--with", package, "python", "-c", SCRIPT
    )
