"""Builders and readers of exercises, keys and responses, independent of the package's own parsers."""

import base64
import json
import re
import zlib
from pathlib import Path

from examples import NEWCOMB

import ppc_widgets as ppc

FIT = ppc.Model(NEWCOMB + "\ntest min(y)", ppc.datasets.load("newcomb")).fit(seed=1)


FORMAT_V1 = Path(__file__).parent / "format_v1"


def read_page_data(path):
    """Return the JSON that is embedded in the saved page at `path`."""
    return json.loads(
        re.search(r'id="ppc-data">(.*?)</script>', path.read_text(encoding="utf-8"), re.DOTALL)[1]
    )


def read_data_positions(key_path, sheet_id):
    """Return the data's position in each round of a sheet, or None, read from the key's JSON directly."""
    stored = json.loads(key_path.read_text())
    positions = []
    for reference in stored["sheets"][sheet_id]["rounds"]:
        position = stored["rounds"][reference["round"]]["position"]
        positions.append(None if position is None else reference["order"].index(position) + 1)
    return positions


def make_response(sheet_id, student, picks, reason="", **fields):
    """Return a decoded response in format version 1."""
    answers = [{"pick": pick, "reason": reason} for pick in picks]
    return {
        "student": student,
        "format": "ppc_widgets response",
        "version": 1,
        "sheet": sheet_id,
        "answers": answers,
        **fields,
    }


def encode_code(record):
    """Return `record` as a PPC1. code."""
    text = json.dumps(record).encode()
    return f"PPC1.{base64.urlsafe_b64encode(text).decode().rstrip('=')}.{zlib.adler32(text):08x}"


def make_quiz(seed=None, **options):
    """Return an exercise of one round with three panels."""
    return ppc.Exercise([ppc.Round(FIT, panels=3, explanation="SECRET")], seed=seed, **options)


def read_directory(directory):
    """Return the content of each file in `directory` by name, without lock files."""
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.suffix != ".lock"}


def make_correct_response(key_path, page_path, name=""):
    """Return a response to the page at `page_path` that picks the data in every round."""
    sheet = read_page_data(page_path)["sheet"]
    return make_response(
        sheet["id"],
        name or sheet["student"],
        [position or 1 for position in read_data_positions(key_path, sheet["id"])],
    )
