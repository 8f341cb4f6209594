"""The first look at an edit, in a candidate of its own.

Most edits lose, and some lose much. Losses do not add up, so in company they would hide the small
gains of others. The noise here is that between two copies of the incumbent, which no edit affects.
"""

import math
from collections import deque
from collections.abc import Sequence, Set
from statistics import fmean
from typing import NamedTuple

from sasspatch.measure.heat import Row, Times

_FIRST_GAP, _LEAST_GAP, _GAPS = 0.003, 0.0001, 64
_NOISE_IN_A_GAP = math.sqrt(math.pi) / 2  # of the mean gap between two normal draws


class Look(NamedTuple):
    gain: float
    error: float  # the standard one


class Screen:
    def __init__(self) -> None:
        self._gaps = deque([_FIRST_GAP], _GAPS)

    def looks(self, flight: Sequence[Row], gains: Times, new: Set[int]) -> dict[int, Look]:
        """By number, for those of the `new` edits that have a row of this flight to themselves."""
        incumbents = gains[[not row for row in flight]].tolist()
        if len(incumbents) > 1:
            self._gaps.append(abs(incumbents[0] - incumbents[1]))
        noise = _NOISE_IN_A_GAP * max(fmean(self._gaps), _LEAST_GAP)
        seen: dict[int, list[float]] = {}
        for row, gain in zip(flight, (gains - fmean(incumbents)).tolist(), strict=True):
            if len(row) == 1 and row[0] in new:
                seen.setdefault(row[0], []).append(gain)
        return {
            number: Look(fmean(own), noise * math.sqrt(1 / len(own) + 1 / len(incumbents)))
            for number, own in seen.items()
        }
