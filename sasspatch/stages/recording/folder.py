"""The files of a recording beside its manifest. Each is named by the hash of what it holds."""

from collections.abc import Iterable
from pathlib import Path

import xxhash
import zstandard

from sasspatch.errors import InputError
from sasspatch.files import read_bytes, sha256
from sasspatch.schema.recording import BLOCK_BYTES, RecordedLaunch

CODE, MEMORY = "code", "memory"
_MAX_CUBIN_BYTES = 1 << 30
# A usual level takes over ten times as long, to save from a tenth to a half of most arrays.
_ONLY_LONG_REPEATS = -1000


def digest_of(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def cubin_path(folder: Path, digest: str) -> Path:
    return folder / CODE / f"{digest}.cubin"


def block_path(folder: Path, digest: str) -> Path:
    return folder / MEMORY / f"{digest}.zst"


def files_of(folder: Path, launch: RecordedLaunch) -> tuple[Path, ...]:
    blocks = (block_path(folder, digest) for digest in sorted(launch.blocks))
    return cubin_path(folder, launch.cubin), *blocks


def require_files(paths: Iterable[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: the recording lacks this file; copy all of it")


def packed_block(data: memoryview) -> bytes:
    return zstandard.compress(data, level=_ONLY_LONG_REPEATS)


def read_block(path: Path) -> bytes:
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(read_bytes(path, 2 * BLOCK_BYTES))
        return _checked(path, stream.read(BLOCK_BYTES))
    except zstandard.ZstdError:
        raise _damaged(path) from None


def read_cubin(path: Path) -> bytes:
    return _checked(path, read_bytes(path, _MAX_CUBIN_BYTES))


def _checked(path: Path, data: bytes) -> bytes:
    # Version 1 named its files by the start of a SHA-256.
    if digest_of(data) != path.stem and sha256(data)[:32] != path.stem:
        raise _damaged(path)
    return data


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: damaged or changed since it was recorded; record again")
