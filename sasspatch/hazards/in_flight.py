"""Variable latencies: registers that are touched before a barrier says that they are ready.

Lattice: for one piece of work, the states in which paths arrive at each block. A state has the
registers that are still in flight, the barriers that cannot drain before the work is done, and how
many are certainly outstanding on each. One state stands for another that has no more registers, no
fewer barriers and no lower counts.

Transfer, forwards: a wait for one of those barriers, or a DEPBAR that allows fewer than are
outstanding, ends the path. A later instruction of the same queue adds its barriers. Any other that
touches the registers is a hazard, and one that synchronises with the work in flight is a doubt.

Not proved: that different forms share a queue, which is inferred from what ptxas gets away with. So
for doubts their barriers and counts are kept apart, and a wait for one only excuses what follows.
"""

from sasspatch.flow.masks import REGISTERS
from sasspatch.flow.routes import Calls, Trail
from sasspatch.flow.solver import Paths, solve
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.hazard import Hazard, Kind, Span
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import EVERYTHING, GROUP_BARRIER, SYNC
from sasspatch.hazards.work import Work
from sasspatch.sass.units import Order

# A count for each barrier is packed into one integer, with a spare top bit in each field.
_BITS = 8
_OWN = (1 << _BITS) - 1
_FIELD = (1 << _BITS - 1) - 1
# A second set of fields also counts the instructions whose order is only inferred.
_WITH_INFERRED = _BITS * (GROUP_BARRIER + 1)
_TOPS = sum(1 << top for top in range(_BITS - 1, 2 * _WITH_INFERRED, _BITS))

# Carried with the registers in flight: nothing excuses this path yet; no guarded wait may have
# covered it; the first instruction's guard has been overwritten.
_UNEXCUSED, _UNCOVERED, _GUARD_CHANGED = (1 << EVERYTHING.bit_length() + n for n in range(3))

_STEERING = ("BREAK", "BSSY", "BSYNC", "CALL", "EXIT", "RET", "YIELD")

_Node = tuple[int, Calls]
_State = tuple[int, int, int, Trail]  # registers, barriers, counts, and the way here


def _is_as_bad(earlier: _State, later: _State) -> bool:
    no_higher = (later[2] | _TOPS) - earlier[2] & _TOPS == _TOPS
    return no_higher and not later[0] & ~earlier[0] and not earlier[1] & ~later[1]


def follow(schedule: Schedule, first: int, work: Work, found: list[Hazard], doubts: bool) -> Span:
    """Follows every path from `first` until this work of its is known to be done."""
    walk = _Walk(schedule, first, work, found, doubts)
    ends_block = schedule.routes.ends_block[first]
    if onward := walk.leave(first, ()) if ends_block else walk.run(first + 1, ()):
        solve(Paths(_is_as_bad), onward, walk.resume)
    return walk.low, walk.high


