"""Python and JavaScript declare the same messages, and the JavaScript modules bundle into one."""

import re
from collections import Counter
from typing import get_args, is_typeddict

import pytest

from ppc_widgets.reporting.assets import bundle_module, read_asset
from ppc_widgets.teaching import sheet
from ppc_widgets.widgets import messages

JS_COMMENTS = re.findall(r"/\*\*(.*?)\*/", read_asset("protocol.js"), re.DOTALL)


def parse_js_object_types():
    """Return the property names of each object type in protocol.js. Optional ones are in brackets."""
    properties = {}
    for comment in JS_COMMENTS:
        if typedef := re.search(r"@typedef \{object\} (\w+)", comment):
            properties[typedef[1]] = set(re.findall(r"@property \{.*?\} (\[?\w+\]?)", comment))
    return properties


def test_typed_dicts_have_the_fields_of_their_javascript_types():
    python_types = {
        name: {*value.__required_keys__, *(f"[{key}]" for key in value.__optional_keys__)}
        for module in (messages, sheet)
        for name, value in list(vars(module).items())
        if is_typeddict(value)
    }
    js_types = parse_js_object_types()
    del python_types["ReplyContent"]  # a base class of Reply
    del js_types["Host"]  # an interface, not a message
    assert python_types == js_types


def test_python_and_javascript_have_the_same_actions():
    (comment,) = (comment for comment in JS_COMMENTS if re.search(r"\} Action\s*$", comment))
    assert set(re.findall(r'"(\w+)"', comment)) == set(get_args(messages.Action.__value__))


@pytest.mark.parametrize(
    ("entry", "expected_exports"), [("widget.js", ["export default { render };"]), ("page.js", [])]
)
def test_bundle_has_no_imports_and_declares_each_name_once(entry, expected_exports):
    source = bundle_module(entry)
    assert re.findall(r"^(?:import|export)\b.*", source, re.MULTILINE) == expected_exports
    counts = Counter(re.findall(r"^(?:class|function|const|let) (\w+)", source, re.MULTILINE))
    assert counts["Channel"] == counts["Slider"] == max(counts.values()) == 1
