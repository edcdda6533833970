"""This maps work over an existing Dask cluster. Results come in order, and only a few pieces are in flight at once."""

import asyncio
import logging
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from kdeclf import __version__
from kdeclf.errors import DataError, KdeclfError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import in_shell, option
from kdeclf.numerics.threads import Map, hold_blas

CONNECT_SECONDS = 5
SILENT_SECONDS = 20
"""A scheduler may take this many seconds to answer."""
WORKERLESS_SECONDS = 30
"""This is how long to wait for a worker when the cluster has none, or has lost its last."""

_works: dict[str, Callable[[Any], Any]] = {}
"""On a worker, this holds the latest runs' functions with their models or tables, so that each is unpacked once."""


def run_on_worker(run: str, version: str, packed: bytes, for_shell: bool, piece: Any) -> tuple[Any, notices.Held]:
    """Return the result of the `packed` function for one piece, with the notices that it gave."""
    if version != __version__:
        raise DataError(f"a worker has kdeclf {__version__} and this machine has {version}. Install the same on both.")
    work = _works.get(run) or _works.setdefault(run, pickle.loads(packed))
    for stale in list(_works)[:-2]:
        _works.pop(stale, None)
    hold_blas()
    return notices.holding(for_shell, work, piece)


@contextmanager
def cluster_map(address: str) -> Iterator[Map]:
    """Yield a function that maps work over the cluster at this address, and disconnect afterwards."""
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            f"{option('scheduler')} needs Dask, which is not installed.\n"
            "Install kdeclf with its dask extra, or run: pip install 'dask[distributed]'"
        ) from None
    # Dask logs tracebacks of its own for failures that are reported here in one line.
    if in_shell():
        logging.disable(logging.CRITICAL)
    connect: Any = Client
    try:
        client = _in_background(connect, address, timeout=CONNECT_SECONDS, set_as_default=False).result(SILENT_SECONDS)
    except Exception as error:
        raise DataError(
            f"cannot reach a Dask scheduler at {address}: {error}\n"
            "Check the address, as in tcp://host:8786, and that it runs."
        ) from None
    try:
        yield _Run(client, address).map
    finally:
        with suppress(Exception, asyncio.CancelledError):
            _in_background(client.close, timeout=CONNECT_SECONDS).result(CONNECT_SECONDS)


def _in_background(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Future[Any]:
    """Return a future for the call, which runs in a daemon thread.

    Dask's calls can wait for ever on a frozen scheduler, and a daemon thread does not hold up the exit.
    """
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments, **keywords))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class _Run:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def map(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
        name = uuid4().hex
        futures = deque[Any]()
        with self._failures_explained():
            # Scattered data dies with its holders. A task's result is made again, on any worker that is left.
            packed = self._submit(bytes, pickle.dumps(work))
        for piece in pieces:
            with self._failures_explained():
                futures.append(self._submit(run_on_worker, name, __version__, packed, in_shell(), piece))
                # Asked only once work is queued, and every time: an adaptive cluster grows with its queue.
                in_flight = self._wait_for_threads() + 2
            while len(futures) >= in_flight:
                yield self._result(futures.popleft())
        while futures:
            yield self._result(futures.popleft())

    def _submit(self, *call: object) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, pure=False)

    def _result(self, future: Any) -> Any:
        with self._failures_explained():
            fetching = _in_background(future.result)
            while not wait([fetching], 2).done:
                self._wait_for_threads()
            outcome = fetching.result()
        return notices.released(outcome)

    def _wait_for_threads(self) -> int:
        """Return the number of the workers' threads, once there is one. Raise a DataError if none comes in time."""
        for attempt in range(4 * WORKERLESS_SECONDS):
            if threads := sum(_in_background(self._client.nthreads).result(SILENT_SECONDS).values()):
                return int(threads)
            if not attempt:
                notices.note(f"waiting for a worker to join {self._address}.")
            time.sleep(0.25)
        raise DataError(f"the Dask cluster at {self._address} has had no worker for {WORKERLESS_SECONDS} s. Start one.")

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except KdeclfError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            reason = str(error).partition("\n")[0][:200] or (
                f"no answer for {SILENT_SECONDS} s" if isinstance(error, TimeoutError) else type(error).__name__
            )
            raise DataError(
                f"the Dask cluster at {self._address} failed: {reason}\n"
                "Check that it is running, and that the scheduler and every worker have this kdeclf installed."
            ) from None
