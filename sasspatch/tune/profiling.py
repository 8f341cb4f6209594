"""Finding where a kernel's time goes: by PC sampling, or else by slowing one stretch at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from sasspatch.binary.cubin import WORD_BYTES, Cubin
from sasspatch.binary.delta import Delta
from sasspatch.errors import SasspatchError
from sasspatch.flow.program import Program
from sasspatch.gpu.worker import WorkerStoppedError
from sasspatch.measure.heat import Sampling
from sasspatch.sass.control import HOLD_STALLS, encode
from sasspatch.sass.word import join_words
from sasspatch.schema.code_profile import CodeProfile, HotSpot
from sasspatch.tune.effects import row_gains
from sasspatch.tune.racing import Racing
from sasspatch.verify.forms import judge_forms

_SAMPLED_US, _MOST_LAUNCHES = 20_000, 200
_SHORT_STALLS, _LONG_STALL = range(1, 7), HOLD_STALLS[-1]
_STRETCH = 16  # instructions, unless that would make too many
_STRETCHES, _STRETCHES_SECONDS = range(24, 257), 0.3
_FLIGHT, _INCUMBENTS = 12, 4
_NOISE, _LEAST_LOSS = 3.5, 0.001  # standard deviations, and a share of the time
_LEAST_TOTAL = 4  # times the least loss that counts
_DIGITS = 6


def sampled_profile(program: Program, racing: Racing) -> CodeProfile | str:
    """Of the first case. Where the machine does not allow it, why not."""
    launches = min(_MOST_LAUNCHES, 1 + int(_SAMPLED_US / max(racing.microseconds[0], 1)))
    try:
        samples: Mapping[int, Counter[str]] = racing.cards.run(
            Sampling(racing.cases[0], racing.original, launches)
        )
    except (SasspatchError, WorkerStoppedError) as error:
        return str(error)
    addresses = {x.address for x in program.instructions}
    if not (total := sum(reasons.total() for reasons in samples.values())):
        return "CUPTI gave no samples"
    if not samples.keys() <= addresses:
        return "CUPTI gave samples that are not of this code"
    spots = (
        HotSpot(
            address=address,
            share=round(reasons.total() / total, _DIGITS),
            reasons={name: round(n / total, _DIGITS) for name, n in reasons.most_common() if n},
        )
        for address, reasons in sorted(samples.items())
    )
    return CodeProfile(method="sampling", card=racing.cards.gpu.name, spots=tuple(spots))


def slowed_profile(program: Program, racing: Racing) -> CodeProfile:
    """A longer stall is always safe. What it does not slow, a schedule will not speed up."""
    code = program.instructions
    offset = Cubin(racing.original).elf.by_name[f".text.{program.listing.name}"].offset
    affordable = int(racing.rows_in(_STRETCHES_SECONDS))
    stretches = list(_stretches(program, min(max(affordable, _STRETCHES[0]), _STRETCHES[-1])))
    deltas = {}
    for number, stretch in enumerate(stretches):
        span = range(stretch[0], stretch[-1] + 1)
        words = {n: code[n].word for n in span}
        old = join_words(words.values())
        words |= {n: encode(words[n], code[n].control._replace(stall=_LONG_STALL)) for n in stretch}
        if judge_forms(old, new := join_words(words.values()), unchecked=False):
            at = offset + span.start * WORD_BYTES
            deltas[number] = Delta.between(old, new, at, len(racing.original))
    losses = _losses(racing, deltas)
    total = sum(losses.values())
    shares = {
        code[n].address: loss / total / len(stretches[number])
        for number, loss in losses.items()
        for n in stretches[number]
    }
    spots = (HotSpot(address=at, share=round(shares[at], _DIGITS)) for at in sorted(shares))
    return CodeProfile(method="stalls", card=racing.cards.gpu.name, spots=tuple(spots))


def _stretches(program: Program, most: int) -> Iterator[list[int]]:
    """The instructions with short stalls. A stretch stays within its block where it can."""
    flow, code = program.flow, program.instructions
    blocks = (flow.blocks[n] for n in sorted(flow.reachable(0, through_calls=True)))
    runs = [[n for n in x.indices if code[n].control.stall in _SHORT_STALLS] for x in blocks]
    length = max(_STRETCH, -(-sum(map(len, runs)) // most))
    parts = [run[start : start + length] for run in runs for start in range(0, len(run), length)]
    together = max(1, len(parts) // most)
    for start in range(0, len(parts), together):
        yield [n for part in parts[start : start + together] for n in part]


def _losses(racing: Racing, deltas: Mapping[int, Delta]) -> dict[int, float]:
    """The share of time that each adds, if that stands out from the noise."""
    rows = [(number,) for number in deltas]
    flights = [[()] * _INCUMBENTS + rows[n : n + _FLIGHT] for n in range(0, len(rows), _FLIGHT)]
    try:
        result = racing.cards.run(racing.heat(racing.original, deltas, flights, ()))
    except WorkerStoppedError:  # it was slowed past the time-out
        return {}
    gains = [row_gains(times) for times in result.times]
    noise = np.median([each[:_INCUMBENTS].std(ddof=1) for each in gains] or [0])
    least = max(_NOISE * float(noise), _LEAST_LOSS)
    losses = (x for each in gains for x in each[:_INCUMBENTS].mean() - each[_INCUMBENTS:])
    pairs = zip(deltas, losses, strict=True)
    found = {number: float(np.expm1(loss)) for number, loss in pairs if loss > least}
    # One stretch may pass by chance, and would then draw the whole search to itself.
    return found if sum(found.values()) > _LEAST_TOTAL * least else {}
