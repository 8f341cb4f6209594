"""A recorded launch's memory on the GPU: as it is, as it was, and as it should become."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sasspatch.errors import InputError
from sasspatch.gpu.memory import Buffer
from sasspatch.gpu.toolbox import first_unequal_bytes
from sasspatch.schema.recording import RecordedLaunch, SavedMemory, block_places
from sasspatch.stages.recording.folder import read_block
from sasspatch.stages.recording.space import ReplaySpace
from sasspatch.toolchain.parallel import in_threads

_READERS = 8


class ReplayedBytes(NamedTuple):
    address: int  # in the program
    live: Buffer
    before: Buffer


class ReplayMemory:
    """A variable's `live` is only a copy, since each loaded module has its own."""

    def __init__(
        self, launch: RecordedLaunch, files: Mapping[str, Path], space: ReplaySpace
    ) -> None:
        self._space, self._files, self._token = space, files, object()
        self.outputs: dict[str, ReplayedBytes] = {}
        self.expected: dict[str, Buffer] = {}  # by the names of the outputs
        self.variables: dict[str, ReplayedBytes] = {}
        self._whole: list[ReplayedBytes] = []
        self._unwritten: list[ReplayedBytes] = []
        for saved in launch.memory:
            may_point = bool(saved.variable or launch.has_stored_pointers)
            self._add(saved, space.with_pointers_moved if may_point else lambda data: data)

    def _add(self, saved: SavedMemory, moved: Callable[[bytes], bytes]) -> None:
        before = Buffer.allocate(saved.size)
        self._upload(before, saved, saved.before, moved)
        if saved.variable:
            whole = self.variables[saved.variable] = ReplayedBytes(0, before.copy(), before)
        else:
            whole = ReplayedBytes(
                saved.address, self._space.buffer(saved.address, saved.size), before
            )
            self._whole.append(whole)
            self._unwritten += [_part(whole, *gap) for gap in _gaps(saved)]
        if saved.written:
            after = before.copy()
            pairs = zip(saved.before, saved.after, strict=True)
            self._upload(after, saved, tuple(new * (new != old) for old, new in pairs), moved)
            for offset, size in saved.written:
                name = saved.variable or f"memory at {saved.address + offset:#x}"
                self.outputs[name] = _part(whole, offset, size)
                self.expected[name] = after[offset : offset + size].copy()

    def _upload(
        self,
        target: Buffer,
        saved: SavedMemory,
        digests: tuple[str, ...],
        moved: Callable[[bytes], bytes],
    ) -> None:
        """An empty digest leaves its block alone."""
        places = zip(block_places(saved.address, saved.size), digests, strict=True)
        paths = {place: self._files[digest] for place, digest in places if digest}
        blocks = in_threads(read_block, paths.values(), _READERS)
        for ((offset, size), path), data in zip(paths.items(), blocks, strict=True):
            if len(data) != size:
                raise InputError(f"{path}: it has {len(data):,} bytes, and should have {size:,}")
            target[offset : offset + size].write(moved(data))

    def restore(self, *, everything: bool) -> None:
        """The outputs are enough between launches of code that is known to write only those."""
        is_own = self._space.holder is self._token
        written = (each for name, each in self.outputs.items() if name not in self.variables)
        for each in written if is_own and not everything else self._whole:
            each.live.copy_from(each.before)
        self._space.holder = self._token

    def stray_address(self) -> int | None:
        offsets = first_unequal_bytes([(each.live, each.before) for each in self._unwritten])
        found = zip(self._unwritten, offsets, strict=True)
        return next((each.address + at for each, at in found if at is not None), None)


def _part(whole: ReplayedBytes, offset: int, size: int) -> ReplayedBytes:
    part = slice(offset, offset + size)
    return ReplayedBytes(whole.address + offset, whole.live[part], whole.before[part])


def _gaps(saved: SavedMemory) -> Iterator[tuple[int, int]]:
    start = 0
    for offset, size in (*saved.written, (saved.size, 0)):
        if offset > start:
            yield start, offset - start
        start = offset + size
