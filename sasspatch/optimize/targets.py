"""The code that is worth a search: each recorded kernel, with its launches."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import yaml

from sasspatch.binary.demangle import bare_name
from sasspatch.rules.loading import Rule
from sasspatch.rules.provenance import KEY, provenance_of
from sasspatch.runtime.outline import tuned_on
from sasspatch.schema.optimization import OptimizeState, TargetState
from sasspatch.schema.recording import RecordedLaunch, RecordingFile


@dataclass(frozen=True)
class SearchTarget:
    launches: tuple[RecordedLaunch, ...]  # the one that stands for the most time first
    forerunners: tuple[Rule, ...]  # earlier winners for a kernel of this name

    @property
    def same_code(self) -> Rule | None:
        fits = (x for x in self.forerunners if self.code_hash.startswith(x.spec.requires or ()))
        return next(fits, None)

    @property
    def old_levers(self) -> tuple[str, ...]:
        notes = filter(None, map(provenance_of, self.forerunners))
        return tuple(dict.fromkeys(lever for note in notes for lever in note.levers))

    @property
    def kernel(self) -> str:
        return self.launches[0].kernel

    @property
    def code_hash(self) -> str:
        return self.launches[0].code_hash

    @property
    def seconds(self) -> float:
        return sum(launch.seconds for launch in self.launches)

    @property
    def rule_id(self) -> str:
        name = re.sub(r"\W+", "_", bare_name(self.kernel), flags=re.ASCII)[:48]
        return f"{name}-{self.code_hash[:8]}"

    @property
    def file_name(self) -> str:
        return f"{self.rule_id}.yaml"

    def labelled(self, tuned: str, levers: Sequence[str]) -> str:
        """`tune`'s rule with its own id and its provenance. As nodes, numbers keep their base."""
        library = self.launches[0].library
        note = {"library": PurePath(library).name if library else None, "levers": list(levers)}
        additions = yaml.safe_dump({"id": self.rule_id, KEY: note}, default_flow_style=None)
        extra, rule = yaml.compose_all(f"{additions}---\n{tuned}")
        named, noted = extra.value
        rule.value = [named if key.value == "id" else (key, value) for key, value in rule.value]
        next(value for key, value in rule.value if key.value == "meta").value.append(noted)
        return str(yaml.serialize(rule, width=100))


class TargetStates:
    """Where each target stands. Every change is saved at once."""

    def __init__(self, state: OptimizeState, save: Callable[[OptimizeState], None]) -> None:
        self._state, self._save = state, save

    def __getitem__(self, target: SearchTarget) -> TargetState:
        return self._state.targets.get(target.code_hash) or TargetState()

    def update(self, target: SearchTarget, **changes: object) -> None:
        self._state.targets[target.code_hash] = self[target].model_copy(update=changes)
        self._save(self._state)

    def share_of(self, target: SearchTarget) -> float:
        return target.seconds / (self._state.kernel_seconds or 1)

    def with_winners(self, targets: Sequence[SearchTarget]) -> list[SearchTarget]:
        return [target for target in targets if self[target].winner]

    def winning_rules(self) -> dict[str, str]:
        """The text of each, by code hash."""
        return {key: each.winner.rule for key, each in self._state.targets.items() if each.winner}


def targets_of(recording: RecordingFile, earlier: Sequence[Rule]) -> list[SearchTarget]:
    """Those that won before come first, and then those with the most time."""
    by_code: dict[str, list[RecordedLaunch]] = defaultdict(list)
    for launch in sorted(recording.launches, key=lambda launch: -launch.seconds):
        if not by_code[launch.code_hash] or by_code[launch.code_hash][0].kernel == launch.kernel:
            by_code[launch.code_hash].append(launch)
    targets = []
    for launches in by_code.values():
        # An upgrade often changes a kernel's template arguments along with its code.
        name = bare_name(launches[0].kernel)
        alike = (rule for rule in earlier if name in map(bare_name, tuned_on(rule)))
        targets.append(SearchTarget(tuple(launches), tuple(alike)))
    return sorted(targets, key=lambda target: (not target.old_levers, -target.seconds))
