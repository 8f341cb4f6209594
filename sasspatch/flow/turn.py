"""One turn of a loop, run on terms: what each register holds, and what decides the way taken.

Lattice: for each register a term over the values at the loop's head, or else no term. The blocks
are taken once each, in order, so there is no fixed point.

Transfer, forwards: see meaning.py. A guard, or the two sides of a branch, give a `select`. At the
head of an inner loop, whatever that loop writes becomes a new variable. It stands for the current
inner turn inside that loop, and for the last one after it.

Not proved: that an inner loop ends, which C++ lets a compiler assume too.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from sasspatch.flow import terms
from sasspatch.flow.loops import Loop
from sasspatch.flow.masks import PREDICATES, members
from sasspatch.flow.meaning import NOT_FOLLOWED, NotFollowedError, Reader, is_followed, results
from sasspatch.flow.program import Program
from sasspatch.flow.terms import TRUE, ZERO, Atom, Condition, Sum, Value, negation, word
from sasspatch.sass import units
from sasspatch.sass.effects import effects, hidden_descriptor
from sasspatch.sass.instruction import Syntax
from sasspatch.sass.operands import Label, MemoryRef, Register

LOADED = "loaded data"
_BRANCHING = "the way that a branch went"
DEEPEST, _LONGEST, _HIGHEST_DEGREE = 60, 32, 4

Held = Value | str  # or why it has no term
State = dict[int, Held]  # a register that is missing is as it was at the head


class GlobalAccess(NamedTuple):
    address: Sum
    descriptor: Sum  # zero before sm_80


@lru_cache(maxsize=1 << 12)
def head(loop: int, register: int) -> Value:
    """A loop is named by its place among the kernel's, which new code does not change."""
    if PREDICATES >> register & 1:
        return Condition("head", loop, register)
    return word(Atom("head", loop, register))


@cache
def unknown(why: str) -> Condition:
    return Condition("unknown", why)


def called_code(program: Program, loop: Loop) -> list[int]:
    """The instructions of the functions that a loop may call."""
    flow = program.flow
    callees = {callee for number in loop.blocks for callee in flow.blocks[number].callees}
    blocks = {n for callee in callees for n in flow.reachable(callee, through_calls=True)}
    return [n for b in sorted(blocks) for n in range(flow.blocks[b].start, flow.blocks[b].end)]


