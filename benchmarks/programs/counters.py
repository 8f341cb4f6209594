"""What holds a recording's hottest kernels back, from Nsight Compute on their main shapes.

python -m benchmarks.programs.counters RECORDING    launches them, for the profiler
"""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path

from sasspatch.schema.recording import read_recording

_KERNELS = 3
UNITS = {
    "DRAM": "gpu__dram_throughput",
    "L1": "l1tex__throughput",
    "tensor cores": "sm__pipe_tensor_cycles_active",
    "issue": "sm__issue_active",
}
_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"


def hottest(folder):
    launches, seconds = read_recording(folder).launches, Counter()
    for launch in launches:
        seconds[launch.kernel] += launch.seconds
    return [
        max((x for x in launches if x.kernel == kernel), key=lambda launch: launch.seconds)
        for kernel, _ in seconds.most_common(_KERNELS)
    ]


def counters_of(folder):
    """By kernel and unit, percentages of the peak rate. Or else what went wrong."""
    metrics = ",".join(metric + _OF_PEAK for metric in UNITS.values())
    options = "--clock-control none --profile-from-start off --csv --page raw --metrics"
    command = "ncu", *options.split(), metrics, sys.executable, "-m", __spec__.name, folder
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    table = (line for line in done.stdout.splitlines() if line.startswith('"'))
    rows = [row for row in csv.DictReader(table) if row["ID"]]
    if done.returncode or len(rows) != len(launches := hottest(folder)):
        return (done.stdout + done.stderr)[-1500:]
    return {
        launch.kernel: {unit: row.get(metric + _OF_PEAK) for unit, metric in UNITS.items()}
        for launch, row in zip(launches, rows, strict=True)
    }


def launch_hottest(folder):
    from cuda.bindings import driver as cuda

    from sasspatch.gpu.driver import synchronize
    from sasspatch.stages.recording.folder import cubin_path, read_cubin
    from sasspatch.stages.recording.staging import Replay, replay_case, spans_of

    launches = hottest(folder)
    for launch in launches:
        stage = replay_case(folder, Replay(launch, spans_of(launches))).open()
        (kernel,) = stage.load(read_cubin(cubin_path(folder, launch.cubin)))
        kernel.restore()
        synchronize()
        cuda.cuProfilerStart()
        kernel()
        synchronize()
        cuda.cuProfilerStop()


if __name__ == "__main__":
    launch_hottest(Path(sys.argv[1]))
