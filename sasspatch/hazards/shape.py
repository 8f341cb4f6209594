"""What instructions that differ only in register numbers and constants have in common.

It is worked out once for them all, which is what makes the checker fast. Sets of registers are bit
masks, as in flow/masks.py.
"""

import re

from sasspatch.flow.masks import GENERAL, PREDICATES, PRIVATE, REGISTERS, UNIFORM, mask_of
from sasspatch.sass import units
from sasspatch.sass.control import BARRIERS, MAX_STALL, SLOTS
from sasspatch.sass.effects import layout, masked_predicates
from sasspatch.sass.instruction import Syntax
from sasspatch.sass.latencies import MMA_WINDOW, WINDOW, Latencies
from sasspatch.sass.registers import END
from sasspatch.sass.roles import reuse_slots
from sasspatch.sass.units import Order
from sasspatch.sass.widths import WARP_MMAS, WARPGROUP_MMAS

# Beyond the registers: dependences that no operand shows.
SYNC, SLOW_PIPE = 1 << END, 2 << END
EVERYTHING = REGISTERS | SYNC | SLOW_PIPE
GROUP_BARRIER = BARRIERS  # gsb0, which counts warpgroup MMAs, is treated as a seventh barrier
NEVER = ("!PT", "!UPT")
# After sm_100, ptxas keeps FP64 instructions this many cycles apart, with NOPs if need be.
_FP64_SPACING = 64
_PREDICATE_FILES = {"P": PREDICATES & PRIVATE, "UP": PREDICATES & ~PRIVATE}

Part = tuple[int, int, int]  # an operand, one of the registers that it names, and a mask from there


