"""`hoist`: arithmetic goes to the end of each block that leads to its own."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Self

from sasspatch.edit.draft import BlockedError, Draft
from sasspatch.edit.hoist import hoisted, reasons_to_stay
from sasspatch.rules.action import Action, ActionResult, Means
from sasspatch.rules.matching import Match
from sasspatch.schema.model import Count


class HoistAction(Action):
    rearranges = changes_length = True

    hoist: Count | None = None  # at most so many places above the branch

    @classmethod
    def run(cls, draft: Draft, picks: Sequence[tuple[Match, Self]], means: Means) -> ActionResult:
        code, block_of = draft.listing.instructions, draft.program.flow.block_of
        edited: list[int] = []
        skipped: Counter[str] = Counter()
        together = defaultdict(list)
        for match, action in picks:
            if code[match.at].origin is None:
                skipped["cannot hoist: it was inserted"] += 1
            else:
                together[block_of[match.at], action.hoist or 0].append(match.at)
        for (_, depth), group in sorted(together.items()):
            was_at = {draft.index_of[code[at].origin or 0]: at for at in group}
            reasons = dict(reasons_to_stay(draft, sorted(was_at)))
            leaving = [index for index, reason in reasons.items() if not reason]
            try:
                draft = hoisted(draft, leaving, depth) if leaving else draft
                edited += (was_at[index] for index in leaving)
            except BlockedError as error:
                reasons |= dict.fromkeys(leaving, str(error))
            skipped.update(f"cannot hoist: {reason}" for reason in reasons.values() if reason)
        return ActionResult(draft, edited, skipped)


ACTION = HoistAction
