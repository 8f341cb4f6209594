"""The hazard checker.

From each instruction it follows every path of the control-flow graph, through loops, indirect
branches and calls, for as long as that instruction can affect another. The scans are in timing.py,
in_flight.py, reuse.py and control_faults.py.

If it finds nothing then, within one warp and as far as the latency tables are right:

- no result of fixed latency is read or overwritten sooner than ptxas would allow;
- no register of an instruction of variable latency is touched before a wait that covers it, by
  its own barrier, a later one in its queue, or a DEPBAR's count (but see `is_outwaited`);
- no barrier is awaited before it can be seen, and no register of a warpgroup MMA is touched while
  that is in flight;
- no reuse flag can deliver a stale value, and every control field has an encoding.

It does not prove that warps or threads agree about memory, that barriers between them match, that
addresses are valid, or that code in another section keeps the calling convention. It takes every
path to be possible, and knows no relation between predicates but P and !P. The tables record what
ptxas does, not what the hardware needs. Where they or the operands are not known, the checker has
doubts instead of findings; see `Hazard`.
"""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import reduce
from itertools import compress
from operator import or_
from typing import NamedTuple

import numpy as np

from sasspatch.hazards.control_faults import may_be_illegal, scan_control
from sasspatch.hazards.hazard import Hazard, Span
from sasspatch.hazards.in_flight import follow
from sasspatch.hazards.races import is_outwaited
from sasspatch.hazards.reuse import scan_reuse
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.screen import in_flight_suspects, timing_suspects
from sasspatch.hazards.timing import scan_timing
from sasspatch.hazards.work import work_of
from sasspatch.sass.instruction import SassInstruction

_COMPACT = 32  # instructions
_NOWHERE: Span = (1 << 62, -1)


def certain_hazards(schedule: Schedule) -> list[Hazard]:
    """What `lint` reports: one for each kind and pair of instructions, by the shortest path."""
    found: list[Hazard] = []
    padding = _padding(schedule)
    for index in timing_suspects(schedule):
        scan_timing(schedule, index, found, False)
    for index in in_flight_suspects(schedule):
        for work in work_of(schedule, index, False):
            follow(schedule, index, work, found, False)
    controls, shapes = schedule.controls, (each.shape for each in schedule.prints)
    for index in compress(range(len(controls)), map(may_be_illegal, shapes, controls)):
        if index not in padding:
            scan_control(schedule, index, found, False)
            if controls[index].reuse:
                scan_reuse(schedule, index, found, False)
    return certain_among(schedule, found)


def certain_among(schedule: Schedule, hazards: Iterable[Hazard]) -> list[Hazard]:
    found = (h for h in hazards if h.certain and not is_outwaited(schedule, h))
    nearest = {h[:3]: h for h in sorted(found, key=lambda h: -h.distance)}
    return sorted(nearest.values(), key=lambda h: (h.second, h.first))


class Disturbance(NamedTuple):
    """What the scans from other instructions can see of some edits.

    None sees a yield or a reuse flag. Work in flight heeds no stall, and no plain arithmetic on
    other registers.
    """

    timed: list[int]
    eventful: list[int]
    other: list[int]  # these matter to work in flight only through `touched`
    touched: int

    @classmethod
    def between(cls, old: Schedule, new: Schedule, edited: list[int]) -> "Disturbance":
        other = [n for n in edited if _for_flight(old, n) != _for_flight(new, n)]
        return cls(
            sorted({*other, *(n for n in edited if old.cycles[n] != new.cycles[n])}),
            [n for n in other if old.eventful[n] or new.eventful[n]],
            other,
            reduce(or_, (old.touches[n] | new.touches[n] for n in other), 0),
        )


