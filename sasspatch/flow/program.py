"""A kernel with its analyses. Each is made when it is first asked for, and kept while it holds."""

from functools import cached_property

from sasspatch.flow.cfg import ControlFlow
from sasspatch.flow.dominators import Dominators
from sasspatch.flow.liveness import Liveness
from sasspatch.flow.loops import Loop, Loops
from sasspatch.flow.masks import UNKNOWN, Masks, masks
from sasspatch.flow.reaching import Definitions
from sasspatch.flow.routes import Routes
from sasspatch.flow.unwritten import unwritten_reads
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.units import TRANSFERS
from sasspatch.sass.word import CONTROL


class _Paths:
    """What depends only on the branches and labels."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    @cached_property
    def flow(self) -> ControlFlow:
        return ControlFlow(self._listing)

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.flow)

    @cached_property
    def dominators(self) -> dict[int, Dominators]:
        return {entry: Dominators(self.flow, entry) for entry in self.flow.entries}

    @cached_property
    def loops(self) -> Loops:
        return Loops(self.flow, self.dominators.values())


class _Values:
    """What depends on every operand too, but on no control field."""

    def __init__(self, listing: Listing, paths: _Paths) -> None:
        self._listing, self._paths = listing, paths

    @cached_property
    def masks(self) -> list[Masks]:
        found = [masks(x, self._listing.arch) for x in self._listing.instructions]
        for index in self._paths.routes.leaves:
            found[index] = UNKNOWN
        return found

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self._paths.flow, self._listing.instructions)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self._paths.flow, self._paths.routes, self.masks)

    @cached_property
    def unwritten_reads(self) -> dict[int, int]:
        return unwritten_reads(self._paths.flow, self._paths.routes, self.masks)


class Program:
    """Instructions and blocks are named by their index, and sets of registers are bit masks."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.instructions = listing.instructions
        self._paths = _Paths(listing)
        self._values = _Values(listing, self._paths)
        self.by_loop: dict[Loop, object] = {}  # analyses that higher layers make

    def edited(self, listing: Listing) -> "Program":
        """The program of an edited listing, with those analyses that the edits have left true."""
        if listing is self.listing:
            return self
        program = Program(listing)
        old, new = self.instructions, listing.instructions
        if len(old) != len(new) or listing.labels != self.listing.labels:
            return program
        replaced = [
            (a, b)
            for a, b in zip(old, new, strict=True)
            if a is not b and (a.text != b.text or (a.word ^ b.word) & ~CONTROL.mask)
        ]
        if not any(a.opcode in TRANSFERS or b.opcode in TRANSFERS for a, b in replaced):
            program._paths = self._paths
            program._values = _Values(listing, self._paths) if replaced else self._values
        return program

    @property
    def flow(self) -> ControlFlow:
        return self._paths.flow

    @property
    def routes(self) -> Routes:
        return self._paths.routes

    @property
    def dominators(self) -> dict[int, Dominators]:
        """For each function, by its first block."""
        return self._paths.dominators

    @property
    def loops(self) -> Loops:
        return self._paths.loops

    @property
    def masks(self) -> list[Masks]:
        """The registers of each instruction."""
        return self._values.masks

    @property
    def definitions(self) -> Definitions:
        return self._values.definitions

    @property
    def liveness(self) -> Liveness:
        return self._values.liveness

    @property
    def unwritten_reads(self) -> dict[int, int]:
        return self._values.unwritten_reads

    def loop_of(self, index: int) -> Loop | None:
        """The innermost loop around an instruction."""
        return self.loops.innermost.get(self.flow.block_of[index])

    def loads_by_loop(self) -> dict[Loop, list[int]]:
        """The global loads of each loop that has some, without those of the loops inside it."""
        found: dict[Loop, list[int]] = {}
        for index, x in enumerate(self.instructions):
            if x.opcode == "LDG" and (loop := self.loop_of(index)):
                found.setdefault(loop, []).append(index)
        return found

    def body(self, loop: Loop) -> list[int]:
        blocks = (self.flow.blocks[number] for number in sorted(loop.blocks))
        return [index for block in blocks for index in block.indices]
