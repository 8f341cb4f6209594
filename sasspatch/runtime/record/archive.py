"""A recording in the making: its files, and the limit on their size."""

import threading
from collections.abc import Sequence
from pathlib import Path

from sasspatch.files.transactions import writing_to
from sasspatch.schema.recording import FILE_NAME, RecordedLaunch, RecordingFile
from sasspatch.stages.recording.folder import (
    CODE,
    MEMORY,
    block_path,
    cubin_path,
    digest_of,
    files_of,
    packed_block,
    read_block,
)


class RecordingWriter:
    """The folder is new and nobody else's, and the caller renames it when it is whole."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._sizes: dict[Path, int] = {}
        self._lock = threading.Lock()
        with writing_to(folder.parent):
            folder.mkdir(0o700)  # it holds the user's data
            (folder / CODE).mkdir()
            (folder / MEMORY).mkdir()

    def add_block(self, data: memoryview) -> str:
        """For any thread."""
        path = block_path(self.folder, digest := digest_of(data))
        if self._is_new(path):
            self._write(path, packed_block(data))
        return digest

    def block(self, digest: str) -> bytes:
        return read_block(block_path(self.folder, digest))

    def add_cubin(self, data: bytes) -> str:
        path = cubin_path(self.folder, digest := digest_of(data))
        if self._is_new(path):
            self._write(path, data)
        return digest

    def _is_new(self, path: Path) -> bool:
        with self._lock:
            is_new = path not in self._sizes
            self._sizes.setdefault(path, 0)
        return is_new

    def _write(self, path: Path, data: bytes) -> None:
        with writing_to(self.folder.parent):
            self._sizes[path] = path.write_bytes(data)

    @property
    def size(self) -> int:
        return sum(self._sizes.values())

    def size_of(self, launches: Sequence[RecordedLaunch]) -> int:
        return sum(self._sizes[path] for path in self._files_of(launches))

    def _files_of(self, launches: Sequence[RecordedLaunch]) -> set[Path]:
        return {path for launch in launches for path in files_of(self.folder, launch)}

    def keep_only(self, launches: Sequence[RecordedLaunch]) -> None:
        for path in self._sizes.keys() - self._files_of(launches):
            path.unlink(missing_ok=True)
            del self._sizes[path]

    def finish(self, recording: RecordingFile) -> None:
        self.keep_only(recording.launches)
        text = recording.model_dump_json(by_alias=True, exclude_defaults=True, indent=1)
        self._write(self.folder / FILE_NAME, text.encode())
