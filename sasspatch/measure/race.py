"""Running the tuner's races. This runs in the worker."""

import time
from collections.abc import Sequence
from itertools import chain

import numpy as np

from sasspatch.gpu.worker import announce
from sasspatch.measure.flight_loading import load_flight
from sasspatch.measure.heat import FinalRace, FinalTimes, Heat, HeatResult, Times
from sasspatch.measure.queued import launch_queue
from sasspatch.measure.timing import stopwatch, timed_rounds
from sasspatch.measure.track import track_for
from sasspatch.stages.stage import Runnable, SelfTimed

_SEARCH_SEED = 0
_FRESH_SEEDS = (101, 102, 103)
_FINAL_COPIES = 12  # where code lands in memory moves its speed, and a winner gains little more
_FINAL_CHECKS = 4  # for each seed
_FINAL_ROUNDS = 48
_SLOW_MICROSECONDS = 1000  # such a kernel gets as few rounds as there are copies


def run_heat(heat: Heat) -> HeatResult:
    track = track_for(heat.case)
    track.prepare(heat.original, _SEARCH_SEED)
    checked = {row: track.stage.load(heat.cubin(row))[0] for row in heat.checked}
    wrong = tuple(row for row, kernel in checked.items() if not track.reproduces(kernel))
    started = time.monotonic()
    announce("loading")
    flights = [load_flight(track, heat, flight) for flight in heat.flights]
    if heat.queued and not isinstance(track.original, SelfTimed):
        times = launch_queue().time(flights, heat)
    else:
        times = [_one_by_one(flight, heat) for flight in flights]
    seconds = time.monotonic() - started
    announce("unloading")
    for runnable in chain(checked.values(), *flights):
        runnable.unload()
    return HeatResult(tuple(times), wrong, seconds)


def _one_by_one(flight: Sequence[Runnable], heat: Heat) -> Times:
    time_one = stopwatch().time_warm if heat.warm else stopwatch().time
    variants = {str(number): [each] for number, each in enumerate(flight)}
    return np.array(list(timed_rounds(variants, time_one, 0, heat.rounds).values())).T


def run_final(race: FinalRace) -> FinalTimes:
    track = track_for(race.case)
    sides = {"original": race.original, "control": race.original, "winner": race.winner}
    announce("preparing")
    # In turns, so that no side has a part of memory to itself.
    loaded: dict[str, list[Runnable]] = {name: [] for name in sides}
    for _ in range(_FINAL_COPIES):
        for name, cubin in sides.items():
            loaded[name] += track.stage.load(cubin)
    agrees = True
    for seed in _FRESH_SEEDS:
        track.prepare(race.original, seed)
        agrees = agrees and all(map(track.reproduces, loaded["winner"][:_FINAL_CHECKS]))
    time_one = stopwatch().time_warm if race.warm else stopwatch().time
    everyone = [each for copies in loaded.values() for each in copies]
    # So that no first launch is timed.
    is_slow = min(map(time_one, everyone)) > _SLOW_MICROSECONDS
    rounds = _FINAL_COPIES if is_slow else _FINAL_ROUNDS
    times = timed_rounds(loaded, time_one, race.seconds, rounds)
    for each in everyone:
        each.unload()
    tolerance = max(track.tolerances.values(), default=None)
    return FinalTimes(
        tuple(times["original"]), tuple(times["control"]), tuple(times["winner"]), agrees, tolerance
    )
