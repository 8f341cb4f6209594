"""Every figure that needs a card, the most wanted first. Each is saved as soon as it is known."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import yaml

from benchmarks.gemm import SAMPLES
from benchmarks.tune import on_card, tables
from sasspatch.gpu.device import require_gpu

ROOT, CALLS = SAMPLES.parent, Path(__file__).with_name("library_calls.py")
GEMM = SAMPLES / "cubins" / "fp8_gemm-13.5.cubin"
TILES = ("gemm_256x128", "gemm_128x192")
LIBRARY = ("flash_attention", "flex_attention", "cublas_fp8", "cublas_fp32")
LIKELY, BOUND = ("attention", "fp8_matmul", "sgemm"), ("softmax", "layer_norm", "matmul")
_AROUND_A_SEARCH, _TO_PREPARE = 30, 150  # seconds, at most


def python(*arguments, source=ROOT, timeout=None):
    """`source` has the sasspatch to use."""
    path = os.pathsep.join([str(source), *filter(None, [os.environ.get("PYTHONPATH")])])
    command, environment = [sys.executable, "-P", *map(str, arguments)], {"PYTHONPATH": path}
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=timeout
    )


def prepare(work, names):
    """Builds and records at once, as nothing is timed meanwhile."""
    jobs = []
    if names & {*LIKELY, *BOUND} and not (work / "kernels" / "sgemm.yaml").exists():  # the last
        jobs.append([("-m", "benchmarks.kernels.build", work / "kernels")])
    if unrecorded := [name for name in names & set(LIBRARY) if not (work / name).exists()]:
        _in_turn([("-m", "sasspatch.runtime.build")])  # a checkout lacks what `record` loads
    for name in unrecorded:
        record = "-m", "sasspatch", "record", "-o", work / name, "--top", 1
        compiling = [(CALLS, name)] * (name == "flex_attention")
        jobs.append([*compiling, (*record, "--", sys.executable, CALLS, name)])
    with ThreadPoolExecutor() as threads:
        list(threads.map(_in_turn, jobs))
    # Each call has one shape. On a shared card its times differ, and it is saved as several.
    for file in filter(Path.exists, (work / name / "recording.json" for name in unrecorded)):
        recording = json.loads(file.read_text())
        file.write_text(json.dumps(recording | {"launches": recording["launches"][:1]}))


def _in_turn(commands):
    """A failure costs only the steps that need what it would have made."""
    try:
        for command in commands:
            python(*command, timeout=_TO_PREPARE).check_returncode()
    except subprocess.SubprocessError as error:
        print(error, (error.stderr or "")[-1500:], (error.stdout or "")[-500:], flush=True)


def how_to_tune(name, work, is_release):
    if name in TILES:
        launch = yaml.safe_load((SAMPLES / "fp8_gemm.launch.yaml").read_text())
        del launch["reference"]
        (file := work / "gemm.yaml").write_text(yaml.safe_dump(launch, sort_keys=False))
        return GEMM, "-k", name, "--launch", file
    if name not in LIBRARY:
        cubin = work / "kernels" / f"{name}.cubin"
        return cubin, "--launch", cubin.with_suffix(".yaml")
    launch = json.loads((work / name / "recording.json").read_text())["launches"][0]
    # The first release has no recordings.
    run = ("--workload", f"{CALLS}:{name}") if is_release else ("--recording", work / name)
    return work / name / "code" / f"{launch['cubin']}.cubin", "-k", launch["kernel"], *run


def search(name, work, budget, release=None):
    budget /= len(TILES) if name in TILES else 1  # the GEMM's kernels share it
    rule = work / f"{name}{'-release' * bool(release)}.yaml"
    # A workload's time-out also covers torch.compile, which compiles again when it is timed.
    timeout = 60 if release and name in LIBRARY else 5
    options = "--budget", budget, "--seconds", 1, "--timeout", timeout, "-o", rule, "--json"
    command = "-m", "sasspatch", "tune", *how_to_tune(name, work, bool(release)), *options
    done = python(*command, source=release or ROOT, timeout=budget + 6 * _AROUND_A_SEARCH)
    if "kernels" not in (answer := json.loads(done.stdout or "{}")):
        raise RuntimeError(answer.get("error") or done.stderr[-1500:])
    warnings = [line for line in done.stderr.splitlines() if "warning" in line]
    return {**answer["kernels"][0], "warnings": warnings, "budget": budget}


def measure_all(results, work, release, budget, minutes, only):
    """All the figures that need a Hopper GPU. It goes on where an earlier run stopped."""
    # Python would take today's package in its place, and the table would call that a8b4188.
    if release and not (release / "sasspatch" / "analysis" / "baseline.py").exists():
        sys.exit(f"{release} does not hold `git archive a8b4188`")
    deadline, work = time.monotonic() + 60 * minutes, work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    known = json.loads(results.read_text()) if results.exists() else {}
    known["card"] = require_gpu().name

    def searches(names, source=None):
        prefix, cost = "release " * bool(source), budget + _AROUND_A_SEARCH
        return {prefix + x: (cost, partial(search, x, work, budget, source)) for x in names}

    chief = (*TILES, *LIBRARY, *LIKELY)
    steps = {"costs": (15, on_card.costs), "interleave": (30, on_card.interleave)}
    steps |= {**searches(chief), "null": (80, on_card.false_gains)}
    steps |= searches(chief, release.resolve()) if release else {}
    steps |= searches(BOUND) | (searches(BOUND, release.resolve()) if release else {})
    steps = {
        name: step
        for name, step in steps.items()
        if fnmatch(name, only) and "error" in known.get(name, {"error": ""})
    }
    prepare(work, {name.removeprefix("release ") for name in steps})
    for name, (seconds, step) in steps.items():
        if (started := time.monotonic()) + seconds > deadline:
            print(f"{name}: left for another run")
            continue
        try:
            known[name] = step()
        except Exception as error:  # the others are still worth having
            known[name] = {"error": f"{type(error).__name__}: {error}"}
        results.write_text(json.dumps(known, indent=1))
        outcome = known[name].get("error") or known[name].get("speedup", "")
        print(f"{name}: {time.monotonic() - started:.0f} s {outcome}", flush=True)
    results.write_text(json.dumps(known, indent=1))
    tables.show(results)
