"""A simulated card. The search, the verifier and the cubins are real, and only the clock is not."""

import os
import pickle
import signal
import time

import numpy as np

from sasspatch.binary.cubin import Cubin
from sasspatch.errors import MissingError
from sasspatch.gpu.device import Gpu
from sasspatch.measure.cards import Cards
from sasspatch.measure.heat import FinalRace, FinalTimes, HeatResult, Sampling
from tests.tune.noise import Noise

GPU = Gpu("simulated", 90, 132, "13.0")
# What a real card is assumed to add, in seconds: to a launch, of that for a flush, and for a load.
BETWEEN, FLUSH_ALONE, LOAD = 40e-6, 30e-6, 100e-6


class SimulatedCard:
    """`cost(code, job)` gives microseconds. `before(job, number)` may raise, or give wrong rows.

    If it `is_paced`, a job takes as long as on a card. After `jobs` of them it presses Ctrl-C.
    """

    def __init__(self, cost, *, jobs=None, before=None, noise=None, is_paced=False, seed=0):
        self.between = BETWEEN
        self.cost, self.jobs, self.before, self.is_paced = cost, jobs, before, is_paced
        self.noise, self.draw = noise or Noise(), np.random.default_rng(seed)
        self.count, self.final, self.samples = 0, None, None
        self._sections = {}

    def cards(self):
        return Cards(GPU, [self])

    def close(self):
        pass

    def run(self, job):
        started, job = time.monotonic(), pickle.loads(pickle.dumps(job))
        if isinstance(job, Sampling):
            if self.samples is None:
                raise MissingError("no counters")
            return self.samples
        self.count += 1
        if self.count == self.jobs:
            os.kill(os.getpid(), signal.SIGINT)
        wrong = tuple((self.before and self.before(job, self.count)) or ())
        if isinstance(job, FinalRace):
            return self._final(job, agrees=not wrong)
        times = tuple(self._flight(job, flight) for flight in job.flights)
        between = self.between - FLUSH_ALONE * (not job.flushes)
        seconds = sum(x.sum() / 1e6 + x.size * between + x.shape[1] * LOAD for x in times)
        time.sleep(max(0, started + seconds * self.is_paced - time.monotonic()))
        return HeatResult(times, wrong, seconds)

    def cost_of(self, cubin, job):
        if (key := (len(cubin), cubin[:64], job.case.kernel)) not in self._sections:
            self._sections[key] = Cubin(cubin).elf.by_name[f".text.{job.case.kernel}"]
        section = self._sections[key]
        return self.cost(cubin[section.offset : section.offset + section.size], job)

    def _flight(self, heat, flight):
        placements = self.draw.normal(0, self.noise.placement, len(flight))
        costs = np.array([self.cost_of(heat.cubin(row), heat) for row in flight])
        return costs * self.noise.of(self.draw, heat.rounds, placements)

    def _final(self, race, agrees):
        self.final, rounds, copies = race, 600, 12
        costs = [self.cost_of(x, race) for x in (race.original, race.original, race.winner)]
        placed = self.draw.normal(0, self.noise.placement, (copies, 3))
        placements = np.repeat(placed, rounds // copies, 0)
        times = costs * self.noise.of(self.draw, rounds, placements)
        return FinalTimes(*map(tuple, times.T.tolist()), agrees)
