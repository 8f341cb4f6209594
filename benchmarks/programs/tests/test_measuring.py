import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from benchmarks.programs.measures import Measurement
from benchmarks.programs.table import tables
from benchmarks.programs.turns import Phase, Turns
from tests.standin.build import program


def test_whatever_is_timed_has_the_card_alone(tmp_path):
    spans = []

    def go_through(number, turns):
        for phase in Phase if number else [Phase.FILL_CACHES]:  # the first fails early
            turns.enter(phase)
            (own_program := Turns(tmp_path, turns.name)).take_card()
            start = time.monotonic()
            time.sleep(0.02 * (number + 1))
            spans.append((start, time.monotonic(), phase))
            own_program.leave_card()
        turns.leave()

    everyone = [Turns(tmp_path, name) for name in "abcd"]
    for turns in everyone:
        turns.join(Phase.FILL_CACHES)
    with ThreadPoolExecutor(len(everyone)) as threads:
        list(threads.map(go_through, range(len(everyone)), everyone))
    overlapping = {
        phase
        for (_, end, first), (start, _, second) in pairwise(sorted(spans))
        for phase in (first, second)
        if start < end
    }
    assert len(spans) == 1 + 3 * len(Phase)
    assert set() < overlapping <= {Phase.FILL_CACHES, Phase.RECORD}


def test_a_program_goes_through_every_phase_and_into_the_tables(
    on_stand_in, stand_in_gpu, libraries, tmp_path
):
    entry = {"hash": "0", "is_finite": True, "step_seconds": 1, "run_seconds": 2}
    plain, patched = (json.dumps(entry | {"is_patched": side}) for side in (False, True))
    logging = f"""if [ "$SASSPATCH_RECIPE" ]; then echo '{patched}'; else echo '{plain}'; fi"""
    for what, last in (("replay", Phase.RECORD), ("optimize", Phase.PROVE)):
        (work := tmp_path / what).mkdir()
        script = f'"$@" && {logging} >> {work}/log'
        command = ["sh", "-c", script, "sh", *map(str, program(stand_in_gpu, 3, "sums"))]
        file, turns = tmp_path / f"raft.{what}.json", Turns(tmp_path, what)
        turns.join(Phase.FILL_CACHES)
        Measurement(command, turns, work, "store", file, 0.5, 2).make(what)
        assert [x for x in Phase if turns.is_awaited(x)] == [x for x in Phase if x > last]
        turns.leave()
    gain, kernel, replay = (line for line in tables(tmp_path) if line.startswith("| `raft`"))
    *_, gpu_time, _, _, outputs, _ = gain.split(" | ")
    assert (float(gpu_time.split()[0]), outputs) == (pytest.approx(2.5, rel=0.01), "same")
    assert "`column_sums` | 100%" in kernel
    assert replay == "| `raft` | 2 | 100.0% | 0.0% | 0.0% |"
