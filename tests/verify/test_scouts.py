"""The verifier's proof of inserted loads. Each case spoils, in one way, code that is accepted."""

import re
from dataclasses import replace

import pytest

from sasspatch.edit.draft import Draft
from sasspatch.errors import RefusedError
from sasspatch.passes.load_ahead.lines import instruction
from sasspatch.verify.classes import EditClass, edits_of
from sasspatch.verify.judge import judge
from sasspatch.verify.pairing import Pairing
from tests.passes.support import LOOPS, LOOPS_80, baseline_of, new_code, treated
from tests.support import run, write


def spoilt(name, old, new, **values):
    baseline = baseline_of(name)
    listing, _ = treated(baseline, **values)
    code = list(listing.instructions)
    index, x = next(
        (n, x) for n, x in enumerate(code) if x.origin is None and re.search(old, x.text)
    )
    text = re.sub(old, new, x.text, count=1)
    code[index] = instruction(text, listing.arch, x.control)._replace(address=x.address)
    return baseline, replace(listing, instructions=tuple(code))


SCOUTS = {
    "no guard": ("int_index", r"@P\d (LDG)", r"\1"),
    "the opposite guard": ("int_index", r"@(P\d LDG)", r"@!\1"),
    "a turn further than is tested": ("int_index", r"\+0x400", "+0x480"),
    "between two loads": ("int_index", r"\+0x400", "+0x404"),
    "a test that is one too lax": ("int_index", r"ISETP.LT", "ISETP.LE"),
    "a test without the sign": ("int_index", r"ISETP.LT", "ISETP.LT.U32"),
    "no test for wrapping": (
        "int_index",
        r"ISETP.GE.AND (P\d), PT, (R\d+), R\d+",
        r"ISETP.GE.AND \1, PT, \2, \2",
    ),
    "a stride that may be huge": ("run_time_stride", "0x10000000", "0x70000000"),
    "the low halves alone": ("wide_index", r"LT.AND.EX (.*), P\d$", r"LT.AND \1"),
    "one arm's address whichever way it goes": ("divided_or_shifted", r"(UR4), !P0$", r"\1, PT"),
    "the address of the other arm": ("divided_or_shifted", r"(UR4), P0$", r"\1, !P0"),
    "a wider load": ("int_index", r"\.U8", ".64"),
    "a new CONSTANT": ("int_index", r"\.U8", ".U8.CONSTANT"),
    "a STRONG load": ("int_index", r"\.U8", ".U8.STRONG.GPU"),
    "another descriptor": ("guarded_load", r"desc\[UR6", "desc[UR8"),
    "a second exit that is not tested": (
        "second_exit",
        r"ISETP.LE.AND (P\d), PT, R\d+",
        r"ISETP.LE.AND \1, PT, RZ",
    ),
    "a trap that is not tested": ("trap_on_counter", r"(LT.AND.EX P\d, PT,) R\d+", r"\1 RZ"),
    "an index from another turn": ("gather_constant", r"(CONSTANT R\d+.*)\+0x20", r"\1+0x1c"),
    "an index of another size": ("gather_without_stores", r"LDG.E (R\d)", r"LDG.E.U16 \1"),
    "a constant register that changes": ("guarded_load", r"ULDC UR9", "ULDC UR8"),
    "a uniform register of the kernel's": ("guarded_load", r"ULDC UR9", "ULDC UR4"),
}
EARLY = {
    "a flag that starts true": (r"0x8, 0x0", "0x80, 0x0"),
    "a flag that is never cleared": (r"LUT P\d(.*0x8, )", r"LUT P6\1"),
    "a move from another register": (r"(MOV R\d+), R\d+", r"\1, R0"),
    "a move with no guard": (r"@P\d MOV", "MOV"),
    "the load of two turns on": (r"\+0x80", "+0x100"),
    "a narrower load": (r"LDG.E", "LDG.E.U8"),
}


@pytest.mark.parametrize(("name", "old", "new"), SCOUTS.values(), ids=SCOUTS)
def test_a_spoilt_scout_is_refused(name, old, new):
    with pytest.raises(RefusedError, match="changes results"):
        judge(*spoilt(name, old, new), unchecked=True)


@pytest.mark.parametrize(("old", "new"), EARLY.values(), ids=EARLY)
def test_a_spoilt_early_load_is_refused(old, new):
    with pytest.raises(RefusedError, match="changes results"):
        judge(*spoilt("int_index", old, new, turns=1, kind="early"), unchecked=True)


def test_a_load_that_gains_a_guard_keeps_the_descriptor_that_its_text_does_not_show():
    baseline = baseline_of("int_index", LOOPS_80)
    listing, _ = treated(baseline, turns=1, kind="early")
    ((index, _),) = Pairing(baseline, listing).replaced.items()
    code, load = list(listing.instructions), listing.instructions[index]
    code[index] = load._replace(word=instruction(load.text, listing.arch, load.control, 20).word)
    with pytest.raises(RefusedError, match="may not give what it did"):
        judge(baseline, replace(listing, instructions=tuple(code)), unchecked=True)


def test_what_is_respelt_unchanged_is_still_inert():
    edits = judge(*spoilt("int_index", "LDG", "LDG"))
    assert EditClass.SEMANTIC not in {edit.kind for edit in edits}


@pytest.mark.parametrize(
    ("spoiler", "why"),
    [
        ("MEMBAR.SC.GPU", "synchronises"),
        ("NOP", "synchronises"),
        ("WARPSYNC.ALL", "synchronises"),
        ("STG.E desc[UR4][R2.64], R0", "may not give what it did"),
        ("BAR.SYNC.DEFER_BLOCKING 0x0", "may not give what it did"),
    ],
)
def test_the_same_code_is_not_inert_in_a_loop_that_stores_or_synchronises(spoiler, why):
    kind = "scout" if why == "synchronises" else "early"
    listing, _ = treated(baseline_of("int_index"), turns=1, kind=kind)
    old, (name,) = (
        baseline_of("int_index"),
        [x.origin for x in listing.instructions if x.opcode == "FFMA"],
    )

    def with_spoiler(code):
        made = instruction(spoiler, code.arch, code.at(0).control)
        each = (
            made._replace(address=x.address, origin=name) if x.origin == name else x
            for x in code.instructions
        )
        return replace(code, instructions=tuple(each))

    edits = edits_of(
        Pairing(type(old)(with_spoiler(old.listing), old.kernel), with_spoiler(listing))
    )
    assert why in next(edit.why for edit in edits if edit.kind is EditClass.SEMANTIC)


def test_a_scout_outside_its_loop_is_refused():
    baseline = baseline_of("int_index")
    early = Draft.of(baseline).inserted(1, new_code(treated(baseline)[0])[-1:])
    with pytest.raises(RefusedError, match="changes results"):
        judge(baseline, early.listing)


def test_a_rule_may_write_its_own_scout_but_not_an_unguarded_one(tmp_path):
    lines = [x.text for x in new_code(treated(baseline_of("bumped_pointer"), turns=2)[0])]

    def apply(lines, code):
        text = f"version: 1\nid: own\nmatch: {{opcode: LDG}}\ninsert: {{before: {lines}}}"
        rule = write(tmp_path / "own.yaml", text)
        return run("apply", LOOPS, "-k", "bumped_pointer", "-r", rule, "--dry-run", code=code)

    assert "inert" in apply(lines, 0).stdout
    assert "certain to load the same" in apply([lines[-1].partition(" ")[2]], 1).stderr
