"""`assess_stability`: repeat the whole discovery on subsamples, and count what it selects."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_whole
from medgraph.core.processes import ProgressBar
from medgraph.core.threads import core_count, single_blas_thread
from medgraph.discovery.method import Discovery
from medgraph.discovery.method_choice import DiscoveryOptions
from medgraph.stability.batches import Job, tallies
from medgraph.stability.frequencies import Stability, Tally
from medgraph.stability.subsamples import Subsamples
from medgraph.study.building import build_study
from medgraph.study.roles import as_list

FRACTIONS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
REPLICATES = 500


def checked_design(fractions: Any, replicates: Any) -> dict[float, int]:
    """Replicates by fraction."""
    check_whole("replicates", replicates, 1, limits.SUBSAMPLES)
    try:
        shares = sorted({float(share) for share in as_list(fractions)})
    except (TypeError, ValueError):
        shares = []
    if not shares or not all(0 < share <= 1 for share in shares):
        raise MedgraphError(
            f"fractions must be numbers above 0 and at most 1, such as [0.3, 0.5, 0.7], not {fractions!r}."
        )
    limits.check(len(shares) * replicates, limits.SUBSAMPLES, "subsamples", "Ask for fewer fractions or replicates.")
    return dict.fromkeys(shares, int(replicates))


@contextmanager
def subsampling(
    discovery: Discovery,
    design: dict[float, int],
    seed: int,
    n_jobs: int,
    scheduler: str | None,
    progress: bool | None,
) -> Iterator[Callable[[], Stability]]:
    """Sets any workers going, and gives the function that waits for the result."""
    fractions, replicates = np.array(list(design)), np.array(list(design.values()))
    job = Job(discovery.finder, Subsamples(discovery.study, fractions, seed), replicates)

    def finish() -> Stability:
        total, hidden = Tally(len(design)), None if progress is None else not progress
        with ProgressBar(total=int(replicates.sum()), desc="Subsamples", unit="", leave=False, disable=hidden) as bar:
            for batch, tally in coming:
                total.merge(tally)
                bar.update(job.size(batch))
        return Stability.of(discovery, design, total)

    with single_blas_thread(), tallies(job, n_jobs, scheduler) as coming:
        yield finish


def assess_stability(
    data: object,
    *,
    fractions: float | Sequence[float] = FRACTIONS,
    replicates: int = REPLICATES,
    missing: str = "impute",
    seed: int = 1,
    n_jobs: int = -1,
    scheduler: str | None = None,
    progress: bool | None = None,
    **arguments: Any,
) -> Stability:
    """How often discovery selects each model, edge and mediator in `replicates` subsamples at each fraction.

    Takes the roles and options of `discover`. `scheduler` is the address of a Dask cluster to run on. The progress bar
    shows on a terminal unless `progress` says otherwise.
    """
    design = checked_design(fractions, replicates)
    core_count(n_jobs)
    options = DiscoveryOptions.take(arguments)
    with single_blas_thread():
        discovery = options.method_for(build_study(data, arguments, missing=missing), seed).discover()
    with subsampling(discovery, design, seed, n_jobs, scheduler, progress) as finish:
        return finish()
