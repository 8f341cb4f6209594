"""The commands on each kind of input."""

import mmap
import re
import shutil
import zipfile

import pytest

from sasspatch.binary.container import open_binary
from tests.containers.invariants import archive_of
from tests.containers.support import (
    ARM_OBJECTS,
    HERE,
    OBJECTS,
    RECORDER,
    cubins,
    cuobjdump_cubins,
    make_archive,
    make_wheel,
    record_line,
    tool,
    trimmed,
)
from tests.support import rule_text, run, run_json, write

LIBRARY = HERE / "stripped.so"


@pytest.fixture
def rule(tmp_path):
    return write(tmp_path / "r.yaml", rule_text("match: {opcode: [LDG, STG]}\nset: {yield: true}"))


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "cache" / "deep").mkdir(parents=True)
    shutil.copy(LIBRARY, root / "libstamps.so.1")
    shutil.copy(HERE / "ptx.fatbin", root.parent / "text")
    (root / "libstamps.so").symlink_to("libstamps.so.1")
    write(root / "notes.txt", "kept")
    return root.parent


def edits_left(path, rule):
    return run_json("apply", path, "-r", rule, "--dry-run")["edits"]


@pytest.mark.parametrize(
    "name", ["plain.fatbin", "lz4.fatbin", "smallest.fatbin", "second.o", "stripped-aarch64.so"]
)
def test_apply_returns_the_same_kind_of_file_whatever_its_name(tmp_path, rule, name):
    source, output = write(tmp_path / "input.txt", (HERE / name).read_bytes()), tmp_path / name
    source.chmod(0o750)
    assert trimmed(cubins(source).values()) == cuobjdump_cubins(HERE / name)
    assert run_json("apply", source, "-r", rule, "-o", output)["edits"] > 20
    assert output.stat().st_mode & 0o777 == 0o750
    assert (
        cuobjdump_cubins(HERE / name)
        != cuobjdump_cubins(output)
        == trimmed(cubins(output).values())
    )
    assert edits_left(output, rule) == 0


def test_an_archive_with_long_and_repeated_names(tmp_path, rule):
    long = shutil.copy(OBJECTS[1], tmp_path / "a_name_too_long_for_the_header.o")
    tool("ar", "qcs", archive := tmp_path / "lib.a", OBJECTS[0], long, OBJECTS[0])
    members = [image["image"].partition(":")[0] for image in run_json("inspect", archive)["images"]]
    assert members[::2] == ["first.o", long.name, "first.o#2"]
    run("apply", archive, "-r", rule, "--in-place")
    assert edits_left(archive, rule) == 0
    tool("gcc", RECORDER, archive, "-o", tmp_path / "program")


def test_a_wheel_gets_a_new_record_and_keeps_the_rest(tmp_path, rule):
    members = {"stamps/native.so": LIBRARY.read_bytes()}
    members["stamps/lib.a"] = archive_of({"first.o": OBJECTS[0].read_bytes()})
    source = make_wheel(tmp_path, members)
    run("apply", source, "-r", rule, "-o", tmp_path / "new.whl")
    old, new = zipfile.ZipFile(source), zipfile.ZipFile(tmp_path / "new.whl")
    *names, record = new.namelist()
    assert [(i.filename, i.external_attr, i.date_time) for i in new.infolist()] == [
        (i.filename, i.external_attr, i.date_time) for i in old.infolist()
    ]
    assert [name for name in names if old.read(name) != new.read(name)] == list(members)
    lines = [*(record_line(name, new.read(name)) for name in names), f"{record},,", ""]
    assert new.read(record).decode().split("\r\n") == lines
    assert edits_left(tmp_path / "new.whl", rule) == 0


def test_a_folder_is_copied_whole_or_patched_in_place(tmp_path, folder, rule):
    (folder / "absolute.so").symlink_to(folder / "deep/libstamps.so")
    result = run_json("apply", folder, "-r", rule, "-o", tmp_path / "new")
    assert {image["image"].partition(":")[0] for image in result["images"]} == {
        "deep/libstamps.so.1"
    }
    assert (tmp_path / "new/deep/notes.txt").read_text() == "kept"
    assert (tmp_path / "new/deep/libstamps.so").is_symlink()
    assert (tmp_path / "new/absolute.so").samefile(tmp_path / "new/deep/libstamps.so.1")
    assert (
        "exists already" in run("apply", folder, "-r", rule, "-o", tmp_path / "new", code=2).stderr
    )
    assert "inside the input" in run("apply", folder, "-r", rule, "-o", folder / "x", code=2).stderr
    run("apply", folder, "-r", rule, "--in-place")
    assert open_binary(folder).sha256 == open_binary(tmp_path / "new").sha256
    assert open_binary(folder).sha256 == result["sha256_after"] != result["sha256_before"]


