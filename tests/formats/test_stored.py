"""A stored file of every version of every format must go on opening. Never rewrite these files."""

import json
from pathlib import Path

import pytest

import sasspatch
from sasspatch.pipeline.selection import Selection
from sasspatch.report import documents
from sasspatch.rules import rule_file
from sasspatch.sass.listing_file import VERSION as LISTING_VERSION
from sasspatch.schema import baseline, launch, optimization, project, recording, search
from sasspatch.stages.kinds import staging
from sasspatch.stages.launch.staging import launch_cases
from sasspatch.stages.recording.folder import read_block
from sasspatch.stages.runs import Recording
from tests.standin.build import CUBIN
from tests.support import KERNELS, PROBES, SAMPLES, run, run_json, write

HERE = Path(__file__).parent


def stored(name, newest):
    def file(version):
        (found,) = HERE.glob(f"{name}-{version}.*")
        return found

    return pytest.mark.parametrize(
        "file", [file(n + 1) for n in range(newest)], ids=lambda f: f.name
    )


def keys(value, above=""):
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{above}.{key}"
        yield from keys(item, f"{above}.{key}")
    for item in value if isinstance(value, list) else ():
        yield from keys(item, above)


@stored("rule", rule_file.VERSION)
def test_rule(file):
    made = json.loads((HERE / "manifest-1.json").read_text())
    assert sasspatch.apply(PROBES, file).sha256_after == made["sha256_after"]


@stored("tuned", rule_file.VERSION)
def test_tuned_rule(file):
    """Its `produces` fails this if a move comes to mend the control fields in another way."""
    result = sasspatch.apply(SAMPLES / "cubins" / "fp8_gemm-13.5.cubin", file)
    assert [k.code_hash_after[:8] for k in result.kernels] == ["f2d9feb7", "9c20a1b6"]


def test_rule_that_was_tuned_before_its_kernel_was_understood(tmp_path):
    rule = write(
        tmp_path / "tuned.yaml",
        """
        version: 1
        id: tuned
        requires: [01008286d8981c37]
        produces: [def0254ea3f91665]
        match: {address: 0x70}
        move: {up: 3}
        """,
    )
    result = sasspatch.apply(KERNELS / "rare_forms-13.0-sm_90a.cubin", rule, kernel="k7")
    assert [k.code_hash_after[:16] for k in result.kernels] == ["def0254ea3f91665"]


@stored("manifest", documents.VERSION)
def test_json_keeps_its_keys(file):
    today = run_json("apply", PROBES, "-r", HERE / "rule-1.yaml", "--dry-run")
    assert set(keys(json.loads(file.read_text()))) - set(keys(today)) == set()


@stored("launch", launch.VERSION)
def test_launch(file):
    cases = launch_cases(Selection(PROBES), file)
    assert [case.argument.geometry.grid for case in cases] == [(1, 1, 1), (2, 1, 1)]


@stored("project", project.VERSION)
def test_project(file):
    assert run_json("check", "--config", file)["passed"]


@stored("baseline", baseline.VERSION)
def test_baseline(file):
    options = ["-k", "settle", "-r", HERE / "rule-1.yaml", "--baseline", file]
    outcomes = run_json("check", PROBES, *options)["outcomes"]
    assert {x["status"] for x in outcomes if x["check"] != "baseline"} == {"passed"}


@stored("search", search.VERSION)
def test_search(file):
    (kernel,) = search.read_search(file).kernels.values()
    assert [change.moves for change in kernel.changes] == [(), ((96, -1),)]


@stored("listing", LISTING_VERSION)
def test_listing(file, tmp_path):
    run("asm", file, "--base", PROBES, "-o", tmp_path / "out")
    (kernel,) = sasspatch.load(tmp_path / "out", kernel="settle").kernels()
    assert kernel.instructions()[0].stall == 5


@pytest.mark.parametrize("version", range(1, recording.VERSION + 1))
def test_recording(version):
    folder = HERE / f"recording-{version}"
    with staging(Recording(folder)).tuning(Selection(folder / "code"), 1) as cases:
        assert "add_rows.1" in [case.name for case in cases]
    assert all(read_block(block) for block in (folder / "memory").iterdir())


@stored("optimization", optimization.VERSION)
def test_optimization(file):
    targets = optimization.read_optimization(file).targets.values()
    (winner,) = (target.winner for target in targets if target.winner)
    assert sasspatch.apply(CUBIN, sasspatch.parse_rule(winner.rule)).edits
