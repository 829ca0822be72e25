"""The results of running the same tests on every model of a network."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ppc_widgets.checks.screening import SIGNIFICANCE_LEVEL
from ppc_widgets.checks.statistic import TestStatistic, run_tests
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.runtime.rng import Seed

type Verdicts = Mapping[str, Verdict]  # of one model, by the name of the test

_REPLICATION_COUNT = 2000


class Verdict(NamedTuple):
    """The result of one test on one model.

    Attributes
    ----------
    p_value : float
        The posterior predictive p-value.
    flagged : bool
        Whether the test indicates a misfit. For a test of the screen, this allows for the number of tests.
    repair_label : str
        The label of the neighbor that addresses a flagged finding of the screen, or "".
    """

    p_value: float
    flagged: bool
    repair_label: str = ""

    @property
    def is_clear(self) -> bool:
        """Whether `p_value` is too far from both tails for Monte Carlo error to have decided the verdict."""
        return not self.flagged and SIGNIFICANCE_LEVEL < self.p_value < 1 - SIGNIFICANCE_LEVEL


def collect_tests(models: Iterable[CompiledModel]) -> list[Statement]:
    """Return the distinct `test` and `discrepancy` statements of `models`.

    Different tests that share a name are renamed to their full text.
    """
    tests = {
        statement.canonical_text: statement
        for model in models
        for statement in model.statements
        if statement.kind in ("test", "discrepancy")
    }.values()
    name_counts = Counter(test.name for test in tests)
    return [replace(test, name=test.canonical_body) if name_counts[test.name] > 1 else test for test in tests]


def compute_test_verdicts(source: ModelSource, tests: Sequence[Statement], seed: Seed) -> Verdicts:
    """Return the verdicts on `source` of those `tests` that compile to a scalar in its model."""
    statistics = []
    for test in tests:
        try:
            statistic = TestStatistic(source.model.scope.copy_scope(), test)
        except ModelError:
            continue  # it refers to another model's nodes
        if not statistic.expr.shape:
            statistics.append(statistic)
    results = run_tests(statistics, source.create_replicator(), _REPLICATION_COUNT, seed, (), [])
    return {
        name: Verdict(result.p_value, result.two_sided < SIGNIFICANCE_LEVEL)
        for name, result in results.items()
    }


def find_repaired_tests(before: Verdicts, after: Verdicts) -> tuple[str, ...]:
    """Return the names of the tests that are flagged in `before` and clear in `after`."""
    return tuple(
        name for name, verdict in before.items() if verdict.flagged and name in after and after[name].is_clear
    )


def tabulate_verdicts(
    verdicts_by_model: Mapping[str, Verdicts], tests: Sequence[Statement]
) -> dict[str, Verdicts]:
    """Transpose `verdicts_by_model` to rows by test, keeping `tests` and any other test that flags some model."""
    declared_names = {test.name for test in tests}
    test_names = dict.fromkeys(
        name
        for verdicts in verdicts_by_model.values()
        for name, verdict in verdicts.items()
        if verdict.flagged or name in declared_names
    )
    return {
        name: {
            model_name: verdicts[name]
            for model_name, verdicts in verdicts_by_model.items()
            if name in verdicts
        }
        for name in test_names
    }
