"""Moving arithmetic out of its block, to the end of every block that leads there.

At the head of a loop, that takes it round the back edge, with a copy before the loop.
"""

from collections.abc import Iterable, Iterator, Sequence

from sasspatch.edit.draft import BlockedError, Draft
from sasspatch.hazards.order import obstacle
from sasspatch.hazards.pauses import awaited_mma_registers, obstacle_to_passing
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.control import Control, encode
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.units import TRANSFERS
from sasspatch.verify.hoists import why_it_stays


def reasons_to_stay(draft: Draft, indices: Iterable[int]) -> Iterator[tuple[int, str | None]]:
    """For each of these, which ascend in one block, why it cannot leave with the earlier ones."""
    program, schedule = draft.program, draft.schedule
    leaving: set[int] = set()
    for index in indices:
        block = program.flow.blocks[number := program.flow.block_of[index]]
        x, mine = program.instructions[index], schedule.prints[index]
        passed = (n for n in range(block.start, index) if n not in leaving)
        obstacles = filter(None, (obstacle_to_passing(schedule, mine, n) for n in passed))
        reason = "it was inserted" if x.origin is None else why_it_stays(program, number, x)
        reason = reason or next(obstacles, None)
        if not reason and len(leaving) + 1 == block.end - block.start:
            reason = "its block would be empty"
        leaving |= set() if reason else {index}
        yield index, reason


def hoisted(draft: Draft, indices: Sequence[int], depth: int) -> Draft:
    """They ascend in one block. Each copy goes up to `depth` places above the branch.

    Raises BlockedError.
    """
    schedule, code = draft.schedule, draft.listing.instructions
    if schedule.flow.block_of[indices[0]] != schedule.flow.block_of[indices[-1]]:
        raise BlockedError("they are not of one block")
    for _, reason in reasons_to_stay(draft, indices):
        if reason:
            raise BlockedError(reason)
    changes: dict[int, list[SassInstruction]] = {index: [] for index in indices}
    for number in schedule.flow.blocks[schedule.flow.block_of[indices[0]]].predecessors:
        end = schedule.flow.blocks[number].end
        places = _places(schedule, number, indices, depth)
        for place in set(places.values()):
            copies = [_copy(code[index]) for index in indices if places[index] == place]
            at = min(place, end - 1)
            there = changes.get(at, [code[at]])
            changes[at] = [*copies, *there] if at == place else [*there, *copies]
    after = draft.spliced(changes).mended()
    if len(after.added) > len(draft.added):
        raise BlockedError(f"it would leave a hazard: {after.added[0].kind}")
    return after


def _copy(x: SassInstruction) -> SassInstruction:
    return x._replace(word=encode(x.word, Control(stall=1)), text=x.syntax.text, origin=None)


def _places(schedule: Schedule, number: int, indices: Sequence[int], depth: int) -> dict[int, int]:
    """For each, the index in this block before which its copy goes."""
    block, prints = schedule.flow.blocks[number], schedule.prints
    last = block.end - (schedule.code[block.end - 1].opcode in TRANSFERS)
    places: dict[int, int] = {}
    for index in indices:
        mine, place = prints[index], last
        behind = (at for other, at in places.items() if obstacle(prints[other], mine))
        highest = max(block.start, last - depth, *behind)
        while place > highest and not (
            obstacle_to_passing(schedule, mine, place - 1)
            or mine.touches & awaited_mma_registers(schedule, place - 1)
        ):
            place -= 1
        places[index] = place
    return places