class _Walk:
    """`live`, `cover`, `counts` and `trail` are the state of the path that is being followed."""

    def __init__(
        self, schedule: Schedule, first: int, work: Work, found: list[Hazard], doubts: bool
    ) -> None:
        self.schedule, self.first, self.found, self.doubts = schedule, first, found, doubts
        self.mine = mine = schedule.prints[first]
        self.is_result, self.is_opaque = work.is_result, work.registers == EVERYTHING
        self.queue = None if self.is_opaque else mine.shape.queues[work.is_result]
        self.signals = schedule.finished if work.with_result else schedule.released
        self.own = self.cover = self.signals[first]
        # With no barrier of its own, memory alone is followed only where that is all there is.
        self.needed = EVERYTHING if self.own or work.registers == SYNC else REGISTERS
        self.guard = 1 << abs(mine.guard) if mine.guard else 0
        self.live = work.registers | _UNEXCUSED | _UNCOVERED
        if mine.writes & self.guard:
            self.live |= _GUARD_CHANGED
        self.watched = work.registers | self.guard
        self.counts = 0
        self.trail: Trail = None
        self.low = self.high = first
        if schedule.counted:
            self._count(self.own, (0, _WITH_INFERRED))

    def resume(self, node: _Node, state: _State) -> list[tuple[_Node, _State]]:
        self.live, self.cover, self.counts, self.trail = state
        if node[0] < self.low:
            self.low = node[0]
        return self.run(*node)

    def run(self, at: int, calls: Calls) -> list[tuple[_Node, _State]]:
        """To the end of the block, unless the work is done before."""
        schedule, watched, queue, side = self.schedule, self.watched, self.queue, self.is_result
        eventful, touches, waits = schedule.eventful, schedule.touches, schedule.waits
        prints, ends_block = schedule.prints, schedule.routes.ends_block
        while True:
            # Most instructions are of no concern.
            while not eventful[at] and not watched & touches[at]:
                at += 1
            is_done = False
            if wait := waits[at]:
                is_done = bool(wait & self.cover)
                if wait & self.cover >> _BITS:
                    self.live &= ~_UNEXCUSED
            if not is_done:
                shape = prints[at].shape
                in_queue = queue is not None and queue == shape.queues[side]
                if in_queue or watched & touches[at] or shape.may_wait:
                    is_done = self._meet(at, in_queue)
            if is_done or ends_block[at]:
                if at > self.high:
                    self.high = at
                return [] if is_done else self.leave(at, calls)
            at += 1

    def leave(self, last: int, calls: Calls) -> list[tuple[_Node, _State]]:
        onward: list[tuple[_Node, _State]] = []
        for node in self.schedule.routes.after(last, calls):
            live = self.live
            if self.guard and not live & _GUARD_CHANGED and self._excludes(last, node[0]):
                live &= ~_UNEXCUSED
            onward.append((node, (live, self.cover, self.counts, (last, node[0], self.trail))))
        return onward

    def _meet(self, at: int, in_queue: bool) -> bool:
        """Whether nothing is left to follow after this instruction."""
        theirs = self.schedule.prints[at]
        shape = theirs.shape
        if shape.empties_queue and self.queue == "shared" and not self.is_result:
            self.live &= ~_UNEXCUSED
        if shape.allows and self._is_counted_out(theirs):
            return True
        is_inferred = in_queue and self.doubts and not self._is_surely_behind(theirs)
        if clash := self.live & (theirs.touches if self.is_result else theirs.writes) & ~SYNC:
            if in_queue:
                clash = self._unordered(at, clash, is_inferred)
            if clash:
                self._clash(at, clash)
        unnamed = self.live & self.schedule.unnamed_reads(at)
        if unnamed and self.doubts and not self.mine.shape.is_warpgroup_mma:
            self._report(self._kind(), at, False, unnamed, int(not self.live & _UNEXCUSED))
        if theirs.writes & self.guard:
            self.live |= _GUARD_CHANGED
        if self.live & SYNC and self._synchronises(theirs):
            ahead = sum((self.counts >> _WITH_INFERRED).to_bytes(_BITS, "little"))
            self._report(Kind.STILL_IN_FLIGHT, at, False, 0, -ahead)
        if is_inferred:
            if signals := self.signals[at]:
                self.cover |= signals << _BITS
                self._count(signals, (_WITH_INFERRED,))
        elif in_queue:
            self._hand_on(at)
        return not self.live & self.needed

    def _is_counted_out(self, depbar: Footprint) -> bool:
        for barrier, allowed in depbar.shape.allows:
            outstanding = self.counts >> _BITS * barrier & _FIELD
            if outstanding > allowed or (not allowed and self.cover >> barrier & 1):
                if self._runs_whenever_first_did(depbar):
                    return True
                self.live &= ~_UNCOVERED
            elif self.counts >> _WITH_INFERRED + _BITS * barrier & _FIELD > allowed:
                self.live &= ~(_UNEXCUSED if self._runs_whenever_first_did(depbar) else _UNCOVERED)
        return False

    def _runs_whenever_first_did(self, theirs: Footprint) -> bool:
        same_guard = theirs.guard == self.mine.guard and not self.live & _GUARD_CHANGED
        return same_guard or not theirs.guard

    def _is_surely_behind(self, theirs: Footprint) -> bool:
        """An access passes through its queue whatever its guard. Of an MMA that is not known."""
        is_queued = not theirs.shape.is_warpgroup_mma or self._runs_whenever_first_did(theirs)
        return is_queued and theirs.shape.form == self.mine.shape.form

    def _unordered(self, at: int, clash: int, is_inferred: bool) -> int:
        """Within a queue a write comes later still, but only MMAs hand a result down."""
        theirs = self.schedule.prints[at]
        handed = theirs.writes if theirs.shape.is_warpgroup_mma else 0
        unordered = clash & theirs.reads & ~handed if self.is_result else 0
        if is_inferred and clash != unordered:
            self._report(self._kind(), at, False, clash, 1)
        return unordered

    def _clash(self, at: int, clash: int) -> None:
        mine, theirs, live = self.mine, self.schedule.prints[at], self.live
        # NVIDIA's own kernels let one load overwrite the result of another.
        reloads = theirs.shape.form == mine.shape.form and self.is_result
        reloads = reloads and not clash & theirs.reads
        # A guard that was overwritten has often been given the same value again.
        opposite = mine.guard and mine.guard == -theirs.guard
        excused = not live & _UNEXCUSED or (opposite and not live & _GUARD_CHANGED)
        unknown = self.is_opaque or EVERYTHING in (mine.touches, theirs.touches)
        certain = bool(live & _UNCOVERED) and not (excused or opposite or unknown or reloads)
        self._report(self._kind(), at, certain, clash, int(excused))
        is_guesswork = not (self.own or mine.shape.understood) and theirs.touches != EVERYTHING
        if not live & _UNEXCUSED or (certain and not self.doubts):
            self.live &= ~clash  # later uses would only say the same
        elif is_guesswork and not theirs.guard:
            self.live &= ~clash
        elif certain:
            # It may be a false alarm, and then a later use has a wait that must stay.
            self.live &= ~theirs.kills

    def _hand_on(self, at: int) -> None:
        theirs = self.schedule.prints[at]
        if signals := self.signals[at]:
            self.cover |= signals
            self._count(signals, (0, _WITH_INFERRED))
        if self._runs_whenever_first_did(theirs):
            # The later instruction holds these at least as long, so its own walk takes over.
            held = theirs.writes if self.is_result else theirs.reads & theirs.shape.late_files
            self.live &= ~held | SYNC

    def _count(self, signalled: int, sets: tuple[int, ...]) -> None:
        for barrier, most in self.schedule.counted.items():
            for start in sets if signalled >> barrier & 1 else ():
                if self.counts >> start + _BITS * barrier & _FIELD <= min(most, _FIELD - 1):
                    self.counts += 1 << start + _BITS * barrier

    def _synchronises(self, theirs: Footprint) -> bool:
        if theirs.shape.form in _STEERING and self.schedule.code[self.first].origin is None:
            return self.mine.shape.form not in ("CCTL.E", "LDG")  # no original waited for these
        if theirs.shape.order is Order.MEMORY:
            return self.mine.shape.order > Order.MEMORY
        return bool(theirs.writes & SYNC) or theirs.shape.is_fence

    def _excludes(self, branch: int, target: int) -> bool:
        """Whether only threads that skipped the first instruction go this way."""
        ours, theirs = self.mine.guard, self.schedule.prints[branch].guard
        if target != branch + 1:
            return ours == -theirs
        syntax = self.schedule.code[branch].syntax
        is_plain = syntax.opcode in ("BRA", "EXIT") and len(syntax.operands) <= 1
        forks = len(self.schedule.routes.after(branch, ())) > (syntax.opcode == "BRA")
        return ours == theirs and is_plain and forks

    def _kind(self) -> Kind:
        if self.mine.shape.is_warpgroup_mma:
            return Kind.MMA_IN_FLIGHT
        return Kind.RESULT_NOT_AWAITED if self.is_result else Kind.OPERAND_NOT_RELEASED

    def _report(self, kind: Kind, at: int, certain: bool, registers: int, distance: int) -> None:
        barriers = self.cover & _OWN
        self.found.append(
            Hazard(kind, self.first, at, certain, registers, self.trail, distance, 0, barriers)
        )
