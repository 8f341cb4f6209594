"""One measurement of one program, in its own process, by the functions behind the commands."""

import json
import multiprocessing
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.programs.counters import counters_of
from benchmarks.programs.turns import Phase, Turns
from sasspatch.errors import SasspatchError
from sasspatch.jobs.record import record
from sasspatch.optimize.job import Onlooker, OptimizeSettings, optimize
from sasspatch.pipeline import feedback
from sasspatch.pipeline.filter import Filter
from sasspatch.report.names import short_name
from sasspatch.runtime.record.making import RecordLimits

# The time-out also has to cover a run's wait for the card.
LIMITS = RecordLimits(window=0, max_bytes=48 << 30, timeout=90)
_KERNELS_REPLAYED = 40
_PHASES = {
    "to fill the command's": Phase.FILL_CACHES,
    "to profile it": Phase.PROFILE,
    "profiling": Phase.PROFILE,
    "to record it": Phase.RECORD,
    "recording ": Phase.RECORD,
    "searching for": Phase.SEARCH,
    "with the patches": Phase.PROVE,
}


@dataclass
class Measurement(Onlooker, feedback.Listener):
    command: list[str]
    turns: Turns
    work: Path
    store: str  # those with the same one record one after another
    result_file: Path
    budget: float
    pairs: int
    phase: Phase | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def log(self):
        return self.work / "log"

    def step(self, doing):
        phase = next((_PHASES[words] for words in _PHASES if words in doing), self.phase)
        if phase is not self.phase:
            self._enter(phase)
        self._tell(doing)

    def searched(self, target, gain):
        self._tell(f"{gain:.3f} on {short_name(target.kernel, 80)}")

    def warn(self, message):
        self.warnings.append(message)
        self._tell(message)

    def _tell(self, text):
        print(f"{time.strftime('%X')} {self.turns.name}: {text}", file=sys.stderr, flush=True)

    def _enter(self, phase):
        self.phase = phase
        self.turns.enter(phase, [self.store] * (phase is Phase.RECORD))

    def make(self, what):
        process = multiprocessing.get_context("spawn").Process(target=self._make, args=(what,))
        process.start()
        process.join()

    def _make(self, what):
        try:
            with feedback.listening(self):
                getattr(self, what)()
        except SasspatchError as error:
            self._save({"error": str(error)})

    def _save(self, found):
        self.result_file.write_text(json.dumps(found | {"warnings": self.warnings}))

    def optimize(self):
        settings = OptimizeSettings(self.budget, self.pairs, limits=LIMITS)
        result = optimize(self.command, self.work / "out", settings, self)
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        rules = {file.name: file.read_text() for file in self.work.glob("out/*.yaml")}
        found = {"result": asdict(result), "runs": list(map(json.loads, lines)), "rules": rules}
        found["budget"] = self.budget
        self._save(found)
        if not result.gained:
            self._enter(Phase.EXAMINE)
            self._save(found | {"counters": counters_of(self.work / "out" / "work" / "recording")})

    def replay(self):
        if self.turns.is_awaited(Phase.PROFILE):
            subprocess.run(self.command, stdout=subprocess.DEVNULL)  # fills its caches
        how = Filter(), _KERNELS_REPLAYED, LIMITS
        self._save(asdict(record(self.command, self.work / "out", *how, self.step)))

    def compile(self):
        command = [*self.command, "--against-compile", str(self.pairs)]
        done = subprocess.run(command, capture_output=True, text=True)
        failure = {"error": done.stderr[-1500:]}
        self._save(failure if done.returncode else json.loads(done.stdout.splitlines()[-1]))
