"""The format of `recording.json`: what `record` saved, and what it skipped."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sasspatch.errors import InputError
from sasspatch.schema.document import read_document
from sasspatch.schema.model import (
    Count,
    Integer,
    Model,
    Number,
    Positive,
    Text,
    check_version,
    mistake,
    validate,
)

VERSION = 2
FILE_NAME = "recording.json"
BLOCK_BYTES = 4 << 20

Digest = Annotated[Text, Field(pattern="^[0-9a-f]{32}$")]
Dimensions = tuple[Positive, Positive, Positive]
FloatType = Literal["float16", "bfloat16", "float32", "float64"]
Preference = Literal["PREFERRED_SHARED_MEMORY_CARVEOUT", "CLUSTER_SCHEDULING_POLICY_PREFERENCE"]


def block_places(address: int, size: int) -> list[tuple[int, int]]:
    """Offsets and sizes. Blocks end at round addresses, so that launches have many in common."""
    starts = [0, *range(BLOCK_BYTES - address % BLOCK_BYTES, size, BLOCK_BYTES)]
    return [(start, end - start) for start, end in zip(starts, [*starts[1:], size], strict=True)]


class SavedMemory(Model):
    """Some of the GPU's memory, or a `__device__` or `__constant__` variable."""

    variable: Text | None = None
    address: Annotated[Count, Field(lt=1 << 57)] = 0
    size: Annotated[Positive, Field(le=1 << 40)]
    before: tuple[Digest, ...]  # of each block
    after: tuple[Digest, ...]
    written: tuple[tuple[Count, Positive], ...] = ()  # the offset and size of each output

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not len(self.before) == len(self.after) == len(block_places(self.address, self.size)):
            raise mistake("its blocks do not add up to its size")
        ends = [0, *(end for at, size in self.written for end in (at, at + size)), self.size]
        if ends != sorted(ends):
            raise mistake("its outputs overlap, or lie outside it")
        return self


class ShapeTotal(Model):
    """The launches of a kernel that had one grid and block, and took about the same time."""

    kernel: Text
    grid: Dimensions
    block: Dimensions
    launches: Count
    seconds: Number


class SkippedLaunch(ShapeTotal):
    reason: Text


class RecordedLaunch(ShapeTotal):
    name: Text
    library: Text | None = None  # None for code that was generated
    cubin: Digest
    code_hash: Text
    cluster: Dimensions | None = None
    shared_bytes: Count = 0
    cooperative: bool = False
    preferences: dict[Preference, Integer] = Field(default_factory=dict)
    parameters: tuple[Annotated[Text, Field(pattern="^([0-9a-f]{2})+$")], ...]
    memory: tuple[SavedMemory, ...]
    has_stored_pointers: bool = False
    in_graph: bool = False
    float_atomics: FloatType | None = None

    @property
    def written_bytes(self) -> int:
        return sum(size for each in self.memory for _, size in each.written)

    @property
    def blocks(self) -> set[str]:
        return {digest for each in self.memory for digest in (*each.before, *each.after)}


class RecordingFile(Model):
    version: Integer
    program: tuple[Text, ...]
    card: Text
    kernel_seconds: Number  # of all the program's launches
    launches: tuple[RecordedLaunch, ...]
    skipped: tuple[SkippedLaunch, ...] = ()


def read_recording(folder: Path) -> RecordingFile:
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder}: it has no {FILE_NAME}; make one with `sasspatch record -o`")
    document = read_document(folder / FILE_NAME, scale=16)
    check_version(document, "recording", VERSION)
    return validate(RecordingFile, document)
