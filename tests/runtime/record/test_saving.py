"""The parts of a snapshot that only large arrays reach."""

import os
import tempfile
import time
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sasspatch.runtime.record.downloads import Downloads
from sasspatch.runtime.record.outputs import outputs_in
from sasspatch.schema.recording import BLOCK_BYTES, block_places
from sasspatch.stages.recording.folder import digest_of, packed_block

ADDRESS, SIZE = 7 * BLOCK_BYTES - 64, 3 * BLOCK_BYTES + 100
NEAR_EDGES = st.builds(
    lambda block, offset: min(max(64 + block * BLOCK_BYTES + offset, 0), SIZE - 1),
    st.integers(0, 3),
    st.integers(-70, 70),
)


@settings(max_examples=40)
@given(st.sets(NEAR_EDGES, max_size=6), st.sets(NEAR_EDGES, max_size=4))
def test_outputs_span_the_changes_between_pointers(changed, pointers):
    before, after = np.zeros((2, SIZE), "B")
    after[list(changed)] = 1
    places = block_places(ADDRESS, SIZE)
    blocks = [[side[at : at + size].data for side in (before, after)] for at, size in places]
    stored = {digest_of(block): block for pair in blocks for block in pair}
    digests = [tuple(map(digest_of, pair)) for pair in blocks]
    found = outputs_in(ADDRESS, SIZE, digests, sorted(ADDRESS + x for x in pointers), stored.get)
    expected = []
    for low, high in pairwise(sorted({0, *pointers, SIZE})):
        if own := [at for at in changed if low <= at < high]:
            start, end = max(min(own) // 16 * 16, low), min(max(own) // 16 * 16 + 16, high)
            expected.append((start, end - start))
    assert list(found) == expected


class NumberedBlocks:
    """A program whose block at address N begins with N."""

    def share(self, file, size):
        self.file = file
        return 0

    def require(self, function, target, address, size):
        os.pwrite(self.file, address.to_bytes(size), target)


def test_a_block_is_not_overwritten_while_it_is_kept():
    def slowly(block):
        time.sleep(0.002)
        return int.from_bytes(block)

    with tempfile.TemporaryFile() as file:
        kept = Downloads(file).kept(NumberedBlocks(), [(n, 4) for n in range(50)], slowly)
    assert kept == list(range(50))


def test_zeros_take_little_room():
    assert len(packed_block(memoryview(bytes(BLOCK_BYTES)))) < BLOCK_BYTES / 100
