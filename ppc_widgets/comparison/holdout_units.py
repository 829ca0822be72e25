"""The units that cross-validation holds out, single rows or groups of rows, and their likelihood terms."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ppc_widgets.distributions import Distribution
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import Factor, build_full_factor, compute_included_row_mask
from ppc_widgets.graph.draws import count_draws, evaluate_in_chunks
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import build_cdf
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.regression.predictors import resolve_outcome
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.validation import validate_integer

_CHUNK_ELEMENTS = 1_000_000
_MAX_SUPPORT_SCAN_ELEMENTS = 20_000_000

type FlatDraws = Mapping[str, np.ndarray]  # each with shape (draw, *shape)


@dataclass(frozen=True, eq=False)
class HoldoutUnits:
    """A partition of the scored rows of one outcome.

    Attributes
    ----------
    graph : Graph
        The model.
    outcome : str
        The observed node.
    rows : ndarray
        Flat row indices of the outcome, ordered by unit.
    starts : ndarray
        Unit `i` has the rows `rows[starts[i]:starts[i + 1]]`.
    labels : tuple of str or None
        The label of each group, or None if the units are single rows.
    """

    graph: Graph
    outcome: str
    rows: np.ndarray
    starts: np.ndarray
    labels: tuple[str, ...] | None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def noun(self) -> str:
        """What a unit is called in messages."""
        return "row" if self.labels is None else "group"

    @property
    def has_cdf(self) -> bool:
        """Whether each unit is one scalar whose family has a distribution function."""
        prototype = self._node.prototype
        return self.labels is None and prototype.has_cdf and not prototype.event_ndim

    @property
    def has_constant_support(self) -> bool:
        """Whether the outcome's support is the same in every draw."""
        return self._node.has_constant_support

    @property
    def _node(self) -> RandomNode:
        return self.graph.get_random_node(self.outcome)

    def get_label(self, unit: int) -> str:
        """Return the name of the unit with index `unit`."""
        return self.labels[unit] if self.labels else f"row {self.rows[unit]}"

    def get_rows(self, units: np.ndarray) -> np.ndarray:
        """Return the flat row indices of the units with the indices `units`."""
        if self.labels is None:
            return self.rows[units]
        starts: list[int] = self.starts.tolist()
        unit_indices: list[int] = units.tolist()
        groups: list[np.ndarray] = [self.rows[starts[unit] : starts[unit + 1]] for unit in unit_indices]
        return np.concatenate(groups)

    def assign_folds(self, fold_count: int) -> dict[int, np.ndarray]:
        """Return the unit indices of each of `fold_count` folds, by fold index.

        The split depends on no seed, and counts the initial rows that a lag conditions on. So all models of the
        same data are scored on the same folds.
        """
        validate_integer("folds", fold_count, 2, len(self))
        indices = np.arange(len(self))
        total_count = len(self)
        initial_mask = self._node.initial_condition_mask
        if self.labels is None and initial_mask is not None:
            observed_rows = np.union1d(self.rows, np.flatnonzero(initial_mask))
            indices = np.searchsorted(observed_rows, self.rows)
            total_count = len(observed_rows)
        shuffled = np.argsort(np.random.default_rng(total_count).permutation(total_count))
        fold_indices = shuffled[indices] % fold_count
        return {int(index): np.flatnonzero(fold_indices == index) for index in np.unique(fold_indices)}

    def iterate_chunks(self, units: np.ndarray, draws: FlatDraws) -> Iterator[np.ndarray]:
        """Split the indices `units` into chunks whose terms for all `draws` fit in bounded memory."""
        rows_per_unit = len(self.rows) / len(self)
        chunk_size = max(1, int(_CHUNK_ELEMENTS / rows_per_unit / count_draws(draws)))
        return (units[start : start + chunk_size] for start in range(0, len(units), chunk_size))

    def compute_log_likelihood(self, units: np.ndarray, draws: FlatDraws) -> np.ndarray:
        """Return the log-likelihood of each of `units` under each of `draws`, with shape (unit, draw)."""
        terms = self._evaluate_rows(Factor.build_log_density, units, draws)
        terms[np.isnan(terms)] = -np.inf
        if self.labels is None:
            return terms
        row_counts = np.diff(self.starts)[units]
        return np.add.reduceat(terms, np.append(0, row_counts.cumsum()[:-1]))

    def compute_cdf(self, units: np.ndarray, draws: FlatDraws, weights: np.ndarray | float) -> np.ndarray:
        """Return P(Y < y) and P(Y <= y) of each of `units`, averaged over `draws` by `weights`, as (2, unit)."""
        probabilities = []
        for inclusive in (False, True):
            by_draw = self._evaluate_rows(partial(_build_factor_cdf, inclusive), units, draws)
            probabilities.append((by_draw * weights).sum(axis=1))
        return np.array(probabilities)

    def find_boundary_units(self, draws: FlatDraws) -> np.ndarray:
        """Return a mask of the units that are nearest to a parameter-dependent bound of the support in some draw.

        Without such a unit the posterior has a wider support, which importance sampling cannot reach.
        """
        is_boundary = np.zeros(len(self), bool)
        if self.has_constant_support:
            return is_boundary
        thinning = 1 + count_draws(draws) * len(self.rows) // _MAX_SUPPORT_SCAN_ELEMENTS
        thinned_draws = {name: values[::thinning] for name, values in draws.items()}
        for side in ("lower", "upper"):
            distances = self._evaluate_rows(
                partial(_build_bound_distance, side), np.arange(len(self)), thinned_draws
            )
            is_variable = np.ptp(np.nan_to_num(distances, posinf=0), axis=1) > 0
            distances[~is_variable] = np.inf
            nearest_units = np.searchsorted(self.starts, distances.argmin(axis=0), "right") - 1
            is_boundary[nearest_units] |= np.isfinite(distances).any()
        return is_boundary

    def build_weighted_graph(self, unit_weights: Mapping[int, float]) -> Graph:
        """Return the graph in which the log-likelihood of each unit in `unit_weights` is multiplied by its weight."""
        row_weights = np.ones(build_full_factor(self.graph, self.outcome).batch_shape)
        for unit, weight in unit_weights.items():
            row_weights.flat[self.get_rows(np.array([unit]))] = weight
        return self.graph.replace_row_weights(self.outcome, row_weights)

    def _evaluate_rows(
        self, build_expression: Callable[[Factor], Expr], units: np.ndarray, draws: FlatDraws
    ) -> np.ndarray:
        """Evaluate `build_expression` for the factor of the rows of `units`, with shape (row, draw)."""
        expression = build_expression(
            build_full_factor(self.graph, self.outcome).select_rows(self.get_rows(units))
        )
        values = evaluate_in_chunks(expression, {**self.graph.data, **draws}, count_draws(draws))
        return np.ascontiguousarray(values.reshape(len(values), -1).T)


