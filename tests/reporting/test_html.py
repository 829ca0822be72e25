"""HTML templates escape every value that is not already markup."""

from ppc_widgets.reporting.html import join_html, render_html

TEXT = '<i a="b">&'
ESCAPED_TEXT = "&lt;i a=&quot;b&quot;&gt;&amp;"


def test_text_is_escaped_in_attributes_and_content():
    assert render_html(t'<b title="{TEXT}">{TEXT}</b>') == f'<b title="{ESCAPED_TEXT}">{ESCAPED_TEXT}</b>'


def test_nested_markup_is_escaped_only_once():
    inner = render_html(t"<b>{TEXT}</b>")
    assert render_html(t"<p>{inner}</p>") == f"<p><b>{ESCAPED_TEXT}</b></p>"


def test_conversion_and_format_spec_apply_before_escaping():
    assert render_html(t"{0.256:.1%} {'<'!r}") == "25.6% &#x27;&lt;&#x27;"


def test_join_escapes_plain_strings_and_keeps_markup():
    assert join_html([TEXT, render_html(t"<br>")]) == f"{ESCAPED_TEXT}<br>"
