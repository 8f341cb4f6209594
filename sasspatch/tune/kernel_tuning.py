"""Tuning one kernel, from its profile to the fresh measurement of its winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from sasspatch.binary.cubin import Cubin, CubinKernel
from sasspatch.binary.slim import slimmed
from sasspatch.errors import RefusedError
from sasspatch.files import write_bytes
from sasspatch.hazards.baseline import Baseline
from sasspatch.pipeline import feedback
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.part import Part
from sasspatch.pipeline.patch_input import patch_input
from sasspatch.pipeline.selection import Selection
from sasspatch.rules.loading import rule_from_text
from sasspatch.sass.disassemble import Listing
from sasspatch.schema.code_profile import CodeProfile
from sasspatch.schema.search import VERSION, Change, KernelSearch, SearchState
from sasspatch.tune.candidate import Candidate, grows
from sasspatch.tune.levers.table import LEVERS, lever_priors
from sasspatch.tune.profiling import sampled_profile, slowed_profile
from sasspatch.tune.pruning import pruned
from sasspatch.tune.racing import Racing
from sasspatch.tune.results import TunedKernel, summary
from sasspatch.tune.rule_text import rule_text
from sasspatch.tune.search import Search
from sasspatch.tune.settings import Settings, TuneProgress
from sasspatch.tune.sites import find_sites
from sasspatch.tune.workshop import Builder, Workshop

_SECONDS_BETWEEN_SAVES = 5


@dataclass
class KernelTuning:
    part: Part
    kernel: CubinKernel
    listing: Listing
    racing: Racing
    settings: Settings
    _last_save: float = 0.0

    def run(
        self,
        rule_seeds: Sequence[Change],
        saved: dict[str, KernelSearch],
        jobs: int,
        stopped: Callable[[], bool],
    ) -> tuple[TunedKernel, Candidate]:
        """It keeps its place in `saved`, and all of that on disk."""
        settings, racing = self.settings, self.racing
        cubin = self._raced_cubin()
        baseline = Baseline(self.listing, cubin.kernel_named(self.kernel.name))
        profile, not_sampled = self._profile(baseline)
        earlier = saved.get(self.kernel.code_hash, KernelSearch())
        grow = any(map(grows, (*rule_seeds, *earlier.changes)))
        builder = Builder(cubin, baseline, find_sites(self.listing, profile), grow)
        levers = set(LEVERS if settings.levers is None else settings.levers)
        seeds = [*(builder.ahead.seeds() if "ahead" in levers else ())]
        levers -= set() if seeds else {"ahead"}
        seeds += rule_seeds if "rule" in levers else ()
        if not settings.tries_all_seeds:  # else a search that was cut short may have missed some
            seeds = [seed for seed in seeds if seed.lever not in earlier.levers]
        priors = lever_priors(builder.sites, sorted(levers), settings.favoured)
        # BLAS's threads would spin on the cores that make the edits.
        with threadpool_limits(1), Workshop(builder, jobs) as workshop:
            search = Search(workshop, racing, priors, seeds, earlier, settings.seed)
            try:
                search.run(
                    settings.budget,
                    stopped,
                    lambda: self._report(search, saved),
                    tries_all_seeds=settings.tries_all_seeds,
                )
            finally:
                self._save(search, saved)
            search.trials.best, worth = pruned(search.best, workshop, racing)
        winner, final, warm = builder.candidate(search.best.changes), None, None
        if search.best.changes and settings.is_confirmed_later:
            final = racing.final(racing.original, search.best.cubin, settings.seconds)
        elif search.best.changes:
            whole = self.part.cubin.data, self._replayed(winner, search.best.cubin)
            final = racing.final(*whole, settings.seconds)
            if search.best.loads_ahead:
                warm = racing.final(*whole, settings.seconds / 2, warm=True)
        found = summary(self.part, self.kernel, search, worth, final, warm)
        method = profile.method if profile else None
        found = replace(
            found, profile=profile, profile_method=method, not_sampled_because=not_sampled
        )
        return found, winner

    def _raced_cubin(self) -> Cubin:
        """This also starts a worker, so that the budget goes to the search."""
        slim = slimmed(self.part.cubin, self.kernel)
        if self.racing.warm_up(slim.data):
            return slim
        feedback.warn(
            f"{self.kernel.name} does not run without the other kernels of its cubin, "
            "so each candidate loads them all, which is slower"
        )
        return self.part.cubin

    def _profile(self, baseline: Baseline) -> tuple[CodeProfile | None, str | None]:
        """Also why it is not from sampling, if that was tried."""
        if self.settings.profile == "none":
            return None, None
        is_auto = self.settings.profile == "auto"
        sampled = sampled_profile(baseline.program, self.racing) if is_auto else None
        if isinstance(sampled, CodeProfile):
            return sampled, None
        return slowed_profile(baseline.program, self.racing), sampled

    def _report(self, search: Search, saved: dict[str, KernelSearch]) -> None:
        now, known = search.trace[-1], saved.get(self.kernel.code_hash, KernelSearch())
        is_due = now.seconds > self._last_save + _SECONDS_BETWEEN_SAVES
        if is_due or len(known.changes) != len(search.best.changes):
            self._last_save = now.seconds
            self._save(search, saved)
        if progress := self.settings.progress:
            progress(TuneProgress(self.kernel.name, now.seconds, search.candidates, now.best))

    def _save(self, search: Search, saved: dict[str, KernelSearch]) -> None:
        saved[self.kernel.code_hash] = search.state()
        if self.settings.state:
            state = SearchState(version=VERSION, kernels=saved)
            text = state.model_dump_json(by_alias=True, exclude_defaults=True)
            write_bytes(self.settings.state, text.encode())

    def _replayed(self, winner: Candidate, timed: bytes) -> bytes:
        """The whole cubin that the winner's rule gives, through `apply` and so through nvdisasm."""
        rule = rule_from_text(rule_text({self.kernel.code_hash: winner}), "the tuned rule")
        result = patch_input(Selection(self.part.cubin.data, Filter((self.kernel.name,))), [rule])
        made, meant = (Cubin(data).kernel_named(self.kernel.name) for data in (result.data, timed))
        if result.findings or made.code != meant.code:
            raise RefusedError(
                f"{self.kernel.name}: the winner's rule does not replay to the code that was timed"
            )
        return result.data
