"""Fixtures that start JupyterLab and Chromium."""

import os

import pytest
from browser.lab import CHROMIUM_MISSING_MESSAGE, find_chromium, start_jupyter_lab

FIRST_CELL = """\
%load_ext ppc_widgets
import ppc_widgets as ppc
newcomb = ppc.datasets.load("newcomb")"""


# The scope is not the session, since Playwright's running event loop would break other tests.
@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    chromium = find_chromium()
    if chromium is None:
        abort_test = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        abort_test(CHROMIUM_MISSING_MESSAGE)
    with start_jupyter_lab(tmp_path_factory.mktemp("lab"), chromium) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_notebook(lab):
    return lab.create_notebook()


@pytest.fixture
def notebook(shared_notebook):
    """One page and one kernel serve all tests, since starting them takes longer than most tests do."""
    shared_notebook.clear()
    shared_notebook.run_cell(FIRST_CELL)
    shared_notebook.evaluate(
        "None", setup="import ppc_widgets.notebook.output as o; o._displayed_digests.clear()"
    )
    yield shared_notebook
    assert [error for error in shared_notebook.errors if "blob:" in error] == []  # our code runs from a blob
