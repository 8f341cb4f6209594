"""Comparing a build's facts with a baseline's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from sasspatch.binary.demangle import name_matches
from sasspatch.schema.baseline import KernelFacts
from sasspatch.schema.project import Project, Thresholds

Kernels = Mapping[str, Mapping[str, KernelFacts]]

_GROWTH = {
    "spills": "spill instructions (STL and LDL)",
    "stack": "bytes of stack",
    "registers": "registers",
    "shared": "bytes of static shared memory",
    "serialised_mmas": "serialised MMAs",
}


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    NOTE = "note"  # a change that is no regression


@dataclass(frozen=True)
class Outcome:
    binary: str
    subject: str  # a kernel with its architecture, a rule, or a case of a launch file
    check: str
    status: Status
    message: str = ""


def unnumbered(kernel: str) -> str:
    """A baseline's name for a kernel, without the `#2` that tells namesakes apart."""
    return kernel.partition(" #")[0]


def thresholds_for(project: Project, kernel: str) -> Thresholds:
    thresholds = project.thresholds
    for glob, own in project.kernels.items():
        if name_matches(unnumbered(kernel), glob):
            thresholds = thresholds.model_copy(update=own.model_dump(exclude_unset=True))
    return thresholds


def compare_kernels(binary: str, old: Kernels, new: Kernels, project: Project) -> Iterator[Outcome]:
    for name, builds in old.items():
        thresholds = thresholds_for(project, name)
        for arch, before in builds.items():
            subject = f"{name} {arch}"
            if (after := new.get(name, {}).get(arch)) is None:
                gone = f"its {arch} build" if name in new else "the kernel"
                gone += " is gone, or is not selected"
                yield Outcome(binary, subject, "vanished", Status.FAILED, gone)
                continue
            changes = [Outcome(binary, subject, *c) for c in _changes(before, after, thresholds)]
            yield from changes
            if all(change.status is not Status.FAILED for change in changes):
                yield Outcome(binary, subject, "code", Status.PASSED)
    for name, builds in new.items():
        for arch in (arch for arch in builds if arch not in old.get(name, {})):
            yield Outcome(binary, f"{name} {arch}", "new", Status.NOTE, "not in the baseline")


def _changes(
    old: KernelFacts, new: KernelFacts, thresholds: Thresholds
) -> Iterator[tuple[str, Status, str]]:
    for name, words in _GROWTH.items():
        before, after, allowed = (getattr(source, name) for source in (old, new, thresholds))
        if before != after:
            status = Status.FAILED if after > before + allowed else Status.NOTE
            limit = f", with +{allowed} allowed" if allowed and after > before else ""
            yield name.replace("_", "-"), status, f"{words}: {before} -> {after}{limit}"
    for context, was in old.interleaves.items():
        now = new.interleaves.get(context)
        share = now.interleaved / max(now.groups, 1) if now else 0
        if was.interleaved / max(was.groups, 1) - share > thresholds.interleave + 1e-9:
            left = f"{now.interleaved} of {now.groups}" if now else "no such groups"
            message = (
                f"{context} lost its interleave: {was.interleaved} of {was.groups} groups -> {left}"
            )
            yield "interleave", Status.FAILED, message


def speed_floor(recorded: float | None, thresholds: Thresholds) -> float:
    """The ratio below which a patch fails. With nothing recorded for the card, it must not slow."""
    return max((recorded or 1) * (1 - thresholds.speed), thresholds.min_speedup or 0)
