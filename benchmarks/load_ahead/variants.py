"""The treated forms of one library kernel that are worth timing."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.load_ahead import treating
from benchmarks.load_ahead.treating import Params
from sasspatch.binary.cubin import Cubin
from sasspatch.edit.writer import write
from sasspatch.files import sha256
from sasspatch.hazards.baseline import Baseline
from sasspatch.sass.disassemble import Listing, disassemble

# By kind, and whether in the outer loop.
_WIDE_SEARCH = {
    ("scout", False): (2, 4, 8, 16, 32),
    ("early", False): (2, 4, 8, 16),
    ("scout", True): (1, 2, 4),
    ("prefetch", False): (16,),
    ("prefetch", True): (2,),
}
_NARROW_SEARCH = {
    ("scout", False): (4, 8, 16),
    ("early", False): (4, 8),
    ("scout", True): (2,),
    ("prefetch", False): (16,),
}
_FREE_REGISTERS, _REGISTER_STEP = 32, 8


class Variant(NamedTuple):
    params: Params
    registers: int
    code_hash: str
    cubin: Path

    @property
    def label(self) -> str:
        return treating.spelled(self.params)


class Series(NamedTuple):
    variants: list[Variant]
    notes: dict[str, list[str]]  # by parameters
    failures: list[str]


def searches(kinds: Collection[str], *, wide: bool) -> list[list[Params]]:
    """Each has rising distances. The first is the rule's default."""
    table = _WIDE_SEARCH if wide else _NARROW_SEARCH
    return [[{}]] + [
        [{"kind": kind, "turns": turns} | ({"outer": True} if outer else {}) for turns in distances]
        for (kind, outer), distances in table.items()
        if kind in kinds
    ]


def read_kernel(path: Path, name: str) -> tuple[Listing, int]:
    """With its number of registers."""
    cubin = Cubin(treating.load(path))
    kernel = cubin.kernel_named(name)
    return disassemble(cubin, [kernel], jobs=1)[name], kernel.registers


def _allocated(registers: int) -> int:
    return max(_FREE_REGISTERS, registers + -registers % _REGISTER_STEP)


def make_series(path: Path, listing: Listing, rule: str, search: list[Params]) -> Series:
    """A variant has `grow` only if the rule gives other code without it."""
    cubin, name = Cubin(treating.load(path)), listing.name
    kernel = cubin.kernel_named(name)
    before, series = Baseline(listing, kernel), Series([], {}, [])

    def treated(params: Params) -> Listing | None:
        result, label = treating.treat(before, rule, params), treating.spelled(params)
        series.notes[label] = [f"{note.address:#x}: {note.text}" for note in result.notes]
        if result.failure:
            series.failures.append(f"{label}: {result.failure}")
        return result.listing

    def written(params: Params, after: Listing) -> Variant:
        new = write(cubin, {name: listing}, {name: after}).cubin
        variant = new.kernel_named(name)
        place = path.with_name(f"{path.stem}-{sha256(repr(params).encode())[:12]}.zst")
        treating.save(place, new.data, level=1)
        return Variant(params, variant.registers, variant.code_hash, place)

    def forms(params: Params, grown: Listing) -> Iterator[Variant]:
        variant = written({**params, "grow": True}, grown)
        if _allocated(variant.registers) == _allocated(kernel.registers) and params:
            yield variant._replace(params=params)  # occupancy is as it was: `grow` went unused
        elif (plain := treated(params)) and plain.code == grown.code:
            yield variant._replace(params=params)
        else:
            yield from [variant, written(params, plain)] if plain else [variant]

    for params in search:
        if not (grown := treated({**params, "grow": True})):
            break  # a longer distance is no easier
        series.variants.extend(forms(params, grown))
    return series
