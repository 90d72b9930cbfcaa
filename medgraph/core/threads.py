"""Cores and threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController

from medgraph.core.errors import MedgraphError, check_whole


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


def in_threads[Item, Outcome](work: Callable[[Item], Outcome], items: Sequence[Item], n_jobs: int) -> list[Outcome]:
    """For work that spends its time outside the interpreter."""
    return list(from_threads(work, items, n_jobs))


def from_threads[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item], n_jobs: int
) -> Iterator[Outcome]:
    """The outcomes in order, as they come."""
    if min(core_count(n_jobs), len(items)) <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(core_count(n_jobs)) as pool:
        yield from pool.map(work, items)
