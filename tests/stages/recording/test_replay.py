"""`--recording`, with the stored recording of tests/standin/program.cpp."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sasspatch.schema.recording import BLOCK_BYTES, block_places, read_recording
from sasspatch.stages.recording.addresses import GRANULE, Extent, in_granules
from sasspatch.stages.recording.folder import block_path
from tests.standin.build import CUBIN
from tests.support import GEMM, ROOT, run, run_process, write

STORED = ROOT / "tests" / "formats" / "recording-1"
QUICKLY = "--seconds", 0, "--json"


@pytest.fixture
def copied(tmp_path):
    return shutil.copytree(STORED, tmp_path / "recording")


def cases(*arguments, code=0):
    done = run_process(*arguments, *QUICKLY)
    assert done.returncode == code, done.stderr
    result = json.loads(done.stdout)
    return {case["name"]: case for case in result.get("validation", result)["cases"]}


def patched_cases(code):
    patch = "apply", CUBIN, "-r", "load-ahead", "-k", "column_sums", "--dry-run"
    return cases(*patch, "--recording", STORED, "--tolerance", 0.5, code=code)


@pytest.mark.parametrize("are_taken", [False, True])
def test_launches_that_keep_state_replay_at_any_address(any_gpu, monkeypatch, are_taken):
    if are_taken:
        monkeypatch.setenv("STANDIN_ADDRESSES_TAKEN", "1")
    found = cases("validate", CUBIN, CUBIN, "--recording", STORED, "-k", "[as]*")
    numerics = {name: case["numerics"] for name, case in found.items()}
    assert [numerics[name]["verdict"] for name in ("add_rows.1", "scale.1")] == ["identical"] * 2
    assert (numerics["scale.1"]["seeds"], numerics["scale.1"]["launches"]) == (1, 12)
    if any_gpu == "stand-in":
        assert numerics["add_atomically.1"]["verdict"] == "within-tolerance"
        assert 0 < numerics["add_atomically.1"]["self_error"] < 1e-5


def test_a_patch_is_timed_cold_and_warm(on_stand_in):
    (case,) = patched_cases(code=0).values()
    ratios = [case[key]["speedup"]["ratio"] for key in ("speed", "warm_speed")]
    assert (case["numerics"]["verdict"], ratios) == ("identical", pytest.approx([2.5] * 2, 0.01))


@pytest.mark.parametrize(("argument", "verdict"), [(1, "different"), (0, "stray-write")])
def test_one_wrong_bit_fails_whatever_the_tolerance(on_stand_in, monkeypatch, argument, verdict):
    monkeypatch.setenv("STANDIN_SCOUTS_SPOIL", str(argument))
    (case,) = patched_cases(code=1).values()
    assert case["numerics"]["verdict"] == verdict


def test_a_replay_must_first_give_what_the_program_got(on_stand_in, copied):
    manifest = json.loads((copied / "recording.json").read_text())
    launch = next(each for each in manifest["launches"] if each["kernel"] == "scale")
    launch["memory"] = [each for each in launch["memory"] if each.get("variable") != "factor"]
    (copied / "recording.json").write_text(json.dumps(manifest))
    done = run_process("validate", CUBIN, CUBIN, "--recording", copied, "-k", "scale")
    assert (done.returncode, "does not leave what the program did" in done.stderr) == (2, True)


def test_a_block_that_was_changed_is_named(on_stand_in, copied):
    launch = next(each for each in read_recording(copied).launches if each.kernel == "scale")
    first, second, *_ = (block_path(copied, digest) for digest in sorted(launch.blocks))
    shutil.copy(first, second)
    done = run_process("validate", CUBIN, CUBIN, "--recording", copied, "-k", "scale")
    assert (done.returncode, f"{second}: damaged" in done.stderr) == (2, True)


def test_a_project_may_name_a_recording(on_stand_in, tmp_path):
    entry = {"path": str(CUBIN), "kernel": "scale", "recording": str(STORED)}
    project = write(tmp_path / "sasspatch.yaml", json.dumps({"version": 1, "binaries": [entry]}))
    done = run_process("check", "--config", project, "--update", "--require-gpu", *QUICKLY)
    verdicts = {
        x["check"]: (x["subject"], x["status"]) for x in json.loads(done.stdout)["outcomes"]
    }
    assert verdicts["numerics"] == ("scale.1", "passed")


def test_mistakes_show_without_a_gpu(copied, tmp_path):
    def refusal(binary, folder):
        return run("validate", binary, binary, "--recording", folder, code=2).stderr

    assert "has no recording.json" in refusal(CUBIN, tmp_path)
    assert "no launch of one of the selected kernels" in refusal(GEMM, copied)
    text = (manifest := copied / "recording.json").read_text()
    for old, new, words in [
        ('"version": 1', '"version": 99', "needs a newer sasspatch"),
        ('"parameters": [', '"parameters": ["00",', "was recorded with (1, "),
        ('"before": [', f'"before": ["{"0" * 32}",', "do not add up"),
        ('"cubin": "', '"cubin": "../', "should match pattern"),
    ]:
        manifest.write_text(text.replace(old, new))
        assert words in refusal(CUBIN, copied)
    manifest.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert read_recording(copied) == read_recording(STORED)
    next((copied / "memory").iterdir()).unlink()
    assert "the recording lacks this file" in refusal(CUBIN, copied)


@given(st.integers(0, 1 << 47), st.integers(1, 5 * BLOCK_BYTES))
def test_blocks_tile_their_memory_and_granules_cover_it(address, size):
    places = block_places(address, size)
    assert [at for at, _ in places] == [0, *(at + length for at, length in places[:-1])]
    assert sum(length for _, length in places) == size
    assert all(0 < (address + at) % BLOCK_BYTES + n <= BLOCK_BYTES for at, n in places)
    (span,) = in_granules([Extent(address, address + size)])
    assert span.start % GRANULE == span.end % GRANULE == 0
    assert address - GRANULE < span.start <= address < address + size <= span.end
