"""Work in other processes, here or on a Dask cluster. Each worker gets the work, and the data that it holds, once."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Any, cast

import cloudpickle
import joblib
import numpy as np

from medgraph.core.arrays import Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.progress import is_ticking, paused
from medgraph.core.threads import core_count, single_blas_thread

CONNECT_SECONDS = 10
_received: dict[str, Callable[[Any], Any]] = {}  # in a worker, by the name of the run


def can_fork() -> bool:
    """A copy of this process starts in milliseconds, but is safe only on Linux, and while no other thread runs."""
    n_threads = threading.active_count() - is_ticking()  # that one is paused for the fork
    return sys.platform == "linux" and n_threads == 1 and not multiprocessing.current_process().daemon


def shared_cores(n_jobs: int, n_tasks: int) -> tuple[int, int]:
    """How many forked workers so many tasks should get, and how many cores each may then use for its own threads.

    Threads gain little where the time is spent in the interpreter, so whole tasks go to processes where they can.
    """
    n_workers = min(core_count(n_jobs), n_tasks) if can_fork() else 1
    return max(n_workers, 1), core_count(n_jobs) // max(n_workers, 1)


@contextmanager
def in_processes[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item], n_jobs: int, scheduler: str | None = None
) -> Iterator[Iterator[Outcome]]:
    """Starts the work, and gives its outcomes in order as they come. An error within the block stops the workers."""
    name, n_workers = f"medgraph-{uuid.uuid4().hex}", min(core_count(n_jobs), len(items))
    if scheduler is not None:  # the cluster uses all its workers, whatever n_jobs is
        with _on_cluster(name, work, items, scheduler) as outcomes:
            yield outcomes
    elif n_workers <= 1:
        yield map(work, items)
    else:
        with (_forked if can_fork() else _spawned)(name, work, items, n_workers) as outcomes:
            yield _outlasting_workers(outcomes, work, items)


def _outlasting_workers[Item, Outcome](
    outcomes: Iterator[Outcome], work: Callable[[Item], Outcome], items: Sequence[Item]
) -> Iterator[Outcome]:
    """If a worker is killed, as for lack of memory, this process does the rest."""
    done = 0
    with suppress(BrokenExecutor):
        for outcome in outcomes:
            yield outcome
            done += 1
    yield from map(work, items[done:])


@contextmanager
def _forked(name: str, work: Callable[[Any], Any], items: Sequence[Any], n_workers: int) -> Iterator[Iterator[Any]]:
    """Forking pays on short work, where loky's workers would take longer to start than they save.

    On two cores, the benchmark's 500 ordered halves of 1,000 rows take 0.86 s. They take 1.5 s in one process, and
    2.3 s with new loky workers.
    """
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(n_workers, multiprocessing.get_context("fork"), _begin_fork, (name, work)) as pool:
        try:
            with paused(), warnings.catch_warnings():
                # No other Python thread runs, but Python also counts the idle pools of BLAS and Arrow.
                warnings.filterwarnings("ignore", ".* is multi-threaded, use of fork", DeprecationWarning)
                futures = [pool.submit(_run, name, item) for item in items]
            yield (future.result() for future in futures)
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _begin_fork(name: str, work: Callable[[Any], Any]) -> None:
    def end_with_parent() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    _leave_interrupts_to_parent()
    gc.freeze()  # or a collection would touch, and so copy, all the memory that is shared with the parent
    _received[name] = work
    threading.Thread(target=end_with_parent, daemon=True).start()


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _spawned(name: str, work: Callable[[Any], Any], items: Sequence[Any], n_workers: int) -> Iterator[Iterator[Any]]:
    parcel = np.frombuffer(cloudpickle.dumps(work), np.uint8)  # joblib writes a large array to one file for all tasks
    parallel = joblib.Parallel(
        n_workers, "loky", "generator", batch_size=1, pre_dispatch="all", initializer=_leave_interrupts_to_parent
    )
    outcomes = parallel(joblib.delayed(_unpack_and_run)(name, parcel, item) for item in items)
    try:
        yield outcomes
    except BaseException as error:
        outcomes.throw(error)  # it stops the workers, and raises the error again


def _unpack_and_run(name: str, parcel: Ints, item: Any) -> Any:
    if name not in _received:
        _received.clear()  # loky keeps its workers from one run to the next
        _receive(name, parcel.data)
    return _run(name, item)


def _receive(name: str, parcel: bytes | memoryview) -> None:
    _received[name] = pickle.loads(parcel)


def _forget(name: str) -> None:
    _received.pop(name, None)


def _run(name: str, item: Any) -> Any:
    with single_blas_thread():
        return _received[name](item)


@contextmanager
def _on_cluster(name: str, work: Callable[[Any], Any], items: Sequence[Any], scheduler: str) -> Iterator[Iterator[Any]]:
    try:
        from distributed import Client, WorkerPlugin
    except ImportError:
        raise MedgraphError('scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None

    parcel = cloudpickle.dumps(work)

    class Delivery(WorkerPlugin):
        """Unlike scattered data, a plugin also reaches a worker that joins late or restarts."""

        def setup(self, worker: Any) -> None:
            _receive(name, parcel)

        def teardown(self, worker: Any) -> None:
            _forget(name)

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise MedgraphError(
            f"No Dask scheduler answers at '{scheduler}'. Check the address, such as tcp://host:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, CONNECT_SECONDS)
        except TimeoutError:
            raise MedgraphError(f"The Dask cluster has no worker. Start one with: dask worker {scheduler}") from None
        _check_versions(client)
        futures = []
        try:
            client.register_plugin(Delivery(), name)
            futures = client.map(partial(_run, name), items, key=name, pure=False)
            yield (future.result() for future in futures)
        finally:
            client.cancel(futures)  # first, or the waiting tasks would start and find their work gone
            client.unregister_worker_plugin(name)


def _check_versions(client: Any) -> None:
    """Another version might select other models, and nothing in the counts would show it."""

    def version() -> str:
        from importlib import import_module, util

        return import_module("medgraph").__version__ if util.find_spec("medgraph") else "none"

    for address, found in client.run(version).items():
        if found != version():
            raise MedgraphError(
                f"The Dask worker at {address} needs medgraph {version()}, and has {found}. Install it there."
            )
