"""`tune`: search for a faster schedule on the GPU, and keep it as a rule."""

import signal
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sasspatch.binary.cubin import CubinKernel
from sasspatch.errors import InputError, MissingError
from sasspatch.gpu.device import Gpu, planning_for
from sasspatch.jobs.diff import DiffResult, diff
from sasspatch.measure.cards import Cards
from sasspatch.pipeline.misspelt import refuse_misspelt
from sasspatch.pipeline.part import Part
from sasspatch.pipeline.patch_input import patch_input
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import load_rules, rule_from_text
from sasspatch.schema.search import KernelSearch, read_search
from sasspatch.stages.builds import best_builds
from sasspatch.stages.kinds import staging
from sasspatch.stages.runs import Run, Workload
from sasspatch.stages.stage import StageSpec, require_machine
from sasspatch.tune.kernel_tuning import KernelTuning
from sasspatch.tune.levers.table import require_levers
from sasspatch.tune.racing import Racing
from sasspatch.tune.results import TuneResult, rule_meta
from sasspatch.tune.rule_seeds import rule_seeds, tried
from sasspatch.tune.rule_text import rule_text
from sasspatch.tune.settings import CardChoice
from sasspatch.tune.settings import Settings as Settings

DEFAULT_RULES = ("ffma-interleave", "fadd-interleave")


def tune(selection: Selection, run: Run, settings: Settings) -> TuneResult:
    """The first Ctrl-C ends the search, and what it has found is still measured and returned.

    `cli.card_options.card_options` gives a command the CardChoice for `settings.cards`. To start
    the workers once for several calls, give each the Cards of `with choice.start(timeout)`.
    With `levers=("ahead", "rule")`, a short budget goes to the seeds alone.
    """
    saved = _saved_searches(settings)
    require_levers([*(settings.levers or ()), *settings.favoured])
    refuse_misspelt(selection, [each for rule in settings.rules or () for each in tried(rule)])
    with ExitStack() as stack:
        cards = settings.cards
        if isinstance(cards, CardChoice) and cards.cluster is not None:
            cards = stack.enter_context(cards.start(settings.timeout))
        if isinstance(cards, Cards) and cards.are_remote:
            stack.enter_context(planning_for(cards.gpu))
        # Before a local GPU is asked for, so that mistakes show on any machine.
        cases = stack.enter_context(staging(run).tuning(selection, settings.timeout))
        if isinstance(cards, CardChoice):
            require_machine(cases)
            cards = stack.enter_context(cards.start(settings.timeout))
        if isinstance(run, Workload) and settings.profile == "auto":
            # Another process would have to load the whole workload, and CUPTI is in use there.
            settings = replace(settings, profile="stalls")
        return tune_with(cards, selection, cases, settings, saved)


def tuned_diff(selection: Selection, result: TuneResult) -> DiffResult | None:
    if result.rule_text is None:
        return None
    patch = patch_input(selection, [rule_from_text(result.rule_text, "the tuned rule")])
    return diff(selection, Selection(patch.patched, selection.only, selection.jobs))


def _saved_searches(settings: Settings) -> dict[str, KernelSearch]:
    if not settings.resume:
        return {}
    if settings.state is None or not settings.state.exists():
        raise InputError(f"{settings.state}: there is no search to resume")
    return dict(read_search(settings.state).kernels)


def tune_with(
    cards: Cards,
    selection: Selection,
    specs: Sequence[StageSpec],
    settings: Settings,
    saved: dict[str, KernelSearch],
) -> TuneResult:
    """`tune`, on these cases."""
    rules = load_rules(DEFAULT_RULES) if settings.rules is None else settings.rules
    seeds = list(rule_seeds(rules))
    targets = _targets(selection, specs, cards.gpu)
    if saved and not any(kernel.code_hash in saved for _, kernel, _ in targets):
        raise InputError(f"{settings.state}: that search was on other code; start without --resume")
    each = replace(settings, budget=settings.budget / max(len(targets), 1))
    kernels, winners, count = [], {}, cards.count
    with _deferred_interrupt() as interrupted:
        for part, kernel, cases in targets:
            if interrupted.is_set():
                break
            listing = selection.listings(part, [kernel])[kernel.name]
            tuning = KernelTuning(
                part, kernel, listing, Racing(part.cubin.data, cases, cards), each
            )
            found, winner = tuning.run(seeds, saved, selection.jobs, interrupted.is_set)
            kernels.append(found)
            if found.gained:
                winners[kernel.code_hash] = winner
    result = TuneResult(cards.gpu, tuple(kernels), interrupted.is_set(), None, count)
    return replace(result, rule_text=rule_text(winners, rule_meta(result))) if winners else result


def _targets(
    selection: Selection, specs: Sequence[StageSpec], gpu: Gpu
) -> list[tuple[Part, CubinKernel, list[StageSpec]]]:
    """Each kernel, in the build that the driver would choose, with its cases."""
    cases = defaultdict(list)
    for spec in specs:
        cases[spec.kernel].append(spec)
    found = best_builds(selection.parts(), cases, gpu)
    for name in cases:
        if name not in found or not gpu.runs(found[name][1].arch):
            raise MissingError(f"{name} has no build that this {gpu.name} (sm_{gpu.sm}) can run")
    return [(*found[name], own) for name, own in cases.items()]


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
