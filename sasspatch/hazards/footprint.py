"""The registers of one instruction, in the form that the hazard checker needs."""

from collections.abc import Sequence

from sasspatch.binary.arch import Arch
from sasspatch.flow.masks import GENERAL, REGISTERS, mask_of
from sasspatch.hazards.shape import EVERYTHING, NEVER, SLOW_PIPE, SYNC, Shape
from sasspatch.sass.effects import HIDDEN_DESCRIPTORS, effects, hidden_descriptor
from sasspatch.sass.instruction import SassInstruction, Syntax
from sasspatch.sass.latencies import Latencies
from sasspatch.sass.operands import (
    ConstantRef,
    Descriptor,
    OtherOperand,
    Register,
    SpecialRegister,
    parse_operand,
)
from sasspatch.sass.registers import register
from sasspatch.sass.roles import SURFACES, TEXTURES

Ports = list[tuple[str, int]]
Numbers = Sequence[tuple[int, ...]]  # of the registers that each operand names

# The constants of these say which registers or barriers they touch.
_LITERAL = {"DEPBAR", "P2R", "R2P", "UP2UR", "UR2UP", "WARPGROUP"} | TEXTURES | SURFACES
_CACHE_SIZE = 1 << 17
_NO_DESCRIPTOR = range(0)
_ALL_BUT_SYNC = EVERYTHING & ~SYNC


class Footprint:
    __slots__ = (
        "_hidden",
        "_numbers",
        "_ports",
        "guard",
        "kills",
        "reads",
        "shape",
        "touches",
        "writes",
    )

    def __init__(self, shape: Shape, numbers: Numbers, guard: int, hidden: int) -> None:
        self.shape, self._numbers, self._hidden = shape, numbers, hidden
        self._ports: tuple[Ports, Ports] | None = None
        self.guard = guard  # 0 for none, else its predicate's number, negative if inverted
        reads, writes = shape.implied_reads | hidden, shape.implied_writes
        for position, which, bits in shape.all_sources:
            reads |= bits << numbers[position][which]
        for position, which, bits in shape.all_results:
            writes |= bits << numbers[position][which]
        if guard:
            reads |= 1 << abs(guard)
        self.reads, self.writes, self.touches = reads, writes, reads | writes
        self.kills = writes & (SLOW_PIPE if guard else _ALL_BUT_SYNC)  # overwritten for certain

    def touching_everything(self) -> "Footprint":
        new = Footprint(self.shape, self._numbers, 0, 0)
        new.reads = new.writes = new.touches = EVERYTHING
        new.kills = 0
        return new

    @property
    def is_pause(self) -> bool:
        """See pauses.py. A barrier that threads may reach apart has its number in a register."""
        return self.shape.is_pause and not self.guard and not self.reads & GENERAL

    def late_registers(self) -> tuple[int, int]:
        """The results that it writes, and the other operands that it reads, some time later."""
        results = self.writes & REGISTERS if self.shape.writes_late else 0
        return results, self.reads & self.shape.late_files & ~results

    def slot(self, slot: int) -> int:
        """The registers that are read through a reuse slot."""
        found = self.shape.slots.get(slot)
        return found[1] << self._numbers[found[0]][0] if found else 0

    def ports(self, *, written: bool) -> Ports:
        if self._ports is None:
            self._ports = self._find_ports(written=False), self._find_ports(written=True)
        return self._ports[written]

    def _find_ports(self, *, written: bool) -> Ports:
        shape = self.shape
        if self.touches == EVERYTHING:
            return [(f"{shape.form}/unknown", EVERYTHING)]
        ports = (shape.fixed_writes if written else shape.fixed_reads).copy()
        for port, parts in (shape.results if written else shape.sources).items():
            mask = 0
            for position, which, bits in parts:
                mask |= bits << self._numbers[position][which]
            ports.append((port, mask))
        if self._hidden and not written:
            ports.append((f"{shape.form}/UR", self._hidden))
        if self.guard and not written:
            role = "uniform guard" if abs(self.guard) >= register("UP", 0) else "guard"
            ports.append((f"{shape.form}/{role}", 1 << abs(self.guard)))
        return ports


