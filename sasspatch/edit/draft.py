"""The one way to edit a kernel. Rules, listings, passes and the tuner all fill a draft.

A draft proposes and mends. Only the verifier accepts, and only the writer makes bytes: it brings
branches and offsets up to date, and raises the kernel's register count if the code needs that.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.edit.fresh import fresh_registers
from sasspatch.edit.repair import Repair
from sasspatch.errors import RefusedError
from sasspatch.flow.program import Program
from sasspatch.hazards.baseline import Baseline, identity
from sasspatch.hazards.comparison import Comparison
from sasspatch.hazards.hazard import Hazard
from sasspatch.hazards.order import obstacle
from sasspatch.hazards.pauses import obstacle_to_order
from sasspatch.hazards.reuse import useful_reuse
from sasspatch.hazards.schedule import Schedule
from sasspatch.sass.control import MAX_STALL, Control, encode
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.splicing import Runs, with_runs
from sasspatch.sass.units import Order
from sasspatch.verify.classes import EditClass, edits_of
from sasspatch.verify.inert import usable_registers
from sasspatch.verify.pairing import Pairing

_ROUNDS = 8  # a cure can bring another hazard to light


class BlockedError(RefusedError):
    """An instruction cannot be moved or renamed."""


class Draft:
    """Immutable: each method returns a new draft. Instructions are named by their index.

    Hazards are analysed only when something asks for them, and then kept up to date.
    """

    def __init__(self, baseline: Baseline, state: Program | Comparison) -> None:
        self.baseline, self._state = baseline, state

    @classmethod
    def of(cls, baseline: Baseline, listing: Listing | None = None) -> "Draft":
        """The original, or a listing whose instructions say by `origin` where they came from."""
        return cls(baseline, baseline.program.edited(listing or baseline.listing))

    @property
    def program(self) -> Program:
        return self._state if isinstance(self._state, Program) else self.schedule.program

    @property
    def listing(self) -> Listing:
        return self.program.listing

    @cached_property
    def comparison(self) -> Comparison:
        if isinstance(self._state, Comparison):
            return self._state
        return Comparison.of(self.baseline, self._state)

    @property
    def schedule(self) -> Schedule:
        return self.comparison.schedule

    @cached_property
    def index_of(self) -> dict[int, int]:
        """By origin."""
        code = self.listing.instructions
        return {x.origin: n for n, x in enumerate(code) if x.origin is not None}

    @property
    def added(self) -> list[Hazard]:
        """The hazards that the verifier would hold against this draft."""
        return self.comparison.added

    @cached_property
    def semantic_edits(self) -> Counter[object]:
        """Two drafts with the same ones compute the same."""
        return Counter(
            (edit.before and edit.before.origin, edit.after and edit.after.syntax)
            for edit in edits_of(Pairing(self.baseline, self.listing))
            if edit.kind is EditClass.SEMANTIC and not edit.only_grows
        )

    def spliced(self, runs: Runs) -> "Draft":
        """Inserts, deletes and replaces all at once. The control fields are not mended."""
        return Draft(self.baseline, self.program.edited(with_runs(self.listing, runs)))

    def inserted(self, index: int, code: Sequence[SassInstruction]) -> "Draft":
        """Before an instruction, and after any label of its."""
        return self.spliced({index: [*code, self.listing.instructions[index]]})

    def deleted(self, indices: Iterable[int]) -> "Draft":
        return self.spliced(dict.fromkeys(indices, ()))

    def replaced(self, index: int, new: SassInstruction) -> "Draft":
        """The new instruction inherits whatever the cubin records of the old one."""
        return self.spliced({index: [new._replace(origin=self.listing.instructions[index].origin)]})

    def fresh_registers(self, indices: Iterable[int], file: str, width: int = 1) -> Iterator[int]:
        """The first of each run of registers that inert code may use around these instructions."""
        return fresh_registers(self.program, usable_registers(self.baseline), indices, file, width)

    def with_instructions(self, changes: Mapping[int, SassInstruction]) -> "Draft":
        """Others at these indices, as they are. No wall may come or go."""
        return Draft(self.baseline, self.comparison.changed(changes)) if changes else self

    def with_controls(self, controls: Mapping[int, Control]) -> "Draft":
        code, old = self.schedule.code, self.schedule.controls
        return self.with_instructions(
            {
                index: code[index]._replace(word=encode(code[index].word, control))
                for index, control in controls.items()
                if control != old[index]
            }
        )

    def with_auto_stalls(self, indices: Iterable[int]) -> "Draft":
        """The shortest safe stalls for these. Waiting is left as late as it can be."""
        controls = self.schedule.controls
        stalls = {index: controls[index].stall for index in indices if controls[index].stall}
        draft = self._with_least_stalls(stalls)._repaired(stalls)
        return draft._repaired(dict.fromkeys(stalls, MAX_STALL))

    def with_auto_reuse(self, indices: Iterable[int]) -> "Draft":
        """Reuse wherever it is safe and useful, and nowhere that an edit has made it unsafe."""
        schedule = self.schedule
        controls = {
            index: control._replace(reuse=control.reuse | useful_reuse(schedule, index))
            for index in indices
            if not (control := schedule.controls[index]).yields
        }
        return self.with_controls(controls)._repaired({}, reuse=controls)

    def mended(self, keeping: Collection[int] = ()) -> "Draft":
        """With the stalls, waits and barriers that new code needs, and without stale reuse.

        The control fields at `keeping` stay as they are, even if that leaves a hazard.
        """
        controls = self.schedule.controls
        if not keeping:
            return self._repaired(None, reuse=range(len(controls)), barriers=True)
        free = {index: MAX_STALL for index in range(len(controls)) if index not in keeping}
        draft = self._repaired(free, reuse=free, barriers=True)
        return draft.with_controls({index: controls[index] for index in keeping})

    def reach(self, index: int, by: int) -> tuple[int, str | None]:
        """How far an instruction may go of `by` places, up if negative, and what stops it."""
        schedule = self.schedule
        block = schedule.flow.blocks[schedule.flow.block_of[index]]
        step = 1 if by > 0 else -1
        for other in range(index + step, index + by + step, step):
            if not block.start <= other < block.end:
                reason: str | None = "its block ends there"
            elif (shape := schedule.prints[other].shape).order is Order.SIGNAL:
                reason = f"{shape.form} synchronises"
            else:
                reason = obstacle(schedule.prints[index], schedule.prints[other])
            if reason:
                return other - step - index, reason
        return by, None

    def moved(self, index: int, by: int) -> "Draft":
        """Moves an instruction by exactly so many places, and mends the control fields around it.

        Raises BlockedError if something is in the way, or if a hazard would remain.
        """
        if reason := self.reach(index, by)[1]:
            raise BlockedError(reason)
        schedule, target = self.schedule, index + by
        low, high = sorted((index, target))
        run = schedule.code[low : high + 1]
        run.insert(target - low, run.pop(index - low))
        seams = {target, target - 1, index if by < 0 else index - 1}
        return self._with_run(low, run, seams)

    def reordered(self, order: Sequence[int]) -> "Draft":
        """The same for a run of one block, whose indices are given in their new order."""
        schedule, low, high = self.schedule, min(order), max(order)
        block_of = schedule.flow.block_of
        if high >= len(block_of) or block_of[low] != block_of[high]:
            raise BlockedError("its block ends there")
        if reason := obstacle_to_order(schedule, order):
            raise BlockedError(reason)
        pairs = enumerate(pairwise([low - 1, *order, high + 1]), low - 1)
        seams = {n for n, (index, following) in pairs if following != index + 1}
        return self._with_run(low, [schedule.code[n] for n in order], seams)

    def with_mended(self, changes: Mapping[int, SassInstruction]) -> "Draft":
        """`with_instructions`, and then mended. Raises BlockedError if a hazard would remain."""
        schedule = self.schedule
        everywhere = range(len(schedule.code))
        excused = {identity(schedule, hazard) for hazard in self.added}
        draft = self.with_instructions(changes)
        draft = draft._repaired(None, reuse=everywhere, barriers=True, excused=excused)
        for hazard in draft.added:
            if identity(draft.schedule, hazard) not in excused:
                raise BlockedError(f"it would leave a hazard: {hazard.kind}")
        return draft

    def _with_run(self, low: int, run: Sequence[SassInstruction], seams: set[int]) -> "Draft":
        """The instructions at `seams` have a new successor, and stalled for their old one."""
        schedule = self.schedule
        changes = {n: x._replace(address=n * WORD_BYTES) for n, x in enumerate(run, low)}
        start = schedule.flow.blocks[schedule.flow.block_of[low]].start
        for seam in (seam for seam in seams if seam >= start):
            x = changes.get(seam, schedule.code[seam])
            least = min(x.control.stall, schedule.footprints.of([x])[0].shape.least_stall)
            changes[seam] = x._replace(word=encode(x.word, x.control._replace(stall=least)))
        return self.with_mended(changes)

    def _with_least_stalls(self, stalls: Mapping[int, int]) -> "Draft":
        schedule = self.schedule
        least = {n: min(stall, schedule.prints[n].shape.least_stall) for n, stall in stalls.items()}
        return self.with_controls({n: schedule.controls[n]._replace(stall=least[n]) for n in least})

    def _repaired(
        self,
        stalls: Mapping[int, int] | None,
        *,
        reuse: Collection[int] = (),
        barriers: bool = False,
        excused: Collection[object] = (),
    ) -> "Draft":
        """Cures what can be cured by the means given; see `Repair`."""
        draft = self
        for _ in range(_ROUNDS):
            schedule = draft.schedule
            repair = Repair(schedule, stalls, reuse, barriers)
            for hazard in draft.added:
                if not excused or identity(schedule, hazard) not in excused:
                    repair.cure(hazard)
            if not repair.controls:
                break
            draft = draft.with_controls(repair.controls)
        return draft
