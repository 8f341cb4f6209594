"""Iterating over kernels, and their instructions, blocks and loops."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sasspatch.api.arguments import Names, Source, to_selection, with_warnings
from sasspatch.binary.cubin import Cubin, CubinKernel
from sasspatch.flow.program import Program
from sasspatch.hazards.loop_summary import LoopSummary, summarise_loops
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.sass import instruction
from sasspatch.sass.disassemble import Listing, disassemble
from sasspatch.sass.labels import label_in
from sasspatch.sass.source_lines import SourceLine
from sasspatch.sass.spills import annotated_spills


@dataclass(frozen=True)
class Instruction:
    address: int
    word: int  # all 128 bits
    text: str
    guard: str | None  # such as "!P0"
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    control: str  # as in a listing
    stall: int
    yields: bool
    target: int | None = None  # the address that a branch, a call or a BSSY names
    source: SourceLine | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.control} /*{self.address:04x}*/ {self.text} ;"


@dataclass(frozen=True)
class BasicBlock:
    """Other blocks, and loops, are named by their addresses."""

    address: int
    instructions: tuple[Instruction, ...]
    successors: tuple[int, ...]  # a call's is the block that it returns to
    callees: tuple[int, ...]
    loop: int | None  # the innermost one around it


@dataclass(frozen=True)
class Kernel:
    name: str
    demangled: str
    arch: str
    image: str  # its place in the binary, or empty in a bare cubin
    registers: int
    shared_bytes: int
    stack_bytes: int
    code_hash: str
    code: bytes = field(repr=False)
    _cubin: bytes = field(repr=False, compare=False)

    def instructions(self) -> list[Instruction]:
        """Runs nvdisasm, or reads its cache."""
        listing = _program(self._cubin, self.name).listing
        return [_describe(x, listing) for x in listing.instructions]

    def blocks(self) -> list[BasicBlock]:
        """In address order. Each instruction is in one, and so is the padding at the end."""
        program, code = _program(self._cubin, self.name), self.instructions()
        starts = [code[block.start].address for block in program.flow.blocks]
        loops = {number: starts[loop.header] for number, loop in program.loops.innermost.items()}
        return [
            BasicBlock(
                address=starts[number],
                instructions=tuple(code[block.start : block.end]),
                successors=tuple(starts[other] for other in block.successors),
                callees=tuple(starts[other] for other in block.callees),
                loop=loops.get(number),
            )
            for number, block in enumerate(program.flow.blocks)
        ]

    def loops(self) -> list[LoopSummary]:
        """As `inspect --loops` gives them: each loop is followed by those inside it."""
        spills = set(annotated_spills(_own(self._cubin, self.name)))
        return list(summarise_loops(_program(self._cubin, self.name), spills))


_parsed = lru_cache(maxsize=1)(Cubin)  # kernels are mostly asked one cubin after another


@lru_cache(maxsize=1)
def _program(data: bytes, name: str) -> Program:
    return Program(disassemble(_parsed(data), [_own(data, name)])[name])


def _own(data: bytes, name: str) -> CubinKernel:
    return _parsed(data).kernel_named(name)


class Binary:
    """Made by `load`."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def __getstate__(self) -> tuple[object, Filter]:
        """A file is mapped, so a copy opens it again."""
        source = self._selection.source
        return source.absolute() if isinstance(source, Path) else source, self._selection.only

    def __setstate__(self, state: tuple[Path | bytes, Filter]) -> None:
        self._selection = Selection(*state)

    def kernels(self) -> Iterator[Kernel]:
        """Loads one image at a time, so that a large library never lies in memory whole."""
        parts = self._selection.parts()
        while True:
            with with_warnings():
                part = next(parts, None)
            if part is None:
                return
            for kernel in part.kernels:
                yield Kernel(
                    name=kernel.name,
                    demangled=kernel.demangled,
                    arch=str(kernel.arch),
                    image=part.image.label,
                    registers=kernel.registers,
                    shared_bytes=kernel.own_shared_bytes,
                    stack_bytes=kernel.stack_bytes,
                    code_hash=kernel.code_hash,
                    code=kernel.code,
                    _cubin=part.cubin.data,
                )


def load(source: Source, *, kernel: Names = (), arch: Names = ()) -> Binary:
    """Opens a path or bytes. `kernel` and `arch` select as on the command line."""
    with with_warnings():
        return Binary(to_selection(source, kernel, arch))


def _describe(found: instruction.SassInstruction, listing: Listing) -> Instruction:
    control = found.control
    label = None if found.opcode == "RET" else label_in(found.text)  # RET names only its base
    return Instruction(
        found.address,
        found.word,
        found.text,
        *found.syntax,
        str(control),
        control.stall,
        control.yields,
        listing.labels.get(label or ""),
        found.source,
    )
