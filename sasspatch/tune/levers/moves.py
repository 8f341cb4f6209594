"""The levers that move instructions."""

from collections.abc import Callable
from functools import cached_property

from sasspatch.edit.hoist import reasons_to_stay
from sasspatch.edit.rename import free_homes, result_of
from sasspatch.flow.cfg import Block
from sasspatch.flow.masks import GENERAL
from sasspatch.hazards.banks import bank_reads
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.order import DEPENDENT
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.units import Order, is_uniform_arithmetic
from sasspatch.schema.search import Change
from sasspatch.tune.levers.list_schedule import run_around, scheduled
from sasspatch.tune.levers.motion import (
    Plan,
    arrivals,
    passing_order,
    shares_an_operand,
    with_escort,
)
from sasspatch.tune.levers.picker import Picker

_DISTANCES = (1, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_SLICES = (2, 4, 8, 12, 16, 24, 32, 48, 96)  # instructions, of which the arithmetic goes together
_LOADS = frozenset({"LDC", "LDG", "LDGSTS", "LDL", "LDS", "LDSM"})


class MoveLevers(Picker):
    def _planned(self, lever: str, plan: Plan) -> Change | None:
        """New neighbours may reuse each other's operands, and may need less of their stalls."""
        if not plan or any(index not in self.origins for index, _ in plan):
            return None
        ends = {n + near for index, by in plan for n in (index, index + by) for near in (-1, 0, 1)}
        near = tuple(self.origins[n] for n in sorted(ends & self.origins.keys()))
        return Change(
            lever=lever,
            moves=tuple((self.origins[index], by) for index, by in plan),
            reusing=near,
            tightened=near if self.draw.random() < 0.5 else (),
        )

    def _moved(self, lever: str, origin: int | None, up: float, count: int = 1) -> Change | None:
        if origin is None:
            return None
        by = self.draw.choice(_DISTANCES) * (-1 if self.draw.random() < up else 1)
        return self._planned(lever, with_escort(self.draft, self.index[origin], count, by))

    def _load(self) -> Change | None:
        return self._moved("load", self._pick("loads", lambda x: x.opcode in _LOADS), up=0.75)

    def _descriptor(self) -> Change | None:
        """Arithmetic on uniform registers, which otherwise sits between the MMAs."""
        origin = self._pick("uniform", lambda x: x.opcode[0] == "U" or x.opcode == "R2UR")
        return self._moved("descriptor", origin, up=0.5)

    def _wait(self) -> Change | None:
        """What waits for a barrier goes down, so that other work is done meanwhile."""
        return self._moved("wait", self._pick("waiting", lambda x: x.control.wait), up=0)

    def _order(self) -> Change | None:
        """Any instruction, but the rarer in its block the likelier: it interrupts the others."""
        if (origin := self._pick("all", lambda x: True)) is None:
            return None
        by_opcode: dict[str, list[int]] = {}
        for member in self._around(origin, len(self.code)):
            by_opcode.setdefault(self._at(member).opcode, []).append(member)
        chosen = self.draw.choice(self.draw.choice(list(by_opcode.values())))
        return self._moved("order", chosen, up=0.5, count=self.draw.choice((1, 1, 1, 2, 4, 8)))

    def _bank(self) -> Change | None:
        """What reads one bank twice gets a neighbour from which to reuse an operand."""
        if (origin := self._pick("crowded", lambda x: x.origin in self._crowded)) is None:
            return None
        index = self.index[origin]
        moves = [
            move
            for move in arrivals(self.draft, index - 1)
            if shares_an_operand(self.draft, index, move[0])
        ]
        return self._planned("bank", self.draw.sample(moves, min(len(moves), 1)))

    def _schedule(self) -> Change | None:
        if (origin := self._pick("all", lambda x: True)) is None:
            return None
        run = run_around(self.draft, self.index[origin], self.draw.choice((12, 24, 48, 500)))
        order = tuple(self.origins[n] for n in scheduled(self.draft, run, self.draw))
        return Change(lever="schedule", reordered=order, reusing=order)

    def _rename(self) -> Change | None:
        """What is held down only by the register that it writes gets another, and goes up."""
        if (origin := self._pick("held", self._is_held_by_name)) is None:
            return None
        index, flow = self.index[origin], self.draft.schedule.flow
        by = self.draft.reach(index, -_DISTANCES[-1])[0] - self.draw.choice(_DISTANCES[:-3])
        start = max(index + by, flow.blocks[flow.block_of[index]].start)
        if not (homes := list(free_homes(self.draft, result_of(self.draft, index), start))):
            return None
        home = self.draw.choice(homes[:4])
        return Change(lever="rename", renamed=((origin, home),), moves=((origin, start - index),))

    def _is_held_by_name(self, x: SassInstruction) -> bool:
        index, prints = self.index[x.origin or 0], self.draft.schedule.prints
        is_worth_it = prints[index].shape.writes_late or x.control.stall > 1
        if not is_worth_it or not prints[index].writes & GENERAL:
            return False
        by, reason = self.draft.reach(index, -_DISTANCES[-3])
        return reason == DEPENDENT and not prints[index + by - 1].writes & prints[index].reads

    def _overlap(self) -> Change | None:
        """Arithmetic goes to where the warp waits anyway: up past a wait, or down past a start."""
        step = self.draw.choice((1, -1))
        origin = self._pick(*(("waits", self._waits) if step > 0 else ("starts", self._starts)))
        if origin is None:
            return None
        anchor, fits = self.index[origin], self._some_arithmetic(goes_up=step > 0)
        outward = range(anchor, anchor + step * (1 + self.draw.choice(_SLICES)), step)
        if not (order := tuple(self.origins[n] for n in passing_order(self.draft, outward, fits))):
            return None
        tightened = order if self.draw.random() < 0.5 else ()
        return Change(lever="overlap", reordered=order, reusing=order, tightened=tightened)

    def _waits(self, x: SassInstruction) -> bool:
        return bool(x.control.wait) or self._print(x).is_pause

    def _starts(self, x: SassInstruction) -> bool:
        return self._print(x).is_pause or Order.FREE < self._print(x).shape.order < Order.WALL

    def _print(self, x: SassInstruction) -> Footprint:
        return self.draft.schedule.prints[self.index[x.origin or 0]]

    def _some_arithmetic(self, *, goes_up: bool) -> Callable[[int], bool]:
        """All, or that of the warp or the thread, or most. What waits would only wait sooner."""
        kinds = self.draw.choice(((True, False), (True, False), (True,), (False,)))
        share = self.draw.choice((1, 1, 0.8))
        return lambda n: (
            is_uniform_arithmetic(self.code[n].opcode) in kinds
            and self.draw.random() < share
            and not (goes_up and self.code[n].control.wait and self.draw.random() < 0.7)
        )

    def _hoist(self) -> Change | None:
        """What leads a block goes together, since a chain gains only once all of it has gone."""
        if (origin := self._pick("leading", self._may_leave)) is None:
            return None
        flow, fits = self.draft.schedule.flow, self._some_arithmetic(goes_up=False)
        block = flow.blocks[flow.block_of[self.index[origin]]]
        head = range(block.start, min(block.end, block.start + self.draw.choice(_SLICES)))
        reasons = reasons_to_stay(self.draft, filter(fits, head))
        if not (leaving := [n for n, reason in reasons if not reason]):
            return None
        depth, near = self.draw.choice(self._depths(block)), range(block.start, leaving[-1] + 2)
        return Change(
            lever="hoist",
            hoisted=tuple((self.origins[n], depth) for n in leaving),
            tightened=tuple(self.origins[n] for n in near if n in self.origins),
        )

    def _depths(self, block: Block) -> list[int]:
        """To the branch, a little above it, or to before a pause on the hottest way here."""
        schedule, heat = self.draft.schedule, self.sites.heat
        ways = (schedule.flow.blocks[number] for number in block.predecessors)
        way = max(ways, key=lambda x: sum(heat.get(self.origins.get(n, -1), 0) for n in x.indices))
        pauses = [way.end - 1 - n for n in schedule.pauses if n in way.indices]
        return [0, self.draw.choice(_DISTANCES), self.draw.choice(_DISTANCES), *pauses[-2:]]

    def _may_leave(self, x: SassInstruction) -> bool:
        index, program = self.index[x.origin or 0], self.draft.program
        number = program.flow.block_of[index]
        is_near = index - program.flow.blocks[number].start < _SLICES[2]
        return is_near and not next(reasons_to_stay(self.draft, [index]))[1]

    @cached_property
    def _crowded(self) -> set[int | None]:
        reads = zip(self.code, bank_reads(self.draft.schedule), strict=True)
        return {x.origin for x, banks in reads if max(map(int.bit_count, banks)) > 1}
