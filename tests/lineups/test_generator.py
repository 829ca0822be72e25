"""The `PanelGenerator` protocol, and its implementation for fits."""

from typing import get_protocol_members

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.lineups.panels import DATA_INDEX, PanelGenerator

Y = np.random.default_rng(0).normal(size=16)
GROUPS = np.arange(16) % 8
SOURCE = "a[g] ~ Normal(0, 1)\ny ~ Normal(a[g], 1)\nobserve y\ntest largest = max(y)"


def create_fit(extra_source=""):
    model = ppc.Model(f"{SOURCE}\n{extra_source}", {"y": Y, "g": GROUPS})
    return model.with_draws({"a": np.random.default_rng(1).normal(size=(2, 50, 8))})


def create_external_lineup():
    return ppc.lineup(Y, np.random.default_rng(1).normal(size=(30, 16)), seed=1)


def create_prior_lineup():
    return ppc.Check(ppc.Model(f"{SOURCE}\nredraw all", {"y": Y, "g": GROUPS}), seed=1).lineup


@pytest.mark.parametrize(
    "create_lineup", [lambda: create_fit().lineup(seed=1), create_external_lineup, create_prior_lineup]
)
def test_generator_satisfies_the_protocol(create_lineup):
    generator = create_lineup().generator
    assert [name for name in get_protocol_members(PanelGenerator) if not hasattr(generator, name)] == []
    assert tuple(generator.run_tests(20)) == generator.test_names

    pool = generator.generate_panels(np.random.SeedSequence(1), generator.can_share_draw)
    assert pool.nodes["y"].shape == (pool.size, 16)
    np.testing.assert_array_equal(pool.nodes["y"][DATA_INDEX], Y)

    # Another display is appended, shows the same panels, and leaves the original generator unchanged.
    variant = generator.with_display("ecdf(y)")
    variant_pool = variant.generate_panels(np.random.SeedSequence(1), variant.can_share_draw)
    assert [spec.title for spec in variant_pool.plot_specs] == ["hist(y)", "ecdf(y)"]
    np.testing.assert_array_equal(variant_pool.plot_specs[-1].variables[0].values, pool.nodes["y"])
    assert len(generator.generate_panels(np.random.SeedSequence(1), generator.can_share_draw).plot_specs) == 1


@pytest.mark.parametrize("shared_draw", [True, False])
def test_replications_share_one_posterior_draw_only_if_requested(shared_draw):
    pool = create_fit().lineup(seed=1).generator.generate_panels(np.random.SeedSequence(1), shared_draw)
    assert len(np.unique(pool.nodes["a"][1:], axis=0)) == (1 if shared_draw else 99)


@pytest.mark.parametrize("display", ["batch(a)", "batch( a , bins=5)", 'batch(a, form="panel")'])
def test_batch_display_redraws_its_parameter(display):
    assert create_fit().lineup(seed=1).generator.with_display(display).design_statements == ["redraw a"]


def test_switching_a_node_twice_restores_the_default_design():
    generator = create_fit().lineup(seed=1).generator
    assert generator.with_switched_node("a", 0).with_switched_node("a", 0).design_statements == []


def test_statements_override_a_declared_switch_that_was_removed():
    generator = create_fit("redraw a").lineup(seed=1).generator.with_switched_node("a", 0)
    assert generator.format_statements(0, "lineup") == ["keep a", "show hist(y)"]


def test_unseeded_tests_are_unchanged_by_another_display():
    generator = create_fit().lineup().generator
    expected, actual = (g.run_tests(50)["largest"] for g in (generator, generator.with_display("ecdf(y)")))
    np.testing.assert_array_equal(actual.replicated, expected.replicated)
