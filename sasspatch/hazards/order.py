"""Which instructions may change places."""

from collections.abc import Iterator, Sequence

from sasspatch.flow.masks import REGISTERS
from sasspatch.hazards.footprint import Footprint
from sasspatch.sass.units import Order, may_alias

DEPENDENT = "one depends on the other"


def obstacle(first: Footprint, second: Footprint) -> str | None:
    """Why two neighbours must keep their order. pauses.py makes one exception."""
    for shape in (first.shape, second.shape):
        if not shape.understood:
            return f"{shape.form} is not understood"
        if shape.order is Order.WALL:
            return f"{shape.form} synchronises or branches"
    low, high = sorted((first.shape, second.shape), key=lambda shape: shape.order)
    if high.order and low.is_fence:
        return "a NOP may be a fence, an acquire or __syncwarp()"
    if low.order and high.order is Order.SIGNAL:
        return f"{high.form} synchronises"
    if low.order and (high.order is Order.STRONG or may_alias(low.form, high.form)):
        return "their memory may alias"
    if (first.writes & second.touches | first.reads & second.writes) & REGISTERS:
        return DEPENDENT
    if all("SP" in each.shape.form.split(".") for each in (first, second)):
        return "sparse MMAs may reuse their metadata, by a flag that is not followed"
    return None


def inversions(ranks: Sequence[int | None]) -> Iterator[tuple[int, int]]:
    """The pairs of positions whose ranks are out of order, in time that grows with their number."""
    ordered: list[tuple[int, int]] = []
    for position, rank in enumerate(ranks):
        if rank is None:
            continue
        if not ordered or ordered[-1][0] < rank:
            ordered.append((rank, position))
        else:
            place = len(ordered)
            while place and ordered[place - 1][0] > rank:
                place -= 1
                yield ordered[place][1], position
            ordered.insert(place, (rank, position))
