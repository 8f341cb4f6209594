"""Measuring a rule afresh on every recorded launch of its kernel, cold and warm."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sasspatch.errors import InputError, RefusedError
from sasspatch.jobs.validate import run_trials
from sasspatch.measure.results import Numerics, Options, SpeedResult
from sasspatch.measure.statistics import MIN_EFFECT
from sasspatch.optimize.targets import SearchTarget, TargetStates
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.patch_input import patch_input
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import rule_from_text
from sasspatch.rules.provenance import provenance_of
from sasspatch.schema.optimization import Ratio, Winner
from sasspatch.stages.kinds import staging
from sasspatch.stages.recording.folder import cubin_path
from sasspatch.stages.runs import Recording


def selection_of(target: SearchTarget, recording: Path) -> Selection:
    return Selection(cubin_path(recording, target.launches[0].cubin), Filter((target.kernel,)))


def why_too_small(target: SearchTarget, states: TargetStates) -> str | None:
    """A gain that the command's runs could hardly show is not worth them."""
    gain = states[target].raced_gain
    if states.share_of(target) * (1 - 1 / gain) >= MIN_EFFECT:
        return None
    return f"its best candidate, at {gain:.3f}x, would save under {MIN_EFFECT:.1%} of the GPU time"


def confirm(target: SearchTarget, states: TargetStates, recording: Path, options: Options) -> None:
    """Its winner becomes the best of the one so far, an earlier one, and the newest that passes."""

    def passes(text: str) -> bool:
        try:
            new = _confirmed(target, text, recording, options)
        except (InputError, RefusedError) as error:
            states.update(target, why_not=str(error))
            return False
        if not (held := states[target].winner) or new.cold[0] > held.cold[0]:
            states.update(target, winner=new)
        return True

    if target.same_code and not (states[target].winner or states[target].is_barred):
        passes(Path(target.same_code.document.name).read_text("utf-8-sig"))
    any(map(passes, dict.fromkeys(states[target].unconfirmed)))
    states.update(target, unconfirmed=())


def _confirmed(target: SearchTarget, text: str, recording: Path, options: Options) -> Winner:
    """Raises RefusedError, with the reason, if it is no gain.

    A shape may get slower if the others make up for it, since the command will run them all.
    """
    rule, original = rule_from_text(text, target.file_name), selection_of(target, recording)
    patch = patch_input(original, [rule])
    if patch.findings:
        raise RefusedError(patch.findings[0])
    run = Recording(recording, tuple(launch.name for launch in target.launches))
    patched = Selection(patch.patched, original.only)
    with staging(run).trials(original, patched, may_be_same=False) as trials:
        also_warm = [replace(trial, is_timed_warm=True) for trial in trials]
        cases = run_trials(also_warm, options).cases
    for case in cases:
        if not case.numerics.verdict.passed:
            raise RefusedError(f"on {case.name}, its best candidate fails: {case.numerics.detail}")
    cold = weighted_gain(target, {case.name: case.speed for case in cases if case.speed})
    warm = weighted_gain(target, {case.name: case.warm_speed for case in cases if case.warm_speed})
    if cold[1] <= 1 + MIN_EFFECT:
        raise RefusedError("over all its shapes, its best candidate is not clearly faster")
    if warm[2] < 1 - MIN_EFFECT:
        raise RefusedError(f"on a warm cache, its best candidate is slower ({warm[0]:.3f}x)")
    note = provenance_of(rule)
    is_exact = all(case.numerics.verdict is Numerics.IDENTICAL for case in cases)
    facts = {"rule": text, "levers": note.levers if note else (), "cold": cold, "warm": warm}
    return Winner.model_validate(facts | {"is-exact": is_exact})


def weighted_gain(target: SearchTarget, by_launch: Mapping[str, SpeedResult]) -> Ratio:
    """Each end is that of all the shapes at once, which is wider than it need be."""
    speeds = [(x.seconds, by_launch[x.name]) for x in target.launches if x.name in by_launch]
    total = sum(seconds for seconds, _ in speeds)
    ratio, low, high = (
        total / sum(seconds / getattr(speed.speedup, end) for seconds, speed in speeds)
        for end in ("ratio", "low", "high")
    )
    return ratio, low, high
