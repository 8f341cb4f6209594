"""What the verifier lets through, and the actions that rest on the checker."""

from dataclasses import replace

import pytest

from sasspatch.binary.arch import Arch
from sasspatch.errors import InputError, RefusedError
from sasspatch.jobs.lint import lint_kernel
from sasspatch.rules.engine import rewrite
from sasspatch.verify.judge import judge
from tests.support import GEMM, listings, rule, snippet
from tests.verify.support import applied, reordered

LOAD_AND_USE = """
    [B------:R-:W-:-:S02] IADD3 R8, R9, R9, RZ
    [B------:R-:W0:-:S02] LDS R4, [R2]
    [B0-----:R-:W-:-:S01] FADD R0, R4, R1
    [B------:R-:W-:-:S04] FADD R5, R4, R4
    [B------:R-:W-:-:S01] FADD R6, R5, R5
"""


def lines(listing):
    return [f"{x.control} {x.text}" for x in listing.instructions]


@pytest.mark.parametrize(
    ("address", "change", "problem"),
    [
        (0x20, "wait: none", "FADD at 0x20 reads R4, which LDS at 0x10 may not have written"),
        (0x10, "write-barrier: 1", "wait for barrier 1 on FADD at 0x20"),
        (0x10, "stall: 1", "wait-too-soon"),
        (0x30, "stall: 3", "add 1 cycle of stall"),
        (0x30, "stall: 0, yield: true", "drain"),
        (0x30, "write-barrier: 3", "never seen to give FADD a write barrier"),
    ],
)
def test_an_added_hazard_is_refused_unless_unchecked(address, change, problem):
    before = snippet(LOAD_AND_USE)
    edit = rule(f"match: {{address: {address}}}\nset: {{{change}}}")
    after = rewrite(before, [edit], can_encode=None).listing
    with pytest.raises(RefusedError, match=problem):
        judge(before, after)
    assert len(judge(before, after, unchecked=True)) == 1


def test_a_hazard_that_was_there_may_stay_and_may_not_worsen():
    before = snippet(LOAD_AND_USE.replace("S04", "S03"))
    assert applied(before, "match: {address: 0}\nset: {stall: 1}").outcomes[0].edits == 1
    with pytest.raises(RefusedError, match="read-too-early"):
        applied(before, "match: {address: 0x30}\nset: {stall: 2}")


def test_an_unknown_opcode_is_a_wall_that_keeps_its_timing():
    before = snippet("""
        [B------:R-:W-:-:S05] FADD R0, R1, R1
        [B------:R-:W-:-:S05] FSWZADD R4, R5, R6, ZPZPZPZP
        [B------:R-:W-:-:S01] FADD R8, R9, R9
    """)
    assert applied(before, "match: {opcode: '*'}\nset: {stall: auto}").outcomes[0].edits == 0
    moved = applied(before, "match: {address: 0x20}\nmove: {up: 2}")
    assert moved.outcomes[0].skipped == {"cannot move: FSWZADD is not understood": 1}
    with pytest.raises(RefusedError, match="FSWZADD is not understood"):
        applied(before, "match: {address: 0}\nset: {stall: 4}")


def test_an_edit_may_rely_on_order_only_between_instructions_of_one_form():
    text = """
        [B------:R-:W0:-:S01] LDS R4, [R2]
        [B------:R-:W1:-:S02] {}
        [B01----:R-:W-:-:S01] FADD R0, R4, R5
    """
    body = "match: {opcode: FADD}\nset: {wait: 1}"
    assert applied(snippet(text.format("LDS R5, [R3]")), body).outcomes[0].edits == 1
    with pytest.raises(RefusedError, match="wait for barrier 0"):
        applied(snippet(text.format("SHFL.IDX PT, R5, R3, RZ, 0x1f")), body)


def refusal(before, body):
    with pytest.raises(RefusedError) as error:
        applied(before, body)
    return str(error.value)


