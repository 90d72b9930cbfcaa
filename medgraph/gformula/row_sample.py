"""The shortcut for many covariate patterns: a difference estimator.

Every pattern is evaluated once, at the posterior mean (the anchor). A sample of patterns then measures how far each
draw lies from that. A pilot sizes the sample, so that its error is small beside the posterior's spread.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.averaging import BLOCK, PILOT_DRAWS, Averager, Groups, by_draw, relative_variance

# As shares of the posterior's variance, for the worst effect. An interval widens by half as much, and with 4,000 draws
# its width has a Monte Carlo error of 1.5% anyway.
ADDED_VARIANCE = 0.01
ADDED_BY_SIMULATION = 0.03
SMALLEST_SAMPLE = 32
SIMULATED_PILOT = 256
LARGEST_SIMULATION = 8192
# A simulated level can jump between the anchor and a draw, and then the anchor tells less.
TRUSTS = (0.35, 0.7, 0.9, 1.0)
DRAWS_A_SAMPLE = (50, 125)  # the fewest and the most
FEWEST_SAMPLES = 32  # so that their errors average out
WORTH_THREADS = 1e6  # values


class Sample(NamedTuple):
    size: int
    trust: float  # the share of its error at the anchor that is taken to hold at the draws too
    added_variance: float


class Parts(NamedTuple):
    """Of the difference estimator. Each is worlds x measures x draws."""

    sampled: Floats
    sampled_anchor: Floats  # on the same sample, at the posterior mean
    anchor: Floats  # on every pattern, at the posterior mean
    bootstrapped: Floats  # the same, under each draw's random weights


class DifferenceEstimator:
    def __init__(self, averager: Averager, n_jobs: int) -> None:
        self.averager, self.population, self.n_jobs = averager, averager.population, n_jobs
        self._plain = DifferenceEstimator(averager.uncorrected(), n_jobs) if averager.draws.corrections else None

    def means(self, groups: Groups, sample: Sample) -> Floats:
        """Worlds x measures x draws."""
        step = min(int(np.clip(BLOCK // sample.size, *DRAWS_A_SAMPLE)), self.averager.n_draws // FEWEST_SAMPLES)
        return self._corrected(self._parts(groups, sample.size, "sample", step), sample.trust)

    @cached_property
    def _anchor(self) -> Floats:
        """Worlds x measures x patterns, at the posterior mean."""
        population, mean = self.population, self.averager.draws.take(np.array([self.averager.n_draws]))
        repeats = np.ones(len(population), int)
        if self.averager.evaluator.is_simulated:
            most = reduce(np.maximum, map(population.weights, range(len(population.patterns))))
            repeats = np.ceil(np.clip(32, 2**16 / population.study.n, 2**22 / population.study.n) * most).astype(int)
        rows = np.repeat(np.arange(len(population)), repeats)
        size = LARGEST_SIMULATION

        def sums(first: int) -> Floats:
            block = rows[first : first + size]
            uniforms = spread_points(
                len(self.averager.evaluator.noises), size, generator(self.averager.seed, "anchor", first)
            )
            values = self.averager.evaluator.means(
                mean, population.rows.take(block), self.averager.resolution, uniforms[:, : len(block)]
            )
            return group_sums(values.reshape(-1, len(block)), block - block[0], block[-1] - block[0] + 1)

        totals = np.zeros((len(self.averager.evaluator.worlds) * len(self.averager.measures), len(population)))
        firsts = range(0, len(rows), size)
        for first, part in zip(firsts, in_threads(sums, firsts, self.n_jobs), strict=True):
            totals[:, rows[first] : rows[first] + part.shape[1]] += part
        return (totals / repeats).reshape(len(self.averager.evaluator.worlds), len(self.averager.measures), -1)

    def _levels(self, dataset: int, chosen: Ints) -> Floats:
        """The anchor's means, and those under the Bayesian bootstrap: each worlds x measures x draws."""
        if self._plain is not None:
            return self._corrected_levels(self._plain, dataset, chosen)
        anchor, rng = (
            self._anchor.reshape(-1, len(self.population)),
            generator(self.averager.seed, "bootstrap", dataset),
        )
        weights = self.population.weights(dataset)
        weighted = self.population.bootstrap_means(anchor, dataset, len(chosen), rng).T
        plain = np.broadcast_to(anchor @ weights[:, None] / weights.sum(), weighted.shape)
        return np.stack([plain, weighted]).reshape(2, *self._anchor.shape[:2], -1)

    def _corrected_levels(self, plain: "DifferenceEstimator", dataset: int, chosen: Ints) -> Floats:
        """The plain levels plus the correction's, so a world that needs no correction keeps its bootstrap draws.

        Over the patterns, the correction is split into a part that follows the plain means and an uncorrelated rest.
        """
        levels, weights = plain._levels(dataset, chosen), self.population.weights(dataset)
        shares, before = weights / weights.sum(), plain._anchor.reshape(-1, len(weights))
        change = self._anchor.reshape(before.shape) - before
        centred = before - before @ shares[:, None]
        slopes = (change * shares) @ centred.T @ np.linalg.pinv((centred * shares) @ centred.T, 1e-8, hermitian=True)
        rng = generator(self.averager.seed, "bootstrap of the correction", dataset)
        weighted = self.population.bootstrap_means(change - slopes @ centred, dataset, len(chosen), rng).T
        weighted += slopes @ (levels[1] - levels[0]).reshape(weighted.shape)
        return levels + np.stack(np.broadcast_arrays(change @ shares[:, None], weighted)).reshape(levels.shape)

    @cached_property
    def _order(self) -> Ints:
        """It puts similar patterns together, so that a systematic sample is stratified."""
        if self._plain is not None:
            return self._plain._order
        return np.argsort(self._anchor[:, -1].mean(axis=0), kind="stable")

    def _parts(self, groups: Groups, size: int, purpose: str, step: int) -> Parts:
        """For each data set's draws. `step` draws share a sample."""
        lines = {dataset: self.population.line(dataset, self._order) for dataset in groups}
        blocks = [
            (dataset, chosen[first : first + step])
            for dataset, chosen in groups.items()
            for first in range(0, len(chosen), step)
        ]

        def evaluate(block: tuple[int, Ints]) -> Floats:
            dataset, chosen = block
            rng = generator(self.averager.seed, purpose, chosen[0])
            rows = lines[dataset].systematic_sample(size, rng.random())
            return self.averager.average(np.append(chosen, self.averager.n_draws), rows, self.averager.resolution, rng)

        draws = np.concatenate(list(groups.values()))
        means = in_threads(
            evaluate, blocks, self.n_jobs if len(draws) * size * self.averager.resolution > WORTH_THREADS else 1
        )
        own = np.concatenate([block[..., :-1] for block in means], axis=2)
        anchors = np.concatenate([np.repeat(block[..., -1:], block.shape[2] - 1, axis=2) for block in means], axis=2)
        order = np.argsort(draws)
        return Parts(own[..., order], anchors[..., order], *by_draw(groups, self._levels))

    def _corrected(self, parts: Parts, trust: float) -> Floats:
        means = parts.sampled - trust * (parts.sampled_anchor - parts.anchor) + (parts.bootstrapped - parts.anchor)
        # Far from the anchor, the difference of two tiny risks can overshoot. The sample's own mean cannot.
        invalid = np.zeros(means.shape[2], bool)
        for place, measure in enumerate(self.averager.measures):
            if len(measure.scales) > 1:
                top = 1 if "odds_ratio" in measure.scales else np.inf
                invalid |= np.any((means[:, place] <= 0) | (means[:, place] >= top), axis=0)
        return np.where(invalid, parts.sampled, means)

    def choose_sample(self) -> Sample:
        if self._plain is not None:
            return self._plain.choose_sample()
        if self.averager.evaluator.is_simulated:
            # The variance falls at least as fast as the size grows, so one small pilot serves.
            pilot = min(SIMULATED_PILOT, 64 * len(self.averager.evaluator.noises))
            added, trust = self._try_sample(pilot, TRUSTS)
            size = int(np.clip(pilot * added / ADDED_BY_SIMULATION, pilot, LARGEST_SIMULATION))
            if size < SIMULATED_PILOT:  # where a power of two evens out the points most
                size = 1 << (size - 1).bit_length()
            return Sample(size, trust, added * pilot / size)
        size = SMALLEST_SAMPLE
        while size < len(self.population):
            added, trust = self._try_sample(size, (1.0,))
            if added < ADDED_VARIANCE:
                return Sample(size, trust, added)
            size *= 4 if added > 8 * ADDED_VARIANCE else 2
        return Sample(size, 1.0, 0.0)

    def _try_sample(self, size: int, trusts: Sequence[float]) -> tuple[float, float]:
        """The least added variance, from how far two runs differ, and the trust that gives it."""
        runs = [self._parts({0: self.averager.pilot}, size, name, PILOT_DRAWS // 8) for name in ("first", "second")]

        def added(trust: float) -> float:
            one, other = (self.averager.effects(self._corrected(run, trust)) for run in runs)
            share = relative_variance((one - other) / np.sqrt(2), (one + other) / 2)
            return share / max(1 - share / 2, 0.02)  # the mean of the two holds half the noise itself

        return min((added(trust), trust) for trust in trusts)
