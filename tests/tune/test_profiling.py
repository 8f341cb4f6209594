"""Where the search looks, and with which levers."""

from collections import Counter

import numpy as np
import pytest

from sasspatch.flow.program import Program
from sasspatch.stages.stage import StageSpec
from sasspatch.tune.levers.table import LEVERS, lever_priors
from sasspatch.tune.profiling import sampled_profile, slowed_profile
from sasspatch.tune.racing import Racing
from sasspatch.tune.sites import find_sites
from tests.support import GEMM, listings
from tests.tune.card import SimulatedCard
from tests.tune.noise import Noise

KERNEL = "gemm_128x64"


def profiled(how, card):
    with card.cards() as cards:
        racing = Racing(GEMM.read_bytes(), [StageSpec("a", KERNEL, "", None)], cards)
        racing.warm_up(racing.original)
        return how(Program(listings(GEMM)[KERNEL]), racing)


def test_longer_stalls_find_hot_code_that_nesting_takes_for_cold():
    listing = listings(GEMM)[KERNEL]
    first = Program(listing).flow.blocks[0]

    def cost(code, job):
        stalls = np.frombuffer(code, "<u8")[1::2] >> np.uint64(41) & np.uint64(15)
        return 100 + int(stalls[: first.end].sum()) / 4

    def share(sites):
        return sum(sites.heat[x.address] for x in listing.instructions[: first.end])

    assert share(find_sites(listing)) < 0.01
    assert share(find_sites(listing, profiled(slowed_profile, SimulatedCard(cost)))) > 0.8


@pytest.mark.parametrize(("loss", "is_hot"), [(0.002, False), (0.02, True)])
def test_a_stretch_that_barely_stands_out_is_not_taken_for_hot(loss, is_hot):
    stock = listings(GEMM)[KERNEL].instructions[0].word.to_bytes(16, "little")
    card = SimulatedCard(
        lambda code, job: 100 * (1 + loss * (code[:16] != stock)), noise=Noise(1e-5, 0, 0, 0)
    )
    assert bool(profiled(slowed_profile, card).spots) == is_hot


def test_levers_follow_the_reasons_and_a_spinning_warp_is_no_heat():
    listing, card = listings(GEMM)[KERNEL], SimulatedCard(lambda code, job: 100)
    program = Program(listing)
    spin = next(body for body in map(program.body, program.loops.all) if len(body) <= 4)
    ffma = next(x.address for x in listing.instructions if x.opcode == "FFMA")

    def priors(reason):
        card.samples = {ffma: Counter({reason: 10}), 16 * spin[0]: Counter(wait=1000)}
        sites = find_sites(listing, profiled(sampled_profile, card))
        assert sites.heat[ffma] > 30 * sites.heat[16 * spin[0]]
        return lever_priors(sites, LEVERS, ())

    waiting, crowded = priors("short_scoreboard"), priors("dispatch_stall")
    assert waiting["load"] > 5 * crowded["load"]
    assert crowded["bank"] > 5 * waiting["bank"]
    card.samples = {0x100001: Counter(wait=1)}
    assert "not of this code" in profiled(sampled_profile, card)
