"""Deciding batches on an existing Dask cluster, in order and with few in flight."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Iterator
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
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    connect: Any = Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise DataError(
            f"cannot reach a Dask scheduler at {address}: {error}\n"
            "Check the address, as in tcp://host:8786, and that it runs."
        ) from None
    try:
        yield _Run(client, address, model, policy).map
    finally:
        with suppress(Exception):
            client.close(timeout=CONNECT_SECONDS)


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
            while True:
                try:
                    decisions: Decisions = future.result(timeout=2)
                    return decisions
                except TimeoutError:
                    self._wait_for_threads()

    def _wait_for_threads(self) -> int:
        for attempt in range(4 * WORKERLESS_SECONDS):
            if threads := sum(self._client.nthreads().values()):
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
        except Exception as error:
            reason = str(error).partition("\n")[0][:200] or type(error).__name__
            raise DataError(
                f"the Dask cluster at {self._address} failed: {reason}\n"
                "Check that it is running, and that the scheduler and every worker have this kdeclf installed."
            ) from None
