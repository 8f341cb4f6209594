"""Reading files, within limits and with errors that name them."""

import hashlib
import mmap
import os
import resource
from pathlib import Path
from typing import IO

from sasspatch.errors import InputError
from sasspatch.files.transactions import note_reading

MAX_STREAM_BYTES = 512 << 20
_SMALL_FILE = 64 << 10


def sha256(data: bytes | bytearray | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def bundled(name: str) -> Path:
    """A path under `rules/` or `samples/`: inside an installed package, or beside a checkout's."""
    package = Path(__file__).parent.parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def read_bytes(path: Path, limit: int) -> bytes:
    too_large = InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    note_reading(path)
    try:
        if (size := path.stat().st_size) > limit:
            raise too_large
        with path.open("rb") as file:
            chunks = [file.read(size)]
            # A pipe or a device has no size to check beforehand.
            while size <= limit and (chunk := file.read(1 << 16)):
                chunks.append(chunk)
                size += len(chunk)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if size > limit:
        raise too_large
    return b"".join(chunks)


def mapped(file: IO[bytes]) -> memoryview:
    """The contents of an open file, which stay readable after it is closed."""
    if os.fstat(file.fileno()).st_size < _SMALL_FILE:
        file.seek(0)
        return memoryview(file.read())
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if file.fileno() > soft // 2:  # each mapping holds a descriptor, and a folder may need many
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def map_file(path: Path) -> memoryview:
    note_reading(path)
    try:
        if not path.is_file():
            return memoryview(read_bytes(path, MAX_STREAM_BYTES))
        with path.open("rb") as file:
            return mapped(file)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
