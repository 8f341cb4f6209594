"""Edits made by hand, with nothing mended, for the verifier to judge."""

from dataclasses import replace

import pytest

from sasspatch.errors import RefusedError
from sasspatch.hazards.baseline import Baseline
from sasspatch.hazards.comparison import Comparison
from sasspatch.rules.engine import rewrite
from sasspatch.sass.control import encode
from sasspatch.sass.splicing import with_runs
from sasspatch.verify.increments import judge_increment
from sasspatch.verify.judge import judge
from tests.support import rule, snippet


def applied(listing, body):
    result = rewrite(listing, [rule(body)], can_encode=None)
    judge(listing, result.listing)
    return result


def reordered(listing, *order):
    code = (listing.instructions[n]._replace(address=16 * at) for at, n in enumerate(order))
    return replace(listing, instructions=tuple(code))


def moved(listing, index, to):
    order = list(range(len(listing.instructions)))
    order.insert(to, order.pop(index))
    return reordered(listing, *order)


def with_control(listing, index, **fields):
    x = listing.instructions[index]
    return with_runs(
        listing, {index: [x._replace(word=encode(x.word, x.control._replace(**fields)))]}
    )


def new_code(text):
    return [x._replace(origin=None) for x in snippet(text).instructions]


def with_text(listing, texts):
    """Other instructions at some indices, each with the control field that was there."""
    runs = {}
    for index, text in texts.items():
        (new,) = new_code(text)
        runs[index] = [listing.instructions[index]._replace(text=new.text, syntax=new.syntax)]
    return with_runs(listing, runs)


def without(listing, index):
    return with_runs(listing, {index: []})


def refusal(before, after, **options):
    with pytest.raises(RefusedError) as error:
        judge(before, after, **options)
    return str(error.value)


def refused_both_ways(before, after):
    """By the whole verifier, and by the one that the search's trials go through."""
    baseline = Baseline(before)
    with pytest.raises(RefusedError):
        judge_increment(Comparison.of(baseline, baseline.program), after)
    return refusal(before, after)
