"""The walls that arithmetic may pass, as it does in ptxas's own schedules.

A pause waits for other warps or for asynchronous work, and leaves the same threads active. So it
matters to arithmetic only through registers. What it awaits is followed by the checker, and what
`WARPGROUP.ARRIVE` orders counts among the registers that it touches.

A pause may also be what keeps a doubt harmless. So what has passed one may keep no doubt.
"""

from bisect import bisect
from collections.abc import Sequence

from sasspatch.flow.masks import GENERAL, REGISTERS
from sasspatch.hazards.footprint import Footprint
from sasspatch.hazards.order import inversions, obstacle
from sasspatch.hazards.schedule import Schedule


def obstacle_to_passing(schedule: Schedule, mine: Footprint, index: int) -> str | None:
    """`obstacle`, but that arithmetic may pass the pause at this index."""
    theirs = schedule.prints[index]
    if not (mine.shape.is_arithmetic and theirs.is_pause):
        return obstacle(mine, theirs)
    if mine.touches & schedule.touches[index] & REGISTERS:
        return f"{theirs.shape.form} orders its registers"
    return None


def obstacle_between(schedule: Schedule, first: int, second: int) -> str | None:
    if schedule.prints[first].is_pause:
        first, second = second, first
    return obstacle_to_passing(schedule, schedule.prints[first], second)


def obstacle_to_order(schedule: Schedule, order: Sequence[int]) -> str | None:
    """Why the instructions at these indices cannot come in this order."""
    for first, second in inversions(order):
        if reason := obstacle_between(schedule, order[first], order[second]):
            return reason
    return None


def awaited_mma_registers(schedule: Schedule, index: int) -> int:
    """If this waits for warpgroup MMAs, a guess at their registers: those since the last wait."""
    prints, registers = schedule.prints, 0
    if prints[index].shape.form == "WARPGROUP.DEPBAR":
        for earlier in reversed(prints[:index]):
            if earlier.shape.form == "WARPGROUP.DEPBAR" and registers:
                break
            registers |= earlier.touches if earlier.shape.is_warpgroup_mma else 0
    return registers & GENERAL


def has_passed_a_pause(schedule: Schedule, index: int) -> bool:
    """Pauses keep their own order, so the nearest on each side tell."""
    code, pauses = schedule.code, schedule.pauses
    place = bisect(pauses, index)
    near = (*pauses[max(place - 1, 0) : place], index, *pauses[place : place + 1])
    origins = [origin for n in near if (origin := code[n].origin) is not None]
    return origins != sorted(origins)
