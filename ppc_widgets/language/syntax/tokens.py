"""Regular expressions for the tokens that several scanners must recognize."""

# A string literal or a `backticked name` on one line. Scanners match it in order to skip its content.
QUOTED_STRING_PATTERN = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
