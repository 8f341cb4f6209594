"""Fixed latencies: dependent instructions that issue too few cycles apart.

Lattice: for one instruction, and each set of its registers that nothing has overwritten since, the
fewest cycles in which a path arrives at each block.

Transfer, forwards: an instruction adds its stall, and removes the registers that it overwrites for
certain. One that touches a register sooner than the table allows is a hazard or a doubt. A path
ends when no latency can be longer.

Not proved: what the hardware needs. The table has only what ptxas was seen to do.
"""

from collections.abc import Iterator
from functools import cache

from sasspatch.flow.masks import GENERAL, REGISTERS
from sasspatch.flow.routes import Calls, Trail
from sasspatch.flow.solver import Paths, solve
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.hazard import Hazard, Kind, Span
from sasspatch.hazards.reuse import ODD
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import EVERYTHING, Shape
from sasspatch.sass.latencies import WINDOW, Latencies
from sasspatch.sass.units import Order

_READ, _WRITE, _OVERWRITE = Kind.READ_TOO_EARLY, Kind.WRITE_TOO_EARLY, Kind.OVERWRITE_TOO_EARLY
# cuDNN gives the upper half of an addend this many cycles less than ptxas does.
_UPPER_HALF_DELAY = 2
_PLAIN_READERS = {"R": "IADD3/R", "P": "P2R/P", "UP": "UP2UR/UP"}
_AFTER_A_REWRITE = 2  # cycles, so that R2P's old value cannot land on a new one

_Node = tuple[int, Calls, int, int]  # with the registers that were written, and those read
_State = tuple[int, Trail]  # the time, and the way here


def scan_timing(schedule: Schedule, first: int, found: list[Hazard], doubts: bool) -> list[Span]:
    """Follows every path from `first` while its latency could matter. Gives what it looked at."""
    mine = schedule.prints[first]
    window = mine.shape.window if doubts else mine.shape.certain_window
    if (time := schedule.cycles[first]) >= window:
        return [(first, first)]
    if doubts and time < _AFTER_A_REWRITE and mine.shape.rewritten:
        found += _overtaken(schedule, first)
    written, read = timed_registers(mine, doubts)
    if not (watched := written | read) and mine.touches != EVERYTHING:
        return [(first, first)]
    at, ends_block, touches = first, schedule.routes.ends_block, schedule.touches
    # Often nothing touches its registers in time, and no walk need be set up.
    while watched and not ends_block[at] and not watched & touches[at + 1]:
        at += 1
        if (time := time + schedule.cycles[at]) >= window:
            return [(first, at)]
    walk = _Clock(schedule, first, window, watched, found, doubts)
    walk.seen.append((first, at))
    if ends_block[at]:
        onward = walk.leave((at, (), written, read), (time, None))
    else:
        onward = walk.run((at + 1, (), written, read), (time, None))
    if onward:
        solve(Paths(_is_no_later), onward, walk.run)
    return walk.seen


def _overtaken(schedule: Schedule, first: int) -> Iterator[Hazard]:
    for later in schedule.prints[first + 1 : first + 2]:
        if common := schedule.prints[first].shape.rewritten & later.writes:
            yield Hazard(_WRITE, first, first + 1, False, common, None, 1, _AFTER_A_REWRITE)


def timed_registers(mine: Footprint, doubts: bool) -> tuple[int, int]:
    """Those that it writes, and the others that it reads, at a fixed time."""
    shape, written = mine.shape, mine.writes
    if mine.touches == EVERYTHING:
        return 0, 0
    late = 0
    if shape.reads_late and not (doubts and shape.is_always_timed):
        # What happens late is for the barriers to guard.
        written &= ~REGISTERS if shape.writes_late else EVERYTHING
        late = shape.late_files
    # Only an MMA is known to read its operands long after it issues.
    return written, mine.reads & ~(late | written) if doubts or shape.window > WINDOW else 0


def _is_no_later(earlier: _State, later: _State) -> bool:
    return earlier[0] <= later[0]


