"""The expected value of an outcome given a draw: its mean, or the probabilities of its categories."""

import numpy as np

from ppc_widgets.distributions import Bernoulli, Categorical
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.censoring import remove_censoring
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import build_moment


def build_expectation(node: RandomNode) -> Expr:
    """Return the uncensored mean of `node`, or if it is nominal its categories' probabilities along a last axis."""
    distribution = remove_censoring(node)
    if not node.is_nominal:
        return build_moment(distribution, node.value.shape, "unwrapped_mean")
    zeros = create_constant(np.zeros(node.value.shape))
    return apply_function(
        _broadcast_probabilities, [distribution, zeros], [0, 0], (len(node.category_labels),)
    )


def _broadcast_probabilities(distribution: Categorical, zeros: np.ndarray) -> np.ndarray:
    return distribution.probabilities + zeros[..., None]


def get_categories(node: RandomNode) -> tuple[object, ...]:
    """Return the labels along the last axis of `build_expectation(node)`, or () if that is a mean."""
    return node.category_labels if node.is_nominal else ()


def describe_expectation(node: RandomNode) -> str:
    """Return the name of `build_expectation(node)`, such as "probability that y is 'yes'"."""
    if node.is_nominal:
        return f"probability of each {node.name}"
    labels = node.value.categories if isinstance(node.prototype, Bernoulli) else node.category_labels
    if labels and len(labels) == 2:
        return f"probability that {node.name} is {labels[1]!r}"
    if node.value.categories:
        return f"expected rank of {node.name} (0 is {node.value.categories[0]!r})"
    return f"expected {node.name}"
