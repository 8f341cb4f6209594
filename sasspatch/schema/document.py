"""YAML files as plain data that remembers its line numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sasspatch.errors import InputError
from sasspatch.files import read_bytes, sha256

MAX_BYTES = 4 << 20
MAX_NODES = 500_000  # counted with aliases expanded
MAX_DEPTH = 40

Place = tuple[str | int, ...]  # keys and list positions, from the top of the document

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MERGE = "tag:yaml.org,2002:merge"
_SCALARS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXTS = {f"tag:yaml.org,2002:{name}" for name in ("str", "timestamp", "value", "merge")}


@dataclass(frozen=True)
class Document:
    name: str
    content: bytes
    data: dict[str, Any]
    lines: Mapping[Place, int]
    joined: Sequence[Place] = ()  # text on several lines, which YAML has made one

    @property
    def digest(self) -> str:
        return sha256(self.content)

    def error(self, place: Sequence[str | int], message: str) -> InputError:
        """An error at the deepest part of `place` that the file has."""
        known: Place = ()
        for step in place:
            if (deeper := (*known, _fold(step))) in self.lines:
                known = deeper
        path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in known).lstrip(".")
        return InputError(
            f"{self.name}:{self.lines[known]}: {path + ': ' if path else ''}{message}"
        )


def _fold(step: str | int) -> str | int:
    return step.lower() if isinstance(step, str) else step


def read_document(path: Path, scale: int = 1) -> Document:
    """`scale` multiplies the limits on size, for a format that grows with a whole library."""
    return parse_document(read_bytes(path, scale * MAX_BYTES), str(path), scale)


def parse_document(content: bytes, name: str, scale: int = 1) -> Document:
    reader = _Reader(name, scale * MAX_NODES)
    data = reader.read(content)
    if not isinstance(data, dict):
        what = "is empty" if data is None else "must be a mapping of keys to values"
        raise InputError(f"{name}:1: the file {what}")
    return Document(name, content, data, reader.lines, reader.joined)


def parse_value(text: str, name: str) -> Any:
    """A value typed on the command line, read as YAML. What YAML cannot read is plain text."""
    try:
        value = _Reader(name).read(text.encode(errors="replace"))
    except InputError:
        return text
    return text if value is None else value


class _Reader:
    def __init__(self, name: str, max_nodes: int = MAX_NODES) -> None:
        self.name, self.max_nodes = name, max_nodes
        self.lines: dict[Place, int] = {(): 1}
        self.joined: list[Place] = []
        self.nodes = 0
        self.constructor = yaml.constructor.SafeConstructor()

    def read(self, content: bytes) -> Any:
        try:
            self._check_depth(content)
            documents = [n for n in yaml.compose_all(content, _Loader) if n.value != ""]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, (error.context, error.problem)))
            if b"\t" in b"".join(content.split(b"\n")[line - 1 : line]):
                cause += "; indent with spaces, not tabs"
            elif "\u00a0".encode() in content:
                cause += "; the file holds a no-break space, which YAML does not take for a space"
            raise InputError(f"{self.name}:{line}: not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise InputError(f"{self.name}:{line}: not UTF-8 text: {error.reason}") from None
        if len(documents) > 1:
            raise self._error(documents[1], "a second YAML document; keep one to a file")
        return self._convert(documents[0], ()) if documents else None

    def _check_depth(self, content: bytes) -> None:
        # Ahead of composing, which recurses in C and would crash on deep nesting.
        depth = 0
        for count, event in enumerate(yaml.parse(content, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event, depth, count // 2)

    def _check_limits(self, at: Any, depth: int, nodes: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(at, f"nested deeper than the limit of {MAX_DEPTH}")
        if nodes > self.max_nodes:
            raise self._error(at, f"more values than the limit of {self.max_nodes:,}")

    def _error(self, at: Any, message: str) -> InputError:
        return InputError(f"{self.name}:{at.start_mark.line + 1}: {message}")

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self.nodes += 1
        self._check_limits(node, len(place), self.nodes)
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*place, n)) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if node.tag in _TEXTS:
            is_plain = getattr(node, "style", None) in (None, "", ">")
            if is_plain and node.end_mark.line > node.start_mark.line:
                self.joined.append(place)
            return node.value
        if node.tag not in _SCALARS:
            raise self._error(node, f"'{node.tag}' is a YAML tag; if it is meant as text, quote it")
        if re.fullmatch(r"[-+]?0b?[0-9_]+|.*:.*", node.value):
            return node.value  # YAML would read 010 as 8, 0b10 as 2 and 1:30 as 90
        try:
            return self.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, f"cannot read the value '{node.value[:40]}'") from None

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        result: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        first_line: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a plain name")
            if key.value in first_line:
                first = first_line[key.value]
                raise self._error(key, f"duplicate key '{key.value}', first seen on line {first}")
            first_line[key.value] = key.start_mark.line + 1
            inner = (*place, _fold(key.value))
            self.lines[inner] = key.start_mark.line + 1
            converted = self._convert(value, inner)
            if key.tag != _MERGE:
                result[key.value] = converted
                continue
            for parent in converted if isinstance(converted, list) else [converted]:
                if not isinstance(parent, dict):
                    raise self._error(key, "'<<' takes a mapping or a list of mappings")
                inherited = parent | inherited
        return inherited | result
