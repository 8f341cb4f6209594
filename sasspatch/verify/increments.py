"""Judging one more edit to code that `judge` has accepted, by looking only where it can reach.

This is for the search's trials. Whatever it keeps goes through `judge` whole.
"""

from sasspatch.errors import RefusedError
from sasspatch.flow.masks import mask_of
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.comparison import Comparison
from sasspatch.hazards.pauses import obstacle_to_order
from sasspatch.hazards.reach import Reach
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.word import CONTROL
from sasspatch.verify.classes import risks


def judge_increment(accepted: Comparison, after: Listing) -> Reach | None:
    """None if it must be judged whole. Raises RefusedError if it is not allowed."""
    schedule = accepted.schedule
    old, new = schedule.code, after.instructions
    if len(old) != len(new) or after.labels != schedule.program.listing.labels:
        return None
    changes = {n: x for n, x in enumerate(new) if x is not old[n] and x != old[n]}
    # Inserted instructions have no origin, and those that read alike keep their order.
    sources: dict[object, list[int]] = {}
    for n in changes:
        sources.setdefault(_but_for_control(old[n]), []).append(n)
    came_from = {}
    for n, x in changes.items():
        if not (alike := sources.get(_but_for_control(x))):
            return None
        came_from[n] = alike.pop(0)
        if reason := x.control.illegal_because:
            raise RefusedError(reason)
    places = mask_of(changes)
    if moved := [sorted(pair) for pair in came_from.items() if pair[0] != pair[1]]:
        if any(schedule.flow.block_of[low] != schedule.flow.block_of[high] for low, high in moved):
            return None
        passed = {n for low, high in moved for n in range(low, high + 1)}
        places |= mask_of(passed)
        # New code has proofs that go by position, and line tables go by the code around it.
        if any(_is_new(accepted.baseline, old[n]) for n in passed):
            return None
        ranks = [came_from.get(n, n) for n in range(min(changes), max(changes) + 1)]
        if reason := obstacle_to_order(schedule, ranks):
            raise RefusedError(reason)
    elif all(risks(old[n].control, x.control) in ([], ["hold"]) for n, x in changes.items()):
        return Reach(places)
    comparison = accepted.changed(changes)
    if comparison.added:
        raise RefusedError(f"it adds a hazard: {comparison.added[0].kind}")
    return Reach.of(accepted, comparison, places, list(changes))


def _but_for_control(x: SassInstruction) -> object:
    return x.origin, x.syntax, x.word & ~CONTROL.mask


def _is_new(baseline: Baseline, x: SassInstruction) -> bool:
    """It was inserted, or is a load that has gained a guard by being issued early."""
    return x.origin is None or x.syntax.guard != baseline.listing.at(x.origin).syntax.guard
