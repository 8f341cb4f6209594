"""Racing candidates for one kernel on its cases."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from sasspatch.binary.delta import Delta
from sasspatch.errors import InputError, RefusedError
from sasspatch.gpu.worker import WorkerStoppedError
from sasspatch.measure.cards import CardLostError, Cards
from sasspatch.measure.heat import FinalRace, FinalTimes, Heat, HeatResult, Row, Times
from sasspatch.measure.modes import steadied, stretches
from sasspatch.measure.results import SpeedResult
from sasspatch.measure.statistics import judge_speed
from sasspatch.stages.stage import StageSpec
from sasspatch.tune.effects import row_gains

Flights = Sequence[Sequence[Row]]
Wait = Callable[[Sequence[Future[Any]]], object]

_LOAD_WORTH_SECONDS = 0.0011  # a candidate is timed for so long, so that loading it costs little
_QUICK_SECONDS = 0.03
_ROUNDS = range(3, 9)
_LONGEST_QUEUED_US = 5000
_LOOKS_FOR_MODES = 32
_HEEDS_THE_CACHE = 0.95  # of its time, without a flush
FLIGHT = 16  # rows
_DUEL_FLIGHTS = 24
_DUEL_SECONDS = 1.5  # a slow kernel gets fewer flights
_LEAST_FLIGHTS = 6  # on each case
_SURE = 2.5  # standard errors
_OFTEN_SLOW = 3.5


@dataclass(frozen=True)
class Standing:
    """Against the incumbent. Gains are logs of ratios of speeds."""

    gain: float
    error: float  # the standard one
    slows_a_case: bool = False


@dataclass(frozen=True)
class Final:
    cases: tuple[SpeedResult, ...]
    overall: SpeedResult  # of the geometric mean over the cases
    tolerance: float | None  # if the original differs from itself


@dataclass
class Racing:
    original: bytes
    cases: Sequence[StageSpec]
    cards: Cards
    turn: int = 0  # the case that ran last, as a change of case may be slow
    crashes: int = 0
    stops: Counter[str] = field(default_factory=Counter)  # by reason; one edit may cause several
    wrong: int = 0  # candidates that the checker accepted and whose results differ
    lost: int = 0  # heats, with their worker
    kernel_seconds: float = 0.0  # that timed launches took
    microseconds: dict[int, float] = field(default_factory=dict)  # of the original, by case
    # By case: the seconds for a launch, which in a workload are mostly the host's, and the rounds.
    _paces: dict[int, tuple[float, int]] = field(default_factory=dict)
    _unflushed: set[int] = field(default_factory=set)  # cases that take as long either way

    def warm_up(self, slim: bytes) -> bool:
        """Starts the workers. From now on `slim` stands for the original, if it does the same."""
        for turn, case in reversed(list(enumerate(self.cases))):
            try:
                self._learn_time(turn, case)
            except WorkerStoppedError as stop:
                raise InputError(f"case {case.name}: the original does not run: {stop}") from None
        if slim != self.original:
            try:
                if self.cards.run(Heat(self.cases[0], self.original, slim, {}, (), 0, ((),))).wrong:
                    return False
            except (InputError, WorkerStoppedError):
                return False
        self.original = slim
        return True

    def _learn_time(self, turn: int, case: StageSpec) -> None:
        heat = Heat(case, self.original, self.original, {}, (((),),), _ROUNDS[0])
        result = self.cards.run(heat)
        self.microseconds[turn] = float(result.times[0].min())
        if result.seconds < _QUICK_SECONDS * heat.rounds:
            heat = replace(heat, rounds=_LOOKS_FOR_MODES, queued=self._is_queued(turn))
            result = self.cards.run(heat)
            hasty = self.cards.run(replace(heat, flushes=False)) if heat.queued else result
            is_alike = np.median(hasty.times) > _HEEDS_THE_CACHE * np.median(result.times)
            if is_alike and hasty.seconds < result.seconds:
                self._unflushed.add(turn)
                result = hasty
        pace = max(result.seconds / heat.rounds, self.microseconds[turn] / 1e6)
        rounds = min(max(math.ceil(_LOAD_WORTH_SECONDS / pace), _ROUNDS[0]), _ROUNDS[-1])
        # With two modes, nearly every candidate must show the fast one.
        self._paces[turn] = (
            pace,
            _ROUNDS[-1] if steadied(result.times[0][:, 0].tolist())[1] else rounds,
        )

    def _is_queued(self, turn: int) -> bool:
        return self.microseconds[turn] < _LONGEST_QUEUED_US

    @property
    def trials_need_flush(self) -> bool:
        """It takes a fifth as long as a kernel of 150 µs. Duels always have it."""
        return self.turn not in self._unflushed

    def rows_in(self, seconds: float) -> float:
        """How many candidates a card can time."""
        return seconds / math.prod(self._paces[self.turn])

    def heat(
        self,
        incumbent: bytes,
        deltas: Mapping[int, Delta],
        flights: Flights,
        checked: Sequence[Row],
    ) -> Heat:
        return Heat(
            case=self.cases[self.turn],
            original=self.original,
            incumbent=incumbent,
            deltas=deltas,
            flights=tuple(map(tuple, flights)),
            rounds=self._paces[self.turn][1],
            checked=tuple(checked),
            queued=self._is_queued(self.turn),
        )

    def result(self, future: Future[HeatResult]) -> HeatResult | None:
        """None if the heat was lost with its worker. Raises WorkerStoppedError."""
        try:
            result = future.result()
        except CardLostError:
            self.lost += 1
            return None
        except WorkerStoppedError as stop:
            self.stops[stop.described] += 1
            raise
        self.kernel_seconds += sum(float(times.sum()) for times in result.times) / 1e6
        return result

    def duel(
        self,
        incumbent: bytes,
        deltas: Mapping[int, Delta],
        rows: Sequence[Row],
        *,
        warm: bool = False,
        goes_on: Callable[[Mapping[Row, Standing]], bool] = bool,
        wait_for: Wait = wait,
        learn: Callable[[Flights, Sequence[Times]], None] = lambda *_: None,
    ) -> dict[Row, Standing] | None:
        """A few rows on every case, loaded afresh many times. None if a worker was lost.

        Those that give other results or crash are left out. The other cases are raced only if
        `goes_on` says so of the first.
        """
        by_case: list[dict[Row, Standing]] = []
        while rows and len(by_case) < len(self.cases):
            if by_case:
                if not goes_on(by_case[0]):
                    break
                self.turn = (self.turn + 1) % len(self.cases)
            flight = ((), *rows)
            try:
                results = self._spread(
                    replace(self.heat(incumbent, deltas, [flight], rows), warm=warm), wait_for
                )
            except WorkerStoppedError:
                self.crashes += 1
                return {}
            if results is None:
                return None
            whole = [each for result in results for each in result.times]
            times = [part for x in whole for part in np.hsplit(x, x.shape[1] // len(flight))]
            gains = [part for x in whole for part in row_gains(x).reshape(-1, len(flight))]
            wrong = {row for result in results for row in result.wrong}
            self.wrong += len(wrong)
            if not wrong:
                learn([flight] * len(gains), gains)
            by_case.append({row: _standing(times, gains, n) for n, row in enumerate(rows, 1)})
            rows = [row for row in rows if row not in wrong]
        return {row: _overall([case[row] for case in by_case]) for row in rows}

    def _spread(self, one: Heat, wait_for: Wait) -> list[HeatResult] | None:
        """Many copies of a flight, shared among the cards."""
        affordable = self.rows_in(_DUEL_SECONDS) / len(one.flights[0])
        count = max(_LEAST_FLIGHTS, round(min(_DUEL_FLIGHTS, affordable) / len(self.cases)))
        # Some go together, since what a round shares shows better among many rows.
        together = stretches(range(count), -(-count // max(1, FLIGHT // len(one.flights[0]))))
        shares = stretches([one.flights[0] * len(x) for x in together], self.cards.count or 1)
        heats = [
            replace(one, flights=tuple(share), checked=one.checked * (not n))
            for n, share in enumerate(shares)
        ]
        futures = [self.cards.submit(heat) for heat in heats]
        wait_for(futures)
        results = [result for result in map(self.result, futures) if result]
        return results if len(results) == len(futures) else None

    def final(self, original: bytes, winner: bytes, seconds: float, *, warm: bool = False) -> Final:
        """The figure that is reported: of whole cubins, on inputs that the search never saw."""
        timings: list[FinalTimes] = []
        for case in self.cases:
            try:
                timings.append(self.cards.run(FinalRace(case, original, winner, seconds, warm)))
            except WorkerStoppedError as stop:
                raise RefusedError(f"case {case.name}: the winner did not run: {stop}") from None
            if not timings[-1].agrees:
                raise RefusedError(f"case {case.name}: on new inputs, the winner's results differ")
        sides = [(each.original, each.control, each.winner) for each in timings]
        steady = [steadied(*each)[0] for each in sides]
        overall = judge_speed(*(_pooled(times) for times in zip(*steady, strict=True)))
        tolerance = max((each.tolerance or 0 for each in timings), default=0) or None
        return Final(tuple(judge_speed(*each) for each in sides), overall, tolerance)


def _mean_and_error(values: Times) -> tuple[float, float]:
    """With the extremes pulled in, which a stray flight would otherwise decide."""
    pulled = np.clip(values, *np.quantile(values, (0.1, 0.9)))
    return float(pulled.mean()), float(pulled.std(ddof=1) / (0.8 * math.sqrt(len(values))))


def _standing(times: Sequence[Times], gains: Sequence[Times], row: int) -> Standing:
    gain, error = _mean_and_error(np.array([each[row] - each[0] for each in gains]))
    # Gains are of the fast mode, which says nothing of how often a launch is in the other.
    means = np.array([np.log(each[:, 0].sum() / each[:, row].sum()) for each in times])
    on_the_whole, its_error = _mean_and_error(means)
    slows = gain + _SURE * error < 0 or on_the_whole + _OFTEN_SLOW * its_error < 0
    return Standing(gain, error, slows)


def _overall(cases: Sequence[Standing]) -> Standing:
    gain, error = sum(x.gain for x in cases), math.hypot(*(x.error for x in cases))
    return Standing(gain / len(cases), error / len(cases), any(x.slows_a_case for x in cases))


def _pooled(by_case: Sequence[Sequence[float]]) -> list[float]:
    """The geometric mean over the cases, for as many stretches as the shortest has rounds."""
    count = min(map(len, by_case))
    parts = ([median(part) for part in stretches(times, count)] for times in by_case)
    return [geometric_mean(times) for times in zip(*parts, strict=True)]
