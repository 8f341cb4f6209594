"""The logic of a heat. A "cubin" here is a time, an error, and whether it writes astray."""

import itertools
from types import SimpleNamespace

import pytest

from sasspatch.binary.delta import Delta
from sasspatch.errors import InputError
from sasspatch.measure.heat import FinalRace, Heat
from sasspatch.measure.statistics import judge_speed
from sasspatch.stages.stage import Stage, StageSpec
from tests.gpu.support import upload

ORIGINAL, INCUMBENT = bytes((50, 0, 0)), bytes((40, 0, 0))
stream = []  # all that was enqueued
clock = SimpleNamespace(now=0, late=0)


class Kernel:
    def __init__(self, code, slowness):
        self.code, self.time = code, code[0] * slowness

    def __call__(self):
        stream.append("launch")
        clock.now += self.time

    def restore(self):
        stream.append("restore")
        clock.now += 1000

    def unload(self):
        pass


class ArithmeticStage(Stage):
    def __init__(self, argument):
        wavering, self.may_waver, self.slowness = argument
        self.noise = itertools.cycle((0, wavering))

    def load(self, code, copies=1):
        return [Kernel(code, self.slowness)]

    def reseed(self, seed):
        self.seed = seed

    def run(self, runnable, label):
        _, error, self.strayed = runnable.code
        return {"y": upload([(1 + self.seed) * (1 + error / 1000 + next(self.noise))])}

    def require_telling(self):
        pass

    def stray_write(self):
        return "somewhere" if self.strayed else None


class Event:
    def record(self):
        stream.append("event")
        self.time = clock.now

    def has_passed(self):
        clock.late -= 1
        return clock.late >= 0

    def wait(self):
        stream.append("wait")

    def microseconds_since(self, other):
        return self.time - other.time


def case(wavering=0, may_waver=False, slowness=1):
    return StageSpec("case", "k", f"{__name__}:ArithmeticStage", (wavering, may_waver, slowness))


@pytest.fixture
def race(monkeypatch, device):
    from sasspatch.measure import queued, race, track

    watch = SimpleNamespace(time=lambda r: r.time, flush=lambda: stream.append("flush"))
    for module in (race, queued):
        monkeypatch.setattr(module, "stopwatch", lambda: watch)
    monkeypatch.setattr(queued, "Event", Event)
    monkeypatch.setattr(queued.toolbox, "spin", lambda _: stream.append("spin"))
    monkeypatch.setattr(race, "launch_queue", queued.LaunchQueue)
    monkeypatch.setattr(track, "_tracks", [])
    stream.clear()

    def run(entrants, spec=None, flights=1, **options):
        deltas = {n: Delta.between(INCUMBENT, bytes(x)) for n, x in enumerate(entrants)}
        rows = ((), *((n,) for n in deltas))
        heat = Heat(
            spec or case(), ORIGINAL, INCUMBENT, deltas, (rows,) * flights, 2, rows, **options
        )
        return race.run_heat(heat)

    run.final = race.run_final
    return run


@pytest.mark.parametrize("queued", [False, True])
def test_rows_are_timed_and_wrong_ones_are_named(race, queued):
    result = race([(45, 0, 0), (10, 1, 0), (30, 0, 1)], flights=3, queued=queued)
    assert result.wrong == ((1,), (2,))
    assert [times.tolist() for times in result.times] == [[[40, 45, 10, 30]] * 2] * 3


@pytest.mark.parametrize(
    ("cache", "between"),
    [({}, ["flush"]), ({"warm": True}, ["launch", "restore"]), ({"flushes": False}, [])],
)
def test_memory_is_restored_before_each_launch_and_nothing_waits_between(race, cache, between):
    race([(45, 0, 0)], flights=2, queued=True, **cache)
    assert stream == ["spin", *["restore", *between, "event", "launch", "event"] * 8, *["wait"] * 4]


def test_a_launch_for_which_the_gpu_had_to_wait_is_made_again(race):
    clock.late = 1
    race([], queued=True)
    assert [x for x in stream if x in ("spin", "launch")] == [
        "spin",
        "launch",
        "spin",
        *["launch"] * 2,
    ]


def test_the_spin_does_not_grow_from_heat_to_heat(race, monkeypatch):
    from sasspatch.measure import queued

    monkeypatch.setattr(queued.toolbox, "spin", (spins := []).append)
    queue = queued.LaunchQueue()
    for _ in range(40):
        clock.late = 1
        queue.time([[Kernel(INCUMBENT, 1)]], Heat(case(), ORIGINAL, INCUMBENT, {}, (), 2))
    assert max(spins) < 2 * spins[0]


def test_copies_that_are_slow_for_where_they_landed_are_no_gain(race, monkeypatch):
    """The sides are loaded in turns. By chance, fewer of the winner's copies are slow."""
    slow = itertools.cycle([*(1, 1, 1) * 2, *(1, 1, 0) * 4, *(0, 0, 0) * 6])
    monkeypatch.setattr(
        ArithmeticStage, "load", lambda _, code: [Kernel(code, 1 + next(slow) / 10)]
    )
    final = race.final(FinalRace(case(), ORIGINAL, ORIGINAL, 0.01))
    speed = judge_speed(final.original, final.control, final.winner)
    assert (speed.verdict, speed.modes is None) == ("no-difference", False)


def test_an_original_that_differs_from_itself_cannot_be_tuned(race):
    with pytest.raises(InputError, match="bit-identical"):
        race([(45, 0, 0)], case(0.001))
    with pytest.raises(InputError, match="more than a tolerance"):
        race([(45, 0, 0)], case(0.5, may_waver=True))


def test_unless_it_may_and_then_its_own_spread_is_the_tolerance(race):
    wavering = case(0.001, may_waver=True)
    assert race([(45, 2, 0), (45, 9, 0)], wavering).wrong == ((1,),)
    final = race.final(FinalRace(wavering, ORIGINAL, bytes((45, 2, 0)), 0))
    assert final.agrees
    assert final.tolerance == pytest.approx(0.002, rel=0.01)
    steady = race.final(FinalRace(case(may_waver=True), ORIGINAL, bytes((45, 2, 0)), 0))
    assert (steady.agrees, steady.tolerance) == (False, None)


def test_two_cases_of_one_name_are_not_confused(race):
    assert [race([], case(slowness=n)).times[0][0, 0] for n in (1, 2, 1)] == [40, 80, 40]
