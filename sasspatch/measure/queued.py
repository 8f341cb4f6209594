"""Timing many launches with no wait between them."""

import random
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from sasspatch.gpu import toolbox
from sasspatch.gpu.driver import Event
from sasspatch.gpu.worker import announce
from sasspatch.measure.heat import Heat, Times
from sasspatch.measure.timing import FIRST_SPIN_CYCLES, MAX_SPIN_CYCLES, stopwatch
from sasspatch.stages.stage import Restoring, Runnable

_Span = tuple[Event, Event]


class LaunchQueue:
    def __init__(self) -> None:
        self._spare: list[_Span] = []
        self._spin = FIRST_SPIN_CYCLES
        self._shuffler = random.Random()

    def time(self, flights: Iterable[Sequence[Runnable]], heat: Heat) -> list[Times]:
        """For each flight, microseconds by round and row."""
        times: list[Times] = []
        running = None
        self._spin = max(FIRST_SPIN_CYCLES, self._spin // 2)
        for flight in flights:
            announce("timing", limited=True)
            if running is None:
                toolbox.spin(self._spin)
            restores = isinstance(flight[0], Restoring)  # too slow to ask at every launch
            queued = [self._round(flight, restores, heat) for _ in range(heat.rounds)]
            if running:
                times.append(self._read(running))
            running = queued
        return [*times, self._read(running)] if running else times

    def _round(self, flight: Sequence[Runnable], restores: bool, heat: Heat) -> list[_Span]:
        order = self._shuffler.sample(range(len(flight)), len(flight))
        spans = {row: self._launch(flight[row], restores, heat) for row in order}
        return [spans[row] for row in range(len(flight))]

    def _launch(self, launch: Runnable, restores: bool, heat: Heat) -> _Span:
        start, end = span = self._spare.pop() if self._spare else (Event(), Event())
        restore = launch.restore if restores else _nothing  # type: ignore[attr-defined]
        while True:
            restore()
            if heat.warm:
                launch()
                restore()
            elif heat.flushes:
                stopwatch().flush()
            start.record()
            launch()
            end.record()
            # If the GPU has caught up, it has timed the host. A spin gives the host a lead.
            if not start.has_passed() or self._spin >= MAX_SPIN_CYCLES:
                return span
            self._spin += self._spin // 4
            toolbox.spin(self._spin)

    def _read(self, rounds: list[list[_Span]]) -> Times:
        for _, end in rounds[-1]:
            end.wait()
        self._spare += (span for spans in rounds for span in spans)
        return np.array([[end.microseconds_since(at) for at, end in spans] for spans in rounds])


def _nothing() -> None:
    pass


launch_queue = cache(LaunchQueue)  # one for the process, as it holds events
