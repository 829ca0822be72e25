"""All benchmarks, or those named: uv run python benchmarks/run.py [newcomb interactive ...]"""

import sys

import fake_data
import features
import interactive
import network
import pictures
import refit
import scaling
from problems import PROBLEMS

SECTIONS = {
    "fake_data": fake_data.print_report,
    "features": features.print_report,
    "network": network.print_report,
    "interactive": interactive.print_report,
    "pictures": pictures.print_report,
    "scaling": scaling.print_report,
}

if __name__ == "__main__":
    requested = sys.argv[1:] or [*PROBLEMS, *SECTIONS]
    if unknown := set(requested) - {*PROBLEMS, *SECTIONS}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join([*PROBLEMS, *SECTIONS])}.")
    if models := [name for name in requested if name in PROBLEMS]:
        refit.print_report(models)
    for name in filter(SECTIONS.__contains__, requested):
        print()
        SECTIONS[name]()
