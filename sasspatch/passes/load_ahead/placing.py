"""Where in a loop its scouts go."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from typing import NamedTuple

from sasspatch.flow.loops import Loop
from sasspatch.flow.masks import GENERAL
from sasspatch.flow.terms import given
from sasspatch.passes.load_ahead.choosing import LaterLoad
from sasspatch.passes.load_ahead.lines import NO_REGISTERS, RoughLine, allocate, assembled
from sasspatch.passes.load_ahead.plan import Distance, LoopPlan
from sasspatch.passes.load_ahead.room import Room
from sasspatch.passes.load_ahead.scouting import Scouting
from sasspatch.sass.control import encode
from sasspatch.verify.future import Conditions, Future, Promise
from sasspatch.verify.quiet import UnsuitableError

_SHORT_ENOUGH = 0.75


class _Option(NamedTuple):
    site: int
    lines: list[RoughLine]
    places: dict[int, int]
    served: list[int]


def add_scouts(
    plan: LoopPlan,
    room: Room,
    future: Future,
    loop: Loop,
    found: Sequence[LaterLoad],
    how: Distance,
) -> int:
    """As many as fit, in as few instructions as may be. Returns how many."""
    options: list[_Option] = []
    failures: list[UnsuitableError] = []
    for tried, site in enumerate(dict.fromkeys(_sites(room, future, loop, found, how))):
        if tried > 1 and any(len(option.served) == len(found) for option in options):
            break
        try:
            options.append(_option(room, future, site, found, how, plan.reserved))
        except UnsuitableError as error:
            failures.append(error)
    if not options:
        raise min(failures, key=lambda error: str(error) != NO_REGISTERS)
    best = min(options, key=lambda x: (-len(x.served), len(x.lines)))
    in_arms = _in_arms(room, future, loop, [x for x in found if x.load in best.served], how, plan)
    order, unused = room.barriers(loop)
    taken = bool(plan.reserved)  # early loads have the first
    for site, lines, places, _ in next((x for x in in_arms if _is_shorter(x, best)), [best]):
        code = assembled(lines, places, room.arch, order[taken])
        plan.before[site] = code + plan.before.get(site, [])
        if unused <= taken:
            # A later wait would also be for the load that shares the barrier.
            x = plan.instead.get(site, room.program.instructions[site])
            waiting = x.control._replace(wait=x.control.wait | 1 << order[taken])
            plan.instead[site] = x._replace(word=encode(x.word, waiting))
    plan.loads.update(best.served)
    return len(best.served)


def _is_shorter(arms: Sequence[_Option], whole: _Option) -> bool:
    lengths, usual = [len(arm.lines) for arm in arms], len(whole.lines)
    is_worth_it = min(lengths) < _SHORT_ENOUGH * usual and max(lengths) <= usual
    return is_worth_it and all(arm.served == whole.served for arm in arms)


def _in_arms(
    room: Room,
    future: Future,
    loop: Loop,
    found: Sequence[LaterLoad],
    how: Distance,
    plan: LoopPlan,
) -> Iterator[list[_Option]]:
    """For a branch that goes the same way in every turn, as to a shift in place of a division.

    Each arm gets scouts of its own, which need not work out the address of the other.
    """
    blocks = room.program.flow.blocks
    for fork in _in_every_turn(future, loop):
        arms = future.turn.forks.get(fork, ())
        cases = {blocks[arm].start: [_on_way(x, facts) for x in found] for arm, facts in arms}
        if any(
            x.promise.access != y.promise.access
            for own in cases.values()
            for x, y in zip(own, found, strict=True)
        ):
            with suppress(UnsuitableError):
                yield [_option(room, future, *case, how, plan.reserved) for case in cases.items()]


def _on_way(target: LaterLoad, facts: Conditions) -> LaterLoad:
    access, conditions = target.promise
    settled = access._replace(address=given(access.address, facts))
    return target._replace(promise=Promise(settled, conditions | facts))


def _in_every_turn(future: Future, loop: Loop) -> list[int]:
    """The loop's own blocks of that kind."""
    program = future.program
    latches = loop.blocks.intersection(program.flow.blocks[loop.header].predecessors)
    return [
        number
        for number in future.turn.order
        if program.loops.innermost[number] == loop
        and all(future.turn.dominators.dominates(number, latch) for latch in latches)
    ]


def _sites(
    room: Room, future: Future, loop: Loop, found: Sequence[LaterLoad], how: Distance
) -> Iterator[int]:
    """The head; the first load, where most is at hand; and where most registers are free."""
    blocks = room.program.flow.blocks
    yield blocks[loop.header].start
    always = [index for number in _in_every_turn(future, loop) for index in blocks[number].indices]
    loads = {target.load for target in found}
    yield next((index for index in always if index in loads), always[0])
    yield max(always, key=lambda index: (room.free(index, how.grow) & GENERAL).bit_count())


def _option(
    room: Room, future: Future, site: int, found: Sequence[LaterLoad], how: Distance, reserved: int
) -> _Option:
    code, places, served = Scouting(future.turn, site, room), {}, []
    code.test(reduce(and_, (target.promise.conditions for target in found)))
    free, failure = room.free(site, how.grow) & ~reserved, UnsuitableError()
    for load, (access, conditions) in found:
        trial = code.copy()
        try:
            trial.guard_by(conditions)
            if how.kind == "prefetch":
                trial.prefetch(access)
            else:
                trial.scout(access, room.program.instructions[load].syntax.modifiers)
            places = allocate(trial.lines, free, room.named)
        except UnsuitableError as error:
            failure = error
        else:
            code = trial
            served.append(load)
    if not served:
        raise failure
    return _Option(site, code.lines, places, served)
