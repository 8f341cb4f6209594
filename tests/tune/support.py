import random

from sasspatch.hazards.baseline import Baseline
from sasspatch.jobs.tune import Settings, tune_with
from sasspatch.pipeline.filter import Filter
from sasspatch.pipeline.selection import Selection
from sasspatch.stages.stage import StageSpec
from sasspatch.tune.levers.table import LEVERS
from sasspatch.tune.sites import find_sites
from sasspatch.tune.workshop import Builder
from tests.support import listings, load

PULLED = [name for name in LEVERS if name not in ("rule", "ahead")]


def tune_on(card, path, kernel, cases=("a",), saved=None, **settings):
    specs = [StageSpec(name, kernel, "", None) for name in cases]
    with card.cards() as cards:
        selection = Selection(path, Filter((kernel,)), 1)
        return tune_with(cards, selection, specs, Settings(**settings), saved or {})


def builder_of(path, name):
    listing, kernel = listings(path)[name], load(path).kernel_named(name)
    return Builder(load(path), Baseline(listing, kernel), find_sites(listing))


def walked(builder, levers, best=None, seed=0, pulls=4):
    """After a step with each lever in turn, where it can make one."""
    best, draw = best or builder.build(()), random.Random(seed)
    for lever in levers:
        for _ in range(pulls):
            if found := builder.propose(best, {lever: 1}, str(draw.random()), 1, 99).variations:
                best = builder.build((*best.changes, found[0].change))
                break
    return best
