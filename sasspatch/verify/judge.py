"""The one verifier. It sees a kernel before and after, and trusts nothing that proposed it."""

from collections.abc import Iterator, Sequence

from sasspatch.errors import RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.comparison import Comparison
from sasspatch.hazards.explain import explain
from sasspatch.hazards.hazard import Hazard, Kind
from sasspatch.hazards.order import DEPENDENT
from sasspatch.hazards.pauses import obstacle_between
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.control import decode
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.places import place_of
from sasspatch.verify.classes import Edit, EditClass, edits_of, risks
from sasspatch.verify.lost import lost_definitions, lost_fences
from sasspatch.verify.pairing import Pairing

UNCHECKED_HINT = "\n  Pass --unchecked to make it anyway."
_SHOWN = 3
# Hints and new NOPs only lengthen distances: any other hazard that they seem to add is old.
_CAUSED_BY_NOPS = (Kind.STALE_REUSE, Kind.WAIT_TOO_SOON, Kind.ILLEGAL_CONTROL)
_CHANGES_RESULTS = (
    "the edit changes results. To allow that, give `asm` --changes-results, "
    "or a rule `changes-results: true`"
)


def judge(
    before: Listing | Baseline,
    after: Listing,
    *,
    unchecked: bool = False,
    changes_results: bool = False,
    may_grow: bool = False,
) -> tuple[Edit, ...]:
    """The edits that turn `before` into `after`. Raises RefusedError unless all are allowed."""
    baseline = before if isinstance(before, Baseline) else Baseline(before)
    name, pairing = baseline.listing.name, Pairing(baseline, after)
    edits = edits_of(pairing)
    for edit in edits:
        _require_allowed(name, edit, changes_results or (may_grow and edit.only_grows))
    if pairing.is_in_place and not any(map(_is_risky, edits)):
        return edits
    if not changes_results and not pairing.has_same_flow():
        raise RefusedError(f"{name}: code has moved to another block, so {_CHANGES_RESULTS}")
    if pairing.program.flow.runs_off_the_end and not baseline.program.flow.runs_off_the_end:
        raise RefusedError(f"{name}: the code would run past its end; it needs an EXIT or a branch")
    comparison = Comparison.of(baseline, pairing.program)
    schedule = comparison.schedule
    hazards = list(_reordered(schedule, pairing, changes_results))
    if unchecked:
        return edits
    hazards += comparison.added
    if all(map(_only_delays, edits)) and not pairing.crossings:
        hazards = [hazard for hazard in hazards if hazard.kind in _CAUSED_BY_NOPS]
    if any(edit.kind is EditClass.SEMANTIC and not edit.only_grows for edit in edits):
        hazards += lost_definitions(pairing)
    problems = _described(baseline.checker.schedule, list(lost_fences(pairing)))
    if problems := problems + _described(schedule, hazards):
        lines = [
            *problems[:_SHOWN],
            *[f"and {len(problems) - _SHOWN} more"] * (len(problems) > _SHOWN),
        ]
        raise RefusedError(
            "\n  ".join([f"{name}: the edit adds a hazard", *lines]) + UNCHECKED_HINT
        )
    return edits


def _require_allowed(name: str, edit: Edit, changes_results: bool) -> None:
    subject = edit.before or edit.after
    assert subject
    if edit.after and (reason := edit.after.control.illegal_because):
        raise RefusedError(f"{name} at {place_of(subject)}: no legal encoding: {reason}")
    if edit.kind is EditClass.SEMANTIC and not changes_results:
        why = f"{edit.why}, so " if edit.why else ""
        raise RefusedError(f"{name} at {place_of(subject)}: {why}{_CHANGES_RESULTS}")


def _reordered(schedule: Schedule, pairing: Pairing, changes_results: bool) -> Iterator[Hazard]:
    for first, second in pairing.crossings:
        if reason := obstacle_between(schedule, first, second):
            hazard = Hazard(Kind.REORDERED, first, second, False, ports=(reason, ""))
            if reason != DEPENDENT:
                yield hazard
            elif not changes_results:
                problem = explain(schedule, hazard).problem
                raise RefusedError(f"{pairing.after.name}: {problem}: {_CHANGES_RESULTS}")


def _described(schedule: Schedule, hazards: Sequence[Hazard]) -> list[str]:
    """One line for each pair of instructions, the surest first. Only those shown are worded."""
    by_rank = sorted(hazards, key=lambda h: (h.kind is Kind.REORDERED, h.certain))
    distinct = {(h.first, h.second): h for h in by_rank}
    worst = sorted(
        distinct.values(), key=lambda h: (h.kind is not Kind.REORDERED, not h.certain, h.second)
    )
    return [
        f"{h.kind}: {'; '.join(explain(schedule, h))}" if n < _SHOWN else h.kind
        for n, h in enumerate(worst)
    ]


def _only_delays(edit: Edit) -> bool:
    return edit.kind is EditClass.HINT or (edit.before is None and edit.kind is EditClass.SCHEDULE)


def _is_risky(edit: Edit) -> bool:
    """No hazard depends on whether an instruction holds, so that alone needs no analysis."""
    if edit.kind is not EditClass.SCHEDULE or not edit.before or not edit.after:
        return edit.kind is not EditClass.HINT
    return risks(decode(edit.before.word), decode(edit.after.word)) != ["hold"]
