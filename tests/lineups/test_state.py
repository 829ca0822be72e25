"""The lineup's state and the rules that keep it fair, with no model behind it."""

import numpy as np
import pytest
from scipy import stats
from widgets.fakes import FakePanelGenerator, find_data_position

from ppc_widgets.errors import ModelError
from ppc_widgets.lineups.state import LineupState


@pytest.fixture
def lineup():
    return LineupState(FakePanelGenerator(displays=("hist", "line")), seed=1)


def serialize_panels(lineup):
    """Return the values of each visible panel as bytes, in screen order."""
    return [panel["y"].tobytes() for panel in lineup.panels]


def pick_data_and_reveal(lineup):
    lineup.pick(find_data_position(lineup))
    return lineup.reveal()


def test_correct_pick_is_scored_with_a_chance_of_one_in_twenty(lineup):
    assert len(lineup.panels) == 20
    assert lineup.answer is None
    answer = pick_data_and_reveal(lineup)
    assert (answer.position, answer.correct, answer.scored) == (find_data_position(lineup), True, True)
    assert answer.chance == 1 / 20
    assert "1 in 20" in repr(answer)


def test_incorrect_pick_does_not_claim_that_the_model_fits(lineup):
    lineup.pick(find_data_position(lineup) % 20 + 1)
    answer = lineup.reveal()
    assert (answer.correct, answer.scored, answer.picked) == (False, True, lineup.picked)
    assert "this display showed no misfit" in answer.explanation


def test_reveal_without_a_pick_is_not_scored(lineup):
    answer = lineup.reveal()
    assert (answer.correct, answer.scored) == (None, False)
    with pytest.raises(ModelError, match="already revealed"):
        lineup.pick(1)


def test_data_position_is_uniform_over_models_for_a_fixed_seed():
    generators = (FakePanelGenerator(size=20, fingerprint=b"%d" % index) for index in range(1000))
    positions = [LineupState(generator, seed=42).reveal().position for generator in generators]
    assert stats.chisquare(np.bincount(positions, minlength=21)[1:]).pvalue > 0.01


def test_rounds_are_reproducible_only_with_a_seed():
    first = LineupState(FakePanelGenerator(), seed=3)
    second = LineupState(FakePanelGenerator(), seed=3)
    first_round = serialize_panels(first)
    assert serialize_panels(second) == first_round
    first.deal()
    second.deal()
    assert serialize_panels(first) == serialize_panels(second) != first_round
    assert serialize_panels(LineupState(FakePanelGenerator())) != serialize_panels(
        LineupState(FakePanelGenerator())
    )


def test_seed_sequence_gives_the_lineup_of_its_entropy_and_can_be_reused():
    seed = np.random.SeedSequence(3)
    expected = serialize_panels(LineupState(FakePanelGenerator(), seed=3))
    for _ in range(2):
        assert serialize_panels(LineupState(FakePanelGenerator(), seed=seed)) == expected


def test_sibling_seed_sequences_give_different_lineups():
    first, second = (
        LineupState(FakePanelGenerator(), seed=seed) for seed in np.random.SeedSequence(3).spawn(2)
    )
    assert serialize_panels(first) != serialize_panels(second)


@pytest.mark.parametrize("seed", [-1, 1.5, "1"])
def test_invalid_seed_is_rejected(seed):
    with pytest.raises(ModelError, match="seed must be"):
        LineupState(FakePanelGenerator(), seed=seed)


def test_setting_replications_only_adds_and_removes_panels(lineup):
    before = serialize_panels(lineup)
    lineup.replications = 99
    assert [panel for panel in serialize_panels(lineup) if panel in before] == before
    lineup.replications = 19
    assert serialize_panels(lineup) == before
    assert lineup.generator.calls == [("deal", True)]


def test_chance_is_that_of_the_smallest_lineup_before_the_reveal(lineup):
    lineup.replications = 3
    lineup.replications = 39
    assert pick_data_and_reveal(lineup).chance == 1 / 4
    lineup.replications = 1
    assert (lineup.answer.chance, lineup.answer.position) == (1 / 4, find_data_position(lineup))


