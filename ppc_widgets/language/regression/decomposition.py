"""Decomposition of each argument of an outcome's distribution into a link, linear terms and an offset.

Linearity and design columns are found by evaluating the graph at probe values of the parameters, so the result does
not depend on how the statements spell the linear predictor.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr, create_constant, has_untraceable_call
from ppc_widgets.graph.hashing import hash_values
from ppc_widgets.graph.linear_terms import split_link
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import build_moment, get_distribution_op, iterate_arguments
from ppc_widgets.graph.ops.elementwise import broadcast_to, drop_metadata
from ppc_widgets.graph.ops.indexing import apply_subscript, take
from ppc_widgets.graph.ops.shape import reshape
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.prior_hashing import PriorHasher, get_families
from ppc_widgets.language.regression.term_labels import TermLabeler
from ppc_widgets.language.regression.terms import (
    INTERCEPT,
    INTERCEPT_REGRESSOR,
    LOCATION,
    ArgumentStructure,
    OutcomeStructure,
    RegressionTerm,
    Regressor,
    TermKey,
    Terms,
)
from ppc_widgets.runtime.backend import Shape, xp

type Summands = list[
    tuple[np.ndarray, Expr]
]  # each is a constant multiplier and the expression that it multiplies

_MAX_COMMON_TERMS = 200  # a parameter with more elements is treated as one varying term


class OutcomeDecomposer:
    """Computes the `OutcomeStructure` of the outcomes of `model`. `labeler` names their terms."""

    def __init__(self, model: CompiledModel, labeler: TermLabeler) -> None:
        self._model = model
        self._graph = model.graph
        self._labeler = labeler
        self._hasher = PriorHasher(model.graph)
        self._noncentered_forms = self._build_noncentered_forms()

    def decompose_outcome(self, name: str) -> OutcomeStructure:
        """Return the regression structure of the outcome node `name`."""
        symbol_table = self._model.symbol_table
        columns = self._model.namespace.columns
        sources = [source for source in symbol_table.find_observed_sources(name) if source in columns]
        observe = symbol_table.observes.get(name)
        node = self._graph.get_random_node(name)
        return OutcomeStructure(
            name=name,
            families=get_families(node),
            arguments=frozendict(self._decompose_arguments(node)),
            observed_expression=name if observe is None else ast.unparse(observe.expression),
            columns_hash=" ".join(sorted(hash_values(columns[source].values) for source in sources)),
            values_hash=hash_values(self._graph.data[name]) if name in self._graph.data else "",
        )

    def _build_noncentered_forms(self) -> dict[str, Expr]:
        """Return `mean + deviation` for each random effect whose prior mean depends on parameters.

        The deviation reuses the node's name. With this substitution, `u[g] ~ Normal(a, tau)` has the same terms as
        `a + u[g]` with `u[g] ~ Normal(0, tau)`.
        """
        forms: dict[str, Expr] = {}
        for name, node in self._graph.parameters.items():
            is_random_effect = get_families(node)[0].is_random_effect_prior and node.value.shape
            if not is_random_effect or name in self._graph.recurrent_nodes:
                continue
            mean = _find_argument(node, "mu")
            if mean is not None and mean.references:
                (mean,) = substitute_references([self._hasher.substitute_data(mean)], forms)
                forms[name] = apply_function(xp.add, [drop_metadata(mean), drop_metadata(node.value)])
        return forms

    def _decompose_arguments(self, node: RandomNode) -> dict[str, ArgumentStructure]:
        """Return the structure of each argument of the distribution of `node`, by its key in `OutcomeStructure`."""
        arguments: dict[str, ArgumentStructure] = {}
        name_counts = Counter[str]()
        for distribution, argument, raw_expr in iterate_arguments(node.distribution):
            has_link = LOCATION in arguments and arguments[LOCATION].link != "identity"
            if has_link and argument.name == get_distribution_op(distribution).family.location_complement:
                continue  # it repeats the linear predictor, as in Beta(kappa*m, kappa*(1 - m))
            expr = self._hasher.substitute_data(raw_expr)
            if argument.event_ndim or node.distribution.event_ndim:
                structure = ArgumentStructure(expr, nonlinear_hashes=(self._hasher.hash_expression(expr),))
            else:
                located_distribution = distribution if argument.is_location else None
                structure = self._decompose_argument(expr, node.value.shape, located_distribution)
            if structure.link == "identity":
                structure = replace(structure, link=argument.link)
            name = LOCATION if argument.is_location else argument.name
            arguments[name + "'" * name_counts[name]] = structure
            name_counts[name] += 1
        return arguments

    def _decompose_argument(self, expr: Expr, shape: Shape, distribution: Expr | None) -> ArgumentStructure:
        """Decompose the argument `expr` of an outcome with `shape`.

        If `expr` is a location, `distribution` is the one that it belongs to. The signs of the terms are then chosen
        so that a larger predictor gives a larger mean, which makes a rate comparable with a scale.
        """
        link, summands, outer_expr = split_link(expr)
        outer_hash = "" if outer_expr is None else self._hasher.hash_expression(outer_expr)
        summands_by_parameter: dict[str, Summands] = defaultdict(list)
        offset = np.zeros(())
        nonlinear_hashes = []
        for multiplier, summand in summands:
            if not summand.references:
                offset = offset + multiplier * summand.array
                continue
            (noncentered,) = substitute_references([summand], self._noncentered_forms)
            if self._is_linear(noncentered):
                for name in sorted(noncentered.references):
                    summands_by_parameter[name].append((multiplier, noncentered))
            else:
                nonlinear_hashes.append(hash_values(multiplier) + self._hasher.hash_expression(summand))
        if (
            distribution is not None
            and link != "identity"
            and self._is_mean_decreasing(distribution, shape, summands, summands_by_parameter)
        ):
            summands_by_parameter = {name: _negate(group) for name, group in summands_by_parameter.items()}
            offset = -offset
        return ArgumentStructure(
            expr,
            link,
            terms=self._extract_terms(summands_by_parameter, shape),
            offset_hash=hash_values(offset),
            nonlinear_hashes=tuple(sorted(nonlinear_hashes)),
            outer_hash=outer_hash,
        )

    def _is_linear(self, expr: Expr) -> bool:
        """Return whether `f(2u - 3v) = 2f(u) - 3f(v)` for the function `expr`, at random parameter values u and v."""
        if has_untraceable_call([expr]):
            return False
        rng = np.random.default_rng(0)
        inputs = {}
        for name in sorted(expr.references):
            u, v = rng.uniform(0.2, 0.9, (2, *self._get_shape(name)))
            inputs[name] = np.array([u, v, 2 * u - 3 * v])
        at_u, at_v, at_combination = Program([expr]).run(inputs)[0]
        error = np.abs(2 * at_u - 3 * at_v - at_combination)
        return bool(np.all(error <= 1e-9 * (np.abs(at_u) + np.abs(at_v))))

    def _is_mean_decreasing(
        self, distribution: Expr, shape: Shape, summands: Summands, coefficient_names: Collection[str]
    ) -> bool:
        """Return whether the mean of `distribution` falls as the predictor `summands` rises.

        The test is a finite difference in the parameters `coefficient_names`, with the others held constant.
        """
        if has_untraceable_call([distribution]):
            return False
        mean = self._hasher.substitute_data(build_moment(distribution, shape, "mean"))
        program = Program([mean, *(summand for _, summand in summands)])
        rng = np.random.default_rng(0)
        inputs = {}
        for name in program.input_names:
            input_shape = self._get_shape(name)
            step = rng.uniform(1e-9, 1e-6, input_shape)
            if name in coefficient_names:
                inputs[name] = np.stack([np.zeros(input_shape), step])
            else:
                inputs[name] = self._graph.initial_values.get(name, np.ones((1, *input_shape)))
        with np.errstate(all="ignore"):
            mean_change, *summand_changes = (values[-1] - values[0] for values in program.run(inputs))
            predictor_change = sum(
                multiplier * change for (multiplier, _), change in zip(summands, summand_changes, strict=True)
            )
            return bool(np.nansum(np.sign(mean_change) * np.sign(predictor_change)) < 0)

    def _extract_terms(self, summands_by_parameter: Mapping[str, Summands], shape: Shape) -> Terms:
        """Return the terms of all parameters in `summands_by_parameter`, for an outcome with `shape`."""
        terms: dict[TermKey, RegressionTerm] = {}
        for name, summands in summands_by_parameter.items():
            node = self._graph.get_random_node(name)
            extract = (
                self._extract_varying_terms if self._is_varying(node, shape) else self._extract_common_terms
            )
            for key, term in extract(node, summands, shape):
                unique_key = key
                while unique_key in terms:  # two coefficients have collinear columns
                    unique_key = (*unique_key, "duplicate")
                terms[unique_key] = term
        return frozendict(terms)

    def _is_varying(self, node: RandomNode, shape: Shape) -> bool:
        """Return whether `node` holds one coefficient for each group, or for each row of an outcome with `shape`."""
        value = node.value
        if value.coordinates or value.size > _MAX_COMMON_TERMS:
            return True
        return bool(value.shape) and (self._has_hyperparameters(node) or value.shape == shape)

    def _extract_common_terms(
        self, node: RandomNode, summands: Summands, shape: Shape
    ) -> Iterator[tuple[TermKey, RegressionTerm]]:
        """Yield a term for each element of `node` that has a nonzero design column in `summands`."""
        value = node.value
        unit_vectors = np.eye(value.size).reshape(-1, *value.shape)
        for element, column in enumerate(self._evaluate_summands(summands, node.name, unit_vectors, shape)):
            if not column.any():
                continue
            index = element if value.shape else None
            column_hash, scale = _standardize_column(column)
            term = RegressionTerm(
                regressor=self._find_regressor(node.name, index, column_hash),
                node=node.name,
                index=index,
                scale=scale,
                center=float(column.mean() / scale),
                value=take(reshape(value, (value.size,)), np.array(element)),
                prior_hash=self._hasher.hash_scaled_prior(node, element, scale),
                has_default_prior=self._has_default_prior(node.name),
                column=column,
            )
            yield (column_hash,), term

    def _extract_varying_terms(
        self, node: RandomNode, summands: Summands, shape: Shape
    ) -> Iterator[tuple[TermKey, RegressionTerm]]:
        """Yield a term for each column of `node`, whose first axis is the group, that appears in `summands`."""
        value = node.value
        group_count = value.shape[0]
        term_count = value.size // group_count
        is_pooled = self._has_hyperparameters(node)
        is_multivariate = get_families(node)[0].is_random_effect_prior and node.distribution.event_ndim == 1
        # Coefficients of 1 give the design column. Coefficients of 1, 2, ... multiply it by each row's group number.
        probes = np.array([np.ones(group_count), np.arange(1.0, group_count + 1)])
        for term_index in range(term_count):
            inputs = (probes[:, :, None] * (np.arange(term_count) == term_index)).reshape(2, *value.shape)
            column, numbered_column = self._evaluate_summands(summands, node.name, inputs, shape)
            if not column.any():
                continue
            group_numbers = np.round(numbered_column[column != 0] / column[column != 0], 6)
            _, first_rows, group_indices = np.unique(group_numbers, return_index=True, return_inverse=True)
            index = term_index if value.ndim > 1 else None
            column_hash, scale = _standardize_column(column)
            term = RegressionTerm(
                regressor=self._find_regressor(node.name, index, column_hash),
                node=node.name,
                index=index,
                scale=scale,
                center=float(column.mean() / scale),
                value=_find_group_sd(node, term_index) if is_pooled else None,
                prior_hash=self._hasher.hash_varying_prior(
                    node, ignore_mean=node.name in self._noncentered_forms
                ),
                has_default_prior=self._has_default_prior(node.name),
                groups=_get_group_names(node, is_per_row=len(first_rows) == len(group_numbers)),
                is_pooled=is_pooled,
                is_correlated=term_count > 1 and is_multivariate,
            )
            # Identifying a group by its first row makes the hash independent of the order of the levels.
            yield (column_hash, hash_values(first_rows[group_indices])), term

    def _evaluate_summands(
        self, summands: Summands, name: str, values: np.ndarray, shape: Shape
    ) -> np.ndarray:
        """Return the sum of `summands` for the batch `values` of the parameter `name`, with all others at 0.

        The result has a row for each of `values`, and a column for each element of an outcome with `shape`.
        """
        total = np.zeros((len(values), *shape))
        for multiplier, summand in summands:
            zeros = {other: np.zeros((1, *self._get_shape(other))) for other in summand.references}
            (result,) = Program([broadcast_to(summand, shape)]).run({**zeros, name: values})
            total += multiplier * result
        return total.reshape(len(values), -1)

    def _find_regressor(self, name: str, index: int | None, column_hash: str) -> Regressor:
        return INTERCEPT_REGRESSOR if column_hash == INTERCEPT else self._labeler.find_regressor(name, index)

    def _get_shape(self, name: str) -> Shape:
        return self._graph.nodes[name].value.shape

    def _has_hyperparameters(self, node: RandomNode) -> bool:
        return bool(node.distribution.references & self._graph.parameters.keys())

    def _has_default_prior(self, name: str) -> bool:
        """Return whether a formula wrote the definitions of the node `name` and of all its ancestors."""
        definitions = self._model.symbol_table.definitions
        names = {name, *self._graph.find_ancestors([name])}
        return all(definitions[other].origin for other in names & definitions.keys())


def _negate(summands: Summands) -> Summands:
    return [(-multiplier, summand) for multiplier, summand in summands]


def _find_argument(node: RandomNode, name: str) -> Expr | None:
    """Return the argument `name` of the outermost distribution of `node`, or None if it has none."""
    outermost = node.distribution
    for distribution, argument, expr in iterate_arguments(outermost):
        if distribution is outermost and argument.name == name:
            return expr
    return None


def _find_group_sd(node: RandomNode, term_index: int) -> Expr | None:
    """Return the prior standard deviation of the column `term_index` of `node`, or None unless it is a scalar."""
    sd = _find_argument(node, "sigma")
    covariance = _find_argument(node, "cov")
    if covariance is not None and covariance.ndim == 2 and node.value.ndim == 2:
        index = create_constant(term_index)
        sd = apply_function(xp.sqrt, [apply_subscript(covariance, [index, index])])
    return None if sd is None or sd.shape else sd


def _get_group_names(node: RandomNode, *, is_per_row: bool) -> tuple[str, ...]:
    """Return the columns that declare `node`, or a description of its index if it is declared by a length."""
    if node.value.coordinates:
        return node.value.coordinates.columns
    return ("row",) if is_per_row else (f"{node.name}'s index",)


def _standardize_column(column: np.ndarray) -> tuple[str, float]:
    """Return a hash of `column` that is invariant to shift and scale, and the signed scale.

    The sign is chosen so that `column` and `-column` have the same hash and opposite scales.
    """
    sd = float(column.std())
    if not sd > 1e-12 * abs(column[0]):
        return INTERCEPT, float(column[0])
    projection = float(hash_values((column - column.mean()) / sd))
    return f"{abs(projection):.5g}", float(np.copysign(sd, projection))
