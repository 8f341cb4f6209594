"""Sharing out the budget: a first look at each kernel, and the rest where most can be won."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from sasspatch.errors import InputError, RefusedError
from sasspatch.jobs.tune import tune
from sasspatch.optimize.confirming import selection_of, weighted_gain
from sasspatch.optimize.folder import RuleFolder
from sasspatch.optimize.screening import suit_built_in_rules
from sasspatch.optimize.targets import SearchTarget, TargetStates
from sasspatch.stages.runs import Recording
from sasspatch.tune.results import TunedKernel
from sasspatch.tune.settings import Settings

_BUILT_IN_LEVERS = ("ahead", "rule")
_NO_RULE_GAINS = "no built-in rule is faster, and the budget left no time to search further"
_FIRST_LOOK_SECONDS = 1.0
_WORTH_A_SEARCH_SECONDS = 8.0
_SHAPES_RACED = 3
# Loading ahead has distances to refine for each loop. Schedules alone win a few percent.
_PROMISE_AFTER_A_GAIN, _LARGE_GAIN = 4, 1.1


class Searches:
    """What they find waits in `states` to be confirmed."""

    def __init__(
        self,
        folder: RuleFolder,
        states: TargetStates,
        settings: Settings,
        announce: Callable[[SearchTarget, float], None],
    ) -> None:
        self._folder, self._states, self._settings = folder, states, settings
        self._announce, self._start = announce, time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def _left(self) -> float:
        return self._settings.budget - self.seconds

    def run(self, targets: Sequence[SearchTarget]) -> None:
        for place, target in enumerate(self._worth_a_first_look(targets)):
            if self._left > 0 or not place:
                budget = min(_FIRST_LOOK_SECONDS, max(self._left, 0.1) / 2)
                levers = *target.old_levers, *_BUILT_IN_LEVERS
                quickly = replace(self._settings, budget=budget, levers=levers, profile="none")
                self._tune(target, replace(quickly, tries_all_seeds=True))
        waiting = [target for target in targets if not self._states[target].is_barred]
        waiting.sort(key=self._promise, reverse=True)
        while waiting and self._left > _WORTH_A_SEARCH_SECONDS / 2:
            waiting = waiting[: max(1, int(self._left / _WORTH_A_SEARCH_SECONDS))]
            share = self._promise(waiting[0]) / sum(map(self._promise, waiting))
            self._tune(waiting.pop(0), replace(self._settings, budget=share * self._left))

    def _worth_a_first_look(self, targets: Sequence[SearchTarget]) -> list[SearchTarget]:
        new = [target for target in targets if not self._states[target].had_first_look]
        suited = suit_built_in_rules([selection_of(x, self._folder.recording) for x in new])
        for target, suits in zip(new, suited, strict=True):
            if not (suits or target.old_levers):
                self._states.update(target, why_not=_NO_RULE_GAINS, had_first_look=True)
        return [target for target in new if not self._states[target].had_first_look]

    def _promise(self, target: SearchTarget) -> float:
        gain = self._states[target].raced_gain
        return target.seconds / gain * (_PROMISE_AFTER_A_GAIN if gain > _LARGE_GAIN else 1)

    def _tune(self, target: SearchTarget, settings: Settings) -> None:
        recording, saved = self._folder.recording, self._folder.searches / f"{target.rule_id}.json"
        run = Recording(recording, tuple(x.name for x in target.launches[:_SHAPES_RACED]))
        settings = replace(settings, state=saved, resume=saved.exists(), favoured=target.old_levers)
        try:
            result = tune(selection_of(target, recording), run, settings)
        except (InputError, RefusedError) as error:
            self._states.update(target, why_not=str(error), had_first_look=True)
            return
        for kernel in result.kernels:
            if result.rule_text and kernel.speedup:
                levers = [name for name, lever in kernel.levers.items() if lever.kept]
                found = target.labelled(result.rule_text, levers), *self._states[target].unconfirmed
                gain = max(_gain_by_time(target, kernel), self._states[target].raced_gain)
                self._states.update(target, unconfirmed=found, raced_gain=gain)
            is_first_look = settings.levers is not None
            why_not = _NO_RULE_GAINS if is_first_look else kernel.no_gain_because
            self._states.update(target, why_not=None if kernel.gained else why_not)
        if result.interrupted:
            raise KeyboardInterrupt
        self._states.update(target, had_first_look=True)
        self._announce(target, self._states[target].raced_gain)


def _gain_by_time(target: SearchTarget, kernel: TunedKernel) -> float:
    """The search counts all its shapes alike, which the command does not."""
    return weighted_gain(target, {case.name: case.speed for case in kernel.cases})[0]