# In each, the wait for barrier 0 is needed.
NEEDED_WAITS = {
    "the operand of a barrier": """
        [B------:R0:W-:-:S06] BAR.RED.OR.DEFER_BLOCKING 0xb, R4, P6
        [B------:R-:W-:Y:S15] NOP
        [B0-----:R-:W-:-:S01] MOV R4, RZ""",
    "a fence": """
        [B------:R0:W-:-:S06] MEMBAR.SC.CTA
        [B0-----:R-:W-:-:S01] SHFL.IDX PT, R5, R3, RZ, 0x1f""",
    "a barrier that the table does not explain": """
        [B------:R-:W0:Y:S15] HADD2 R4, R2, R2
        [B0-----:R-:W-:-:S01] FADD R0, R4, R1""",
    "two unknown instructions may finish in any order": """
        [B------:R-:W0:-:S02] BMOV.32.CLEAR R4, B6
        [B------:R-:W1:-:S02] LDGMC.E.ADD.32 R5, [R2.64]
        [B01----:R-:W-:-:S01] FADD R0, R4, R5""",
    "a guarded load does not stand in for an earlier one": """
        [B------:R-:W0:-:S02] LDS R4, [R2]
        [B------:R-:W1:-:S02] @P0 LDS R4, [R3]
        [B0-----:R-:W-:-:S01] @!P0 FADD R0, R4, R1""",
    "a count of other opcodes": """
        [B------:R-:W0:-:S01] LDS R4, [R2]
        [B------:R-:W5:-:S02] SHFL.IDX PT, R5, R3, RZ, 0x1f
        [B------:R-:W5:-:S02] SHFL.IDX PT, R6, R3, RZ, 0x1f
        [B------:R-:W-:Y:S04] DEPBAR.LE SB5, 0x1
        [B0-----:R-:W-:-:S01] FADD R0, R4, R1""",
    "a guard that has changed": """
        [B------:R-:W0:-:S02] @P0 LDS R4, [R2]
        [B------:R-:W-:Y:S13] ISETP.NE.AND P0, PT, R1, RZ, PT
        [B0-----:R-:W-:-:S01] @!P0 MOV R4, RZ""",
}


@pytest.mark.parametrize("name", NEEDED_WAITS)
def test_a_wait_that_is_needed_stays(name):
    before = snippet(NEEDED_WAITS[name])
    (waiter,) = (x for x in before.instructions if 0 in x.control.waits)
    others = list(waiter.control.waits[1:]) or "none"
    body = f"match: {{address: {waiter.address}}}\nset: {{wait: {others}}}"
    assert "adds a hazard" in refusal(before, body)


def test_a_barrier_that_the_table_does_not_explain_stays():
    before = snippet(NEEDED_WAITS["a barrier that the table does not explain"])
    body = "match: {opcode: HADD2}\nset: {write-barrier: none}"
    assert "whether this HADD2 has a fixed latency" in refusal(before, body)


@pytest.mark.parametrize("between", ["[B------:R-:W-:-:S05] @P0 EXIT", "IADD3 R9, R4, R1, RZ"])
def test_no_move_uncovers_a_copy_that_was_left_in_the_reuse_cache(between):
    before = snippet(f"""
        FFMA R0, R2.reuse, R3, R0
        {between}
        [B------:R-:W-:-:S06] MOV R2, RZ
        [B------:R-:W-:-:S06] FFMA R5, R6, R3, R5
        [B------:R-:W-:-:S06] FFMA R7, R2, R3, R7
    """)
    *start, evicts, reads = range(len(before.instructions))
    with pytest.raises(RefusedError, match="stale-reuse"):
        judge(before, reordered(before, *start, reads, evicts))


def test_a_dependence_that_the_original_leaves_to_time_keeps_its_time():
    mma = "[B------:R-:W5:Y:S15] DMMA.8x8x4 R4, R8, R10, R4\n"
    before = snippet(mma + "[B------:R-:W-:Y:S15] MOV R0, RZ\n" * 7 + mma)
    assert not lint_kernel(before).hazards
    assert lint_kernel(snippet(mma * 2)).hazards
    assert "less than 120" in refusal(before, "match: {address: 0x40}\nset: {stall: 14}")
    assert applied(before, "match: {opcode: MOV}\nset: {stall: auto}").listing == before


def test_thin_evidence_keeps_the_original_distance():
    before = snippet("""
        [B------:R-:W-:-:S11] FFMA R0, R1, R1, R1
        [B------:R-:W-:-:S01] FFMA R2, R0, R0, R0
    """)
    tighten = "match: {address: 0}\nset: {stall: auto}"
    assert applied(before, tighten).listing.instructions[0].control.stall == 4
    untabled = replace(before, arch=replace(before.arch, number=87, suffix=""))
    assert applied(untabled, tighten).listing.instructions[0].control.stall == 11


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("STS [R0], R1", "LDS R2, [R3+0x40]", "may alias"),
        ("LDG.E R2, desc[UR4][R4.64]", "STG.E desc[UR4][R6.64], R1", "may alias"),
        ("ST.E desc[UR4][R6.64], R1", "LDS R2, [R3]", "may alias"),
        ("BAR.SYNC.DEFER_BLOCKING 0x0", "LDS R2, [R5]", "synchronises"),
        ("WARPSYNC.ALL", "FADD R0, R1, R1", "synchronises"),
        ("SYNCS.ARRIVE.TRANS64 RZ, [UR4], R3", "LDS R2, [R5]", "synchronises"),
        ("CS2R R4, SR_CLOCKLO", "FADD R0, R1, R1", "synchronises"),
        ("FADD R0, R1, R1", "MOV R1, RZ", "depends"),
        ("@P0 FADD R0, R1, R1", "ISETP.NE.AND P0, PT, R4, RZ, PT", "depends"),
    ],
)
def test_what_nothing_crosses(first, second, reason):
    before = snippet(f"{first}\n{second}")
    result = applied(before, "match: {address: 0x10}\nmove: {up: 1}")
    assert result.listing == before and reason in next(iter(result.outcomes[0].skipped))
    with pytest.raises(RefusedError, match=reason):
        judge(before, reordered(before, 1, 0))


