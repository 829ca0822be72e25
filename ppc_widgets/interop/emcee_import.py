"""Turn a user's own emcee run and data simulator into a predictive source."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.data.columns import read_column
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.errors import ModelError, report_user_errors
from ppc_widgets.graph.draws import Draws, flatten_chains
from ppc_widgets.inference.diagnostics import diagnose_chains
from ppc_widgets.inference.options import find_biased_moves
from ppc_widgets.predictive.external import ExternalContext, ExternalSource, Simulation
from ppc_widgets.runtime.rng import BatchRng
from ppc_widgets.text import format_list
from ppc_widgets.validation import validate_integer

_MIN_STEP_COUNT = 4
_MAX_BATCH_SIZE = 50  # the user's function is called once for each replication

type SimulateFunction = Callable[[dict[str, Any], np.random.Generator], Mapping[str, ArrayLike]]
type ParameterNames = Sequence[str] | Mapping[str, int | slice | Sequence[int]]


@dataclass(frozen=True, eq=False)
class _BatchSimulator:
    """Calls the user's `simulate` for each of a batch of `draws`, and checks that the outputs have `shapes`."""

    simulate: SimulateFunction
    draws: Mapping[str, np.ndarray]
    shapes: Mapping[str, tuple[int, ...]]

    def __call__(self, draw_indices: np.ndarray, rng: BatchRng) -> dict[str, np.ndarray]:
        batch: dict[str, list[np.ndarray]] = {name: [] for name in self.shapes}
        for index in draw_indices:
            draw = {name: values[index] for name, values in self.draws.items()}
            outputs = _call_simulator(self.simulate, draw, rng.rng)
            for name, shape in self.shapes.items():
                if name not in outputs or outputs[name].shape != shape:
                    raise ModelError(f"simulate must return {name} with the shape {shape} every time.")
                batch[name].append(outputs[name])
        return {name: np.array(replications) for name, replications in batch.items()}


def import_emcee(
    sampler: Any,
    names: ParameterNames,
    simulate: SimulateFunction,
    observed: object,
    discard: float,
    thin: int,
    data: object,
) -> ExternalSource:
    """Return the draws of the emcee `sampler` as a source. The parameters are those of `ppc.from_emcee`."""
    discard = math.ceil(discard)  # it is often a multiple of an autocorrelation time
    chains = _split_chain(_read_chain(sampler, discard, thin), names)
    last_draw = {name: values[0, -1] for name, values in chains.items()}
    outputs = _call_simulator(simulate, last_draw, np.random.default_rng(0))
    columns = _read_observed_columns(observed, list(outputs))
    examples = {name: values[None] for name, values in outputs.items() if name in columns}
    if not examples or not examples.keys().isdisjoint(chains):
        raise ModelError(
            f"simulate returns {format_list(outputs)}, but the observed data are {format_list(columns)}.",
            "Use the same names, and other ones than the parameters'.",
        )
    other_columns = {name: values for name, values in columns.items() if name not in examples}
    context = ExternalContext(chains, columns, examples, other_columns).extend("", data)

    simulator = _BatchSimulator(
        simulate, flatten_chains(chains), {name: outputs[name].shape for name in examples}
    )
    simulation = Simulation(simulator, "comes from your simulator, given one draw", _MAX_BATCH_SIZE)
    problems = _find_problems(sampler, discard)
    diagnostics = diagnose_chains(chains, context.graph, "Run the sampler longer, or discard more.", problems)
    return ExternalSource(context, Draws(context.graph, frozendict(chains)), diagnostics, simulation)


def _read_chain(sampler: Any, discard: int, thin: int) -> np.ndarray:
    """Return a copy of the positions in `sampler`, with shape (walker, step, dimension)."""
    if not hasattr(sampler, "get_chain"):
        raise ModelError(f"sampler must be an emcee sampler or its backend; got a {type(sampler).__name__}.")
    thin = validate_integer("thin", thin, 1)
    step_count = int(getattr(sampler, "iteration", 0))
    if discard < 0 or (step_count - discard) // thin < _MIN_STEP_COUNT:
        raise ModelError(
            f"The sampler has {step_count:,} steps, which leaves too few after discard={discard}."
        )
    return np.swapaxes(sampler.get_chain(discard=discard, thin=thin), 0, 1).copy()


def _split_chain(chain: np.ndarray, names: ParameterNames) -> dict[str, np.ndarray]:
    """Return the dimensions of `chain` by parameter, according to `names`."""
    dimension_count = chain.shape[2]
    if not isinstance(names, Mapping):
        if len(names) != dimension_count or len(set(names)) < len(names):
            raise ModelError(
                f"The sampler has {dimension_count} dimensions, and needs a different name for each."
            )
        return {name: chain[:, :, index] for index, name in enumerate(names)}
    try:
        return {name: chain[:, :, index] for name, index in names.items()}
    except IndexError as error:
        raise ModelError(
            f"The sampler has the positions 0 to {dimension_count - 1}, and names has others."
        ) from error


def _read_observed_columns(observed: object, simulated_names: Sequence[str]) -> Mapping[str, object]:
    """Return the columns of `observed`. A bare array takes the name of the only simulated variable."""
    columns = get_table_columns(observed)
    if columns is None and len(simulated_names) > 1:
        raise ModelError(
            f"simulate returns {format_list(simulated_names)}, and it is unclear which of them the observed array is.",
            f'Name it, as in {{"{simulated_names[-1]}": values}}.',
        )
    return columns or dict.fromkeys(simulated_names, observed)


def _find_problems(sampler: Any, discard: int) -> list[str]:
    """Return messages about biased moves of `sampler`, and about walkers outside the support after `discard` steps."""
    problems = find_biased_moves(getattr(sampler, "_moves", None))
    if invalid_count := int(np.isinf(sampler.get_log_prob(discard=discard)).any(axis=0).sum()):
        problems.append(
            f"{invalid_count} of the walkers sit where the density is zero. Start them all inside the prior."
        )
    return problems


def _call_simulator(
    simulate: SimulateFunction, draw: Mapping[str, np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the outputs of the user's `simulate` for a copy of `draw`, as arrays of numbers."""

    def format_hint(error: Exception) -> str:
        parameters = (
            f"{name}={np.array2string(np.asarray(value), threshold=8)}" for name, value in draw.items()
        )
        return f"The parameters were {', '.join(parameters)}."

    with report_user_errors("simulate", format_hint):
        outputs = simulate({name: np.array(value)[()] for name, value in draw.items()}, rng)
    if not isinstance(outputs, Mapping) or not outputs:
        raise ModelError('simulate must return a dict of data, such as {"y": values}.')
    return {name: np.array(read_column(name, values).to_numbers()) for name, values in outputs.items()}