class Turn:
    """`is_steady` says whether a load gives the same value whenever in the loop it is made."""

    def __init__(self, program: Program, loop: Loop, is_steady: Callable[[Syntax], bool]) -> None:
        self.program, self.loop, self._is_steady = program, loop, is_steady
        self._numbers = {each.header: n for n, each in enumerate(program.loops.all)}
        self.dominators = next(x for x in program.dominators.values() if loop.header in x.rank)
        self.rank = self.dominators.rank
        self.order = sorted(loop.blocks, key=self.rank.__getitem__)
        self._entering: dict[int, State] = {}  # an inner loop, by its first block
        self._starts: dict[int, State] = {}
        self._ends: dict[int, State] = {}
        self._writes: dict[int, State] = {}
        for number in self.order:
            self._run(number)

    def number(self, loop: Loop) -> int:
        return self._numbers[loop.header]

    def before(self, index: int) -> Callable[[int], Value]:
        """What registers hold there. It raises NotFollowedError for one that has no term."""
        return self._reading(self._state_before(index))

    def entering(self, inner: Loop, register: int) -> Value:
        return self._reading(self._entering[inner.header])(register)

    def next_value(self, loop: Loop, register: int) -> Value:
        """What a register holds when this loop, or one inside it, goes round."""
        before = self.program.flow.blocks[loop.header].predecessors
        found = {self._reading(self._ends[n])(register) for n in before if n in loop.blocks}
        if len(found) > 1:
            raise NotFollowedError(_BRANCHING)
        return found.pop()

    def access(self, index: int) -> GlobalAccess:
        return self._access(index, Reader(self.before(index)))

    def guard(self, index: int) -> Condition:
        return self._guard(index, self._state_before(index))

    def taken(self, block: int) -> Condition:
        """When the branch or exit that ends a block is taken."""
        syntax = self.program.instructions[self.program.flow.blocks[block].end - 1].syntax
        tests = [x for x in syntax.typed if not isinstance(x, Label)]
        if syntax.opcode not in ("BRA", "CALL", "EXIT") or set(syntax.modifiers) - {"REL", "NOINC"}:
            return unknown(_BRANCHING)
        try:
            read = Reader(self._reading(self._ends[block]))
            return terms.conjunction(map(read.condition, (syntax.predicate, *tests)))
        except NotFollowedError as error:
            return unknown(str(error))

    @cached_property
    def forks(self) -> dict[int, list[tuple[int, frozenset[Condition]]]]:
        """By the block that branches: two arms that have no other way in, and when each is run."""
        blocks, found = self.program.flow.blocks, {}
        for number in self.order:
            arms = [n for n in blocks[number].successors if n in self.loop.blocks]
            if len(arms) == 2 and all(list(blocks[n].predecessors) == [number] for n in arms):
                sides = (taken := self.taken(number)), negation(taken)
                found[number] = list(zip(arms, map(terms.conjuncts, sides), strict=True))
        return found

    def _state_before(self, index: int) -> State:
        number = self.program.flow.block_of[index]
        state = self._starts[number].copy()
        for earlier in range(self.program.flow.blocks[number].start, index):
            state.update(self._writes[earlier])
        return state

    def _guard(self, index: int, state: State) -> Condition:
        try:
            guard = self.program.instructions[index].syntax.predicate
            return Reader(self._reading(state)).condition(guard) if guard else TRUE
        except NotFollowedError as error:
            return unknown(str(error))

    def _reading(self, state: State) -> Callable[[int], Value]:
        return lambda register: _term(self._held(state, register))

    def _held(self, state: State, register: int) -> Held:
        return state[register] if register in state else head(self.number(self.loop), register)

    def _run(self, number: int) -> None:
        program, block = self.program, self.program.flow.blocks[number]
        state = {} if number == self.loop.header else self._joined(number)
        if number != self.loop.header and number in self._numbers:
            self._entering[number] = state.copy()
            inner = program.loops.all[self._numbers[number]]
            for register in members(
                self._written([*program.body(inner), *called_code(program, inner)])
            ):
                state[register] = head(self._numbers[number], register)
        self._starts[number] = state.copy()
        # What guarded instructions have written is plain to others under the same guard.
        guarded: dict[Condition, State] = {}
        for index in block.indices:
            if not program.masks[index].writes:
                self._writes[index] = {}
                continue
            guard = self._guard(index, state)
            plain = guarded.get(guard, {})
            made = self._executed(index, state | plain if plain else state)
            for each in guarded.values():
                for register in made.keys() & each.keys():
                    del each[register]
            if guard != TRUE:
                if guard.kind != "unknown":
                    guarded.setdefault(guard, {}).update(made)
                made = {
                    n: _chosen(guard, x, self._held(state, n), (index, n)) for n, x in made.items()
                }
            self._writes[index] = made
            state.update(made)
        if block.callees:
            called = called_code(program, Loop(number, frozenset((number,))))
            state.update(dict.fromkeys(members(self._written(called)), "a call"))
        self._ends[number] = state

    def _written(self, indices: Sequence[int]) -> int:
        return reduce(or_, (self.program.masks[index].writes for index in indices), 0)

    def _joined(self, number: int) -> State:
        flow = self.program.flow
        before = [n for n in flow.blocks[number].predecessors if n in self.rank]
        earlier = [n for n in before if n in self._ends]
        if any(not self.dominators.dominates(number, n) for n in before if n not in earlier):
            raise NotFollowedError("a cycle with two ways in")
        if len(earlier) == 1:
            return self._ends[earlier[0]].copy()
        fork = self.dominators.immediate[number]
        sides = list(self._sides(fork, number, earlier))
        condition = (
            self.taken(fork) if len(sides) == 2 and sum(map(len, sides)) == len(earlier) else None
        )
        state: State = {}
        for register in set().union(*(self._ends[n] for n in earlier)):
            held = {n: self._held(self._ends[n], register) for n in earlier}
            if len(set(held.values())) == 1:
                state[register] = held[earlier[0]]
            elif condition is None:
                state[register] = _BRANCHING
            else:
                arms = ({held[n] for n in side} for side in sides)
                a, b = (arm.pop() if len(arm) == 1 else _BRANCHING for arm in arms)
                state[register] = _chosen(condition, a, b, ("block", number, register))
        return state

    def _sides(self, fork: int, join: int, earlier: list[int]) -> Iterator[list[int]]:
        """The blocks by which the join is reached if the fork is taken, and if it is not."""
        blocks = self.program.flow.blocks
        for side in blocks[fork].successors:
            ways_in = [
                n
                for n in blocks[side].predecessors
                if self.rank.get(n, -1) in range(self.rank[side])
            ]
            if side == join:
                yield [fork]
            elif ways_in == [fork]:
                yield [n for n in earlier if self.dominators.dominates(side, n)]

    def _executed(self, index: int, state: State) -> State:
        """What an instruction writes, if it runs."""
        syntax, masks = self.program.instructions[index].syntax, self.program.masks[index]
        read, why = Reader(self._reading(state)), NOT_FOLLOWED
        found: dict[int, Value] = {}
        try:
            if syntax.opcode == "LDG" and self._is_steady(syntax):
                found = self._loaded(index, read)
            elif is_followed(syntax.opcode):
                found = _results(
                    syntax, *(self._held(state, n) for n in sorted(effects(syntax).reads))
                )
            elif units.order(syntax) or any(_is_data(state.get(n)) for n in members(masks.reads)):
                why = LOADED
        except NotFollowedError as error:
            why = LOADED if syntax.opcode == "LDG" else str(error)
        return {n: bounded(found.get(n, why)) for n in members(masks.writes)}

    def _loaded(self, index: int, read: Reader) -> dict[int, Value]:
        syntax = self.program.instructions[index].syntax
        if len(syntax.operands) != 2 or not isinstance(syntax.typed[0], Register):
            raise NotFollowedError(LOADED)
        access, modifiers = self._access(index, read), ".".join(syntax.modifiers)
        lanes = enumerate(members(self.program.masks[index].writes))
        return {n: word(Atom("load", modifiers, lane, *access)) for lane, n in lanes}

    def _access(self, index: int, read: Reader) -> GlobalAccess:
        x = self.program.instructions[index]
        place = x.syntax.typed[-1]
        if not isinstance(place, MemoryRef) or "E" not in x.syntax.modifiers:
            raise NotFollowedError(NOT_FOLLOWED)
        if place.descriptor:
            return GlobalAccess(read.address(place), read.wide(place.descriptor))
        hidden = hidden_descriptor(x, self.program.listing.arch)
        return GlobalAccess(read.address(place), read.pair_at(hidden[0]) if hidden else ZERO)


