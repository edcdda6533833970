"""Deciding batches on an existing Dask cluster, in order and with few in flight."""

import asyncio
import logging
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from kdeclf import __version__
from kdeclf.errors import DataError, KdeclfError, OptionError
from kdeclf.messages import notices
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.file import parse_model
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import hold_blas
from kdeclf.operations.scoring import Mapper

CONNECT_SECONDS = 5
SILENT_SECONDS = 20
"""How long a scheduler may take to answer."""
WORKERLESS_SECONDS = 30
"""How long to wait for a worker when the cluster has none, or has lost its last."""

_deciders: dict[str, Decider] = {}
"""On a worker: the latest runs' models, so that each is unpacked once."""


def decide_on_worker(run: str, version: str, model: bytes, policy: Policy, matrix: Floats) -> Decisions:
    if version != __version__:
        raise DataError(f"a worker has kdeclf {__version__} and this machine has {version}. Install the same on both.")
    decider = _deciders.get(run) or _deciders.setdefault(run, Decider(parse_model(model, "the model"), policy))
    for stale in list(_deciders)[:-2]:
        _deciders.pop(stale, None)
    hold_blas()
    return decider.decide(matrix)


@contextmanager
def cluster_mapper(address: str, model: bytes, policy: Policy) -> Iterator[Mapper]:
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            "--scheduler needs Dask, which is not installed.\n"
            "Install kdeclf with its dask extra, or run: pip install 'dask[distributed]'"
        ) from None
    # Dask logs tracebacks of its own for failures that are reported here in one line.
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
        yield _Run(client, address, model, policy).map
    finally:
        with suppress(Exception, asyncio.CancelledError):
            _in_background(client.close, timeout=CONNECT_SECONDS).result(CONNECT_SECONDS)


def _in_background(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Future[Any]:
    """Dask's calls can wait for ever on a frozen scheduler. A daemon thread does not hold up the exit."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments, **keywords))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class _Run:
    def __init__(self, client: Any, address: str, model: bytes, policy: Policy) -> None:
        self._client, self._address, self._policy, self._name = client, address, policy, uuid4().hex
        self._model = model

    def map(self, matrices: Iterator[Floats]) -> Iterator[Decisions]:
        with self._failures_explained():
            in_flight = self._wait_for_threads() + 2
            # Scattered data dies with its holders. A task's result is made again, on any worker that is left.
            model = self._submit(bytes, self._model)
        futures: deque[Any] = deque()
        for matrix in matrices:
            with self._failures_explained():
                futures.append(self._submit(decide_on_worker, self._name, __version__, model, self._policy, matrix))
            if len(futures) >= in_flight:
                yield self._result(futures.popleft())
        while futures:
            yield self._result(futures.popleft())

    def _submit(self, *call: object) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, pure=False)

    def _result(self, future: Any) -> Decisions:
        with self._failures_explained():
            fetching = _in_background(future.result)
            while not wait([fetching], 2).done:
                self._wait_for_threads()
            decisions: Decisions = fetching.result()
            return decisions

    def _wait_for_threads(self) -> int:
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