def test_pick_follows_its_panel_and_is_cleared_when_it_is_hidden(lineup):
    lineup.replications = 1
    remaining_panels = serialize_panels(lineup)
    lineup.replications = 19
    picked = next(panel for panel in serialize_panels(lineup) if panel not in remaining_panels)
    lineup.pick(serialize_panels(lineup).index(picked) + 1)
    lineup.replications = 99
    assert serialize_panels(lineup)[lineup.picked - 1] == picked
    lineup.replications = 1
    lineup.replications = 19
    assert lineup.picked is None


@pytest.mark.parametrize(
    "change",
    [
        LineupState.deal,
        LineupState.mark_seen,
        lambda lineup: setattr(lineup, "view", "line(y)"),
        lambda lineup: setattr(lineup, "draw_each", True),
        lambda lineup: [setattr(lineup, "draw_each", value) for value in (True, False)],
    ],
)
def test_only_the_first_blind_round_is_scored(lineup, change):
    change(lineup)
    answer = pick_data_and_reveal(lineup)
    assert (answer.correct, answer.scored) == (True, False)
    assert answer.explanation.startswith("Not scored")


def test_changing_the_display_after_the_reveal_keeps_the_answer(lineup):
    answer = pick_data_and_reveal(lineup)
    lineup.view = 1
    assert lineup.answer == answer


def test_new_round_clears_the_pick_and_the_reveal(lineup):
    pick_data_and_reveal(lineup)
    lineup.draw_each = True
    assert (lineup.picked, lineup.answer, lineup.data_panel_id) == (None, None, None)
    assert lineup.generator.calls[-1] == ("deal", False)


def test_interrupted_deal_leaves_the_state_unchanged(lineup):
    before = serialize_panels(lineup)
    lineup.generator.deal_error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        lineup.draw_each = True
    assert (serialize_panels(lineup), lineup.draw_each, pick_data_and_reveal(lineup).scored) == (
        before,
        False,
        True,
    )


@pytest.mark.parametrize("count", [0, 100, -1, 2.5, "9", True, None])
def test_invalid_replication_count_is_rejected(lineup, count):
    with pytest.raises(ModelError, match="from 1 to 99"):
        lineup.replications = count
    with pytest.raises(ModelError, match="from 1 to 99"):
        LineupState(FakePanelGenerator(), replications=count)
    assert lineup.replications == 19


@pytest.mark.parametrize("panel", [0, 21, -1, 1.5])
def test_pick_outside_one_to_panel_count_is_rejected(lineup, panel):
    with pytest.raises(ModelError, match="from 1 to 20"):
        lineup.pick(panel)


def test_small_pool_lowers_the_default_replication_count():
    assert LineupState(FakePanelGenerator(size=8)).replications == 7


def test_open_lineup_is_revealed_in_every_round():
    lineup = LineupState(FakePanelGenerator(), open=True)
    lineup.deal()
    assert (lineup.answer.position, lineup.answer.scored) == (find_data_position(lineup), False)


def test_lineup_without_data_rejects_pick_and_reveal():
    lineup = LineupState(FakePanelGenerator(has_data=False), open=True)
    assert lineup.answer is None
    for action in (lineup.reveal, lambda: lineup.pick(1)):
        with pytest.raises(ModelError, match="no data to find"):
            action()


def test_precomputed_replications_are_never_scored():
    lineup = LineupState(FakePanelGenerator(can_share_draw=False))
    assert lineup.generator.calls == [("deal", False)]
    assert not pick_data_and_reveal(lineup).scored
    with pytest.raises(ModelError, match="ready-made"):
        lineup.draw_each = False


def test_tests_run_lazily_and_once_for_each_replication_count(lineup):
    assert lineup.tests is lineup.tests
    lineup.test_replications = 500
    assert lineup.tests["smallest"].headline.startswith("500 of 500")
    assert lineup.generator.calls[1:] == [("tests", 4000), ("tests", 500)]


def test_panels_are_copies_whose_addresses_do_not_identify_the_data(lineup):
    assert all(panel["y"].base is None for panel in lineup.panels)


def test_repr_before_the_reveal_is_independent_of_the_data_position():
    assert len({repr(LineupState(FakePanelGenerator(), seed=seed)) for seed in range(10)}) == 1


def test_observer_is_notified_of_each_change_until_unregistered(lineup):
    notifications = []
    unregister = lineup.observe(lambda: notifications.append(lineup.replications))
    lineup.replications = 5
    lineup.reveal()
    unregister()
    lineup.deal()
    assert notifications == [5, 5]
