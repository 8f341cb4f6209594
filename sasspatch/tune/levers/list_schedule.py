"""A new order for a run of instructions, by list scheduling with priorities that vary at random."""

import random

from sasspatch.edit.draft import Draft
from sasspatch.flow.masks import REGISTERS
from sasspatch.hazards.order import obstacle
from sasspatch.sass.units import Order
from sasspatch.tune.levers.motion import shares_an_operand

_LONGEST = 128  # instructions; the dependences take time by its square
_ARITHMETIC_CYCLES = 5
_LOAD_CYCLES = (12, 24, 48, 200)  # a guess is drawn


def run_around(draft: Draft, index: int, length: int) -> range:
    """As much of its block as has no branch or synchronisation, up to this length."""
    schedule, length = draft.schedule, min(length, _LONGEST)
    block = schedule.flow.blocks[schedule.flow.block_of[index]]

    def is_free(n: int) -> bool:
        is_inside = block.start <= n < block.end and schedule.code[n].origin is not None
        return is_inside and schedule.prints[n].shape.order < Order.SIGNAL

    low, high = index, index + is_free(index)
    while low < high < low + length and (is_free(low - 1) or is_free(high)):
        low, high = low - is_free(low - 1), high + is_free(high)
    return range(low, high)


def scheduled(draft: Draft, run: range, draw: random.Random) -> list[int]:
    """Of the instructions that are ready, the one with the longest chain behind it goes next."""
    prints, load_cycles = draft.schedule.prints, draw.choice(_LOAD_CYCLES)
    later: dict[int, list[tuple[int, int]]] = {n: [] for n in run}  # with the cycles between
    awaited = dict.fromkeys(run, 0)
    for first in run:
        cycles = load_cycles if prints[first].shape.writes_late else _ARITHMETIC_CYCLES
        for second in range(first + 1, run.stop):
            if obstacle(prints[first], prints[second]):
                is_read = prints[first].writes & prints[second].reads & REGISTERS
                later[first].append((second, cycles if is_read else 1))
                awaited[second] += 1
    chain: dict[int, int] = {}
    for n in reversed(run):
        chain[n] = max((cycles + chain[other] for other, cycles in later[n]), default=0)
    # The compiler's order knows much that this does not, so it is kept to a varying degree.
    loyalty, for_reuse, for_another_pipe = (draw.choice((0, 0.3, 1, 4)) for _ in range(3))
    order: list[int] = []
    ready_at, ready, clock = dict.fromkeys(run, 0), [n for n in run if not awaited[n]], 0

    def merit(n: int) -> tuple[int, float]:
        bonus = 0.0
        if order:
            bonus += 4 * for_reuse * shares_an_operand(draft, order[-1], n)
            bonus += for_another_pipe * (prints[order[-1]].shape.pipe != prints[n].shape.pipe)
        return -max(ready_at[n], clock), chain[n] - loyalty * n + bonus

    while ready:
        ready.remove(chosen := max(ready, key=merit))
        order.append(chosen)
        issued = max(clock, ready_at[chosen])
        clock = issued + 1
        for other, cycles in later[chosen]:
            ready_at[other] = max(ready_at[other], issued + cycles)
            awaited[other] -= 1
            ready += [other] * (not awaited[other])
    return order
