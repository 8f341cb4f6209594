"""Work on several cores, with results in order and only a few of them held at a time."""

import ctypes
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from sasspatch.errors import MissingError
from sasspatch.toolchain.process import share_slots, stop_tools

Item = TypeVar("Item")
Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
_AHEAD_PER_PROCESS = 16  # so that one large item does not leave the other cores idle
_work: Callable[[int], Any]


def _in_order(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """For work that mostly waits for a tool."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from _in_order(pool, function, items, jobs)
    except BaseException as error:
        pool.shutdown(wait=False, cancel_futures=True)
        if not isinstance(error, Exception):  # an interrupt, or a reader that has had enough
            stop_tools()
        raise
    pool.shutdown()


def in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Generator[Result, None, None]:
    """Workers are forked, so they share the mapped input, and only results need to pickle."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    others = set(context.active_children())
    setup = (lambda index: function(items[index]), context.BoundedSemaphore(jobs))
    pool = ProcessPoolExecutor(min(jobs, len(items)), context, _start_worker, setup)
    try:
        yield from _in_order(pool, _run, range(len(items)), jobs * _AHEAD_PER_PROCESS)
    except BaseException as error:
        for worker in set(context.active_children()) - others:
            worker.terminate()
        # A worker may die halfway through a result. The pool would wait for the rest for ever,
        # unless its own end of that pipe is closed too.
        pool._result_queue._writer.close()  # type: ignore[attr-defined]
        if isinstance(error, BrokenExecutor):
            raise MissingError("a worker was killed, perhaps for memory; lower --jobs") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[int], Any], slots: AbstractContextManager[object]) -> None:
    global _work
    _work = work
    share_slots(slots)
    become_worker()


def become_worker() -> None:
    """In a forked process: makes it end with its parent."""

    def stop(*_: object) -> None:
        stop_tools()
        os._exit(1)

    # Ctrl-C is the parent's to handle. A handler, unlike SIG_IGN, is not passed on to tools.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, stop)
    end_with_parent(signal.SIGTERM)


def end_with_parent(by: signal.Signals) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, by)


def _run(index: int) -> Any:
    return _work(index)
