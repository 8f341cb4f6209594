"""The control-flow graph of a kernel. Instructions and blocks are named by their index."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.labels import branch_targets
from sasspatch.sass.operands import Immediate, IndirectTarget, Label, Operand, Predicate, Register
from sasspatch.sass.units import TRANSFERS

_INDIRECT_JUMPS = frozenset({"BRX", "BRXU", "JMX", "JMXU"})
HELPER = "$__internal_"  # begins the name of a routine of ptxas's own, which no pointer holds
_ENDS = frozenset({"EXIT", "KILL", "RET"})


@dataclass
class Block:
    start: int
    end: int  # exclusive
    # Within one function: a call's successor is the block that it returns to.
    successors: list[int] = field(default_factory=list)
    predecessors: list[int] = field(default_factory=list)
    callees: list[int] = field(default_factory=list)  # first blocks of functions in this kernel
    calls_out: bool = False  # ends in a call to code in another section
    returns: bool = False
    may_skip_call: bool = False  # its call is guarded

    @property
    def indices(self) -> range:
        return range(self.start, self.end)


class ControlFlow:
    def __init__(self, listing: Listing) -> None:
        code = listing.instructions
        targets = {
            i: _targets(listing, x) for i, x in enumerate(code) if x.syntax.opcode in TRANSFERS
        }
        leaders = {0, *(i + 1 for i in targets), *(t for found in targets.values() for t in found)}
        starts = sorted(leader for leader in leaders if leader < len(code))
        self.blocks = [Block(a, b) for a, b in zip(starts, [*starts[1:], len(code)], strict=False)]
        self.block_of: list[int] = []
        for number, block in enumerate(self.blocks):
            self.block_of += [number] * (block.end - block.start)
        self.is_open_ended = False  # its last instruction may be followed by another
        for number, block in enumerate(self.blocks):
            last = code[block.end - 1]
            reached = [self.block_of[target] for target in targets.get(block.end - 1, ())]
            is_call = last.opcode == "CALL" and not _is_jump(last)
            if is_call:
                block.callees, block.calls_out = reached, not reached
                block.may_skip_call = last.syntax.is_conditional
            else:
                block.successors = reached
            block.returns = last.opcode == "RET"
            continues = is_call or last.opcode not in TRANSFERS or _is_conditional(last)
            self.is_open_ended = continues
            if continues and block.end < len(code) and number + 1 not in block.successors:
                block.successors.append(number + 1)
            for successor in block.successors:
                self.blocks[successor].predecessors.append(number)

    @cached_property
    def entries(self) -> list[int]:
        """The first block of the kernel, and of every function that it calls."""
        called = {callee for block in self.blocks for callee in block.callees}
        return sorted(called | {0}) if self.blocks else []

    @cached_property
    def runs_off_the_end(self) -> bool:
        last = len(self.blocks) - 1
        return last < 0 or (self.is_open_ended and last in self.reachable(0, through_calls=True))

    def reachable(
        self, entry: int, *, through_calls: bool = False, within: Container[int] | None = None
    ) -> set[int]:
        seen, stack = {entry}, [entry]
        while stack:
            block = self.blocks[stack.pop()]
            for successor in block.successors + (block.callees if through_calls else []):
                if successor not in seen and (within is None or successor in within):
                    seen.add(successor)
                    stack.append(successor)
        return seen


def _targets(listing: Listing, instruction: SassInstruction) -> list[int]:
    labels, opcode = listing.labels, instruction.opcode
    last = instruction.syntax.typed[-1] if instruction.syntax.operands else None
    is_absolute = "ABS" in instruction.syntax.modifiers
    addresses: Iterable[int | None] = ()
    if opcode in _ENDS:
        pass
    elif opcode in _INDIRECT_JUMPS:
        listed = branch_targets(instruction.text)
        addresses = map(labels.get, listed) if listed else labels.values()
    elif opcode == "CALL" and isinstance(last, Register | IndirectTarget):
        # Through a pointer: any function of this section, unless the address is absolute.
        functions = [a for name, a in labels.items() if a and not name.startswith((".L", HELPER))]
        addresses = () if is_absolute else functions
    elif isinstance(last, Label):
        addresses = [labels.get(last.name)]
    elif isinstance(last, Immediate) and not is_absolute:
        addresses = [int(last.value)]
    indices = {address // WORD_BYTES for address in addresses if address is not None}
    return sorted(index for index in indices if 0 <= index < len(listing.instructions))


def _is_jump(call: SassInstruction) -> bool:
    """ptxas leaves some loops with a CALL to a plain label, which never returns."""
    return any(isinstance(x, Label) and x.name.startswith(".L") for x in call.syntax.typed)


def _is_conditional(instruction: SassInstruction) -> bool:
    syntax = instruction.syntax
    if syntax.is_conditional or {"DIV", "CONV"}.intersection(syntax.modifiers):
        return True
    return instruction.opcode != "BRXU" and any(map(_is_condition, syntax.typed))


def _is_condition(operand: Operand) -> bool:
    if isinstance(operand, Predicate):
        return operand.number is not None or operand.inverted
    return isinstance(operand, Register) and operand.file == "UR"
