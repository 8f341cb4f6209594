"""All of `optimize`. By the stand-in's clock, scouts make `column_sums` 2.5x faster."""

import json
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from sasspatch.measure.statistics import judge_speed
from sasspatch.optimize import searching
from sasspatch.optimize.folder import RuleFolder
from sasspatch.optimize.screening import suit_built_in_rules
from sasspatch.optimize.targets import targets_of
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import load_rules
from sasspatch.schema.recording import read_recording
from sasspatch.tune.results import TunedCase
from tests.optimize.support import QUICKLY, SCENES
from tests.standin.build import CUBIN, program
from tests.support import GEMM, PROBES, command_line, edited, run, run_json, run_process, write


def resuming(patches, stand_in_gpu, *options):
    command = program(stand_in_gpu, 3, *SCENES)
    return "optimize", "-o", patches, "--resume", *QUICKLY, *options, *command


def rules_in(folder):
    return sorted(path.name for path in folder.glob("*.yaml"))


def test_the_gain_is_proved_in_the_command(first_search):
    result = first_search.result
    sums, *others = result["kernels"]
    assert result["times"]["gpu"]["speedup"]["ratio"] == pytest.approx(310 / 138.4, rel=0.01)
    assert (result["times"]["output"], result["waits_for_cpu"]) == ("same", False)
    assert sums["share"] == pytest.approx(286 / 310, rel=0.01)
    assert sums["speedup"]["low"] < 2.51 and sums["speedup"]["high"] > 2.49
    (rule,) = sums["rules"]
    assert (rule["levers"], rule["is_exact"]) == (["ahead"], True)
    assert (rule["shapes"], rule["shapes_share"]) == (2, pytest.approx(1))
    assert rule["warm"]["ratio"] == pytest.approx(2.5, rel=0.01)
    reasons = {each["name"]: each["no_gain_because"] for each in others}
    assert reasons["sample"] == "not recorded: it uses textures or surfaces"
    assert first_search.stderr.startswith(f"The command will run {result['runs']} times")
    page = (first_search.folder / "page.html").read_text()
    assert page.index("GPU time") < page.index("wall time") < page.index("column_sums")


def test_the_folder_holds_ordinary_rules(patches, stand_in_gpu, tmp_path):
    report = tmp_path / "report.json"
    command = program(stand_in_gpu, 1, "sums")
    assert not run_process(
        "run", "-r", patches, "--strict", "--report", report, *command
    ).returncode
    assert {each["name"] for each in json.loads(report.read_text())["kernels"]} == {"column_sums"}
    assert run_json("apply", CUBIN, "-r", patches, "-o", tmp_path / "out")["edits"]


def test_rules_for_other_files_are_passed_over_unless_all_are(patches, stand_in_gpu, tmp_path):
    (own,) = patches.glob("*.yaml")
    (code_hash,) = load_rules([own])[0].spec.requires
    other = own.read_text().replace(code_hash, "ab" * 8).replace("id: column", "id: other")
    write(patches / "other.yaml", other.replace("library: null", "library: libother.so.12"))
    assert "it is for libother.so.12" in run("apply", CUBIN, "-r", patches, "--dry-run").stderr
    told = run_process("run", "-r", patches, *program(stand_in_gpu, 1, "sums")).stderr
    assert "patched 1 kernel" in told and "passed over" not in told
    assert "requires the code" in run("apply", GEMM, "-r", patches, "--dry-run", code=1).stderr
    upgraded = shutil.copy(CUBIN, tmp_path / "libother.so.13")
    assert "ab" * 8 in run("apply", upgraded, "-r", patches, "--dry-run", code=1).stderr


@pytest.mark.parametrize("has_baseline", [False, True])
def test_check_fails_when_an_upgrade_leaves_a_rule_without_its_code(
    patches, tmp_path, has_baseline
):
    (rule,) = patches.glob("*.yaml")
    generated = (
        rule.read_text().replace("requires: [", "requires: [0a").replace("id: c", "id: jit_c")
    )
    write(patches / "generated.yaml", generated)
    write(rule, rule.read_text().replace("library: null", "library: libsums.so.1"))
    library = shutil.copy(CUBIN, tmp_path / "libsums.so.1")
    options = ["-r", patches, *["--baseline", tmp_path / "base.yaml"] * has_baseline]

    def statuses(*inputs, code):
        outcomes = run_json("check", *inputs, *options, code=code)["outcomes"]
        return sorted(each["status"] for each in outcomes if each["check"] == "rule")

    if has_baseline:
        run("check", library, PROBES, *options, "--update")
    else:
        run("check", library, "-r", patches / "generated.yaml", code=2)
    assert statuses(library, PROBES, code=0) == ["passed", "skipped"]
    upgraded = edited(CUBIN, "column_sums", lambda x: x.opcode == "FADD" and x.word ^ 1 << 109)
    for name in ("libsums.so.2", "renamed.so"):
        assert statuses(write(tmp_path / name, upgraded), code=1) == ["failed", "skipped"]


