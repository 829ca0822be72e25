"""A `ModelError` shows its source line, and reports an exception in the user's code."""

import pytest

from ppc_widgets.errors import Location, ModelError, attach_location, report_user_errors


def test_innermost_location_is_rendered_with_carets():
    with (
        pytest.raises(ModelError) as info,
        attach_location(Location(1, "outer")),
        attach_location(Location(2, "y ~ f(x)", 4, 5)),
    ):
        raise ModelError("Problem.", "Hint.")
    assert str(info.value) == "Problem.\nline 2:  y ~ f(x)\n             ^\nHint."


def test_exception_in_user_code_becomes_model_error_with_cause():
    with pytest.raises(ModelError) as info, report_user_errors("f", lambda error: f"Key {error.args[0]}."):
        raise KeyError("x")
    assert str(info.value) == "f raised KeyError: 'x'\nKey x."
    assert isinstance(info.value.__cause__, KeyError)


def test_interrupt_in_user_code_propagates():
    with pytest.raises(KeyboardInterrupt), report_user_errors("f"):
        raise KeyboardInterrupt
