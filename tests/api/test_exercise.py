"""The arguments of `Round`, `Exercise` and `grade`."""

import pytest
from teaching.helpers import (
    FIT,
)

import ppc_widgets as ppc
from ppc_widgets.teaching.rounds import generate_panel_images


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ppc.Exercise([]), "from 1 to"),
        (lambda: ppc.Exercise(["outlier"]), "Did you mean outliers"),
        (lambda: ppc.Exercise([FIT.model]), "got a Model"),
        (lambda: ppc.Round("skew", difficulty="tough"), "difficulty must be"),
        (lambda: ppc.Exercise(["skew"]).save("a.pdf"), "html"),
        (lambda: ppc.Exercise(["skew"]).save("a.html", "a.html"), "json"),
        (lambda: ppc.Exercise(["skew"]).save("a.html", students=3), "needs key"),
        (lambda: ppc.Exercise(["skew"]).save("a.html", "k.json", students=["Al", "al "]), "More than one"),
        (lambda: ppc.Exercise(["skew"]).save("a.html", "k.json", own_data=True), "needs students"),
        (lambda: ppc.Exercise(["skew"]).handout("a.html", "a.html"), "answers must differ from path"),
        (lambda: ppc.Round("skew", hint=3), "hint must be a string"),
        (lambda: ppc.grade("k.json", [], alpha=0), "alpha must"),
    ],
)
def test_invalid_argument_raises_model_error_that_names_it(call, message):
    with pytest.raises(ppc.ModelError, match=message):
        call()


def test_difficulty_for_a_fit_is_rejected():
    with pytest.raises(ppc.ModelError, match="difficulty='hard' applies only to a ready misfit"):
        ppc.Round(FIT, difficulty="hard")


def test_round_keeps_its_display_when_the_lineup_changes():
    lineup = FIT.lineup("hist(y)", 3, seed=1)
    first = ppc.Round(lineup)
    lineup.show("qq(y)")
    assert "hist(y)" in generate_panel_images(first.spec, 1).setting
    assert "qq(y)" in generate_panel_images(ppc.Round(lineup).spec, 1).setting
