"""What a command may do with the patches that costs them their place."""

import pytest

from sasspatch.optimize import proving
from sasspatch.optimize.folder import RuleFolder
from sasspatch.optimize.proving import Proof, Prover
from sasspatch.optimize.targets import targets_of
from sasspatch.schema.recording import read_recording
from tests.standin.build import program


def why_dropped(patches, command, window=0, timeout=20, may_differ=False):
    folder, (rule,) = RuleFolder(patches), patches.glob("*.yaml")
    target = targets_of(read_recording(folder.recording), [])[0]
    rules, proof = {target.code_hash: rule.read_text()}, Proof([target])
    Prover(command, folder, rules, 2, window, 0.1, timeout, may_differ, print).prove(proof)
    return proof.dropped.get(target.code_hash)


@pytest.mark.parametrize(
    ("when_patched", "may_differ", "words"),
    [
        ("echo other", False, "does not print 'usual'"),
        ("echo other", True, None),
        ("exit 3", True, "sh exited with 3"),
        ("sleep 100", True, "does not end within"),
    ],
)
def test_a_patched_run_must_end_as_the_plain_ones_do(
    patches, stand_in_gpu, monkeypatch, when_patched, may_differ, words
):
    if hangs := "sleep" in when_patched:
        monkeypatch.setattr(proving, "_PATCHING_SECONDS", 0)
    script = f'"$@"; if [ "$SASSPATCH_RECIPE" ]; then {when_patched}; else echo usual; fi'
    command = ["sh", "-c", script, "sh", *map(str, program(stand_in_gpu, 3, "sums"))]
    reason = why_dropped(patches, command, timeout=0 if hangs else 20, may_differ=may_differ)
    assert words in reason if words else reason is None


def test_a_server_that_hangs_before_its_first_launch_is_stopped(patches, stand_in_gpu, monkeypatch):
    monkeypatch.setattr(proving, "_PATCHING_SECONDS", 0)
    script = '[ "$SASSPATCH_RECIPE" ] && exec "$1" "$2" 0; exec "$@"'  # with no scene, it idles
    command = ["sh", "-c", script, "sh", *map(str, program(stand_in_gpu, 0, "sums"))]
    assert "completes no launch" in why_dropped(patches, command, window=0.2, timeout=0)
