"""What `tune` found, and whether it counts as a gain."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sasspatch.binary.cubin import CubinKernel
from sasspatch.gpu.device import Gpu
from sasspatch.measure.results import Interval, Speed, SpeedResult
from sasspatch.pipeline import feedback
from sasspatch.pipeline.part import Part
from sasspatch.sass.disassemble import Listing
from sasspatch.schema.code_profile import VERSION, CodeProfile, CodeProfiles
from sasspatch.schema.search import Point
from sasspatch.tune.racing import Final
from sasspatch.tune.search import Search

# A case counts as slowed when its whole interval is below this.
_NO_SLOWER = 0.999


@dataclass(frozen=True)
class TunedCase:
    name: str
    speed: SpeedResult
    warm_speed: SpeedResult | None = None  # if the winner loads ahead


@dataclass(frozen=True)
class Lever:
    tried: int
    accepted: int
    kept: int  # changes in the winner, after pruning
    worth: Interval | None = None  # the winner over itself without this lever, before pruning
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class TunedKernel:
    name: str
    code_hash: str
    compiler: str | None
    gained: bool
    no_gain_because: str | None
    speedup: Interval | None  # the geometric mean over its cases, measured afresh
    cases: tuple[TunedCase, ...]
    candidates: int
    search_seconds: float
    crashes: int
    wrong_results: int  # candidates that the checker accepted and the GPU showed wrong
    levers: Mapping[str, Lever]
    trace: tuple[Point, ...] = field(repr=False)
    tolerance: float | None = None  # if the original differs from itself; else bit-identical
    gpu_busy: float = 0.0  # the share of the search's time on the cards that the kernel ran for
    lost_batches: int = 0  # with a worker of the cluster
    profile_method: str | None = None
    not_sampled_because: str | None = None
    profile: CodeProfile | None = field(default=None, repr=False)
    listing: Listing | None = field(default=None, repr=False, compare=False)  # of the original


@dataclass(frozen=True)
class TuneResult:
    gpu: Gpu
    kernels: tuple[TunedKernel, ...]
    interrupted: bool
    rule_text: str | None  # None if no kernel gained
    cards: int = 1


def summary(
    part: Part,
    kernel: CubinKernel,
    search: Search,
    worth: Mapping[str, Interval],
    final: Final | None,
    warm: Final | None,
) -> TunedKernel:
    racing = search.racing
    timings = (each.cases for each in (final, warm) if each)
    speeds = zip(racing.cases, *timings, strict=True) if final else ()
    cases = tuple(TunedCase(spec.name, *own) for spec, *own in speeds)
    if final is None:
        reason: str | None = "no candidate was faster than the original"
    elif final.overall.verdict is not Speed.FASTER:
        reason = "measured afresh, the best candidate is not clearly faster"
    else:
        slowed = (
            f"{case.name}{when}"
            for case in cases
            for speed, when in ((case.speed, ""), (case.warm_speed, " on a warm cache"))
            if speed and speed.speedup.high < _NO_SLOWER
        )
        reason = next((f"the best candidate slows case {name}" for name in slowed), None)
    if racing.wrong:
        feedback.warn(
            f"{kernel.name}: {racing.wrong} candidates passed the hazard checker and "
            "gave other results. They were dropped; the checker may be missing something here."
        )
    for stop, count in racing.stops.items():
        feedback.warn(
            f"{kernel.name}: {count} of the batches stopped {stop}. Their edits were dropped. "
            "If that is a kernel's fault, the hazard checker may be missing something here."
        )
    kept = [change.lever for change in search.best.changes]
    return TunedKernel(
        name=kernel.name,
        code_hash=kernel.code_hash,
        compiler=part.cubin.compiler,
        gained=reason is None,
        no_gain_because=reason,
        speedup=final.overall.speedup if final else None,
        cases=cases,
        candidates=search.candidates,
        search_seconds=search.trace[-1].seconds,
        crashes=racing.crashes,
        wrong_results=racing.wrong,
        levers={
            name: Lever(
                count,
                search.record.accepted[name],
                kept.count(name),
                worth.get(name),
                round(search.record.seconds.get(name, 0), 3),
            )
            for name, count in sorted(search.record.tried.items())
        },
        trace=tuple(search.trace),
        tolerance=final.tolerance if final else None,
        gpu_busy=round(search.busy, 3),
        lost_batches=racing.lost,
        listing=search.workshop.builder.baseline.listing,
    )


def profile_file(result: TuneResult) -> bytes | None:
    kernels = {kernel.code_hash: kernel.profile for kernel in result.kernels if kernel.profile}
    return CodeProfiles(version=VERSION, kernels=kernels).as_json() if kernels else None


def rule_meta(result: TuneResult) -> dict[str, object]:
    def gain(interval: Interval) -> dict[str, object]:
        return {
            "gain": round(interval.ratio, 4),
            "interval": [round(interval.low, 4), round(interval.high, 4)],
        }

    return {
        "card": result.gpu.name,
        "driver": f"for CUDA {result.gpu.driver}",
        "kernels": {
            kernel.name: {
                "compiler": f"ptxas {kernel.compiler or 'unknown'}",
                **gain(kernel.speedup),
                **({"tolerance": float(f"{kernel.tolerance:.2g}")} if kernel.tolerance else {}),
                "cases": {case.name: round(case.speed.speedup.ratio, 4) for case in kernel.cases},
            }
            for kernel in result.kernels
            if kernel.gained and kernel.speedup
        },
    }
