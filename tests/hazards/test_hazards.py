"""The checker on small listings, each with a hazard and without it, and on real builds."""

import json
import random
from dataclasses import replace

import pytest

from sasspatch.binary.arch import SUPPORTED, Arch
from sasspatch.flow.program import Program
from sasspatch.flow.routes import stretches
from sasspatch.hazards.checker import Checker, certain_among, certain_hazards
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.control import Control, encode
from sasspatch.sass.disassemble import read_words
from sasspatch.sass.encoding.tables import shipped_table
from sasspatch.sass.latencies import FOLDER, MMA_WINDOW, latencies
from sasspatch.sass.units import CANNOT_WAIT, form
from tests.hazards import planting
from tests.support import ASSORTED_BUILDS, FADD_12_2, GEMM, GEMM_13, KERNELS, listings, snippet

VARIED = KERNELS / "varied-13.0-sm_90a.cubin"
MMA = "HGMMA.64x64x16.F32.BF16 R24, gdesc[UR4], R24"

# A listing with {} in it, what makes it safe, what makes it unsafe, and the hazard then.
CASES = {
    "within a pipe": (
        """[B------:R-:W-:-:S{}] FFMA R0, R1, R2, R3
           FFMA R4, R0, R2, R3""",
        "04", "03", "read-too-early",
    ),
    "the high half of a pair": (
        """[B------:R-:W-:-:S{}] FFMA R1, R8, R8, R8
           DFMA R4, R0, R6, R6""",
        "06", "04", "read-too-early",
    ),
    "a carry": (
        """[B------:R-:W-:-:S{}] IADD3 R0, P0, R2, R4, RZ
           IADD3.X R1, R3, R5, RZ, P0, !PT""",
        "04", "02", "read-too-early",
    ),
    "a guard": (
        """[B------:R-:W-:Y:S{}] ISETP.NE.AND P0, PT, R0, RZ, PT
           @P0 FADD R4, R2, R3""",
        "13", "12", "read-too-early",
    ),
    "the guard of an instruction that is seldom guarded": (
        """[B------:R-:W-:Y:S{}] ISETP.NE.AND P0, PT, R0, RZ, PT
           @P0 R2UR UR4, R2""",
        "13", "10", "read-too-early",
    ),
    "the guard of a barrier": (
        """[B------:R-:W-:Y:S{}] ISETP.NE.AND P0, PT, R0, RZ, PT
           @P0 BAR.SYNC.DEFER_BLOCKING 0x0""",
        "13", "10", "read-too-early",
    ),
    "a uniform register": (
        """[B------:R-:W-:-:S{}] UIADD3 UR4, UR5, 0x1, URZ
           IADD3 R0, R1, UR4, RZ""",
        "06", "04", "read-too-early",
    ),
    "round a loop": (
        """.L_0:
           @P0 FADD R4, R2, R3
           [B------:R-:W-:-:S{}] ISETP.NE.AND P0, PT, R0, RZ, PT
           [B------:R-:W-:-:S05] @P1 BRA `(.L_0)""",
        "08", "07", "read-too-early",
    ),
    "a slow write that lands after a quick one": (
        """[B------:R-:W-:-:S{}] DFMA R0, R4, R4, R4
           MOV R1, RZ""",
        "11", "01", "write-too-early",
    ),
    "the last register of a wide load": (
        """[B------:R-:W2:-:S02] LDG.E.128 R4, desc[UR4][R2.64]
           [B{}:R-:W-:-:S01] FADD R0, R7, R1""",
        "--2---", "-1----", "result-not-awaited",
    ),
    "a wait on only one path": (
        """[B------:R-:W0:-:S02] LDS R4, [R2]
           [B{}:R-:W-:-:S05] @P0 BRA `(.L_0)
           [B0-----:R-:W-:-:S01] NOP
           .L_0:
           FADD R0, R4, R1""",
        "0-----", "------", "result-not-awaited",
    ),
    "a branch that only threads with no load pass": (
        """[B------:R-:W0:-:S02] @P0 LDS R4, [R2]
           [B------:R-:W-:-:S05] @{} BRA `(.L_0)
           FADD R0, R4, R1
           .L_0:
           [B0-----:R-:W-:-:S05] EXIT""",
        "P0", "P1", "result-not-awaited",
    ),
    "opposite guards": (
        """[B------:R-:W0:-:S02] @P0 LDS R4, [R2]
           @{} MOV R4, RZ""",
        "!P0", "!P1", "result-not-awaited",
    ),
    "an indirect branch": (
        """[B------:R-:W0:-:S02] LDS R4, [R2]
           [B------:R-:W-:-:S05] BRX R6 -0x20 (*"BRANCH_TARGETS .L_0,.L_1"*)
           .L_0:
           [B0-----:R-:W-:-:S05] EXIT
           .L_1:
           [B{}:R-:W-:-:S01] FADD R0, R4, R1""",
        "0-----", "------", "result-not-awaited",
    ),
    "out of a call": (
        """[B------:R-:W-:-:S05] CALL.REL.NOINC `($f)
           [B{}:R-:W-:-:S01] FADD R0, R4, R1
           [B------:R-:W-:-:S05] EXIT
           $f:
           [B------:R-:W0:-:S02] LDS R4, [R2]
           [B------:R-:W-:-:S05] RET.REL.NODEC R8 `(kernel)""",
        "0-----", "------", "result-not-awaited",
    ),
    "completion in order": (
        """LDS R4, [R2]
           [B------:R-:W0:-:S02] {}
           [B0-----:R-:W-:-:S01] FADD R0, R4, R5""",
        "LDS R5, [R3]", "MUFU.RCP R5, R3", "result-not-awaited",
    ),
    "the results of two barriers": (
        """[B------:R-:W-:-:S02] B2R.RESULT RZ, P0
           [B------:R-:W1:-:S02] {}
           [B-1----:R-:W-:-:S01] SEL R4, RZ, 0x1, !P0""",
        "B2R.RESULT RZ, P1", "POPC R5, R2", "result-not-awaited",
    ),
    "an exchange takes a uniform address as it issues": (
        """[B------:R-:W-:-:S02] ATOMG.E.EXCH.STRONG.GPU PT, RZ, desc[UR4][R2.64], R4
           {}""",
        "UMOV UR4, 0x2", "MOV R4, 0x2", "operand-not-released",
    ),
    "a call through a pointer reaches no routine of ptxas's": (
        """[B------:R-:W-:-:S05] CALL.REL.NOINC R6 `(kernel)
           FADD R10, R4, R1
           [B------:R-:W-:-:S05] EXIT
           $first:
           [B------:R-:W-:-:S05] RET.REL.NODEC R8 `(kernel)
           {}:
           [B------:R-:W0:-:S02] SHFL.DOWN PT, R4, R9, R5, R0
           [B------:R-:W-:-:S05] RET.REL.NODEC R8 `(kernel)""",
        "$__internal_0_$__cuda_sm70_shflsync_down", "$second", "result-not-awaited",
    ),
    "operands that are read in order": (
        """REDUX.SUM UR4, R3
           [B------:R1:W0:-:S02] {}
           [B-1----:R-:W-:-:S01] MOV R3, RZ""",
        "REDUX.SUM UR5, R2", "POPC R5, R2", "operand-not-released",
    ),
    "a count": (
        """[B------:R-:W5:-:S01] LDS R4, [R2]
           [B------:R-:W5:-:S02] LDS R5, [R3]
           [B------:R-:W-:Y:S04] DEPBAR.LE SB5, {}
           FADD R0, R4, R1""",
        "0x1", "0x2", "result-not-awaited",
    ),
    "a count of loads that finish in any order": (
        """[B------:R-:W5:-:S01] LDG.E R4, desc[UR4][R2.64]
           [B------:R-:W5:-:S02] LDG.E R5, desc[UR4][R6.64]
           [B------:R-:W-:Y:S04] DEPBAR.LE SB5, {}
           FADD R0, R4, R1""",
        "0x0", "0x1", "result-not-awaited",
    ),
    "the data of a store": (
        """[B------:R1:W-:-:S02] STS.64 [R2], R4
           [B{}:R-:W-:-:S01] MOV R5, RZ""",
        "-1----", "------", "operand-not-released",
    ),
    "the last register of a vector of halves": (
        """[B------:R1:W-:-:S02] REDG.E.ADD.F16x8.RN.STRONG.GPU desc[UR4][R2.64], R4
           [B{}:R-:W-:-:S01] MOV R7, RZ""",
        "-1----", "------", "operand-not-released",
    ),
    "a barrier that is not yet seen": (
        """[B------:R-:W0:-:S{}] LDS R4, [R2]
           [B0-----:R-:W-:-:S01] FADD R0, R4, R1""",
        "02", "01", "wait-too-soon",
    ),
    "the last accumulator": (
        f"""{MMA}, gsb0
            FADD R0, {{}}, R1""",
        "R56", "R55", "mma-in-flight",
    ),
    "a group that is still in flight": (
        f"""{MMA}
            {MMA}, gsb0
            {MMA.replace("R24", "R56")}, gsb0
            WARPGROUP.DEPBAR.LE gsb0, 0x1
            FADD R0, {{}}, R1""",
        "R24", "R56", "mma-in-flight",
    ),
    "reuse of an overwritten register": (
        """[B------:R-:W-:-:S04] FFMA {}, R1.reuse, R2, R3
           FFMA R4, R1, R2, R3""",
        "R0", "R1", "stale-reuse",
    ),
    "reuse of no register": (
        "FMUL R0, R1, {}.reuse", "R2", "0.5", "illegal-control",
    ),
    "a wait where there is no encoding for one": (
        "[B{}-----:R-:W-:-:S01] WARPGROUP.DEPBAR.LE gsb0, 0x0", "-", "0", "illegal-control",
    ),
}  # fmt: skip


