"""R2P writes back the predicates that its mask leaves out, so none of them may be on its way."""

import pytest

from tests.support import snippet
from tests.verify.support import applied, moved, refused_both_ways, with_control

SLOW = "[B------:R-:W-:Y:S15]"
CARRY, R2P = "IADD3 R2, P4, R4, R5, RZ", "R2P PR, R9, 0xf"
USE = f"{SLOW} MOV R8, RZ\n{SLOW} IADD3.X R3, R6, R7, RZ, P4, !PT\n{SLOW} EXIT"
# As in cuBLAS's FP32 GEMMs, where the carry is that of an address.
MASK_THEN_CARRY = f"[B------:R-:W-:-:S02] {R2P}\n[B------:R-:W-:-:S01] {CARRY}\n{USE}"


def test_a_carry_cannot_be_put_just_before_it():
    before = snippet(MASK_THEN_CARRY)
    said = refused_both_ways(before, moved(before, 1, 0))
    assert "R2P at 0x10 reads P4 1 cycle after IADD3" in said


def test_a_move_past_it_gets_the_stall_that_ptxas_gives():
    after = applied(snippet(MASK_THEN_CARRY), "match: {address: 0x10}\nmove: {up: 1}").listing
    first, second, *_ = after.instructions
    assert (first.opcode, first.control.stall, second.opcode) == ("IADD3", 4, "R2P")


@pytest.mark.parametrize(
    ("first", "second", "least"),
    [
        (CARRY, R2P, 4),
        (CARRY, "R2P PR, R9, 0x80", 4),
        (R2P, CARRY, 2),
        ("R2P PR, R10, 0x30", R2P, 5),
        ("IADD3 R2, R4, R5, RZ", R2P, 1),
        (CARRY, "P2R R10, PR, RZ, 0xf", 1),
        (R2P, "SEL R2, R4, R5, P4", 1),
    ],
)
def test_the_shortest_stall(first, second, least):
    before = snippet(f"[B------:R-:W-:-:S09] {first}\n{SLOW} {second}\n{USE}")
    after = applied(before, "match: {address: 0}\nset: {stall: auto}").listing
    assert after.instructions[0].control.stall == least


def test_a_late_predicate_must_be_awaited_before_it():
    before = snippet(f"""
        [B------:R-:W0:-:S02] SHFL.IDX P4, R2, R4, RZ, 0x1f
        [B0-----:R-:W-:Y:S15] {R2P}
        [B0-----:R-:W-:Y:S15] SEL R3, R6, R7, P4
    """)
    said = refused_both_ways(before, with_control(before, 1, wait=0))
    assert "P4, which SHFL at 0x0 may not have written" in said
