"""The hazards and doubts that an edited kernel has, and its original had not or had less of."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, compress
from operator import is_

from sasspatch.flow.program import Program
from sasspatch.hazards.baseline import Baseline, identity
from sasspatch.hazards.checker import Checker
from sasspatch.hazards.evidence import Evidence, rests_on_its_queue
from sasspatch.hazards.hazard import IN_FLIGHT, Hazard, Kind
from sasspatch.hazards.in_flight import follow
from sasspatch.hazards.pauses import has_passed_a_pause
from sasspatch.hazards.races import is_race, timed
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import SYNC
from sasspatch.hazards.walls import changed_wall
from sasspatch.hazards.work import Work
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.units import Order


class Comparison:
    """Immutable. One that is made from another redoes only what the further edits can affect."""

    def __init__(
        self, baseline: Baseline, checker: Checker, earlier: "Comparison | None" = None
    ) -> None:
        self.baseline, self.checker, self.schedule = baseline, checker, checker.schedule
        self._objections: dict[int, list[Hazard]] = dict(earlier._objections) if earlier else {}
        # These instructions are looked at after any edit, since their paths have no bound.
        self._racing: set[int] = set(earlier._racing) if earlier else set()
        self._unsignalled: set[int] = set(earlier._unsignalled) if earlier else set()
        self._weakened: dict[int, list[Hazard]] = dict(earlier._weakened) if earlier else {}
        for index in checker.refollowed:
            self._weakened.pop(index, None)
        is_original = checker is baseline.checker
        for index in checker.scanned:
            self._racing.discard(index)
            if baseline.race_times and any(self._races_from(index)):
                self._racing.add(index)
            if not is_original:
                self._review(index)

    @classmethod
    def of(cls, baseline: Baseline, edited: Program) -> "Comparison":
        """Where the control flow is as it was, this looks only at what the edits can affect."""
        old, new = baseline.listing.instructions, edited.instructions
        if edited.flow is baseline.program.flow:
            schedule = baseline.checker.schedule
            changes = {n: x for n, x in enumerate(new) if x is not old[n] and x != old[n]}
            replaced = [n for n, x in changes.items() if x.text != old[n].text]
            prints = [schedule.prints[n] for n in replaced]
            prints += schedule.footprints.of([new[n] for n in replaced])
            if not any(x.shape.order is Order.WALL or x.shape.is_warpgroup_mma for x in prints):
                return cls(baseline, baseline.checker).changed(changes)
        return cls(baseline, Checker(Schedule(edited, baseline.footprints)))

    def changed(self, changes: Mapping[int, SassInstruction]) -> "Comparison":
        """With other instructions at these indices; see `Checker.changed`."""
        return Comparison(self.baseline, self.checker.changed(changes), self) if changes else self

    @property
    def is_unbounded(self) -> bool:
        """Whether some check is redone after any edit, wherever that is."""
        return bool(self._racing or self._unsignalled)

    @cached_property
    def added(self) -> list[Hazard]:
        """`needed` is the distance that would restore each."""
        found = [*self._quicker_races(), *self._no_longer_awaited()]
        found += [hazard for hazards in self._objections.values() for hazard in hazards]
        return sorted(found, key=lambda hazard: (hazard.second, -hazard.first))

    def _review(self, index: int) -> None:
        found = list(self._worse_among(self.checker.found.get(index, ()), index))
        self._unsignalled.discard(index)
        place = self.baseline.index_of.get(self.schedule.code[index].origin)
        old = self.baseline.checker.schedule
        if place is not None and old.code[place] is not self.schedule.code[index]:
            found[:0] = changed_wall(old, place, self.schedule, index)
            if self._lost_barriers(index):
                self._unsignalled.add(index)
        if found:
            self._objections[index] = found
        else:
            self._objections.pop(index, None)

    def _worse_among(self, hazards: Iterable[Hazard], first: int) -> Iterator[Hazard]:
        kept: list[tuple[Hazard, Hazard]] = []
        for hazard in hazards:
            before = self.baseline.inherited.get(key := identity(self.schedule, hazard))
            if before is None or self._may_have_lost_a_pause(hazard):
                yield hazard
            elif hazard.distance < before.distance:
                yield hazard._replace(needed=before.distance if hazard.needed else 0)
            elif hazard.certain and key not in self.baseline.certain:
                yield hazard
            elif hazard.kind in IN_FLIGHT:
                kept.append((before, hazard))
        if kept and first not in self._weakened:
            is_as_before = self._waits_as_before(first, kept)
            self._weakened[first] = [] if is_as_before else [*self._with_less_evidence(first, kept)]
        yield from self._weakened.get(first, ())

    def _may_have_lost_a_pause(self, hazard: Hazard) -> bool:
        schedule, ends = self.schedule, (hazard.first, hazard.second)
        arithmetic = (n for n in ends if schedule.prints[n].shape.is_arithmetic)
        return ends[0] != ends[1] and any(has_passed_a_pause(schedule, n) for n in arithmetic)

    def _waits_as_before(self, first: int, kept: Sequence[tuple[Hazard, Hazard]]) -> bool:
        """A quick way to see that no evidence can be lost, as after most edits."""
        old, new = self.baseline.checker.schedule, self.schedule
        if old.flow is not new.flow or any(was[1:3] != now[1:3] for was, now in kept):
            return False
        low, high = self.checker.span(first)
        span = slice(low, high + 1)
        columns = (old.waits, new.waits), (old.finished, new.finished), (old.released, new.released)
        if any(was[span] != now[span] for was, now in columns):
            return False
        signallers = new.released[span]
        return all(map(is_, *(compress(each.prints[span], signallers) for each in (old, new))))

    def _with_less_evidence(
        self, first: int, kept: Sequence[tuple[Hazard, Hazard]]
    ) -> Iterator[Hazard]:
        """`kept` has each doubt as it was and as it is."""

        @cache
        def evidence(queue_only: bool) -> Evidence:
            span = self.checker.span(first)
            return Evidence(self.schedule, first, span, self._original_block, queue_only=queue_only)

        for before, now in kept:
            # A doubt that has gained an excuse must still have all that it had without one.
            queue_only = rests_on_its_queue(self.baseline.checker.schedule, before)
            had = self.baseline.evidence(before.first, queue_only).before(before.second)
            if had and not had <= evidence(queue_only).before(now.second):
                yield now

    def _original_block(self, index: int) -> int | None:
        """That of an instruction, or for a new one that of its nearest neighbour."""
        flow, baseline = self.schedule.flow, self.baseline
        if flow is baseline.program.flow:
            return flow.block_of[index]
        block = flow.blocks[flow.block_of[index]]
        for near in chain(range(index, block.end), range(index, block.start - 1, -1)):
            if (place := baseline.index_of.get(self.schedule.code[near].origin)) is not None:
                return baseline.program.flow.block_of[place]
        return None

    def _races_from(self, index: int) -> Iterator[Hazard]:
        return (h for h in self.checker.found.get(index, ()) if is_race(self.schedule, h))

    def _quicker_races(self) -> Iterator[Hazard]:
        for index in sorted(self._racing):
            for hazard in self._races_from(index):
                before = self.baseline.race_times.get(identity(self.schedule, hazard))
                if before and (race := timed(self.schedule, hazard)).distance < before:
                    yield race._replace(needed=before)

    def _lost_barriers(self, index: int) -> list[Work]:
        """The work of a memory access that only its barrier showed, which is gone."""
        old, new = self.baseline.checker.schedule, self.schedule
        place = self.baseline.index_of[new.code[index].origin]
        mine = new.prints[index]
        if not mine.shape.order or old.prints[place].shape.form != mine.shape.form:
            return []
        lost = []
        if old.finished[place] and not new.finished[index] and not mine.late_registers()[0]:
            lost.append(Work(SYNC, is_result=True, with_result=True))
        if (
            old.released[place] != old.finished[place]
            and new.released[index] == new.finished[index]
        ):
            lost.append(Work(SYNC, is_result=False, with_result=False))
        return lost

    def _no_longer_awaited(self) -> Iterator[Hazard]:
        for index in sorted(self._unsignalled):
            found: list[Hazard] = []
            for work in self._lost_barriers(index):
                follow(self.schedule, index, work, found, True)
            for hazard in found:
                is_new = identity(self.schedule, hazard) not in self.baseline.inherited
                if hazard.kind is Kind.STILL_IN_FLIGHT and is_new:
                    yield hazard