class Shape:
    def __init__(
        self, syntax: Syntax, sm: int, table: Latencies, *, has_barrier: bool, is_new: bool
    ) -> None:
        self.form = name = units.form(syntax)
        self.pipe = units.pipe(name)
        self.seen = table.forms.get(name)
        self.understood = layout(syntax) is not None and units.is_familiar(name, table.forms)
        self._set_latency(syntax, sm, table, has_barrier)
        self._set_order(syntax, is_new)
        self._set_operands(syntax)
        self._set_implied_operands(syntax)
        ports = [*self.results, *self.sources, *(port for port, _ in self.fixed_writes)]
        # Past this many cycles, no hazard that starts here is certain.
        self.certain_window = max(map(table.longest_floor, ports), default=0)

    def _set_latency(self, syntax: Syntax, sm: int, table: Latencies, has_barrier: bool) -> None:
        name, opcode, seen = self.form, syntax.opcode, self.seen
        reads, writes = (seen.read_barriers, seen.write_barriers) if seen else (0, 0)
        is_mixed = name in table.mixed
        self.writes_late = units.has_variable_latency(name) or (
            has_barrier if is_mixed else writes > 0
        )
        self.reads_late = self.writes_late or (reads > 0 and not writes)
        self.result_queue = units.result_queue(name) if self.understood else None
        self.operand_queue = units.operand_queue(name) if self.understood else None
        self.queues = self.operand_queue, self.result_queue
        # A vector instruction takes its uniform operands with it when it issues. From sm_100, the
        # texture unit fetches its handle later.
        fetches_handle = sm >= 100 and self.result_queue == "texture"
        is_uniform = opcode[0] == "U" or name == "SYNCS.EXCH" or fetches_handle
        self.late_files = GENERAL | UNIFORM * is_uniform if self.reads_late else 0

        is_spaced = sm > 100 and units.uses_fp64(name)
        self.is_slow = opcode in WARP_MMAS or self.pipe == "double" or is_spaced
        # Some cards run these in a fixed time, so ptxas gives them stalls as well as barriers.
        self.is_always_timed = self.is_slow or is_mixed or units.is_half_arithmetic(name)
        is_long = opcode in WARP_MMAS or not self.understood
        self.window = _FP64_SPACING if is_spaced else MMA_WINDOW if is_long else WINDOW
        self.may_drain = opcode in units.DRAINS

    def _set_order(self, syntax: Syntax, is_new: bool) -> None:
        opcode = syntax.opcode
        self.order = units.order(syntax) if self.understood else Order.WALL
        # One of ptxas's may stand where it does for a reason. A new one is only a load.
        if is_new and self.understood and units.is_prefetch(syntax):
            self.order = Order.MEMORY
        # A NOP is all that is left of __syncwarp(), and of an acquire or a fence within a block.
        self.is_fence = opcode == "NOP" and not is_new
        is_plain = self.pipe in ("alu", "fma", "half") or units.is_uniform_arithmetic(opcode)
        self.is_arithmetic = is_plain and not (self.order or self.reads_late)
        self.is_pause = self.form in units.PAUSES and self.understood and syntax.guard not in NEVER
        # Why a synchronising instruction stalls cannot be seen, so any stall of its is in doubt.
        keeps_stall = self.order >= Order.SIGNAL and opcode not in ("BRA", "EXIT")
        self.least_stall = MAX_STALL if keeps_stall else self.seen.stall if self.seen else 1
        self.is_warpgroup_mma = opcode in WARPGROUP_MMAS
        runs = syntax.guard not in NEVER
        ends_group = self.is_warpgroup_mma and "gsb0" in syntax.operands and runs
        self.group_signal = ends_group << GROUP_BARRIER
        # Unless it defers, a barrier holds the warp until it has passed through the memory queue.
        self.empties_queue = (
            self.form in ("BAR.SYNC", "BAR.RED") and "DEFER_BLOCKING" not in syntax.modifiers
        )
        # For a DEPBAR: each barrier that it waits for, and how many may stay outstanding there.
        self.allows = _allowed_counts(syntax) if runs else ()
        self.may_wait = bool(self.allows) or self.empties_queue or self.is_fence

    def _set_operands(self, syntax: Syntax) -> None:
        self.sources: dict[str, list[Part]] = {}  # by port
        self.results: dict[str, list[Part]] = {}
        self.slots: dict[int, tuple[int, int]] = {}  # the operand and mask of each reuse slot
        slots, operands = reuse_slots(syntax), syntax.typed
        has_slots = not self.reads_late or bool(self.seen and self.seen.reuse)
        for position, which, offsets, is_write in layout(syntax) or ():
            named = operands[position].registers[which]
            if named.number is None or not self.understood:
                continue
            for role, mask in _roles(syntax, position, named.file, offsets, is_write):
                ports = self.results if is_write else self.sources
                ports.setdefault(f"{self.form}/{role}", []).append((position, which, mask))
            if named.file == "R" and position in slots and has_slots and not which:
                self.slots[SLOTS.index(slots[position])] = position, mask_of(offsets)
        self.all_sources = [part for parts in self.sources.values() for part in parts]
        self.all_results = [part for parts in self.results.values() for part in parts]

    def _set_implied_operands(self, syntax: Syntax) -> None:
        read, written = map(mask_of, masked_predicates(syntax))
        file = "UP" if syntax.opcode[0] == "U" else "P"
        # R2P writes back the predicates that its mask leaves out, as they were when it issued.
        writes_file = syntax.operands[:1] in (("PR",), ("UPR",))
        self.rewritten = _PREDICATE_FILES[file] & ~written if writes_file else 0
        sources = [(file, read), ("sync", SYNC * (self.order is Order.MEMORY))]
        results = [
            (file, written),
            ("sync", SYNC * (self.order > Order.MEMORY and syntax.opcode != "BRA")),
            ("pipe", SLOW_PIPE * self.is_slow),
        ]
        self.fixed_reads = [(f"{self.form}/{role}", mask) for role, mask in sources if mask]
        self.fixed_writes = [(f"{self.form}/{role}", mask) for role, mask in results if mask]
        self.implied_reads = sum(mask for _, mask in self.fixed_reads)
        self.implied_writes = sum(mask for _, mask in self.fixed_writes)


def _roles(
    syntax: Syntax, position: int, file: str, offsets: range, is_write: bool
) -> list[tuple[str, int]]:
    """A wide multiply takes and gives its halves at different times, and an MMA its addend."""
    opcode = syntax.opcode
    if opcode in ("IMAD", "UIMAD") and len(offsets) == 2:
        return [(f"{file} low", 1), (f"{file} high", 2)]
    if opcode in WARP_MMAS and position == 3 and not is_write:
        return [(f"{file} addend", mask_of(offsets))]
    return [(file, mask_of(offsets))]


def _allowed_counts(syntax: Syntax) -> tuple[tuple[int, int], ...]:
    """`DEPBAR.LE SB5, 0x1, {2,0}` allows one on barrier 5, and none on 2 and 0."""
    if syntax.opcode != "DEPBAR" and "DEPBAR" not in syntax.modifiers:
        return ()
    text = ",".join(syntax.operands)
    counts = {int(barrier): 0 for barrier in re.findall("[0-5]", text.partition("{")[2])}
    if found := re.match(r"(?:SB([0-5])|gsb0),0x([0-9a-f]+)", text):
        counts.setdefault(int(found[1] or GROUP_BARRIER), int(found[2], 16))
    return tuple(counts.items())
