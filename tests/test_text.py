"""Lists, plurals and suggestions read as English."""

import pytest

from ppc_widgets.text import format_list, format_plural, format_suggestion, pluralize


@pytest.mark.parametrize(
    ("items", "expected"), [("", ""), ("a", "a"), ("abc", "a, b and c"), ("abcde", "a, b and 3 more")]
)
def test_list_is_joined_and_abbreviated(items, expected):
    assert format_list(items, max_count=3) == expected


def test_plurals_follow_regular_rules():
    plurals = [format_plural(noun) for noun in ("county", "day", "batch", "series", "row")]
    assert plurals == ["counties", "days", "batches", "series", "rows"]
    assert (pluralize(1, "row"), pluralize(1200, "row")) == ("1 row", "1,200 rows")


def test_suggestion_ignores_case_and_is_empty_without_close_match():
    assert format_suggestion("normol", ["Poisson", "Normal"]) == "Did you mean Normal?"
    assert format_suggestion("xyz", ["Poisson", "Normal"]) == ""
