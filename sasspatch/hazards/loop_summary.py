"""What each loop of a kernel holds and costs, from its code alone.

A loop's figures leave out the loops inside it, and count both sides of every branch.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from sasspatch.flow.liveness import Liveness
from sasspatch.flow.loops import Loop
from sasspatch.flow.masks import GENERAL, UNKNOWN, Masks, mask_of
from sasspatch.flow.program import Program
from sasspatch.hazards.banks import bank_reads, is_conflict
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.effects import effects
from sasspatch.sass.instruction import UNREADABLE, SassInstruction


@dataclass(frozen=True)
class SourceSpan:
    file: str
    first: int
    last: int


@dataclass(frozen=True)
class LoopSummary:
    address: int  # of the instruction by which it is entered
    parent: int | None  # the address of the loop around it
    depth: int  # 1 for an outermost loop
    instructions: int
    issue_cycles: int  # the sum of the stall fields: what a turn takes a lone warp with no waits
    waits: int  # instructions that wait for a barrier
    live_registers: int  # the most general registers that hold a value at once
    spill_stores: int
    spill_loads: int
    bank_conflicts: int
    mix: Mapping[str, int]  # commonest first
    source: tuple[SourceSpan, ...]  # with inlined code at its outermost call site
    inlined: tuple[SourceSpan, ...]  # the lines that were inlined

    @property
    def is_spin_wait(self) -> bool:
        """It does nothing but poll an mbarrier."""
        return "SYNCS" in self.mix and self.mix.keys() <= {"SYNCS", "BRA", "YIELD", "NANOSLEEP"}


def own_instructions(program: Program) -> dict[Loop, list[int]]:
    """For each loop, the indices of the instructions that are in no loop inside it."""
    bodies: dict[Loop, list[int]] = {loop: [] for loop in program.loops.all}
    for number, loop in sorted(program.loops.innermost.items()):
        block = program.flow.blocks[number]
        bodies[loop] += block.indices
    return bodies


def is_spill(x: SassInstruction, annotated: Container[int]) -> bool:
    """`annotated` has the addresses that ptxas marks, which alone tell spills to shared memory."""
    return x.opcode in ("STL", "LDL") or (x.opcode in ("STS", "LDS") and x.address in annotated)


def summarise_loops(program: Program, annotated: Container[int] = ()) -> tuple[LoopSummary, ...]:
    """Each loop is followed by those inside it, and otherwise they are in address order."""
    if not program.loops.all:
        return ()
    bodies, liveness = own_instructions(program), _likely_liveness(program)
    conflicts = [is_conflict(*reads) for reads in bank_reads(Schedule(program))]
    inside: dict[Loop | None, list[Loop]] = defaultdict(list)
    for loop in program.loops.all:
        inside[program.loops.parent(loop)].append(loop)

    def summaries(loop: Loop, parent: int | None, depth: int) -> Iterator[LoopSummary]:
        body = bodies[loop]
        code = [program.instructions[index] for index in body]
        address = program.instructions[program.flow.blocks[loop.header].start].address
        mix = Counter(x.opcode for x in code)
        spills = Counter(x.opcode for x in code if is_spill(x, annotated))
        live = ((liveness.before(index) & GENERAL).bit_count() for index in body)
        sources = [x.source for x in code if x.source]
        yield LoopSummary(
            address=address,
            parent=parent,
            depth=depth,
            instructions=len(code),
            issue_cycles=sum(x.control.stall for x in code),
            waits=sum(bool(x.control.wait) for x in code),
            live_registers=max(live, default=0),
            spill_stores=spills["STL"] + spills["STS"],
            spill_loads=spills["LDL"] + spills["LDS"],
            bank_conflicts=sum(conflicts[index] for index in body),
            mix=dict(mix.most_common()),
            source=_spans(source.outermost[:2] for source in sources),
            inlined=_spans(source[:2] for source in sources if source.inlined_at),
        )
        for inner in inside[loop]:
            yield from summaries(inner, address, depth + 1)

    return tuple(summary for loop in inside[None] for summary in summaries(loop, None, 1))


def _likely_liveness(program: Program) -> Liveness:
    """For safety, a call or an unknown instruction reads every register. That is no count."""

    def named(x: SassInstruction) -> Masks:
        return Masks(0 if x.opcode == UNREADABLE else mask_of(effects(x.syntax).reads), 0, 0)

    pairs = zip(program.instructions, program.masks, strict=True)
    masks = [named(x) if known is UNKNOWN else known for x, known in pairs]
    return Liveness(program.flow, program.routes, masks)


def _spans(places: Iterable[tuple[str, int]]) -> tuple[SourceSpan, ...]:
    """One for each file, that with the most instructions first."""
    lines: dict[str, list[int]] = defaultdict(list)
    for file, line in places:
        lines[file].append(line)
    files = sorted(lines, key=lambda file: -len(lines[file]))
    return tuple(SourceSpan(file, min(lines[file]), max(lines[file])) for file in files)
