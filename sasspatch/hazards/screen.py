"""A quick pass that clears most instructions, so that `lint` follows only the rest in full.

For fixed latencies it looks a few instructions ahead. Variable ones it follows all at once.

Lattice: at the start of each block, the registers in flight, grouped by their queue and by the
barriers that cover them, and joined by union.

Transfer, forwards: a wait removes the groups that it covers. An instruction adds its own work, and
its barriers to the groups in its queue.

Not proved: that a suspect is a hazard. Guards, counts and the way back from a call are ignored, so
that whatever the full scans are certain of is among the suspects.
"""

from collections.abc import Iterator
from functools import cache

from sasspatch.flow.masks import GENERAL, REGISTERS
from sasspatch.flow.solver import Unions, solve
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.hazard import Kind
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import EVERYTHING, Shape
from sasspatch.hazards.timing import limits, timed_registers
from sasspatch.sass.latencies import WINDOW, Latencies

_DEPENDENCES = (Kind.READ_TOO_EARLY, Kind.WRITE_TOO_EARLY, Kind.OVERWRITE_TOO_EARLY)
_Group = tuple[bool, str | None, int]  # whether they are results, their queue, and the barriers


def timing_suspects(schedule: Schedule) -> Iterator[int]:
    prints, cycles, touches = schedule.prints, schedule.cycles, schedule.touches
    ends_block, table = schedule.routes.ends_block, schedule.footprints.table
    for first, mine in enumerate(prints):
        shape, time = mine.shape, cycles[first]
        if time >= (window := shape.certain_window):
            continue
        watched = mine.writes
        if shape.reads_late or shape.window > WINDOW:
            watched = sum(timed_registers(mine, False))
        at = first
        while watched and time < window:
            if ends_block[at]:
                if _meets_soon(schedule, at, watched & REGISTERS, window - time):
                    yield first
                break
            at += 1
            if common := watched & touches[at]:
                theirs = prints[at]
                guards = common > GENERAL and common >> abs(theirs.guard) & 1 > 0
                reads, writes = common & theirs.reads > 0, common & theirs.writes > 0
                if time < _floor(
                    table, shape, theirs.shape, reads, writes, common > GENERAL, guards
                ):
                    yield first
                    break
            time += cycles[at]


def _meets_soon(schedule: Schedule, last: int, watched: int, left: int) -> bool:
    """Whether the blocks that follow touch these registers in so many cycles, or end as soon."""
    for at, _ in schedule.routes.after(last, ()) if watched else ():
        time = 0
        while time < left:
            time += schedule.cycles[at]
            if watched & schedule.touches[at] or (schedule.routes.ends_block[at] and time < left):
                return True
            at += 1
    return False


@cache
def _floor(
    table: Latencies,
    first: Shape,
    second: Shape,
    reads: bool,
    writes: bool,
    in_other_files: bool,
    guards: bool,
) -> int:
    """No such dependence between these shapes is certainly too close from this many cycles on."""
    roles = ("UR", "guard", "uniform guard") if guards else ("UR",)
    written = [*first.results, *(port for port, _ in first.fixed_writes)]
    overwritten = [*second.results, *(port for port, _ in second.fixed_writes)] * writes
    read = [*second.sources, *(port for port, _ in second.fixed_reads)]
    read = [*read, *(f"{second.form}/{role}" for role in roles)] * reads
    own = [*first.sources, f"{first.form}/guard", f"{first.form}/uniform guard"]
    pairs = (written, read), (written, overwritten), (own * (first.window > WINDOW), overwritten)
    return max(
        (
            limits(table, dependence, a, b).floor
            for dependence, (ours, theirs) in zip(_DEPENDENCES, pairs, strict=True)
            for a in ours
            for b in theirs
            if _file(a) == _file(b) and (in_other_files or _file(a) == "R")
        ),
        default=0,
    )


@cache
def _file(port: str) -> str:
    role = port.partition("/")[2]
    return {"guard": "P", "uniform guard": "UP"}.get(role, role.partition(" ")[0])


class _Pending(dict[_Group, int]):
    def __or__(self, other: "_Pending") -> "_Pending":  # type: ignore[override]
        joined = _Pending(self)
        for group, registers in other.items():
            joined[group] = joined.get(group, 0) | registers
        return joined


def in_flight_suspects(schedule: Schedule) -> list[int]:
    screen = _FlightScreen(schedule)
    blocks = range(len(schedule.flow.blocks))
    solve(Unions[_Pending](), ((number, _Pending()) for number in blocks), screen.transfer)
    operands, results = screen.touched
    late = map(Footprint.late_registers, schedule.prints if results or operands else ())
    return [n for n, (a, b) in enumerate(late) if a & results or b & operands]


class _FlightScreen:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.touched = [0, 0]  # operands and results, while they were in flight

    def transfer(self, number: int, arriving: _Pending) -> list[tuple[int, _Pending]]:
        schedule = self.schedule
        waits, touches, prints = schedule.waits, schedule.touches, schedule.prints
        released, finished = schedule.released, schedule.finished
        block, pending = schedule.flow.blocks[number], _Pending(arriving)
        results, operands, barriers = _retire(pending, 0)
        for at in block.indices:
            if waits[at] & barriers:
                results, operands, barriers = _retire(pending, waits[at])
            mine = prints[at]
            if results & touches[at] or (operands and operands & mine.writes):
                self._note_clash(mine, pending)
            if (shape := mine.shape).reads_late and touches[at] != EVERYTHING:
                written, read = mine.late_registers()
                _enqueue(pending, (False, shape.operand_queue, released[at]), read)
                if shape.writes_late:
                    _enqueue(pending, (True, shape.result_queue, finished[at]), written)
                results, operands = results | written, operands | read
                barriers |= released[at]
        return [(later, pending) for later in schedule.routes.later_blocks[number] if pending]

    def _note_clash(self, theirs: Footprint, pending: _Pending) -> None:
        if theirs.touches == EVERYTHING:
            return
        for (is_result, queue, _), registers in pending.items():
            if not queue or queue != theirs.shape.queues[is_result]:
                self.touched[is_result] |= registers & (
                    theirs.touches if is_result else theirs.writes
                )
            elif is_result:
                handed = theirs.writes if theirs.shape.is_warpgroup_mma else 0
                self.touched[True] |= registers & theirs.reads & ~handed


def _enqueue(pending: _Pending, own: _Group, registers: int) -> None:
    is_result, queue, signals = own
    for group in [*pending] if queue and signals else ():
        if group[1] == queue and group[0] == is_result and signals & ~group[2]:
            covered = is_result, queue, group[2] | signals
            pending[covered] = pending.get(covered, 0) | pending.pop(group)
    if registers:
        pending[own] = pending.get(own, 0) | registers


def _retire(pending: _Pending, wait: int) -> tuple[int, int, int]:
    """Removes what a wait covers. Returns the results, the operands and the barriers left."""
    results = operands = barriers = 0
    for group in [*pending]:
        if group[2] & wait:
            del pending[group]
            continue
        barriers |= group[2]
        if group[0]:
            results |= pending[group]
        else:
            operands |= pending[group]
    return results, operands, barriers
