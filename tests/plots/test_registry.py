"""The registry validates calls of displays from their metadata."""

import subprocess
import sys

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.errors import ModelError
from ppc_widgets.plots.registry import DISPLAYS, validate_call, validate_group_count


@pytest.mark.parametrize(
    ("display", "shapes", "options", "expected_message"),
    [
        ("hsit", [(5,)], {}, "Did you mean hist?"),
        ("histogram", [(5,)], {}, "Did you mean hist?"),
        ("pie", [(5,)], {}, "The displays are hist, bars"),
        ("hist", [(5,)], {"bin": 3}, "Did you mean bins?"),
        ("bars", [(5,)], {"bins": 3}, "bars has no option bins"),
        ("hist", [(5,)], {"bins": 0}, "from 1 to 200, not 0"),
        ("hist", [(5,)], {"bins": 2.5}, "an integer"),
        ("hist", [(5,)], {"bins": True}, "an integer"),
        ("hist", [], {}, "takes 1 argument, not 0"),
        ("line", [(5,)] * 3, {}, "takes 1 or 2 arguments, not 3"),
        ("hist", [()], {}, "a single number"),
        ("hist", [(0,)], {}, "no values"),
        ("scatter", [(3,), (4,)], {}, "(3,) and (4,)"),
        ("scatter", [(3, 1), (3,)], {}, "do not match"),
        ("survival", [(2, 3), (3,)], {}, "need one shape"),
    ],
)
def test_invalid_call_raises_error_that_names_the_cause(display, shapes, options, expected_message):
    with pytest.raises(ModelError) as raised:
        validate_call(display, shapes, options)
    assert expected_message in str(raised.value)


def test_validating_a_call_does_not_import_matplotlib():
    script = """
import sys
from ppc_widgets.plots.registry import validate_call
validate_call("hist", [(4, 5)], {"bins": 10})
validate_call("line", [(5,), (3, 5)], {})
print("matplotlib" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_only_displays_with_unlimited_groups_accept_more_than_twelve():
    rejected = set()
    for display in DISPLAYS:
        validate_group_count(display, 12)
        try:
            validate_group_count(display, 13)
        except ModelError:
            rejected.add(display)
    assert DISPLAYS.keys() - rejected == {"box", "dots", "line", "acf"}


@pytest.mark.parametrize(
    "display", ["binned_residuals", "calibration", "survival", "hist", "intervals", "pit"]
)
def test_needs_distribution_says_whether_the_compiler_adds_a_variable(display):
    model = ppc.Model("y ~ Censored(Exponential(1), upper=2)\nobserve y", {"y": np.linspace(0.1, 2, 20)})
    generator = model.fit(seed=1).lineup(f"{display}(y)", seed=1).generator
    (spec,) = generator.generate_panels(np.random.SeedSequence(1), shared_draw=True).plot_specs
    assert (len(spec.variables) > 1) == DISPLAYS[display].needs_distribution
