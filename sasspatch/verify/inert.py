"""The proof that new code is inert: the kernel computes what it did, on the same hardware.

It has three parts. Without the inserted instructions, the kernel is the original but for the names
of registers (renaming.py), or for loads that are issued a turn early (early.py). Each inserted
instruction is arithmetic or a scout (scouts.py), so it cannot fault, and it writes only registers
that the rest of the kernel does not read afterwards. And no more registers are used than leave the
occupancy as it is, for hosts choose their grids by that.

Not proved here: that the new code waits for what it must, which is for the hazard checker.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from sasspatch.binary.occupancy import registers_at_same_occupancy, registers_that_launch
from sasspatch.flow.liveness import Liveness
from sasspatch.flow.masks import GENERAL, PRIVATE, UNIFORM, UNKNOWN, Masks, members
from sasspatch.flow.meaning import STEADY_SPECIALS
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.explain import register_names
from sasspatch.sass import units
from sasspatch.sass.effects import layout
from sasspatch.sass.instruction import Syntax
from sasspatch.sass.operands import ConstantRef, OtherOperand, SpecialRegister
from sasspatch.sass.registers import register
from sasspatch.sass.units import is_plain_load, is_prefetch
from sasspatch.verify.early import is_early_load, moves_before
from sasspatch.verify.pairing import Pairing
from sasspatch.verify.renaming import alignment, why_not_a_renaming
from sasspatch.verify.scouts import ScoutProof

RESERVED_REGISTERS = 2  # ptxas always asks for two more than it names
_STACK_POINTER = 1 << 1  # a trap or a debugger may read it at any time
_TRUE = 1 << register("P", 7)  # PT
_SPARE_UNIFORM = (1 << register("UR", 62)) - (1 << register("UR", 4))  # ptxas begins at UR4
_ARITHMETIC = ("alu", "fma", "half", "double", "convert")
_ABSENT = Masks(0, 0, 0)


class Objection(NamedTuple):
    at: int  # an index
    why: str  # empty if an instruction plainly is another
    only_grows: bool = False  # the occupancy may fall, though every block still launches


def named_registers(baseline: Baseline) -> int:
    """One more than the highest general register of the original."""
    named = (x.reads | x.writes for x in baseline.program.masks if x is not UNKNOWN)
    return (reduce(or_, named, 0) & GENERAL).bit_length()


def usable_registers(baseline: Baseline, *, grow: bool = False) -> int:
    """The registers that new code may name, where they are dead."""
    count = named_registers(baseline)
    if kernel := baseline.kernel:
        most = registers_that_launch if grow and kernel.is_entry else registers_at_same_occupancy
        count = max(count, most(kernel) - RESERVED_REGISTERS)
    return ((1 << count) - 1 | PRIVATE & ~GENERAL) & ~_STACK_POINTER & ~_TRUE


def unused_uniform_registers(baseline: Baseline) -> int:
    """Threads that have gone different ways share these, so each may hold just one constant."""
    return _SPARE_UNIFORM & ~reduce(or_, (x.reads | x.writes for x in baseline.program.masks), 0)


def objections(pairing: Pairing) -> Iterator[Objection]:
    """Why inserted and replaced instructions are not inert. Mere growth comes last."""
    proof, program, code = ScoutProof(pairing), pairing.program, pairing.new
    inserted = [index for index in pairing.inserted if code[index].opcode != "NOP"]
    accesses = [n for n in inserted if is_plain_load(code[n].syntax) or is_prefetch(code[n].syntax)]
    kept = list(program.masks)
    stand_ins: set[int] = set()
    if accesses:
        for index, rank in pairing.replaced.items():
            kept[index] = pairing.baseline.program.masks[rank]
            stand_ins.update(moves_before(program, index) or ())
            if not is_early_load(pairing, proof, index):
                yield Objection(index, f"`{code[index].text}` may not give what it did")
    elif pairing.replaced and (why := why_not_a_renaming(pairing)) is not None:
        yield Objection(min(pairing.replaced), why)
    for index in inserted:
        text, syntax = code[index].text, code[index].syntax
        is_allowed = index in accesses or cannot_fault(syntax)
        if kept[index] is UNKNOWN or not is_allowed or not _is_aligned(syntax):
            yield Objection(index, f"`{text}` is not plain arithmetic")
        kept[index] = _ABSENT
    yield from _shared_registers(pairing, inserted)
    liveness = Liveness(program.flow, program.routes, kept)
    constants = unused_uniform_registers(pairing.baseline)
    for index in inserted:
        mine, text = program.masks[index], code[index].text
        if (live := mine.writes & liveness.after(index)) and index not in stand_ins:
            yield Objection(index, f"`{text}` overwrites {register_names(live)}, which is in use")
        # Other threads of the warp may have put such a register to another use.
        if accesses and (dead := mine.reads & ~PRIVATE & ~constants & ~liveness.after(index)):
            yield Objection(index, f"`{text}` reads {register_names(dead)}, which is not in use")
    for index in accesses:
        if why := proof.why_not(index):
            yield Objection(index, f"`{code[index].text}` could fault or mislead, as {why}")
    yield from _growth(pairing, [*inserted, *pairing.replaced])


def _shared_registers(pairing: Pairing, inserted: list[int]) -> Iterator[Objection]:
    constants: dict[int, int] = {}  # the offset that each uniform register holds
    unused = unused_uniform_registers(pairing.baseline)
    for index in (*inserted, *pairing.replaced):
        x, rank = pairing.new[index], pairing.ranks[index]
        had = _ABSENT if rank is None else pairing.baseline.program.masks[rank]
        barred = pairing.program.masks[index].writes & ~had.writes & (~PRIVATE | _STACK_POINTER)
        if x.syntax[:3] == (None, "ULDC", ()) and isinstance(
            place := x.syntax.typed[1], ConstantRef
        ):
            for number in members(barred & UNIFORM & unused):
                if constants.setdefault(number, place.address.offset) == place.address.offset:
                    barred = 0
        if barred:
            why = f"`{x.text}` writes {register_names(barred)}, which is never taken to be free"
            yield Objection(index, why)


def _growth(pairing: Pairing, indices: list[int]) -> Iterator[Objection]:
    for grow, harm in (
        (True, "with which a block may not launch"),
        (False, "which could lower the occupancy"),
    ):
        usable = usable_registers(pairing.baseline, grow=grow) | _STACK_POINTER
        for index in indices:
            mine, text = pairing.program.masks[index], pairing.new[index].text
            if beyond := (mine.reads | mine.writes) & GENERAL & ~usable:
                why = harm if pairing.baseline.kernel else "which could lower the occupancy"
                yield Objection(index, f"`{text}` uses {register_names(beyond)}, {why}", not grow)


def cannot_fault(syntax: Syntax, *, or_uniform: bool = False) -> bool:
    """Whether it touches no memory and no other thread, and cannot trap."""
    if syntax.opcode == "S2R":
        return syntax.operands[-1] in STEADY_SPECIALS
    is_arithmetic = units.pipe(syntax.opcode) in _ARITHMETIC and syntax.opcode != "MATCH"
    is_arithmetic |= or_uniform and units.is_uniform_arithmetic(syntax.opcode)
    if not is_arithmetic and (syntax.opcode, syntax.modifiers) not in (("LDC", ()), ("ULDC", ())):
        return False
    for operand in syntax.typed:
        if isinstance(operand, ConstantRef):
            # Every kernel has the first bank, but an index could lead out of it.
            if operand.bank != 0 or any(x.number is not None for x in operand.registers):
                return False
        elif isinstance(operand, SpecialRegister | OtherOperand) and str(operand) != "PR":
            return False
    return True


def _is_aligned(syntax: Syntax) -> bool:
    return all(
        not (syntax.typed[position].registers[which].number or 0) % alignment(offsets)
        for position, which, offsets, _ in layout(syntax) or ()
    )
