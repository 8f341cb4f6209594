"""The search, on real code and with the real verifier. Only the card's clock is simulated."""

import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import yaml

from sasspatch.errors import InputError
from sasspatch.files import sha256
from sasspatch.gpu.worker import WorkerStoppedError
from sasspatch.jobs.tune import tuned_diff
from sasspatch.measure.heat import Heat
from sasspatch.pipeline import feedback
from sasspatch.pipeline.selection import Selection
from sasspatch.report.tune import tune_html
from sasspatch.schema.search import read_search
from sasspatch.tune.rule_text import rule_text
from tests.support import GEMM, GEMM_13, GEMM_LAUNCH, PROBES, ROOT, listings, run, write
from tests.tune import support
from tests.tune.card import SimulatedCard
from tests.tune.noise import Noise

KERNEL = "gemm_128x64"
FFMA = 0x223
QUICK = ("rule", "pattern", "yield")


def ffma_yields(code):
    """For each FFMA, whether it yields."""
    low, high = np.frombuffer(code, "<u8").reshape(-1, 2).T
    return (high >> np.uint64(45) & np.uint64(1) == 0)[low & np.uint64(0xFFF) == FFMA]


def best_with_eight_yields(code, job):
    return 100 + abs(int(ffma_yields(code).sum()) - 8)


def tune_on(card, levers=QUICK, profile="none", **settings):
    return support.tune_on(card, GEMM, KERNEL, levers=levers, profile=profile, **settings)


def test_the_winner_is_a_rule_that_replays_to_the_bytes_that_were_timed(tmp_path):
    card = SimulatedCard(best_with_eight_yields)
    result = tune_on(card, levers=["rule"], profile="auto")
    (kernel,) = result.kernels
    assert pickle.loads(pickle.dumps(result)) == result
    assert kernel.speedup.ratio == pytest.approx(1.08, abs=0.003)
    assert kernel.levers["rule"].worth.ratio == pytest.approx(1.08, abs=0.005)
    assert (kernel.profile_method, kernel.not_sampled_because) == ("stalls", "no counters")
    rule, out = write(tmp_path / "tuned.yaml", result.rule_text), tmp_path / "out.cubin"
    run("apply", GEMM, "-r", rule, "-o", out)
    assert out.read_bytes() == card.final.winner
    assert "requires the code" in run("apply", GEMM_13, "-r", rule, "--dry-run", code=1).stderr
    meta = yaml.safe_load(result.rule_text)["meta"]
    assert (meta["card"], meta["kernels"][KERNEL]["compiler"]) == ("simulated", "ptxas 12.8")
    page = tune_html(result, tuned_diff(Selection(GEMM), result))
    assert "<circle" in page
    assert 'class="row control"' in page


def test_gains_below_the_noise_add_up_though_times_have_two_modes():
    """Every other FFMA gains a quarter of a launch's noise by yielding, and the rest lose that."""

    def cost(code, job):
        yields = ffma_yields(code)
        return 100 * (1 + 0.001 * (int(yields[1::2].sum()) - int(yields[::2].sum())))

    card = SimulatedCard(cost, jobs=60, noise=Noise(slow=0.4))
    (kernel,) = tune_on(card, levers=["yield"]).kernels
    assert kernel.gained
    assert 1.006 < kernel.speedup.ratio < 1.019
    assert kernel.cases[0].speed.modes.gap == pytest.approx(1.1, abs=0.02)


def test_noise_alone_is_no_gain():
    result = tune_on(SimulatedCard(lambda code, job: 100, jobs=12))
    assert result.interrupted
    assert result.rule_text is None
    assert result.kernels[0].candidates > 0


def test_no_case_may_get_slower():
    def cost(code, job):
        return 100 + ffma_yields(code).sum() * (-1 if job.case.name == "a" else 0.2)

    assert tune_on(SimulatedCard(cost, jobs=12), ["rule"], cases=("a", "b")).rule_text is None


def test_wrong_results_do_not_count():
    def all_wrong(job, _):
        return [row for row in job.checked if row]

    result = tune_on(SimulatedCard(best_with_eight_yields, jobs=9, before=all_wrong))
    assert result.rule_text is None
    assert result.kernels[0].wrong_results


def test_a_crash_costs_one_batch_and_is_explained(monkeypatch):
    def crash_once(job, number):
        if number == 5:
            raise WorkerStoppedError("timing", "illegal instruction", timed_out=False)

    warnings = []
    monkeypatch.setattr(feedback, "warn", warnings.append)
    (kernel,) = tune_on(SimulatedCard(best_with_eight_yields, jobs=16, before=crash_once)).kernels
    assert "1 of the batches stopped while timing: illegal instruction" in warnings[0]
    assert (kernel.crashes, kernel.gained) == (1, True)


def test_heats_stay_short_where_the_host_takes_long_over_a_launch():
    launches = []

    def note(job, _):
        if isinstance(job, Heat):
            launches.append(job.rounds * sum(map(len, job.flights)))

    card = SimulatedCard(lambda code, job: 100, jobs=5, before=note)
    card.between = 0.05
    tune_on(card, ["yield"])
    assert max(launches[:5]) <= 18


