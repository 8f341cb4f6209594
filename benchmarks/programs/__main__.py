"""Measures the programs of the catalogue, and prints the tables of docs/results.md.

python -m benchmarks.programs RESULTS optimize   what `optimize` gains
python -m benchmarks.programs RESULTS replay     how much of the GPU time replays exactly
python -m benchmarks.programs RESULTS compile    what torch.compile gains on the eager ones
python -m benchmarks.programs RESULTS            only the tables

RESULTS is a folder, and only what it lacks or what failed is measured. It needs the packages that
catalogue.py names, up to 48 GB of disk for each program at work, and a GPU that nothing else uses.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.programs.catalogue import PROGRAMS
from benchmarks.programs.measures import Measurement
from benchmarks.programs.table import found_in, tables
from benchmarks.programs.turns import Phase, Turns

MEASURES = "optimize", "replay", "compile"


def is_wanted(name, what, results):
    is_eager = PROGRAMS[name].is_torch and not PROGRAMS[name].is_compiled
    is_open = "error" in (found_in(results, name, what) or {"error": ""})
    return is_open and (is_eager or what != "compile")


def first_phase(name, what):
    if what == "compile":
        return Phase.RECORD
    has_caches = PROGRAMS[name].is_compiled or not PROGRAMS[name].is_torch
    return Phase.FILL_CACHES if has_caches or what == "optimize" else Phase.PROFILE


def measure_together(wanted, options):
    def measure(number, name, what, turns):
        store = number % len(options.work)
        try:
            with tempfile.TemporaryDirectory(dir=options.work[store]) as work:
                program = sys.executable, "-m", "benchmarks.programs.one", name
                command = [*program, "--log", f"{work}/log", "--turns", shared, turns.name]
                places = Path(work), f"store-{store}", options.results / f"{turns.name}.json"
                Measurement(command, turns, *places, options.budget, options.pairs).make(what)
        finally:
            turns.leave()

    with tempfile.TemporaryDirectory() as shared, ThreadPoolExecutor(len(wanted)) as threads:
        everyone = [(name, what, Turns(Path(shared), f"{name}.{what}")) for name, what in wanted]
        for name, what, turns in everyone:
            turns.join(first_phase(name, what))
        list(threads.map(measure, range(len(wanted)), *zip(*everyone, strict=True)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("what", nargs="*", help=f"some of {', '.join(MEASURES)}")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--together", type=int, default=4, help="how many programs at a time")
    parser.add_argument(
        "--work",
        nargs="+",
        default=[None] * 2,
        help="folders: one recording at a time goes to each",
    )
    options = parser.parse_args()
    if unknown := set(options.what) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}")
    options.results.mkdir(parents=True, exist_ok=True)
    caches = tempfile.gettempdir()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{caches}/jax")  # or it tunes in each run
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for start in range(0, len(options.only), options.together):
        names = options.only[start : start + options.together]
        asked = [(name, what) for what in dict.fromkeys(options.what) for name in names]
        if wanted := [each for each in asked if is_wanted(*each, options.results)]:
            measure_together(wanted, options)
    print("\n".join(tables(options.results)))


if __name__ == "__main__":
    main()
