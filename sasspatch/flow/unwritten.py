"""The registers that may be read before anything has written them.

Lattice: the set of registers that some path leaves unwritten at the start of each block, joined by
union. All are unwritten at the entry.

Transfer, forwards: an instruction removes what it may write, guarded or not.

Not proved: that a guarded write has run, or that such a read is a fault. The path may be
impossible, and a device function's arguments are written by its caller.
"""

from collections.abc import Iterator, Sequence

from sasspatch.flow.cfg import ControlFlow
from sasspatch.flow.masks import REGISTERS, UNKNOWN, Masks
from sasspatch.flow.routes import Routes
from sasspatch.flow.solver import Unions, solve


def unwritten_reads(flow: ControlFlow, routes: Routes, masks: Sequence[Masks]) -> dict[int, int]:
    """The registers, by the instruction that reads them."""
    found: dict[int, int] = {}

    def transfer(number: int, unwritten: int) -> Iterator[tuple[int, int]]:
        block = flow.blocks[number]
        for index in block.indices:
            if masks[index] is not UNKNOWN and (read := masks[index].reads & unwritten):
                found[index] = read
            unwritten &= ~masks[index].writes
        return ((later, unwritten) for later in routes.later_blocks[number])

    solve(Unions[int](), [(0, REGISTERS)] if flow.blocks else [], transfer)
    return found
