"""Arithmetic that passes a wait, and uniform arithmetic that leaves its block."""

import pytest

from sasspatch.hazards.baseline import Baseline
from sasspatch.sass.splicing import with_runs
from sasspatch.verify.judge import judge
from tests.support import snippet
from tests.verify.support import applied, moved, new_code, refusal, refused_both_ways, reordered

SLOW = "[B------:R-:W-:Y:S15]"
BAR, ARRIVE, WAIT = (
    "BAR.SYNC.DEFER_BLOCKING 0x0",
    "WARPGROUP.ARRIVE",
    "WARPGROUP.DEPBAR.LE gsb0, 0x0",
)
MMA = "HGMMA.64x8x16.F32 R24, gdesc[UR8], R24, gsb0"


def slowly(*lines):
    """With no distance too short, unless a line has its own control field."""
    return snippet("\n".join(x if x[0] in "[." else f"{SLOW} {x}" for x in (*lines, "EXIT")))


@pytest.mark.parametrize("arithmetic", ["FADD R0, R1, R1", "UIADD3 UR4, UR5, 0x1, URZ"])
@pytest.mark.parametrize("pause", [BAR, ARRIVE, WAIT, "DEPBAR.LE SB0, 0x1", "BAR.ARV 0x1, 0x40"])
def test_reorder_passes_a_pause_and_move_does_not(pause, arithmetic):
    before = slowly(pause, arithmetic, "MOV R9, RZ")
    after = applied(before, "match: {address: 0}\nreorder: [1, 0]").listing
    assert [x.origin for x in after.instructions] == [0x10, 0, 0x20, 0x30]
    assert applied(before, "match: {address: 0x10}\nmove: {up: 1}").listing == before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (BAR, "[B------:R-:W0:Y:S15] MUFU.EX2 R0, R1"),  # its barrier could be counted
        (BAR, "VOTE.ANY R0, PT, P0"),
        (BAR, "NOP"),
        (BAR, WAIT),
        (f"@P0 {BAR}", "FADD R0, R1, R1"),
        ("BAR.SYNC.DEFER_BLOCKING R6, R6", "FADD R0, R1, R1"),
        ("BAR.RED.POPC.DEFER_BLOCKING 0x0, P0", "FADD R0, R1, R1"),
        ("MEMBAR.ALL.CTA", "FADD R0, R1, R1"),
        ("USETMAXREG.DEALLOC.CTAPOOL 0x28", "FADD R0, R1, R1"),
    ],
)
def test_nothing_else_passes(first, second):
    before = slowly(first, second)
    assert "changed places" in refused_both_ways(before, moved(before, 1, 0))


@pytest.mark.parametrize("between", [[], ["@P0 BRA `(.L_on)", "MOV R1, RZ", ".L_on:"]])
def test_an_accumulator_is_written_before_the_arrive(between):
    before = slowly("MOV R27, RZ", "MOV R28, RZ", ARRIVE, *between, MMA, WAIT)
    assert judge(before, moved(before, 1, 2))
    assert "orders its registers" in refused_both_ways(before, moved(before, 0, 2))


@pytest.mark.parametrize("user", ["FADD R0, R25, R1", "MOV R25, RZ"])
def test_a_result_is_not_touched_before_its_wait(user):
    before = slowly(ARRIVE, MMA, WAIT, user)
    assert "mma-in-flight" in refused_both_ways(before, moved(before, 3, 2))


def test_a_counted_load_is_not_read_before_its_wait():
    loads = (f"[B------:R-:W0:Y:S15] LDS R{n}, [R9]" for n in (2, 3))
    before = slowly(*loads, "DEPBAR.LE SB0, 0x1", "FADD R0, R2, R2")
    assert "result-not-awaited" in refused_both_ways(before, moved(before, 3, 2))


def test_what_only_the_pause_may_be_guarding_stays_behind_it():
    """Nothing that the checker can credit awaits the store, before the move or after."""
    before = slowly("STS [R0], R1", BAR, "MOV R1, RZ", "MOV R7, RZ", "MOV R8, RZ")
    assert judge(before, reordered(before, 0, 3, 1, 2, 4, 5))
    as_far_from_the_store = reordered(before, 0, 3, 2, 1, 4, 5)
    assert "operand-not-released" in refused_both_ways(before, as_far_from_the_store)


def test_a_wait_does_not_go_behind_a_barrier():
    before = slowly("[B------:R-:W0:Y:S15] LDS R2, [R9]", "[B0-----:R-:W-:Y:S15] MOV R3, R2", BAR)
    assert "still-in-flight" in refused_both_ways(before, moved(before, 1, 2))


