"""This file runs the worker threads. Callers cut work into pieces that do not depend on how many threads there are."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from kdeclf.messages import notices
from kdeclf.messages.wording import in_shell

QUOTAS = ("/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
MOST_HELPERS = 4
"""At most this many idle workers help another worker with its pieces."""
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_own_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("own_pool", default=None)
"""A worker has this set in place of `_pool`, so that it can run nested pieces itself.

Workers that all waited for queued pieces would deadlock.
"""


class Map(Protocol):
    """A map applies `work` to each piece as the built-in `map` does, on this machine or on a cluster."""

    def __call__(self, work: Callable[[Piece], Result], pieces: Iterable[Piece], /) -> Iterator[Result]: ...


def usable_cores() -> int:
    """Return the number of cores that this process may use.

    joblib knows a container's CPU quota. It is slow to import, so it is asked only where one is set.
    """
    if "LOKY_MAX_CPU_COUNT" in os.environ or any(map(_sets_quota, QUOTAS)):
        import joblib

        return int(joblib.cpu_count())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _sets_quota(path: str) -> bool:
    with suppress(OSError), open(path) as quota:
        return quota.read(1).isdigit()
    return False


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> list[Any]:
    """Return a controller for each BLAS in the process.

    The search takes milliseconds, so it is cached by the number of imported `modules`: a new library comes with an
    import.
    """
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _limited(libraries: Iterable[Any]) -> dict[Any, int]:
    """Hold these libraries to one thread, and return the earlier thread count of each that had more."""
    counts = {library: library.get_num_threads() for library in libraries}
    several = {library: count for library, count in counts.items() if count != 1}
    _set_threads(dict.fromkeys(several, 1))
    return several


def _set_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)


def _limits_each_thread(library: Any) -> bool:
    return getattr(library, "threading_layer", None) == "openmp"


class _BlasLimit:
    """This holds BLAS to one thread from the first caller's entry to the last one's exit, on any threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._before: dict[Any, int] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        libraries = _blas_libraries(len(sys.modules))
        # OpenMP keeps its limit per thread, so there each caller restores its own.
        before_in_thread = _limited(filter(_limits_each_thread, libraries))
        with self._lock:
            before = _limited(libraries)
            if not self._callers:
                self._before = before
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    _set_threads(self._before)
            _set_threads(before_in_thread)

    def in_worker(self) -> None:
        """Apply the limit in a new worker, since MKL and OpenMP start each new thread at their default."""
        with self._lock:
            if self._callers:
                _limited(_blas_libraries(len(sys.modules)))


_blas = _BlasLimit()


def one_blas_thread() -> AbstractContextManager[None]:
    """Return a context in which BLAS has one thread. Unlike `threads`, it creates no pool of workers."""
    return _blas.held()


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Run `map_pieces` on `jobs` threads, with BLAS held to one so that sums keep their order."""
    jobs = jobs or usable_cores()

    def start_worker() -> None:
        _blas.in_worker()
        _own_pool.set(pool)

    pool: ThreadPoolExecutor | None = ThreadPoolExecutor(jobs, initializer=start_worker) if jobs > 1 else None
    token = _pool.set(pool)
    try:
        with _blas.held():
            yield
    finally:
        _pool.reset(token)
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)


def map_pieces(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Return the result for each piece. The workers' notes and warnings are given in the order of the pieces too."""
    listed = list(pieces)
    pool = _pool.get() or _own_pool.get()
    if len(listed) < 2 or not pool:
        return list(map(work, listed))
    held_work = partial(notices.holding, in_shell(), work)
    if _pool.get():
        outcomes = list(pool.map(held_work, listed))
    else:
        outcomes = _shared(pool, deque((position, partial(held_work, piece)) for position, piece in enumerate(listed)))
    return [notices.released(outcome) for outcome in outcomes]


def _shared(pool: ThreadPoolExecutor, waiting: deque[tuple[int, Callable[[], Result]]]) -> list[Result]:
    """Return the results of a worker's pieces, which it works through itself while idle workers may help.

    After Ctrl-C the pool is shut down, so submitting raises here, which stops this worker's task.
    """
    results: dict[int, Result] = {}

    def work_through() -> None:
        while True:
            try:
                position, piece = waiting.popleft()
            except IndexError:
                return
            results[position] = piece()

    helpers = [pool.submit(work_through) for _ in range(min(len(waiting) - 1, MOST_HELPERS))]
    try:
        work_through()
    finally:
        waiting.clear()
    for helper in [helper for helper in helpers if not helper.cancel()]:
        helper.result()
    # A cancelled helper stays in the queue, and must not keep the results alive.
    return [results.pop(position) for position in range(len(results))]


def started(work: Callable[[], Result]) -> Callable[[], Result]:
    """Return a function that gives the work's result. Meanwhile the work goes on in another thread, if there is one."""
    pool = _pool.get()
    if not pool:
        return work
    future = pool.submit(notices.holding, in_shell(), work)
    return lambda: notices.released(future.result())


def map_ahead(work: Callable[[Piece], Result], pieces: Iterable[Piece], depth: int = 3) -> Iterator[Result]:
    """Yield the results in order, with at most `depth` pieces started before their turn."""
    waiting = deque[Callable[[], Result]]()
    for piece in pieces:
        waiting.append(started(partial(work, piece)))
        if len(waiting) > depth:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def spans(length: int, size: int) -> list[slice]:
    """Return the slices that cut `length` items into runs of `size`. The last may be shorter."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def hold_blas() -> None:
    """Hold BLAS to one thread for good, and never restore its number of threads.

    This is for a process that only runs kdeclf.
    """
    threadpool_limits(1, user_api="blas")
