"""Where all threads of a warp are known to be together.

An MMA needs the whole warp, and ptxas puts an instruction that reunites it before one, unless it
knows that the warp cannot have parted. So the warp is together wherever every way on meets an MMA
before anything that could reunite it. It stays so to the end of an MMA's block.
"""

from collections.abc import Iterable

from sasspatch.flow.masks import UNKNOWN
from sasspatch.flow.program import Program
from sasspatch.sass import units
from sasspatch.sass.instruction import Syntax
from sasspatch.sass.widths import WARP_MMAS, WARPGROUP_MMAS

# Of the walls, those that leave the same threads active.
_STEADY = ("BAR", "DEPBAR", "FENCE", "LDS", "MEMBAR", "WARPGROUP")


def is_plain_branch(syntax: Syntax) -> bool:
    """`BRA.DIV`, for one, asks whether the warp has parted."""
    return syntax.opcode == "BRA" and not syntax.modifiers


def ends_together(program: Program, number: int) -> bool:
    """Whether the whole warp is at the last instruction of this block whenever a thread is."""
    block, code = program.flow.blocks[number], program.instructions
    last = code[block.end - 1].syntax
    if last.opcode in units.TRANSFERS and not is_plain_branch(last):
        return False
    has_mma = any(_needs_the_warp(x.syntax) for x in code[block.start : block.end])
    return has_mma or begin_together(program, block.successors)


def begin_together(program: Program, numbers: Iterable[int]) -> bool:
    """Whether the whole warp enters each of these blocks whenever a thread does."""
    blocks, pending = program.flow.blocks, list(numbers)
    seen, sure = set(pending), set()
    while pending:
        block = blocks[number := pending.pop()]
        for index in block.indices:
            syntax = program.instructions[index].syntax
            if _needs_the_warp(syntax):
                sure.add(number)
                break
            if program.masks[index] is UNKNOWN or _may_reunite(syntax):
                return False
        else:
            pending += set(block.successors) - seen
            seen.update(block.successors)
    # A loop with no way out meets no MMA.
    while more := {n for n in seen - sure if not sure.isdisjoint(blocks[n].successors)}:
        sure |= more
    return bool(seen) and sure == seen


def _needs_the_warp(syntax: Syntax) -> bool:
    is_mma = syntax.opcode in WARP_MMAS or syntax.opcode in WARPGROUP_MMAS
    return is_mma and not syntax.is_conditional


def _may_reunite(syntax: Syntax) -> bool:
    is_steady = syntax.opcode in _STEADY or is_plain_branch(syntax)
    return units.order(syntax) is units.Order.WALL and not is_steady
