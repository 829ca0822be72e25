"""Run a function in a fresh process, in this environment or in the rivals' Python 3.14 environment."""

import multiprocessing
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
RIVAL_PYTHON = [
    *("uv", "run", "--quiet", "--isolated", "--no-project", "--python", "3.14"),
    *("--with-requirements", str(BENCHMARK_DIRECTORY / "requirements-rivals.txt"), "python"),
]


def run_in_fresh_process(function, *args):
    """Return `function(*args)`, computed by a new interpreter of this environment."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *args).result()


def run_in_rival_process(function, *args):
    """Return `function(*args)`, computed in the rivals' environment, which cannot import ppc_widgets."""
    with tempfile.TemporaryDirectory() as directory:
        exchange_path = Path(directory) / "exchange.pickle"
        exchange_path.write_bytes(pickle.dumps((function, args)))
        subprocess.run([*RIVAL_PYTHON, __file__, str(exchange_path)], check=True)
        return pickle.loads(exchange_path.read_bytes())


def execute_call(exchange_path):
    """Replace the pickled call in `exchange_path` by its pickled result."""
    function, args = pickle.loads(exchange_path.read_bytes())
    exchange_path.write_bytes(pickle.dumps(function(*args)))


if __name__ == "__main__":
    execute_call(Path(sys.argv[1]))
