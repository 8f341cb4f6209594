"""The bits in which one cubin differs from another."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt


class Delta(NamedTuple):
    size: int
    offsets: bytes  # of uint32
    flips: bytes

    @classmethod
    def between(cls, old: bytes, new: bytes, at: int = 0, size: int | None = None) -> "Delta":
        """The two may be only the part from `at` of cubins that keep their `size`."""
        was = np.frombuffer(old[: len(new)].ljust(len(new), b"\0"), np.uint8)
        flips = was ^ np.frombuffer(new, np.uint8)
        offsets = np.flatnonzero(flips != 0)
        places = (offsets + at).astype("<u4")
        return cls(size or len(new), places.tobytes(), flips[offsets].tobytes())

    @classmethod
    def joined(cls, deltas: Sequence["Delta"]) -> "Delta":
        """One after another. Only the last may change the size."""
        _, offsets, flips = zip(*deltas, strict=True)
        return cls(deltas[-1].size, b"".join(offsets), b"".join(flips))

    @property
    def places(self) -> npt.NDArray[np.uint32]:
        return np.frombuffer(self.offsets, "<u4")

    def flip(self, data: npt.NDArray[np.uint8], shifts: npt.NDArray[np.int64] | int = 0) -> None:
        np.bitwise_xor.at(data, self.places + shifts, np.frombuffer(self.flips, np.uint8))


def with_deltas(cubin: bytes, deltas: Iterable[Delta]) -> bytes:
    """One that changes the size must stand alone."""
    if not (given := list(deltas)):
        return cubin
    whole = Delta.joined(given)
    data = np.frombuffer(cubin[: whole.size].ljust(whole.size, b"\0"), np.uint8).copy()
    whole.flip(data)
    return data.tobytes()
