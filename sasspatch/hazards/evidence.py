"""What may be keeping a doubt harmless.

Where stock code uses a register with no wait that the checker can credit, some wait that it cannot
credit is probably doing the job: for a later instruction of a unit that finishes in order, or on
the only path that is really taken. The doubt reads the same without that wait. So a doubt keeps its
evidence, which is every kind of work that was begun after its first instruction and then awaited.

Lattice: the barriers that instructions since the first have signalled and nothing has awaited yet,
at the start of each block, joined by union.

Transfer, forwards: a wait turns those of its barriers into evidence. A path ends where the first
instruction's own work is awaited, or where the scan that found the doubt ended.

Not proved: which piece of the evidence matters, if any.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sasspatch.flow.masks import REGISTERS
from sasspatch.flow.solver import Unions, solve
from sasspatch.hazards.hazard import Hazard, Kind, Span
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import EVERYTHING

_Signal = tuple[int, int, bool]  # an instruction, its barrier as a mask, and whether for a result


class _Awaited(NamedTuple):
    signaller: int
    is_result: bool
    waiter: int
    by_count: bool  # by a DEPBAR that lets some stay outstanding


def rests_on_its_queue(schedule: Schedule, doubt: Hazard) -> bool:
    """Whether an excuse is known, or only its own barrier is at stake. If not, anything may be."""
    touches = schedule.touches[doubt.first]
    is_opaque = touches != EVERYTHING and not doubt.registers & touches & REGISTERS
    return doubt.distance > 0 or doubt.kind is Kind.STILL_IN_FLIGHT or is_opaque


class Evidence:
    """For the doubts that begin at one instruction."""

    def __init__(
        self,
        schedule: Schedule,
        first: int,
        span: Span,
        block_name: Callable[[int], object],
        *,
        queue_only: bool,
    ) -> None:
        """`block_name` names an instruction's block in the same way before and after an edit."""
        self._schedule, self._first, self._span = schedule, first, span
        self._queue_only, self._queue = queue_only, schedule.prints[first].shape.operand_queue
        self._awaited: set[_Awaited] = set()
        start = frozenset(self._signals(first))
        if schedule.routes.ends_block[first]:
            seeds = self._onward(first, start)
        else:
            seeds = self._transfer(first + 1, start)
        solve(Unions[frozenset[_Signal]](), seeds, self._transfer)
        self._by_block: dict[int, list[tuple[_Awaited, object]]] = {}
        for each in self._awaited:
            pieces = self._by_block.setdefault(schedule.flow.block_of[each.waiter], [])
            pieces += [(each, piece) for piece in self._pieces(each, block_name)]
        self._all = frozenset(piece for block in self._by_block.values() for _, piece in block)

    def before(self, second: int) -> frozenset[object]:
        """For a doubt that ends at this instruction."""
        block_of, first = self._schedule.flow.block_of, self._first
        pieces = self._by_block.get(block_of[second], ())
        is_same_block = block_of[first] == block_of[second]
        if is_same_block and first < second:
            return frozenset(p for x, p in pieces if first <= x.signaller < x.waiter <= second)
        # Round a loop, what follows the first instruction comes before the second.
        late = range(second + 1, first + 1 if is_same_block else len(block_of))
        if too_late := {piece for each, piece in pieces if each.waiter in late}:
            too_late -= {piece for each, piece in pieces if each.waiter not in late}
        return self._all - too_late if too_late else self._all

    def _pieces(self, awaited: _Awaited, block_name: Callable[[int], object]) -> set[object]:
        """In terms that stay the same when code moves within its blocks."""
        signaller, is_result, waiter, by_count = awaited
        code, shape = self._schedule.code, self._schedule.prints[signaller].shape
        # Instructions of one form finish in order, so any of them is as good as another.
        is_particular = by_count or signaller == self._first or not shape.understood
        who = code[signaller].origin if is_particular else shape.form
        where = code[waiter].origin if by_count else block_name(waiter)
        # An instruction that has written its result has read its operands too.
        return {(who, where, by_count, False), (who, where, by_count, is_result)}

    def _may_matter(self, index: int) -> bool:
        queue = self._schedule.prints[index].shape.operand_queue
        return not self._queue_only or (queue is not None and queue == self._queue)

    def _signals(self, index: int) -> Iterator[_Signal]:
        finished, released = self._schedule.finished[index], self._schedule.released[index]
        if finished:
            yield index, finished, True
        if released != finished:
            yield index, released & ~finished, False

    def _transfer(
        self, at: int, arriving: frozenset[_Signal]
    ) -> list[tuple[int, frozenset[_Signal]]]:
        schedule, pending = self._schedule, set(arriving)
        while self._span[0] <= at <= self._span[1] and at != self._first:
            if (wait := schedule.waits[at]) and pending:
                done = {signal for signal in pending if signal[1] & wait}
                self._awaited.update(_Awaited(n, result, at, False) for n, _, result in done)
                pending -= done
                if wait & schedule.finished[self._first]:
                    break
            for barrier, _ in schedule.prints[at].shape.allows:
                counted = (signal for signal in pending if signal[1] >> barrier & 1)
                self._awaited.update(_Awaited(n, result, at, True) for n, _, result in counted)
            if schedule.released[at] and self._may_matter(at):
                pending.update(self._signals(at))
            if schedule.routes.ends_block[at]:
                return self._onward(at, frozenset(pending))
            at += 1
        return []

    def _onward(
        self, last: int, pending: frozenset[_Signal]
    ) -> list[tuple[int, frozenset[_Signal]]]:
        return [(target, pending) for target, _ in self._schedule.routes.after(last, ())]
