"""Vote counts and the visual p-values of rounds."""

import math

import numpy as np
import pytest
from scipy import special, stats
from teaching.helpers import (
    FIT,
    make_response,
    read_page_data,
)

import ppc_widgets as ppc
from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.grading import grade_responses
from ppc_widgets.teaching.responses import Response
from ppc_widgets.teaching.tally import VoteTally


def test_repeated_data_and_precomputed_replications_get_no_p_value(tmp_path):
    precomputed = ppc.lineup(np.arange(9.0), np.random.default_rng(1).normal(size=(30, 9)))
    (path,) = ppc.Exercise([FIT, FIT.lineup("qq(y)"), precomputed]).save(
        tmp_path / "w.html", tmp_path / "k.json"
    )
    grades = ppc.grade(
        tmp_path / "k.json", make_response(read_page_data(path)["sheet"]["id"], "A", [1, 1, 1])
    )
    assert [math.isnan(r.p_value) for r in grades.rounds] == [False, True, True]


APPEALS = {
    "dirichlet 0.1": lambda rng, size: rng.dirichlet(np.full(20, 0.1), size),
    "dirichlet 1": lambda rng, size: rng.dirichlet(np.full(20, 1.0), size),
    "the oddest of 20": lambda rng, size: special.softmax(3 * np.abs(rng.normal(size=(size, 20))), axis=1),
}


@pytest.mark.slow
@pytest.mark.parametrize("appeal", APPEALS)
@pytest.mark.parametrize("design", ["one file", "own positions", "own data"])
def test_false_rejection_rate_does_not_exceed_the_level(design, appeal, tmp_path):
    students = None if design == "one file" else 30
    ppc.Exercise(["skew"], seed=1).save(
        tmp_path / "w.html", tmp_path / "k.json", students=students, own_data=design == "own data"
    )
    key = AnswerKey.read(tmp_path / "k.json")
    rng = np.random.default_rng(1)
    p_values = []
    sheets = np.resize(list(key.sheets), 30).tolist()
    for _ in range(2000):
        probabilities = np.broadcast_to(APPEALS[appeal](rng, 30 if design == "own data" else 1), (30, 20))
        panels = rng.multinomial(1, probabilities).argmax(axis=1) + 1
        picks = (
            key.sheets[s]["rounds"][0]["order"].index(panel) + 1
            for s, panel in zip(sheets, panels, strict=True)
        )
        responses = [Response("", str(i), sheets[i], "", (pick,), ("",)) for i, pick in enumerate(picks)]
        p_values.append(grade_responses(key, responses).rounds[0].p_value)
    rejection_counts = {level: int((np.array(p_values) <= level).sum()) for level in (0.01, 0.05, 0.1)}
    for level, count in rejection_counts.items():
        assert stats.binomtest(count, 2000, level, "greater").pvalue > 1e-3, rejection_counts
    assert rejection_counts[0.05] > 10


def test_decoy_votes_can_lower_the_p_value_below_the_rank(saved_exercise):
    key, sheet, correct_picks = saved_exercise
    picks = [[correct_picks[0], correct_picks[1], 1 + i % 20] for i in range(30)]
    rounds = ppc.grade(
        key, [make_response(sheet, str(i), student_picks) for i, student_picks in enumerate(picks)]
    ).rounds
    assert (rounds[0].p_value, rounds[0].alpha) == (0.05, 0)  # without decoy votes, alpha has no bound
    assert rounds[1].p_value == pytest.approx(
        stats.betabinom.pmf(30, 30, rounds[1].alpha, 19 * rounds[1].alpha)
    )
    assert rounds[1].alpha > 0.5  # from its Rorschach twin


def test_tally_updates_after_each_response_and_skips_invalid_ones(saved_exercise):
    key_path, sheet_id, correct_picks = saved_exercise
    tally = VoteTally(AnswerKey.read(key_path), alpha=math.inf)
    assert tally.round_ids == []
    correct = Response("a", "Ann", sheet_id, "", tuple(correct_picks), ("low", "", ""))
    results = []
    for student in ("Ann", "Bo"):
        assert tally.add_response(correct, student) is None
        results.append(tally.get_round_result(tally.round_ids[0]))
    assert [result.correct for result in results] == [1, 2]
    assert [result.p_value for result in results] == pytest.approx([1 / 20, 1 / 20**2])
    assert [reason.student for reason in results[1].reasons] == ["Ann", "Bo"]

    out_of_range = Response("c", "Cy", sheet_id, "", (correct_picks[0], 21, 1), ("", "", ""))
    assert tally.add_response(out_of_range, "Cy").student == "Cy"
    assert tally.get_round_result(tally.round_ids[0]).viewers == 2