def test_what_does_not_help_in_the_command_is_dropped(patches, stand_in_gpu, monkeypatch):
    monkeypatch.setenv("STANDIN_SCOUTS", "1.1")
    before = rules_in(patches)
    done = run_process(*resuming(patches, stand_in_gpu))
    assert done.returncode == 1, done.stderr
    assert "does not show in the command: 0.9" in done.stdout
    assert "No gain found" in done.stdout
    assert (rules_in(patches), rules_in(patches / "retired")) == ([], before)


def test_a_patch_that_changes_a_grid_is_dropped_for_good(patches, stand_in_gpu, monkeypatch):
    monkeypatch.setenv("STANDIN_REGISTERS_GROW", "1")
    done = run_process(*resuming(patches, stand_in_gpu))
    assert (done.returncode, rules_in(patches)) == (1, []), done.stderr
    assert "the command launches copy differently" in done.stdout
    states = RuleFolder(patches).saved_state().targets.values()
    assert [state.winner for state in states if state.is_barred] == [None]


def test_a_gain_too_small_for_the_command_to_show_costs_no_runs(patches, stand_in_gpu):
    shutil.rmtree(patches / "work" / "searches")
    (patches / "work" / "searches").mkdir()
    next(patches.glob("*.yaml")).unlink()
    state = (folder := RuleFolder(patches)).saved_state()
    folder.save(
        state.model_copy(update={"kernel_seconds": 1000 * state.kernel_seconds, "targets": {}})
    )
    done = run_process(*resuming(patches, stand_in_gpu, "--json"))
    result = json.loads(done.stdout)
    assert (done.returncode, result["runs"]) == (1, 0)
    assert "would save under 0.2% of the GPU time" in result["kernels"][0]["no_gain_because"]


def test_a_raced_gain_is_weighted_by_the_time_of_each_shape(patches):
    target = targets_of(read_recording(patches / "work" / "recording"), [])[0]
    main, minor = target.launches
    halved, same = (judge_speed([2] * 6, [2] * 6, [time] * 6) for time in (1, 2))
    raced = SimpleNamespace(cases=[TunedCase(main.name, halved), TunedCase(minor.name, same)])
    expected = target.seconds / (main.seconds / 2 + minor.seconds)
    assert searching._gain_by_time(target, raced) == pytest.approx(expected)


def test_ctrl_c_keeps_what_is_confirmed(patches, stand_in_gpu):
    (rule,) = patches.glob("*.yaml")
    rule.unlink()
    command = command_line(*resuming(patches, stand_in_gpu, "--json"))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"run 1:"))
        process.send_signal(signal.SIGINT)
        result = json.load(process.stdout)
    assert (process.returncode, rule.exists()) == (130, True)
    assert (result["interrupted"], result["gained"], result["times"]) == (True, False, None)


def test_a_program_that_waits_is_told_so_before_any_search(patches, stand_in_gpu, monkeypatch):
    """Nothing of it can be recorded either, which says nothing against the rules so far."""
    monkeypatch.setenv("STANDIN_GAP", "36")
    before = rules_in(patches)
    done = run_process("optimize", "-o", patches, *program(stand_in_gpu, 99, "texture"))
    assert rules_in(patches) == before != []
    assert done.returncode == 1, done.stderr
    assert done.stderr.index("keep the GPU busy 25%") < done.stderr.index("to record it")
    assert done.stdout.startswith("This program waits for its CPU")


def test_after_an_upgrade_the_old_winner_and_its_levers_come_first(patches):
    recording = read_recording(patches / "work" / "recording")
    earlier = load_rules([patches])
    assert [x.same_code for x in targets_of(recording, earlier)] == [earlier[0], None]
    changes = {"column_sums": {"code_hash": "0" * 64, "seconds": 1e-9}, "copy": {}}
    launches = [x.model_copy(update=changes[x.kernel]) for x in recording.launches]
    first, _ = targets_of(recording.model_copy(update={"launches": launches}), earlier)
    assert (first.kernel, first.same_code, first.old_levers) == ("column_sums", None, ("ahead",))


def test_only_kernels_that_a_rule_changes_get_a_first_look():
    kernels = [(CUBIN, "column_sums"), (CUBIN, "copy"), (GEMM, "gemm_256x128")]
    selections = [Selection(path, Filter((name,))) for path, name in kernels]
    assert suit_built_in_rules(selections) == [True, False, True]


def test_a_folder_that_is_not_its_own_is_left_alone(patches, tmp_path):
    def refusal(folder, *options):
        done = run_process("optimize", "-o", folder, *options, "touch", tmp_path / "ran")
        assert (done.returncode, (tmp_path / "ran").exists()) == (2, False)
        return done.stderr

    assert "it was begun for" in refusal(patches, "--resume")
    assert "nothing to resume" in refusal(tmp_path / "new", "--resume")
    write(patches / "mine.yaml", "version: 1\nid: mine\nmatch: {opcode: FFMA}\nset: {yield: true}")
    assert "mine.yaml: `optimize` did not write it" in refusal(patches)


@pytest.mark.gpu
@pytest.mark.timed
def test_on_a_card(stand_in_gpu, libraries, tmp_path):
    command = program(stand_in_gpu, 300, "sums", "graph")
    done = run_process("optimize", "-o", tmp_path, "--budget", 6, "--pairs", 3, "--json", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    times = json.loads(done.stdout)["times"]
    assert (times["output"], times["gpu"]["speedup"]["low"] > 1.1) == ("same", True)
