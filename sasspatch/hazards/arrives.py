"""What `WARPGROUP.ARRIVE` orders. It names no register, but to ptxas it reads the MMAs'."""

from collections.abc import Sequence

from sasspatch.flow.masks import GENERAL
from sasspatch.flow.routes import Routes
from sasspatch.hazards.footprint import Footprint

ARRIVE = "WARPGROUP.ARRIVE"


def mma_registers_ahead(prints: Sequence[Footprint], routes: Routes, index: int) -> int:
    """Those of every warpgroup MMA that may follow this instruction before an ARRIVE does."""
    registers, pending, seen = 0, [index], set()
    while pending:
        last = pending.pop()
        for at in [n for n, _ in routes.after(last, ())] if routes.ends_block[last] else [last + 1]:
            shape = prints[at].shape
            if shape.is_warpgroup_mma:
                registers |= prints[at].touches & GENERAL
            if at not in seen and not (shape.form == ARRIVE and prints[at].is_pause):
                seen.add(at)
                pending.append(at)
    return registers
