"""Seeds and cores. Work is cut into pieces and seeded before it meets a core, so `n_jobs` never changes a result."""

import signal
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from medgraph.errors import MedgraphError, check_whole

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
CONNECT_SECONDS = 10


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream of its own for each purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(p.encode()) if isinstance(p, str) else p for p in purpose)])


def core_count(n_jobs: int) -> int:
    check_whole("n_jobs", n_jobs, -64, 4096)
    if n_jobs == 0:
        raise MedgraphError("n_jobs cannot be 0. Give a number of cores, or -1 for all.")
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@cache
def _cores() -> int:
    return joblib.cpu_count()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)

    return ThreadpoolController()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Our matrices are small, where threads only cost; and a sum's rounding then does not depend on the cores."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item], n_jobs: int) -> list[Outcome]:
    """For work that spends its time outside the interpreter."""
    if min(core_count(n_jobs), len(items)) == 1:
        return [work(item) for item in items]
    return joblib.Parallel(core_count(n_jobs), backend="threading")(joblib.delayed(work)(item) for item in items)


@contextmanager
def workers(
    n_jobs: int, scheduler: str | None = None, threads: bool = False, shared: Sequence[object] = ()
) -> Iterator[joblib.Parallel]:
    """A pool that yields results in order: local processes or threads, or a Dask cluster that gets `shared` once."""
    if scheduler is None:
        # Ctrl-C reaches every process. The workers leave it to the parent, which stops them.
        processes = {"backend": "loky", "initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        backend = {"backend": "threading"} if threads else processes
        yield joblib.Parallel(core_count(n_jobs), return_as="generator", **backend)
        return
    try:
        from distributed import Client
    except ImportError:
        raise MedgraphError('scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError):
        raise MedgraphError(
            f"No Dask scheduler answers at '{scheduler}'. Check the address, such as tcp://host:8786."
        ) from None
    with client, joblib.parallel_config(backend="dask", scatter=list(shared) or None):
        yield joblib.Parallel(-1, batch_size=1, return_as="generator")
