"""`ppc.lineup` checks plain arrays of data and replications."""

import numpy as np
import pandas as pd
import pytest
from examples import Y
from interop_examples import REPLICATED
from montecarlo import assert_p_value

import ppc_widgets as ppc


def test_lineup_from_arrays_is_unscored_and_keeps_missing_values():
    y_rep = np.insert(REPLICATED[0], 1, 0.0, axis=1)
    lineup = ppc.lineup([1, None, 2, 6], y_rep, "scatter(x, y)", test="mean(y)", data={"x": range(4)}, seed=1)
    assert all(panel["y"].mask.tolist() == [False, True, False, False] for panel in lineup.panels)
    lineup.pick(1)
    assert not lineup.reveal().scored
    assert lineup.tests["mean(y)"].n == 2000
    assert_p_value(lineup.tests["mean(y)"], 0.163055)
    assert len(ppc.lineup(Y, REPLICATED[0, :5]).panels) == 6
    with pytest.raises(ppc.ModelError, match=r"shape \(3,\).*shape \(2000,\)"):
        ppc.lineup(Y, REPLICATED[0].T)


def test_rows_are_matched_by_label_only_if_both_have_labels():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=30)}).sort_values("x").assign(y=lambda d: d.x)
    replicated = table.y.to_numpy() + rng.normal(0, 1e-6, (50, 30))
    result = ppc.lineup(table.y, pd.DataFrame(replicated), test="t = corr(x, y)", data=table).tests["t"]
    assert result.replicated == pytest.approx(1)
    with pytest.raises(ppc.ModelError, match="different orders"):
        ppc.lineup(table.y, replicated, test="corr(x, y)", data=table.iloc[::-1])


def test_single_precision_replications_tie_with_the_data():
    y = np.float32([0.1, 0.3, 0.7])
    assert ppc.lineup(y, np.tile(y, (30, 1)), test="t = min(y)").tests["t"].p_tie == 1
