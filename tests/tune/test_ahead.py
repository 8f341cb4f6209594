"""Loading ahead as a lever. Only the card's clock is simulated."""

import pytest
import yaml

from sasspatch.binary.arch import Arch
from sasspatch.sass.opcodes import keys_named, keys_of
from sasspatch.schema.search import Change, KernelSearch, LoopAhead
from sasspatch.tune.rule_text import rule_text, steps_of
from tests.passes.support import LOOPS
from tests.support import run, write
from tests.tune.card import SimulatedCard
from tests.tune.support import PULLED, builder_of, tune_on, walked


def tuned(cost, saved=None):
    """`cost` is of whether the kernel prefetches, and whether the cache is warm."""
    prefetch = set(keys_named(["CCTL"], Arch(90, "a")))
    card = SimulatedCard(
        lambda code, job: cost(bool(prefetch & set(keys_of(code).tolist())), job.warm)
    )
    quickly = {"budget": 0.01, "tries_all_seeds": True, "profile": "none"}
    return tune_on(card, LOOPS, "downward", saved=saved, levers=["ahead"], **quickly)


def test_the_winner_is_measured_cold_and_warm():
    result = tuned(lambda prefetches, warm: 100 - prefetches * (10 if warm else 50))
    (case,) = result.kernels[0].cases
    assert case.speed.speedup.ratio == pytest.approx(2, rel=0.01)
    assert case.warm_speed.speedup.ratio == pytest.approx(1 / 0.9, rel=0.01)
    assert yaml.safe_load(result.rule_text)["steps"][0]["ahead"]["kind"] == "prefetch"


def test_a_first_look_that_was_cut_short_tries_all_seeds_again():
    builder = builder_of(LOOPS, "downward")
    saved = {builder.baseline.kernel.code_hash: KernelSearch(levers={"ahead": (1, 0)})}
    (kernel,) = tuned(lambda prefetches, warm: 100, saved).kernels
    assert kernel.levers["ahead"].tried > len(list(builder.ahead.seeds()))


def test_what_is_slower_warm_does_not_win():
    assert tuned(lambda prefetches, warm: 100 + prefetches * (5 if warm else -50)).rule_text is None


def test_each_loop_keeps_its_latest_distance_and_the_rule_replays(tmp_path):
    builder = builder_of(LOOPS, "unrolled_constant_stride")
    baseline, seed = builder.baseline, next(builder.ahead.seeds())
    best = walked(builder, PULLED[:-2], builder.build([seed]))
    other = LoopAhead(loop=seed.ahead[1].loop, turns=5, kind="prefetch")
    best = builder.build([*best.changes, Change(lever="ahead", ahead=(other,))])
    winner = builder.candidate(best.changes)
    first, second, *rest = steps_of(winner)
    assert (first["ahead"], second["ahead"]) == ({"turns": 2}, {"turns": 5, "kind": "prefetch"})
    assert rest
    text = rule_text({baseline.kernel.code_hash: winner})
    rule, out = write(tmp_path / "tuned.yaml", text), tmp_path / "out.cubin"
    run("apply", LOOPS, "-k", baseline.kernel.name, "-r", rule, "-o", out)
    assert out.read_bytes() == best.cubin
    assert (
        "Unchanged"
        in run(
            "apply", out, "-k", baseline.kernel.name, "-r", rule, "-o", tmp_path / "again"
        ).stdout
    )
    write(rule, text.replace("turns: 5", "turns: 6"))
    assert (
        "`produces`"
        in run("apply", LOOPS, "-k", baseline.kernel.name, "-r", rule, "--dry-run", code=1).stderr
    )
