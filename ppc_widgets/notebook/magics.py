"""The four magics. Each parses its first line and calls the public API."""

import re
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand
from IPython.display import display

from ppc_widgets.errors import Location, ModelError, attach_location
from ppc_widgets.notebook.arguments import MagicArguments, parse_arguments
from ppc_widgets.notebook.completion import Completer
from ppc_widgets.notebook.output import display_widget
from ppc_widgets.text import format_suggestion
lazy from ppc_widgets.api.check import Check
lazy from ppc_widgets.api.fit import Fit
lazy from ppc_widgets.api.model import Model, get_model
lazy from ppc_widgets.api.network import Network
lazy from ppc_widgets.predictive.external import ExternalContext

_MODEL_OPTIONS = ("data", "model")
_PRETEND_OPTIONS = ("at", "fit", "seed")
_STUDY_OPTIONS = ("runs", "track", "fit", "seed", "executor", "at")  # "at" is listed for the hints only
_FIRST_BODY_LINE = 2
_CALL_WITHOUT_BODY = re.compile(r"^(get_ipython\(\)\.run_cell_magic\('pp(?:check|model)', .*, )''\)$")


@magics_class
class CheckMagics(Magics):
    """The magics. Their docstrings are the help that `%%ppcheck?` shows."""

    @property
    def namespace(self) -> dict[str, Any]:
        """The notebook's variables."""
        assert self.shell is not None
        return self.shell.user_ns

    @no_var_expand
    @cell_magic
    def ppcheck(self, line: str, cell: str) -> None:
        """Fit a model, and hide its data among replications of them.

            %%ppcheck [name] [--data EXPR] [--model NAME] [--replications N] [--seed N] [--open]
            mu    ~ Flat()
            sigma ~ LogFlat()
            y     ~ Normal(mu, sigma)
            observe y
            show hist(y)
            test smallest = min(y)

        `name` becomes a variable with .model, .fit, .lineup and .tests. With --model the body adds to that
        model. --open labels the data from the start.
        """
        allowed_options = (*_MODEL_OPTIONS, "replications", "seed", "open")
        arguments = parse_arguments("%%ppcheck", line, allowed_options, self.namespace)
        model = self._build_model(arguments, cell)
        options = {name: value for name, value in arguments.options.items() if name not in _MODEL_OPTIONS}
        check = Check(model, fit=_get_reusable_fit(arguments.options.get("model")), **options)
        if arguments.name:
            self.namespace[arguments.name] = check
        display_widget(check.lineup)

    @no_var_expand
    @cell_magic
    def ppmodel(self, line: str, cell: str) -> None:
        """Define a model and show its graph, without fitting.

        %%ppmodel name [--data EXPR] [--model NAME]
        """
        arguments = parse_arguments("%%ppmodel", line, _MODEL_OPTIONS, self.namespace)
        if not arguments.name:
            raise ModelError(
                "The model needs a name.", "Write: %%ppmodel name --data table", arguments.location
            )
        model = self._build_model(arguments, cell)
        self.namespace[arguments.name] = model
        display(model)

    @no_var_expand
    @line_magic
    def ppfake(self, line: str) -> object:
        """Fake-data debugging of a model, a fit or a check. Keep the result with: study = %ppfake name

            %ppfake name [--runs N] [--track EXPRESSIONS] [--fit FUNCTION] [--seed N] [--executor EXPR]
            %ppfake name --at {"mu": 0, "sigma": 1} [--fit MODEL] [--seed N]

        The first form checks the calibration over many runs. The second fits one data set from these values.
        """
        is_single_run = re.search(r"(?<!\S)--at\b", line) is not None
        allowed_options = _PRETEND_OPTIONS if is_single_run else _STUDY_OPTIONS
        arguments = parse_arguments("%ppfake", line, allowed_options, self.namespace)
        model = get_model(self._get_variable(arguments.name, arguments.location))
        if is_single_run:
            return model.pretend(**arguments.options)
        return model.fake_data(**arguments.options)

    @no_var_expand
    @line_magic
    def ppcompare(self, line: str) -> Network:
        """The network of these models, fits or checks. Keep it with: network = %ppcompare a b

        %ppcompare name name ... [--seed N] [--executor EXPR] [--outcome EXPR]
        """
        allowed_options = ("seed", "executor", "outcome")
        arguments = parse_arguments(
            "%ppcompare", line, allowed_options, self.namespace, allow_multiple_names=True
        )
        if not arguments.names:
            raise ModelError("Name a model.", "Write: %ppcompare first second", arguments.location)
        models = {name: self._get_variable(name, arguments.location) for name in arguments.names}
        return Network(models, **arguments.options)

    def _get_variable(self, name: str, location: Location) -> Any:
        """Return the notebook's variable `name`, or raise ModelError at `location`."""
        if not name:
            raise ModelError("Name a model.", "", location)
        if name not in self.namespace:
            raise ModelError(
                f"There is no variable {name}.", format_suggestion(name, self.namespace), location
            )
        return self.namespace[name]

    def _build_model(self, arguments: MagicArguments, cell: str) -> Model | ExternalContext:
        """Compile the body `cell` with --data, as a new model or as an extension of --model."""
        data = arguments.options.get("data")
        model: Model | ExternalContext
        with attach_location(arguments.location):
            if "model" in arguments.options:
                base = _get_base_model(arguments.options["model"])
                model = base.extend(cell, data, variables=self.namespace, first_line=_FIRST_BODY_LINE)
            else:
                model = Model(cell, data, variables=self.namespace, first_line=_FIRST_BODY_LINE)
            context = model.compiled if isinstance(model, Model) else model
            is_data_variable = data is not None and self.namespace.get(arguments.name) is data
            if is_data_variable or arguments.name in context.namespace.used_values:
                raise ModelError(
                    f"The name {arguments.name} would overwrite the data.", "Choose another name."
                )
        return model


def _get_base_model(option: object) -> Model | ExternalContext:
    """Return the model that the value `option` of --model is, or has."""
    if isinstance(option, Check | Fit):
        return option.model
    if isinstance(option, Model | ExternalContext):
        return option
    raise ModelError(f"--model needs a model, a fit or a check; got a {type(option).__name__}.")


def _get_reusable_fit(option: object) -> Fit | None:
    """Return the fit that the value `option` of --model supplies to the new check, if any."""
    if isinstance(option, Fit):
        return option
    # A check of a Model shares its fit through the cache of fits. An external fit cannot be made again.
    if isinstance(option, Check) and not isinstance(option.model, Model):
        return option.fit
    return None


def _insert_empty_line(lines: list[str]) -> list[str]:
    """Give a bodyless %%ppcheck or %%ppmodel in `lines` one empty line, since IPython rejects an empty cell body."""
    return [_CALL_WITHOUT_BODY.sub(r"\1'\\n')", line) for line in lines]


def register(shell: InteractiveShell) -> None:
    """Register the magics, their input transformer and their completer with `shell`. Repeated calls are harmless."""
    shell.register_magics(CheckMagics)
    if _insert_empty_line not in shell.input_transformers_post:
        shell.input_transformers_post.append(_insert_empty_line)
    matchers = shell.Completer.custom_matchers
    other_matchers = [matcher for matcher in matchers if not isinstance(matcher, Completer)]
    matchers[:] = [*other_matchers, Completer(shell)]
