"""One edit that matters, among many that do not."""

import numpy as np
import pytest

from sasspatch.binary.delta import Delta
from sasspatch.hazards.reach import Reach
from sasspatch.schema.search import Change
from sasspatch.tune.pool import EditPool
from sasspatch.tune.workshop import Variation

HOIST = Change(lever="hoist", hoisted=((0, 0),))


def pool_with_a_hoist():
    """It is edit 0."""
    pool = EditPool(0, 240)
    pool.admit([Variation(HOIST, Delta(0, b"", b"a"), None)])
    hints = (Change(lever="yield", yielding=(n,)) for n in range(200))
    pool.admit(Variation(x, Delta(n, b"", b""), Reach(1 << n)) for n, x in enumerate(hints))
    return pool


def test_a_new_one_is_tried_at_once():
    rows = pool_with_a_hoist().rows(16)
    assert len(rows) == 16
    assert rows.count((0,)) >= 2


def test_its_gain_is_remembered_when_an_adoption_displaces_it():
    pool, noise = pool_with_a_hoist(), np.random.default_rng(0).normal(0, 0.001, (12, 2))
    pool.learn([((), (0,))] * 12, list(noise + np.array([0, 0.01])))
    assert pool.adopt((1,)) == [HOIST]
    assert not pool.finalists()
    pool.admit([Variation(HOIST, Delta(0, b"", b"b"), None)])
    ((number,),) = pool.finalists()
    assert pool.edits[number].change == HOIST


@pytest.mark.parametrize("gain", [0.05, 1.0])
def test_a_gain_far_beyond_its_levers_usual_size_is_not_taken_for_noise(gain):
    pool, draw = pool_with_a_hoist(), np.random.default_rng(0)
    for _ in range(12):
        flight = (), *pool.rows(24)
        pool.learn([flight], [draw.normal([gain * (7 in row) for row in flight], 0.001)])
        pool.retire((), ())
    assert pool.effect(7) == pytest.approx(gain, rel=0.05)
    assert 7 in pool.finalists()[0]


def test_candidates_hold_fewer_edits_while_they_lose_much():
    pool = pool_with_a_hoist()

    def longest_row_after(loss):
        for _ in range(24):
            flight = (), *pool.rows(16)
            pool.learn([flight], [np.array([-loss * bool(row) for row in flight])])
        return max(map(len, pool.rows(64)))

    assert [longest_row_after(loss) for loss in (0.01, 0.04, 0.01)] == [64, 8, 64]


def test_a_candidate_that_is_plainly_faster_is_raced_once_though_the_fit_sees_only_noise():
    pool, fast = pool_with_a_hoist(), (3, 4, 5)
    pool.fit.noise = 0.1
    for expected in ([fast], []):
        pool.learn([((), fast, (6, 7), (8, 9))], [np.array([0, 0.05, -0.01, 0])])
        assert pool.finalists() == expected
