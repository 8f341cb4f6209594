"""Outputs: from the first changed byte to the last, between one pointer and the next."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import numpy.typing as npt

from sasspatch.schema.recording import block_places

_ALIGNMENT = 16  # so that they hold whole elements, of whatever type


def outputs_in(
    address: int,
    size: int,
    digests: Sequence[tuple[str, str]],
    pointers: Sequence[int],
    read: Callable[[str], bytes],
) -> Iterator[tuple[int, int]]:
    """Offsets and sizes. `digests` are of each block before and after, and few need be read."""
    starts = [start for start, _ in block_places(address, size)]

    @lru_cache(maxsize=2)
    def differences(block: int) -> npt.NDArray[np.bool_]:
        old, new = (np.frombuffer(read(digest), "B") for digest in digests[block])
        return np.asarray(old != new)

    def changed_parts(blocks: range, low: int, high: int) -> Iterator[tuple[int, int]]:
        for block in (block for block in blocks if len(set(digests[block])) > 1):
            first = max(low, starts[block])
            if (part := differences(block)[first - starts[block] : high - starts[block]]).any():
                yield first + int(part.argmax()), first + len(part) - int(part[::-1].argmax())

    inside = (at - address for at in pointers if 0 < at - address < size)
    for low, high in pairwise([0, *inside, size]):
        blocks = range(bisect_right(starts, low) - 1, bisect_left(starts, high))
        if front := next(changed_parts(blocks, low, high), None):
            first, end = front[0], next(changed_parts(blocks[::-1], low, high))[1]
            start = max(first - first % _ALIGNMENT, low)
            yield start, min(end + -end % _ALIGNMENT, high) - start
