"""From a profile to a recording: running the command again, and replaying what was saved."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sasspatch.binary.cubin import Cubin
from sasspatch.binary.demangle import bare_name
from sasspatch.errors import SasspatchError
from sasspatch.files import transaction
from sasspatch.files.transactions import writing_to
from sasspatch.gpu.device import require_gpu
from sasspatch.gpu.worker import Worker, WorkerStoppedError
from sasspatch.pipeline import feedback
from sasspatch.runtime.command import users_environment
from sasspatch.runtime.libraries import find_library, preloading
from sasspatch.runtime.record.archive import RecordingWriter
from sasspatch.runtime.record.downloads import Downloads
from sasspatch.runtime.record.recorder import LaunchRecorder
from sasspatch.runtime.record.saver import LaunchSaver
from sasspatch.runtime.record.traits import float_atomics
from sasspatch.runtime.record.wishes import Wish, wishes_for
from sasspatch.runtime.sampling import Sample, run_until, window_after
from sasspatch.runtime.server import Server
from sasspatch.runtime.shown_images import ShownImages
from sasspatch.schema.recording import VERSION, RecordedLaunch, RecordingFile, SkippedLaunch
from sasspatch.stages.recording.folder import cubin_path, read_cubin
from sasspatch.stages.recording.staging import Replay, replay_case, spans_of

# Or JAX would take most of the card as one allocation, in which no array has an end.
_FOR_SMALL_ALLOCATIONS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# XLA then launches the same kernels one by one. Its graphs are not of a kind that can be parted.
_XLA_WITHOUT_GRAPHS = "--xla_gpu_enable_command_buffer="
_REPLAY = "sasspatch.stages.recording.stage:replays_exactly"


@dataclass(frozen=True)
class RecordLimits:
    window: float = 60.0  # seconds from the first launch after which a command is stopped, or 0
    max_bytes: int = 16 << 30
    timeout: float = 20.0  # for one replayed launch
    shapes: int = 24  # of one kernel


@dataclass(frozen=True)
class MadeRecording:
    file: RecordingFile
    inexact: frozenset[str]  # the launches that replay only within the spread of their atomics
    size: int


def make_recording(
    command: Sequence[str],
    profile: Sample,
    kernels: Sequence[str],
    folder: Path,
    limits: RecordLimits,
    tell: Callable[[str], None],
) -> MadeRecording:
    """The folder appears whole or not at all. It does not appear if nothing replays."""
    wishes = wishes_for(profile.timeline, kernels, limits.shapes)
    with transaction() as changes:
        change = changes.begin(folder)
        archive = RecordingWriter(change.new, limits.max_bytes)
        tell(f"recording {len(wishes):,} launches of {len(kernels):,} kernels")
        saver = _record(command, wishes, archive, limits.window, profile.ending.was_stopped)
        tell(f"replaying {len(saver.saved):,} launches")
        launches, inexact = _replayed(wishes, saver, archive.folder, limits.timeout)
        left = (wish for wish in wishes if wish not in launches)
        facts = {
            "version": VERSION,
            "program": as_text(command),
            "card": require_gpu().name,
            "kernel-seconds": profile.timeline.kernel_times().total() / 1e9,
            "launches": list(launches.values()),
            "skipped": [SkippedLaunch(**wish.totals, reason=wish.why_not) for wish in left],
        }
        archive.finish(file := RecordingFile.model_validate(facts))
        if launches:
            changes.put_in_place([change])
    return MadeRecording(file, inexact, archive.size)


def as_text(command: Sequence[str]) -> tuple[str, ...]:
    """JSON cannot hold a word that is not UTF-8."""
    return tuple(word.encode(errors="backslashreplace").decode() for word in command)


def _record(
    command: Sequence[str],
    wishes: Sequence[Wish],
    archive: RecordingWriter,
    window: float,
    never_ends: bool,
) -> LaunchSaver:
    environment = _FOR_SMALL_ALLOCATIONS | users_environment()
    environment["XLA_FLAGS"] = f"{environment.get('XLA_FLAGS', '')} {_XLA_WITHOUT_GRAPHS}".strip()
    environment |= preloading([find_library("record")], environment)
    with (
        tempfile.TemporaryDirectory(prefix="sasspatch-") as folder,
        tempfile.TemporaryFile() as shared,
    ):
        images = ShownImages(Path(folder))
        with writing_to(Path(folder).parent):
            saver = LaunchSaver(wishes, images, archive, Downloads(shared))
        recorder = LaunchRecorder({wish.key.kernel for wish in wishes}, images, saver)
        is_late = window_after(lambda: recorder.has_seen_launch, window, saver.running_clock)
        with Server(recorder.handle) as server:
            environment["SASSPATCH_WATCHER"] = server.address
            # A command that ends by itself is left to, as it may be writing its files.
            ending = run_until(
                command, environment, lambda: never_ends and (is_late() or saver.is_done)
            )
    if saver.failure:
        raise saver.failure
    ending.require_success(command, " while it was recorded")
    return saver


def _replayed(
    wishes: Sequence[Wish], saver: LaunchSaver, folder: Path, timeout: float
) -> tuple[dict[Wish, RecordedLaunch], frozenset[str]]:
    launches, inexact = {}, set()
    numbers: Counter[str] = Counter()
    atomics: dict[str, str | None] = {}
    with Worker(timeout) as worker:
        for wish in feedback.counted("replaying", [x for x in wishes if x in saver.saved]):
            launch = saver.saved[wish]
            numbers[bare := bare_name(launch.kernel)[:60]] += 1
            name = f"{bare}.{numbers[bare]}"
            try:
                if launch.code_hash not in atomics:
                    atomics[launch.code_hash] = _atomics_of(launch, folder)
                update = {"name": name, "float_atomics": atomics[launch.code_hash]}
                launch = launch.model_copy(update=update)
                case = replay_case(folder, Replay(launch, spans_of([launch])))
                if not worker.call(_REPLAY, case):
                    inexact.add(name)
                launches[wish] = launch
                continue
            except SasspatchError as error:
                wish.why_not = str(error).removeprefix(f"case {name}: ")
            except WorkerStoppedError as stop:
                wish.why_not = f"the replay {'hangs' if stop.timed_out else 'faults'}: {stop}"
            if wish in saver.cut:
                wish.why_not += "; only part of its allocations was saved, so raise --max-size"
    return launches, frozenset(inexact)


def _atomics_of(launch: RecordedLaunch, folder: Path) -> str | None:
    cubin = Cubin(read_cubin(cubin_path(folder, launch.cubin)))
    return float_atomics(cubin, cubin.kernel_named(launch.kernel))
