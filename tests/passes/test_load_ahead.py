"""load-ahead on compiled loops. A thread is run before and after, on plain numbers."""

import random
from itertools import product as product_of

import pytest

from sasspatch.binary.occupancy import registers_at_same_occupancy
from sasspatch.hazards.baseline import Baseline
from sasspatch.sass.disassemble import read_words
from tests.passes.machine import MASK, Machine, launched
from tests.passes.support import LOOPS, LOOPS_80, baseline_of, new_code, treated
from tests.support import KERNELS, load, run, run_json, snippet, write

NAMES = [kernel.name for kernel in load(LOOPS).kernels if not kernel.name.startswith("leave_")]
LEFT = {
    "volatile": "STRONG",
    "relaxed": "STRONG",
    "acquire": "STRONG",
    "atomic": "atomic",
    "reduction": "atomic",
    "fence": "synchronises: MEMBAR",
    "mbarrier": "synchronises: SYNCS",
    "cluster_barrier": "synchronises",
    "grid_dependency": "synchronises: ACQBULK",
    "call": "calls a function",
    "exit_on_data": "exit depends on loaded data",
    "chased_pointer": "chases a pointer",
}


def require_same_but_earlier(old, new):
    assert new.stores == old.stores
    fetched = [access[1:] for access in new.accesses]
    assert {address for address, _ in fetched} == {address for address, _ in old.loads}
    return len(fetched) - len(new.loads)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("path", "values"),
    [
        (LOOPS, {"turns": 3}),
        (LOOPS, {"turns": 2, "kind": "early"}),
        (LOOPS_80, {"turns": 5, "kind": "prefetch", "outer": True}),
    ],
    ids=["scout", "early", "prefetch"],
)
def test_a_thread_fetches_early_only_what_it_will_load(name, path, values):
    baseline = baseline_of(name, path)
    listing, notes = treated(baseline, **values)
    assert all("new instructions" in note for note in notes)
    early = 0
    for n in (0, 1, 3, 4, 7, 37):
        old, new = (launched(each, n, seed=n) for each in (baseline.listing, listing))
        early += require_same_but_earlier(old, new)
        if values.get("kind") != "early":
            assert (new.loads, new.unpromised()) == (old.loads, [])
    assert early >= 15


def test_the_distance_is_in_turns_of_the_source():
    machine = launched(treated(baseline_of("int_index"), turns=5)[0], 12, seed=0)
    scouted = [address for is_new, address, _ in machine.accesses if is_new]
    assert scouted == [address for address, _ in machine.loads[5:]]
    notes = treated(baseline_of("unrolled"), turns=32)[1]
    assert [note.partition(";")[0] for note in notes] == [
        "16 scouts, 2 turns of 16 ahead",
        "4 scouts, 8 turns of 4 ahead",
        "1 scout, 32 turns ahead",
    ]


