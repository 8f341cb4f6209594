"""`tune` on a real card."""

import json
import signal
import subprocess
import time

import pytest
import yaml

from sasspatch.binary.delta import Delta
from sasspatch.binary.slim import slimmed
from sasspatch.flow.program import Program
from sasspatch.measure.cards import local_cards
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.schema.search import read_search
from sasspatch.stages.launch.staging import launch_cases
from sasspatch.tune.profiling import sampled_profile, slowed_profile
from sasspatch.tune.racing import Racing
from sasspatch.tune.sites import find_sites
from tests.stages.support import CUBIN, LIMITED, trapping
from tests.support import (
    GEMM,
    GEMM_13,
    GEMM_LAUNCH,
    command_line,
    listings,
    load,
    run,
    run_json,
    write,
)
from tests.tune.support import builder_of, walked

pytestmark = pytest.mark.gpu

KERNEL = "gemm_256x128_unrolled"


@pytest.mark.timed
def test_ctrl_c_keeps_the_best_and_resume_goes_on(tmp_path):
    rule, page = tmp_path / "tuned.yaml", tmp_path / "tuned.html"
    state = tmp_path / "tuned.yaml.search.json"
    tune = ["tune", GEMM, "--launch", GEMM_LAUNCH, "-k", KERNEL, "--seconds", 0.5, "-o", rule]
    process = subprocess.Popen(command_line(*tune, "--json"), stdout=subprocess.PIPE)
    while not state.exists() and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    first = json.loads(process.communicate()[0])
    assert (process.returncode, first["interrupted"]) == (0, True)
    assert first["kernels"][0]["search_seconds"] < 20
    (kernel,) = yaml.safe_load(rule.read_text())["meta"]["kernels"].values()
    assert kernel["interval"][0] > 1.05

    (saved,) = read_search(state).kernels.values()
    (second,) = run_json(*tune, "--resume", "--budget", 2, "--html", page)["kernels"]
    assert second["candidates"] > saved.candidates
    assert second["speedup"]["low"] > 1.05
    assert "<svg" in page.read_text()
    run("apply", GEMM, "-r", rule, "--dry-run")


def test_a_worker_races_on_after_a_candidate_has_crashed(tmp_path):
    cases = launch_cases(Selection(CUBIN), write(tmp_path / "l.yaml", LIMITED))
    stock = CUBIN.read_bytes()
    deltas = {0: Delta.between(stock, trapping()), 1: Delta.between(stock, stock)}
    with local_cards(5, every=True) as cards:
        racing = Racing(stock, cases, cards)
        racing.warm_up(stock)
        assert racing.duel(stock, deltas, [(0,), (1,)]) == {}
        assert list(racing.duel(stock, deltas, [(1,)])) == [(1,)]
    assert racing.crashes == 1


@pytest.mark.parametrize("kernel", ["gemm_256x128", "gemm_128x192"])
def test_hoists_and_overlaps_keep_every_bit(kernel):
    builder, stock = builder_of(GEMM_13, kernel), GEMM_13.read_bytes()
    walks = [walked(builder, ["hoist", "overlap", "stall"] * 3, seed=seed) for seed in range(4)]
    assert {"hoist", "overlap"} <= {change.lever for walk in walks for change in walk.changes}
    deltas = {n: Delta.between(stock, walk.cubin) for n, walk in enumerate(walks)}
    cases, rows = launch_cases(Selection(GEMM_13, Filter((kernel,))), GEMM_LAUNCH), [*zip(deltas)]
    with local_cards(20, every=False) as cards:
        racing = Racing(stock, cases, cards)
        racing.warm_up(stock)
        assert list(racing.duel(stock, deltas, rows)) == rows


@pytest.mark.timed
def test_a_kernel_runs_without_the_others_and_is_sampled_where_it_is_slowed():
    (case,) = launch_cases(Selection(GEMM, Filter((KERNEL,))), GEMM_LAUNCH)
    program = Program(listings(GEMM)[KERNEL])
    kernel = next(k for k in load(GEMM).kernels if k.name == KERNEL)
    with local_cards(5, every=False) as cards:
        racing = Racing(GEMM.read_bytes(), [case], cards)
        assert racing.warm_up(slimmed(load(GEMM), kernel).data)
        profiles = [slowed_profile(program, racing), sampled_profile(program, racing)]
    for profile in profiles:
        if isinstance(profile, str) and "PRIVILEGE" in profile:
            pytest.skip(profile)
        heat = find_sites(program.listing, profile).heat
        assert sum(heat.get(x.address, 0) for x in program.instructions if x.opcode == "FFMA") > 0.3
