"""A check reuses a fit only while the user's functions give the same values."""

import os

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import ppc_widgets as ppc

Y = np.random.default_rng(1).normal(size=30)
SOURCE = "mu ~ Normal(0, 100)\ny ~ Normal(f(mu), 1)\nobserve y"
TOLERANCE = 0.05  # 5 Monte Carlo errors of the posterior mean, at an effective sample size of 400


def add_offset(mu):
    return mu + float(os.environ["PPC_TEST_OFFSET"])


def reject_above_limit(mu):
    return mu if mu < float(os.environ["PPC_TEST_LIMIT"]) else np.nan


def test_changed_file_invalidates_cached_fit(tmp_path):
    offset_path = tmp_path / "offset.txt"
    shell = InteractiveShell.instance()
    shell.user_ns["y"] = Y
    shell.run_cell(
        "%load_ext ppc_widgets\nfrom pathlib import Path\n"
        f"def f(mu): return mu + float(Path({str(offset_path)!r}).read_text())"
    ).raise_error()
    for offset in (0, 10):
        offset_path.write_text(str(offset))
        shell.run_cell(f"%%ppcheck check --seed 1\n{SOURCE}").raise_error()
        assert shell.user_ns["check"].fit.draws["mu"].mean() == pytest.approx(
            Y.mean() - offset, abs=TOLERANCE
        )


def test_given_fit_is_reused_until_environment_changes(monkeypatch):
    monkeypatch.setenv("PPC_TEST_OFFSET", "0")
    fit = ppc.Model(SOURCE, {"y": Y, "f": add_offset}).fit(seed=1)
    assert ppc.Check(fit.model, seed=1, fit=fit).fit is fit
    monkeypatch.setenv("PPC_TEST_OFFSET", "10")
    refit = ppc.Check(fit.model, seed=1, fit=fit).fit
    assert refit.draws["mu"].mean() == pytest.approx(Y.mean() - 10, abs=TOLERANCE)


def test_change_outside_stored_draws_invalidates_cached_fit(monkeypatch):
    monkeypatch.setenv("PPC_TEST_LIMIT", "0")
    model = ppc.Model(SOURCE, {"y": Y, "f": reject_above_limit})
    fit = ppc.Check(model, seed=1).fit
    assert fit.draws["mu"].max() < 0
    assert ppc.Check(model, seed=1).fit is fit
    monkeypatch.setenv("PPC_TEST_LIMIT", "1000")
    assert ppc.Check(model, seed=1).fit.draws["mu"].mean() == pytest.approx(Y.mean(), abs=TOLERANCE)
