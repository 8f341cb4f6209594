"""What one core does for the search, with no card."""

import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.tune.figures import GEMM, python
from benchmarks.tune.tables import header, row
from sasspatch.binary.arch import Arch
from sasspatch.binary.copies import KernelCopies
from sasspatch.binary.delta import Delta
from sasspatch.binary.slim import repeated, slimmed
from sasspatch.hazards.baseline import Baseline
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.tune.effects import row_gains
from sasspatch.tune.levers.table import LEVERS, LeverRecord, lever_priors
from sasspatch.tune.pool import EditPool
from sasspatch.tune.sites import find_sites
from sasspatch.tune.workshop import Builder

FIRST_RELEASE = Path(__file__).with_name("first_release.py")
_POOL, _HEATS, _ROWS, _FLIGHT = 240, 10, 192, 16


def in_14_mb(library):
    """An FP32 GEMM of middle size, from the cubin whose size is nearest."""
    parts = Selection(library, Filter(("*f32f32_f32f32*ffma*",), (Arch.parse("sm_90"),))).parts()
    part = min(parts, key=lambda part: abs(len(part.cubin.data) - 14e6))
    return part.cubin.data, sorted(part.kernels, key=lambda k: len(k.code))[
        len(part.kernels) // 2
    ].name


def rates(data, name):
    selection = Selection(data, Filter((name,)))
    part = next(selection.parts())
    listing, cubin = selection.listings(part)[name], slimmed(part.cubin, part.kernels[0])
    builder = Builder(cubin, Baseline(listing, cubin.kernels[0]), find_sites(listing))
    base, pool, record = builder.build(()), EditPool(0, _POOL), LeverRecord()
    priors = lever_priors(builder.sites, LEVERS.keys() - {"ahead"}, ())
    builder.vary(base, ())
    started = time.process_time()
    while len(pool) < _POOL:
        harvest = builder.propose(base, record.weights(priors), str(record.pulled), 32, 99)
        pool.admit(harvest.variations)
        record.add(harvest.pulled, harvest.seconds)
    edits = len(pool) / (time.process_time() - started)
    copies = KernelCopies(cubin, cubin.kernels[0], repeated(cubin, cubin.kernels[0], _FLIGHT))
    draw, sizes, started = np.random.default_rng(0), [], time.process_time()
    for _ in range(_HEATS):
        rows = pool.rows(_ROWS)
        deltas = pool.deltas(rows)
        sizes += [len(each) for each in rows]
        flights = [((), (), *rows[n : n + _FLIGHT]) for n in range(0, _ROWS, _FLIGHT)]
        for flight in flights:
            variants = [Delta.joined([deltas[n] for n in row]) for row in flight if row]
            copies.filled(list(filter(copies.takes, variants)))
        pool.learn(flights, [row_gains(draw.normal(150, 0.5, (6, len(x)))) for x in flights])
    candidates = _HEATS * _ROWS / (time.process_time() - started)
    size = f"{len(data) / 1e6:.2f} MB, {len(cubin.data) / 1e3:.0f} kB"
    return (
        len(listing.instructions),
        size,
        f"{edits:.0f}",
        f"{candidates:.0f}",
        round(np.mean(sizes)),
    )


def measure(library, release):
    """Edits and candidates for each second of one core."""
    kernels = {"the sample GEMM": (GEMM.read_bytes(), "gemm_256x128")}
    kernels |= {"cuBLAS FP32": in_14_mb(library)} if library else {}
    titles = "new edits a second", "candidates a second", "edits in one", "a8b4188's a second"
    header("kernel", "instructions", "cubin, and as sent", *titles)
    for title, (data, name) in kernels.items():
        with threadpool_limits(1), tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(data)
            old = release and python(FIRST_RELEASE, file.name, name, source=release)
            row(title, *rates(data, name), (old.stdout.strip() or old.stderr) if old else "-")
