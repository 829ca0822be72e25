"""Choose the standard tests that suit a model's outcomes and priors.

Each test is written in the model language, since the user sees its statistic and display and can rerun them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppc_widgets.checks.advice import Advisor, create_advisor, get_prior_advice
from ppc_widgets.checks.candidate_columns import find_candidate_columns, is_grouping_column
from ppc_widgets.checks.misfit import Misfit, MisfitKind
from ppc_widgets.data.columns import Column
from ppc_widgets.graph.nodes import Node, RandomNode
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.regression.series import SeriesIndex, find_series_index

_MIN_ROW_COUNT = 8


@dataclass(frozen=True)
class ScreeningTest:
    """One test of the screen.

    Attributes
    ----------
    name : str
        The label in the table of findings.
    statistic, display : str
        The expression to test, and the display that shows the misfit.
    advice : str
        What to try if the test is flagged.
    misfit : Misfit
        What the test detects.
    outcome : str or None
        The observed node that is tested. None in a test of a prior.
    redrawn_nodes : tuple of str
        The parameters that the replications redraw.
    """

    name: str
    statistic: str
    display: str
    advice: str
    misfit: Misfit
    outcome: str | None
    redrawn_nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Outcome:
    """An observed node's `name`, with the expression of its standardized `residual`, or else its name again."""

    name: str
    residual: str
    advisor: Advisor
    is_discrete: bool
    is_binary: bool
    is_nominal: bool


def create_screening_tests(scope: CheckScope, skipped: list[str]) -> list[ScreeningTest]:
    """Return the tests for the model in `scope`. What cannot be tested gets a message in `skipped`."""
    tests: list[ScreeningTest] = []
    for name in scope.graph.outcomes:
        tests += _create_outcome_tests(scope, scope.graph.nodes[name], skipped)
    for node in scope.graph.parameters.values():
        tests += _create_prior_tests(node)
    return tests


def _create_outcome_tests(scope: CheckScope, node: Node, skipped: list[str]) -> Iterator[ScreeningTest]:
    y = node.name
    if node.value.size < _MIN_ROW_COUNT or (node.distribution is not None and node.distribution.event_ndim):
        skipped.append(f"{y}, which has fewer than {_MIN_ROW_COUNT} rows or a vector for each.")
        return
    outcome = _describe_outcome(scope, node)
    if not (outcome.is_binary or outcome.is_nominal):
        yield from _create_shape_tests(outcome)
        if outcome.is_discrete and scope.graph.data[y].min() >= 0:
            advice = outcome.advisor.get_advice(MisfitKind.ZEROS)
            yield ScreeningTest(
                f"zeros of {y}", f"zeros({y})", f"rootogram({y})", advice, Misfit(MisfitKind.ZEROS), y
            )
    if node.value.ndim != 1:
        return
    # Replications of variable length have no rows in common with the columns.
    columns = {} if scope.graph.length_node_names else dict(find_candidate_columns(scope, node, skipped))
    yield _create_autocorrelation_test(outcome, find_series_index(scope, columns))
    if not outcome.is_nominal:
        for expression, column in columns.items():
            yield from _create_column_tests(outcome, expression, column)


def _describe_outcome(scope: CheckScope, node: Node) -> _Outcome:
    values = scope.graph.data[node.name]
    prototype = node.prototype
    is_discrete = node.value.dtype != "real"
    is_binary = (
        is_discrete
        and values.min() >= 0
        and values.max() <= 1
        and (prototype is None or np.all(prototype.support.upper == 1))
    )
    return _Outcome(
        name=node.name,
        residual=f"standardized({node.name})" if scope.can_standardize(node) else node.name,
        advisor=create_advisor(node, values if node.missing_mask is None else values[:, ~node.missing_mask]),
        is_discrete=is_discrete,
        is_binary=bool(is_binary),
        is_nominal=prototype is not None and prototype.label_kind == "nominal",
    )


