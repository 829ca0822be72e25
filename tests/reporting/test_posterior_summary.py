"""The table of `Fit.summary`."""

import numpy as np
import pytest

from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.reporting.posterior_summary import Summary

CHAINS = np.random.default_rng(0).normal(3, 2, (4, 250))


def test_statistics_match_numpy_and_independent_draws():
    row = Summary(["a"], CHAINS[None], Diagnostics(), ())["a"]
    assert list(row) == ["mean", "sd", "5%", "50%", "95%", "mcse", "ess_bulk", "ess_tail", "r_hat"]
    expected = [CHAINS.mean(), CHAINS.std(ddof=1), *np.quantile(CHAINS, [0.05, 0.5, 0.95])]
    assert list(row.values())[:5] == pytest.approx(expected)
    assert row["mcse"] == pytest.approx(2 / np.sqrt(CHAINS.size), rel=0.2)


def test_constant_quantity_has_empty_diagnostic_cells():
    summary = Summary(["a", "constant"], np.stack([CHAINS, np.ones_like(CHAINS)]), Diagnostics(), ())
    _, varying_row, constant_row = summary.build_content().table
    assert all(varying_row)
    assert constant_row[-3:] == ["", "", ""]


def test_long_table_is_truncated_on_screen_but_not_as_a_mapping():
    labels = [f"a[{index}]" for index in range(125)]
    summary = Summary(labels, np.tile(CHAINS[:, :20], (125, 1, 1)), Diagnostics(), ("A note.",))
    content = summary.build_content()
    assert list(summary) == labels
    assert len(content.table) == 1 + 120
    assert content.messages[0].startswith("5 more rows")
    assert content.messages[-1] == "A note."
