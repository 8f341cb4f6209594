"""The edits that are on trial, and the candidates that are made of them."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from sasspatch.binary.delta import Delta
from sasspatch.measure.heat import Row, Times
from sasspatch.schema.search import Change
from sasspatch.tune.effects import EffectFit
from sasspatch.tune.levers.table import LEVERS
from sasspatch.tune.screening import Screen
from sasspatch.tune.workshop import Variation

_EDITS_IN_A_ROW = (4, 8, 16, 32, 64)
_LAST_TRIALS, _LAST_TRIALS_ALONE = 1500, 40  # after these, an edit must leave
_MOSTLY_LOSES = -0.25  # of its spread, as the compiler is mostly right
_LOSS = -1.5  # standard errors
_TURNOVER = 0.25  # of a full pool, for each heat
_REST = 6  # adoptions, after which an edit that has left may be tried again
_FINALISTS = (2.8, 2.0, 1.3)  # each has the edits whose gain is so many standard errors
_ALONE = 2  # finalists, of the edits that must stand alone
_PLAIN_GAIN = 0.01  # a candidate that shows so much is a finalist, whatever the fit makes of it
_LEAST_EFFECT = 0.00003
_SECOND_CHANCES = 8
_DOUBT = 0.3


def _hope(mean: Times, deviation: Times) -> Times:
    """About the expected gain of an edit that is adopted only if it does gain."""
    return np.asarray(0.58 * deviation * np.logaddexp(0, 1.7 * mean / deviation)) + 1e-12


class EditPool:
    """Edits are named by numbers, which are never used twice."""

    def __init__(self, seed: int, room: int) -> None:
        self.room = room
        self.edits: dict[int, Variation] = {}
        self.fit = EffectFit()
        self._clashes: dict[int, set[int]] = {}
        self._trials: Counter[int] = Counter()
        self._seen: dict[int, int] = {}  # with the number of adoptions at the time
        self._adoptions = 0
        self._barred: set[int] = set()
        self._screen = Screen()
        self._unscreened: dict[int, bool] = {}  # whether each is urgent; some may have left
        self._being_screened: set[int] = set()
        self._champion: tuple[float, Row] = _PLAIN_GAIN, ()  # the fastest since the last duel
        self._past_finalists: set[Row] = set()
        self._hunches: list[tuple[Change, float]] = []  # gains on the last incumbent
        self._numbers = itertools.count()
        self._draw = np.random.default_rng(seed)

    def __len__(self) -> int:
        return len(self.edits)

    def admit(
        self, variations: Iterable[Variation], *, are_urgent: bool = False
    ) -> dict[int, Variation]:
        """Returns those that have not been tried."""
        new = {}
        for variation in variations:
            if (key := hash(variation.delta)) not in self._seen and key not in self._barred:
                self._seen[key] = self._adoptions
                number = next(self._numbers)
                self._clashes[number] = {n for n, x in self.edits.items() if variation.meets(x)}
                for other in self._clashes[number]:
                    self._clashes[other].add(number)
                self.edits[number] = new[number] = variation
        self.fit.add({number: self._prior(x.change) for number, x in new.items()})
        self._unscreened |= dict.fromkeys(new, are_urgent)
        return new

    def is_unscreened(self, number: int) -> bool:
        return number in self._unscreened and number in self.edits

    def _prior(self, change: Change) -> tuple[float, float]:
        for earlier, gain in reversed(self._hunches):
            if earlier == change:
                return gain, gain / 2
        spread = LEVERS[change.lever].spread
        return _MOSTLY_LOSES * spread, spread

    def forget(self, rest: int = 0) -> None:
        """Lets edits be tried again that came so many adoptions ago, and have left."""
        here = {hash(variation.delta) for variation in self.edits.values()}
        self._seen = {
            key: at for key, at in self._seen.items() if key in here or at > self._adoptions - rest
        }

    def drop(self, numbers: Iterable[int], *, for_good: bool = False) -> None:
        for number in set(numbers) & self.edits.keys():
            variation = self.edits.pop(number)
            self._barred |= {hash(variation.delta)} if for_good else set()
            del self._trials[number]
            for other in self._clashes.pop(number):
                self._clashes[other].discard(number)

    def adopt(self, row: Row) -> list[Change]:
        """The edits that these do not meet are as valid for the new incumbent as they were.

        With no row, none is. Returns the most promising of those that leave.
        """
        stale = set().union(*(self._clashes[n] for n in row)) if row else set(self.edits)
        hopeful = sorted((n for n in stale if self.promise((n,)) > 0), key=self.effect)
        hopeful = [number for number in hopeful if number not in row][-_SECOND_CHANCES:]
        # One that stands alone meets every other only as a matter of form, so its gain may hold.
        alone = [n for n in hopeful if not self.edits[n].reach and row and self.edits[row[0]].reach]
        self._hunches = [(self.edits[number].change, self.effect(number)) for number in alone]
        changes = [self.edits[number].change for number in hopeful]
        # They leave untested on the new code, so they may come again.
        for number in stale:
            self._seen.pop(hash(self.edits[number].delta), None)
        self.drop(stale.union(row))
        self._adoptions += 1
        self.forget(_REST)
        self.fit.doubt(_DOUBT)
        return changes

    def deltas(self, rows: Iterable[Row]) -> dict[int, Delta]:
        return {number: self.edits[number].delta for row in rows for number in row}

    def effect(self, number: int) -> float:
        return float(self.fit.mean[self.fit.column[number]])

    def promise(self, row: Row) -> float:
        """Its gain by the fit, less what may be the luck for which its edits were chosen."""
        columns = [self.fit.column[number] for number in row]
        return float((self.fit.mean - self.fit.deviation)[columns].sum())

    def rows(self, count: int) -> list[Row]:
        """First looks at new edits take up to half, or more if few others are on trial."""
        most = count - min(count // 2, len(self.edits.keys() - self._unscreened.keys()))
        first = sorted(self._waiting(), key=lambda n: (not self._unscreened[n], n))[:most]
        self._being_screened.update(first)
        return [(n,) for n in first] + self._drawn_rows(count - len(first))

    def _waiting(self) -> set[int]:
        return (self._unscreened.keys() & self.edits.keys()) - self._being_screened

    def _drawn_rows(self, count: int) -> list[Row]:
        """An edit is drawn more often if it may well gain, and if little is known of it."""
        numbers, mean, deviation = self._estimates()
        chance = np.sqrt(np.minimum(_hope(np.minimum(mean, deviation), deviation), 0.01))
        if (is_screened := ~np.isin(numbers, list(self._unscreened))).any():
            numbers, chance = numbers[is_screened], chance[is_screened]
        # The first few of each line are a draw without replacement.
        keys = self._draw.exponential(size=(count, len(numbers))) / chance
        drawn = numbers[keys.argsort(axis=1)[:, : 3 * max(_EDITS_IN_A_ROW)]].tolist()
        # With all or nearly all of a small pool in each row, none could be told from another.
        most = max(1, is_screened.sum() // 2)
        sizes = np.minimum(self._draw.choice(_EDITS_IN_A_ROW, count), most)
        return self._together(drawn, sizes.tolist())

    def learn(self, flights: Sequence[Sequence[Row]], gains: Sequence[Times]) -> None:
        """Each flight begins with the incumbent, and holds it twice if it has first looks."""
        later_rows, later_gains = [], []
        for flight, own in zip(flights, gains, strict=True):
            looks = self._screen.looks(flight, own, self._unscreened.keys())
            for number, look in looks.items():
                self.fit.start_from(number, *look)
                del self._unscreened[number]
            later = [n for n, row in enumerate(flight) if len(row) != 1 or row[0] not in looks]
            later_rows.append([flight[n] for n in later])
            later_gains.append(own[later])
            self._trials.update(n for row in flight for n in row if n in self.edits)
            self._note_champion(flight, own)
        self.fit.observe(later_rows, later_gains)

    def _note_champion(self, flight: Sequence[Row], gains: Times) -> None:
        level = max(gains[0], np.median(gains))  # the incumbent may have been unlucky
        for row, gain in zip(flight, gains - level, strict=True):
            if row not in self._past_finalists and gain > self._champion[0]:
                self._champion = gain, row

    def retire(self, spared: Collection[int], in_flight: Collection[int]) -> None:
        """Those that are still `in_flight` stay in the fit until their times have come."""
        numbers, mean, deviation = self._estimates()
        may_go = ~np.isin(numbers, [*spared, *self._champion[1], *self._unscreened])
        self.drop(numbers[may_go & (mean < _LOSS * deviation)].tolist())
        # A slow kernel has a long queue, which must not crowd out what it has timed.
        waiting = len(self._waiting())
        for number in numbers[may_go][np.argsort(_hope(mean, deviation)[may_go])].tolist():
            if len(self) - waiting <= (1 - _TURNOVER) * self.room:
                break
            self.drop([number])
        self.fit.keep(self.edits.keys() | in_flight)
        self._unscreened = {n: x for n, x in self._unscreened.items() if n in self.fit.column}
        self._being_screened.intersection_update(in_flight)  # a heat may have been lost

    def retire_veterans(self) -> None:
        """After a duel, those that have had every chance to win one."""
        self.drop(
            [number for number in self.edits if self._trials[number] >= self._last_trials(number)]
        )

    def finalists(self) -> list[Row]:
        """The most promising sets of edits, from the surest to the boldest."""
        numbers, mean, deviation = self._estimates()
        best_first = np.argsort(deviation - mean)
        numbers, mean, score = numbers[best_first], mean[best_first], (mean / deviation)[best_first]
        is_alone = np.array([not self.edits[number].reach for number in numbers.tolist()], bool)
        gains = mean > _LEAST_EFFECT
        lines = (numbers[gains & ~is_alone & (score > least)].tolist() for least in _FINALISTS)
        rows = self._together(lines, itertools.repeat(len(numbers)))
        alone = numbers[gains & is_alone & (score > _FINALISTS[-1])].tolist()
        rows += ((number,) for number in alone[:_ALONE])
        (_, champion), self._champion = self._champion, (_PLAIN_GAIN, ())
        rows += [champion] * (set(champion) <= self.edits.keys())
        self._past_finalists.update(rows)
        return [*dict.fromkeys(filter(None, rows))]

    def _last_trials(self, number: int) -> int:
        return _LAST_TRIALS if self.edits[number].reach else _LAST_TRIALS_ALONE

    def _estimates(self) -> tuple[np.ndarray[tuple[int], np.dtype[np.int64]], Times, Times]:
        columns = [self.fit.column[number] for number in self.edits]
        numbers = np.fromiter(self.edits, np.int64)
        return numbers, self.fit.mean[columns], self.fit.deviation[columns]

    def _together(self, lines: Iterable[Sequence[int]], sizes: Iterable[int]) -> list[Row]:
        """Of each line, so many edits: each in turn, unless it meets an earlier one."""
        bit = {number: 1 << n for n, number in enumerate(self.edits)}
        clashes = {n: sum(map(bit.__getitem__, others)) for n, others in self._clashes.items()}
        rows = []
        for line, size in zip(lines, sizes, strict=False):
            row, taken = [], 0
            for number in line:
                if not clashes[number] & taken:
                    row.append(number)
                    taken |= bit[number]
                    if len(row) == size:
                        break
            rows.append(tuple(sorted(row)))
        return rows
