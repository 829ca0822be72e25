"""Derived seeds are reproducible, and differ by purpose and by salt."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.runtime.jobs import generate_run_seeds
from ppc_widgets.runtime.rng import create_rng, derive_child_seed, salt_seed


def test_stream_depends_on_seed_and_purpose_but_not_on_seed_type():
    expected = create_rng(1, "fit").random()
    assert create_rng(np.random.SeedSequence(1), "fit").random() == expected
    assert expected not in (create_rng(2, "fit").random(), create_rng(1, "test").random())


def test_child_seed_equals_spawned_seed():
    expected = np.random.SeedSequence(5).spawn(3)[2].generate_state(2)
    np.testing.assert_array_equal(derive_child_seed(np.random.SeedSequence(5), 2).generate_state(2), expected)


@pytest.mark.parametrize("seed", [1, 2**100, np.random.SeedSequence([1, 2])])
def test_salted_seed_depends_on_salt(seed):
    states = [salt_seed(seed, salt).generate_state(1)[0] for salt in (b"a", b"a", b"b")]
    assert states[0] == states[1] != states[2]


@pytest.mark.parametrize("seed", [-1, 1.5, True, "1"])
def test_invalid_seed_raises_model_error(seed):
    with pytest.raises(ppc.ModelError, match="seed must be"):
        create_rng(seed, "fit")


def test_run_seeds_are_distinct_and_extend_shorter_list():
    seeds = generate_run_seeds(1, 1000)
    assert len(set(seeds)) == 1000
    assert seeds[:10] == generate_run_seeds(1, 10)
