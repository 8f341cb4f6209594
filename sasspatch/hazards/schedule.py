"""A program as flat lists, in the form that the hazard scans run over."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from itertools import compress, count
from typing import Any

from sasspatch.binary.arch import Arch
from sasspatch.flow.program import Program
from sasspatch.hazards.arrives import ARRIVE, mma_registers_ahead
from sasspatch.hazards.footprint import Footprint, Footprints
from sasspatch.hazards.shape import Shape
from sasspatch.sass.control import Control, decode
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.latencies import MMA_WINDOW, latencies
from sasspatch.sass.units import Order
from sasspatch.sass.word import CONTROL

_LOW, _FIELD = CONTROL.low, CONTROL.mask >> CONTROL.low


@cache
def footprints_for(sm: int, *, with_rare_forms: bool = True) -> Footprints:
    return Footprints(Arch(sm), latencies(sm, with_rare_forms=with_rare_forms))


class Schedule:
    """Each list has an entry for each instruction. Barriers are bit masks."""

    controls: list[Control]
    cycles: list[int]  # until the next one issues
    waits: list[int]  # barriers that have drained when it issues
    finished: list[int]  # barriers that it signals with its result written
    released: list[int]  # barriers that it signals with its operands read
    eventful: list[bool]  # it matters to work in flight, whatever its registers

    def __init__(self, program: Program, footprints: Footprints | None = None) -> None:
        self.footprints = footprints or footprints_for(program.listing.arch.number)
        self._program, self._is_edited = program, False
        self.flow, self.routes = program.flow, program.routes
        self.code = list(program.instructions)
        self.prints = self.footprints.of(self.code)
        for index in self.routes.leaves:
            self.prints[index] = self.prints[index].touching_everything()
        self.touches = [each.touches | each.shape.rewritten for each in self.prints]
        rows = _rows(self.code, self.prints)
        self._set_columns([list(column) for column in zip(*rows, strict=True)] or [[]] * 6)
        for block in self.flow.blocks:
            self.eventful[block.end - 1] = True
        events = compress(count(), self.eventful)
        walls = [n for n in events if self.prints[n].shape.order is Order.WALL]
        self.pauses = [n for n in walls if self.prints[n].is_pause]
        self.fenced: dict[int, int] = {}  # by ARRIVE, the registers that it orders
        self._add_fenced(walls)
        # The highest count that any DEPBAR allows, by barrier.
        self.counted: dict[int, int] = {}
        for shape in {footprint.shape for footprint in compress(self.prints, self.eventful)}:
            for barrier, allowed in shape.allows:
                if allowed:
                    self.counted[barrier] = max(allowed, self.counted.get(barrier, 0))

    @property
    def program(self) -> Program:
        if self._is_edited:
            listing = replace(self._program.listing, instructions=tuple(self.code))
            self._program, self._is_edited = self._program.edited(listing), False
        return self._program

    def unnamed_reads(self, index: int) -> int:
        """Registers that must be ready there, though their values are not its operands."""
        return self.fenced.get(index, 0) | self.prints[index].shape.rewritten

    def not_understood(self) -> dict[str, int]:
        """How often each form occurs whose operands or timing are not known."""
        walls = compress(self.prints, self.eventful)
        return dict(Counter(each.shape.form for each in walls if not each.shape.understood))

    def changed(self, changes: Mapping[int, SassInstruction]) -> "Schedule":
        """A copy with other instructions at these indices, with no wall or MMA new or gone."""
        new = copy.copy(self)
        new._is_edited = True
        new.code, new.prints, new.touches = self.code.copy(), self.prints.copy(), self.touches[:]
        new._set_columns([column.copy() for column in self._columns])
        prints = self.footprints.of(list(changes.values()))
        rows = _rows(changes.values(), prints)
        for (index, instruction), footprint, row in zip(changes.items(), prints, rows, strict=True):
            new.code[index] = instruction
            if index not in self.routes.leaves:
                new.prints[index] = footprint
                new.touches[index] = footprint.touches | footprint.shape.rewritten
            for column, value in zip(new._columns, row, strict=True):
                column[index] = value
            new.eventful[index] |= self.routes.ends_block[index]
        if any(footprint.shape.is_pause for footprint in prints):
            new.pauses = [n for n in sorted({*self.pauses, *changes}) if new.prints[n].is_pause]
            new.fenced = {n: mask for n, mask in self.fenced.items() if n not in changes}
            new._add_fenced(changes)
        return new

    def _add_fenced(self, indices: Iterable[int]) -> None:
        for index in indices:
            if self.prints[index].shape.form == ARRIVE:
                self.fenced[index] = mma_registers_ahead(self.prints, self.routes, index)
                self.touches[index] |= self.fenced[index]

    def _set_columns(self, columns: list[list[Any]]) -> None:
        self._columns = columns
        self.controls, self.cycles, self.waits, self.finished, self.released = columns[:5]
        self.eventful = columns[5]


_Row = tuple[Control, int, int, int, int, bool]


def _rows(code: Iterable[SassInstruction], prints: Iterable[Footprint]) -> list[_Row]:
    pairs = zip(code, prints, strict=True)
    return [_decoded(x.word >> _LOW & _FIELD, mine.shape, not mine.guard) for x, mine in pairs]


@lru_cache(maxsize=1 << 16)
def _decoded(field: int, shape: Shape, is_unguarded: bool) -> _Row:
    control = decode(field << _LOW)
    write, read = (
        0 if n is None else 1 << n for n in (control.write_barrier, control.read_barrier)
    )
    # A stall of 0 is a long drain. It is relied on only where ptxas itself uses it.
    cycles = control.stall or (MMA_WINDOW if shape.may_drain else 1)
    drains = sum(1 << barrier for barrier, most in shape.allows if is_unguarded and not most)
    wait, finished = control.wait | drains, write | shape.group_signal
    eventful = bool(wait or shape.order or shape.reads_late or shape.is_fence)
    return control, cycles, wait, finished, finished | read, eventful
