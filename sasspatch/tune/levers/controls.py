"""The levers that change only control fields."""

from collections.abc import Iterable, Sequence

from sasspatch.flow.masks import mask_of
from sasspatch.hazards.banks import is_conflict
from sasspatch.hazards.reuse import EVEN, ODD
from sasspatch.sass.control import HOLD_STALLS
from sasspatch.sass.effects import effects
from sasspatch.schema.search import Change
from sasspatch.tune.levers.picker import Picker
from sasspatch.tune.sites import YieldRun

_PERIODS = (0, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)  # 0: no yield at all
_STALLS_INSTEAD = 0.15  # of patterns. A longer stall lets another warp in too, and keeps the reuse.


class ControlLevers(Picker):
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
        read = mask_of(effects(self.code[min(index, len(self.code) - 1)].syntax).reads)
        return is_conflict(read & EVEN, read & ODD)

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
