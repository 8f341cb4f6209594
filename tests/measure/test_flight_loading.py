"""The rows of a flight share a module, and each runs its own code."""

import pytest

from sasspatch.binary.delta import Delta
from sasspatch.gpu.worker import Worker
from sasspatch.measure.heat import Heat
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.stages.kinds import staging
from sasspatch.stages.runs import Recording
from tests.standin.build import CUBIN
from tests.support import ROOT, edited, run_json


def loaded_rows(heat):
    """In the worker. For each row, its module's number, and whether it computes as it should."""
    from sasspatch.measure.flight_loading import load_flight
    from sasspatch.measure.track import track_for

    track = track_for(heat.case)
    track.prepare(heat.original, 0)
    kernels = load_flight(track, heat, heat.flights[0])
    modules = list(dict.fromkeys(kernel._module for kernel in kernels))
    return [(modules.index(kernel._module), track.reproduces(kernel)) for kernel in kernels]


@pytest.fixture
def heat_of():
    selection = Selection(CUBIN, Filter(("column_sums",)))
    recording = Recording(ROOT / "tests" / "formats" / "recording-1")
    with staging(recording).tuning(selection, 5) as (case, *_):

        def heat(*cubins):
            old = CUBIN.read_bytes()
            deltas = {n: Delta.between(old, cubin) for n, cubin in enumerate(cubins)}
            return Heat(case, old, old, deltas, (((), *((n,) for n in deltas)),), 3)

        yield heat


def rows_of(heat):
    with Worker(20) as worker:
        return worker.call(f"{__name__}:loaded_rows", heat)


def flipped(bit):
    return edited(CUBIN, "column_sums", lambda x: x.opcode == "FADD" and x.word ^ 1 << bit)


def test_only_a_row_that_changes_more_than_code_has_a_module_of_its_own(any_gpu, heat_of, tmp_path):
    run_json("apply", CUBIN, "-r", "load-ahead", "-k", "column_sums", "-o", tmp_path / "longer")
    heat = heat_of(flipped(109), (tmp_path / "longer").read_bytes(), flipped(109))
    assert rows_of(heat) == [(0, True), (0, True), (1, True), (0, True)]


@pytest.mark.gpu
def test_each_row_runs_its_own_code(heat_of):
    negated = flipped(72)
    heat = heat_of(flipped(109), negated, *[flipped(109)] * 5, negated)
    assert rows_of(heat) == [(0, row not in (2, 8)) for row in range(9)]
