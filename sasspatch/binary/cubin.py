"""A cubin: the ELF file that holds the machine code of some kernels for one architecture."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from sasspatch.binary.arch import Arch
from sasspatch.binary.demangle import demangle
from sasspatch.binary.elf import (
    ET_REL,
    MAGIC,
    SHF_EXECINSTR,
    SHT_PROGBITS,
    STT_FUNC,
    Elf,
    Section,
    Symbol,
)
from sasspatch.binary.nvinfo import Info, attributes, register_cap_in
from sasspatch.errors import InputError
from sasspatch.files import sha256

EM_CUDA = 190
WORD_BYTES = 16
RESERVED_SHARED_BYTES = 1024  # in each block, for the system, from sm_80 on
_NEW_ABI = 0x41
_ENTRY_POINT = 0x10
_COMPAT_ACCELERATED = 9


@dataclass(frozen=True)
class CubinKernel:
    """One code section: a kernel, or a device function that was compiled apart."""

    name: str
    arch: Arch
    code: bytes
    section: Section
    symbol: int
    is_entry: bool
    registers: int
    stack_bytes: int
    shared_bytes: int  # static only, with the 1 KiB that sm_90 and later reserve
    reserved_shared_bytes: int
    parameter_sizes: tuple[int, ...]
    max_threads: int | None
    cluster: tuple[int, ...] | None
    info: bytes = field(repr=False)  # its own attributes

    @property
    def own_shared_bytes(self) -> int:
        """The static shared memory that the source asks for, as `ptxas -v` reports it."""
        return self.shared_bytes - self.reserved_shared_bytes

    @property
    def requires_max_threads(self) -> bool:
        """Whether smaller blocks are refused too, as under `.reqntid`."""
        return any(a.kind == Info.REQUIRED_THREADS for a in attributes(self.info))

    @property
    def register_cap(self) -> int | None:
        """What ptxas worked out from launch bounds, `.maxnreg` or `-maxrregcount`."""
        return register_cap_in(self.info)

    @property
    def demangled(self) -> str:
        return demangle(self.name)

    @cached_property
    def code_hash(self) -> str:
        return sha256(self.code)


def is_cubin(data: bytes | memoryview) -> bool:
    """Judged from the first 20 bytes."""
    return data[:4] == MAGIC and data[18:20] == EM_CUDA.to_bytes(2, "little")


class _CubinElf(Elf):
    @cached_property
    def sections(self) -> tuple[Section, ...]:
        """Linked code can hold several local functions of one name: `f`, `f#2` and so on."""
        sections = super().sections
        seen: Counter[str] = Counter()
        suffixes = {}
        for section in sections:
            if section.name.startswith(".text."):
                seen[section.name] += 1
                if seen[section.name] > 1:
                    suffixes[section.number] = f"#{seen[section.name]}"
        if not suffixes:
            return sections
        owners = (s.number if s.name.startswith(".text.") else s.info for s in sections)
        return tuple(
            s._replace(name=s.name + suffixes[owner])
            if owner in suffixes and s.name.endswith(sections[owner].name.removeprefix(".text"))
            else s
            for s, owner in zip(sections, owners, strict=True)
        )


class Cubin:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.elf: Elf = _CubinElf(data)
        if self.elf.header.machine != EM_CUDA:
            raise InputError("an ELF file for a CPU, not a cubin")

    @cached_property
    def arch(self) -> Arch:
        flags = self.elf.header.flags
        if self.elf.header.os_abi != _NEW_ABI:
            return Arch(flags & 0xFF, "a" if flags & 0x800 else "")
        number = flags >> 8 & 0xFF
        compat = {a.kind: a.payload[:1] for a in attributes(self.elf.named(".nv.compat"))}
        if compat.get(_COMPAT_ACCELERATED, b"\1" if flags & 0x8 else b"") == b"\1":
            return Arch(number, "a")
        # Nothing but the recorded command line tells a family build from a plain one.
        return Arch(number, "f" if f"sm_{number}f" in (self.options or "") else "")

    @cached_property
    def _tool_note(self) -> list[str]:
        return self.elf.named(".note.nv.tkinfo").decode("ascii", "replace").split("\0")

    @cached_property
    def compiler(self) -> str | None:
        """The version of ptxas: `12.8` from the older ELF ABI, `13.0.88` from the newer."""
        for text in self._tool_note:
            if found := re.search(r"release [0-9.]+, V([0-9.]+)", text):
                return found[1]
        version = self.elf.header.version
        return f"{version // 10}.{version % 10}" if 50 <= version < 200 else None

    @cached_property
    def options(self) -> str | None:
        """The command line of ptxas, which only the newer ELF ABI records."""
        return next((text.strip() for text in self._tool_note if "-arch " in text), None)

    @cached_property
    def kernels(self) -> tuple[CubinKernel, ...]:
        if self.arch.unsupported_because:
            raise InputError(self.arch.unsupported_because)
        if not self.elf.sections:
            raise InputError("damaged: the cubin has no sections")
        self.elf.require_whole()
        code = [
            section
            for section in self.elf.sections
            if section.type == SHT_PROGBITS
            and section.flags & SHF_EXECINSTR
            and section.name.startswith(".text.")
        ]
        for first, second in pairwise(sorted(code, key=lambda s: (s.offset, s.size))):
            if first.offset + first.size > second.offset:
                raise InputError(f"damaged: sections {first.name} and {second.name} overlap")
        if len({section.name for section in code}) < len(code):
            raise InputError("damaged: two code sections have the same name")
        functions = {s.section: s for s in self.elf.symbols if s.type == STT_FUNC and not s.value}
        per_symbol = {
            (a.kind, a.words[0]): a.words[1]
            for a in attributes(self.elf.named(".nv.info"), only_size=8)
        }
        return tuple(self._kernel(s, functions.get(s.number), per_symbol) for s in code)

    def kernel_named(self, name: str) -> CubinKernel:
        """For a name that it is known to have."""
        return next(kernel for kernel in self.kernels if kernel.name == name)

    def _kernel(
        self, section: Section, symbol: Symbol | None, per_symbol: Mapping[tuple[int, int], int]
    ) -> CubinKernel:
        name = section.name.removeprefix(".text.")
        if section.size % WORD_BYTES:
            raise InputError(f"damaged: {section.name} is not a whole number of instructions")
        if symbol is None:
            raise InputError(f"damaged: {section.name} has no function symbol")
        sizes: dict[int, int] = {}
        triples: dict[int, tuple[int, ...]] = {}
        info = self.elf.named(f".nv.info.{name}")
        for attribute in attributes(info, only_size=12):
            words = triples[attribute.kind] = attribute.words
            if attribute.kind == Info.PARAMETER:
                sizes[words[1] & 0xFFFF] = words[2] >> 18
            elif attribute.kind == Info.LARGE_PARAMETER:
                sizes[words[1] & 0xFFFF] = words[2] & 0xFFFF
        bounds = triples.get(Info.REQUIRED_THREADS) or triples.get(Info.MAX_THREADS)
        shared = self.elf.by_name.get(f".nv.shared.{name}")
        shared_bytes = shared.size if shared else 0
        # Code that is not linked yet gets the reserve from the linker.
        has_reserve = self.arch.number >= 90 and self.elf.header.type != ET_REL
        stack = (per_symbol.get((k, symbol.number), 0) for k in (Info.FRAME_SIZE, Info.STACK_SIZE))
        return CubinKernel(
            name=name,
            arch=self.arch,
            code=self.elf.contents(section),
            section=section,
            symbol=symbol.number,
            is_entry=bool(symbol.other & _ENTRY_POINT),
            registers=per_symbol.get((Info.REGISTERS, symbol.number), section.info >> 24),
            # A recursive kernel's total is recorded as all ones.
            stack_bytes=max((size for size in stack if size != 0xFFFFFFFF), default=0),
            shared_bytes=shared_bytes,
            reserved_shared_bytes=min(shared_bytes, RESERVED_SHARED_BYTES) if has_reserve else 0,
            parameter_sizes=tuple(sizes[ordinal] for ordinal in sorted(sizes)),
            max_threads=bounds[0] * bounds[1] * bounds[2] if bounds else None,
            cluster=triples.get(Info.CLUSTER),
            info=info,
        )

    def with_code(self, code_by_name: Mapping[str, bytes]) -> "Cubin":
        """A copy that differs only in the code of these kernels, which keeps its length."""
        data = bytearray(self.data)
        for name, code in code_by_name.items():
            section = self.elf.by_name[f".text.{name}"]
            if len(code) != section.size:
                raise ValueError(f"{name}: new code must keep the length of the old")
            data[section.offset : section.offset + section.size] = code
        return Cubin(bytes(data))
