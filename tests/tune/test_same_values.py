"""Along random ways through real kernels, whatever is not arithmetic must be given the same values.

A value is the hash of how it was made. Registers come from nvdisasm, and not from our analyses.
"""

import random

import pytest

from tests.life_ranges import life_ranges
from tests.support import GEMM_13, KERNELS, load
from tests.tune.support import builder_of, walked


def trace(listing, accesses, kept, seed):
    """What the instructions of `kept` read, each time that one runs."""
    code, draw, values, seen, at = listing.instructions, random.Random(seed), {}, {}, 0
    for _ in range(40):  # branches
        while True:
            x, at = code[at], at + 1
            reads, writes = accesses[x.syntax.text if x.origin is None else x.origin]
            guarded = writes if x.syntax.guard else ()
            made = hash((x.syntax.text, *(values.get(n) for n in sorted({*reads, *guarded}))))
            if x.origin in kept:
                seen.setdefault(x.origin, []).append(made)
                made = hash((made, x.origin, len(seen[x.origin])))
            values |= {n: hash((made, n)) for n in writes}
            if x.opcode in ("BRA", "EXIT"):
                break
        is_forced = not x.syntax.guard and len(x.syntax.operands) <= 1
        if x.opcode == "EXIT" and is_forced:
            break
        if x.opcode == "BRA" and (is_forced or draw.random() < 0.5):
            at = listing.labels[x.text.partition("`(")[2].partition(")")[0]] // 16
    return seen


@pytest.mark.parametrize(
    ("path", "kernel"),
    [(GEMM_13, "gemm_128x64"), (KERNELS / "varied-13.0-sm_90a.cubin", "tensor")],
)
def test_after_hoists_and_overlaps(path, kernel):
    builder = builder_of(path, kernel)
    best = walked(builder, ["overlap", "hoist"] * 4)
    assert {change.lever for change in best.changes} == {"overlap", "hoist"}
    old, new = builder.baseline.listing, builder.candidate(best.changes).listing
    accesses = {at: x for (name, at), x in life_ranges(load(path)).items() if name == kernel}
    accesses = {x.origin: accesses.get(x.origin, ((), ())) for x in old.instructions}
    accesses |= {x.syntax.text: accesses[x.origin] for x in old.instructions}
    kept = {x.origin for x in new.instructions if x.origin is not None}
    for seed in range(30):
        assert trace(new, accesses, kept, seed) == trace(old, accesses, kept, seed)
    # It does see a copy that is missing.
    lacking = {key: ((), ()) if isinstance(key, str) else x for key, x in accesses.items()}
    assert any(trace(new, lacking, kept, n) != trace(old, accesses, kept, n) for n in range(30))
