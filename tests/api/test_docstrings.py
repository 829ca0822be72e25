"""Every public callable documents its parameters, and the examples in the docstrings run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import numpy as np
import pytest
from examples import MEAN, Y

import ppc_widgets as ppc


def list_public_callables():
    """Return the functions and classes of `ppc`, with the public methods that those classes define."""
    callables = {f"datasets.{name}": getattr(ppc.datasets, name) for name in ("load", "describe", "names")}
    for name in ppc.__all__:
        member = getattr(ppc, name)
        if callable(member):
            callables[name] = member
        if inspect.isclass(member):
            methods = inspect.getmembers(member, inspect.isfunction)
            callables |= {
                f"{name}.{key}": method for key, method in methods if key in vars(member) and key[0] != "_"
            }
    return callables


def find_doctests():
    finder = doctest.DocTestFinder()
    modules = [module.name for module in pkgutil.walk_packages(ppc.__path__, "ppc_widgets.")]
    tests = [test for name in modules for test in finder.find(importlib.import_module(name))]
    return {test.name: test for test in tests if test.examples}


PUBLIC_CALLABLES = list_public_callables()
DOCTESTS = find_doctests()


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
def test_public_callable_documents_every_parameter(name):
    member = PUBLIC_CALLABLES[name]
    docstring = inspect.getdoc(member)
    assert docstring
    parameters = [parameter for parameter in inspect.signature(member).parameters if parameter != "self"]
    section = docstring.partition("Parameters\n----------\n")[2]
    entries = " ".join(line.partition(" : ")[0] for line in section.splitlines() if not line.startswith(" "))
    assert [parameter for parameter in parameters if not re.search(rf"\b{parameter}\b", entries)] == []


@pytest.fixture(scope="module")
def example_globals():
    model = ppc.Model(MEAN, {"y": Y})
    regression_fit = ppc.Model("formula distance ~ speed", ppc.datasets.load("cars")).fit(seed=1)
    return {"ppc": ppc, "np": np, "model": model, "fit": model.fit(seed=1), "regression_fit": regression_fit}


@pytest.mark.parametrize("name", DOCTESTS)
def test_docstring_example_gives_its_stated_output(name, example_globals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = DOCTESTS[name]
    test.globs = {
        **example_globals,
        "network": ppc.Network({"base": example_globals["regression_fit"]}, seed=1),
    }
    report = []
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    assert result.failed == 0, "".join(report)