@pytest.mark.parametrize(("unflushed", "trials_flush"), [(99, False), (80, True)])
def test_only_trials_go_without_a_flush_and_only_if_it_makes_no_difference(unflushed, trials_flush):
    flushes = set()

    def cost(code, job):
        time = 100 if not isinstance(job, Heat) or job.flushes else unflushed
        return time * best_with_eight_yields(code, job) / 100

    def note(job, _):
        if isinstance(job, Heat) and job.deltas:
            is_duel = any(flight.count(()) > 2 for flight in job.flights)
            flushes.add((is_duel, job.flushes))

    tune_on(SimulatedCard(cost, jobs=12, before=note), ["rule"])
    assert flushes == {(True, True), (False, trials_flush)}


def test_only_the_kernel_travels_unless_it_needs_the_others():
    def sizes(slim_is_wrong):
        seen = Counter()

        def note(job, _):
            seen.update([len(job.incumbent)] if isinstance(job, Heat) and job.deltas else [])
            return [()] * (slim_is_wrong and isinstance(job, Heat) and job.checked == ((),))

        tune_on(SimulatedCard(lambda code, job: 100, jobs=5, before=note), ["yield"])
        return set(seen)

    assert max(sizes(False)) < GEMM.stat().st_size / 3
    assert sizes(True) == {GEMM.stat().st_size}


def test_a_search_resumes_from_its_best(tmp_path):
    state = tmp_path / "search.json"
    (first,) = tune_on(SimulatedCard(best_with_eight_yields), ["rule"], state=state).kernels
    saved = dict(read_search(state).kernels)
    # With no lever, any gain is the saved one.
    (second,) = tune_on(SimulatedCard(best_with_eight_yields), [], saved=saved).kernels
    assert second.gained
    assert second.candidates == first.candidates > 0
    with pytest.raises(InputError, match="other code"):
        tune_on(SimulatedCard(None), saved={"0" * 64: saved[first.code_hash]})


def test_a_search_of_the_first_release_resumes_to_the_code_that_it_had():
    saved = dict(read_search(ROOT / "tests" / "tune" / "search-of-a8b4188.json").kernels)
    stock = listings(GEMM)[KERNEL].code
    card = SimulatedCard(
        lambda code, job: 90 if sha256(code).startswith("4d73d1dc65551a0f") else 100
    )
    (kernel,) = tune_on(card, [], saved=saved).kernels
    assert kernel.code_hash == sha256(stock)
    assert kernel.speedup.ratio == pytest.approx(1 / 0.9, abs=0.005)


def test_a_search_of_version_1_goes_on_without_what_is_now_refused(tmp_path):
    state = shutil.copy(ROOT / "tests" / "formats" / "search-1.json", tmp_path / "search.json")
    stock = listings(PROBES)["settle"].code
    card = SimulatedCard(lambda code, job: 100 if code == stock else 90, jobs=6)
    saved = dict(read_search(state).kernels)
    (kernel,) = support.tune_on(
        card, PROBES, "settle", saved=saved, state=state, levers=["yield"]
    ).kernels
    assert kernel.levers["yield"].tried > 8
    assert kernel.gained
    assert kernel.candidates > 16
    assert json.loads(state.read_text())["version"] == 2


def test_any_walk_over_all_levers_replays(tmp_path):
    builder = support.builder_of(GEMM_13, KERNEL)
    best = support.walked(builder, [*support.PULLED, "load", "yield"], pulls=16)
    assert {change.lever for change in best.changes} >= {"schedule", "rename", "hoist", "load"}
    text = rule_text({builder.baseline.kernel.code_hash: builder.candidate(best.changes)})
    rule, out = write(tmp_path / "walk.yaml", text), tmp_path / "out.cubin"
    assert "semantic" not in run("apply", GEMM_13, "-r", rule, "-o", out).stdout
    assert out.read_bytes() == best.cubin

    baseline = tmp_path / "baseline.yaml"
    check = ["check", "-r", rule, "--baseline", baseline, "--update"]
    assert "fits its code" in run(*check, GEMM_13).stdout
    assert "tuned" not in baseline.read_text()
    assert "fits its code" in run(*check, out).stdout
    assert "no longer is" in run(*check[:-1], GEMM_13, code=1).stdout
    assert "requires the code" in run(*check, GEMM, code=1).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--resume"], "no search to resume"),
        (["--levers", "Yield, patern"], "Did you mean 'pattern'"),
        (["--gpus", "--cluster", "localhost:1"], "not both"),
        (["--insecure-cluster"], "needs --cluster"),
    ],
)
def test_bad_usage(options, cause, tmp_path):
    tune = ["tune", GEMM, "-o", tmp_path / "r.yaml"]
    assert cause in run(*tune, "--launch", GEMM_LAUNCH, *options, code=2).stderr


def test_tune_needs_a_way_to_run(tmp_path):
    assert "--launch" in run("tune", GEMM, "-o", tmp_path / "r.yaml", code=2).stderr


@pytest.mark.parametrize("opcodes", ["default: FFMA.FTX", "default: FFMA, try: [FFMA, FFMA.FTX]"])
def test_a_misspelt_seed_is_refused_before_the_gpu_is_needed(opcodes, tmp_path):
    body = "match: {not: {opcode: $kind}}\nset: {yield: true}"
    text = f"version: 1\nid: seed\nparams: {{kind: {{{opcodes}}}}}\n{body}"
    seed = ["-r", write(tmp_path / "seed.yaml", text), "--launch", GEMM_LAUNCH]
    result = run("tune", GEMM, *seed, "-o", tmp_path / "r.yaml", code=2)
    assert "seed.yaml:4: " in result.stderr and "Did you mean 'FTZ'" in result.stderr
