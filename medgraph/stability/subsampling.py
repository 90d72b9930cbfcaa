"""Repeat the whole discovery on subsamples, and count what it selects."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_whole
from medgraph.core.progress import count_to, stage
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.method import SelectedGraph
from medgraph.stability.batches import Job, tallies
from medgraph.stability.frequencies import Frequencies, Tally
from medgraph.stability.subsamples import Subsamples
from medgraph.study.roles import as_list


def checked_design(fractions: Any, replicates: Any) -> dict[float, int]:
    """Replicates by fraction."""
    check_whole("replicates", replicates, 1, limits.SUBSAMPLES)
    try:
        shares = sorted({float(share) for share in as_list(fractions)})
    except TypeError, ValueError:
        shares = []
    if not shares or not all(0 < share <= 1 for share in shares):
        raise MedgraphError(
            f"fractions must be numbers above 0 and at most 1, such as [0.3, 0.5, 0.7], not {fractions!r}."
        )
    limits.check(len(shares) * replicates, limits.SUBSAMPLES, "subsamples", "Ask for fewer fractions or replicates.")
    return dict.fromkeys(shares, int(replicates))


@contextmanager
def subsampling(
    discovery: SelectedGraph, design: dict[float, int], seed: int, n_jobs: int, scheduler: str | None
) -> Iterator[Callable[[], Frequencies]]:
    """Sets any workers going, and gives the function that waits for the result."""
    fractions, replicates = np.array(list(design)), np.array(list(design.values()))
    job = Job(discovery.finder, Subsamples(discovery.study, fractions, seed), replicates)

    @stage("Subsamples")
    def finish() -> Frequencies:
        total, counted = Tally(len(design)), count_to(int(replicates.sum()))
        for batch, tally in coming:
            total.merge(tally)
            counted.done += job.size(batch)
        return Frequencies.of(discovery, design, total)

    with single_blas_thread(), ExitStack() as workers:
        with stage("Subsamples"):  # the first few are timed here
            coming = workers.enter_context(tallies(job, n_jobs, scheduler))
        yield finish
