"""Several variants of one kernel in one cubin, quickly enough to make one for each flight."""

from collections.abc import Sequence

import numpy as np

from sasspatch.binary.cubin import Cubin, CubinKernel
from sasspatch.binary.delta import Delta
from sasspatch.binary.nvinfo import attributes
from sasspatch.binary.slim import NAME_SYMBOLS, copy_names

_SHARED, _CODE, _ATTRIBUTES = -1, 0, 1
_PREFIXES = (".text.", ".nv.info.")


class KernelCopies:
    """A variant is a delta from `base`, in the kernel's code and in its attributes' values."""

    def __init__(self, base: Cubin, kernel: CubinKernel, copies: Cubin) -> None:
        """`copies` is `slim.repeated` of the other two."""
        self.names = copy_names(kernel.name, sum(each.is_entry for each in copies.kernels))
        self.base, self._copies = base.data, np.frombuffer(copies.data, np.uint8)
        code, info = own = [base.elf.by_name[prefix + kernel.name] for prefix in _PREFIXES]
        self._parts = np.full(len(base.data), _SHARED, np.int8)
        self._parts[code.offset : code.offset + code.size] = _CODE
        for each in attributes(base.elf.contents(info)):
            if each.words and each.kind not in NAME_SYMBOLS:  # each copy has its own symbols
                self._parts[info.offset + each.offset :][: len(each.payload)] = _ATTRIBUTES
        offsets = [[copies.elf.by_name[x + name].offset for x in _PREFIXES] for name in self.names]
        self._shifts = np.array(offsets) - [section.offset for section in own]

    def takes(self, variant: Delta) -> bool:
        return variant.size == len(self.base) and _SHARED not in self._parts[variant.places]

    def filled(self, variants: Sequence[Delta]) -> bytes:
        """With these, which it takes, under the first of `names`."""
        data = self._copies.copy()
        for variant, shifts in zip(variants, self._shifts, strict=False):
            variant.flip(data, shifts[self._parts[variant.places]])
        return data.tobytes()
