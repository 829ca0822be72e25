"""The right side of a formula expands to the same terms as in R."""

import pytest

import ppc_widgets as ppc
from ppc_widgets.language.formula.parser import parse_formula

DATA = {"y": [1.0, 2.0, 4.0], "x": [0.0, 1.0, 3.0], "z": [2.0, 1.0, 5.0], "t": [0, 2, 1], "g": list("aab")}


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("a - a + a", "1 a"),
        ("a*b - a:b + b:a", "1 a b b:a"),
        ("a*b - b:a", "1 a b"),
        ("(a + b)*(a + b)", "1 a b a:b"),
        ("(a + b)/(c*d)", "1 a b a:b:c a:b:d a:b:c:d"),
        ("a/b/c", "1 a a:b a:b:c"),
        ("(a + b + c)**2 - a:(b + c)", "1 a b c b:c"),
        ("(a + b)**9", "1 a b a:b"),
        ("-1 + a", "a"),
        ("0 + a + 1", "1 a"),
        ("a - 0", "1 a"),
        ("a + b - (1 + b)", "a"),
        ("(1 + a):b", "1 a:b"),
    ],
)
def test_term_algebra_matches_r(terms, expected):
    assert " ".join(":".join(term) or "1" for term in parse_formula(f"y ~ {terms}").terms) == expected


@pytest.mark.parametrize(
    "terms",
    [
        "x + z %in% g + t",
        "x > 0 + z",
        "x // z + t",
        "x % 2 + z",
        "x + z[t]",
        "x z",
        "x + 'z'",
        "x + 2",
        "1*x",
        "x & z",
    ],
)
def test_unsupported_syntax_raises_model_error(terms):
    with pytest.raises(ppc.ModelError, match="no meaning|cannot be parsed"):
        ppc.Model(f"formula y ~ {terms}", DATA)
