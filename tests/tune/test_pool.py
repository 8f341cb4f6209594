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
    assert (0,) in rows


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


def moves(start, stop):
    changes = {n: Change(lever="load", moves=((n, -1),)) for n in range(start, stop)}
    return [Variation(x, Delta(n, b"", b""), Reach(1 << n)) for n, x in changes.items()]


def pool_of_moves(count):
    pool = EditPool(0, 240)
    pool.admit(moves(0, count))
    return pool


def test_a_move_joins_others_only_after_a_trial_by_itself():
    pool = pool_of_moves(40)
    flight = (), *pool.rows(16)
    assert {len(row) for row in flight[1:]} == {1}
    pool.learn([flight], [np.zeros(17)])
    together = {number for row in pool.rows(64) if len(row) > 1 for number in row}
    assert together == {number for (number,) in flight[1:]}


def test_a_move_is_screened_again_only_if_its_heat_is_lost():
    pool = pool_of_moves(40)
    assert pool.rows(8)[:4] == [(0,), (1,), (2,), (3,)]
    pool.retire((), in_flight={0, 1})
    assert pool.rows(8)[:4] == [(2,), (3,), (4,), (5,)]


@pytest.mark.parametrize("seed", range(3))
def test_a_small_gain_shows_among_large_losses_that_do_not_add_up(seed):
    """As in an FP32 GEMM, where most moves cost a percent, and some a tenth."""
    pool, draw, good = EditPool(seed, 240), np.random.default_rng(seed), 400
    losses = draw.lognormal(np.log(0.01), 1.3, 600)
    losses[good] = 0

    def gain(row):
        return draw.normal(0.002 * (good in row) - np.linalg.norm(losses[list(row)]), 0.0005)

    for start in range(0, 600, 50):
        pool.admit(moves(start, start + 50))
        rows = pool.rows(128)
        flights = [((), (), *rows[n::8]) for n in range(8)]
        pool.learn(flights, [np.array([*map(gain, flight)]) for flight in flights])
        pool.retire((), ())
    assert pool.effect(good) == pytest.approx(0.002, abs=0.0005)
    assert good in pool.finalists()[0]


def test_a_candidate_that_is_plainly_faster_is_raced_once_though_the_fit_sees_only_noise():
    pool, fast = pool_with_a_hoist(), (3, 4, 5)
    pool.fit.noise = 0.1
    for expected in ([fast], []):
        pool.learn([((), fast, (6, 7), (8, 9))], [np.array([0, 0.05, -0.01, 0])])
        assert pool.finalists() == expected


def test_a_fluke_in_a_first_look_is_outweighed():
    pool, draw = pool_of_moves(40), np.random.default_rng(0)
    for fluke in (0.1, *[0] * 8):
        flight = (), (), *pool.rows(48)
        pool.learn([flight], [draw.normal([fluke * (7 in row) for row in flight], 0.001)])
    assert pool.effect(7) == pytest.approx(0, abs=0.001)


def test_edits_that_wait_for_a_slow_kernel_do_not_crowd_out_a_good_one():
    pool, draw = pool_of_moves(240), np.random.default_rng(0)
    for start in range(240, 280, 4):
        flight = (), (), *pool.rows(4)
        pool.learn([flight], [draw.normal([0.005 * (0 in row) for row in flight], 0.001)])
        pool.retire((), ())
        pool.admit(moves(start, start + 4))
    assert 0 in pool.finalists()[0]


def test_a_seed_that_comes_late_is_screened_first():
    pool = pool_of_moves(200)
    (number,) = pool.admit(moves(200, 201), are_urgent=True)
    assert pool.rows(4)[0] == (number,)
