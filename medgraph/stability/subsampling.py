"""`assess_stability`: repeat the whole discovery on subsamples, and count what it selects."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from tqdm import tqdm

from medgraph import limits
from medgraph.arrays import Ints
from medgraph.discovery.base import Discovery, Finding, Method
from medgraph.discovery.discovering import DiscoveryOptions
from medgraph.errors import MedgraphError, check_whole
from medgraph.running import core_count, from_threads, single_blas_thread
from medgraph.stability.drawing import Subsamples
from medgraph.stability.result import Stability, Tally
from medgraph.study.building import build_study
from medgraph.study.roles import as_list
from medgraph.workers import in_processes

FRACTIONS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
REPLICATES = 500
VALUES_AT_ONCE = 500_000  # counts held for one batch of subsamples
TASK_SECONDS = 0.5
GROWTH = 40
WORTH_PROCESSES = 4.0  # seconds of work; starting processes costs about half that


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs."""

    finder: Method
    subsamples: Subsamples
    replicates: Ints  # for each fraction

    def run(self, replicates: range) -> Tally:
        tally = Tally(len(self.replicates))
        step = max(1, VALUES_AT_ONCE // (len(self.replicates) * len(self.finder.study.weights)))
        cuts = {
            *range(replicates.start, replicates.stop, step),
            *(n for n in self.replicates.tolist() if n in replicates),
        }
        findings: dict[Finding, Ints] = {}
        for first, end in zip(sorted(cuts), [*sorted(cuts)[1:], replicates.stop], strict=True):
            fractions = np.flatnonzero(self.replicates > first)
            counts = self.subsamples.counts(range(first, end), fractions)
            found, places = self.finder.findings(counts.reshape(-1, counts.shape[2]))
            cells = places.reshape(counts.shape[:2]) * len(self.replicates) + fractions
            times = np.bincount(cells.ravel(), minlength=len(found) * len(self.replicates)).reshape(len(found), -1)
            for finding, row in zip(found, times, strict=True):
                findings[finding] = findings.get(finding, 0) + row
        for finding, row in findings.items():
            tally.add(finding, row)
        return tally


def _tallies(job: Job, n_jobs: int, scheduler: str | None) -> Iterator[tuple[range, Tally]]:
    """A few timed replicates decide how the rest are shared out. Tallies add up the same however that is done."""
    total, done, size, seconds = int(job.replicates.max()), 0, 1, 0.0
    while done < total and (done < 2 or seconds < TASK_SECONDS / 20):
        batch, began = range(done, min(total, done + size)), time.perf_counter()
        yield batch, job.run(batch)
        seconds = time.perf_counter() - began
        done, size = batch.stop, size * int(np.clip(TASK_SECONDS / 10 / seconds, 1, GROWTH))
    if done == total:
        return
    each = seconds / np.sum(np.clip(job.replicates, batch.start, batch.stop) - batch.start)
    left = each * np.maximum(job.replicates - done, 0).sum()
    threads = job.finder.releases_lock and scheduler is None
    cores = core_count(n_jobs) if threads or left > WORTH_PROCESSES else 1
    n_tasks = min(total - done, max(2 * cores, int(left / TASK_SECONDS)))
    reached = (
        np.cumsum((job.replicates[:, None] > np.arange(done, total)).sum(axis=0))
        if np.ptp(job.replicates)
        else np.arange(1, total - done + 1)
    )
    cuts = np.unique(done + np.searchsorted(reached, np.linspace(0, reached[-1], n_tasks + 1), side="right")).tolist()
    batches = [range(first, end) for first, end in pairwise(cuts)]
    tallies = from_threads(job.run, batches, cores) if threads else in_processes(job.run, batches, cores, scheduler)
    yield from zip(batches, tallies, strict=True)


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


@single_blas_thread()
def subsample(
    discovery: Discovery, design: dict[float, int], seed: int, n_jobs: int, scheduler: str | None, progress: bool | None
) -> Stability:
    core_count(n_jobs)
    fractions, replicates = np.array(list(design)), np.array(list(design.values()))
    job = Job(discovery.finder, Subsamples(discovery.study, fractions, seed), replicates)
    total = Tally(len(design))
    hidden = None if progress is None else not progress
    with tqdm(total=int(replicates.sum()), desc="Subsamples", unit="", leave=False, disable=hidden) as bar:
        for batch, tally in _tallies(job, n_jobs, scheduler):
            total.merge(tally)
            bar.update(int(np.sum(np.clip(replicates, batch.start, batch.stop) - batch.start)))
    return Stability.of(discovery, design, total)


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
    options = DiscoveryOptions.take(arguments)
    with single_blas_thread():
        discovery = options.method_for(build_study(data, arguments, missing=missing), seed).discover()
    return subsample(discovery, design, seed, n_jobs, scheduler, progress)
