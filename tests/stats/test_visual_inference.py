"""Visual p-values, power and class sizes."""

import math

import numpy as np
import pytest
from montecarlo import SIGMAS
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.stats.visual_inference import compute_shared_p_value


@pytest.mark.parametrize(("alpha", "expected"), [(math.inf, 0.002574), (1, 0.026928), (0.1, 0.078601)])
def test_visual_p_value_matches_beta_binomial_tail(alpha, expected):
    assert ppc.visual_p_value(correct=5, viewers=20, panels=20, alpha=alpha) == pytest.approx(
        expected, abs=5e-7
    )
    assert ppc.visual_p_value(0, 20, alpha=alpha) == pytest.approx(1)


def test_shared_p_value_is_rank_unless_data_lead_and_alpha_is_positive():
    assert compute_shared_p_value(np.array([5, 5, 1, 0]), 1.0) == 0.5
    assert compute_shared_p_value(np.array([9, 1, 1, 0]), 0.0) == 0.25
    assert compute_shared_p_value(np.array([9, 1, 1, 0]), 1.0) == pytest.approx(
        stats.betabinom.sf(8, 11, 1, 3)
    )


def test_power_for_independent_viewers_is_binomial():
    assert ppc.class_power(30, 0.2, alpha=math.inf) == pytest.approx(stats.binom.sf(4, 30, 0.24))


def test_power_without_misfit_does_not_exceed_level():
    assert ppc.class_power(30, 0) <= 0.05 + SIGMAS * np.sqrt(0.05 / 4000)


def test_power_increases_with_alpha():
    assert (
        ppc.class_power(30, 0.25)
        < ppc.class_power(30, 0.25, alpha=1)
        < ppc.class_power(30, 0.25, alpha=math.inf)
    )


def test_class_size_is_first_to_reach_power():
    size = ppc.class_size(0.2, alpha=math.inf)
    assert ppc.class_power(size - 1, 0.2, alpha=math.inf) < 0.8 <= ppc.class_power(size, 0.2, alpha=math.inf)


@pytest.mark.parametrize(
    ("name", "value"), [("viewers", 2001), ("panels", 101), ("noticing", 1.5), ("level", 1.5), ("alpha", 0)]
)
def test_invalid_argument_of_class_power_is_named_with_its_value(name, value):
    with pytest.raises(ppc.ModelError, match=f"^{name} must.*{value}"):
        ppc.class_power(**{"viewers": 30, "noticing": 0.2, name: value})


def test_visual_p_value_rejects_more_correct_picks_than_viewers():
    with pytest.raises(ppc.ModelError, match="correct must"):
        ppc.visual_p_value(21, 20)


def test_visual_p_value_rejects_alpha_of_zero():
    with pytest.raises(ppc.ModelError, match="alpha must"):
        ppc.visual_p_value(2, 20, alpha=0)
