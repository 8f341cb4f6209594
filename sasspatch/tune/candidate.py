"""A schedule under test: the changes that lead to it, and the code that they give."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

from sasspatch.edit.draft import Draft
from sasspatch.edit.hoist import hoisted
from sasspatch.edit.move import move_all
from sasspatch.edit.rename import renamed
from sasspatch.errors import InputError, RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.rules.engine import rewrite
from sasspatch.rules.loading import Rule, rule_from_text
from sasspatch.sass.control import Control
from sasspatch.sass.disassemble import Listing
from sasspatch.schema.search import Change, LoopAhead

Step = dict[str, Any]  # as in a rule file


@dataclass(frozen=True)
class Candidate:
    changes: tuple[Change, ...]
    draft: Draft

    @classmethod
    def original(cls, baseline: Baseline) -> "Candidate":
        return cls((), Draft.of(baseline))

    @property
    def listing(self) -> Listing:
        return self.draft.listing

    @cached_property
    def code(self) -> bytes:
        return self.listing.code

    def plus(self, changes: Iterable[Change]) -> "Candidate":
        """A change that has no effect, or cannot be made here, is left out."""
        candidate = self
        for change in changes:
            more = (*candidate.changes, change)
            if change.ahead:  # it goes before all else, so all else is made again
                *_, (_, draft) = course(Candidate.original(self.draft.baseline).draft, more)
            else:
                *_, (_, draft) = course(candidate.draft, [change])
            if draft.listing.instructions != candidate.listing.instructions:
                candidate = Candidate(more, draft)
        return candidate

    @property
    def may_grow(self) -> bool:
        return any(map(grows, self.changes))


def loads_ahead(change: Change) -> bool:
    return any("ahead" in step for step in change.steps) or any(x.turns for x in change.ahead)


def grows(change: Change) -> bool:
    has_rule_that_does = any("ahead" in x and rule_of([x]).steps[0].may_grow for x in change.steps)
    return has_rule_that_does or any(each.grow for each in change.ahead)


Course = Iterator[tuple[Sequence[Step] | None, Draft]]


def course(draft: Draft, changes: Sequence[Change]) -> Course:
    """The draft at first and after each part of each change that can be made, as in `actions`."""
    yield None, draft
    latest = {each.loop: each for change in changes for each in change.ahead}
    for _, each in sorted(latest.items()):
        if each.turns:
            steps = [_ahead_step(draft, each)]
            if (after := _after_steps(draft, steps)).listing is not draft.listing:
                yield steps, (draft := after)
    for change in changes:
        with suppress(RefusedError):
            parts = list(actions(draft, change))
            yield from parts
            draft = parts[-1][1] if parts else draft


def _ahead_step(draft: Draft, ahead: LoopAhead) -> Step:
    program = draft.program
    loop = program.loop_of(*_indices(draft, [ahead.loop]))
    if loop not in (loads := program.loads_by_loop()):
        raise InputError(f"the saved search names {ahead.loop:#x}, which is no load in a loop")
    return {
        "match": {"address": [program.instructions[n].address for n in loads[loop]]},
        "ahead": ahead.model_dump(exclude={"loop"}, exclude_defaults=True),
    }


def _after_steps(draft: Draft, steps: Sequence[Step]) -> Draft:
    listing = rewrite(draft, [rule_of(steps)], can_encode=None).listing
    return draft if listing is draft.listing else Draft.of(draft.baseline, listing)


def actions(draft: Draft, change: Change) -> Course:
    """The draft after each part of a change, with its steps unless it only sets control fields."""
    if change.steps:
        draft = _after_steps(draft, change.steps)
        yield change.steps, draft
    for origin, register in change.renamed:
        if (index := _index(draft, origin)) is not None:
            yield (
                _step(draft, index, rename=f"R{register}"),
                (draft := renamed(draft, index, register)),
            )
    order = _indices(draft, change.reordered)
    if order != sorted(order) and len(order) == max(order) - (low := min(order)) + 1:
        step = _step(draft, low, reorder=[n - low for n in order])
        yield step, (draft := draft.reordered(order))
    for origin, by in change.moves:
        if (index := _index(draft, origin)) is not None:
            after, moved, _ = move_all(draft, {index: by})
            if moved:
                yield _step(draft, index, move={"up": -by} if by < 0 else {"down": by}), after
                draft = after
    for depth, pairs in groupby(change.hoisted, itemgetter(1)):
        if indices := sorted(_indices(draft, (origin for origin, _ in pairs))):
            addresses = [draft.listing.instructions[index].address for index in indices]
            step = [{"match": {"address": addresses}, "hoist": depth}]
            yield step, (draft := hoisted(draft, indices, depth))
    if change.yielding or change.holding or change.reusing or change.stalls or change.tightened:
        yield None, _with_controls(draft, change)


def _step(draft: Draft, index: int, **action: object) -> list[Step]:
    return [{"match": {"address": draft.listing.instructions[index].address}, **action}]


def rule_of(steps: Sequence[Mapping[str, Any]]) -> Rule:
    text = json.dumps({"version": 1, "id": "candidate", "steps": steps})
    return rule_from_text(text, "the search's steps")


def _index(draft: Draft, origin: int) -> int | None:
    """None if it has been hoisted, as its copies have no name."""
    if origin not in draft.baseline.index_of:
        raise InputError(f"the saved search names {origin:#x}, which is no instruction")
    return draft.index_of.get(origin)


def _indices(draft: Draft, origins: Iterable[int]) -> list[int]:
    return [n for origin in origins if (n := _index(draft, origin)) is not None]


def _with_controls(draft: Draft, change: Change) -> Draft:
    code = draft.listing.instructions
    holding = _indices(draft, change.holding)
    controls: dict[int, Control] = {}
    for index in _indices(draft, change.yielding):
        controls[index] = code[index].control._replace(yields=True, reuse=0)
    for index in holding:
        controls[index] = code[index].control._replace(yields=False)
    for origin, stall in change.stalls:
        for index in _indices(draft, [origin]):
            controls[index] = controls.get(index, code[index].control)._replace(stall=stall)
    draft = draft.with_controls({n: c for n, c in controls.items() if not c.illegal_because})
    if change.tightened:
        draft = draft.with_auto_stalls(_indices(draft, change.tightened))
    reusing = holding + _indices(draft, change.reusing)
    return draft.with_auto_reuse(reusing) if reusing else draft
