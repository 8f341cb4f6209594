"""Several measurements on one card. They go through the same phases, and wait for each other.

Imports are half of a run, and a recording is bound by the CPU. So those overlap, while whatever is
timed has the card alone. All is kept in files, which the programs can see too.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

import filelock

_POLL_SECONDS = 0.02
_RUNS_AT_ONCE = 6  # one on the card, and others that import or wait for it


class Phase(IntEnum):
    FILL_CACHES = auto()
    PROFILE = auto()
    RECORD = auto()
    SEARCH = auto()
    PROVE = auto()
    EXAMINE = auto()

    @property
    def is_of_timed_runs(self):
        return self in (Phase.PROFILE, Phase.PROVE)


@dataclass
class Turns:
    folder: Path
    name: str
    _seat: filelock.FileLock | None = None
    _card: filelock.FileLock | None = None

    def _mark(self, phase):
        """It exists until this measurement has reached that phase."""
        return self.folder / f"{self.name}.before-{phase.name}"

    def join(self, first):
        """Nobody waits for it to reach `first`, or a phase before that."""
        for phase in Phase:
            if phase > first:
                self._mark(phase).touch()

    def is_awaited(self, phase):
        return self._mark(phase).exists()

    def leave(self, through=Phase.EXAMINE):
        if self._seat:
            self._seat.release()
        for phase in Phase:
            if phase <= through:
                self._mark(phase).unlink(missing_ok=True)

    def enter(self, phase, seats=()):
        """Waits for the others, and then for one of the named `seats`, or for the phase's own."""
        self.leave(phase)
        while any(self.folder.glob(f"*.before-{phase.name}")):
            time.sleep(_POLL_SECONDS)
        if phase.is_of_timed_runs:
            seats = [f"run-{number}" for number in range(_RUNS_AT_ONCE)]
        elif phase in (Phase.SEARCH, Phase.EXAMINE):
            seats = ["card"]
        self._seat = self._one_of(seats) if seats else None

    def take_card(self):
        """For the program itself, once its imports are done."""
        if max(phase for phase in Phase if not self.is_awaited(phase)).is_of_timed_runs:
            self._card = self._one_of(["card"])

    def leave_card(self):
        if self._card:
            self._card.release()

    def _one_of(self, names):
        while True:
            for lock in (filelock.FileLock(self.folder / name) for name in names):
                with suppress(filelock.Timeout):
                    lock.acquire(blocking=False)
                    return lock
            time.sleep(_POLL_SECONDS)