def test_nothing_leaves_its_block():
    before = snippet("FADD R0, R1, R1\n.L_0:\nFADD R2, R3, R3\n[B------:R-:W-:-:S05] BRA `(.L_0)")
    assert applied(before, "match: {address: 0x10}\nmove: {up: 1}").listing == before
    with pytest.raises(RefusedError, match="another block"):
        judge(before, reordered(before, 1, 0, 2))


def test_a_move_takes_waits_and_stalls_along():
    after = applied(snippet(LOAD_AND_USE), "match: {address: 0x20}\nmove: {down: 2}").listing
    assert lines(after)[1:] == [
        "[B------:R-:W0:-:S02] LDS R4, [R2]",
        "[B0-----:R-:W-:-:S04] FADD R5, R4, R4",
        "[B------:R-:W-:-:S01] FADD R6, R5, R5",
        "[B0-----:R-:W-:-:S01] FADD R0, R4, R1",
    ]


def test_a_move_clears_reuse_that_would_go_stale():
    before = snippet("""
        FFMA R0, R2.reuse, R3, R0
        [B------:R-:W-:-:S02] FFMA R4, R6, R3, R4
        [B------:R-:W-:-:S04] FFMA R2, R7, R7, R7
        FFMA R8, R2, R3, R8
    """)
    after = applied(before, "match: {address: 0x10}\nmove: {down: max}").listing
    assert [x.origin for x in after.instructions] == [0, 0x20, 0x30, 0x10]
    assert after.instructions[0].control.reuse == 0


@pytest.mark.parametrize(
    "action", ["set: {stall: auto}", "set: {yield: false, reuse: auto}", "move: {up: max}"]
)
def test_actions_pass_the_verifier_and_settle(action):
    body = f"match: {{opcode: [FFMA, FMUL, LDS, UIADD3]}}\n{action}"
    before = listings(GEMM)["gemm_128x64"]
    once = applied(before, body).listing
    assert once.code != before.code
    assert rewrite(once, [rule(body)], can_encode=None).listing.code == once.code


def test_auto_stall_lengthens_a_stall_that_is_too_short():
    steps = "steps:\n- {match: {address: 0x30}, set: {stall: 1}}\n"
    steps += "- {match: {address: 0x30}, set: {stall: auto}}"
    before = snippet(LOAD_AND_USE)
    assert applied(before, steps).listing == before


@pytest.mark.parametrize(
    "action", ["move: {}", "move: {up: 1, down: 1}", "move: {up: 0}", "set: {stall: fast}"]
)
def test_bad_actions(action):
    with pytest.raises(InputError, match=r"'up' or 'down'|expected a number"):
        rule(f"match: {{opcode: FFMA}}\n{action}")


def test_sparse_mmas_keep_their_order():
    before = snippet("""
        [B------:R-:W-:-:S02] HMMA.SP.16832.F32 R4, R8, R12, R4, R2, 0x0
        [B------:R-:W-:-:S02] HMMA.SP.16832.F32 R20, R8, R16, R20, R2, 0x0
    """)
    before = replace(before, arch=Arch(86))
    with pytest.raises(RefusedError, match="metadata"):
        judge(before, reordered(before, 1, 0))


def test_code_may_not_run_past_its_end():
    before = snippet("FADD R0, R1, R2\nEXIT")
    after = replace(before, instructions=before.instructions[:1])
    with pytest.raises(RefusedError, match="past its end"):
        judge(before, after, changes_results=True, unchecked=True)


def test_a_function_begins_where_it_did():
    before = snippet("EXIT\nhelper:\nFADD R0, R1, R2\nRET.REL.NODEC R20 0x0")
    with pytest.raises(RefusedError, match="helper must begin"):
        judge(before, replace(before, labels={"helper": 0x20}), changes_results=True)
