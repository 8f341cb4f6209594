"""Which files an nvcc, ptxas or clang command line may write."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SOURCES = (".cu", ".ptx", ".cubin", ".c", ".cc", ".cpp", ".cxx")
_PRODUCTS = (".o", ".cubin", ".fatbin")
_DEFAULT_NAMES = ("a.out", "a.a", "a_dlink.o", "a_dlink.cubin", "a_dlink.fatbin", "elf.o")
# Their value is another program's option, such as -Xcompiler -o.
_FORWARDING = ("-X", "--compiler-options", "--linker-options", "--ptxas-options")
_MAX_DEPTH = 8


def possible_outputs(arguments: Sequence[str]) -> list[Path]:
    """More than it will write, when there is no -o: the caller sees which of them change."""
    words = list(_expanded(arguments))
    folders = [Path(), *map(Path, _values(words, "-odir", "--output-directory"))]
    names = list(_values(words, "-o", "--output-file"))
    if not names:
        suffixes = "" if any(_values(words, "-x", "--x")) else _SOURCES
        stems = [Path(word).stem for word in words if word.endswith(suffixes) and word[:1] != "-"]
        names = [stem + suffix for stem in stems for suffix in _PRODUCTS] + list(_DEFAULT_NAMES)
        names += [word[2:] for word in words if word.startswith("-o")]  # -oFILE, or another option
    return list(dict.fromkeys(folder / name for folder in folders for name in names))


def _values(words: Sequence[str], *options: str) -> Iterator[str]:
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        is_forwarded = before.startswith(_FORWARDING) and "=" not in before
        if option in options and not is_forwarded and (value := value if equals else after):
            yield value


def _expanded(words: Sequence[str], depth: int = 0) -> Iterator[str]:
    """With the contents of option files, which build systems use for long lines."""
    yield from words
    files = [
        name for names in _values(words, "-optf", "--options-file") for name in names.split(",")
    ]
    for name in (*files, *(word[1:] for word in words if word.startswith("@"))):
        with suppress(OSError, ValueError):  # the compiler will say
            if depth < _MAX_DEPTH and Path(name).is_file():
                yield from _expanded(shlex.split(Path(name).read_text()), depth + 1)
