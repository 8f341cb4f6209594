"""What each edit gains, fitted from all the candidates that held it.

A candidate's gain is taken to be the sum of its edits' effects, its flight's own level, and noise
with heavy tails. A Kalman filter keeps the joint estimate, so an edit can join or leave at any time
and what its candidates said of the others stays.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from sasspatch.measure.heat import Row, Times

_FIRST_NOISE, _LEAST_NOISE = 0.003, 0.0001
_LEVEL = 100  # a flight's level is unknown, by this many times the noise
_FREEDOM = 4  # of Student's t
_MEDIAN_DEVIATION = 0.6745
_PASSES = 3
_FAR_OFF = 3  # standard errors
_FLUKE = 0.3  # of a gain that has been seen once
_FAST_MODE = 8  # times the typical gap between a candidate's two fastest launches


def row_gains(times: Times) -> Times:
    """For each row of a flight, minus the log of its time, less some level that all share.

    What a whole round shares is taken out, such as the clock's drift and the cost of first
    launches. Then only launches near a row's fastest count, so that a slower mode does not.
    """
    logs = np.log(np.maximum(times, 1e-3))
    level = np.sort(logs - logs.min(axis=0), axis=1)[:, [(logs.shape[1] - 1) // 4]]
    for _ in range(_PASSES):
        levelled = logs - level
        ordered = np.sort(levelled, axis=0)
        band = _FAST_MODE * np.median(ordered[min(1, len(logs) - 1)] - ordered[0])
        is_fast = levelled - ordered[0] <= band
        own = (levelled * is_fast).sum(axis=0) / is_fast.sum(axis=0)
        errors = ((levelled - own) * is_fast).sum(axis=1, keepdims=True)
        level += errors / np.maximum(is_fast.sum(axis=1, keepdims=True), 1)
    return np.asarray(-own)


class EffectFit:
    def __init__(self) -> None:
        self.column: dict[int, int] = {}  # by the edit's number
        self.mean, self._covariance = np.zeros(0), np.zeros((0, 0))
        self.noise = _FIRST_NOISE

    @property
    def deviation(self) -> Times:
        return np.asarray(np.sqrt(np.maximum(self._covariance.diagonal(), 1e-12)))

    def add(self, priors: Mapping[int, tuple[float, float]]) -> None:
        """For each edit, the mean and the deviation of what is expected of it."""
        known = len(self.column)
        self.column |= {number: n for n, number in enumerate(priors, known)}
        self.mean = np.append(self.mean, [mean for mean, _ in priors.values()])
        deviations = [deviation for _, deviation in priors.values()]
        covariance = np.diag(np.square([*np.zeros(known), *deviations]))
        covariance[:known, :known] = self._covariance
        self._covariance = covariance

    def keep(self, numbers: Collection[int]) -> None:
        kept = {number: n for number, n in self.column.items() if number in numbers}
        columns = list(kept.values())
        self.mean, self._covariance = self.mean[columns], self._covariance[np.ix_(columns, columns)]
        self.column = {number: n for n, number in enumerate(kept)}

    def doubt(self, share: float) -> None:
        """After the incumbent has changed, each effect may have too, by this share of itself."""
        self._covariance += np.diag(np.square(share * self.mean))

    def start_from(self, number: int, gain: float, error: float) -> None:
        """Its first look. If that is far off, it may do that much, whatever was expected."""
        n = self.column[number]
        surprise = gain - self.mean[n]
        variance = max(self._covariance[n, n], surprise**2 - (_FAR_OFF * error) ** 2)
        weight = variance / (variance + error**2)
        self.mean[n] += weight * surprise
        # One launch can be a fluke, which later ones must be able to outweigh.
        self._covariance[n, n] = (1 - weight) * variance + (_FLUKE * max(self.mean[n], 0)) ** 2

    def observe(self, flights: Sequence[Sequence[Row]], gains: Sequence[Times]) -> None:
        rows = [row for flight in flights for row in flight]
        design = np.zeros((len(rows), len(self.column)))
        for n, row in enumerate(rows):
            design[n, [self.column[number] for number in row]] = 1
        flight_of = np.repeat(np.arange(len(flights)), [len(flight) for flight in flights])
        surprise = np.concatenate(gains) - design @ self.mean
        surprise -= np.array([np.median(surprise[flight_of == n]) for n in range(len(flights))])[
            flight_of
        ]
        shared = design @ self._covariance
        expected = shared @ design.T + (_LEVEL * self.noise) ** 2 * (
            flight_of[:, None] == flight_of
        )
        inverse = np.linalg.inv(expected + self.noise**2 * np.eye(len(rows)))
        # How far each row lies from what all the others predict for it.
        errors = inverse @ surprise / np.sqrt(inverse.diagonal())
        excess = max(float(np.median(abs(errors))) / _MEDIAN_DEVIATION, 0.25)
        self.noise = max(_LEAST_NOISE, self.noise * excess ** min(0.7, len(rows) / 100))
        trust = np.minimum(1, (_FREEDOM + 1) / (_FREEDOM + (errors / excess) ** 2))
        gain = np.linalg.solve(expected + np.diag(self.noise**2 / trust), shared).T
        self.mean += gain @ surprise
        self._covariance -= gain @ shared
        self._covariance = (self._covariance + self._covariance.T) / 2
