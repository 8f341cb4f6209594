"""Taking the GPU's memory out of a program, through pages that it shares with us.

A socket would be the slowest part of a recording, which may read a hundred gigabytes.
"""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from typing import IO

from sasspatch.runtime.record.remote import Remote
from sasspatch.schema.recording import BLOCK_BYTES

_SLOTS = 8


class Downloads:
    """For one launch at a time. A program goes on using the first `file` that it was given."""

    def __init__(self, file: IO[bytes]) -> None:
        # In a hole of the file, a full disk would kill the program.
        os.posix_fallocate(file.fileno(), 0, _SLOTS * BLOCK_BYTES)
        self._file, self._shared = file, memoryview(mmap.mmap(file.fileno(), 0))

    def kept(
        self, remote: Remote, blocks: Iterable[tuple[int, int]], keep: Callable[[memoryview], str]
    ) -> list[str]:
        """What `keep` makes of each block, given as address and size, while the next ones come."""
        theirs = remote.share(self._file.fileno(), len(self._shared))
        done: list[str] = []
        keeping: deque[Future[str]] = deque()
        with ThreadPoolExecutor(_SLOTS) as threads:
            slots = cycle(range(0, len(self._shared), BLOCK_BYTES))
            for (address, size), slot in zip(blocks, slots, strict=False):
                if len(keeping) == _SLOTS:
                    done.append(keeping.popleft().result())
                remote.require("cuMemcpyDtoH_v2", theirs + slot, address, size)
                keeping.append(threads.submit(keep, self._shared[slot : slot + size]))
        return [*done, *(each.result() for each in keeping)]
