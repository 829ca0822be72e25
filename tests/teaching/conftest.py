import pytest
from teaching.helpers import (
    FIT,
    make_correct_response,
    read_data_positions,
    read_page_data,
)

import ppc_widgets as ppc


@pytest.fixture(scope="module")
def saved_exercise(tmp_path_factory):
    """The key's path, the sheet's id, and picks that are correct in the two rounds that have data."""
    directory = tmp_path_factory.mktemp("class")
    rounds = [ppc.Round(FIT, explanation="SECRET"), "skew", ppc.Round("skew", rorschach=True)]
    (path,) = ppc.Exercise(rounds, seed=1).save(directory / "week.html", directory / "key.json")
    sheet = read_page_data(path)["sheet"]["id"]
    return (
        directory / "key.json",
        sheet,
        [position or 1 for position in read_data_positions(directory / "key.json", sheet)],
    )


@pytest.fixture(scope="module")
def named_class(tmp_path_factory):
    """The key's path, and a correct response for each of four students with their own data."""
    directory = tmp_path_factory.mktemp("named")
    exercise = ppc.Exercise([ppc.Round("skew", panels=4)], seed=1)
    paths = exercise.save(
        directory / "quiz.html", directory / "key.json", students=list("ABCD"), own_data=True
    )
    return directory / "key.json", [make_correct_response(directory / "key.json", path) for path in paths]
