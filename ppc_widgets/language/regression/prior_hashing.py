"""Hashes of expressions and priors that do not depend on the names of the parameters."""

from collections.abc import Hashable

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.hashing import hash_expression
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_arguments, iterate_distributions
from ppc_widgets.graph.rewriting import substitute_references

# Arbitrary values of a standardized coefficient at which two priors' densities are compared.
_PROBE_POINTS = np.array([-3.1, 0.03, 0.4, 0.9, 47.0])


def get_families(node: RandomNode) -> tuple[type[Distribution], ...]:
    """Return the family of `node` and the families nested in it, outermost first."""
    distributions = iterate_distributions(node.distribution)
    return tuple(get_distribution_op(distribution).family for distribution in distributions)


class PriorHasher:
    """Hashes expressions of `graph`, representing each parameter by its prior."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._observed_values = {name: create_constant(values[0]) for name, values in graph.data.items()}
        self._prior_hashes: dict[str, str] = {}

    def substitute_data(self, expr: Expr) -> Expr:
        """Return `expr` as a function of the parameters only, with observed nodes replaced by their data."""
        return substitute_references(self._graph.inline_recursions([expr]), self._observed_values)[0]

    def hash_expression(self, expr: Expr) -> str:
        """Return the hash of `expr`, which is a result of `substitute_data`."""
        return hash_expression(expr, self._hash_prior)

    def hash_scaled_prior(self, node: RandomNode, index: int, scale: float) -> Hashable:
        """Return a hash of the prior of `scale` times the element `index` of `node`.

        It consists of log densities, so priors that differ only in their units have the same hash.
        """
        prior = node.prototype
        if node.parents or prior.event_ndim or prior.is_black_box:
            return self._hash_prior(node.name)
        point_count = len(_PROBE_POINTS)
        points = _PROBE_POINTS.reshape(-1, *[1] * node.value.ndim) / scale
        with np.errstate(all="ignore"):
            log_densities = prior.log_density(np.broadcast_to(points, (point_count, *node.value.shape)))
            log_densities = log_densities.reshape(point_count, -1)[:, index]
            log_normalizer = np.log(abs(scale)) if prior.is_proper else log_densities.max()
            log_densities = log_densities - log_normalizer
        return tuple(
            f"{value + 0.0:.7g}" for value in np.round(log_densities, 9)
        )  # adding 0.0 turns -0 into 0

    def hash_varying_prior(self, node: RandomNode, *, ignore_mean: bool) -> Hashable:
        """Return a hash of the prior of the varying coefficients `node`, with its `mu` set to 0 if `ignore_mean`."""
        argument_hashes = []
        for _, argument, expr in iterate_arguments(node.distribution):
            value = create_constant(0.0) if ignore_mean and argument.name == "mu" else expr
            argument_hashes.append((argument.name, self.hash_expression(self.substitute_data(value))))
        family_names = tuple(family.__name__ for family in get_families(node))
        return family_names, tuple(sorted(argument_hashes))

    def _hash_prior(self, name: str) -> str:
        if name not in self._prior_hashes:
            self._prior_hashes[name] = "itself"  # ends the recursion for a node that depends on its own lag
            prior = self.substitute_data(self._graph.get_random_node(name).distribution)
            self._prior_hashes[name] = self.hash_expression(prior)
        return self._prior_hashes[name]
