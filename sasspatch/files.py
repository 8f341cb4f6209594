"""Reading and writing files without surprises: size limits, clear errors, atomic replacement."""

import hashlib
import mmap
import os
import resource
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from sasspatch.errors import InputError

MAX_STREAM_BYTES = 512 << 20
TEMPORARY_PREFIX = ".sasspatch-"  # only a run that was killed outright leaves such a file
_SMALL_FILE = 64 << 10

Chunks = Iterable[bytes | memoryview]


def sha256(data: bytes | bytearray | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def bundled(name: str) -> Path:
    """A path under `rules/` or `samples/`: inside an installed package, or beside a checkout's."""
    package = Path(__file__).parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def read_bytes(path: Path, limit: int) -> bytes:
    too_large = InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    try:
        if path.stat().st_size > limit:
            raise too_large
        data = bytearray()
        with path.open("rb") as file:
            # A pipe or a device has no size to check beforehand.
            while len(data) <= limit and (chunk := file.read(1 << 20)):
                data += chunk
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > limit:
        raise too_large
    return bytes(data)


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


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
    try:
        if not path.is_file():
            return memoryview(read_bytes(path, MAX_STREAM_BYTES))
        with path.open("rb") as file:
            return mapped(file)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def _beside(target: Path) -> Path:
    return target.parent / f"{TEMPORARY_PREFIX}{secrets.token_hex(6)}.tmp"


def _finish(file: BinaryIO, target: Path, mode_from: Path | None) -> None:
    """Gives a new file the owner and attributes of the one it replaces, and makes it durable."""
    file.flush()
    if target.is_file():
        with suppress(OSError):
            os.fchown(file.fileno(), target.stat().st_uid, target.stat().st_gid)
        with suppress(OSError):
            for name in os.listxattr(target):
                os.setxattr(file.fileno(), name, os.getxattr(target, name))
    if (model := mode_from or target).is_file():
        os.fchmod(file.fileno(), stat.S_IMODE(model.stat().st_mode))
    os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, mode_from: Path | None = None) -> Iterator[BinaryIO]:
    """Opens a file beside `path`, and renames it over `path` if the block ends well.

    A symlink is followed. The result has the permissions of `mode_from`, or else of the file that
    it replaces. A process that has the old file open or mapped keeps the old contents.
    """
    target = Path(os.path.realpath(path))
    temporary = _beside(target)
    with _writing(path):
        if path.exists() and not path.is_file():
            # Renaming over /dev/null or a pipe would destroy it.
            with path.open("wb") as file:
                yield file
            return
        try:
            with temporary.open("xb") as file:
                yield file
                _finish(file, target, mode_from)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def replace_all(contents: Mapping[Path, Chunks], mode_from: Path | None = None) -> None:
    """Like `replacing`, but no file is renamed until all are written."""
    if len(contents) == 1:
        [(path, chunks)] = contents.items()
        with replacing(path, mode_from) as file:
            file.writelines(chunks)
        return
    staged = {path: _beside(path) for path in contents}
    try:
        for path, temporary in staged.items():
            with _writing(path), temporary.open("xb") as file:
                file.writelines(contents[path])
                _finish(file, path, mode_from)
        for path, temporary in staged.items():
            with _writing(path):
                temporary.replace(path)
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def copy_folder(source: Path, path: Path, changed: Mapping[str, Chunks]) -> None:
    """Copies a folder, with new contents for some files. `path` appears whole or not at all."""
    target = Path(os.path.realpath(path))
    temporary = _beside(target)

    def copy(old: str, new: str) -> None:
        if (chunks := changed.get(os.path.relpath(old, source))) is None:
            shutil.copy2(old, new)
            return
        with Path(new).open("xb") as file:
            file.writelines(chunks)
            _finish(file, Path(new), Path(old))

    with _writing(path):
        try:
            shutil.copytree(source, temporary, symlinks=True, copy_function=copy)
            _keep_links_inside(source, temporary)
            temporary.rename(target)
        except shutil.Error as error:
            raise InputError(f"{path}: cannot write it: {error.args[0][0][2]}") from None
        finally:
            shutil.rmtree(temporary, ignore_errors=True)


def _keep_links_inside(source: Path, copy: Path) -> None:
    """An absolute link within the copy would still lead to the file that was not patched."""
    root = source.resolve()
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = Path(os.path.realpath(link))
        if link.readlink().is_absolute() and target.is_relative_to(root):
            link.unlink()
            link.symlink_to(os.path.relpath(copy / target.relative_to(root), link.parent))


def write_bytes(path: Path, data: bytes, mode_from: Path | None = None) -> None:
    with replacing(path, mode_from) as file:
        file.write(data)


def _is_binary_in(folder: Path, path: Path) -> bool:
    """A report may be kept inside a folder that is an input, but not in place of a binary."""
    if not path.is_file() or not path.resolve().is_relative_to(os.path.realpath(folder)):
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(_SMALL_FILE)


def check_output(path: Path, *inputs: Path | None) -> None:
    """Fails early, before any work, if `path` cannot be written or is one of `inputs`."""
    if str(path) == "-":
        raise InputError("'-' does not stand for standard output here; name a file")
    try:
        if any(
            other and (same_file(path, other) or _is_binary_in(other, path)) for other in inputs
        ):
            raise InputError(
                f"{path}: this command uses that file for something else; name another"
            )
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file")
        if not Path(os.path.realpath(path)).parent.is_dir():
            raise InputError(f"{path}: cannot write it: the folder {path.parent} does not exist")
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def check_output_folder(path: Path, source: Path) -> None:
    """Fails early if a patched copy of the folder `source` cannot go to `path`."""
    target = Path(os.path.realpath(path))
    if same_file(path, source):
        return
    with _writing(path):
        if target.is_relative_to(os.path.realpath(source)):
            raise InputError(f"{path}: lies inside the input; name a folder outside it")
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{path}: exists already; name a new or empty folder")
        if not target.parent.is_dir():
            raise InputError(f"{path}: cannot write it: the folder {path.parent} does not exist")
