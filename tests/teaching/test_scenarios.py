"""Each built-in scenario has the misfit that it names, at a size that follows its difficulty."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.teaching.rounds import generate_panel_images
from ppc_widgets.teaching.scenarios import SCENARIOS

MISFIT_STATISTICS = {
    "outliers": lambda data: stats.kurtosis(data["y"]),
    "skew": lambda data: abs(stats.skew(data["y"])),
    "overdispersion": lambda data: data["y"].var() / data["y"].mean(),
    "extra zeros": lambda data: (data["y"] == 0).sum() + data["y"].var() / 100,
    "autocorrelation": lambda data: np.corrcoef(data["y"][1:], data["y"][:-1])[0, 1],
    "unequal variance": lambda data: abs(
        np.corrcoef(data["x"], abs(data["y"] - np.polyval(np.polyfit(data["x"], data["y"], 1), data["x"])))[
            0, 1
        ]
    ),
    "missed curve": lambda data: abs(np.polyfit(data["x"], data["y"], 2)[0]),
    "missed groups": lambda data: stats.f_oneway(*data["y"].reshape(-1, 8).T).statistic,
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_statistic_detects_an_easy_misfit_more_often_than_a_hard_one(name):
    assert generate_panel_images(ppc.Round(name).spec, 1).panel_count == 20
    scenario = SCENARIOS[name]
    compute_statistic = MISFIT_STATISTICS[name]
    power = {}
    mean_statistic = {}
    for label, difficulty in {"easy": 0, "hard": 1}.items():
        data = scenario.simulate_data(np.random.default_rng(1), difficulty)
        fit = ppc.Model(f"{scenario.model_source}\nobserve y", data).fit(seed=1)
        replicated = [compute_statistic({**data, "y": y}) for y in fit.replicate(100, seed=1)["y"]]
        observed = [
            compute_statistic(scenario.simulate_data(np.random.default_rng(seed), difficulty))
            for seed in range(40)
        ]
        power[label] = np.mean(np.array(observed) > np.quantile(replicated, 0.95))
        mean_statistic[label] = np.mean(observed)
    assert power["easy"] > 0.9
    assert power["hard"] > 0.2
    assert mean_statistic["easy"] > 1.5 * mean_statistic["hard"]
