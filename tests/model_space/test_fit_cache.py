"""A network fits each model once, on demand, with a neighbor's posterior as one more starting point."""

from montecarlo import assert_mean
from network_examples import NEWCOMB_MODEL

import ppc_widgets as ppc
from ppc_widgets.inference.fitting import fit_graph
from ppc_widgets.model_space import fit_cache


def test_fits_are_lazy_cached_and_initialized_from_a_neighbor(monkeypatch):
    recorded_hints = []

    def record_hints(*args, **options):
        recorded_hints.append(options["hints"])
        return fit_graph(*args, **options)

    monkeypatch.setattr(fit_cache, "fit_graph", record_hints)
    normal_fit = NEWCOMB_MODEL.fit(seed=1)
    network = ppc.Network({"normal": normal_fit}, seed=1)
    robust = network.follow("normal", "Normal -> StudentT")
    assert not recorded_hints
    network.compare()
    network.across("mu")
    network.average()
    assert network.fit("normal") is normal_fit
    assert [hints.keys() for hints in recorded_hints] == [{"mu", "sigma"}]
    assert network.follow(robust, "StudentT → Normal") == "normal"
    assert (
        network.cell(robust)
        == "%%ppcheck StudentT --model normal\nnu ~ Gamma(2, 0.1)\ny ~ StudentT(nu, mu, sigma)"
    )


def test_initialization_from_a_neighbor_still_finds_all_modes():
    source = "t ~ Normal(0.5, 1)\ny ~ Normal(t**2, 0.5)\nobserve y"
    models = {
        "one side": ppc.Model(source.replace("Normal(0.5, 1)", "Normal(-2, 0.1)"), {"y": [4]}),
        "both": ppc.Model(source, {"y": [4]}),
    }
    network = ppc.Network(models, seed=1)
    assert len(network.edges) == 1
    network.fit("one side")
    assert_mean(network.fit("both").chains["t"] > 0, 0.876077)
