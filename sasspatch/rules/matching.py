"""Finding the instructions that a matcher describes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from sasspatch.errors import RefusedError
from sasspatch.flow.loops import Loop
from sasspatch.flow.program import Program
from sasspatch.rules.atoms import Atom, atoms
from sasspatch.rules.nearby import Finder, Test, Tries, window
from sasspatch.sass.effects import effects
from sasspatch.schema.matcher import Matcher, Neighbour
from sasspatch.schema.text_patterns import Captures, match_operands, match_text


class Match(NamedTuple):
    at: int  # the instruction's index
    captures: Captures
    producer: int | None = None  # the definition that satisfied `reads-from`


# A clause yields every way in which it holds, so that a later one can reject some captures.
Clause = Callable[[Match], Iterable[Match]]


def find_matches(program: Program, matcher: Matcher) -> tuple[list[Match], dict[str, int]]:
    """The matches in address order, and how many instructions each clause left standing."""
    candidates = [Match(index, {}) for index in range(len(program.instructions))]
    survivors: dict[str, int] = {}
    for key, clause in _Compiler(program, matcher).clauses(matcher):
        candidates = [result for candidate in candidates for result in clause(candidate)]
        survivors[key] = len({candidate.at for candidate in candidates})
    best: dict[int, Match] = {}
    for match in candidates:
        if match.at not in best or _distance(match) < _distance(best[match.at]):
            best[match.at] = match
    return list(best.values()), survivors


def compile_matcher(program: Program, matcher: Matcher) -> Clause:
    return _Compiler(program, matcher).whole(matcher)


def holds(results: Iterable[Match]) -> bool:
    return any(True for _ in results)


def _distance(match: Match) -> tuple[bool, int]:
    """The nearest producer before comes first, then the latest in the loop's previous pass."""
    return (False, 0) if match.producer is None else (match.producer >= match.at, -match.producer)


def _every(clauses: Sequence[Clause], match: Match) -> Iterable[Match]:
    results = [match]
    for clause in clauses:
        if not (results := [result for each in results for result in clause(each)]):
            break
    return results


def _only(names: Iterable[str], captures: Captures) -> Captures:
    return {name: captures[name] for name in names if name in captures}


def _first_of_each(ways: Iterable[Captures], names: Collection[str]) -> list[Captures]:
    """One way for each value of the captures that matter."""
    first: dict[tuple[str | None, ...], Captures] = {}
    for way in ways if names else islice(ways, 1):
        first.setdefault(tuple(map(way.get, names)), way)
    return list(first.values())