def schedule_of(listing):
    return Schedule(Program(listing))


def certain(listing, doubts=False):
    schedule = schedule_of(listing)
    return certain_among(schedule, Checker(schedule)) if doubts else certain_hazards(schedule)


@pytest.mark.parametrize("doubts", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_finds_the_hazard_and_only_then(name, doubts):
    text, safe, unsafe, kind = CASES[name]
    assert certain(snippet(text.format(safe)), doubts=doubts) == []
    assert {h.kind for h in certain(snippet(text.format(unsafe)), doubts=doubts)} == {kind}


def test_the_forms_that_cannot_wait_are_those_of_which_nvdisasm_says_so():
    table = shipped_table(arch := Arch(90, "a"))
    words = [each.base for opcode in table.opcodes for each in table.forms(opcode)]
    plain, waiting = (
        read_words([encode(word, Control(yields=True, wait=wait)) for word in words], arch)
        for wait in (0, 1)
    )
    refused = [text for text, other in zip(plain, waiting, strict=True) if text and not other]
    forms = {form(x.syntax) for x in snippet("\n".join(refused)).instructions}
    assert forms == CANNOT_WAIT - {"WARPGROUP.WAIT"}  # which only NVIDIA's libraries have


def test_two_wide_multiplies_may_be_closer_than_ptxas_puts_them_but_only_as_a_doubt():
    def hazards(stall):
        listing = snippet(f"""[B------:R-:W-:-:S0{stall}] IMAD.WIDE R4, R0, R1, R2
                              IMAD.WIDE R6, R0, R1, R4""")
        return {h.certain for h in Checker(schedule_of(replace(listing, arch=Arch(80))))}

    assert (hazards(6), hazards(5)) == (set(), {False})
    assert True in hazards(3)


@pytest.mark.parametrize(
    "text",
    ["LDSM.8.MT1616 R4, [R0]", "MOVM.U4TO8.M832 R4, R6"],
)
def test_operands_of_unknown_width_are_not_understood(text):
    assert schedule_of(snippet(text)).not_understood()


def test_the_path_goes_round_the_loop():
    text, _, unsafe, _ = CASES["round a loop"]
    (hazard,) = certain(snippet(text.format(unsafe)))
    assert stretches(hazard.first, hazard.second, hazard.trail) == [range(1, 3), range(1)]
    assert (hazard.distance, hazard.needed) == (12, 13)


@pytest.mark.parametrize(
    "path",
    [GEMM, GEMM_13, FADD_12_2, *ASSORTED_BUILDS, *sorted(KERNELS.glob("varied-*.cubin"))],
    ids=lambda path: path.stem,
)
def test_compiler_output_has_none(path):
    for listing in listings(path).values():
        assert certain(listing, doubts=False) == []


@pytest.mark.parametrize("planter", planting.PLANTERS, ids=lambda planter: planter.__name__)
def test_finds_planted_hazards(planter):
    kernels = [*listings(VARIED).values(), listings(GEMM)["gemm_128x64"]]
    plants = [(kernel, plant) for kernel in kernels for plant in planting.sites(planter, kernel)]
    assert plants
    for kernel, plant in random.Random(0).sample(plants, min(len(plants), 8)):
        assert certain(planting.planted(kernel, plant), doubts=False), plant


@pytest.mark.parametrize("sm", SUPPORTED)
def test_every_architecture_knows_which_forms_need_barriers(sm):
    forms = latencies(sm).forms
    assert forms["S2R"].write_barriers and not forms["FFMA"].write_barriers


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.stem)
def test_tables_say_where_they_came_from(path):
    table = json.loads(path.read_text())
    assert table["provenance"]["wheels"] and table["provenance"]["instructions"] > 500_000
    reads = table["floors"]["read-too-early"]
    assert reads["fma/R"]["fma/R"] == 4
    assert max(floor for row in reads.values() for floor in row.values()) < MMA_WINDOW
