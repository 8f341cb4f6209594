"""The format in which `tune` keeps its place, version 1."""

from pathlib import Path
from typing import Any

from pydantic import Field

from sasspatch.schema.document import read_document
from sasspatch.schema.model import Count, Integer, Model, Number, check_version, validate

VERSION = 1


class Change(Model):
    """One thing that the search did. Instructions are named by their address in the original."""

    lever: str
    steps: tuple[dict[str, Any], ...] = ()  # of a rule, with its parameters filled in
    yielding: tuple[Count, ...] = ()
    holding: tuple[Count, ...] = ()  # and reusing, where that is of use
    reusing: tuple[Count, ...] = ()  # where that is of use, unless it yields
    tightened: tuple[Count, ...] = ()
    stalls: tuple[tuple[Count, Count], ...] = ()
    moves: tuple[tuple[Count, Integer], ...] = ()  # by at most so many places, up if negative


class Point(Model):
    """A moment of the search. Ratios are over the original, and estimates only."""

    seconds: Number
    best: Number
    tried: tuple[Number, ...] = ()


class KernelSearch(Model):
    changes: tuple[Change, ...] = ()
    candidates: Count = 0
    trace: tuple[Point, ...] = ()
    levers: dict[str, tuple[Count, Count]] = Field(default_factory=dict)  # tried, and accepted


class SearchState(Model):
    version: Integer
    kernels: dict[str, KernelSearch]  # by code hash


def read_search(path: Path) -> SearchState:
    document = read_document(path, scale=16)
    check_version(document, "search", VERSION)
    return validate(SearchState, document)
