"""Load the JavaScript and CSS files: from `static/` in an installed wheel, or from `js/` in a checkout."""

import re
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_INSTALLED_DIRECTORY = _PACKAGE_DIRECTORY / "static"
ASSET_DIRECTORY = _INSTALLED_DIRECTORY if _INSTALLED_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent / "js"

_IMPORT_PATTERN = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_NAMED_EXPORT_PATTERN = re.compile(r"^export (?!default)", re.MULTILINE)


@cache
def read_asset(file_name: str) -> str:
    """Return the text of the file `file_name` in `ASSET_DIRECTORY`."""
    return (ASSET_DIRECTORY / file_name).read_text(encoding="utf-8")


@cache
def bundle_module(entry_file_name: str) -> str:
    """Return the module `entry_file_name` and all that it imports as one source text.

    anywidget cannot resolve relative imports. The bundled modules share one scope, so their top-level names must
    differ, and their imports must not rename anything.
    """
    sources: dict[str, str] = {}

    def add_module(file_name: str) -> None:
        if file_name in sources:
            return
        source = read_asset(file_name)
        for imported_file_name in _IMPORT_PATTERN.findall(source):
            add_module(imported_file_name)
        sources[file_name] = _NAMED_EXPORT_PATTERN.sub("", _IMPORT_PATTERN.sub("", source))

    add_module(entry_file_name)
    return "\n".join(sources.values())
