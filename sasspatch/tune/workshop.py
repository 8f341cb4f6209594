"""Turning changes into verified edits and cubins, on all cores."""

import multiprocessing
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

from sasspatch.binary.cubin import WORD_BYTES, Cubin
from sasspatch.binary.delta import Delta
from sasspatch.edit.writer import write
from sasspatch.errors import MissingError, RefusedError
from sasspatch.flow.masks import mask_of, members
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.reach import Reach
from sasspatch.pipeline.patch_image import Proposal, judge_and_write
from sasspatch.sass.word import join_words
from sasspatch.schema.search import Change
from sasspatch.toolchain.parallel import become_worker
from sasspatch.tune.candidate import Candidate, loads_ahead
from sasspatch.tune.levers.ahead import AheadLever
from sasspatch.tune.levers.proposer import Proposer
from sasspatch.tune.sites import Sites
from sasspatch.verify.increments import judge_increment

Changes = Sequence[Change]
Result = TypeVar("Result")

_REMEMBERED = 4
_NICENESS = 2  # feeding the GPU comes first


@dataclass(frozen=True)
class Entrant:
    """A candidate that the verifier has accepted."""

    changes: tuple[Change, ...]
    cubin: bytes

    @property
    def loads_ahead(self) -> bool:
        return any(map(loads_ahead, self.changes))


@dataclass(frozen=True)
class Variation:
    """One edit to an entrant, which the verifier has accepted."""

    change: Change
    delta: Delta
    reach: Reach | None  # None if it must be the only edit

    def meets(self, other: "Variation") -> bool:
        return not self.reach or not other.reach or self.reach.meets(other.reach)


@dataclass
class Harvest:
    was_ordered: bool = False  # its changes were given, and not drawn
    variations: list[Variation] = field(default_factory=list)
    pulled: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)


class Builder:
    def __init__(self, cubin: Cubin, baseline: Baseline, sites: Sites, grow: bool = False) -> None:
        self.cubin, self.baseline, self.sites, self._grow = cubin, baseline, sites, grow
        self._original = Candidate.original(baseline)
        self._recent: list[Candidate] = []
        self._bench: _Bench | None = None

    @cached_property
    def ahead(self) -> AheadLever:
        return AheadLever(self._original.draft, self._grow)

    def candidate(self, changes: Changes) -> Candidate:
        """Most lists extend a recent one, so that only their end has to be worked out."""
        known = (c for c in self._recent if tuple(changes[: len(c.changes)]) == c.changes)
        start = max(known, key=lambda c: len(c.changes), default=self._original)
        if len(start.changes) == len(changes):
            return start
        self._recent = [start.plus(changes[len(start.changes) :]), *self._recent][:_REMEMBERED]
        return self._recent[0]

    def build(self, changes: Changes) -> Entrant | None:
        """None if the verifier refuses it."""
        candidate = self.candidate(changes)
        try:
            return Entrant(candidate.changes, self.judged(candidate))
        except RefusedError:
            return None

    def judged(self, candidate: Candidate) -> bytes:
        proposal = Proposal(self.baseline, candidate.listing, False, may_grow=candidate.may_grow)
        _, written = judge_and_write(self.cubin, [proposal])
        return (written.cubin if written else self.cubin).data

    def vary(self, base: Entrant, changes: Changes) -> Harvest:
        """Each of these by itself."""
        harvest = Harvest(was_ordered=True)
        for change in changes:
            self._bench_for(base).pull(change.lever, harvest, change)
        return harvest

    def propose(
        self, base: Entrant, weights: Mapping[str, float], seed: str, count: int, seconds: float
    ) -> Harvest:
        """Pulls levers at random, so many times or for so long."""
        bench, harvest = self._bench_for(base), Harvest()
        bench.proposer.draw.seed(seed)
        deadline = time.monotonic() + seconds
        for lever in bench.proposer.draw.choices([*weights], [*weights.values()], k=count):
            bench.pull(lever, harvest)
            if time.monotonic() > deadline:
                break
        return harvest

    def _bench_for(self, base: Entrant) -> "_Bench":
        if not self._bench or self._bench.base.cubin != base.cubin:
            self._bench = _Bench(self, base)
        return self._bench


class _Bench:
    """What all edits to one entrant share."""

    def __init__(self, builder: Builder, base: Entrant) -> None:
        self.builder, self.base = builder, base
        self.candidate = builder.candidate(base.changes)
        self.proposer = Proposer(self.candidate.draft, builder.sites, random.Random())
        self.name = builder.baseline.listing.name
        self.offset = Cubin(base.cubin).elf.by_name[f".text.{self.name}"].offset

    def _propose(self, lever: str) -> Change | None:
        if lever == "ahead":
            return self.builder.ahead.propose(self.proposer.draw) if self.builder.ahead else None
        return self.proposer.propose(lever)

    def pull(self, lever: str, harvest: Harvest, given: Change | None = None) -> None:
        """The lever draws a change, unless one is given."""
        started = time.process_time()
        try:
            change = given or self._propose(lever)
            if change and (variation := self._variation(change)):
                harvest.variations.append(variation)
        except RefusedError:
            pass
        harvest.pulled[lever] += 1
        harvest.seconds[lever] = harvest.seconds.get(lever, 0) + time.process_time() - started

    def _variation(self, change: Change) -> Variation | None:
        before = self.candidate
        if (after := before.plus([change])) is before:
            return None
        reach = None if change.ahead else judge_increment(before.draft.comparison, after.listing)
        if reach is None:
            delta = Delta.between(self.base.cubin, self.builder.judged(after))
        else:
            delta = self._delta(after, reach)
            # What it names and leaves alone, it would not leave alone after another edit there.
            named = (before.draft.index_of.get(origin) for origin in change.named)
            reach = reach._replace(places=reach.places | mask_of(n for n in named if n is not None))
        return Variation(change, delta, reach) if delta.offsets else None

    def _delta(self, after: Candidate, reach: Reach) -> Delta:
        old, new = self.candidate.listing.instructions, after.listing.instructions
        if any(old[n][3:] != new[n][3:] for n in members(reach.places)):
            # Tables in the cubin may name what has moved.
            listings = {self.name: self.builder.baseline.listing}, {self.name: after.listing}
            return Delta.between(self.base.cubin, write(self.builder.cubin, *listings).cubin.data)
        span = slice(next(members(reach.places)), reach.places.bit_length())
        was, now = (join_words(x.word for x in code[span]) for code in (old, new))
        return Delta.between(was, now, self.offset + span.start * WORD_BYTES, len(self.base.cubin))


_builder: Builder


def _adopt(builder: Builder) -> None:
    global _builder
    become_worker()
    os.nice(_NICENESS)
    _builder = builder


def _call(method: Callable[..., Result], *arguments: object) -> Result:
    return method(_builder, *arguments)


class Workshop:
    """The processes are forked once, and inherit the analysis of the original."""

    def __init__(self, builder: Builder, jobs: int) -> None:
        self.builder, self.jobs = builder, jobs
        builder.baseline.inherited  # noqa: B018
        context = multiprocessing.get_context("fork")
        self._pool = ProcessPoolExecutor(jobs, context, initializer=_adopt, initargs=(builder,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenExecutor):
            raise MissingError("a worker was killed, perhaps for memory; lower --jobs") from None

    def order(self, method: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Of a method of Builder."""
        return self._pool.submit(_call, method, *arguments)
