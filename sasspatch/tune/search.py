"""The search for one kernel: try many edits at once, fit their effects, and adopt those that win.

A general optimiser does not fit: candidates are edits to an incumbent that keeps changing, gains
are below the noise of one launch, and a candidate has a millisecond.
"""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import wait

from sasspatch.binary.delta import Delta, with_deltas
from sasspatch.measure.heat import Row, Times
from sasspatch.pipeline import feedback
from sasspatch.schema.search import Change, KernelSearch, Point
from sasspatch.tune.racing import Flights, Racing, Standing, Wait
from sasspatch.tune.trials import Trials
from sasspatch.tune.workshop import Builder, Entrant, Workshop

_ORIGINAL = -1  # among the deltas of a duel, the one that undoes all
_CLEARLY = 2  # standard errors
_MAX_CRASHES = 5
_TRIALS_SECONDS = 0.6  # of one card's time between duels
_TRIALS_PER_EDIT = 12  # or so many rows for each edit, if there are few
_DUEL_SHARE = 0.25  # of the time at most, where a change of case is slow
_SECONDS_BETWEEN_POINTS, _DOTS = 0.25, 8


class Search:
    def __init__(
        self,
        workshop: Workshop,
        racing: Racing,
        priors: dict[str, float],
        seeds: Iterable[Change],
        saved: KernelSearch,
        seed: int,
    ) -> None:
        self.workshop, self.racing, self._saved = workshop, racing, saved
        best = _resumed(workshop.builder, saved.changes)
        draw = random.Random(f"{seed} {saved.candidates}")
        self.trials = Trials(workshop, racing, best, priors, seeds, draw)
        self.record = self.trials.record
        self.record.tried += Counter({name: counts[0] for name, counts in saved.levers.items()})
        self.record.accepted += Counter({name: counts[1] for name, counts in saved.levers.items()})
        self.trace = list(saved.trace) or [Point(seconds=0, best=1)]
        self.estimate = self.trace[-1].best
        self.busy = 0.0  # the share of the cards' time that went to timed launches

    @property
    def best(self) -> Entrant:
        return self.trials.best

    @property
    def candidates(self) -> int:
        return self._saved.candidates + self.trials.candidates

    def state(self) -> KernelSearch:
        tried, accepted = self.record.tried, self.record.accepted
        return KernelSearch(
            changes=self.best.changes,
            candidates=self.candidates,
            trace=tuple(self.trace),
            levers={name: (count, accepted[name]) for name, count in sorted(tried.items())},
        )

    def run(
        self,
        seconds: float,
        stopped: Callable[[], bool],
        report: Callable[[], None],
        *,
        tries_all_seeds: bool = False,
    ) -> None:
        trials, racing, started = self.trials, self.racing, time.monotonic()
        earlier, before, cards = self.trace[-1].seconds, racing.kernel_seconds, racing.cards.count
        rows_then, rested = 0, started

        def note() -> None:
            dots = (round(self.estimate * math.exp(gain), 4) for gain in trials.recent[:_DOTS])
            elapsed, best = round(earlier + time.monotonic() - started, 2), round(self.estimate, 5)
            self.trace.append(Point(seconds=elapsed, best=best, tried=tuple(dots)))
            trials.recent = []
            report()

        while not stopped():
            left = started + seconds - time.monotonic()
            if tries_all_seeds and trials.owes_seeds:
                left = _SECONDS_BETWEEN_POINTS
            if left <= 0 or trials.is_spent or racing.crashes >= _MAX_CRASHES:
                break
            trials.step(timeout=left)
            now = time.monotonic()
            due = min(racing.rows_in(_TRIALS_SECONDS), _TRIALS_PER_EDIT * len(trials.pool))
            is_due = trials.rows - rows_then >= max(due, len(trials.pool), 1) and now >= rested
            # A seed that won early would displace those that are still being made.
            if is_due and not trials.owes_seeds:
                timed = racing.kernel_seconds
                self._confirm(trials.wait_for)
                # Trials go on meanwhile, so a duel costs only the time in which no kernel ran.
                idle = time.monotonic() - now - (racing.kernel_seconds - timed) / cards
                rows_then, rested = trials.rows, now + idle / _DUEL_SHARE * (len(racing.cases) > 1)
            if now >= started - earlier + self.trace[-1].seconds + _SECONDS_BETWEEN_POINTS:
                note()
        trials.stop()
        self._confirm(wait)
        self.busy = (racing.kernel_seconds - before) / (cards * (time.monotonic() - started))
        note()

    def _confirm(self, wait_for: Wait) -> None:
        """What the fit favours was lucky too, so it must win on new launches."""
        pool, trials = self.trials.pool, self.trials
        if rows := pool.finalists():
            trials.spared = {number for row in rows for number in row}
            standings = self._duel(pool.deltas(rows), rows, wait_for)
            # One that stands alone has had few trials, and empties the pool if it wins.
            bars = {row: 0 if pool.edits[row[0]].reach else _CLEARLY for row in standings}
            if winners := {row: x for row, x in standings.items() if _wins(x, bars[row])}:
                row = max(winners, key=lambda row: winners[row].gain + pool.promise(row))
                self._adopt(row, winners[row], wait_for)
            trials.spared = set()
        pool.retire_veterans()

    def _duel(
        self, deltas: dict[int, Delta], rows: list[Row], wait_for: Wait
    ) -> dict[Row, Standing]:
        """The original runs too. An estimate that added up the winners' gains would run high."""
        pool, racing, best = self.trials.pool, self.racing, self.best
        undo = [(_ORIGINAL,)] if best.changes else []
        deltas = {**deltas, _ORIGINAL: Delta.between(best.cubin, racing.original)}

        def learn(flights: Flights, gains: Sequence[Times]) -> None:
            known = [n for n, row in enumerate(flights[0]) if set(row) <= pool.edits.keys()]
            pool.learn(
                [[flight[n] for n in known] for flight in flights], [x[known] for x in gains]
            )

        def goes_on(first: Mapping[Row, Standing]) -> bool:
            return any(first[row].gain > 0 for row in rows)

        standings = racing.duel(
            best.cubin, deltas, [*rows, *undo], goes_on=goes_on, wait_for=wait_for, learn=learn
        )
        if standings is None:
            return {}
        if undo and undo[0] in standings:
            self.estimate = math.exp(-standings.pop(undo[0]).gain)
        faulty = [row for row in rows if row not in standings]
        # A sound finalist clears its edits.
        suspects = {n for row in faulty for n in row} - {n for row in standings for n in row}
        pool.drop(suspects, for_good=True)
        pool.drop(row[0] for row, x in standings.items() if len(row) == 1 and x.slows_a_case)
        return {row: x for row, x in standings.items() if set(row) <= pool.edits.keys()}

    def _adopt(self, row: Row, standing: Standing, wait_for: Wait) -> None:
        pool, best = self.trials.pool, self.best
        edits = [pool.edits[number] for number in row]
        changes = [edit.change for edit in edits]
        order = self.workshop.order(Builder.build, (*best.changes, *changes))
        wait_for([order])
        entrant = order.result()
        is_as_timed = entrant and entrant.cubin == with_deltas(best.cubin, (x.delta for x in edits))
        if not entrant or not self._holds(entrant, bool(is_as_timed), wait_for):
            pool.drop(row)
            return
        self.record.fade()
        effects = [max(pool.effect(number), 1e-9) for number in row]
        for change, effect in zip(changes, effects, strict=True):
            self.record.accepted[change.lever] += 1
            self.record.credit[change.lever] += standing.gain * effect / sum(effects)
        self.estimate *= math.exp(standing.gain)
        self.trials.adopt(entrant, row if is_as_timed else None)

    def _holds(self, entrant: Entrant, is_as_timed: bool, wait_for: Wait) -> bool:
        def against(cubin: bytes, warm: bool) -> Standing | None:
            deltas = {0: Delta.between(cubin, entrant.cubin)}
            standings = self.racing.duel(cubin, deltas, [(0,)], warm=warm, wait_for=wait_for)
            return (standings or {}).get((0,))

        # Made one after another, edits may be mended in another way than each was alone.
        if not is_as_timed and not ((again := against(self.best.cubin, False)) and _wins(again)):
            return False
        # Loading ahead pays on a cold cache, and must not cost on a warm one.
        if entrant.loads_ahead:
            return bool((warm := against(self.racing.original, True)) and not warm.slows_a_case)
        return True


def _resumed(builder: Builder, changes: Sequence[Change]) -> Entrant:
    """An earlier release may have accepted a change that this one knows to be unsafe."""
    if best := builder.build(changes):
        return best
    best = Entrant((), builder.cubin.data)
    for change in changes:
        best = builder.build((*best.changes, change)) or best
    feedback.warn(
        f"{builder.baseline.listing.name}: the verifier refuses part of the saved search, which "
        f"goes on with {len(best.changes)} of its {len(changes)} changes"
    )
    return best


def _wins(standing: Standing, errors: float = 0) -> bool:
    """The fit has chosen it from other launches, and on far more than a duel has."""
    return standing.gain > errors * standing.error and not standing.slows_a_case
