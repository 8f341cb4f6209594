"""The tuner's work for a GPU, and the answers. All are plain data, for any worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import numpy.typing as npt

from sasspatch.binary.delta import Delta, with_deltas
from sasspatch.stages.stage import StageSpec

Row = tuple[int, ...]  # a candidate: the incumbent with these deltas. With none, the incumbent.
Times = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Heat:
    """Times many candidates on one case. Only those of one flight may be compared."""

    runner: ClassVar[str] = "sasspatch.measure.race:run_heat"
    is_apart: ClassVar[bool] = False

    case: StageSpec
    original: bytes
    incumbent: bytes
    deltas: Mapping[int, Delta]
    # Each row of a flight is loaded afresh, and then all take turns for so many rounds.
    flights: tuple[tuple[Row, ...], ...]
    rounds: int
    checked: tuple[Row, ...] = ()  # whose results are compared with the original's
    queued: bool = False  # no wait between launches, so the time-out covers a whole flight
    warm: bool = False  # each timed launch follows another, and L2 is not flushed
    flushes: bool = True  # or else queued launches find L2 as the last one has left it

    def cubin(self, row: Row) -> bytes:
        return with_deltas(self.incumbent, (self.deltas[number] for number in row))


@dataclass(frozen=True)
class HeatResult:
    times: tuple[Times, ...]  # for each flight, microseconds by round and row
    wrong: tuple[Row, ...]
    seconds: float  # that the timing took, with all between the launches


@dataclass(frozen=True)
class FinalRace:
    """Compares and times a winner as `validate` does, on inputs that the search never saw."""

    runner: ClassVar[str] = "sasspatch.measure.race:run_final"
    is_apart: ClassVar[bool] = False

    case: StageSpec
    original: bytes
    winner: bytes
    seconds: float
    warm: bool = False


@dataclass(frozen=True)
class FinalTimes:
    original: tuple[float, ...]  # microseconds by round
    control: tuple[float, ...]
    winner: tuple[float, ...]
    agrees: bool = True
    tolerance: float | None = None  # if the original differs from itself


@dataclass(frozen=True)
class Sampling:
    """Gives the samples by address and stall reason. CUPTI stays out of the process that times."""

    runner: ClassVar[str] = "sasspatch.measure.sampling:run_sampling"
    is_apart: ClassVar[bool] = True

    case: StageSpec
    cubin: bytes
    launches: int