class Checker:
    """Every hazard and doubt of one kernel, kept so that an edit is quick to check."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.found: dict[int, list[Hazard]] = {}  # by first instruction
        self._in_flight: dict[int, list[Hazard]] = {}  # those of them
        # What a scan of time looked at, if it jumped and so its span holds much that it did not.
        self._stretches: dict[int, list[Span]] = {}
        self._watched: dict[int, int] = {}
        size, padding = len(schedule.code), _padding(schedule)
        flights = [_NOWHERE if index in padding else self._follow(index) for index in range(size)]
        spans = [(_NOWHERE if n in padding else self._scan(n)) + flights[n] for n in range(size)]
        # For each instruction, what its scans of time looked at, and then those of work in flight.
        self._spans = np.array(spans, dtype=np.int64).reshape(-1, 4)
        self.scanned: Iterable[int] = range(size)  # anew, and not taken over from another checker
        # Of those, the ones whose scans of time an edit affected, and whose work in flight.
        self.retimed: Set[int] = frozenset()
        self.refollowed: Set[int] = frozenset()

    def __iter__(self) -> Iterator[Hazard]:
        return (hazard for hazards in self.found.values() for hazard in hazards)

    def span(self, index: int) -> Span:
        """Of its work in flight."""
        low, high = self._spans[index, 2:].tolist()
        return low, high

    def timing_spans(self, index: int) -> list[Span]:
        low, high = self._spans[index, :2].tolist()
        return self._stretches.get(index) or [(low, high)]

    def watched(self, index: int) -> int:
        """The registers that its work in flight depends on."""
        return self._watched.get(index, 0)

    def changed(self, changes: Mapping[int, SassInstruction]) -> "Checker":
        """The checker of an edited copy. Only scans that a change can affect are redone.

        Walls may get new control fields, but only pauses may be displaced.
        """
        new = copy.copy(self)
        new.schedule = self.schedule.changed(changes)
        new.found, new._watched = self.found.copy(), self._watched.copy()
        new._spans, new._in_flight = self._spans.copy(), self._in_flight.copy()
        new._stretches = self._stretches.copy()
        new.retimed, new.refollowed = self._affected(new.schedule, sorted(changes))
        new.scanned = sorted(new.retimed | new.refollowed)
        for index in new.scanned:
            new.found.pop(index, None)
            if index in new.refollowed:
                new._spans[index, 2:] = new._follow(index)
            new._spans[index, :2] = new._scan(index)
        return new

    def _affected(self, new: Schedule, edited: list[int]) -> tuple[set[int], set[int]]:
        timed, eventful, other, touched = Disturbance.between(self.schedule, new, edited)
        own = {n for n in edited if self._spans[n, 0] <= n}  # padding has no scan
        retimed = (
            n
            for n in self._meeting(timed, 0)
            if n not in self._stretches
            or any(bisect_left(timed, a) < bisect_right(timed, b) for a, b in self._stretches[n])
        )
        return own.union(retimed), {
            *own.intersection(other),
            *self._meeting(eventful, 2),
            *(n for n in self._meeting(other, 2) if self._watched[n] & touched),
        }

    def _meeting(self, indices: list[int], column: int) -> list[int]:
        if not indices:
            return []
        edited, low, high = np.array(indices), self._spans[:, column], self._spans[:, column + 1]
        met = edited.searchsorted(low) < edited.searchsorted(high, side="right")
        return np.flatnonzero(met).tolist()

    def _follow(self, index: int) -> Span:
        schedule, flight = self.schedule, _NOWHERE
        mine = schedule.prints[index]
        self._in_flight.pop(index, None)
        if schedule.released[index] or mine.shape.reads_late or not mine.shape.understood:
            self._watched[index] = 1 << abs(mine.guard) if mine.guard else 0
            found = self._in_flight[index] = []
            for work in work_of(schedule, index, True):
                lowest, highest = follow(schedule, index, work, found, True)
                flight = min(flight[0], lowest), max(flight[1], highest)
                self._watched[index] |= work.registers
        return flight

    def _scan(self, index: int) -> Span:
        """All but work in flight, which has been followed already."""
        schedule = self.schedule
        mine, control = schedule.prints[index], schedule.controls[index]
        found: list[Hazard] = []
        seen = scan_timing(schedule, index, found, True)
        found += self._in_flight.get(index, ())
        if control.reuse:
            seen += scan_reuse(schedule, index, found, True)
        if (
            control.stall < mine.shape.least_stall
            or schedule.released[index]
            or may_be_illegal(mine.shape, control)
        ):
            scan_control(schedule, index, found, True)
        if found:
            self.found[index] = found
        self._stretches.pop(index, None)
        low, high = seen[0]
        if len(seen) > 1:
            low, high = min(seen)[0], max(end for _, end in seen)
            if high - low > _COMPACT:
                self._stretches[index] = [*seen, (index, index + 1)]
        return low, high if high > index else index + 1


def _for_flight(schedule: Schedule, index: int) -> tuple[object, ...]:
    """All that work in flight can see of an instruction."""
    barriers = schedule.waits[index], schedule.finished[index], schedule.released[index]
    written = schedule.controls[index].wait  # it may come too soon where a DEPBAR's own does not
    return schedule.code[index].origin, schedule.prints[index], barriers, written


def _padding(schedule: Schedule) -> set[int]:
    """The NOPs and the trap that follow the code, which nothing reaches."""
    flow = schedule.flow
    reached = flow.reachable(0) if flow.blocks else set()
    return {
        index
        for number, block in enumerate(flow.blocks)
        if number not in reached and all(map(_is_filler, schedule.code[block.start : block.end]))
        for index in block.indices
    }


def _is_filler(instruction: SassInstruction) -> bool:
    return instruction.opcode in ("BRA", "NOP") and instruction.control.stall <= 1
