"""Saving the launches that are wished for, within the limit on size."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from sasspatch.errors import SasspatchError
from sasspatch.runtime.launches import LaunchKey
from sasspatch.runtime.record.archive import RecordingWriter
from sasspatch.runtime.record.downloads import Downloads
from sasspatch.runtime.record.launch_calls import PendingLaunch
from sasspatch.runtime.record.loaded_code import LoadedCode
from sasspatch.runtime.record.remote import Remote, UnrecordableError
from sasspatch.runtime.record.snapshot import NO_ROOM, snapshot
from sasspatch.runtime.record.traits import why_no_replay
from sasspatch.runtime.record.wishes import Wish
from sasspatch.runtime.shown_images import ShownImages
from sasspatch.schema.recording import RecordedLaunch


class LaunchSaver:
    """It saves one launch at a time, whichever process makes it."""

    def __init__(
        self,
        wishes: Sequence[Wish],
        images: ShownImages,
        archive: RecordingWriter,
        downloads: Downloads,
    ):
        self.saved: dict[Wish, RecordedLaunch] = {}
        self.cut: set[Wish] = set()  # whose allocations were too large to save whole
        self.failure: SasspatchError | None = None
        self._images, self._archive, self._downloads = images, archive, downloads
        self._kernel_in = cache(images.kernel_in)
        self._open: dict[LaunchKey, list[Wish]] = defaultdict(list)
        for wish in wishes:
            self._open[wish.key].append(wish)
        self._lock = threading.RLock()
        self._paused = 0.0
        self._paused_since: float | None = None

    @property
    def is_done(self) -> bool:
        return self.failure is not None or not any(list(self._open.values()))

    def running_clock(self) -> float:
        """Seconds that stand still while the program waits for us."""
        return (self._paused_since or time.monotonic()) - self._paused

    def wishes_for(self, key: LaunchKey) -> list[Wish]:
        return list(self._open.get(key, ()))

    def close(self, wish: Wish, why_not: str | None = None) -> None:
        with self._lock:
            if wish in self._open[wish.key]:
                self._open[wish.key].remove(wish)
                wish.why_not = why_not or wish.why_not

    def save(
        self,
        remote: Remote,
        code: LoadedCode,
        wish: Wish,
        read: Callable[[], PendingLaunch],
        proceed: Callable[[], int],
    ) -> None:
        with self._lock:
            if wish not in self._open[wish.key] or self.failure:
                return
            self._paused_since = time.monotonic()
            try:
                self._consider(wish, self._recorded(remote, code, wish, read(), proceed))
            except UnrecordableError as reason:
                self.close(wish, str(reason))
            except SasspatchError as error:
                self.failure = error
            finally:
                self._paused += time.monotonic() - self._paused_since
                self._paused_since = None
            self._make_room()

    def _consider(self, wish: Wish, launch: RecordedLaunch) -> None:
        """One that changed little may have found most of its answer there, so others are tried."""
        written = launch.written_bytes
        if written > (self.saved[wish].written_bytes if wish in self.saved else 0):
            self.saved[wish] = launch
        wish.why_not = "its launches changed no byte, so they would prove nothing"
        wish.tries += 1
        if written >= math.prod((*launch.grid, *launch.block)) or wish.tries == len(wish.turns):
            self.close(wish)

    def _recorded(
        self,
        remote: Remote,
        code: LoadedCode,
        wish: Wish,
        launch: PendingLaunch,
        proceed: Callable[[], int],
    ) -> RecordedLaunch:
        image = code.image_of(remote, launch)
        if not (shown := self._kernel_in(image, wish.key.kernel)):
            raise UnrecordableError("no machine code was loaded for it, as when it comes from PTX")
        if reason := why_no_replay(shown.kernel):
            raise UnrecordableError(reason)
        if tuple(map(len, launch.parameters)) != shown.kernel.parameter_sizes:
            raise UnrecordableError("the driver does not tell its parameters, as it does from 12.4")
        worthier = [each for other, each in self.saved.items() if other.worth > wish.worth]
        room = self._archive.limit - self._archive.size_of(worthier)
        taken = snapshot(remote, self._downloads, launch, shown.cubin, self._archive, room, proceed)
        if taken.reach.is_cut:
            self.cut.add(wish)
        facts = {
            "name": "",
            "library": self._images.library_of(image),
            "cubin": self._archive.add_cubin(shown.cubin.data),
            "code-hash": shown.kernel.code_hash,
            "cluster": launch.geometry.cluster,
            "shared-bytes": launch.geometry.shared_bytes,
            "cooperative": launch.geometry.cooperative,
            "preferences": launch.preferences,
            "parameters": [value.hex() for value in launch.parameters],
            "memory": taken.memory,
            "has-stored-pointers": taken.reach.has_stored_pointers,
            "in-graph": "Graph" in remote.call_name,
        }
        given = {key: value for key, value in facts.items() if value is not None}
        return RecordedLaunch.model_validate(wish.totals | given)

    def _make_room(self) -> None:
        self._archive.keep_only(list(self.saved.values()))
        while self._archive.size > self._archive.limit:
            least = min(self.saved, key=lambda wish: wish.worth)
            del self.saved[least]
            least.why_not = NO_ROOM
            self._archive.keep_only(list(self.saved.values()))
