"""Simulations. The search is real, and a card is a sleep, with assumed noise."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.tune.figures import GEMM
from benchmarks.tune.tables import header, row
from sasspatch.binary.delta import Delta
from sasspatch.jobs.tune import Settings, tune_with
from sasspatch.measure.cards import Cards
from sasspatch.measure.heat import Heat
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.stages.launch.staging import launch_cases
from sasspatch.stages.stage import StageSpec
from sasspatch.tune.racing import Racing
from sasspatch.tune.settings import CardChoice
from tests.measure.loopback import loopback_cluster
from tests.standin import build as standin
from tests.tune.card import GPU, SimulatedCard
from tests.tune.noise import Noise

KERNEL = "gemm_256x128"
NOISES = {"one mode": 0, "two modes": 0.4}
CASES = [StageSpec("simulated", KERNEL, "", None)]


def _selection():
    return Selection(GEMM, Filter((KERNEL,)))


def _tuned(cards, **settings):
    with Cards(GPU, cards) as started:
        return tune_with(started, _selection(), CASES, Settings(**settings), {}).kernels[0]


def false_gains(runs):
    """How often a gain is reported where every candidate takes the same time."""
    header("noise", "searches with a gain", "that were measured afresh", "fresh measurements alone")
    for title, slow in NOISES.items():
        cards = [
            SimulatedCard(lambda *_: 150, jobs=12, noise=Noise(slow=slow), seed=n)
            for n in range(runs)
        ]
        how = {"levers": ("pattern", "yield"), "profile": "none"}
        found = [_tuned([card], seed=n, **how) for n, card in enumerate(cards)]
        with SimulatedCard(lambda *_: 150, noise=Noise(slow=slow)).cards() as one:
            data = GEMM.read_bytes()
            finals = [Racing(data, CASES, one).final(data, data, 3) for _ in range(20 * runs)]
        alone = sum(final.overall.verdict == "faster" for final in finals)
        gains, measured = sum(x.gained for x in found), sum(bool(x.speedup) for x in found)
        row(title, f"{gains} of {runs}", measured, f"{alone} of {len(finals)}")


def _dask_costs(count=50):
    """Seconds on the way, and of CPU in the client and the scheduler, for a heat with no launch."""
    (case,) = launch_cases(Selection(standin.CUBIN), standin.HERE / "sums.launch.yaml")
    cubin, deltas = (
        standin.CUBIN.read_bytes(),
        {n: Delta(n, bytes(400), bytes(100)) for n in range(240)},
    )
    heat = Heat(case, cubin, cubin + bytes(60_000), deltas, (), 0)
    with tempfile.TemporaryDirectory() as folder:
        standin.build(Path(folder))
        with (
            loopback_cluster(standin.variables(Path(folder))) as (address, _),
            CardChoice(cluster=address).start(5) as cards,
        ):
            cards.run(heat)
            wall, cpu = time.monotonic(), time.process_time()
            for _ in range(count):
                cards.run(heat)
            return (time.monotonic() - wall) / count, (time.process_time() - cpu) / count


class _RemoteCard(SimulatedCard):
    """It makes no cubins, as a real worker does that on a core of its own."""

    def __init__(self, wall, cpu, seed):
        super().__init__(lambda *_: 150, is_paced=True, seed=seed)
        self._wall, self._cpu = wall, cpu

    def run(self, job):
        until = time.thread_time() + self._cpu
        while time.thread_time() < until:
            pass
        time.sleep(max(0, self._wall - self._cpu))
        return super().run(job)

    def _flight(self, heat, flight):
        return 150 * self.noise.of(self.draw, heat.rounds, np.zeros(len(flight)))


def scaling():
    """How many cards one search can feed through Dask, with a kernel of 150 µs."""
    wall, cpu = _dask_costs()
    print(f"Through Dask on loopback a heat takes {wall * 1e3:.1f} ms, and {cpu * 1e3:.1f} of CPU.")
    header("cards", "candidates a second", "the kernel's share of their time")
    for count in (1, 8, 64):
        cards = [_RemoteCard(wall, cpu, seed) for seed in range(count)]
        found = _tuned(cards, budget=15, profile="none")
        row(count, round(found.candidates / found.search_seconds), f"{found.gpu_busy:.0%}")
