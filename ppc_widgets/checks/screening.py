"""Run a model's standard tests on shared replications, adjust their p-values for multiplicity, and rank them."""

from dataclasses import dataclass

import numpy as np

from ppc_widgets.checks.result import TestResult
from ppc_widgets.checks.screening_tests import ScreeningTest, create_screening_tests
from ppc_widgets.checks.statistic import TestStatistic, run_tests
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.predictive.source import PredictiveSource
from ppc_widgets.runtime.rng import Seed, derive_seed

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class ScreeningResult:
    """The `result` of one `test`, with its two-sided p-value after Holm's adjustment."""

    test: ScreeningTest
    result: TestResult
    p_adjusted: float

    @property
    def is_flagged(self) -> bool:
        return self.p_adjusted < SIGNIFICANCE_LEVEL

    @property
    def size(self) -> float:
        """The misfit in standard deviations, or 0 if that is undefined."""
        return float(np.nan_to_num(self.result.z, posinf=np.inf, neginf=-np.inf))


def screen_source(
    source: PredictiveSource, n: int | None, seed: Seed
) -> tuple[list[ScreeningResult], list[str]]:
    """Run the standard tests of `source` on `n` replications, by default enough for the number of tests.

    Returns
    -------
    results : list of ScreeningResult
        The flagged results by decreasing size, then the others by increasing adjusted p-value.
    skipped : list of str
        The tests and columns that could not be used, each with the reason.
    """
    scope = source.context.scope.copy_scope()
    seed = derive_seed(seed, "screen")
    if not scope.graph.observed:
        raise ModelError("There are no data to screen.", "Add an observe line.")
    skipped: list[str] = []
    tests = create_screening_tests(scope, skipped)
    n = n or max(
        2000, 100 * len(tests)
    )  # so that the smallest possible p-value is significant after adjustment

    test_results: dict[ScreeningTest, TestResult] = {}
    for redrawn_nodes in dict.fromkeys(test.redrawn_nodes for test in tests):
        statistics = _compile_tests(
            scope, [test for test in tests if test.redrawn_nodes == redrawn_nodes], skipped
        )
        replicator = source.create_replicator(source.context.design.redraw_nodes(redrawn_nodes))
        by_name = run_tests(statistics.values(), replicator, n, seed, source.diagnostics.problems, skipped)
        for test, statistic in statistics.items():
            if statistic.statement.name in by_name:
                test_results[test] = by_name[statistic.statement.name]

    adjusted = _adjust_holm(np.array([result.two_sided for result in test_results.values()]))
    results = [
        ScreeningResult(test, result, float(p_adjusted))
        for (test, result), p_adjusted in zip(test_results.items(), adjusted, strict=True)
    ]
    return sorted(results, key=_get_sort_key), skipped


def _compile_tests(
    scope: CheckScope, tests: list[ScreeningTest], skipped: list[str]
) -> dict[ScreeningTest, TestStatistic]:
    """Compile each of `tests` that is valid in `scope`, and append a message to `skipped` for each other."""
    statistics = {}
    for test in tests:
        try:
            statistics[test] = TestStatistic(scope, parse_statement("test", test.statistic))
        except ModelError as error:
            skipped.append(f"{test.name}. {error.problem}")
    return statistics


def _adjust_holm(p_values: np.ndarray) -> np.ndarray:
    """Return `p_values` after Holm's step-down adjustment, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def _get_sort_key(result: ScreeningResult) -> tuple[float, float]:
    return 0.0 if result.is_flagged else result.p_adjusted, -abs(result.size)
