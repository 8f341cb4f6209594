"""Patterns over operands: text, with `*` and `?`, captures such as `$A`, `_` and `...`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from sasspatch.schema.code_lines import CAPTURE

Captures = Mapping[str, str]

_NUMBER = re.compile(r"[-+]?(0x[0-9a-f]+|[0-9]+\.?[0-9]*(e[-+]?[0-9]+)?)", flags=re.IGNORECASE)
_TOKEN = re.compile(rf"{CAPTURE.pattern}|\*+|.", flags=re.DOTALL)


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> re.Pattern[str]:
    parts, seen = [], set()
    for token in _TOKEN.finditer(" ".join(pattern.replace(".reuse", "").split())):
        if name := token[1]:
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>.+?)")
            seen.add(name)
        else:
            parts.append({"*": ".*", "?": "."}.get(token[0][0]) or re.escape(token[0]))
    return re.compile(".*" if pattern == "_" else "".join(parts), flags=re.IGNORECASE)


@lru_cache(maxsize=1 << 14)
def _number(text: str) -> tuple[bool, float] | None:
    """With its sign, which tells -0 from 0."""
    if not _NUMBER.fullmatch(text):
        return None
    return text.startswith("-"), int(text, 16) if "x" in text.lower() else float(text)


def match_text(pattern: str, text: str, captures: Captures) -> Captures | None:
    """`captures` with those of this pattern added. A name stands for one text throughout."""
    if wanted := _number(pattern):  # YAML has already turned an unquoted 0x10 into 16
        return captures if _number(text) == wanted else None
    found = _compile(pattern).fullmatch(text)
    if not found:
        return None
    new = found.groupdict()
    if any(captures.get(name, value) != value for name, value in new.items()):
        return None
    return {**captures, **new} if new else captures


def match_operands(
    patterns: Sequence[str], operands: Sequence[str], captures: Captures
) -> Iterator[Captures]:
    """Every way in which the patterns fit all of the operands."""
    if not patterns:
        yield from () if operands else (captures,)
    elif patterns[0] == "...":
        for skipped in range(len(operands) + 1):
            yield from match_operands(patterns[1:], operands[skipped:], captures)
    elif operands and (bound := match_text(patterns[0], operands[0], captures)) is not None:
        yield from match_operands(patterns[1:], operands[1:], bound)
