"""The steps of `optimize`, in order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sasspatch.binary.demangle import bare_name
from sasspatch.errors import InputError
from sasspatch.gpu.device import Gpu, require_gpu
from sasspatch.measure.cards import one_model
from sasspatch.measure.results import Options
from sasspatch.optimize.confirming import confirm, why_too_small
from sasspatch.optimize.folder import RuleFolder
from sasspatch.optimize.outcomes import kernel_outcomes
from sasspatch.optimize.proving import ROUNDS, Proof, Prover
from sasspatch.optimize.results import OptimizeResult
from sasspatch.optimize.searching import Searches
from sasspatch.optimize.targets import SearchTarget, TargetStates, targets_of
from sasspatch.rules.loading import Rule
from sasspatch.runtime.libraries import find_library
from sasspatch.runtime.record.making import RecordLimits, as_text, make_recording
from sasspatch.runtime.sampling import profiled
from sasspatch.schema.optimization import VERSION, OptimizeState
from sasspatch.schema.recording import RecordingFile, read_recording
from sasspatch.tune.settings import CardChoice, Settings, TuneProgress

_RUNS_BEFORE_SEARCH = 3
_MOST_KERNELS, _MOST_SHAPES, _LEAST_SHARE = 12, 8, 0.01
_MEASURING_SECONDS = 0.3  # for each shape; replays are steady, and the command has the last word
_BUSY_ENOUGH = 2 / 3


class Onlooker:
    """Hears nothing, unless a subclass does."""

    def plan(self, usual_runs: int, most_runs: int, window: float) -> None: ...

    def step(self, doing: str) -> None: ...

    def waits_for_cpu(self, busy_share: float) -> None: ...

    def searching(self, progress: TuneProgress) -> None: ...

    def searched(self, target: SearchTarget, gain: float) -> None: ...


@dataclass(frozen=True)
class OptimizeSettings:
    budget: float = 120.0
    pairs: int = 5
    resume: bool = False
    output_may_differ: bool = False
    limits: RecordLimits = field(default_factory=RecordLimits)
    cards: CardChoice = field(default_factory=CardChoice)


def optimize(
    command: Sequence[str], path: Path, settings: OptimizeSettings, onlooker: Onlooker
) -> OptimizeResult:
    """Once the launches are recorded, Ctrl-C gives a result with what has been confirmed."""
    folder = RuleFolder(path)
    if settings.resume and not folder.work.is_dir():
        raise InputError(f"{path}: there is nothing to resume; start without --resume")
    gpu = require_gpu()
    find_library("record")
    with folder.opened():
        return _Optimization(command, folder, gpu, settings, onlooker).run()


@dataclass
class _Optimization:
    command: Sequence[str]
    folder: RuleFolder
    gpu: Gpu
    settings: OptimizeSettings
    onlooker: Onlooker
    runs: int = 0
    search_seconds: float = 0.0

    def run(self) -> OptimizeResult:
        saved = self.folder.saved_state() if self.settings.resume else None
        first, each_round = _RUNS_BEFORE_SEARCH * (not saved), 1 + 2 * self.settings.pairs
        window = self.settings.limits.window
        self.onlooker.plan(first + each_round, first + ROUNDS * each_round, window)
        state, recording = self._resumed(saved) if saved else self._recorded()
        targets = targets_of(recording, self.folder.earlier)
        states = TargetStates(state, self.folder.save)
        proof, was_interrupted = self._search_and_prove(states, targets, state)
        for target in (target for target in targets if target.code_hash in proof.barred):
            reason = proof.dropped[target.code_hash]
            states.update(target, winner=None, is_barred=True, why_not=reason)
        won = states.winning_rules()
        rules = {target.file_name: won[target.code_hash] for target in proof.kept}
        retired = self.folder.install(rules, self._outdated(targets, proof, was_interrupted))
        return OptimizeResult(
            program=tuple(self.command),
            output=str(self.folder.path),
            card=self.gpu.name,
            gained=bool(rules) and not was_interrupted,
            interrupted=was_interrupted,
            busy_share=state.busy_share,
            waits_for_cpu=state.busy_share < _BUSY_ENOUGH,
            times=proof.times,
            kernels=kernel_outcomes(state, recording, targets, proof, self.folder.path),
            runs=self.runs,
            search_seconds=round(self.search_seconds, 1),
            retired=tuple(map(str, retired)),
            warnings=tuple(proof.warnings),
        )

    def _search_and_prove(
        self, states: TargetStates, targets: Sequence[SearchTarget], state: OptimizeState
    ) -> tuple[Proof, bool]:
        """Also whether it was interrupted. The first Ctrl-C in a search leaves time to confirm."""
        how, proof = self.settings, None
        with suppress(KeyboardInterrupt):
            try:
                self._search(states, targets)
            except KeyboardInterrupt:
                self._confirm(states, targets)
                raise
            self._confirm(states, targets)
            proof = Proof(states.with_winners(targets))
            if proof.kept:
                window = how.limits.window if state.was_stopped else 0
                runs = (
                    how.pairs,
                    window,
                    state.wall_seconds,
                    how.limits.timeout,
                    how.output_may_differ,
                )
                rules = states.winning_rules()
                Prover(self.command, self.folder, rules, *runs, self._count_run).prove(proof)
            return proof, False
        proof = proof or Proof(states.with_winners(targets))
        # After an interruption, its figures may be of other rules than those that are left.
        return replace(proof, times=None, speedups={}), True

    def _outdated(
        self, targets: Sequence[SearchTarget], proof: Proof, was_interrupted: bool
    ) -> list[Rule]:
        """After a gain, the folder must hold just what was measured. Else only the tested go."""
        if was_interrupted:
            dropped = (target for target in targets if target.code_hash in proof.dropped)
            return [target.same_code for target in dropped if target.same_code]
        if proof.kept:
            return self.folder.earlier
        return [rule for target in targets for rule in target.forerunners]

    def _confirm(self, states: TargetStates, targets: Sequence[SearchTarget]) -> None:
        options = Options(seconds=_MEASURING_SECONDS, timeout=self.settings.limits.timeout)
        for target in (x for x in targets if x.same_code or states[x].unconfirmed):
            if not target.same_code and (reason := why_too_small(target, states)):
                states.update(target, why_not=reason)
            else:
                self.onlooker.step(f"confirming {bare_name(target.kernel)} on every recorded shape")
                confirm(target, states, self.folder.recording, options)

    def _count_run(self, purpose: str) -> None:
        self.runs += 1
        self.onlooker.step(f"run {self.runs}: {purpose}")

    def _tell_if_idle(self, busy_share: float) -> None:
        if busy_share < _BUSY_ENOUGH:
            self.onlooker.waits_for_cpu(busy_share)

    def _resumed(self, state: OptimizeState) -> tuple[OptimizeState, RecordingFile]:
        if state.program != as_text(self.command):
            began = " ".join(state.program)
            raise InputError(f"{self.folder.path}: it was begun for `{began}`; leave out --resume")
        if state.card != self.gpu.name:
            raise InputError(
                f"{self.folder.path}: it was begun on {state.card}; leave out --resume"
            )
        self._tell_if_idle(state.busy_share)
        return state, read_recording(self.folder.recording)

    def _recorded(self) -> tuple[OptimizeState, RecordingFile]:
        limits = replace(self.settings.limits, shapes=_MOST_SHAPES)
        self._count_run("to fill the command's own caches")
        profiled(self.command, limits.window)
        self._count_run("to profile it")
        profile = profiled(self.command, limits.window)
        self._tell_if_idle(busy_share := profile.timeline.steady_busy_share())
        times, counts = profile.timeline.kernel_times(), profile.timeline.counts()
        hottest = [
            {
                "name": name,
                "launches": sum(n for key, n in counts.items() if key.kernel == name),
                "seconds": time / 1e9,
            }
            for name, time in times.most_common(_MOST_KERNELS)
            if time >= min(_LEAST_SHARE * times.total(), max(times.values()))
        ]
        facts = {"version": VERSION, "program": as_text(self.command), "card": self.gpu.name}
        shares = {"busy-share": busy_share, "kernel-seconds": times.total() / 1e9}
        ending = profile.ending
        wall = {"wall-seconds": ending.wall_seconds, "was-stopped": ending.was_stopped}
        state = OptimizeState.model_validate(facts | shares | wall | {"kernels": hottest})
        self._count_run("to record it")
        self.folder.start_afresh()
        names, path = [kernel.name for kernel in state.kernels], self.folder.recording
        made = make_recording(self.command, profile, names, path, limits, self.onlooker.step)
        if made.file.launches:
            self.folder.save(state)
        return state, made.file

    def _search(self, states: TargetStates, targets: Sequence[SearchTarget]) -> None:
        if not targets:
            return
        timeout = self.settings.limits.timeout
        self.onlooker.step(f"searching for {self.settings.budget:g} s")
        # They end before the command runs again, which may need all of the card's memory.
        with self.settings.cards.start(timeout) as cards:
            one_model([self.gpu, cards.gpu], "search on cards like the one that runs the command")
            how = Settings(self.settings.budget, _MEASURING_SECONDS, timeout, cards=cards)
            how = replace(how, progress=self.onlooker.searching, is_confirmed_later=True)
            searches = Searches(self.folder, states, how, self.onlooker.searched)
            try:
                searches.run(targets)
            finally:
                self.search_seconds = searches.seconds
