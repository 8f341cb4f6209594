"""Running the command with and without the winners, and keeping those that help there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sasspatch.binary.demangle import bare_name
from sasspatch.measure.results import Interval
from sasspatch.optimize.comparison import RunComparison
from sasspatch.optimize.folder import RuleFolder
from sasspatch.optimize.results import ProgramTimes
from sasspatch.optimize.targets import SearchTarget
from sasspatch.pipeline.filter import Filter
from sasspatch.runtime.ledger import RunResult
from sasspatch.runtime.patched_runs import patched_sample
from sasspatch.runtime.recipe import Recipe
from sasspatch.runtime.sampling import Sample, profiled

ROUNDS = 2
_PATIENCE, _PATCHING_SECONDS = 3, 120  # before a patched run counts as hung


@dataclass
class Proof:
    """It is filled as the runs go, so that it holds good when they are interrupted."""

    kept: list[SearchTarget]
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by code hash
    barred: set[str] = field(default_factory=set)  # those of them that did harm
    speedups: dict[str, Interval] = field(default_factory=dict)  # by kernel
    times: ProgramTimes | None = None
    warnings: list[str] = field(default_factory=list)

    def drop(self, targets: Sequence[SearchTarget], reason: str, *, bars: bool = False) -> None:
        for target in list(targets):
            self.kept.remove(target)
            self.dropped[target.code_hash] = reason
            if bars:
                self.barred.add(target.code_hash)


class _PatchedRunFailedError(Exception):
    pass


@dataclass(frozen=True)
class Prover:
    command: Sequence[str]
    folder: RuleFolder
    rules: Mapping[str, str]  # texts, by code hash
    pairs: int
    window: float  # 0 for a command that ends by itself
    wall_seconds: float  # that a run takes
    timeout: float  # more that it may take
    output_may_differ: bool
    on_run: Callable[[str], None]

    def prove(self, proof: Proof) -> None:
        """Figures are always of just the rules that are kept, so dropping one takes new runs."""
        for is_last in (number == ROUNDS - 1 for number in range(ROUNDS)):
            on_trial = list(proof.kept)
            try:
                comparison, account = self._alternate(on_trial)
            except _PatchedRunFailedError as failure:
                proof.times = None
                proof.drop(on_trial, f"with the patches, {failure}", bars=True)
                return
            proof.times, proof.warnings = comparison.times(), _warnings(account)
            proof.speedups = {x.kernel: comparison.speedup_of(x.kernel) for x in on_trial}
            _drop_what_changes_launches(proof, comparison, is_last)
            if (line := comparison.lost_line()) and not self.output_may_differ:
                advice = "if that is only a time, give --allow-other-output"
                proof.drop(
                    proof.kept, f"with the patches, the command does not print {line}; {advice}"
                )
            if not is_last:
                _drop_what_does_not_help(proof, account)
            if not proof.kept or proof.kept == on_trial:
                break
        if proof.kept and proof.times and proof.times.gpu.speedup.low <= 1:
            proof.drop(proof.kept, "its gain is lost in the noise of the command's GPU time")

    def _alternate(self, targets: Sequence[SearchTarget]) -> tuple[RunComparison, RunResult]:
        rules = self.folder.put_on_trial({x.file_name: self.rules[x.code_hash] for x in targets})
        recipe = Recipe.read([str(rules.absolute())], {}, Filter(), None)
        _, account = self._patched(recipe, "with the patches, to fill the store", _PATCHING_SECONDS)
        plain, patched = [], []
        for pair in range(self.pairs):
            for is_patched in (False, True) if pair % 2 == 0 else (True, False):
                if is_patched:
                    run, account = self._patched(recipe, "with the patches")
                    patched.append(run)
                else:
                    self.on_run("as it is")
                    plain.append(profiled(self.command, self.window))
        if (comparison := RunComparison(plain, patched)).has_stalled():
            raise _PatchedRunFailedError("the command makes under half as many launches")
        return comparison, account

    def _patched(self, recipe: Recipe, purpose: str, more: float = 0) -> tuple[Sample, RunResult]:
        self.on_run(purpose)
        limit = _PATIENCE * self.wall_seconds + self.timeout + more
        run, account = patched_sample(self.command, self.window, limit, recipe)
        if run.ending.was_stopped and not self.window:
            raise _PatchedRunFailedError(f"the command does not end within {limit:.0f} s")
        if failure := run.ending.failure(self.command):
            raise _PatchedRunFailedError(failure)
        if not len(run.timeline):
            raise _PatchedRunFailedError("the command completes no launch")
        return run, account


def _drop_what_changes_launches(proof: Proof, comparison: RunComparison, is_last: bool) -> None:
    """A host may choose a grid by what the code is like, and the order of sums with it."""
    if changed := comparison.changed_kernels():
        own = [target for target in proof.kept if target.kernel in changed]
        reason = f"with the patches, the command launches {bare_name(min(changed))} differently"
        proof.drop(own if own and not is_last else proof.kept, reason, bars=True)


def _drop_what_does_not_help(proof: Proof, account: RunResult) -> None:
    idle = {rule.id for rule in account.rules if not rule.kernels}
    for target in list(proof.kept):
        gain = proof.speedups[target.kernel]
        if target.rule_id in idle:
            proof.drop([target], "its patch was not loaded; the code may differ from run to run")
        elif gain.low <= 1:
            interval = f"{gain.ratio:.3f}x [{gain.low:.3f}, {gain.high:.3f}]"
            proof.drop([target], f"its gain on replays does not show in the command: {interval}")


def _warnings(account: RunResult) -> list[str]:
    return [f"the original code ran: {problem.reason}" for problem in account.problems[:3]]