class _Compiler:
    def __init__(self, program: Program, root: Matcher) -> None:
        self.program = program
        self.code = program.instructions
        self.tries = Tries(program)
        self.mentions = Counter(root.captures())
        self.shared = [name for name, count in self.mentions.items() if count > 1]

    def whole(self, matcher: Matcher) -> Clause:
        return partial(_every, [clause for _, clause in self.clauses(matcher)])

    def clauses(self, m: Matcher) -> Iterator[tuple[str, Clause]]:
        """Cheap clauses come first, and `not` last so that it sees every capture."""
        if m.kernel:
            fits = m.takes_kernel(self.program.listing.name)
            yield "kernel", lambda match: [match] if fits else []
        for key, atom in atoms(m):
            yield key, partial(self._atom, atom)
        if isinstance(m.guard, str):
            yield "guard", partial(self._guard, m.guard.removeprefix("@"))
        if m.operands is not None:
            yield "operands", partial(self._operands, m.operands)
        if m.follows:
            yield "follows", self._neighbour(m.follows, -1)
        if m.precedes:
            yield "precedes", self._neighbour(m.precedes, 1)
        if m.in_loop is not None:
            yield "in-loop", self._in_loop(m.in_loop)
        if m.reads_from:
            yield "reads-from", self._reads_from(m.reads_from)
        for number, part in enumerate(m.all or ()):
            yield from ((f"all[{number}].{key}", clause) for key, clause in self.clauses(part))
        if m.any:
            options = [self.whole(part) for part in m.any]
            yield "any", lambda match: self._distinct(r for each in options for r in each(match))
        if m.not_:
            forbidden = self.whole(m.not_)
            yield "not", lambda match: [] if holds(forbidden(match)) else [match]

    def _atom(self, atom: Atom, match: Match) -> Iterable[Match]:
        return (match,) if atom(self.code[match.at]) else ()

    def _guard(self, pattern: str, match: Match) -> Iterable[Match]:
        # No guard is PT to a name or a capture, but a wildcard such as P? asks for a real one.
        guard = self.code[match.at].syntax.guard or ("" if set(pattern) & set("*?") else "PT")
        captures = match_text(pattern, guard, match.captures) if guard else None
        return () if captures is None else (match._replace(captures=captures),)

    def _operands(self, patterns: Sequence[str], match: Match) -> Iterable[Match]:
        ways = match_operands(patterns, self.code[match.at].syntax.operands, match.captures)
        return self._distinct(match._replace(captures=captures) for captures in ways)

    def _distinct(self, matches: Iterable[Match]) -> Iterable[Match]:
        """Ways that no other clause can tell apart would only multiply, and the first one wins."""
        first: dict[tuple[object, ...], Match] = {}
        for match in matches:
            first.setdefault((match.producer, *map(match.captures.get, self.shared)), match)
        if self.shared and len(first) > 1:
            self.tries.spend(len(first))
        return first.values()

    def _names(self, matcher: Matcher) -> tuple[list[str], list[str]]:
        """The captures that an inner matcher mentions, and those of them that others do too."""
        own = Counter(matcher.captures())
        return list(own), [name for name, count in own.items() if self.mentions[name] > count]

    def _elsewhere(self, matcher: Matcher) -> Test:
        """Tests another instruction than the candidate. Many candidates ask about the same one."""
        clause, (_, exported) = self.whole(matcher), self._names(matcher)

        @cache
        def test(index: int, bound: tuple[tuple[str, str], ...]) -> list[Captures]:
            ways = [match.captures for match in clause(Match(index, dict(bound)))]
            return _first_of_each(ways, exported) if len(ways) > 1 else ways

        return lambda index, bound: test(index, tuple(bound.items()))

    def _neighbour(self, matcher: Neighbour, direction: int) -> Clause:
        finder = Finder(self.program, matcher, self._elsewhere(matcher), self.tries)
        names, exported = self._names(matcher)

        def clause(match: Match) -> Iterable[Match]:
            bound = _only(names, match.captures)
            found = finder.search(window(self.program, matcher, match.at, direction), bound)
            ways = _first_of_each(found, [name for name in exported if name not in bound])
            return [match._replace(captures={**match.captures, **way}) for way in ways]

        return clause

    def _in_loop(self, wanted: bool | Matcher) -> Clause:
        if isinstance(wanted, bool):
            return lambda match: [match] if bool(self.program.loop_of(match.at)) == wanted else []
        finder = Finder(self.program, wanted, self._elsewhere(wanted), self.tries)
        names, exported = self._names(wanted)

        @cache
        def search(loop: Loop, items: tuple[tuple[str, str], ...]) -> list[Captures]:
            bound = dict(items)
            blocks = (self.program.flow.blocks[number] for number in sorted(loop.blocks))
            found = (way for b in blocks for way in finder.search(b.indices, bound))
            return _first_of_each(found, [name for name in exported if name not in bound])

        def clause(match: Match) -> Iterable[Match]:
            loop = self.program.loop_of(match.at)
            ways = search(loop, tuple(_only(names, match.captures).items())) if loop else []
            self.tries.spend(len(ways))
            return [match._replace(captures={**match.captures, **way}) for way in ways]

        return clause

    def _reads_from(self, matcher: Matcher) -> Clause:
        test, (names, _) = self._elsewhere(matcher), self._names(matcher)

        def clause(match: Match) -> Iterable[Match]:
            results, bound = [], _only(names, match.captures) if names else {}
            for register in effects(self.code[match.at].syntax).reads:
                definitions = self.program.definitions.reaching(match.at, register)
                found = [
                    Match(match.at, {**match.captures, **way} if way else match.captures, at)
                    for at in definitions
                    for way in test(at, bound)
                ]
                if found:
                    self._require_understood(match.at, *definitions)
                results += found
            return self._distinct(results) if len(results) > 1 else results

        return clause

    def _require_understood(self, *indices: int) -> None:
        for instruction in (self.code[index] for index in indices):
            if not effects(instruction.syntax).known:
                raise RefusedError(
                    f"{self.program.listing.name}: `reads-from` depends on {instruction.opcode} at "
                    f"{instruction.address:#x}, whose operands sasspatch does not know"
                )
