"""Saving the memory that a launch reaches, before it and after it."""

from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_uint64, create_string_buffer
from dataclasses import dataclass
from itertools import islice

from sasspatch.binary.cubin import Cubin
from sasspatch.runtime.record.archive import RecordingWriter
from sasspatch.runtime.record.downloads import Downloads
from sasspatch.runtime.record.launch_calls import PendingLaunch
from sasspatch.runtime.record.outputs import outputs_in
from sasspatch.runtime.record.reach import ReachedMemory, reach_of
from sasspatch.runtime.record.remote import Remote, UnrecordableError
from sasspatch.runtime.record.traits import variables_of
from sasspatch.schema.recording import SavedMemory, block_places

NO_ROOM = "the recording has reached its size limit; raise --max-size"
_SHARE_FOR_ONE_LAUNCH = 4


@dataclass(frozen=True)
class Snapshot:
    memory: tuple[SavedMemory, ...]
    reach: ReachedMemory


@dataclass(frozen=True)
class _Source:
    address: int
    size: int
    variable: str | None = None
    is_as_loaded: bool = False  # a variable that holds what its cubin gives it

    @property
    def places(self) -> list[tuple[int, int]]:
        return block_places(0 if self.variable else self.address, self.size)


def snapshot(
    remote: Remote,
    downloads: Downloads,
    launch: PendingLaunch,
    cubin: Cubin,
    archive: RecordingWriter,
    room: int,
    proceed: Callable[[], int],
) -> Snapshot:
    """`proceed` makes the launch. It may not have been called when an error is raised."""
    remote.require("cuCtxSynchronize")
    limit = archive.limit // _SHARE_FOR_ONE_LAUNCH
    variables = dict(_variables(remote, launch, cubin, limit))
    reach = reach_of(remote, [launch.laid_out, *variables.values()], limit)
    if sum(extent.size for extent in reach.extents) > room:
        raise UnrecordableError(NO_ROOM)
    sources = [*(_Source(each.start, each.size) for each in reach.extents), *variables]

    def saved() -> list[tuple[str, ...]]:
        blocks = [(each.address + at, size) for each in sources for at, size in each.places]
        digests = iter(downloads.kept(remote, blocks, archive.add_block))
        return [tuple(islice(digests, len(each.places))) for each in sources]

    before = saved()
    if status := proceed() or remote.call("cuCtxSynchronize"):
        raise UnrecordableError(f"the program's own launch failed with error {status}")
    after = saved()
    memory = []
    for source, old, new in zip(sources, before, after, strict=True):
        if old != new or not source.is_as_loaded:
            facts: dict[str, object] = {"size": source.size, "before": old, "after": new}
            if source.variable:
                facts |= {"variable": source.variable, "written": [(0, source.size)] * (old != new)}
            else:
                blocks = list(zip(old, new, strict=True))
                found = outputs_in(
                    source.address, source.size, blocks, reach.pointers, archive.block
                )
                facts |= {"address": source.address, "written": tuple(found)}
            memory.append(SavedMemory.model_validate(facts))
    return Snapshot(tuple(memory), reach)


def _variables(
    remote: Remote, launch: PendingLaunch, cubin: Cubin, limit: int
) -> Iterator[tuple[_Source, bytes]]:
    module = remote.ask("cuFuncGetModule", launch.function) or 0
    for name, initial in variables_of(cubin):
        address, size, text = c_uint64(), c_size_t(), create_string_buffer(name.encode())
        if remote.call("cuModuleGetGlobal_v2", address, size, module, text):
            continue  # the program cannot find it either, as with a string for printf
        if (limit := limit - size.value) < 0:
            raise UnrecordableError("its module's variables are larger than one launch may be")
        places = block_places(0, size.value)
        data = b"".join(remote.download(address.value + at, length) for at, length in places)
        is_as_loaded = data == initial.ljust(size.value, b"\0")
        yield _Source(address.value, size.value, name, is_as_loaded), data