def test_nor_round_a_loop():
    before = slowly(
        *(".L_top:", "[B0-----:R-:W-:Y:S15] FADD R4, R3, R3", BAR, "MOV R7, RZ", "LDS R2, [R9]"),
        *("[B------:R-:W0:Y:S15] SHFL.BFLY PT, R3, R5, 0x1, 0x1f", "@P0 BRA `(.L_top)"),
    )
    assert "still-in-flight" in refused_both_ways(before, moved(before, 0, 1))


@pytest.mark.parametrize(
    ("writer", "filler", "hazard"),
    [
        ("[B------:R-:W-:-:S01] MOV R24, RZ", "MOV R7, RZ", "read-too-early"),
        (
            "[B------:R-:W0:Y:S15] MUFU.EX2 R24, R1",
            "[B0-----:R-:W-:Y:S15] MOV R7, RZ",
            "result-not-awaited",
        ),
    ],
)
def test_an_accumulator_is_ready_by_the_arrive(writer, filler, hazard):
    before = slowly(writer, filler, ARRIVE, "MOV R8, RZ", MMA, WAIT)
    assert hazard in refused_both_ways(before, moved(before, 1, 2))


def test_an_arrive_with_no_mma_after_it_asks_for_nothing():
    """cuBLAS pairs one with `WARPGROUP.WAIT`. Rules that were tuned on it must still apply."""
    fillers = [f"MOV R{n}, RZ" for n in (7, 8, 9, 10)]
    before = slowly("[B------:R-:W-:-:S01] MOV R24, RZ", ARRIVE, *fillers, "WARPGROUP.WAIT")
    assert not any(Baseline(before).checker.schedule.fenced.values())


def test_no_copy_comes_between_an_arrive_and_an_mma_on_another_way():
    def hoisting(target):
        line = f"{SLOW} MOV {target}, RZ"
        fresh = "HGMMA.64x8x16.F32 R24, gdesc[UR8], RZ, !UPT, gsb0"
        listing = slowly(
            *(ARRIVE, "MOV R7, RZ", "@P0 BRA `(.L_on)", line, "MOV R8, RZ", "EXIT", ".L_on:"),
            *(fresh, WAIT),
        )
        return listing, with_runs(listing, {1: [listing.instructions[1], *new_code(line)], 3: []})

    assert judge(*hoisting("R28"))
    assert "changes results" in refusal(*hoisting("R24"))


def test_no_copy_comes_between_a_bsync_and_its_label():
    line = f"{SLOW} MOV R2, RZ"
    listing = slowly(
        *("MOV R0, RZ", "@P0 BRA `(.L_on)", "BSSY B0, `(.L_on)", "BSYNC B0", ".L_on:", line),
        "MOV R3, R2",
    )
    runs = {n: [listing.instructions[n], *new_code(line)] for n in (0, 3)}
    assert "changes results" in refusal(listing, with_runs(listing, {**runs, 4: []}))


def hoisting_a_descriptor(head=(), branch="@P0 BRA", elsewhere=(), mma=MMA):
    """Out of the block that a branch may skip to, into the two that lead there."""
    mmas = ARRIVE, mma, WAIT
    listing = slowly(
        *("MOV R0, RZ", f"{branch} `(.L_on)", *elsewhere, "MOV R1, RZ", ".L_on:"),
        *("UMOV UR8, UR4", *head, *mmas),
    )
    code, copy = listing.instructions, new_code(f"{SLOW} UMOV UR8, UR4")
    last = 2 + len(elsewhere)
    runs = {0: [code[0], *copy], last: [code[last], *copy], last + 1: []}
    return listing, with_runs(listing, runs)


def test_uniform_arithmetic_leaves_where_the_warp_is_together():
    assert {edit.kind for edit in judge(*hoisting_a_descriptor())} == {"inert"}


@pytest.mark.parametrize(
    "parted",
    [
        {"head": ["WARPSYNC.ALL"]},
        {"head": ["BSYNC B0"]},
        {"head": ["@P1 EXIT"]},
        {"branch": "BRA.DIV UR5,"},
        {"elsewhere": ["WARPSYNC.ALL"]},
        {"mma": f"@UP0 {MMA}"},
    ],
    ids=str,
)
def test_and_not_where_it_may_have_parted(parted):
    assert "changes results" in refusal(*hoisting_a_descriptor(**parted))
