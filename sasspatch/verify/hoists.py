"""The proof that arithmetic has only been moved to the ends of the blocks that lead to its own.

The move is undone, one block at a time, and each step keeps what the kernel computes. Every block
that leads there must hold a copy of each instruction, and the copies could sink to its end. So
whichever way is taken, they have just run when the block begins. On a way out that leads elsewhere
they ran for nothing, which is harmless, as they cannot fault and what they wrote is dead there.

A uniform register belongs to the warp. Threads that had gone another way could overwrite it, or
lose their value of it, so its writer may leave only where the warp cannot have parted.

Not proved here: that the code is the original once all is undone, or that the copies wait for what
they must. Those are for the rest of the verifier.
"""

from collections.abc import Sequence
from itertools import groupby

from sasspatch.flow.convergence import begin_together, ends_together
from sasspatch.flow.masks import PREDICATES, PRIVATE, UNIFORM, UNKNOWN, masks
from sasspatch.flow.program import Program
from sasspatch.hazards.arrives import mma_registers_ahead
from sasspatch.hazards.pauses import obstacle_between, obstacle_to_passing
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.splicing import with_runs
from sasspatch.sass.units import TRANSFERS
from sasspatch.sass.word import CONTROL
from sasspatch.verify.inert import cannot_fault
from sasspatch.verify.pairing import Pairing


def why_it_stays(program: Program, number: int, x: SassInstruction) -> str | None:
    """Why `x`, if it began this block, could not end each block that leads there instead."""
    flow, mine = program.flow, masks(x, program.listing.arch)
    is_arithmetic = mine is not UNKNOWN and cannot_fault(x.syntax, or_uniform=True)
    if not is_arithmetic or mine.writes & ~(PRIVATE | UNIFORM | PREDICATES):
        return "only arithmetic may leave its block"
    if number in flow.entries or not (earlier := flow.blocks[number].predecessors):
        return "its block begins a function"
    for before in (flow.blocks[each] for each in earlier):
        last = program.instructions[before.end - 1]
        if last.opcode in TRANSFERS:
            theirs = program.masks[before.end - 1]
            if last.opcode not in ("BRA", "EXIT") or theirs.writes or theirs.reads & mine.writes:
                return f"it cannot pass `{last.syntax.text}`"
        if last.opcode == "BSYNC":
            return "its copy would come before the place where `BSSY` says that threads go on"
        if flow.is_open_ended and before is flow.blocks[-1]:
            return "the code may run past its end"
        for other in (flow.blocks[each] for each in before.successors if each != number):
            if mine.writes & program.liveness.before(other.start):
                return "it would overwrite a register that is in use on another way"
    if mine.writes & ~PRIVATE and not (
        begin_together(program, [number]) and all(ends_together(program, n) for n in earlier)
    ):
        return "it writes a uniform register where the warp may have parted"
    return None


def without_hoists(pairing: Pairing) -> Pairing | None:
    """With every deleted instruction back at the head of its block. None if one cannot be."""
    restored = [rank for rank in pairing.deleted if pairing.old[rank].opcode != "NOP"]
    if not restored or not pairing.inserted or not pairing.has_same_flow():
        return None
    block_of = pairing.baseline.program.flow.block_of
    gone = [list(ranks) for _, ranks in groupby(restored, block_of.__getitem__)]
    while gone:
        for ranks in reversed(gone):
            if undone := _undone(pairing, ranks):
                pairing = undone
                gone.remove(ranks)
                break
        else:
            return None
    schedule, back = Schedule(pairing.program), set(restored)
    passed = (pair for pair in pairing.crossings if back & {pairing.ranks[n] for n in pair})
    is_free = not any(obstacle_between(schedule, *pair) for pair in passed)
    return pairing if is_free and pairing.has_same_flow() else None


def _undone(pairing: Pairing, ranks: Sequence[int]) -> Pairing | None:
    """They are of one block."""
    old, program = pairing.baseline.program.flow, pairing.program
    mates = (n for n, other in pairing.kept if old.block_of[other] == old.block_of[ranks[0]])
    if (mate := next(mates, None)) is None:
        return None
    block = program.flow.blocks[number := program.flow.block_of[mate]]
    schedule, hoisted = Schedule(program), [pairing.old[rank] for rank in ranks]
    runs: dict[int, list[SassInstruction]] = {}
    for before in block.predecessors:
        if (copies := _copies_in(schedule, before, hoisted)) is None:
            return None
        runs |= {index: [] for index in copies}
    runs[block.start] = [*hoisted, *runs.get(block.start, [pairing.new[block.start]])]
    undone = Pairing(pairing.baseline, with_runs(pairing.after, runs))
    # Were a block now empty, the ways into this one would be others than those that were checked.
    if len(undone.program.flow.blocks) != len(program.flow.blocks):
        return None
    return None if any(why_it_stays(undone.program, number, x) for x in hoisted) else undone


def _copies_in(
    schedule: Schedule, number: int, hoisted: Sequence[SassInstruction]
) -> list[int] | None:
    """Copies of these that could sink to the end of this block, and stand there in this order."""
    block, code = schedule.flow.blocks[number], schedule.code
    others = list(range(block.start, block.end - (code[block.end - 1].opcode in TRANSFERS)))
    # On another way an MMA may overwrite a dead register, with no ARRIVE after the copy.
    prints, routes = schedule.prints, schedule.routes
    ahead = mma_registers_ahead(prints, routes, block.end - 1) if schedule.fenced else 0
    copies = []
    for x in reversed(hoisted):
        (mine,) = schedule.footprints.of([x])
        if mine.writes & ahead:
            return None
        for index in reversed(others):
            other = code[index]
            is_alike = other.syntax == x.syntax and not (other.word ^ x.word) & ~CONTROL.mask
            if other.origin is None and is_alike:
                break
            if obstacle_to_passing(schedule, mine, index):
                return None
        else:
            return None
        others.remove(index)
        copies.append(index)
    return copies
