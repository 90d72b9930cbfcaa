"""Work in other processes, here or on a Dask cluster. Each worker gets the work, and the data that it holds, once."""

import pickle
import signal
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle
import joblib
import numpy as np

from medgraph.arrays import Ints
from medgraph.errors import MedgraphError
from medgraph.running import Item, Outcome, core_count, single_blas_thread

CONNECT_SECONDS = 10
_received: dict[str, Callable[[Any], Any]] = {}  # in a worker, by the name of the run


@contextmanager
def in_processes(
    work: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int, scheduler: str | None = None
) -> Iterator[Iterator[Outcome]]:
    """Starts the work, and gives its outcomes in order as they come. An error within the block stops the workers."""
    name, parcel = f"medgraph-{uuid.uuid4().hex}", cloudpickle.dumps(work)
    with ExitStack() as stack:
        if scheduler is None:
            # Ctrl-C reaches every process. The workers leave it to the parent, which stops them.
            options = {"backend": "loky", "initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
            shared = np.frombuffer(parcel, np.uint8)  # joblib writes a large array to one file for all the tasks
            tasks = [joblib.delayed(_run_here)(name, shared, item) for item in items]
        else:
            stack.enter_context(_cluster(scheduler, name, parcel))
            options, tasks = {}, [joblib.delayed(_run)(name, item) for item in items]
        # With fewer than two jobs, joblib would use this process.
        n_jobs = max(2, core_count(n_jobs))
        outcomes = joblib.Parallel(n_jobs, batch_size=1, pre_dispatch="all", return_as="generator", **options)(tasks)
        try:
            yield outcomes
        except BaseException as error:
            outcomes.throw(error)


def _run(name: str, item: Any) -> Any:
    with single_blas_thread():
        return _received[name](item)


def _run_here(name: str, parcel: Ints, item: Any) -> Any:
    if name not in _received:
        _received.clear()
        _received[name] = pickle.loads(parcel.data)
    return _run(name, item)


@contextmanager
def _cluster(scheduler: str, name: str, parcel: bytes) -> Iterator[None]:
    try:
        from distributed import Client, WorkerPlugin
    except ImportError:
        raise MedgraphError('scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None

    class Delivery(WorkerPlugin):
        """Unlike scattered data, a plugin also reaches a worker that joins late or restarts."""

        def setup(self, worker: Any) -> None:
            from medgraph.workers import _received  # the worker's own

            _received[name] = pickle.loads(parcel)

        def teardown(self, worker: Any) -> None:
            from medgraph.workers import _received

            _received.pop(name, None)

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise MedgraphError(
            f"No Dask scheduler answers at '{scheduler}'. Check the address, such as tcp://host:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, CONNECT_SECONDS)
        except TimeoutError:
            raise MedgraphError(f"The Dask cluster has no worker. Start one with: dask worker {scheduler}") from None
        _check_versions(client)
        try:
            client.register_plugin(Delivery(), name)
            with joblib.parallel_config(backend="dask", client=client):
                yield
        finally:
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
