"""The levers, and how often each is pulled. To drop one, remove its row and its method."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sasspatch.errors import InputError, suggest
from sasspatch.tune.sites import Sites


class LeverKind(NamedTuple):
    prior: float  # how often it is pulled before anything is known
    spread: float  # the size of a typical effect, as a share of the kernel's time
    reasons: tuple[str, ...] = ()  # the stalls that it may cure, as CUPTI names them


_ISSUE = ("selected", "not_selected", "math_pipe_throttle", "dispatch_stall")
_LOADS = ("short_scoreboard", "long_scoreboard")
_QUEUES = ("mio_throttle", "lg_throttle", "tex_throttle")
_WARPS = ("gmma", "barrier", "membar")

LEVERS = {
    "rule": LeverKind(0, 0.05),  # only its seeds
    "ahead": LeverKind(0.5, 0.2, ("long_scoreboard",)),
    "pattern": LeverKind(3, 0.006, (*_ISSUE, "gmma")),
    "yield": LeverKind(5, 0.001, _ISSUE),
    "reuse": LeverKind(1, 0.002, ("dispatch_stall", "not_selected")),
    "stall": LeverKind(2, 0.002, ("wait", "math_pipe_throttle")),
    "load": LeverKind(1, 0.002, (*_LOADS, *_QUEUES)),
    "descriptor": LeverKind(1, 0.002, ("gmma", "wait")),
    "order": LeverKind(1, 0.002, ("math_pipe_throttle", "wait", *_QUEUES)),
    "wait": LeverKind(1, 0.002, _LOADS),
    "bank": LeverKind(1, 0.001, ("dispatch_stall",)),
    "schedule": LeverKind(1, 0.005, ("wait", "math_pipe_throttle", *_LOADS)),
    "rename": LeverKind(0.3, 0.003, (*_LOADS, "wait")),
    "hoist": LeverKind(1, 0.005, ("wait", "branch_resolving", *_WARPS)),
    "overlap": LeverKind(2, 0.003, (*_WARPS, *_LOADS, "wait")),
}

_UNEXPLAINED = 0.1  # added to the share of the samples that a lever's reasons have
_FAVOUR = 4
_HOPE = 0.003  # the gain with which a lever of prior 1 is credited at first
_PATIENCE = 50  # pulls
# A lever is charged for its CPU time too, and more so while the cards lack edits.
_PULLS_IN_A_SECOND, _WHILE_STARVED = 15, 1000
_FADING = 0.85  # of its credit, at each adoption


def require_levers(names: Iterable[str]) -> None:
    for name in names:
        if name not in LEVERS:
            raise InputError(f"there is no lever '{name}'. {suggest(name, LEVERS)}")


@dataclass
class LeverRecord:
    """What each lever has cost and brought in this search."""

    tried: Counter[str] = field(default_factory=Counter)  # on the GPU
    accepted: Counter[str] = field(default_factory=Counter)
    pulled: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LEVERS, 0.0))
    credit: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LEVERS, 0.0))

    def add(self, pulled: Counter[str], seconds: Mapping[str, float]) -> None:
        self.pulled += pulled
        for name, more in seconds.items():
            self.seconds[name] += more

    def fade(self) -> None:
        """The first, large gains say little of where the next will come from."""
        self.credit = {name: _FADING * credit for name, credit in self.credit.items()}

    def weights(self, priors: dict[str, float], *, is_starved: bool = False) -> dict[str, float]:
        charge = _WHILE_STARVED if is_starved else _PULLS_IN_A_SECOND
        return {
            name: (prior * _HOPE + self.credit[name])
            / (_PATIENCE + self.pulled[name] + charge * self.seconds[name])
            for name, prior in priors.items()
        }


def lever_priors(
    sites: Sites, allowed: Iterable[str], favoured: Collection[str]
) -> dict[str, float]:
    """A lever is pulled more where more of the samples have a reason that it may cure."""
    total = sites.stalled_by(sites.stalls).total()
    priors = {}
    for name in allowed:
        prior, _, reasons = LEVERS[name]
        if total:
            prior *= 2 * (_UNEXPLAINED + sites.stalled_by(reasons).total() / total)
        if prior:
            priors[name] = prior * (_FAVOUR if name in favoured else 1)
    return priors
