"""Keeping the cores making edits and the cards timing them, whatever else the search waits for."""

import math
import random
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

from sasspatch.gpu.worker import WorkerStoppedError
from sasspatch.measure.heat import Heat, HeatResult, Row
from sasspatch.schema.search import Change
from sasspatch.tune.effects import row_gains
from sasspatch.tune.levers.table import LeverRecord
from sasspatch.tune.pool import EditPool
from sasspatch.tune.racing import FLIGHT, Racing
from sasspatch.tune.workshop import Builder, Entrant, Harvest, Variation, Workshop

_POOL, _SMALLEST_POOL, _LARGEST_POOL = 240, 16, 480
_POOL_SECONDS = 3  # a slow kernel gets no more edits than it can have candidates in this time
_HEAT_SECONDS, _MOST_ROWS = 0.2, 192
_LEAST_FLIGHT = 4  # rows, besides the incumbent, which runs twice
_HEATS_FOR_A_CARD = 2  # so that the next is there when one ends
_MOST_HEATS = 16  # one core fits no more, and further ones would try edits that have left
_EDITS_FOR_A_HEAT = 6
_ORDER_PULLS, _ORDER_SECONDS = 32, 0.08
_SEEDS_IN_AN_ORDER, _TRIALS_FOR_A_SEED, _MOST_RIVAL_SEEDS = 4, 4, 32
_BARREN_PULLS = 200  # with nothing new from so many, the edits near this incumbent are used up


