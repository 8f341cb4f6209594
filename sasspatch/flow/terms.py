"""Symbolic values: polynomials modulo 2**64 over atoms, and conditions on them.

A 32-bit word is held as 2**32 times its value. Words then wrap as they should, and a carry is a
plain difference that cancels when two halves are put together, whichever instructions made them.

Equal terms have equal values. Terms that differ may have equal values too.
"""

import marshal
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar, cast

WORD = 1 << 32
_RING = 1 << 64
_NO_REFERENCES = 2  # the last version of marshal in which equal values give equal bytes
_EXTENSIONS = ("unsigned", "signed")
_VARIABLES = ("head", "load", "unknown")


class Term:
    """Compared by a digest, since a term that shares its parts is exponentially long as a tree."""

    __slots__ = ("depth", "key", "variables")

    def __init__(self, description: list[Any], parts: list["Term"]) -> None:
        self.key = blake2b(marshal.dumps(description, _NO_REFERENCES), digest_size=16).digest()
        self.depth = 0
        self.variables: frozenset[Node] = frozenset()
        for part in parts:
            self.depth = max(self.depth, part.depth)
            self.variables |= part.variables

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __lt__(self, other: "Term") -> bool:
        return self.key < other.key


class Node(Term):
    __slots__ = ("args", "kind")

    def __init__(self, kind: str, *args: Any) -> None:
        described = [kind, *([x.key] if isinstance(x, Term) else x for x in args)]
        super().__init__(described, [x for x in args if isinstance(x, Term)])
        self.kind, self.args = kind, args
        self.depth += 1
        if kind in _VARIABLES:
            self.variables |= {self}

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(map(str, self.args))})"


class Atom(Node):
    """A word, extended with zeros unless its kind is `signed`.

    head(loop, register)         what a register holds at the start of a turn
    constant(bank, offset)       and special(name), which never change
    unsigned(word), signed(word)
    select(condition, word, word)
    upper(is_signed, word, word, addend)   of a wide product
    operation(template, *args)   an instruction that is copied and not interpreted
    load(modifiers, lane, address, descriptor)   from memory that the loop cannot change
    unknown(why, *place)
    """


class Condition(Node):
    """less(is_signed, is_wide, a, b), equal(is_wide, a, b), not(c), all(*c), head and unknown.

    carry(word, part) is what a predicate holds between the halves of an addition.
    """


Monomial = tuple[Atom, ...]


class Sum(Term):
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        self.terms = _normal(list(terms))
        described = [([atom.key for atom in m], c) for m, c in self.terms.items()]
        super().__init__(described, [atom for monomial in self.terms for atom in monomial])

    def __add__(self, other: "Sum") -> "Sum":
        return Sum([*self.terms.items(), *other.terms.items()]) if other.terms else self

    def __sub__(self, other: "Sum") -> "Sum":
        return Sum([*self.terms.items(), *((m, -c) for m, c in other.terms.items())])

    def __neg__(self) -> "Sum":
        return self * -1

    def __mul__(self, other: "Sum | int") -> "Sum":
        factors = {(): other} if isinstance(other, int) else other.terms
        return Sum(
            (tuple(sorted(m + n)), c * d) for m, c in self.terms.items() for n, d in factors.items()
        )

    def __repr__(self) -> str:
        terms = ("*".join([hex(c), *map(repr, m)]) for m, c in self.terms.items())
        return " + ".join(terms) or "0"

    @property
    def number(self) -> int | None:
        """Its value with a sign, if it is constant."""
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def atom(self) -> Atom | None:
        """The atom, if it is one and nothing more."""
        return next(
            (m[0] for m, c in self.terms.items() if (len(self.terms), len(m), c) == (1, 1, 1)), None
        )

    @property
    def has_whole_words(self) -> bool:
        """Whether it is a word by its coefficients alone."""
        return not any(c % WORD for c in self.terms.values())