class _Outlines(dict[str, str]):
    """By its text, an operand without its numbers."""

    def __missing__(self, text: str) -> str:
        operand = parse_operand(text)
        parts = [type(operand).__name__]
        if isinstance(operand, SpecialRegister | OtherOperand):
            parts.append(text)
        elif isinstance(operand, Descriptor):
            parts.append(operand.kind)
        elif isinstance(operand, ConstantRef):
            parts.append(type(operand.bank).__name__)
        for named in operand.registers:
            suffixes = named.suffixes if isinstance(named, Register) else ()
            parts += [named.file, "Z" * (named.number is None), *suffixes]
        return self.setdefault(text, " ".join(parts))


class _Numbers(dict[str, tuple[int, ...]]):
    def __missing__(self, text: str) -> tuple[int, ...]:
        return self.setdefault(text, tuple(x.index or 0 for x in parse_operand(text).registers))


class Footprints:
    """Footprints for one architecture, cached."""

    def __init__(self, arch: Arch, table: Latencies) -> None:
        self.arch, self.table = arch, table
        self._shapes: dict[tuple[object, ...], Shape] = {}
        self._known: dict[Syntax, Footprint] = {}
        self._special: dict[tuple[Syntax, range, bool, bool], Footprint] = {}
        self._outlines, self._numbers = _Outlines(), _Numbers()
        self._outline, self._number = self._outlines.__getitem__, self._numbers.__getitem__
        self._mixed = {name.split(".")[0] for name in table.mixed}
        hiding = HIDDEN_DESCRIPTORS if arch.number // 10 == 8 else ()
        self._text_is_not_enough = {"CCTL", "NOP", *self._mixed, *hiding}

    def of(self, code: Sequence[SassInstruction]) -> list[Footprint]:
        if len(self._known) + len(self._special) > _CACHE_SIZE:
            self._known.clear()
            self._special.clear()
        if len(self._numbers) > _CACHE_SIZE:
            self._outlines.clear()
            self._numbers.clear()
        known, look_up = self._known.get, self._look_up
        return [known(x.syntax) or look_up(x) for x in code]

    def _look_up(self, x: SassInstruction) -> Footprint:
        syntax = x.syntax
        if (opcode := syntax.opcode) not in self._text_is_not_enough:
            footprint = self._known[syntax] = self._make(syntax, _NO_DESCRIPTOR, False, False)
            return footprint
        has_barrier = opcode in self._mixed and x.control.write_barrier is not None
        key = (syntax, hidden_descriptor(x, self.arch), has_barrier, x.origin is None)
        return self._special.get(key) or self._special.setdefault(key, self._make(*key))

    def _make(self, syntax: Syntax, hidden: range, has_barrier: bool, is_new: bool) -> Footprint:
        guard, opcode, modifiers, texts = syntax
        never = guard in NEVER
        outline = texts if opcode in _LITERAL else map(self._outline, texts)
        key = (opcode, modifiers, has_barrier, is_new, never, *outline)
        if (shape := self._shapes.get(key)) is None:
            sm, table = self.arch.number, self.table
            shape = Shape(syntax, sm, table, has_barrier=has_barrier, is_new=is_new)
            self._shapes[key] = shape
        predicate = sum(self._numbers[guard]) * (-1 if guard[0] == "!" else 1) if guard else 0
        descriptor = (1 << hidden.stop) - (1 << hidden.start) if hidden else 0
        footprint = Footprint(shape, [*map(self._number, texts)], predicate, descriptor)
        if never:
            footprint.kills = 0
        return footprint if shape.understood else footprint.touching_everything()


def unknown_registers(syntax: Syntax) -> int:
    """Whatever the operands of an instruction that is not understood might cover."""
    effect = effects(syntax)
    return mask_of(effect.reads | effect.writes)
