"""Runs one program, prints a hash of its last result, and logs that with the time of a step.

python -m benchmarks.programs.one NAME [--log FILE] [--on-cpu]
python -m benchmarks.programs.one NAME --against-compile ROUNDS    prints both times, as JSON
"""

import argparse
import hashlib
import json
import os
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.programs.catalogue import PROGRAMS, Setting
from benchmarks.programs.turns import Phase, Turns

WARM_UP_STEPS, STEPS, STEPS_IN_A_ROUND = 3, 20, 10


def on_host(array):
    """This also waits for it."""
    if hasattr(array, "detach"):
        return array.detach().float().cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def seconds_each(step, count):
    start = time.perf_counter()
    for _ in range(count):
        result = step()
    on_host(result.reshape(-1)[:1])
    return (time.perf_counter() - start) / count, result


def made(chosen, how, before_the_card=lambda: None):
    import_module(chosen.package)  # some make tensors as they load
    if not chosen.is_torch:
        before_the_card()
        return chosen.make(how)
    import torch

    torch.cuda._lazy_call(before_the_card)  # after the program's own imports
    torch.manual_seed(0)
    with torch.device(how.device):
        return chosen.make(how)


def against_compile(chosen, how, rounds, turns):
    """In one process, in which the two take turns."""
    import torch

    if turns:
        turns.enter(Phase.RECORD)  # compiling launches kernels too
    steps = {"eager": made(chosen, how), "compiled": made(chosen, replace(how, is_compiled=True))}
    seconds_each(steps["compiled"], WARM_UP_STEPS)
    if turns:
        torch.cuda.empty_cache()
        turns.enter(Phase.PROVE)
        turns.take_card()
    for step in steps.values():
        seconds_each(step, WARM_UP_STEPS)
    runs = {side: [] for side in steps}
    for number in range(rounds):
        for side in sorted(steps, reverse=number % 2 == 1):
            runs[side].append({"step_seconds": seconds_each(steps[side], STEPS_IN_A_ROUND)[0]})
    if turns:
        turns.leave_card()
    return runs


def main():
    started, waited = time.perf_counter(), []
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("--against-compile", type=int, metavar="ROUNDS")
    parser.add_argument("--log", type=Path)
    parser.add_argument("--turns", nargs=2, metavar=("FOLDER", "NAME"), help="see turns.py")
    parser.add_argument("--on-cpu", action="store_true", help="one small step, to see that it runs")
    options = parser.parse_args()
    chosen = PROGRAMS[options.name]
    how = Setting(is_compiled=chosen.is_compiled)
    how = Setting("cpu", 1000) if options.on_cpu else how
    turns = options.turns and Turns(Path(options.turns[0]), options.turns[1])
    if options.against_compile:
        print(json.dumps(against_compile(chosen, how, options.against_compile, turns)))
        return

    def wait_for_card():
        if turns:
            since = time.perf_counter()
            turns.take_card()
            waited.append(time.perf_counter() - since)

    step = made(chosen, how, wait_for_card)
    if not options.on_cpu:
        seconds_each(step, WARM_UP_STEPS)
    seconds, result = seconds_each(step, 1 if options.on_cpu else STEPS)
    values = np.ascontiguousarray(on_host(result))
    run_seconds = time.perf_counter() - started - sum(waited)
    if turns:
        assert waited, "it ran without asking for the card"
        turns.leave_card()
    print(digest := hashlib.sha256(values).hexdigest()[:16])
    if options.log:
        entry = {
            "is_patched": "SASSPATCH_RECIPE" in os.environ,
            "hash": digest,
            "is_finite": bool(np.isfinite(values).all()),
            "step_seconds": seconds,
            "run_seconds": run_seconds,
            "version": import_module(chosen.package).__version__,
        }
        with options.log.open("a") as log:
            print(json.dumps(entry), file=log)


if __name__ == "__main__":
    main()