def test_the_outer_loop_is_looked_into_when_asked():
    listing, (note,) = treated(baseline_of("nested"), turns=2, outer=True)
    assert note.startswith("1 scout, 2 turns of the outer loop ahead")
    machine = launched(listing, 9, seed=1)
    scouted = [address for is_new, address, _ in machine.accesses if is_new]
    assert scouted == [address for address, _ in machine.loads[len(machine.loads) // 9 * 2 :]]


def test_each_arm_of_a_steady_branch_scouts_for_itself():
    listing, _ = treated(baseline_of("divided_or_shifted"), turns=4)
    opcodes = [x.opcode for x in new_code(listing)]
    assert (opcodes.count("LDG"), opcodes.count("MUFU")) == (2, 1)
    for seed in range(8):  # they go both ways
        machine = launched(listing, 12, seed)
        scouted = [address for is_new, address, _ in machine.accesses if is_new]
        assert scouted == [address for address, _ in machine.loads[4:]]


def test_early_loads_take_the_place_of_all_but_the_first():
    listing, (note,) = treated(baseline_of("int_index"), turns=1, kind="early")
    assert note.startswith("1 load issued a turn early")
    machine = launched(listing, 10, seed=0)
    assert (len(machine.loads), len(machine.accesses)) == (1, 10)


@pytest.mark.parametrize(
    ("name", "is_used_early"),
    [
        ("gather_constant", True),
        ("gather_without_stores", True),
        ("gather_with_stores", False),
        ("leave_stored_index", False),
        ("scan", False),
        ("block_barrier", False),
    ],
)
def test_an_early_value_is_used_only_if_nothing_can_change_it(name, is_used_early):
    listing, _ = treated(baseline_of(name), kind="early")
    targets = {x.syntax.operands[0] for x in new_code(listing) if x.opcode == "LDG"}
    assert "RZ" in targets
    assert (targets != {"RZ"}) == is_used_early


POLLING = """
    [B------:R-:W-:Y:S13] {before}
    .L_x_0:
    [B------:R-:W-:-:S06] IMAD.WIDE R6, R0, 0x4, R2
    .L_x_1:
    [B------:R-:W1:-:S02] {read} R9, {flag}
    [B-1----:R-:W-:Y:S13] ISETP.LE.AND P1, PT, R9, R0, PT
    [B------:R-:W-:-:S05] @P1 BRA `(.L_x_1)
    [B------:R-:W2:-:S02] LDG.E R6, desc[UR4][R6.64]
    [B--2---:R-:W-:-:S06] IMAD.WIDE R6, R6, 0x4, R10
    [B------:R-:W2:-:S02] LDG.E R6, desc[UR4][R6.64]
    [B------:R-:W-:-:S06] IADD3 R0, R0, 0x1, RZ
    [B------:R-:W-:Y:S13] ISETP.LT.AND P0, PT, R0, R4, PT
    [B--2---:R-:W-:-:S06] FADD R8, R8, R6
    [B------:R-:W-:-:S05] @P0 BRA `(.L_x_0)
    [B------:R0:W-:-:S02] STG.E desc[UR4][R2.64], R8
    [B------:R-:W-:-:S05] EXIT
"""


@pytest.mark.parametrize(
    ("before", "read", "flag", "loaded"),
    [
        ("NOP", "LDC", "c[0x0][R0]", {"scouts", "values"}),
        ("NOP", "LDS", "[RZ]", {"scouts"}),
        ("CCTL.IVALL", "LDS", "[RZ]", set()),
    ],
)
def test_a_flag_in_shared_memory_counts_as_a_block_barrier(before, read, flag, loaded):
    listing, _ = treated(Baseline(snippet(POLLING.format(before=before, read=read, flag=flag))))
    targets = (x.syntax.operands[0] for x in new_code(listing) if x.opcode == "LDG")
    assert {"scouts" if target == "RZ" else "values" for target in targets} == loaded


@pytest.mark.parametrize(("name", "reason"), LEFT.items())
def test_loops_that_must_be_left(name, reason):
    baseline = baseline_of(f"leave_{name}")
    listing, (note,) = treated(baseline, grow=True)
    assert reason in note
    assert listing.code == baseline.listing.code


COUNTING = """
    .L_x_0:
    [B------:R-:W-:-:S06] IMAD.WIDE R6, R0, 0x4, R2
    [B------:R-:W2:-:S02] LDG.E R6, desc[UR4][R6.64]
    [B------:R-:W-:-:S06] IADD3 R0, R0, {step}, RZ
    [B------:R-:W-:Y:S13] ISETP.{test}.AND P0, PT, R0, R4, PT
    [B--2---:R-:W-:-:S06] FADD R8, R8, R6
    [B------:R-:W-:-:S05] @P0 BRA `(.L_x_0)
    [B------:R0:W-:-:S02] STG.E desc[UR4][R2.64], R8
    [B------:R-:W-:-:S05] CS2R R10, SRZ
    [B------:R-:W-:-:S05] EXIT
"""


@pytest.mark.parametrize("step", ["0x3", "-0x3", "R5"])
@pytest.mark.parametrize("test", ["LT", "LE.U32", "GT", "GE.U32", "NE"])
def test_a_counter_that_wraps_or_steps_over_its_bound_misleads_no_scout(test, step):
    listing, _ = treated(Baseline(snippet(COUNTING.format(test=test, step=step))), turns=4)
    draw, scouts = random.Random(0), 0
    for _ in range(50):
        stride = int(step, 16) if "x" in step else draw.choice((1, -2, 3 << 28, 1 << 30, -5 << 27))
        end = draw.choice((0, 1 << 31, 1000)) + draw.randint(-7, 7)
        start = end - stride * draw.randint(-2, 9) + draw.choice((0, 0, 1))
        machine = Machine(listing, {}, {"R0": start & MASK, "R4": end & MASK, "R5": stride & MASK})
        if machine.run(steps=250):
            assert machine.unpromised() == []
            scouts += len(machine.accesses) - len(machine.loads)
    counts_away = (test[0], step[0]) in (("L", "-"), ("G", "0"))
    assert scouts or counts_away


@pytest.mark.parametrize("product", ["IMAD.WIDE", "IMAD.WIDE.U32"])
@pytest.mark.parametrize("test", ["LT", "LT.U32"])
def test_a_wide_multiple_of_a_counter_is_followed_past_its_wrap(product, test):
    text = COUNTING.format(step="0x3", test="LT.U32").replace(
        "[B------:R-:W-:Y:S13] ISETP.LT.U32.AND P0, PT, R0, R4, PT",
        f"""[B------:R-:W-:-:S06] {product} R10, R0, 0x4, RZ
            [B------:R-:W-:-:S06] ISETP.LT.U32.AND P0, PT, R10, R4, PT
            [B------:R-:W-:Y:S13] ISETP.{test}.AND.EX P0, PT, R11, R5, PT, P0""",
    )
    listing, (note,) = treated(Baseline(snippet(text)), turns=6)
    assert note.startswith("1 scout, 6 turns ahead")
    scouts = 0
    for last, before in product_of((-9, -3, 7, 2**31 - 4, 2**31 + 2, 2**32 - 3), (0, 4, 6, 7, 12)):
        end = 4 * last % 2**64
        start = {"R0": last - 3 * before & MASK, "R4": end & MASK, "R5": end >> 32}
        if (machine := Machine(listing, {}, start)).run(steps=500):
            assert machine.unpromised() == []
            scouts += len(machine.accesses) - len(machine.loads)
    assert scouts


def test_a_constant_goes_in_a_general_register_where_no_uniform_one_is_free():
    text = COUNTING.format(step="UR6", test="LT").replace(
        "[B------:R-:W-:-:S06] IADD3", "ULDC UR6, c[0x0][0x0]\n[B------:R-:W-:-:S06] IADD3"
    )
    taken = "".join(f"UMOV UR{n}, URZ\n" for n in range(8, 63, 2))
    listing, _ = treated(
        Baseline(snippet("UMOV UR0, URZ\nUMOV UR2, URZ\n" + taken + text.lstrip()))
    )
    new = new_code(listing)
    assert "LDC" in {x.opcode for x in new}
    assert read_words([x.word for x in new], listing.arch) == [x.text for x in new]


@pytest.mark.parametrize("path", [LOOPS, LOOPS_80])
def test_it_needs_no_flag_and_a_second_run_changes_nothing(path, tmp_path):
    out, rule = tmp_path / "out.cubin", ["-r", "load-ahead", "-k", "[gpsw]*"]
    first = run_json("apply", path, *rule, "--set", "kind=early", "-o", out)
    assert "semantic" not in first["edits_by_class"]
    for old, new in zip(load(path).kernels, load(out).kernels, strict=True):
        assert new.registers <= registers_at_same_occupancy(old)
    second = run_json("apply", out, *rule, "--dry-run")
    assert second["edits"] == 0
    notes = {note["text"] for k in second["kernels"] for note in k["steps"][0]["notes"]}
    assert notes == {"it loads ahead already"}
    assert "load-ahead" not in run("lint", out, "-k", "[gpsw]*").stdout


def test_it_crosses_a_step_of_the_occupancy_only_when_asked(tmp_path):
    command = ["apply", KERNELS / "crowded-13.0-sm_90a.cubin", "-r", "load-ahead"]
    assert "too few free registers" in run(*command, "--dry-run").stdout
    assert "--set grow=true" in run("lint", command[1]).stdout
    report = run_json(*command, "--set", "grow=true", "-o", tmp_path / "out")
    assert report["edits_by_class"]["semantic"]
    notes = {k["name"]: k["steps"][0]["notes"][0]["text"] for k in report["kernels"]}
    assert "may lower the occupancy" in notes["at_a_step"]
    assert notes["at_the_limit"] == "too few free registers"
    counts = {kernel.name: kernel.registers for kernel in load(tmp_path / "out").kernels}
    assert counts["at_the_limit"] == 72
    assert 40 < counts["at_a_step"] <= 44


def test_lint_advises_it_where_it_applies():
    kernels = run_json("lint", LOOPS)["kernels"]
    advised = {k["name"] for k in kernels for tip in k["advice"] if tip["kind"] == "load-ahead"}
    assert advised == {*NAMES, "leave_stored_index"}


def test_any_rule_may_use_the_action_on_some_loads(tmp_path):
    text = "version: 1\nid: own\nmatch: {opcode: [LDG, FFMA]}\nahead: {turns: %s, kind: Prefetch}"
    command = ["apply", LOOPS, "-k", "scan", "--dry-run", "-r"]
    assert "CCTL.E.PF2" in run(*command, write(tmp_path / "a.yaml", text % 2)).stdout
    assert "b.yaml:4" in run(*command, write(tmp_path / "b.yaml", text % 65), code=2).stderr


def test_it_says_so_where_code_cannot_be_added():
    result = run("apply", KERNELS / "assorted-13.0-sm_120.cubin", "-r", "load-ahead", "--dry-run")
    assert "code cannot be added on this architecture" in result.stdout
