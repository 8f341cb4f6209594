"""The registers that an instruction reads and writes, with their true widths."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from sasspatch.binary.arch import Arch
from sasspatch.sass.instruction import UNREADABLE, SassInstruction, Syntax
from sasspatch.sass.operands import Descriptor, Immediate, OtherOperand, parse_operand
from sasspatch.sass.registers import END, register
from sasspatch.sass.roles import TEXTURES, result_count
from sasspatch.sass.widths import width
from sasspatch.sass.word import LOAD_DESCRIPTOR, OPCODE_HIGH, STORE_DESCRIPTOR

# What an operand of unknown width is taken to cover.
_GENEROUS_WIDTH = 4
_EVERY_REGISTER = frozenset(range(END))
_NUMBER = re.compile(r"-?0x[0-9a-f]+|(?<=[RPB])[0-9]+|^[-+0-9][-+.e0-9]*$|`.*")
_MAX_LAYOUTS = 1 << 14
_PREDICATES = 7
_URZ = 63
HIDDEN_DESCRIPTORS = {
    **dict.fromkeys(("LD", "LDG"), LOAD_DESCRIPTOR),
    **dict.fromkeys(("ATOM", "ATOMG", "LDGSTS", "RED", "ST", "STG"), STORE_DESCRIPTOR),
}


class Effects(NamedTuple):
    reads: frozenset[int]  # by source operands; the guard is apart
    writes: frozenset[int]
    guard: frozenset[int]
    known: bool  # if not, `reads` and `writes` are both whatever the operands might cover


class Access(NamedTuple):
    """Some registers that an operand covers, relative to one that it names."""

    position: int  # of the operand
    mention: int  # which of the registers in that operand
    offsets: range
    is_write: bool


# By opcode, modifiers and the outlines of the operands.
_layouts: dict[tuple[object, ...], list[Access] | None] = {}
_outline_of = itemgetter(0)


@lru_cache(maxsize=1 << 16)
def effects(syntax: Syntax) -> Effects:
    guard, opcode, modifiers, texts = syntax
    parts = [*map(_parts, texts)]
    # A texture's last number says how many results it has.
    key = (opcode, modifiers, *(texts if opcode in TEXTURES else map(_outline_of, parts)))
    if key not in _layouts:
        if len(_layouts) > _MAX_LAYOUTS:
            _layouts.clear()
        _layouts[key] = layout(syntax)
    if (accesses := _layouts.get(key)) is None:
        return _unknown(syntax, _guard(guard))
    reads, writes = masked_predicates(syntax) if "PR" in texts or "UPR" in texts else ([], [])
    for position, which, offsets, is_write in accesses:
        if (first := parts[position][1][which]) is not None:
            (writes if is_write else reads).extend(
                range(first + offsets.start, first + offsets.stop)
            )
    return Effects(frozenset(reads), frozenset(writes), _guard(guard), known=True)


@lru_cache(maxsize=1 << 17)
def _parts(text: str) -> tuple[str, tuple[int | None, ...]]:
    """All of an operand that `layout` depends on, and the numbers of its registers."""
    operand = parse_operand(text)
    named = operand.registers
    # With a digit for each number and no symbol, the text says all that, and is quick to compare.
    outline = text if isinstance(operand, OtherOperand) else _NUMBER.sub("0", text)
    return outline, tuple([mention.index for mention in named])


@lru_cache(maxsize=1 << 8)
def _guard(text: str | None) -> frozenset[int]:
    return frozenset(n for n in _parts(text)[1] if n is not None) if text else frozenset()


def layout(syntax: Syntax) -> list[Access] | None:
    """None if the instruction is not known. The answer does not depend on register numbers."""
    results = result_count(syntax)
    if results is None:
        return None
    accesses = []
    for position, operand in enumerate(syntax.typed):
        for which, mention in enumerate(operand.registers):
            size = width(syntax, position, results, mention)
            if size is None:
                return None
            only_b_is_described = (
                isinstance(operand, Descriptor) and operand.kind == "gdesc" and position == 2
            )
            offsets = range(2 if only_b_is_described else 0, size)
            accesses.append(Access(position, which, offsets, position < results))
    return accesses


def masked_predicates(syntax: Syntax) -> tuple[list[int], list[int]]:
    """What P2R reads and what R2P writes: the predicates that their last operand selects."""
    for position, operand in enumerate(syntax.operands):
        if operand in ("PR", "UPR"):
            last = syntax.typed[-1]
            mask = int(last.value) if isinstance(last, Immediate) else -1
            moved = [register(operand[:-1], n) for n in range(_PREDICATES) if mask >> n & 1]
            # A mask in a register may leave any of them as it was.
            may_keep = mask < 0 and len(syntax.operands) > 2
            return (moved, []) if position else (moved * may_keep, moved)
    return [], []


def hidden_descriptor(instruction: SassInstruction, arch: Arch) -> range:
    """The uniform registers that a global access reads on sm_8x, where the text leaves them out."""
    field = HIDDEN_DESCRIPTORS.get(instruction.opcode)
    if not field or arch.number // 10 != 8 or not OPCODE_HIGH.get(instruction.word):
        return range(0)
    number = field.get(instruction.word)
    named = (mention for operand in instruction.syntax.typed for mention in operand.registers)
    if number == _URZ or any(mention.file == "UR" for mention in named):
        return range(0)
    return range(register("UR", number), register("UR", number + 2))


def _unknown(syntax: Syntax, guard: frozenset[int]) -> Effects:
    if syntax.opcode == UNREADABLE:
        return Effects(_EVERY_REGISTER, _EVERY_REGISTER, guard, known=False)
    covered = frozenset(
        number
        for operand in syntax.typed
        for mention in operand.registers
        for number in mention.span(_GENEROUS_WIDTH if mention.file.endswith("R") else 1)
    )
    return Effects(covered, covered, guard, known=False)
