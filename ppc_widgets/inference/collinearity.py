"""Detect varying slopes on uncentered predictors, whose main mode the mode search can miss."""

from collections.abc import Iterator

import numpy as np

from ppc_widgets.graph.linear_terms import is_far_from_zero, split_link
from ppc_widgets.graph.ops.distribution import iterate_arguments
from ppc_widgets.inference.posterior import UnconstrainedPosterior


def find_uncentered_slopes(posterior: UnconstrainedPosterior) -> Iterator[str]:
    """Yield a message for each term like `b[g]*year` that appears beside an intercept `a[g]` of the same groups.

    Then `a` and `b` are almost collinear, but their likelihood approximations are updated one at a time. The
    search converges to a mode at which `b` hardly varies, and the fit passes every other check.
    """
    graph = posterior.graph
    group_columns = {
        block.name: block.node.value.coordinates.columns
        for block in posterior.reparameterized_blocks
        if block.node.value.coordinates
    }
    if not group_columns:
        return
    distributions = [node.distribution for node in graph.observed.values() if node.distribution]
    arguments = [value for distribution in distributions for _, _, value in iterate_arguments(distribution)]
    for argument in graph.inline_recursions(arguments):
        varying_terms = [
            (predictor, name)
            for predictor, coefficient in split_link(argument)[1]
            for name in coefficient.references & group_columns.keys()
        ]
        intercept_groups = {group_columns[name] for predictor, name in varying_terms if not np.ptp(predictor)}
        for predictor, name in varying_terms:
            if group_columns[name] in intercept_groups and is_far_from_zero(predictor):
                yield (
                    f"{name} varies beside an intercept, and multiplies values near {predictor.mean():.4g} that vary"
                    " little. The posterior may then have a mode that the fit cannot find. Centre those values."
                )
