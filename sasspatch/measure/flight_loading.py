"""Loading the rows of a flight.

The driver waits for the GPU at each load and unload, and takes as long as a few launches. So the
rows go into one cubin where they can, as copies of the kernel.
"""

import random
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from sasspatch.binary.copies import KernelCopies
from sasspatch.binary.cubin import Cubin
from sasspatch.binary.delta import Delta
from sasspatch.binary.slim import repeated
from sasspatch.errors import InputError
from sasspatch.measure.heat import Heat, Row
from sasspatch.measure.track import Track
from sasspatch.stages.stage import Runnable, SharesModules

# By the number of copies. None where the kernel cannot be copied.
_known: WeakKeyDictionary[Track, dict[int, KernelCopies | None]] = WeakKeyDictionary()


def load_flight(track: Track, heat: Heat, flight: Sequence[Row]) -> list[Runnable]:
    stage = track.stage
    together: dict[int, Runnable] = {}
    if isinstance(stage, SharesModules) and (copies := _copies(track, stage, heat, len(flight))):
        incumbent = Delta.between(copies.base, heat.incumbent)
        variants = [Delta.joined([incumbent, *(heat.deltas[n] for n in row)]) for row in flight]
        rows = [n for n, variant in enumerate(variants) if copies.takes(variant)]
        random.shuffle(rows)  # where code lies moves its speed, so no row may keep a place
        data, names = copies.filled([variants[n] for n in rows]), copies.names[: len(rows)]
        together = dict(zip(rows, stage.load_kernels(data, names) if rows else (), strict=True))
    return [together.get(n) or stage.load(heat.cubin(row))[0] for n, row in enumerate(flight)]


def _copies(track: Track, stage: SharesModules, heat: Heat, count: int) -> KernelCopies | None:
    known = _known.setdefault(track, {1: None})
    copies = known.get(count)
    is_outgrown = copies and not copies.takes(Delta.between(copies.base, heat.incumbent))
    if count not in known or is_outgrown:
        known[count] = _tried_copies(track, stage, Cubin(heat.incumbent), count)
    return known[count]


def _tried_copies(
    track: Track, stage: SharesModules, base: Cubin, count: int
) -> KernelCopies | None:
    """None unless the driver takes the cubin, and its last copy gives the original's results."""
    kernel = base.kernel_named(track.case.kernel)
    if not (cubin := repeated(base, kernel, count)):
        return None
    copies = KernelCopies(base, kernel, cubin)
    try:
        (last,) = stage.load_kernels(cubin.data, copies.names[-1:])
    except InputError:
        return None
    is_sound = track.reproduces(last)
    last.unload()
    return copies if is_sound else None