def _build_factor_cdf(inclusive: bool, factor: Factor) -> Expr:
    return build_cdf(factor.distribution, factor.value, inclusive=inclusive)


def _build_bound_distance(side: Literal["lower", "upper"], factor: Factor) -> Expr:
    """Return the distance of the value of `factor` from one bound of its support, infinite if there is none."""

    def compute_distance(distribution: Distribution, values: np.ndarray) -> np.ndarray:
        bound = getattr(distribution.support, side)
        return np.abs(values - (np.inf if bound is None else bound))

    return apply_function(compute_distance, [factor.distribution, factor.value])


def build_holdout_units(model: CompiledModel, outcome: str | None, by: str | None) -> HoldoutUnits:
    """Return the completely observed rows of `outcome` as units: singly, or grouped by the column `by`."""
    graph = model.graph
    node = graph.get_random_node(resolve_outcome(graph, outcome))
    is_scored = compute_included_row_mask(graph, node)
    if node.missing_mask is not None:
        is_scored = is_scored & ~node.missing_mask.reshape(*is_scored.shape, -1).any(axis=-1)
    rows = np.flatnonzero(is_scored)
    if by is None:
        units = HoldoutUnits(graph, node.name, rows, np.arange(len(rows) + 1), None)
    else:
        codes, labels = _read_groups(model, by, node.name, is_scored.shape)
        used_codes, row_counts = np.unique(codes[rows], return_counts=True)
        units = HoldoutUnits(
            graph,
            node.name,
            rows=rows[np.argsort(codes[rows], kind="stable")],
            starts=np.append(0, row_counts.cumsum()),
            labels=tuple(labels[code] for code in used_codes),
        )
    if len(units) < 2:
        raise ModelError(
            f"{node.name} is a single {'group' if by else 'observation'}, so nothing can be left out."
        )
    return units


def _read_groups(
    model: CompiledModel, by: str, outcome: str, batch_shape: tuple[int, ...]
) -> tuple[np.ndarray, list[str]]:
    """Return the group code of each flat row of `outcome` according to the column `by`, and each code's label."""
    if not isinstance(by, str):
        raise ModelError(
            f"by= takes the name of one column, not {by!r:.40}.", "A number of folds goes in folds=."
        )
    statement = parse_statement("test", by)
    column = ExpressionCompiler(model.scope.copy_scope(), statement).compile_column(statement.expression)
    codes, labels = column.factorize()
    if not codes.ndim or codes.shape != batch_shape[: codes.ndim]:
        raise ModelError(f"by= has shape {codes.shape}, but the rows of {outcome} have shape {batch_shape}.")
    codes = codes.reshape(codes.shape + (1,) * (len(batch_shape) - codes.ndim))
    return np.broadcast_to(codes, batch_shape).ravel(), [str(label) for label in labels]
