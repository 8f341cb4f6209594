"""`lint`, and `apply` with the checker in its way."""

import pytest

from sasspatch.jobs.lint import lint_kernel
from sasspatch.sass.word import HOLD, REUSE, WAIT
from tests.support import GEMM, GEMM_13, edited, listings, rule_text, run, run_json, snippet, write

KERNEL = "gemm_128x64"


def without_waits(tmp_path):
    data = edited(GEMM, KERNEL, lambda x: x.opcode == "FMUL" and WAIT.set(x.word, 0))
    return write(tmp_path / "racy.cubin", data)


def advice(path):
    kernels = run_json("lint", path, "-k", "gemm_256x128")["kernels"]
    return {each["kind"] for kernel in kernels for each in kernel["advice"]}


def test_a_hazard_comes_with_both_instructions_the_path_and_the_fix(tmp_path):
    racy = without_waits(tmp_path)
    result = run_json("lint", racy, "-k", KERNEL, code=1)
    hazard = result["kernels"][0]["hazards"][0]
    first, second = hazard["first"], hazard["second"]
    assert (hazard["kind"], result["passed"]) == ("result-not-awaited", False)
    assert first["text"].startswith("LDS") and second["text"].startswith("FMUL")
    assert hazard["path"] == [[first["address"], second["address"]]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x.control.stall == 13 and HOLD.set(x.word, 1), "a stall of 13 needs yield"),
        (lambda x: "WARPGROUP.DEPBAR" in x.text and WAIT.set(x.word, 1), "cannot wait"),
    ],
)
def test_a_control_field_that_nvdisasm_refuses_is_a_finding(tmp_path, change, words):
    bad = write(tmp_path / "bad.cubin", edited(GEMM, KERNEL, change))
    output = run("lint", bad, "-k", KERNEL, code=1).output
    assert "illegal-control" in output and words in output


def test_advice_does_not_fail_the_run(tmp_path):
    assert "no-interleave" in advice(GEMM) and "no-interleave" not in advice(GEMM_13)
    data = edited(GEMM, "gemm_256x128", lambda x: x.control.reuse and REUSE.set(x.word, 0))
    gained = advice(write(tmp_path / "plain.cubin", data))
    assert "missed-reuse" in gained


def test_three_reads_of_one_bank_conflict_unless_one_is_reused():
    text = "FMUL R8, R0{}, R9\nFFMA R1, R0, R2, R4\nFFMA R3, R10, R12, R5"
    for flag, expected in (("", [0x10]), (".reuse", [])):
        tips = lint_kernel(snippet(text.format(flag))).advice
        assert [tip.place.address for tip in tips if tip.kind == "bank-conflict"] == expected


def test_apply_writes_nothing_for_a_hazard_unless_told(tmp_path):
    rule = write(tmp_path / "r.yaml", rule_text("match: {opcode: FMUL}\nset: {wait: none}"))
    command = ("apply", GEMM, "-k", KERNEL, "-r", rule, "-o", out := tmp_path / "out.cubin")
    assert "result-not-awaited" in run(*command, code=1).output and not out.exists()
    assert "--unchecked" in run(*command, "--unchecked").output
    assert out.read_bytes() == without_waits(tmp_path).read_bytes()


def test_built_in_schedule_rules_need_no_override(tmp_path):
    rules = ("-r", "clear-yield", "-r", "tighten-stalls", "-r", "restore-reuse")
    out = tmp_path / "out.cubin"
    assert run_json("apply", GEMM, "-k", KERNEL, *rules, "-o", out)["edits"] > 50
    assert "No hazards" in run("lint", out, "-k", KERNEL).output


def test_restore_reuse_brings_back_what_was_cleared(tmp_path):
    rules = ("-r", "clear-reuse", "-r", "restore-reuse", "--set", "opcode=FFMA")
    run("apply", GEMM, "-k", KERNEL, *rules, "-o", out := tmp_path / "out.cubin")
    before, after = (listings(path)[KERNEL].instructions for path in (GEMM, out))
    pairs = [(x.control.reuse, y.control.reuse) for x, y in zip(before, after, strict=True)]
    assert sum(bool(old) for old, _ in pairs) > 20
    assert sum(bool(old & ~new) for old, new in pairs) <= 1
