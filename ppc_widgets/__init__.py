"""Check Bayesian models in Jupyter: find your data among replications of them.

Start with `%load_ext ppc_widgets` and a `%%ppcheck` cell, or with `Model(source, data).fit()`.
Names are imported on first use, so importing the package is fast.
"""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ppc_widgets.errors import ModelError
from ppc_widgets.runtime import frontend as _frontend
from ppc_widgets.runtime import progress as _progress
lazy import ppc_widgets.datasets as datasets
lazy import ppc_widgets.notebook.magics as _magics
lazy import ppc_widgets.notebook.output as _output
lazy from ppc_widgets.api.check import Check
lazy from ppc_widgets.api.exercise import Exercise, Round, grade
lazy from ppc_widgets.api.external import from_arviz, from_emcee, lineup
lazy from ppc_widgets.api.fit import Fit
lazy from ppc_widgets.api.lineup import Lineup
lazy from ppc_widgets.api.model import Model
lazy from ppc_widgets.api.network import Network
lazy from ppc_widgets.checks.result import TestResult
lazy from ppc_widgets.distributions import FAMILIES as _FAMILIES
lazy from ppc_widgets.distributions import Distribution as _Distribution
lazy from ppc_widgets.distributions import family
lazy from ppc_widgets.stats.visual_inference import class_power, class_size, visual_p_value

__version__ = "0.2.0"

__all__ = [
    "Check",
    "Exercise",
    "Fit",
    "Lineup",
    "Model",
    "ModelError",
    "Network",
    "Round",
    "TestResult",
    "class_power",
    "class_size",
    "datasets",
    "family",
    "from_arviz",
    "from_emcee",
    "grade",
    "lineup",
    "visual_p_value",
]


def __getattr__(name: str) -> type[_Distribution]:
    """Return the family `name`, as in `ppc.Normal`."""
    if name[:1].isupper() and name in _FAMILIES:
        return _FAMILIES[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_FAMILIES]


def load_ipython_extension(shell: Any) -> None:
    """Register the magics and their completer with the IPython `shell`. `%load_ext ppc_widgets` calls this."""
    _magics.register(shell)


# These functions check `sys.modules` first, so that a script never imports IPython.
def _open_progress_display() -> AbstractContextManager[_progress.ProgressCallback]:
    return _output.track_progress() if "ipykernel" in sys.modules else nullcontext(_progress.ignore_progress)


def _get_notebook_variables() -> Mapping[str, object]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return {} if shell is None else shell.user_ns


def _show_widget(subject: Lineup | Network | Exercise) -> None:
    _output.display_widget(subject)


_progress.register_progress_display(_open_progress_display)
_frontend.register_frontend(_frontend.Frontend(_show_widget, _get_notebook_variables))
