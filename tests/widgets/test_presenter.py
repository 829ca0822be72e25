"""The actions of the Explore section, and the statements that reproduce their result."""

import json
import pickle

import numpy as np
import pytest
from examples import COIN, FLIPS, MEAN, X, Y

import ppc_widgets as ppc
from ppc_widgets.widgets.presenter import LineupPresenter

MODELS = {
    "coin": (COIN, {"y": FLIPS}),
    "counts": (
        "a[g] ~ Normal(0, 1)\ny ~ Poisson(log=a[g] + x)\nobserve y",
        {"y": [1, 4, None], "x": X, "g": list("aab")},
    ),
    "censored": ("r ~ Gamma(1, 1)\ny ~ Censored(Exponential(r), upper=6)\nobserve y", {"y": Y}),
    "no data": ("a[9] ~ Normal(0, 1)\ny ~ Bernoulli(logit=a)", None),
    "matrix": (MEAN, {"y": np.eye(3)}),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_suggested_display_gives_a_serializable_state(name):
    lineup = ppc.Check(ppc.Model(*MODELS[name]), replications=1, seed=1).lineup
    presenter = LineupPresenter(lineup)
    assert lineup.generator.suggested_plots
    for text in lineup.generator.suggested_plots:
        presenter.apply_action("show", text)
        state = json.loads(json.dumps(presenter.build_state_reply(()).content, allow_nan=False))["state"]
        assert state["explorer"]["statements"][-1] == f"show {text}"


def test_display_change_keeps_panels_and_switch_is_reproduced_by_statements():
    model = ppc.Model(f"{MEAN}\ntest mean(y)", {"y": Y})
    lineup = ppc.Check(model, seed=1).lineup
    initial_panels = [panel["y"] for panel in lineup.panels]
    initial_p_value = lineup.tests["mean(y)"].p_value
    lineup.show("qq(y)")
    assert np.array_equal([panel["y"] for panel in lineup.panels], initial_panels)
    lineup.switch("mu")
    reproduced = ppc.Check(model.extend("\n".join(lineup.statements)), seed=1)
    assert lineup.tests["mean(y)"].p_value == reproduced.tests["mean(y)"].p_value != initial_p_value
    lineup.switch("mu")
    with pytest.raises(ppc.ModelError, match="copy of the data"):
        lineup.switch("y")
    assert lineup.statements == ["show qq(y)"]


def test_form_that_identifies_the_data_is_sent_only_after_the_reveal():
    presenter = LineupPresenter(ppc.Model(MEAN, {"y": Y}).fit(seed=1).lineup(seed=1))
    for revealed in (False, True):
        presenter.apply_action("form", "overlay")
        assert (
            presenter.build_state_reply(()).content["state"]["explorer"]["figure"] is not None
        ) == revealed
        presenter.apply_action("reveal", None)


SCHOOLS = """\
mu ~ Normal(0, 5)
tau ~ HalfNormal(5)
theta[school] ~ Normal(mu, tau)
y ~ Normal(theta[school], sigma)
observe y
test largest = max(y)
"""


@pytest.fixture(scope="module")
def schools_fit():
    return ppc.Model(SCHOOLS, ppc.datasets.load("eight_schools")).fit(seed=1)


def make_presenter(fit, source, **options):
    return LineupPresenter(ppc.Check(fit.model.extend(source), fit=fit, seed=1, **options).lineup)


def get_screen(lineup):
    return {
        "display": lineup.views[lineup.view],
        "form": lineup.form,
        "description": lineup.generator.description,
        "notes": lineup.notes,
        "panels": [panel["y"].tolist() for panel in lineup.panels],
        "p_value": lineup.tests["largest"].p_value,
    }


@pytest.mark.parametrize(
    ("cell", "actions"),
    [
        ("show dots(y)", [("show", "ecdf(y)")]),
        ("", [("show", "ecdf(y)"), ("form", "bands")]),
        ("show dots(y)\nshow hist(y, bins=3)", [("view", 1), ("form", "beside")]),
        ('show ecdf(y, form="bands")', [("form", "lineup")]),
        ('show ecdf(y, form="bands")', [("show", 'qq(y, form="panel")')]),
        ("redraw theta", [("switch", "theta")]),
        ("redraw mu, tau\nkeep theta", [("switch", "theta"), ("switch", "tau")]),
        ("redraw all", [("switch", "mu"), ("switch", "tau")]),
        ("redraw theta\nshow batch(theta)\nshow dots(y)", [("view", 1), ("switch", "theta")]),
    ],
)
def test_statements_reproduce_the_screen(schools_fit, cell, actions):
    """The statements are appended to the cell, or put in a new cell that names it in --model."""
    presenter = make_presenter(schools_fit, cell, open=True)
    for action in actions:
        presenter.apply_action(*action)
    expected = get_screen(presenter.lineup)
    statements = "\n".join(presenter.lineup.statements)
    base = schools_fit.model
    for model in (base.extend(f"{cell}\n{statements}"), base.extend(cell).extend(statements)):
        assert get_screen(ppc.Check(model, fit=schools_fit, seed=1, open=True).lineup) == expected


@pytest.mark.parametrize("design", ["hold sum(y)", "stop y when sum(y == 0) == 13"])
def test_repeated_design_statement_applies_once(design):
    model = ppc.Model(f"{COIN}\n{design}\n{design}", {"y": FLIPS})
    assert ppc.Check(model, seed=1).lineup.statements[:-1] == [design]


def test_pickled_lineup_has_the_same_screen_and_no_observers(schools_fit):
    lineup = schools_fit.lineup('ecdf(y, form="bands")', seed=1)
    LineupPresenter(lineup).build_state_reply(())
    lineup.observe(lambda: pytest.fail("The copy called the original's observer."))
    restored = pickle.loads(pickle.dumps(lineup))
    assert get_screen(restored) == get_screen(lineup)
    restored.switch("theta")
    assert restored.statements[0] == "redraw theta"


def test_new_display_overrides_an_inherited_form(schools_fit):
    model = schools_fit.model.extend('show ecdf(y, form="bands")').extend("show dots(y)")
    lineup = ppc.Check(model, fit=schools_fit).lineup
    assert (lineup.views[lineup.view], lineup.form, lineup.revealed) == ("dots(y)", "lineup", False)


@pytest.mark.parametrize(("form", "is_revealed"), [("lineup", False), ("panel", False), ("bands", True)])
def test_form_argument_reveals_only_if_the_form_identifies_the_data(schools_fit, form, is_revealed):
    lineup = schools_fit.lineup(f'ecdf(y, form="{form}")')
    assert (lineup.form, lineup.revealed) == (form, is_revealed)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ('show ecdf(y, form="band")', 'form="band" is not a form'),
        ('show box(y, form="bands")', "has no form 'bands'"),
        ("show dots(y)\nshow batch(theta)", "involves nothing that is redrawn"),
        ('show dots(y)\nshow batch(theta, form="lineup")', "involves nothing that is redrawn"),
    ],
)
def test_invalid_show_statement_is_rejected(schools_fit, cell, message):
    with pytest.raises(ppc.ModelError, match=message):
        make_presenter(schools_fit, cell)


