"""The worker threads. Callers cut work into pieces that do not depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Workers start with an empty context, so a map inside a piece runs in line and cannot deadlock.
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Run `map_pieces` on `jobs` threads, with BLAS held to one so that sums keep their order."""
    jobs = jobs or usable_cores()
    pool = ThreadPoolExecutor(jobs) if jobs > 1 else None
    token = _pool.set(pool)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        _pool.reset(token)
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)


def map_pieces(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    pool, todo = _pool.get(), list(pieces)
    return list(pool.map(work, todo) if pool and len(todo) > 1 else map(work, todo))


def map_ahead(work: Callable[[Piece], Result], pieces: Iterable[Piece], depth: int = 3) -> Iterator[Result]:
    """Results in order, with at most `depth` pieces taken before their turn."""
    pool, waiting = _pool.get(), deque[Callable[[], Result]]()
    for piece in pieces:
        waiting.append(pool.submit(work, piece).result if pool else partial(work, piece))
        if len(waiting) > depth:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def hold_blas() -> None:
    """For a process whose threads belong to someone else, and where nobody could restore the limit."""
    threadpool_limits(1, user_api="blas")
