"""What a caller may ask of a search."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sasspatch.measure.cards import Cards, local_cards
from sasspatch.rules.loading import Rule


@dataclass(frozen=True)
class TuneProgress:
    kernel: str
    seconds: float
    candidates: int
    estimate: float  # of the best so far over the original


@dataclass(frozen=True)
class CardChoice:
    """By default, the first GPU of this machine."""

    gpus: bool = False  # all of them
    cluster: str | None = None  # the address of a Dask scheduler
    insecure: bool = False

    def start(self, timeout: float) -> AbstractContextManager[Cards]:
        if self.cluster is None:
            return local_cards(timeout, every=self.gpus)
        from sasspatch.measure.cluster import cluster_cards  # asyncio is slow to import

        return cluster_cards(self.cluster, timeout, insecure=self.insecure)


@dataclass(frozen=True)
class Settings:
    budget: float = 60.0  # seconds of search, shared among the kernels
    seconds: float = 3.0  # of the final measurement, for each case
    timeout: float = 20.0
    seed: int = 0
    rules: Sequence[Rule] | None = None  # whose `try` values are raced first
    state: Path | None = None  # where the search keeps its place
    resume: bool = False
    progress: Callable[[TuneProgress], None] | None = None
    cards: CardChoice | Cards = CardChoice()
    levers: Collection[str] | None = None  # the only ones to pull; None for the usual ones
    tries_all_seeds: bool = False  # even if that takes longer than the budget
    is_confirmed_later: bool = False  # then the winner is measured only cold, and as it was raced
    favoured: Collection[str] = ()  # levers that are pulled more, until others have paid
    # "auto" samples where the machine allows it, which costs the start of another process.
    profile: Literal["auto", "stalls", "none"] = "auto"
