"""The proof that an inserted load or prefetch reads only what its thread will read anyway.

The original says what it will load in a later turn, and on what conditions (future.py). The new
code is run on terms, and must come to the same address and descriptor under a guard that includes
every one of those conditions. Where the guard also says which way a branch goes, the two need agree
only for that way. Nothing is taken from whatever wrote that code.

Not proved here: that the new code leaves all live registers alone, on which this rests.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sasspatch.flow.loops import Loop
from sasspatch.flow.meaning import NotFollowedError
from sasspatch.flow.terms import Sum, conjuncts, extended, given
from sasspatch.flow.turn import GlobalAccess, Turn
from sasspatch.sass.instruction import Syntax
from sasspatch.sass.roles import names
from sasspatch.sass.units import is_plain_load, is_prefetch, is_scout
from sasspatch.verify.future import MOST_TURNS, Conditions, Future, future_of
from sasspatch.verify.pairing import Pairing
from sasspatch.verify.quiet import UnsuitableError

SIZES = names("U8 S8 U16 S16 64 128")


class ScoutProof:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._before, self._after = pairing.baseline.program, pairing.program
        self._analyses: dict[int, tuple[Future, Turn]] = {}
        self._accesses: dict[tuple[int, int, int, Conditions], dict[Sum, list[int]]] = {}

    def why_not(self, index: int, only: tuple[int, int] | None = None) -> str | None:
        """None if it is proved. `only` is the one load, by rank, and distance that will do."""
        new = self._after.loops.all
        if not (own := self._after.loop_of(index)):
            return "it is in no loop"
        if not self._has_same_loops:
            return "the loops are not what they were"
        reasons = []
        for root in (own, self._after.loops.parent(own))[: 1 if only else 2]:
            try:
                if root and self._is_promised(index, new.index(own), new.index(root), only):
                    return None
            except (UnsuitableError, NotFollowedError) as error:
                reasons.append(f"its loop cannot be read ahead: {error}")
            else:
                reasons.append("nothing shows that a later turn is certain to load the same")
        return reasons[0]

    @cached_property
    def _has_same_loops(self) -> bool:
        is_as_many = len(self._before.loops.all) == len(self._after.loops.all)
        return is_as_many and self._pairing.has_same_flow()

    def _is_promised(self, index: int, own: int, root: int, only: tuple[int, int] | None) -> bool:
        if root not in self._analyses:
            future = future_of(self._before, self._before.loops.all[root])
            turn = Turn(self._after, self._after.loops.all[root], future.is_steady)
            self._analyses[root] = future, turn
        future, turn = self._analyses[root]
        syntax, guard = self._after.instructions[index].syntax, conjuncts(turn.guard(index))
        access = _with_early_values(turn.access(index), guard)
        ways = frozenset(
            fact
            for arms in future.turn.forks.values()
            for _, facts in arms
            for fact in facts & guard
        )
        access = access._replace(address=given(access.address, ways))
        candidates = self._candidates(future, own, root, access.address, ways)
        for rank, turns in [only] if only else candidates:
            if _may_stand_for(syntax, self._before.instructions[rank].syntax, future):
                with suppress(UnsuitableError):
                    promised, conditions = future.promise(rank, turns)
                    promised = promised._replace(address=given(promised.address, ways))
                    compared = slice(1 if is_prefetch(syntax) else None)
                    if promised[compared] == access[compared] and conditions <= guard:
                        return True
        return False

    def _candidates(
        self, future: Future, own: int, root: int, address: Sum, ways: Conditions
    ) -> Iterator[tuple[int, int]]:
        loop = self._before.loops.all[own]
        for turns in future.distances | dict.fromkeys(range(1, MOST_TURNS + 1)):
            if (key := (own, root, turns, ways)) not in self._accesses:
                self._accesses[key] = _loads_by_address(future, loop, turns, ways)
            yield from ((rank, turns) for rank in self._accesses[key].get(address, ()))


def loads_of(future: Future, loop: Loop) -> list[int]:
    """Without those of the loops inside it."""
    program = future.program
    own = (index for index in program.body(loop) if program.loop_of(index) == loop)
    return [index for index in own if is_plain_load(program.instructions[index].syntax)]


def _loads_by_address(
    future: Future, loop: Loop, turns: int, ways: Conditions
) -> dict[Sum, list[int]]:
    found: dict[Sum, list[int]] = {}
    for index in loads_of(future, loop):
        with suppress(UnsuitableError):
            address = given(future.later_access(index, turns).address, ways)
            found.setdefault(address, []).append(index)
    return found


def _with_early_values(access: GlobalAccess, guard: Conditions) -> GlobalAccess:
    """An index that was loaded under part of this guard has been loaded."""
    if any(variable.kind == "load" for variable in access.address.variables):
        return access._replace(address=given(access.address, guard, _is_loaded))
    return access


def _is_loaded(value: Sum) -> bool:
    atom = extended(value).atom
    return atom is not None and atom.kind == "load"


def _may_stand_for(new: Syntax, load: Syntax, future: Future) -> bool:
    if is_prefetch(new):
        return True
    if not is_scout(new):
        return new.modifiers == load.modifiers and future.is_steady(load)
    is_no_wider = SIZES.intersection(new.modifiers) in ({"U8"}, SIZES.intersection(load.modifiers))
    return is_no_wider and set(new.modifiers) - SIZES <= set(load.modifiers)
