"""`lint`: the hazards in a binary, and advice."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from sasspatch.binary.cubin import WORD_BYTES, CubinKernel
from sasspatch.binary.demangle import demangle
from sasspatch.findings.build import Build
from sasspatch.findings.outline import outline, unoptimised_because
from sasspatch.findings.review import advice
from sasspatch.flow.program import Program
from sasspatch.flow.routes import stretches
from sasspatch.hazards.advice import advise
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.checker import certain_hazards
from sasspatch.hazards.explain import explain
from sasspatch.hazards.hazard import Hazard, Kind
from sasspatch.hazards.schedule import Schedule
from sasspatch.pipeline.part import Part
from sasspatch.pipeline.selection import Selection
from sasspatch.sass.control import BARRIERS, Control, decode, encode
from sasspatch.sass.disassemble import Listing, disassemble
from sasspatch.sass.latencies import latencies
from sasspatch.sass.word import join_words, split_words
from sasspatch.toolchain.nvdisasm import UnreadableError


@dataclass(frozen=True, slots=True)
class Source:
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Place:
    address: int
    control: str
    text: str
    source: Source | None  # if the cubin has line information


@dataclass(frozen=True)
class HazardRecord:
    kind: Kind
    first: Place
    second: Place
    path: tuple[tuple[int, int], ...]  # the first and last address of each straight run
    problem: str
    fix: str


@dataclass(frozen=True, slots=True)
class AdviceRecord:
    kind: str
    place: Place
    text: str
    cause: str | None = None  # the usual one in the source


@dataclass(frozen=True)
class KernelLint:
    name: str
    demangled: str
    image: str
    arch: str
    instructions: int
    not_understood: Mapping[str, int]
    hazards: tuple[HazardRecord, ...]
    advice: tuple[AdviceRecord, ...]


@dataclass(frozen=True)
class LintResult:
    input: str
    kernels: tuple[KernelLint, ...]
    hazards: int
    warnings: tuple[str, ...]
    unreadable: tuple[str, ...]
    passed: bool


def lint(selection: Selection) -> LintResult:
    def lint_part(part: Part) -> list[tuple[KernelLint, bool]]:
        is_timed = latencies(part.cubin.arch.number).has_distances
        return [(kernel, is_timed) for kernel in _lint_part(selection, part)]

    found = [each for part in selection.map(lint_part, task="checking") for each in part]
    hazards = sum(len(kernel.hazards) for kernel, _ in found)
    warnings = tuple(
        f"there is no latency table for {arch}, so its stalls were not checked"
        for arch in sorted({kernel.arch for kernel, is_timed in found if not is_timed})
    )
    return LintResult(
        input=selection.binary.name,
        kernels=tuple(kernel for kernel, _ in found),
        hazards=hazards,
        warnings=warnings,
        unreadable=tuple(selection.unreadable),
        passed=not hazards,
    )


def _lint_part(selection: Selection, part: Part) -> list[KernelLint]:
    try:
        listings, label = selection.listings(part), part.image.label
        unoptimised = unoptimised_because(part.cubin)
        return [lint_kernel(listings[k.name], label, k, unoptimised) for k in part.kernels]
    except UnreadableError:
        # One illegal control field costs the whole listing, and that is for lint to point out.
        with suppress(UnreadableError):
            found = [lint_kernel(x, part.image.label) for x in _read_without_control(part)]
            if any(h.kind is Kind.ILLEGAL_CONTROL for kernel in found for h in kernel.hazards):
                return found
        raise


def _read_without_control(part: Part) -> Iterator[Listing]:
    words = {kernel.name: split_words(kernel.code) for kernel in part.kernels}
    cubin = part.cubin.with_code({n: join_words(map(_tamed, code)) for n, code in words.items()})
    for name, listing in disassemble(cubin, [k for k in cubin.kernels if k.name in words]).items():
        pairs = zip(listing.instructions, words[name], strict=True)
        yield replace(listing, instructions=tuple(x._replace(word=word) for x, word in pairs))


def _tamed(word: int) -> int:
    """Every opcode may yield, and give up reuse and waits."""
    control = decode(word)
    write, read = (
        n if n in range(BARRIERS) else None for n in (control.write_barrier, control.read_barrier)
    )
    return encode(word, Control(control.stall, True, write, read))


def lint_kernel(
    listing: Listing,
    image: str = "",
    kernel: CubinKernel | None = None,
    unoptimised: str | None = None,
) -> KernelLint:
    baseline = Baseline(listing, kernel)
    schedule = Schedule(baseline.program)
    hazards = certain_hazards(schedule)
    tips = advise(schedule)
    if baseline.program.loads_by_loop():
        from sasspatch.passes.load_ahead.advice import load_ahead_tips  # slow to import

        tips = sorted([*tips, *load_ahead_tips(baseline)], key=lambda tip: tip.at)
    records = list(_catalogued(schedule, baseline.program, kernel, unoptimised)) if kernel else []
    records += (AdviceRecord(tip.topic, _place(schedule, tip.at), tip.text) for tip in tips)
    return KernelLint(
        name=listing.name,
        demangled=demangle(listing.name),
        image=image,
        arch=str(listing.arch),
        instructions=len(listing.instructions),
        not_understood=schedule.not_understood(),
        hazards=tuple(_record(schedule, hazard) for hazard in hazards),
        advice=tuple(records),
    )


def _catalogued(
    schedule: Schedule, program: Program, kernel: CubinKernel, unoptimised: str | None
) -> Iterator[AdviceRecord]:
    own = outline(kernel, Counter(x.opcode for x in program.instructions), unoptimised)
    for finding in advice(Build.read(own, program)) if program.instructions else ():
        at = finding.site.address // WORD_BYTES if finding.site else 0
        yield AdviceRecord(finding.check, _place(schedule, at), finding.text, finding.cause)


def _place(schedule: Schedule, index: int) -> Place:
    x = schedule.code[index]
    source = Source(x.source.file, x.source.line) if x.source else None
    return Place(x.address, str(x.control), x.text, source)


def _record(schedule: Schedule, hazard: Hazard) -> HazardRecord:
    runs = stretches(hazard.first, hazard.second, hazard.trail)
    return HazardRecord(
        hazard.kind,
        _place(schedule, hazard.first),
        _place(schedule, hazard.second),
        tuple((schedule.code[run[0]].address, schedule.code[run[-1]].address) for run in runs),
        *explain(schedule, hazard),
    )