class Trials:
    def __init__(
        self,
        workshop: Workshop,
        racing: Racing,
        best: Entrant,
        priors: dict[str, float],
        seeds: Iterable[Change],
        draw: random.Random,
    ) -> None:
        self.workshop, self.racing, self.best = workshop, racing, best
        room = min(_LARGEST_POOL, _POOL * math.isqrt(racing.cards.count))
        room = min(room, max(_SMALLEST_POOL, int(racing.rows_in(_POOL_SECONDS))))
        self.pool, self.record = EditPool(draw.getrandbits(64), room), LeverRecord()
        self.candidates = self.rows = 0  # distinct ones in each heat, and all
        self.recent: list[float] = []  # some candidates' gains over the incumbent
        self.spared: set[int] = set()  # edits that must stay in the pool
        self._priors, self._seeds, self._draw = priors, deque(seeds), draw
        self._first_seeds = len(self._seeds)  # that are not yet ordered
        self._heats: dict[Future[HeatResult], Heat] = {}
        # With each order, the edits that have been adopted since.
        self._orders: dict[Future[Harvest], list[Variation | None]] = {}
        self._barren, self._may_forget = 0, False
        self._suspects: set[int] = set()  # the edits of heats that crashed
        self._seed_orders: set[Future[Harvest]] = set()
        self._seed_edits: list[int] = []
        self._rows_for_seeds = 0

    @property
    def owes_seeds(self) -> bool:
        """Whether some of those that it began with are still to be made, or timed a few times."""
        is_timing = bool(self.pool) and self.rows < self._rows_for_seeds
        is_timing = is_timing or any(map(self.pool.is_unscreened, self._seed_edits))
        return bool(self._first_seeds > 0 or self._seed_orders) or is_timing

    @property
    def is_spent(self) -> bool:
        return not (self.pool or self._orders or self._heats or self._seeds or self._can_propose)

    @property
    def _can_propose(self) -> bool:
        return bool(self._priors) and self._barren < _BARREN_PULLS

    def step(self, others: Sequence[Future[Any]] = (), timeout: float | None = None) -> None:
        """Gives out work, and waits until some of it or one of `others` is done."""
        self._order()
        wanted = min(_HEATS_FOR_A_CARD * (self.racing.cards.count or 1), _MOST_HEATS)
        # Many heats of a few edits would teach little, and take the CPU from making more.
        wanted = min(wanted, max(_HEATS_FOR_A_CARD, len(self.pool) // _EDITS_FOR_A_HEAT))
        while self.pool and len(self._heats) < wanted:
            self._launch()
        waiting: list[Future[Any]] = [*self._orders, *self._heats, *others]
        done, _ = wait(waiting, timeout, FIRST_COMPLETED)
        for future in [future for future in self._heats if future in done]:
            self._learn(self._heats.pop(future), future)
        for order in [order for order in self._orders if order in done]:
            admitted = self._admit(order.result(), self._orders.pop(order))
            if order in self._seed_orders:
                self._seed_edits += admitted
                self._seed_orders.remove(order)
                rivals = min(len(self.pool), _MOST_RIVAL_SEEDS)
                self._rows_for_seeds = self.rows + _TRIALS_FOR_A_SEED * rivals

    def wait_for(self, futures: Sequence[Future[Any]]) -> None:
        while pending := [future for future in futures if not future.done()]:
            self.step(pending)

    def adopt(self, best: Entrant, row: Row | None) -> None:
        """`row` has the edits that make `best` of the last, if some do."""
        adopted: list[Variation | None] = [self.pool.edits[n] for n in row] if row else [None]
        for since in self._orders.values():
            since += adopted
        # What they displace may gain on top of them too.
        self._seeds += self.pool.adopt(row or ())
        self.best, self._barren, self._may_forget = best, 0, True

    def stop(self) -> None:
        """Takes in the heats that have begun."""
        for order in self._orders:
            order.cancel()
        for future in [future for future in self._heats if future.cancel()]:
            del self._heats[future]
        while self._heats:
            future, heat = self._heats.popitem()
            self._learn(heat, future)

    def _order(self) -> None:
        room = self.pool.room - len(self.pool)
        while len(self._orders) < self.workshop.jobs:
            if self._seeds:
                # Loading ahead may take seconds to plan, so each such seed gets a core.
                most = 1 if self._seeds[0].ahead else _SEEDS_IN_AN_ORDER
                seeds = [self._seeds.popleft() for _ in range(min(most, len(self._seeds)))]
                order = self.workshop.order(Builder.vary, self.best, seeds)
                if self._first_seeds > 0:
                    self._first_seeds -= len(seeds)
                    self._seed_orders.add(order)
            elif self._can_propose and room > len(self._orders) * _ORDER_PULLS // 4:
                weights = self.record.weights(self._priors, is_starved=room > len(self.pool))
                seed = str(self._draw.random())
                limits = _ORDER_PULLS, _ORDER_SECONDS
                order = self.workshop.order(Builder.propose, self.best, weights, seed, *limits)
            else:
                break
            self._orders[order] = []

    def _admit(self, harvest: Harvest, since: Sequence[Variation | None]) -> list[int]:
        valid = [x for x in harvest.variations if all(y and not x.meets(y) for y in since)]
        if harvest.was_ordered:
            self._seeds += (x.change for x in harvest.variations if x not in valid)
        new = self.pool.admit(valid, are_urgent=harvest.was_ordered)
        self.record.add(harvest.pulled, harvest.seconds)
        self.record.tried.update(variation.change.lever for variation in new.values())
        self._barren = 0 if new or since else self._barren + harvest.pulled.total()
        if self._barren >= _BARREN_PULLS and self._may_forget:
            self.pool.forget()
            self._barren, self._may_forget = 0, False
        return list(new)

    def _launch(self) -> None:
        affordable = round(self.racing.rows_in(_HEAT_SECONDS))
        count = max(_LEAST_FLIGHT, min(affordable, _MOST_ROWS, 4 * len(self.pool)))
        rows = self.pool.rows(count)
        flights = -(-count // FLIGHT)
        # Comparing every one would take longer than timing it. What is to be kept is compared.
        alone = [row for row in rows if not self.pool.edits[row[0]].reach]
        checked = self._draw.choice([max(rows, key=len), *alone[:1]])
        heat = self.racing.heat(
            self.best.cubin,
            self.pool.deltas(rows),
            [((), (), *rows[n::flights]) for n in range(flights)],
            [checked],
        )
        heat = replace(heat, flushes=self.racing.trials_need_flush)
        self._heats[self.racing.cards.submit(heat)] = heat

    def _learn(self, heat: Heat, future: Future[HeatResult]) -> None:
        try:
            result = self.racing.result(future)
        except WorkerStoppedError:
            # Heats that were already on their way may hold the same culprit.
            self.racing.crashes += self._suspects.isdisjoint(heat.deltas)
            self._suspects |= heat.deltas.keys()
            self.pool.drop(heat.deltas.keys() - self.spared, for_good=True)
            return
        if result is None:
            return
        rows = [row for flight in heat.flights for row in flight if row]
        self.candidates, self.rows = self.candidates + len(set(rows)), self.rows + len(rows)
        if result.wrong:
            self.racing.wrong += len(result.wrong)
            self.pool.drop({n for row in result.wrong for n in row} - self.spared, for_good=True)
        else:
            gains = [row_gains(times) for times in result.times]
            self.pool.learn(heat.flights, gains)
            self.recent = (gains[0][2:] - gains[0][0]).tolist()
        flying = {number for other in self._heats.values() for number in other.deltas}
        self.pool.retire(self.spared, flying)
