"""Choosing at random where in a draft a lever is pulled."""

import random
from collections.abc import Callable
from itertools import accumulate

from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.edit.draft import Draft
from sasspatch.sass.instruction import SassInstruction
from sasspatch.tune.levers.table import LEVERS
from sasspatch.tune.sites import Sites


class Picker:
    """Instructions are named by their origin."""

    def __init__(self, draft: Draft, sites: Sites, draw: random.Random) -> None:
        self.draft, self.sites, self.draw = draft, sites, draw
        self.code, self.index = draft.listing.instructions, draft.index_of
        self.origins = {n: origin for origin, n in self.index.items()}
        self._lever = ""
        self._pools: dict[tuple[str, str], tuple[list[int], list[float]]] = {}

    def _at(self, origin: int) -> SassInstruction:
        return self.code[self.index[origin]]

    def _pick(self, pool: str, fits: Callable[[SassInstruction], object]) -> int | None:
        """In hot blocks, and there where warps stall for a reason that this lever may cure."""
        if (key := (self._lever, pool)) not in self._pools:
            heat, stalls = self.sites.heat, self.sites.stalled_by(LEVERS[self._lever].reasons)
            origins = [o for o in heat if o in self.index and fits(self._at(o))]
            # A warp is seen at the instruction after the one whose stall holds it.
            weights = (heat[o] + stalls[o] + stalls[o + WORD_BYTES] for o in origins)
            self._pools[key] = origins, list(accumulate(weights))
        origins, totals = self._pools[key]
        return self.draw.choices(origins, cum_weights=totals)[0] if origins else None

    def _around(self, origin: int, reach: int) -> tuple[int, ...]:
        here, flow = self.index[origin], self.draft.schedule.flow
        block = flow.blocks[flow.block_of[here]]
        near = range(max(block.start, here - reach), min(block.end, here + reach + 1))
        return tuple(self.origins[n] for n in near if n in self.origins)
