"""Pulling a lever by its name."""

from collections.abc import Callable

from sasspatch.schema.search import Change
from sasspatch.tune.levers.controls import ControlLevers
from sasspatch.tune.levers.moves import MoveLevers


class Proposer(ControlLevers, MoveLevers):
    """Each lever of the table is the method of its name."""

    def propose(self, lever: str) -> Change | None:
        self._lever = lever
        pull: Callable[[], Change | None] = getattr(self, f"_{lever}")
        return pull()