class _Clock:
    __slots__ = ("doubts", "first", "found", "schedule", "seen", "watched", "window")

    def __init__(
        self,
        schedule: Schedule,
        first: int,
        window: int,
        watched: int,
        found: list[Hazard],
        doubts: bool,
    ) -> None:
        self.schedule, self.first, self.window, self.watched = schedule, first, window, watched
        self.found, self.doubts = found, doubts
        self.seen: list[Span] = []

    def run(self, node: _Node, state: _State) -> list[tuple[_Node, _State]]:
        """To the end of the block, unless the time is up before."""
        (at, calls, written, read), (time, trail) = node, state
        schedule, first, window, watched = self.schedule, self.first, self.window, self.watched
        touches, cycles, ends_block = schedule.touches, schedule.cycles, schedule.routes.ends_block
        while True:
            if watched & touches[at]:
                written, read = self._meet(at, written, read, time, trail)
            elif not watched and touches[at]:  # the first instruction is not understood
                self.found.append(Hazard(_READ, first, at, False, 0, trail, time, window))
            time += cycles[at]
            if time >= window or ends_block[at]:
                self.seen.append((node[0], at))
                return (
                    [] if time >= window else self.leave((at, calls, written, read), (time, trail))
                )
            at += 1

    def leave(self, node: _Node, state: _State) -> list[tuple[_Node, _State]]:
        (last, calls, written, read), (time, trail) = node, state
        return [
            ((target, inside, written, read), (time, (last, target, trail)))
            for target, inside in self.schedule.routes.after(last, calls)
        ]

    def _meet(self, at: int, written: int, read: int, time: int, trail: Trail) -> tuple[int, int]:
        """Returns what is left of `written` and `read`."""
        theirs = self.schedule.prints[at]
        if common := written & theirs.reads:
            self._compare(_READ, at, common, time, trail)
        if self.doubts and (common := written & self.schedule.unnamed_reads(at)):
            self._read_unnamed(at, common, time, trail)
        if not self.watched & theirs.writes:
            return written, read
        # An instruction that also reads the register has waited long enough to write it.
        if common := written & theirs.writes & ~theirs.reads:
            self._compare(_WRITE, at, common, time, trail)
        if common := read & theirs.writes:
            self._compare(_OVERWRITE, at, common, time, trail)
        return written & ~theirs.kills, read & ~theirs.kills

    def _read_unnamed(self, at: int, common: int, time: int, trail: Trail) -> None:
        """No table has these distances. ptxas keeps those that it would to plain arithmetic."""
        mine, table = self.schedule.prints[self.first], self.schedule.footprints.table
        for port, mask in mine.ports(written=True):
            reader = _PLAIN_READERS.get(port.partition("/")[2], _PLAIN_READERS["R"])
            needed = limits(table, _READ, port, reader).safe or mine.shape.window
            if mask & common and time < needed:
                place = _READ, self.first, at, False
                self.found.append(Hazard(*place, mask & common, trail, time, needed))

    def _compare(self, kind: Kind, at: int, common: int, time: int, trail: Trail) -> None:
        schedule, first = self.schedule, self.first
        mine, theirs, table = schedule.prints[first], schedule.prints[at], schedule.footprints.table
        if common > GENERAL or time < _longest(table, kind, mine.shape, theirs.shape, self.doubts):
            for ports, mask, needed, sure in _too_close(table, kind, mine, theirs, common, time):
                self.found.append(
                    Hazard(kind, first, at, sure, mask, trail, time, needed, 0, ports)
                )


def _too_close(
    table: Latencies, kind: Kind, mine: Footprint, theirs: Footprint, common: int, time: int
) -> Iterator[tuple[tuple[str, str], int, int, bool]]:
    """The ports and registers of each dependence, its safe distance, and whether it is certain."""
    # Under opposite guards no thread runs both.
    can_be_sure = theirs.touches != EVERYTHING and (not mine.guard or mine.guard != -theirs.guard)
    # What comes before a wall is seldom tight, so the distances seen there overstate.
    is_guard = kind is _READ and theirs.guard and common == 1 << abs(theirs.guard)
    if theirs.shape.order is Order.WALL and not is_guard:
        can_be_sure = can_be_sure and common > GENERAL and theirs.shape.pipe == "branch"
    # Packing to FP8 is quicker than the floor of its form, which comes from the slower conversions.
    can_be_sure = can_be_sure and not mine.shape.form.startswith("F2FP.E")
    other_ports = theirs.ports(written=kind is not _READ)
    for port, mask in mine.ports(written=kind is not _OVERWRITE):
        if mask := mask & common:
            for other, other_mask in other_ports:
                if mask & other_mask:
                    floor, safe = limits(table, kind, port, other)
                    if time < (needed := safe or mine.shape.window):
                        if kind is _READ and _has_upper_addend(theirs, mask & other_mask):
                            floor -= _UPPER_HALF_DELAY
                        yield (port, other), mask & other_mask, needed, can_be_sure and time < floor


def _has_upper_addend(reader: Footprint, registers: int) -> bool:
    """Whether these include the upper half of a pair that a wide multiply-add reads."""
    return reader.shape.form == "IMAD.WIDE" and bool(registers & ODD & reader.reads << 1)


limits = cache(Latencies.limits)


@cache
def _longest(table: Latencies, kind: Kind, first: Shape, second: Shape, doubts: bool) -> int:
    """From this distance on, a dependence of two shapes through general registers is no matter."""
    ours = first.sources if kind is _OVERWRITE else first.results
    theirs = second.sources if kind is _READ else second.results
    pairs = [(a, b) for a in ours for b in theirs if "/R" in a and "/R" in b]
    if not doubts:
        return max((limits(table, kind, *pair).floor for pair in pairs), default=0)
    if not second.understood or second.pipe == "branch":  # it may leave for unknown code
        return first.window
    return max((limits(table, kind, *pair).safe or first.window for pair in pairs), default=0)
