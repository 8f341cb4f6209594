"""The kinds of change that the search tries. Each proposes one at random, near the best so far."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.edit.draft import Draft
from sasspatch.edit.hoist import reasons_to_stay
from sasspatch.edit.rename import free_homes, result_of
from sasspatch.flow.cfg import Block
from sasspatch.flow.masks import GENERAL
from sasspatch.hazards.banks import bank_reads
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.order import DEPENDENT
from sasspatch.sass.control import HOLD_STALLS
from sasspatch.sass.effects import effects
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.registers import register
from sasspatch.sass.units import Order, is_uniform_arithmetic
from sasspatch.schema.search import Change
from sasspatch.tune.lever_table import LEVERS
from sasspatch.tune.list_schedule import run_around, scheduled
from sasspatch.tune.motion import Plan, arrivals, passing_order, shares_an_operand, with_escort
from sasspatch.tune.sites import Sites, YieldRun

_PERIODS = (0, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)  # 0: no yield at all
_STALLS_INSTEAD = 0.15  # of patterns. A longer stall lets another warp in too, and keeps the reuse.
_DISTANCES = (1, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_SLICES = (2, 4, 8, 12, 16, 24, 32, 48, 96)  # instructions, of which the arithmetic goes together
_LOADS = frozenset({"LDC", "LDG", "LDGSTS", "LDL", "LDS", "LDSM"})
_FIRST_UNIFORM = register("UR", 0)


class Proposer:
    """Proposes changes to one draft. Each lever of the table is the method of its name."""

    def __init__(self, draft: Draft, sites: Sites, draw: random.Random) -> None:
        self.draft, self.sites, self.draw = draft, sites, draw
        self.code, self.index = draft.listing.instructions, draft.index_of
        self.origins = {n: origin for origin, n in self.index.items()}
        self._lever = ""
        self._pools: dict[tuple[str, str], tuple[list[int], list[float]]] = {}

    def propose(self, lever: str) -> Change | None:
        self._lever = lever
        pull: Callable[[], Change | None] = getattr(self, f"_{lever}")
        return pull()

    def _at(self, origin: int) -> SassInstruction:
        return self.code[self.index[origin]]

    def _pick(self, pool: str, fits: Callable[[SassInstruction], object]) -> int | None:
        """In hot blocks, and there where warps stall for a reason that this lever may cure."""
        if (key := (self._lever, pool)) not in self._pools:
            heat, stalls = self.sites.heat, self.sites.stalled_by(LEVERS[self._lever].reasons)
            origins = [o for o in heat if o in self.index and fits(self._at(o))]
            # A warp is seen at the instruction after the one whose stall holds it.
            weights = (heat[o] + stalls[o] + stalls[o + WORD_BYTES] for o in origins)
            self._pools[key] = origins, list(accumulate(weights))
        origins, totals = self._pools[key]
        return self.draw.choices(origins, cum_weights=totals)[0] if origins else None

    def _around(self, origin: int, reach: int) -> tuple[int, ...]:
        here, flow = self.index[origin], self.draft.schedule.flow
        block = flow.blocks[flow.block_of[here]]
        near = range(max(block.start, here - reach), min(block.end, here + reach + 1))
        return tuple(self.origins[n] for n in near if n in self.origins)

    def _pattern(self) -> Change | None:
        """Rewrites a whole run, the compiler's own pattern included, or every run of its kind."""
        draw, runs = self.draw, self.sites.runs
        if not runs:
            return None
        chosen = draw.choices(runs, [run.heat for run in runs])
        if draw.random() < 0.5:
            chosen = [run for run in runs if run.kind == chosen[0].kind]
        period = draw.choice(_PERIODS)
        start = draw.choice((0, 0, draw.random() * 0.9))
        window = start, min(1, draw.uniform(start + 0.1, 1.1))
        offset, spare_banks = draw.randrange(period or 1), draw.random() < 0.3
        yielding = {
            o for run in chosen for o in self._beats(run, period, offset, window, spare_banks)
        }
        if yielding and draw.random() < _STALLS_INSTEAD:
            stalls = tuple((o, self._at(o).control.stall + 1) for o in sorted(yielding))
            members = (o for run in chosen for _, o in self._within(run, window))
            return Change(lever="pattern", holding=tuple(members), stalls=stalls)
        # Half the time, what lies outside the window stays as the search has left it.
        cleared = window if draw.random() < 0.5 else (0, 1)
        members = (o for run in chosen for _, o in self._within(run, cleared))
        holding = tuple(o for o in members if o not in yielding)
        return Change(lever="pattern", yielding=tuple(sorted(yielding)), holding=holding)

    def _beats(
        self, run: YieldRun, period: int, offset: int, window: Sequence[float], spare_banks: bool
    ) -> Iterable[int]:
        due = offset
        for place, origin in self._within(run, window) if period else ():
            # A yield costs the next instruction its reuse, which may have hidden a bank conflict.
            costly = spare_banks and self._has_conflict(self.index[origin] + 1)
            if place >= due and not costly:
                due = place + period
                yield origin

    def _within(self, run: YieldRun, window: Sequence[float]) -> list[tuple[int, int]]:
        members = enumerate(sorted(self.index.keys() & run.members, key=self.index.__getitem__))
        return [(n, o) for n, o in members if window[0] <= n / len(run.members) < window[1]]

    def _has_conflict(self, index: int) -> bool:
        read = effects(self.code[min(index, len(self.code) - 1)].syntax).reads
        banks = [number % 2 for number in read if number < _FIRST_UNIFORM]
        return len(banks) >= 3 and len(set(banks)) == 1

    def _yield(self) -> Change | None:
        if (origin := self._pick("any", lambda x: x.control.stall in HOLD_STALLS)) is None:
            return None
        if self._at(origin).control.yields:
            return Change(lever="yield", holding=(origin,))
        return Change(lever="yield", yielding=(origin,))

    def _reuse(self) -> Change | None:
        """Holds over a stretch, and reuses wherever that then helps."""
        if (origin := self._pick("yielding", lambda x: x.control.yields)) is None:
            return None
        return Change(lever="reuse", holding=self._around(origin, self.draw.choice((2, 4, 8, 500))))

    def _stall(self) -> Change | None:
        if self.draw.random() < 0.7:
            origin = self._pick("stalling", lambda x: x.control.stall > 1)
            reach = self.draw.choice((0, 4, 16, 500))
            return (
                None
                if origin is None
                else Change(lever="stall", tightened=self._around(origin, reach))
            )
        if (origin := self._pick("any", lambda x: x.control.stall in HOLD_STALLS)) is None:
            return None
        return Change(
            lever="stall",
            stalls=((origin, self._at(origin).control.stall + self.draw.randint(1, 3)),),
        )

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

    def _release(self) -> Change | None:
        origin = self._pick(
            "arrivals", lambda x: x.opcode == "SYNCS" and "ARRIVE" in x.syntax.modifiers
        )
        return self._moved("release", origin, up=0.8)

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

    def _fill(self) -> Change | None:
        """Other work goes where an instruction stalls."""
        if (origin := self._pick("idle", lambda x: x.control.stall > 2)) is None:
            return None
        moves = list(arrivals(self.draft, self.index[origin]))
        chosen = self.draw.sample(moves, min(len(moves), self.draw.choice((1, 1, 2, 3))))
        return self._planned("fill", sorted(chosen, key=lambda move: abs(move[1])))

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