def test_node_that_a_display_redrew_can_be_kept_again(schools_fit):
    lineup = schools_fit.lineup("dots(y)", seed=1, open=True)
    expected = get_screen(lineup)
    for _ in range(2):
        lineup.show("batch(theta)")
        assert "theta" in lineup.generator.replicator.redrawn
        lineup.show("dots(y)")
        lineup.switch("theta")
        assert get_screen(lineup) == expected


def test_display_change_keeps_the_pick_and_the_verdict(schools_fit):
    lineup = schools_fit.lineup("dots(y)", seed=1)
    lineup.pick(3)
    lineup.show("ecdf(y)")
    assert lineup.picked == 3
    assert not lineup.reveal().scored

    lineup = schools_fit.lineup("dots(y)", seed=1)
    lineup.replications = 4
    lineup.replications = 19
    lineup.pick(3)
    expected = lineup.reveal()
    lineup.show("ecdf(y)")
    lineup.switch("theta")
    assert lineup.answer == expected
    assert (expected.scored, expected.chance) == (True, 1 / 5)


def test_pick_queued_behind_a_display_change_applies_but_not_behind_a_new_deal(schools_fit):
    presenter = LineupPresenter(schools_fit.lineup("dots(y)", seed=1))
    names = presenter.build_state_reply(()).content["state"]["panels"]
    presenter.apply_action("show", "ecdf(y)")
    presenter.apply_action("pick", names[4])
    assert presenter.lineup.picked == 5
    presenter.apply_action("switch", "theta")
    presenter.apply_action("pick", names[4])
    assert presenter.lineup.picked is None
