"""Tables of code offsets in `.nv.constant2.<kernel>`, which lie unmarked among other constants."""

import struct
from collections.abc import Iterable, Iterator, Sequence

from sasspatch.binary.relayout.moves import NewCode


def jump_tables(
    section: bytes, branches: Iterable[Sequence[int]], functions: Iterable[int], new: NewCode
) -> bytes:
    """`branches` has the targets of each indirect branch, and `functions` the local functions."""
    result = bytearray(section)
    tables = [(targets, struct.pack(f"<{len(targets)}I", *targets)) for targets in branches]
    for targets, table in tables:
        found = list(_occurrences(section, table, 4))
        if not found:
            raise new.refusal("its code cannot move: the table of an indirect branch was not found")
        # The linker puts the tables of called functions here too, and they may look the same.
        if len(found) > sum(len(list(_occurrences(own, table, 4))) for _, own in tables):
            raise new.refusal("its code cannot move: another constant looks like its jump table")
        for offset in found:
            struct.pack_into(f"<{len(targets)}I", result, offset, *map(new.place, targets))
    if new.calls_through_table:
        entries = {f: list(_occurrences(section, struct.pack("<Q", f), 8)) for f in functions}
        if not any(entries.values()):
            raise new.refusal("its code cannot move: the table of its functions was not found")
        for function, offsets in entries.items():
            for offset in offsets:
                struct.pack_into("<Q", result, offset, new.place(function))
    return bytes(result)


def _occurrences(data: bytes, wanted: bytes, alignment: int) -> Iterator[int]:
    offset = data.find(wanted)
    while offset >= 0:
        if offset % alignment == 0:
            yield offset
        offset = data.find(wanted, offset + 1)
