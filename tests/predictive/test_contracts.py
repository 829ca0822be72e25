"""Every predictive source, and every replicator, keeps the contract of its protocol."""

import numpy as np
import pytest
from examples import MEAN, Y
from montecarlo import assert_sample_mean

import ppc_widgets as ppc
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.predictive.external import ExternalContext, ExternalSource, Simulation

POSTERIOR_MEAN = 2.25  # of mu in MEAN, whose posterior sd is 0.5
EXACT_DRAWS = np.random.default_rng(1).normal(POSTERIOR_MEAN, 0.5, (2, 2000))


def create_model_fit():
    return ppc.Model(MEAN, {"y": Y}).with_draws({"mu": EXACT_DRAWS})


def create_external_source(is_precomputed):
    mu = EXACT_DRAWS.reshape(-1, 1)
    replications = {"y": np.random.default_rng(2).normal(mu, 1, (len(mu), 3))}
    simulation = Simulation.wrap_precomputed(replications)
    if not is_precomputed:
        simulation = Simulation(
            lambda indices, rng: {"y": rng.rng.normal(mu[indices], 1, (len(indices), 3))}, "is simulated"
        )
    chains = frozendict(mu=EXACT_DRAWS)
    context = ExternalContext(chains, {"y": Y}, replications)
    return ExternalSource(context, Draws(context.graph, chains), Diagnostics(), simulation)


def create_stacked_fit():
    return ppc.Network({"first": create_model_fit(), "second": create_model_fit()}, seed=1).average()


SOURCES = {
    "model": lambda: create_model_fit().predictive_source,
    "precomputed": lambda: create_external_source(is_precomputed=True),
    "simulator": lambda: create_external_source(is_precomputed=False),
    "stacked": lambda: create_stacked_fit().predictive_source,
}


@pytest.fixture(scope="module", params=SOURCES)
def source(request):
    return SOURCES[request.param]()


def collect_replications(replicator, count, seed):
    batches = replicator.iterate_batches(count, seed)
    return np.concatenate([batch.replicated["y"][: batch.requested_count] for batch in batches])


def test_replicator_draws_posterior_predictive_distribution(source):
    first_row = collect_replications(source.create_replicator(), 2000, seed=1)[:, 0]
    assert_sample_mean(first_row, POSTERIOR_MEAN)
    assert_sample_mean((first_row - POSTERIOR_MEAN) ** 2, 1 + 0.5**2)


def test_replication_does_not_depend_on_requested_count(source):
    replicator = source.create_replicator()
    longer = collect_replications(replicator, 700, seed=1)
    assert longer.shape == (700, 3)
    assert np.array_equal(collect_replications(replicator, 7, seed=1), longer[:7])
    assert not np.array_equal(collect_replications(replicator, 7, seed=2), longer[:7])


def test_batch_pairs_each_replication_with_its_draw_and_the_data(source):
    batches = list(source.create_replicator().iterate_batches(2000, seed=1))
    assert all(np.array_equal(batch.realized["y"], [Y]) for batch in batches)
    residuals = np.concatenate([batch.replicated["y"][:, 0] - batch.realized["mu"] for batch in batches])
    assert_sample_mean(residuals**2, 1)


def test_replaced_context_keeps_draws_and_has_new_checks(source):
    extended = source.replace_context(source.context.extend("test largest = max(y)"))
    assert np.array_equal(extended.draws.flat["mu"], source.draws.flat["mu"])
    assert [statement.name for statement in extended.context.statements][-1] == "largest"
    assert "largest" not in [statement.name for statement in source.context.statements]


@pytest.mark.parametrize(
    ("name", "description"), [("precomputed", "an external fit"), ("stacked", "an average of several models")]
)
def test_source_without_model_names_its_origin_in_refusals(name, description):
    source = SOURCES[name]()
    with pytest.raises(ppc.ModelError, match=f"redraw needs a model, but this is {description}"):
        source.create_replicator(ReplicationDesign().redraw_nodes(["mu"]))
    with pytest.raises(ppc.ModelError, match=f"LOO needs a model, but this is {description}"):
        source.require_model("LOO")
