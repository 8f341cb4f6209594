"""Loading ahead as a lever: each loop has its own distance and kind."""

import itertools
import random
from collections.abc import Iterator

from sasspatch.edit.draft import Draft
from sasspatch.flow.loops import Loop
from sasspatch.passes.load_ahead.plan import KINDS, Distance
from sasspatch.passes.load_ahead.treat import treat
from sasspatch.schema.search import Change, LoopAhead

_SEED_TURNS = (2, 4, 8, 16)
_TURNS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # 0 leaves the loop alone
_OUTER_TURNS = (1, 2, 4)


class AheadLever:
    """A loop is named by the address of its first load in the original."""

    def __init__(self, original: Draft, grow: bool) -> None:
        program, self._grow = original.program, grow
        loads = program.loads_by_loop()
        wanted = {loop: (own, Distance(1, outer=True, grow=grow)) for loop, own in loads.items()}
        outcomes = treat(original, wanted)[1] if wanted else []
        self._loops: dict[int, Loop] = {
            program.instructions[loads[x.loop][0]].address: x.loop for x in outcomes if x.served
        }
        self._nested = {name for name, loop in self._loops.items() if program.loops.parent(loop)}

    def __bool__(self) -> bool:
        return bool(self._loops)

    def seeds(self) -> Iterator[Change]:
        """All loops alike."""
        plain = itertools.product(_SEED_TURNS, KINDS, [False])
        outer = itertools.product(_OUTER_TURNS, KINDS[:2], [True]) if self._nested else ()
        for turns, kind, is_outer in itertools.chain(plain, outer) if self else ():
            how = {"turns": turns, "kind": kind, "outer": is_outer, "grow": self._grow}
            each = (LoopAhead.model_validate({"loop": loop, **how}) for loop in self._loops)
            yield Change(lever="ahead", ahead=tuple(each))

    def propose(self, draw: random.Random) -> Change:
        loop = draw.choice(list(self._loops))
        is_outer = loop in self._nested and draw.random() < 0.3
        turns, kind = draw.choice(_OUTER_TURNS if is_outer else _TURNS), draw.choice(KINDS)
        one = LoopAhead(loop=loop, turns=turns, kind=kind, outer=is_outer, grow=self._grow)
        return Change(lever="ahead", ahead=(one,))
