"""The examples in the manual, and the demo notebooks, run."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import ppc_widgets as ppc
from ppc_widgets.language.compiler.builtins import FUNCTIONS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(
        r"```(python|ppc)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    ):
        if language == "ppc":
            assert ppc.Model(code).fit(seed=1).draws
        else:
            exec(code, namespace)  # an example fails by raising, or through its own assertions


def test_every_function_and_link_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in FUNCTIONS if not re.search(rf"[` ]{name}[` (]", manual)] == []
    api = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    code_spans = " ".join(re.findall(r"`([^`]+)`", api))
    assert [name for name in ppc.__all__ if not re.search(rf"\b{name}\b", code_spans)] == []
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted((ROOT / "demo_notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_demo_notebook_runs(path, tmp_path):
    notebook = NotebookClient(
        nbformat.read(path, 4), timeout=300, resources={"metadata": {"path": tmp_path}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in str(output) for output in outputs)
    assert [output for output in outputs if output.get("name") == "stderr"] == []
