"""The measurements that are not a plain search."""

import time
from collections import Counter
from dataclasses import replace
from statistics import median

from benchmarks.gemm import SAMPLES
from sasspatch.binary.cubin import Cubin
from sasspatch.binary.delta import Delta
from sasspatch.binary.slim import slimmed
from sasspatch.flow.program import Program
from sasspatch.gpu.device import require_gpu
from sasspatch.gpu.worker import Worker
from sasspatch.jobs.apply import apply
from sasspatch.jobs.tune import Settings, tune_with
from sasspatch.measure.cards import Cards, LocalCard, local_cards
from sasspatch.measure.heat import FinalRace, Heat
from sasspatch.measure.statistics import speed_ratio
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import load_rules
from sasspatch.sass.control import encode
from sasspatch.sass.word import join_words
from sasspatch.stages.launch.staging import launch_cases
from sasspatch.tune.profiling import sampled_profile, slowed_profile
from sasspatch.tune.racing import Racing

OLDEST, NEWEST = (SAMPLES / "cubins" / f"fp8_gemm-{x}.cubin" for x in ("12.8", "13.5"))
LAUNCH = SAMPLES / "fp8_gemm.launch.yaml"


def _case(selection):
    return next(case for case in launch_cases(selection, LAUNCH) if "4096x4096" in case.name)


def _program(selection):
    (listing,) = selection.listings(next(selection.parts())).values()
    return Program(listing)


def _without_ffmas(selection):
    """A wrong answer, whose speed bounds what hiding the FFMAs could give."""
    part, code = next(selection.parts()), {}
    for name, listing in selection.listings(part).items():
        nop = next(x.word for x in reversed(listing.instructions) if x.opcode == "NOP")
        code[name] = join_words(
            encode(nop, x.control._replace(reuse=0)) if x.opcode == "FFMA" else x.word
            for x in listing.instructions
        )
    return part.cubin.with_code(code).data


def costs_in_worker(cases, original, bound):
    from sasspatch.gpu.driver import synchronize
    from sasspatch.measure.timing import measure, stopwatch

    def microseconds(action):
        started = time.perf_counter()
        for _ in range(50):
            action()
        synchronize()
        return round((time.perf_counter() - started) / 50 * 1e6)

    bounds = {}
    for case in cases:
        stage = case.open()
        stage.reseed(0)
        times = measure({"original": stage.load(original, 4), "bound": stage.load(bound, 4)}, 0.3)
        bounds[case.name] = round(speed_ratio(times["original"], times["bound"]).ratio, 4)
    whole, loaded = Cubin(original), []
    slim = slimmed(whole, whole.kernel_named(case.kernel)).data
    return {
        "with every FFMA a NOP": bounds,
        "flush, µs": microseconds(stopwatch().flush),
        "load, µs": microseconds(lambda: loaded.extend(stage.load(slim))),
        "unload, µs": microseconds(lambda: loaded.pop().unload()),
    }


def costs():
    """What a candidate costs beside its kernel, and the bound on the GEMM's gain."""
    selection = Selection(NEWEST)
    arguments = launch_cases(selection, LAUNCH)[:4], NEWEST.read_bytes(), _without_ffmas(selection)
    with Worker(timeout=5) as worker:
        return worker.call(f"{__name__}:costs_in_worker", *arguments)


def interleave():
    """Where the warps of the two 12.8 kernels are seen, before and after `ffma-interleave`."""
    patched = apply(Selection(OLDEST), load_rules(["ffma-interleave"])).data
    found = {}
    with local_cards(5, every=False) as cards:
        for kernel in ("gemm_256x128", "gemm_256x128_unrolled"):
            for title, data in (("stock", OLDEST.read_bytes()), ("interleaved", patched)):
                selection = Selection(data, Filter((kernel,)))
                racing, program = Racing(data, [_case(selection)], cards), _program(selection)
                racing.warm_up(data)
                row = found[f"{kernel}, {title}"] = {"µs": round(racing.microseconds[0], 1)}
                row["sampled"] = _by_opcode(sampled_profile(program, racing), program)
                row["slowed"] = _by_opcode(slowed_profile(program, racing), program)
    return found


def _by_opcode(profile, program):
    if isinstance(profile, str):
        return profile
    shares = Counter()
    for spot in profile.spots:
        for reason, share in (spot.reasons or {"": spot.share}).items():
            shares[f"{program.listing.at(spot.address).opcode} {reason}".strip()] += share
    return {name: round(share, 3) for name, share in shares.most_common(10)}


class _Twins(LocalCard):
    """The GPU is given the original in place of every candidate."""

    def run(self, job):
        if isinstance(job, Heat):
            same = dict.fromkeys(job.deltas, Delta.between(job.original, job.original))
            job = replace(job, incumbent=job.original, deltas=same)
        return super().run(replace(job, winner=job.original) if isinstance(job, FinalRace) else job)


def false_gains(runs=20):
    selection = Selection(NEWEST, Filter(("gemm_256x128",)))
    kernels, cases = [], [_case(selection)]
    with Cards(require_gpu(), [_Twins(5)]) as cards:
        for seed in range(runs):
            how = Settings(1.5, 0.3, seed=seed, profile="none")
            kernels += tune_with(cards, selection, cases, how, {}).kernels
        # Pruning drops most such winners, so the last step is tried by itself too.
        original = NEWEST.read_bytes()
        finals = [
            Racing(original, cases, cards).final(original, original, 0.3) for _ in range(runs)
        ]
    return {
        "runs": runs,
        "gains": sum(kernel.gained for kernel in kernels),
        "reached the fresh measurement": sum(kernel.speedup is not None for kernel in kernels),
        "gains in the fresh measurement alone": sum(x.overall.verdict == "faster" for x in finals),
        "its median error": round(median(abs(x.overall.speedup.ratio - 1) for x in finals), 5),
    }


def launch_once(folder):
    """For a profiler: launches the GEMM and each kernel of benchmarks.kernels.build."""
    from sasspatch.gpu.driver import synchronize

    pairs = [(path, path.with_suffix(".yaml")) for path in sorted(folder.glob("*.cubin"))]
    for path, launch_file in [*pairs, (NEWEST, LAUNCH)]:
        stage = launch_cases(Selection(path), launch_file)[0].open()
        stage.reseed(0)
        stage.load(path.read_bytes())[0]()
        synchronize()