def test_a_link_out_of_a_folder_is_reported(folder):
    (folder / "outside.so").symlink_to(LIBRARY)
    assert "outside.so: a link that leads out" in run("inspect", folder).stderr


def test_in_place_follows_a_link_and_leaves_a_mapping_alone(folder, rule):
    link = folder / "deep/libstamps.so"
    with link.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
        run("apply", link, "-r", rule, "--in-place")
        assert mapping[:] == LIBRARY.read_bytes() != link.read_bytes()
    assert link.is_symlink()


def test_disasm_names_each_image():
    listing = run("disasm", LIBRARY, "-k", "stamp_*", "--arch", "sm_90").stdout
    assert re.findall(r'image="(.*)"', listing) == ["fatbin0.1", "fatbin1.1"]


@pytest.mark.parametrize(
    ("name", "options", "code", "warning"),
    [
        ("ptx.fatbin", [], 1, "only PTX code for sm_90"),
        ("ptx.fatbin", ["--allow-no-match"], 0, "only PTX code for sm_90"),
        ("lto.fatbin", [], 0, "-dlto builds from the LTO code"),
        ("variants.fatbin", ["--arch", "sm_80"], 0, "better-matching sm_86 image"),
        ("variants.fatbin", ["--arch=sm_80", "--arch=sm_86"], 0, None),
        ("zstd.fatbin", ["--arch=sm_90", "--arch=sm_120"], 0, "only PTX code for sm_120"),
        ("zstd.fatbin", [], 0, None),
    ],
)
def test_a_patch_that_may_have_no_effect(rule, name, options, code, warning):
    errors = run("apply", HERE / name, "-r", rule, "--dry-run", *options, code=code).stderr
    assert warning in errors if warning else not errors


def stubs_of(path):
    result = run_json("inspect", path, "--host", "--arch", "sm_90")
    assert result["host"]["unmapped"] == 0
    assert all(k["image"].startswith(k["stub"]["fatbin"] + ".") for k in result["kernels"])
    return {kernel["name"]: kernel["stub"] for kernel in result["kernels"]}


@pytest.mark.parametrize(
    "path", [*OBJECTS, *ARM_OBJECTS, HERE / "first-rdc.o"], ids=lambda p: p.name
)
def test_the_stubs_of_an_object_bear_the_names_of_their_kernels(path):
    stubs = stubs_of(path)
    assert len(stubs) == 2
    # The stub of a template is a static function, which an L in its name marks.
    assert all(stub["symbol"].replace("L6f", "6f") == name for name, stub in stubs.items())


@pytest.mark.parametrize(
    ("name", "count"), [("stripped.so", 4), ("stripped-aarch64.so", 4), ("rdc.so", 2)]
)
def test_the_stubs_of_a_stripped_library(name, count):
    assert len({stub["address"] for stub in stubs_of(HERE / name).values()}) == count


@pytest.mark.parametrize(("option", "base"), [("-pie", 0), ("-no-pie", 0x400000)])
def test_the_stubs_are_those_that_a_stripped_program_registers(tmp_path, option, base):
    tool("gcc", "-s", option, RECORDER, make_archive(tmp_path), "-o", program := tmp_path / "p")
    lines = tool(str(program)).stderr.decode().splitlines()
    registered = {name: base + int(offset) for name, offset in map(str.split, lines)}
    assert {name: stub["address"] for name, stub in stubs_of(program).items()} == registered


def test_kernels_without_host_code_are_counted():
    assert (
        "mapped 0 of 2 kernels, could not map 2"
        in run("inspect", HERE / "zstd.fatbin", "--host").stdout
    )


def test_local_functions_of_one_name_are_told_apart(tmp_path):
    source, name = HERE / "namesakes.cubin", "__cuda_sm20_div_u64"
    rule = write(tmp_path / "r.yaml", rule_text("match: {opcode: IMAD}\nset: {yield: true}"))
    run("apply", source, "-r", rule, "-k", f"{name}#2", "-o", tmp_path / "new")
    old, new = (run_json("disasm", path)["kernels"] for path in (source, tmp_path / "new"))
    same = {a["name"]: a == b for a, b in zip(old, new, strict=True)}
    assert same == {name: True, "first": True, f"{name}#2": False, "second": True}