def as_signed(value: int, modulus: int = WORD) -> int:
    return (value + modulus // 2) % modulus - modulus // 2


def _normal(pending: list[tuple[Monomial, int]]) -> dict[Monomial, int]:
    """In a multiple of 2**32 only the low half of a factor matters, so extensions are undone."""
    merged: dict[Monomial, int] = {}
    while pending:
        for monomial, coefficient in pending:
            merged[monomial] = as_signed(merged.get(monomial, 0) + coefficient, _RING)
        pending = []
        for monomial, coefficient in merged.items():
            if upper := coefficient - as_signed(coefficient) >> 32:
                for n, atom in enumerate(monomial):
                    if atom.kind in _EXTENSIONS:
                        merged[monomial], rest = (
                            as_signed(coefficient),
                            monomial[:n] + monomial[n + 1 :],
                        )
                        inner = atom.args[0].terms.items()
                        pending += [
                            (tuple(sorted(rest + m)), as_signed(upper) * c) for m, c in inner
                        ]
                        break
    return {monomial: merged[monomial] for monomial in sorted(merged) if merged[monomial]}


ZERO = Sum()
TRUE = Condition("all")
FALSE = Condition("not", TRUE)


@lru_cache(maxsize=1 << 10)
def number(value: int) -> Sum:
    return Sum([((), value)])


@lru_cache(maxsize=1 << 12)
def word(value: Atom | int) -> Sum:
    return Sum([((value,), WORD)]) if isinstance(value, Atom) else number(value * WORD)


@lru_cache(maxsize=1 << 12)
def extended(x: Sum, *, is_signed: bool = False) -> Sum:
    """The value of a word."""
    if x.number is not None:
        return number(x.number >> 32 if is_signed else (x.number >> 32) % WORD)
    (monomial, coefficient), *others = x.terms.items()
    if not (is_signed or others) and (len(monomial), coefficient) == (1, WORD):
        return Sum([(monomial, 1)])
    return Sum([((Atom(_EXTENSIONS[is_signed], x),), 1)])


def word_of(atom: Atom) -> Sum:
    return cast(Sum, atom.args[0]) if atom.kind in _EXTENSIONS else word(atom)


def low(x: Sum) -> Sum:
    return x * WORD


def high(x: Sum) -> Sum:
    return x - extended(low(x))


def pair(lower: Sum, upper: Sum) -> Sum:
    return extended(lower) + upper


def product(a: Sum, b: Sum) -> Sum:
    """Of two words. A carry stays outside the extension, where it can cancel."""
    a, b = sorted((a, b), key=lambda x: (x.has_whole_words, x.number is not None, x.key))
    return a * extended(b, is_signed=b.number is not None)


def select(condition: Condition, a: Sum, b: Sum) -> Sum:
    if condition.kind == "not":
        return select(condition.args[0], b, a)
    return a if condition == TRUE or a == b else word(Atom("select", condition, a, b))


def negation(condition: Condition) -> Condition:
    return (
        cast(Condition, condition.args[0])
        if condition.kind == "not"
        else Condition("not", condition)
    )


def conjuncts(condition: Condition) -> frozenset[Condition]:
    return frozenset(condition.args if condition.kind == "all" else (condition,))


def conjunction(conditions: Iterable[Condition]) -> Condition:
    found = sorted({part for condition in conditions for part in conjuncts(condition)})
    return FALSE if FALSE in found else found[0] if len(found) == 1 else Condition("all", *found)


Value = Sum | Condition
SomeValue = TypeVar("SomeValue", bound=Value)


class Substitution:
    """Rebuilds terms with a word or a condition in place of each node that `new` has one for."""

    def __init__(self, new: Callable[[Node], Value | None] | Mapping[Node, Value]) -> None:
        self._new = new.get if isinstance(new, Mapping) else new
        self._done: dict[Term, Any] = {}

    def __call__(self, term: SomeValue) -> SomeValue:
        return cast(SomeValue, self._rebuilt(term))

    def _rebuilt(self, term: Any) -> Any:
        if not isinstance(term, Term):
            return term
        if term not in self._done:
            self._done[term] = self._sum(term) if isinstance(term, Sum) else self._node(term)
        return self._done[term]

    def _sum(self, term: Sum) -> Sum:
        terms: list[tuple[Monomial, int]] = []
        for monomial, coefficient in term.terms.items():
            factors = [self._rebuilt(atom) for atom in monomial]
            part = factors[0] if factors else number(1)
            for factor in factors[1:]:
                part *= factor
            terms += [(m, c * coefficient) for m, c in part.terms.items()]
        return Sum(terms)

    def _node(self, node: Any) -> Value:
        if (new := self._new(node)) is not None:
            return extended(new) if isinstance(new, Sum) else new
        args = [self._rebuilt(arg) for arg in node.args]
        if node.kind in _EXTENSIONS:
            return extended(args[0], is_signed=node.kind == "signed")
        if node.kind == "select":
            return extended(select(*args))
        if node.kind == "not":
            return negation(args[0])
        if node.kind == "all":
            return conjunction(args)
        if isinstance(node, Condition):
            return Condition(node.kind, *args)
        return Sum([((Atom(node.kind, *args),), 1)])


def given(
    value: Sum, facts: frozenset[Condition], takes: Callable[[Sum], bool] = lambda _: True
) -> Sum:
    """Equal to `value` wherever the facts hold, and without each `select` that they decide.

    A `select` stays unless `takes` holds for the arm that they choose.
    """

    def decided(node: Node) -> Sum | None:
        if node.kind == "select":
            condition, *arms = node.args
            for side, arm in zip((condition, negation(condition)), arms, strict=True):
                if conjuncts(side) <= facts and takes(arm):
                    return settle(cast(Sum, arm))
        return None

    settle = Substitution(decided)
    return settle(value) if facts else value
