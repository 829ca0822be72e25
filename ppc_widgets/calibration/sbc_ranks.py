"""One run of simulation-based calibration: the rank of each true value among the posterior draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.calibration.data_simulator import DataSimulator
from ppc_widgets.calibration.refit import Refit, RefitJob
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import build_pointwise_log_likelihood
from ppc_widgets.graph.draws import count_draws, evaluate_in_chunks, flatten_chains
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.inference.diagnostics import format_element_names
from ppc_widgets.inference.fitting import sample_prior_only_parameters
from ppc_widgets.interop.draws_import import read_chains
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.stats.p_values import compute_tail_probabilities
from ppc_widgets.stats.rank_uniformity import RANK_DRAW_COUNT

LOG_LIKELIHOOD = "log_likelihood"
_MAX_THINNING = 4  # posterior means and sds use up to this many times the draws that are ranked

type Sampler = Callable[[dict[str, np.ndarray], int], object]


@dataclass(frozen=True)
class SbcRun:
    """The result of one run. Each array has one value for each element of each tracked quantity.

    Attributes
    ----------
    ranks : ndarray
        The number of ranked draws below the true value, with ties broken at random.
    jitter : ndarray
        Uniform noise that makes the ranks continuous.
    truths, means, sds : ndarray
        The true values, and the posterior means and standard deviations.
    """

    ranks: np.ndarray
    jitter: np.ndarray
    truths: np.ndarray
    means: np.ndarray
    sds: np.ndarray


class SbcProblem:
    """What every run of a study does: how it simulates, which sampler it uses, and what it ranks.

    Parameters
    ----------
    model : CompiledModel
        The model that generates the data and is fitted to them.
    tracked_texts : sequence of str
        Expressions that are ranked beside the parameters and the log-likelihood.
    sampler : callable or None
        The user's `sampler(data, seed)`, which replaces the built-in one.
    timeout_seconds : float
        A run whose fit takes longer is a failure.

    Attributes
    ----------
    shapes : dict of str to tuple of int
        The shape of each tracked quantity, in the order of an `SbcRun`'s arrays.
    labels : dict of str to list of str
        The labels of each quantity's elements.
    """

    def __init__(
        self,
        model: CompiledModel,
        tracked_texts: Sequence[str],
        sampler: Sampler | None,
        timeout_seconds: float,
    ) -> None:
        if sampler is not None and not callable(sampler):
            raise ModelError(
                "fit= takes a function of the data and a seed, which returns draws by name.",
                "To fit another model to this one's data, use model.pretend(fit=...) or model.power(..., fit=...).",
            )
        self.simulator = DataSimulator(model)
        self._sampler = sampler
        self._timeout_seconds = timeout_seconds
        graph = self.simulator.model.graph
        if not graph.parameters:
            raise ModelError("The model has no parameters, so there is nothing to recover.")
        self._expressions = _compile_quantities(self.simulator, tracked_texts)
        self.shapes = {name: expression.shape for name, expression in self._expressions.items()}
        self.shapes[LOG_LIKELIHOOD] = ()
        self.labels = {name: _format_labels(graph, name, shape) for name, shape in self.shapes.items()}

    def create_job(self) -> RefitJob[SbcRun]:
        """Return the function from a seed to its run."""
        return RefitJob(
            self.simulator.simulate_dataset,
            self._rank_true_values,
            self._timeout_seconds,
            sample_posterior=None if self._sampler is None else self._call_user_sampler,
        )

    def _call_user_sampler(self, graph: Graph, seed: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return the validated draws of the user's sampler for the data in `graph`."""
        assert self._sampler is not None
        chains = read_chains(graph, self._sampler(self.simulator.export_data(graph), seed))
        draws = flatten_chains(sample_prior_only_parameters(graph, chains, rng))
        draw_count = count_draws(draws)
        if draw_count < RANK_DRAW_COUNT:
            raise ModelError(
                f"The sampler returned {draw_count} draws, and ranks need {RANK_DRAW_COUNT} or more."
            )
        for name, values in draws.items():
            if not np.isfinite(values).all():
                raise ModelError(f"Some draws of {name} are not finite.")
        return draws

    def _rank_true_values(self, refit: Refit) -> SbcRun:
        draw_count = count_draws(refit.draws)
        thinning = min(draw_count // RANK_DRAW_COUNT, _MAX_THINNING)
        # Spaced evenly over walkers and steps, so that the ranked draws are nearly independent.
        indices = np.linspace(0, draw_count - 1, thinning * RANK_DRAW_COUNT).round().astype(int)
        # The true values go first in the same batch, so that one evaluation serves both.
        batch = {
            name: np.concatenate([refit.dataset.values[name][None], values[indices]])
            for name, values in refit.draws.items()
        }
        quantities = self._evaluate_quantities(refit.dataset.graph, batch, len(indices) + 1)
        truths = quantities[0]
        draws = quantities[1:]
        tails = compute_tail_probabilities(_order_nan_first(draws[::thinning]), _order_nan_first(truths))
        below_counts = np.rint(tails.less * RANK_DRAW_COUNT).astype(int)
        tie_counts = np.rint(tails.tie * RANK_DRAW_COUNT).astype(int)
        with np.errstate(all="ignore"):
            return SbcRun(
                ranks=below_counts + refit.rng.integers(tie_counts + 1),
                jitter=refit.rng.random(len(truths)),
                truths=truths,
                means=draws.mean(axis=0),
                sds=draws.std(axis=0),
            )

    def _evaluate_quantities(self, graph: Graph, batch: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """Return the tracked quantities for each of the `count` draws in `batch`, with shape (draw, element)."""
        inputs = {**graph.data, **batch}
        columns = [
            evaluate_in_chunks(expression, inputs, count).reshape(count, -1)
            for expression in self._expressions.values()
        ]
        log_likelihood = sum(
            evaluate_in_chunks(build_pointwise_log_likelihood(graph, name), inputs, count, total=True)
            for name in graph.outcomes
        )
        return np.column_stack([*columns, log_likelihood])


def _compile_quantities(simulator: DataSimulator, tracked_texts: Sequence[str]) -> dict[str, Expr]:
    """Return the expressions of the parameters that have a fixed length, and of `tracked_texts`, by name."""
    parameters = simulator.model.graph.parameters
    scope = simulator.model.scope.copy_scope()
    variable_length = simulator.replicator.variable_length
    untrackable = {RNG_NAME, *(variable_length.nodes if variable_length else ())}
    expressions = {name: node.value for name, node in parameters.items() if name not in untrackable}
    for text in tracked_texts:
        statement = parse_statement("test", text)
        expression = scope.lower_for_evaluation(scope.compile_statement(statement))
        if expression.references.isdisjoint(parameters) or not expression.references.isdisjoint(untrackable):
            raise ModelError(
                f"{text} cannot be tracked.",
                "It must involve parameters, and neither completed(...) nor a node whose length varies.",
            )
        name = statement.name
        redefines_parameter = name in parameters and statement.expression_text != name
        if redefines_parameter or name == LOG_LIKELIHOOD:
            raise ModelError(f"The study already has {name}.", f"Give {text} another name.")
        expressions[name] = expression
    return expressions


def _format_labels(graph: Graph, name: str, shape: tuple[int, ...]) -> list[str]:
    if name in graph.parameters:
        return format_element_names(graph, name, shape)
    return [f"{name}{list(index) or ''}" for index in np.ndindex(shape)]


def _order_nan_first(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)
