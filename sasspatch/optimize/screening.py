"""Whether the built-in rules have anything for a kernel, which most often they have not.

That shows on the CPU, for all kernels at once, where a try on the GPU would load each one's data.
"""

from collections.abc import Sequence

from sasspatch.binary.cubin import CubinKernel
from sasspatch.binary.slim import slimmed
from sasspatch.errors import InputError, RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.jobs.tune import DEFAULT_RULES
from sasspatch.pipeline.part import Part
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import load_rules
from sasspatch.sass.disassemble import Listing
from sasspatch.schema.search import Change
from sasspatch.toolchain.parallel import default_jobs, in_processes
from sasspatch.tune.rule_seeds import rule_seeds
from sasspatch.tune.sites import find_sites
from sasspatch.tune.workshop import Builder, Entrant


def suit_built_in_rules(selections: Sequence[Selection]) -> list[bool]:
    seeds = list(rule_seeds(load_rules(DEFAULT_RULES)))

    def suits(selection: Selection) -> bool:
        try:
            return any(
                _has_candidate(part, kernel, selection.listings(part, [kernel])[kernel.name], seeds)
                for part in selection.parts()
                for kernel in part.kernels
            )
        except (InputError, RefusedError):
            return True  # so that the search says what is wrong

    return list(in_processes(suits, selections, default_jobs()))


def _has_candidate(part: Part, kernel: CubinKernel, listing: Listing, seeds: list[Change]) -> bool:
    cubin = slimmed(part.cubin, kernel)
    baseline = Baseline(listing, cubin.kernel_named(kernel.name))
    builder, original = Builder(cubin, baseline, find_sites(listing, None)), Entrant((), cubin.data)
    return bool(builder.ahead) or any(builder.vary(original, [x]).variations for x in seeds)
