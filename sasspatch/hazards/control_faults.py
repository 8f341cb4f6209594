"""What is wrong with one control field, or with two in a row."""

from functools import lru_cache

from sasspatch.hazards.hazard import Hazard, Kind
from sasspatch.hazards.schedule import Schedule
from sasspatch.hazards.shape import GROUP_BARRIER, Shape
from sasspatch.sass.control import HOLD_STALLS, SLOTS, Control
from sasspatch.sass.units import CANNOT_WAIT, Order

_BARRIERS = (1 << GROUP_BARRIER) - 1
BARRIER_DELAY = 2  # cycles until a wait sees that a barrier was set


def scan_control(schedule: Schedule, index: int, found: list[Hazard], doubts: bool) -> None:
    shape, control = schedule.prints[index].shape, schedule.controls[index]
    signalled = schedule.released[index] & _BARRIERS
    if signalled and schedule.cycles[index] < BARRIER_DELAY and index + 1 < len(schedule.code):
        awaited = schedule.waits[index + 1]
        for barrier, _ in schedule.prints[index + 1].shape.allows:
            awaited |= 1 << barrier
        if signalled & awaited:
            # ptxas does put a DEPBAR so close.
            certain = bool(signalled & schedule.controls[index + 1].wait)
            place = (Kind.WAIT_TOO_SOON, index, index + 1, certain)
            found.append(Hazard(*place, distance=1, needed=BARRIER_DELAY))
    if doubts and 0 < control.stall < shape.least_stall:
        place = (Kind.SHORT_STALL, index, index, False)
        found.append(Hazard(*place, distance=control.stall, needed=shape.least_stall))
    if may_be_illegal(shape, control):
        for reason, certain in _faults(shape, control):
            found.append(Hazard(Kind.ILLEGAL_CONTROL, index, index, certain, ports=(reason, "")))


def may_be_illegal(shape: Shape, control: Control) -> bool:
    return _is_unusual(control) or bool(control.wait and shape.form in CANNOT_WAIT)


@lru_cache(maxsize=1 << 14)
def _is_unusual(control: Control) -> bool:
    """Any instruction that can wait may have a control field that is not."""
    has_barrier = (control.read_barrier, control.write_barrier) != (None, None)
    return has_barrier or bool(control.reuse) or control.stall not in HOLD_STALLS


@lru_cache(maxsize=1 << 16)
def _faults(shape: Shape, control: Control) -> list[tuple[str, bool]]:
    """What is wrong with a control field, and whether that is certain."""
    found = [(reason, True)] if (reason := control.illegal_because) else []
    if control.wait and shape.form in CANNOT_WAIT:
        found.append((f"{shape.form} cannot wait for a barrier", True))
    seen, never = shape.seen, f"ptxas was never seen to give {shape.form}"
    for slot, name in enumerate(SLOTS.upper()):
        if control.reuse >> slot & 1:
            if slot not in shape.slots:
                # Some of NVIDIA's own kernels have reuse bits on their loads and stores.
                certain = shape.order is Order.FREE and not shape.reads_late
                found.append((f"there is no register to reuse in slot {name}", certain))
            elif not seen or not seen.reuse >> slot & 1:
                found.append((f"{never} reuse in slot {name}", False))
    if control.write_barrier is not None and not (seen and seen.write_barriers):
        found.append((f"{never} a write barrier", False))
    if control.read_barrier is not None and not shape.reads_late:
        found.append((f"{never} a read barrier", False))
    return found