@lru_cache(maxsize=1 << 14)
def _results(syntax: Syntax, *operands: Held) -> dict[int, Value]:
    """Remembered, since a loop is run again once it has new code."""
    held = dict(zip(sorted(effects(syntax).reads), operands, strict=True))
    return results(syntax, Reader(lambda register: _term(held.get(register, NOT_FOLLOWED))))


def _term(held: Held) -> Value:
    if isinstance(held, str):
        raise NotFollowedError(held)
    return held


def _is_data(held: Held | None) -> bool:
    if held is None or isinstance(held, str):
        return held == LOADED
    return any(variable.kind == "load" for variable in held.variables)


def bounded(held: Held) -> Held:
    """A term that is too large to work with counts as none."""
    if isinstance(held, str):
        return held
    is_long = isinstance(held, Sum) and (
        len(held.terms) > _LONGEST or any(len(m) > _HIGHEST_DEGREE for m in held.terms)
    )
    return (LOADED if _is_data(held) else NOT_FOLLOWED) if is_long or held.depth > DEEPEST else held


def _chosen(condition: Condition, a: Held, b: Held, place: tuple[object, ...]) -> Held:
    """`place` keeps an arm that has no term apart from every other."""
    if condition.kind == "unknown":
        return str(condition.args[0])
    if isinstance(a, str) and isinstance(b, str):
        return a
    if isinstance(a, Condition) or isinstance(b, Condition):
        if (
            isinstance(a, Condition)
            and isinstance(b, Condition)
            and "carry" not in (a.kind, b.kind)
        ):
            return bounded(a if condition == TRUE else _either(condition, a, b))
        return next((x for x in (a, b) if isinstance(x, str)), _BRANCHING)
    a, b = (word(Atom("unknown", x, *place)) if isinstance(x, str) else x for x in (a, b))
    return bounded(terms.select(condition, a, b))


def _either(condition: Condition, a: Condition, b: Condition) -> Condition:
    cases = terms.conjunction((condition, a)), terms.conjunction((negation(condition), b))
    return negation(terms.conjunction(map(negation, cases)))
