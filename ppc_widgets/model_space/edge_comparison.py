"""The effect of the change between two fitted models on their elpd, their common parameters and their tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.comparison.loo import compute_sum_standard_error
from ppc_widgets.graph.draws import Draws
from ppc_widgets.model_space.diff import ModelChange, diff_models
from ppc_widgets.model_space.matching import TermPair, match_terms
from ppc_widgets.model_space.model_graph import Edge, ModelGraph
from ppc_widgets.model_space.results import EdgeComparison, NestingPosterior
from ppc_widgets.model_space.verdicts import Verdicts, find_repaired_tests
from ppc_widgets.text import format_list


@dataclass(frozen=True)
class Endpoint:
    """One of the two models in a comparison: its `name` in the graph, its `draws`, and the `verdicts` of its tests."""

    name: str
    draws: Draws
    verdicts: Verdicts


def compare_endpoints(
    graph: ModelGraph, first: Endpoint, second: Endpoint, elpd_differences: np.ndarray, remarks: Sequence[str]
) -> EdgeComparison:
    """Compare two models, which need not be adjacent.

    Parameters
    ----------
    graph : ModelGraph
        The graph that holds both models.
    first, second : Endpoint
        The models before and after the change.
    elpd_differences : ndarray
        The pointwise elpd of `second` minus that of `first`, or NaN if they cannot be compared.
    remarks : sequence of str
        Messages about `elpd_differences`.
    """
    first_outcomes = graph.get_outcomes(first.name)
    second_outcomes = graph.get_outcomes(second.name)
    changes = diff_models(first_outcomes, second_outcomes)
    return EdgeComparison(
        first=first.name,
        second=second.name,
        label=_format_label(graph.find_edge(first.name, second.name), changes),
        difference=float(elpd_differences.sum()),
        difference_se=compute_sum_standard_error(elpd_differences),
        linked=_evaluate_pairs(match_terms(first_outcomes, second_outcomes), first.draws, second.draws),
        expansion=_evaluate_constraint(changes, first.draws, second.draws),
        repaired=find_repaired_tests(first.verdicts, second.verdicts),
        broken=find_repaired_tests(second.verdicts, first.verdicts),
        remarks=tuple(remarks),
    )


def _format_label(edge: Edge | None, changes: Sequence[ModelChange] | None) -> str:
    """Return the label of `edge`, which may be that of a followed neighbor, or else the list of `changes`."""
    if edge is not None:
        return edge.label
    if changes is None:
        return "other data"
    return format_list([change.label for change in changes]) or "no change"


def _evaluate_pairs(
    pairs: Sequence[TermPair], first: Draws, second: Draws
) -> Mapping[str, tuple[np.ndarray, np.ndarray]]:
    """Return the draws of each of `pairs` in `first` and in `second`, both in the units of `first`."""
    draws_by_name = {}
    for old, new in pairs:
        assert old.value is not None
        assert new.value is not None
        name = old.name
        unit_ratio = new.scale / old.scale
        if old.groups:
            name = f"sd of {name}"
            unit_ratio = abs(unit_ratio)
        draws_by_name[name] = (first.evaluate(old.value), second.evaluate(new.value) * unit_ratio)
    return draws_by_name


def _evaluate_constraint(
    changes: Sequence[ModelChange] | None, first: Draws, second: Draws
) -> NestingPosterior | None:
    """Return the posterior of the constrained quantity, if `changes` are one change that nests the models."""
    if changes is None or len(changes) != 1 or changes[0].constraint is None:
        return None
    constraint = changes[0].constraint
    larger = second if constraint.is_second_larger else first
    return NestingPosterior(constraint.label, larger.evaluate(constraint.value), constraint.point)
