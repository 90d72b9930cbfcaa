"""The subsamples as pieces of work, and who gets them. Tallies add up the same however they are shared out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from medgraph.core.arrays import Ints
from medgraph.core.processes import can_fork, in_processes
from medgraph.core.threads import core_count, from_threads
from medgraph.discovery.method import Finding, Method
from medgraph.stability.frequencies import Tally
from medgraph.stability.subsamples import Subsamples

VALUES_AT_ONCE = 500_000  # counts held for one batch of subsamples
GROWTH = 40  # of the timed batches
# In seconds of work.
TASK = 0.5
WORTH_A_FORK = 0.3  # for each worker
WORTH_A_NEW_PROCESS = 2.0  # which must first import the libraries


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs."""

    finder: Method
    subsamples: Subsamples
    replicates: Ints  # for each fraction

    def run(self, replicates: range) -> Tally:
        tally = Tally(len(self.replicates))
        step = max(1, VALUES_AT_ONCE // (len(self.replicates) * self.finder.study.n_rows))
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

    def size(self, replicates: range) -> int:
        """The number of subsamples."""
        return int(np.sum(np.clip(self.replicates, replicates.start, replicates.stop) - replicates.start))

    def cut(self, replicates: range, n_batches: int) -> list[range]:
        """Into batches of about equal size."""
        numbers = np.unique(np.clip([0, *self.replicates], replicates.start, replicates.stop)).tolist()
        reached = [self.size(range(replicates.start, end)) for end in numbers]
        cuts = np.interp(np.linspace(0, reached[-1], n_batches + 1), reached, numbers).round().astype(int)
        return [range(first, end) for first, end in pairwise(np.unique(cuts).tolist())]


@contextmanager
def tallies(job: Job, n_jobs: int, scheduler: str | None) -> Iterator[Iterator[tuple[range, Tally]]]:
    """Other processes, if they are worth starting, set to work at once. Work in this one waits to be asked for."""
    timed, seconds_each = _time_some(job)
    rest = range(timed[-1][0].stop, int(job.replicates.max()))
    left, cores = seconds_each * job.size(rest), core_count(n_jobs)
    # A cluster may have far more cores than this machine, so its tasks are shorter.
    batches = job.cut(rest, max(4 * cores, int(left / TASK * (1 if scheduler is None else 5))))
    if job.finder.releases_lock and scheduler is None:
        yield chain(timed, zip(batches, from_threads(job.run, batches, cores), strict=True))
        return
    n_workers = int(np.clip(left / (WORTH_A_FORK if can_fork() else WORTH_A_NEW_PROCESS), 1, cores))
    with in_processes(job.run, batches, n_workers, scheduler) as results:
        yield chain(timed, zip(batches, results, strict=True))


def _time_some(job: Job) -> tuple[list[tuple[range, Tally]], float]:
    """The first few replicates, and the seconds that a subsample takes. The very first also loads and compiles."""
    total, size, seconds = int(job.replicates.max()), 1, 0.0
    timed: list[tuple[range, Tally]] = []
    batch = range(0)
    while batch.stop < total and (len(timed) < 2 or seconds < TASK / 20):
        batch, began = range(batch.stop, min(total, batch.stop + size)), time.perf_counter()
        timed.append((batch, job.run(batch)))
        seconds = time.perf_counter() - began
        size *= int(np.clip(TASK / 10 / (seconds + 1e-9), 1, GROWTH))
    return timed, seconds / job.size(batch)
