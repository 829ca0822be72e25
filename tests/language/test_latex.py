"""The LaTeX of a model's definitions."""

import pytest

import ppc_widgets as ppc
from ppc_widgets.language.syntax.latex import format_latex
from ppc_widgets.language.syntax.parser import parse_statements


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a[:] ~ Normal(mu0, 1)", r"a[i] &\sim \text{Normal}({{\mu}_{0}},\ 1)"),
        ("a = (b + c)*d", r"a &= \left(b + c\right) \cdot d"),
        ("a = b - (c - d)", r"a &= b - \left(c - d\right)"),
        ("a = b - c - d", "a &= b - c - d"),
        ("a = (-b)**2", r"a &= {\left(-b\right)}^{2}"),
        ("a = sqrt(b[g, 0])", r"a &= \sqrt{b[g, 0]}"),
        ("a = 1e-9", r"a &= 1 \times 10^{-9}"),
    ],
)
def test_latex_has_only_the_necessary_parentheses(source, expected):
    assert format_latex(parse_statements(source)).splitlines()[1] == expected


def test_model_html_escapes_string_literals():
    label = "</svg><script>$\\x{"
    html = ppc.Model(
        f"p ~ Beta(1, 1)\nz = p*(y0 == {label!r})\ny ~ Bernoulli(z)\nobserve y",
        {"y": ["a", label], "y0": [label] * 2},
    )._repr_html_()
    assert "<script>" not in html
    assert html.count("</svg>") == 1
    assert r"\sim \text{Bernoulli}(z)" in html
