"""Plans for moves, on the sample GEMM."""

import random

import pytest

from sasspatch.edit.draft import Draft
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.order import obstacle
from sasspatch.tune.levers.motion import arrivals, with_escort
from tests.support import GEMM_13, listings


@pytest.fixture(scope="module")
def draft():
    return Draft.of(Baseline(listings(GEMM_13)["gemm_128x64"]))


def test_an_escort_keeps_dependent_instructions_in_order(draft):
    draw, prints = random.Random(0), draft.schedule.prints
    escorted = 0
    for _ in range(500):
        first, by = draw.randrange(len(prints)), draw.choice((-20, -3, 3, 20))
        plan = with_escort(draft, first, 1, by)
        order = list(range(len(prints)))
        for index, places in plan:
            here = order.index(index)
            passed = order[here + places : here] if places < 0 else order[here + 1 :][:places]
            assert not any(obstacle(prints[index], prints[other]) for other in passed)
            order.insert(here + places, order.pop(here))
        escorted += len(plan) > 1
    assert escorted > 50


def test_arrivals_land_straight_after_the_gap(draft):
    code = draft.listing.instructions
    gap = max(n for n, x in enumerate(code) if x.opcode == "FFMA") - 10
    moves = list(arrivals(draft, gap))
    assert moves[0][1] > 0 > moves[-1][1]
    for index, by in (moves[0], moves[-1]):
        origins = [x.origin for x in draft.moved(index, by).listing.instructions]
        assert origins.index(code[index].origin) == origins.index(code[gap].origin) + 1
