"""Edits whose reaches do not meet are launched together unjudged. Here each such set is judged."""

import random
from dataclasses import replace

import pytest

from sasspatch.binary.delta import with_deltas
from sasspatch.errors import RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.checker import Checker
from sasspatch.hazards.comparison import Comparison
from sasspatch.hazards.schedule import Schedule
from sasspatch.schema.search import Change
from sasspatch.verify.increments import judge_increment
from tests.passes.support import LOOPS
from tests.support import GEMM_13, KERNELS, snippet
from tests.tune.support import PULLED, builder_of
from tests.verify.support import moved, refusal, with_control

IN_PLACE = {name: 1 for name in PULLED if name not in ("rename", "hoist", "pattern", "yield")}


def together(builder, base, variations):
    """The listing with each one's instructions put in place, and nothing mended."""
    before = builder.candidate(base.changes)
    code = list(before.listing.instructions)
    for variation in variations:
        after = before.plus([variation.change]).listing.instructions
        for n, x in enumerate(after):
            if x != before.listing.instructions[n]:
                code[n] = x
    listing = replace(before.listing, instructions=tuple(code))
    return replace(before, draft=before.draft.of(builder.baseline, listing))


def sets_of(variations, draw, count):
    for _ in range(count):
        chosen = []
        for variation in draw.sample(variations, len(variations)):
            chosen += [variation] * (not any(map(variation.meets, chosen)))
        yield chosen


@pytest.mark.parametrize(
    ("path", "kernel"), [(GEMM_13, "gemm_128x64"), (KERNELS / "varied-13.0-sm_90a.cubin", "tensor")]
)
def test_the_verifier_accepts_every_set_and_the_deltas_give_its_bytes(path, kernel):
    builder = builder_of(path, kernel)
    base = builder.build(())
    variations = builder.propose(base, IN_PLACE, "0", 24, 99).variations
    sizes = []
    for chosen in sets_of(variations, random.Random(0), 3):
        sizes.append(len(chosen))
        written = builder.judged(whole := together(builder, base, chosen))
        assert written == with_deltas(base.cubin, (each.delta for each in chosen))
    # Checked from nothing, and not by what the edits can affect.
    afresh = Checker(Schedule(whole.draft.program))
    assert afresh.found == whole.draft.comparison.checker.found
    assert not Comparison(builder.baseline, afresh).added
    assert max(sizes) >= 3


@pytest.mark.parametrize(
    ("path", "kernel", "kind"),
    [(KERNELS / "calls-13.0-sm_90a-lineinfo.cubin", "smooth", None), (LOOPS, "int_index", "early")],
)
def test_a_move_past_new_code_is_judged_whole_and_stands_alone(path, kernel, kind):
    """It rewrites the line tables, or may part an early load from the moves that go with it."""
    builder = builder_of(path, kernel)
    base = builder.build(
        [next(x for x in builder.ahead.seeds() if kind in (None, x.ahead[0].kind))]
    )
    code = builder.candidate(base.changes).listing.instructions
    moves = [
        Change(lever="order", moves=((x.origin, by),))
        for n, x in enumerate(code[:-1])
        for by in (-1, 1)
        if x.origin is not None and code[n + by].origin is None
    ]
    variations = builder.vary(base, moves).variations
    assert variations
    for each in variations:
        assert each.reach is None
        whole = builder.build((*base.changes, each.change))
        assert whole.cubin == with_deltas(base.cubin, [each.delta])


def test_two_stalls_that_share_their_slack_meet():
    listing = snippet("""
        [B------:R-:W-:-:S03] FADD R0, R1, R2
        [B------:R-:W-:-:S03] FADD R4, R5, R6
        [B------:R-:W-:-:S05] FADD R8, R0, R0
        EXIT
    """)
    baseline = Baseline(listing)
    accepted = Comparison.of(baseline, baseline.program)
    first, second = (with_control(listing, n, stall=1) for n in (0, 1))
    assert judge_increment(accepted, first).meets(judge_increment(accepted, second))
    assert "too-early" in refusal(listing, with_control(first, 1, stall=1))
    with pytest.raises(RefusedError, match="too-early"):
        judge_increment(accepted, with_control(first, 1, stall=1))
    with pytest.raises(RefusedError, match="depends"):
        judge_increment(accepted, moved(listing, 2, 0))
