"""Edits of a schedule that aim at the edge of what is safe, on either side of it.

An edit is a kind, the origin of an instruction and a number, so that a list can be replayed.
Only the first five kinds go through a Draft. The others mend nothing.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from benchmarks.campaign.screen import reusable
from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.edit.draft import Draft
from sasspatch.errors import RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.sass.control import BARRIERS, HOLD_STALLS, Control, encode
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.encoding.encoder import encoder_for
from sasspatch.sass.instruction import SassInstruction, parse_syntax
from sasspatch.sass.units import PAUSES, form
from sasspatch.tune.levers.motion import passing_order

_AS_FAR_AS_IT_GOES = 1000
_MOST_LOOKS = 50  # for an instruction that suits a kind of edit


class Step(NamedTuple):
    kind: str
    origin: int
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number} at {self.origin:#x}"


class Variant:
    """A kernel with some edits. Each method gives the listing with one more."""

    def __init__(self, baseline: Baseline, listing: Listing) -> None:
        self.baseline, self.listing, self.code = baseline, listing, listing.instructions
        self.controls = [x.control for x in self.code]

    @cached_property
    def _draft(self) -> Draft:
        return Draft.of(self.baseline, self.listing)

    def random_step(self, rng: random.Random) -> Step | None:
        kind = rng.choices([*KINDS], [kind.weight for kind in KINDS.values()])[0]
        for x in rng.choices(self.code, k=_MOST_LOOKS):
            if x.control.stall and KINDS[kind].suits(x):
                return Step(kind, x.origin, rng.choice(KINDS[kind].numbers))
        return None

    def after(self, step: Step) -> Listing:
        """Raises RefusedError if there is no such edit to make."""
        index = next(n for n, x in enumerate(self.code) if x.origin == step.origin)
        if not KINDS[step.kind].suits(self.code[index]):
            raise RefusedError(f"{step} does not apply")
        return KINDS[step.kind].make(self, index, step.number)

    def with_controls(self, controls: Mapping[int, Control]) -> Listing:
        code = list(self.code)
        for n, control in controls.items():
            code[n] = _with_control(code[n], control)
        return replace(self.listing, instructions=tuple(code))

    def _with(self, index: int, **fields) -> Listing:
        return self.with_controls({index: self.controls[index]._replace(**fields)})

    def _neighbour(self, index: int, by: int) -> int:
        if not 0 <= index + by < len(self.code):
            raise RefusedError("the kernel ends there")
        return index + by

    def move(self, index: int, by: int) -> Listing:
        """Like the `move` action, it settles for less."""
        by, _ = self._draft.reach(index, by)
        while by:
            try:
                return self._draft.moved(index, by).listing
            except RefusedError:
                by = int(by / 2)
        raise RefusedError("it cannot move")

    def pass_pause(self, index: int, reach: int) -> Listing:
        """The arithmetic that can, of so many instructions after or before it, changes sides."""
        outward = range(index, index + reach, 1 if reach > 0 else -1)
        if not (order := passing_order(self._draft, outward, lambda _: True)):
            raise RefusedError("nothing can pass it")
        return self._draft.reordered(order).listing

    def auto_stalls(self, index: int, count: int) -> Listing:
        return self._draft.with_auto_stalls(range(len(self.code))[index : index + count]).listing

    def auto_reuse(self, index: int, count: int) -> Listing:
        chosen = range(len(self.code))[index : index + count]
        held = {
            n: self.controls[n]._replace(yields=False)
            for n in chosen
            if self.controls[n].stall in HOLD_STALLS and reusable(self.code[n])
        }
        return self._draft.with_controls(held).with_auto_reuse(chosen).listing

    def bare_move(self, index: int, by: int, *staying: str) -> Listing:
        """The control fields named in `staying` keep their places, and the others go along."""
        code = list(self.code)
        target = self._neighbour(index, by)
        code.insert(target, code.pop(index))
        for n in range(min(index, target), max(index, target) + 1):
            control = code[n].control._replace(**{x: getattr(self.controls[n], x) for x in staying})
            code[n] = _with_control(code[n], control)._replace(address=n * WORD_BYTES)
        return replace(self.listing, instructions=tuple(code))

    def move_without_stall(self, index: int, by: int) -> Listing:
        return self.bare_move(index, by, "stall")

    def move_without_wait(self, index: int, by: int) -> Listing:
        return self.bare_move(index, by, "stall", "wait")

    def cut_stall(self, index: int, by: int) -> Listing:
        return self._with(index, stall=max(1, self.controls[index].stall - by))

    def shift_stall(self, index: int, by: int) -> Listing:
        """A cycle goes to a neighbour."""
        other = self._neighbour(index, by)
        own, theirs = self.controls[index], self.controls[other]
        changes = {index: own._replace(stall=own.stall - 1)}
        return self.with_controls(changes | {other: theirs._replace(stall=theirs.stall + 1)})

    def _one_wait(self, index: int, which: int) -> int:
        waits = self.controls[index].waits
        return 1 << waits[which % len(waits)]

    def drop_wait(self, index: int, which: int) -> Listing:
        return self._with(index, wait=self.controls[index].wait ^ self._one_wait(index, which))

    def shift_wait(self, index: int, by: int) -> Listing:
        other, wait = self._neighbour(index, by), self._one_wait(index, by)
        own, theirs = self.controls[index], self.controls[other]
        changes = {index: own._replace(wait=own.wait ^ wait)}
        return self.with_controls(changes | {other: theirs._replace(wait=theirs.wait | wait)})

    def _barrier_field(self, index: int, which: int) -> str:
        fields = ("read_barrier", "write_barrier")
        present = [name for name in fields if getattr(self.controls[index], name) is not None]
        return present[which % len(present)]

    def drop_barrier(self, index: int, which: int) -> Listing:
        return self._with(index, **{self._barrier_field(index, which): None})

    def renumber_barrier(self, index: int, number: int) -> Listing:
        """Whoever waited for it is not told."""
        which, barrier = divmod(number, BARRIERS)
        return self._with(index, **{self._barrier_field(index, which): barrier})

    def renumber_with_wait(self, index: int, number: int) -> Listing:
        """The next wait for it changes too, whatever else that wait was for."""
        which, new = divmod(number, BARRIERS)
        field = self._barrier_field(index, which)
        old = getattr(self.controls[index], field)
        changes = {index: self.controls[index]._replace(**{field: new})}
        for n, control in enumerate(self.controls[index + 1 :], index + 1):
            if control.wait >> old & 1:
                changes[n] = control._replace(wait=control.wait & ~(1 << old) | 1 << new)
                break
        return self.with_controls(changes)

    def set_reuse(self, index: int, slot: int) -> Listing:
        return self._with(index, yields=False, reuse=self.controls[index].reuse | 1 << slot)

    def flip_yield(self, index: int, _: int) -> Listing:
        return self._with(index, yields=not self.controls[index].yields, reuse=0)

    def _spliced(self, start: int, end: int, new: Sequence[SassInstruction]) -> Listing:
        code = [*self.code[:start], *new, *self.code[end:]]
        growth = (len(code) - len(self.code)) * WORD_BYTES
        labels = {
            name: address + growth * (address > start * WORD_BYTES)
            for name, address in self.listing.labels.items()
        }
        code = [x._replace(address=n * WORD_BYTES) for n, x in enumerate(code)]
        return replace(self.listing, instructions=tuple(code), labels=labels)

    def _nop(self, control: Control) -> SassInstruction:
        word = encode(encoder_for(self.listing.arch).encode("NOP").word, control)
        return SassInstruction(0, word, "NOP", parse_syntax("NOP"))

    def nop_for_stall(self, index: int, saving: int) -> Listing:
        """A NOP takes over all of the stall but one cycle, and saves so many."""
        control = self.controls[index]
        nop = self._nop(Control(max(1, control.stall - 1 - saving), yields=True))
        hasty = _with_control(self.code[index], control._replace(stall=1))
        return self._spliced(index, index + 1, [hasty, nop])

    def nop_for_wait(self, index: int, stall: int) -> Listing:
        """A NOP before it takes over its waits."""
        control = self.controls[index]
        nop = self._nop(Control(stall, yields=True, wait=control.wait))
        relieved = _with_control(self.code[index], control._replace(wait=0))
        return self._spliced(index, index + 1, [nop, relieved])

    def drop_nop(self, index: int, _: int) -> Listing:
        return self._spliced(index, index + 1, [])


def _with_control(x: SassInstruction, control: Control) -> SassInstruction:
    return x._replace(word=encode(x.word, control))


class EditKind(NamedTuple):
    make: Callable[[Variant, int, int], Listing]
    weight: float
    numbers: Sequence[int]
    suits: Callable[[SassInstruction], object] = lambda _: True


def _stalls(x: SassInstruction) -> bool:
    return x.control.stall > 1


def _waits(x: SassInstruction) -> bool:
    return bool(x.control.wait)


def _pauses(x: SassInstruction) -> bool:
    return form(x.syntax) in PAUSES


def _sets_barrier(x: SassInstruction) -> bool:
    return x.control.read_barrier is not None or x.control.write_barrier is not None


_NEAR = (-3, -2, -1, -1, 1, 1, 2, 3)
KINDS = {
    "move-max": EditKind(Variant.move, 16, (-_AS_FAR_AS_IT_GOES, _AS_FAR_AS_IT_GOES)),
    "move": EditKind(Variant.move, 6, (*_NEAR, -8, 8)),
    "pass-pause": EditKind(Variant.pass_pause, 4, (-24, -8, -3, 3, 8, 24), _pauses),
    "auto-stalls": EditKind(Variant.auto_stalls, 8, (1, 2, 3, 6, 30), _stalls),
    "auto-reuse": EditKind(Variant.auto_reuse, 1, (4, 12), reusable),
    "bare-move": EditKind(Variant.bare_move, 8, _NEAR),
    "move-without-stall": EditKind(Variant.move_without_stall, 8, _NEAR),
    "move-without-wait": EditKind(Variant.move_without_wait, 5, _NEAR, _waits),
    "cut-stall": EditKind(Variant.cut_stall, 10, (1, 1, 2, 15), _stalls),
    "shift-stall": EditKind(Variant.shift_stall, 4, _NEAR, _stalls),
    "drop-wait": EditKind(Variant.drop_wait, 10, range(2), _waits),
    "shift-wait": EditKind(Variant.shift_wait, 4, (-3, -1, 1, 1, 2, 4), _waits),
    "drop-barrier": EditKind(Variant.drop_barrier, 8, range(2), _sets_barrier),
    "renumber-barrier": EditKind(Variant.renumber_barrier, 5, range(12), _sets_barrier),
    "renumber-with-wait": EditKind(Variant.renumber_with_wait, 3, range(12), _sets_barrier),
    "set-reuse": EditKind(Variant.set_reuse, 5, range(3), reusable),
    "flip-yield": EditKind(Variant.flip_yield, 1, (0,)),
    "nop-for-stall": EditKind(Variant.nop_for_stall, 1, (0, 0, 1), _stalls),
    "nop-for-wait": EditKind(Variant.nop_for_wait, 0.7, (1, 2), _waits),
    "drop-nop": EditKind(Variant.drop_nop, 1, (0,), lambda x: x.opcode == "NOP"),
}
