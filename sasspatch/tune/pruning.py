"""Dropping the changes that a winner is as fast without, and learning what each lever is worth."""

import math
from collections.abc import Collection, Sequence

from sasspatch.binary.delta import Delta
from sasspatch.measure.heat import Row
from sasspatch.measure.results import Interval
from sasspatch.tune.racing import Racing, Standing
from sasspatch.tune.workshop import Builder, Entrant, Workshop

_HARMLESS_LOSS = 0.0003
_ONE_BY_ONE = 12  # with more changes than this, they are tried only a lever at a time
_STANDARD_ERRORS = 2  # for a 95% interval

_Trial = tuple[Entrant, Standing]


def pruned(
    best: Entrant, workshop: Workshop, racing: Racing
) -> tuple[Entrant, dict[str, Interval]]:
    """Also gives, for each lever, the speed of `best` over that of it without the lever."""
    levers = [change.lever for change in best.changes]
    groups = {name: [n for n, x in enumerate(levers) if x == name] for name in sorted(set(levers))}
    trials = _without(best, list(groups.values()), workshop, racing)
    worth = {name: _loss(trial[1]) for name, trial in zip(groups, trials, strict=True) if trial}
    parts = list(groups.values())
    if len(groups) < len(levers) <= _ONE_BY_ONE:
        parts = [[n] for n in range(len(levers))]
        trials = _without(best, parts, workshop, racing)
    gains = {n: trial[1].gain for n, trial in enumerate(trials) if trial and _is_harmless(trial[1])}
    idle = sorted(gains, key=lambda n: -gains[n])
    # Each may be idle only because another does its work, so they are tried together.
    sizes = {-(-len(idle) // share) for share in (1, 2, 4)} - {0}
    drops = [[position for n in idle[:size] for position in parts[n]] for size in sizes]
    options = filter(None, _without(best, drops, workshop, racing))
    harmless = [entrant for entrant, standing in options if _is_harmless(standing)]
    return min(harmless, key=lambda entrant: len(entrant.changes), default=best), worth


def _is_harmless(standing: Standing) -> bool:
    return standing.gain >= -_HARMLESS_LOSS and not standing.slows_a_case


def _loss(standing: Standing) -> Interval:
    margin = _STANDARD_ERRORS * standing.error
    return Interval(*(math.exp(-standing.gain + offset) for offset in (0, -margin, margin)))


def _without(
    best: Entrant, drops: Sequence[Collection[int]], workshop: Workshop, racing: Racing
) -> list[_Trial | None]:
    kept = ([x for n, x in enumerate(best.changes) if n not in drop] for drop in drops)
    entrants = [order.result() for order in [workshop.order(Builder.build, x) for x in kept]]
    deltas = {n: Delta.between(best.cubin, x.cubin) for n, x in enumerate(entrants) if x}
    others = [(n,) for n, x in enumerate(entrants) if x and x.cubin != best.cubin]
    standings: dict[Row, Standing] = {(n,): Standing(0, 0) for n in deltas if (n,) not in others}
    standings |= racing.duel(best.cubin, deltas, others) or {}
    return [(x, standings[n,]) if x and (n,) in standings else None for n, x in enumerate(entrants)]