def _create_shape_tests(outcome: _Outcome) -> Iterator[ScreeningTest]:
    y = outcome.name
    residual = outcome.residual
    histogram = f"hist({residual})"
    for label, function, display, kind in (
        ("minimum", "min", f"qq({residual})", MisfitKind.TAILS),
        ("maximum", "max", f"qq({residual})", MisfitKind.TAILS),
        ("kurtosis", "kurtosis", f"qq({residual})", MisfitKind.TAILS),
        ("skew", "skew", histogram, MisfitKind.SKEW),
        ("dispersion", "var", f"rootogram({y})" if outcome.is_discrete else histogram, MisfitKind.DISPERSION),
    ):
        advice = outcome.advisor.get_advice(kind)
        yield ScreeningTest(f"{label} of {y}", f"{function}({residual})", display, advice, Misfit(kind), y)


def _create_autocorrelation_test(outcome: _Outcome, index: SeriesIndex) -> ScreeningTest:
    """Return a test that pairs the same rows as the neighboring model "add autocorrelation"."""
    y = outcome.name
    residual = outcome.residual
    keywords = index.format_keywords()
    lagged_outcome = f"lag({y}{keywords})"
    lagged_residual = f"lag({residual}{keywords})"
    if outcome.is_nominal:
        statistic = f"sum({y} != {lagged_outcome})"
    elif keywords:
        statistic = f"corr({residual}, {lagged_residual})"
    else:
        statistic = f"autocorr({residual})"
    display = f"scatter({lagged_residual}, {residual})" if keywords else f"acf({residual})"
    if index.order:
        advice = f"Consider a term in {lagged_outcome}, or another form of {index.order}."
    else:
        advice = (
            f"If the rows are in time order, consider a term in {lagged_outcome}. Otherwise look for groups."
        )
    return ScreeningTest(
        f"autocorrelation of {y}", statistic, display, advice, Misfit(MisfitKind.AUTOCORRELATION), y
    )


def _create_column_tests(outcome: _Outcome, x: str, column: Column) -> Iterator[ScreeningTest]:
    """Yield the tests of the residuals against `column`, whose expression is `x`."""
    y = outcome.name
    residual = outcome.residual
    level_count = len(np.unique(column.values[~column.missing_mask]))
    if level_count < 2:
        return
    if column.is_numeric and not column.is_categorical:
        display = f"scatter({x}, {y})" if residual == y else f"binned_residuals({x}, {y})"
        yield ScreeningTest(
            f"trend of {y} against {x}",
            f"corr({residual}, {x})",
            display,
            f"Consider {x} as a predictor, or another form of it.",
            Misfit(MisfitKind.TREND, x),
            y,
        )
        if level_count > 2:
            logarithm = f", or log({x})" if np.nanmin(column.to_numbers()) > 0 else ""
            yield ScreeningTest(
                f"curve of {y} against {x}",
                f"corr({residual}, ({x} - mean({x}))**2)",
                display,
                f"Consider a quadratic term in {x}{logarithm}.",
                Misfit(MisfitKind.CURVATURE, x),
                y,
            )
        if not outcome.is_binary:
            yield ScreeningTest(
                f"spread of {y} against {x}",
                f"corr(sqrt(abs({residual} - mean({residual}))), {x})",
                f"scatter({x}, {residual})",
                outcome.advisor.get_advice(MisfitKind.SPREAD, x),
                Misfit(MisfitKind.SPREAD, x),
                y,
            )
    if is_grouping_column(column):
        yield ScreeningTest(
            f"groups of {y} by {x}",
            f"mean(mean({residual}, by={x})[{x}]**2) - mean({residual})**2",  # the variance between groups
            f"{'dots' if outcome.is_binary else 'box'}({residual}, by={x})",
            f"Consider an effect for each level: a[{x}].",
            Misfit(MisfitKind.GROUPS, x),
            y,
        )


def _create_prior_tests(node: RandomNode) -> Iterator[ScreeningTest]:
    """Yield the tests of a vector of continuous parameters against new draws from their prior."""
    prior = node.prototype
    is_testable = prior.can_sample and prior.has_cdf and not prior.event_ndim and not prior.has_atoms
    if node.value.size < _MIN_ROW_COUNT or not is_testable:
        return
    name = node.name
    for label, function in (("spread", "var"), ("skew", "skew"), ("kurtosis", "kurtosis")):
        yield ScreeningTest(
            f"{label} of {name} against its prior",
            f"{function}(standardized({name}))",
            f"batch({name})",
            get_prior_advice(node),
            Misfit(MisfitKind.PRIOR, name),
            outcome=None,
            redrawn_nodes=(name,),
        )
