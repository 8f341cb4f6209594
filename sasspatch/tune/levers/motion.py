"""Plans for changing the order of instructions. They are guesses, which the verifier then judges.

Instructions are named by their index, and a plan is a list of moves, up if negative.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile

from sasspatch.edit.draft import Draft
from sasspatch.flow.masks import REGISTERS
from sasspatch.hazards.order import obstacle
from sasspatch.hazards.pauses import awaited_mma_registers
from sasspatch.sass.units import Order

Plan = list[tuple[int, int]]

_MAX_ESCORT = 8
_SEARCHED = 48  # instructions on either side


def with_escort(draft: Draft, first: int, count: int, by: int) -> Plan:
    """Moves `count` neighbours past so many others, and takes along whatever is in their way."""
    schedule = draft.schedule
    block = schedule.flow.blocks[schedule.flow.block_of[first]]
    step = 1 if by > 0 else -1
    group = [first]
    passed: list[int] = []
    at = first + step
    while block.start <= at < block.end and len(passed) < abs(by):
        if schedule.prints[at].shape.order >= Order.SIGNAL:
            break
        in_the_way = any(obstacle(schedule.prints[at], schedule.prints[n]) for n in group)
        if not in_the_way and abs(at - first) >= count:
            passed.append(at)
        elif len(group) < count + _MAX_ESCORT:
            group.append(at)
        else:
            break
        at += step
    moves = ((n, step * sum((other - n) * step > 0 for other in passed)) for n in group[::-1])
    return [(n, places) for n, places in moves if places]


def passing_order(draft: Draft, outward: range, fits: Callable[[int], bool]) -> list[int]:
    """A new order, in which the arithmetic that fits and can has passed the first of these."""
    schedule, found = draft.schedule, []
    block = schedule.flow.blocks[schedule.flow.block_of[outward.start]]
    read = written = 0
    for index in takewhile(lambda n: block.start <= n < block.end, outward):
        mine = schedule.prints[index]
        if schedule.code[index].origin is None or (
            mine.shape.order is Order.WALL and not mine.is_pause
        ):
            break
        is_free = not (mine.touches & written | mine.writes & read) & REGISTERS
        if mine.shape.is_arithmetic and is_free and index != outward.start and fits(index):
            found.append(index)
            continue
        read, written = read | mine.reads, written | mine.writes
        if mine.is_pause:
            written |= schedule.touches[index] | awaited_mma_registers(schedule, index)
    run = range(outward.start, found[-1] + outward.step, outward.step) if found else ()
    return sorted(run, key=lambda n: n not in found)[:: outward.step]


def arrivals(draft: Draft, gap: int) -> Iterator[tuple[int, int]]:
    """The single moves that bring another instruction to stand straight after `gap`."""
    schedule = draft.schedule
    block = schedule.flow.blocks[schedule.flow.block_of[gap]]
    for index in range(max(block.start, gap - _SEARCHED), min(block.end, gap + _SEARCHED)):
        by = gap - index + (index > gap)
        if by and draft.reach(index, by)[0] == by:
            yield index, by


def shares_an_operand(draft: Draft, first: int, second: int) -> bool:
    """Whether the reuse cache could pass a register from one to the other."""
    mine, theirs = draft.schedule.prints[first], draft.schedule.prints[second]
    return any(mine.slot(slot) == theirs.slot(slot) for slot in mine.shape.slots)
