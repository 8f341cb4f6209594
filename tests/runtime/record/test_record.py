"""`record` on a real program: against the stand-in, and against a card where there is one."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

from sasspatch.runtime.libraries import find_library
from sasspatch.runtime.record.remote import Remote
from sasspatch.runtime.server import MessageKind, Server
from sasspatch.schema.recording import read_recording
from tests.runtime.record.support import logging_to, record
from tests.standin.build import program
from tests.support import run, tree, write

SCENES = "sums mapped rows atomics turns texture idle cluster cooperative variables extra host"


def by_shape(shapes):
    return {(each["kernel"], each["grid"][0]): each for each in shapes}


def test_each_kind_of_launch_replays_or_is_named(any_gpu, stand_in_gpu, tmp_path):
    command = logging_to(tmp_path / "log", program(stand_in_gpu, 3, *SCENES.split()))
    result = record(tmp_path, command)
    profiled, recorded = (tmp_path / "log").read_text().split()
    assert profiled == recorded
    saved, skipped = by_shape(result["saved"]), by_shape(result["skipped"])
    assert sorted(saved) == [
        ("add_atomically", 16),
        ("add_rows", 16),  # its pointers are in memory
        ("column_sums", 8),  # its array runs through several mappings
        ("column_sums", 16),
        ("copy", 2),  # through `extra`
        ("describe", 8),  # cooperative
        ("describe", 16),  # in a cluster
        ("scale", 16),  # with variables
    ], result
    assert {key[0] for key, each in saved.items() if not each["is_exact"]} <= {"add_atomically"}
    assert "textures" in skipped["sample", 16]["reason"]
    assert "host's memory" in skipped["copy", 3]["reason"]
    assert "changed no byte" in skipped["copy", 1]["reason"]
    launches = read_recording(tmp_path / "out").launches
    assert {x.kernel for x in launches if x.float_atomics == "float32"} == {"add_atomically"}
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
    if any_gpu == "stand-in":  # a card's times are less even, and its blocks may keep their order
        sums = sorted((x.grid[0], x.launches) for x in launches if x.kernel == "column_sums")
        assert sums == [(8, 3), (16, 3), (16, 6)]
        assert not saved["add_atomically", 16]["is_exact"]
        assert "from run to run" in skipped["take_turns", 16]["reason"]
        assert result["exact_share"] == pytest.approx(548 / 608, abs=0.01)


def recorded_scene(stand_in_gpu, folder, scene, code=0):
    result = record(folder, logging_to(folder / "log", program(stand_in_gpu, 3, scene)), code=code)
    profiled, recorded = (folder / "log").read_text().split()
    assert profiled == recorded
    return result


@pytest.mark.parametrize("scene", ["graph-in-graph", "graph-updated"])
def test_nodes_in_the_middle_of_a_graph(any_gpu, stand_in_gpu, tmp_path, scene):
    saved = recorded_scene(stand_in_gpu, tmp_path, scene)["saved"]
    exact = {each["kernel"] for each in saved if each["in_graph"] and each["is_exact"]}
    assert exact == {"column_sums", "copy", "describe", "add_rows"}


@pytest.mark.parametrize(
    ("what", "words"),
    [("host", "other than kernels"), ("fill", "other than kernels"), ("overlap", "programmatic")],
)
def test_a_graph_that_cannot_be_parted_runs_whole(any_gpu, stand_in_gpu, tmp_path, what, words):
    skipped = recorded_scene(stand_in_gpu, tmp_path, f"graph-with-{what}", code=1)["skipped"]
    assert {words in each["reason"] for each in skipped} == {True}
    assert [*tree(tmp_path)] == ["log"]


def test_of_launches_that_change_little_the_most_telling_is_kept(any_gpu, stand_in_gpu, tmp_path):
    record(tmp_path, program(stand_in_gpu, 4, "stale"))
    assert [each.written_bytes for each in read_recording(tmp_path / "out").launches] == [640]


def test_a_command_that_never_ends_is_sampled(any_gpu, stand_in_gpu, tmp_path):
    script = f'"$@" & echo $! >> {tmp_path}/children; wait'
    command = "sh", "-c", script, "sh", *program(stand_in_gpu, 0, "rows", "sums")
    result = record(tmp_path, command, "--window", 0.1, "-k", "add_*")
    assert (result["was_stopped"], list(by_shape(result["saved"]))) == (True, [("add_rows", 16)])
    places = [Path("/proc", child, "exe") for child in (tmp_path / "children").read_text().split()]
    assert [place.exists() for place in places] == [False, False]


def test_what_is_too_large_is_left_out(on_stand_in, stand_in_gpu, libraries, tmp_path):
    result = record(tmp_path, program(stand_in_gpu, 2, "rows", "mapped"), "--max-size", 1)
    assert [each["kernel"] for each in result["saved"]] == ["add_rows"]
    assert "that one launch may" in result["skipped"][0]["reason"]


def test_a_command_that_fails_leaves_nothing(on_stand_in, libraries, tmp_path):
    error = record(tmp_path, ["sh", "-c", "echo out of luck >&2; exit 4"], code=2)["error"]
    assert error["message"] == "sh exited with 4\n  out of luck"
    assert [*tree(tmp_path)] == []


def test_a_folder_with_files_is_refused_before_the_command_runs(tmp_path):
    write(tmp_path / "mine", "data")
    assert (
        "exists already" in run("record", "-o", tmp_path, "touch", tmp_path / "ran", code=2).stderr
    )
    assert [*tree(tmp_path)] == ["mine"]


@pytest.mark.parametrize("is_fragile", [False, True])
def test_if_the_recorder_dies(on_stand_in, stand_in_gpu, libraries, is_fragile):
    """The program goes on, unless some of its graph's nodes may be switched off."""

    def hang_up(message):
        if message.kind is MessageKind.CONSULT and is_fragile:
            with Remote(message).fragile():
                raise ConnectionError
        return () if message.kind is MessageKind.SHOW_IMAGE else None

    command = list(map(str, program(stand_in_gpu, 2, "graph")))
    with Server(hang_up) as server:
        ours = {"LD_PRELOAD": str(find_library("record")), "SASSPATCH_WATCHER": server.address}
        done = subprocess.run(command, env=os.environ | ours, capture_output=True, text=True)
    if is_fragile:
        assert (done.stdout, "results would now be wrong" in done.stderr) == ("", True)
    else:
        assert done.stdout == subprocess.check_output(command, text=True)
