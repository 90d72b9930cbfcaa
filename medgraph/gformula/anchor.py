"""The anchor: every covariate pattern's means in each world, at the posterior mean of the parameters."""

from functools import cached_property, reduce

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.averaging import Averager

ROWS_AT_ONCE = 8192
# How often a chain is simulated.
TIMES_A_PARTICIPANT = 32
TIMES_IN_ALL = (2**16, 2**22)  # the fewest and the most


class Anchor:
    def __init__(self, averager: Averager, n_jobs: int) -> None:
        self.averager, self.population, self.n_jobs = averager, averager.population, n_jobs
        self.uncorrected = Anchor(averager.uncorrected(), n_jobs) if averager.draws.corrections else None

    @cached_property
    def repeats(self) -> Ints:
        """Of each pattern."""
        population = self.population
        if not self.averager.evaluator.is_simulated or self.averager.evaluator.is_linear:
            return np.ones(len(population), int)
        most = reduce(np.maximum, map(population.weights, range(len(population.patterns))))
        times = np.clip(TIMES_A_PARTICIPANT, *np.divide(TIMES_IN_ALL, population.study.n))
        n_states = 1 if self.averager.draws.hidden is None else 2  # of a hidden confounder, each simulated
        return np.ceil(times * most / n_states).astype(int)

    @cached_property
    def means(self) -> Floats:
        """Worlds x measures x patterns."""
        averager, evaluator, n_patterns = self.averager, self.averager.evaluator, len(self.population)
        mean = averager.draws.take(np.array([averager.n_draws]))
        rows = np.repeat(np.arange(n_patterns), self.repeats)

        def sums(first: int) -> Floats:
            block = rows[first : first + ROWS_AT_ONCE]
            uniforms = evaluator.uniforms(1, ROWS_AT_ONCE, generator(averager.seed, "anchor", first))[:, 0]
            patterns = self.population.rows.take(block)
            values = evaluator.means(mean, patterns, averager.resolution, uniforms[:, : len(block)])
            return group_sums(values.reshape(-1, len(block)), block - block[0], block[-1] - block[0] + 1)

        totals = np.zeros((len(evaluator.worlds) * len(averager.measures), n_patterns))
        firsts = range(0, len(rows), ROWS_AT_ONCE)
        for first, part in zip(firsts, in_threads(sums, firsts, self.n_jobs), strict=True):
            totals[:, rows[first] : rows[first] + part.shape[1]] += part
        return (totals / self.repeats).reshape(len(evaluator.worlds), len(averager.measures), -1)

    @cached_property
    def order(self) -> Ints:
        """It puts similar patterns together, so that a systematic sample is stratified."""
        if self.uncorrected is not None:
            return self.uncorrected.order
        return np.argsort(self.means[:, -1].mean(axis=0), kind="stable")

    def level(self, dataset: int) -> Floats:
        """The population's means, as worlds x measures x 1."""
        weights = self.population.weights(dataset)
        return self.means @ weights[:, None] / weights.sum()

    def bootstrap_moves(self, dataset: int, chosen: Ints) -> Floats:
        """How far the Bayesian bootstrap takes the means from `level`: worlds x measures x the chosen draws."""
        if self.uncorrected is not None:
            return self._corrected_moves(self.uncorrected, dataset, chosen)
        rng = generator(self.averager.seed, "bootstrap", dataset)
        weighted = self.population.bootstrap_means(self.means.reshape(-1, len(self.order)), dataset, len(chosen), rng)
        return weighted.T.reshape(*self.means.shape[:2], -1) - self.level(dataset)

    def _corrected_moves(self, plain: Anchor, dataset: int, chosen: Ints) -> Floats:
        """The plain moves plus the correction's, so a world that needs no correction keeps its bootstrap draws.

        Over the patterns, the correction is split into a part that follows the plain means and an uncorrelated rest.
        """
        moves, weights = plain.bootstrap_moves(dataset, chosen), self.population.weights(dataset)
        shares, before = weights / weights.sum(), plain.means.reshape(-1, len(weights))
        change = self.means.reshape(before.shape) - before
        centred = before - before @ shares[:, None]
        slopes = (change * shares) @ centred.T @ np.linalg.pinv((centred * shares) @ centred.T, 1e-8, hermitian=True)
        rng = generator(self.averager.seed, "bootstrap of the correction", dataset)
        weighted = self.population.bootstrap_means(change - slopes @ centred, dataset, len(chosen), rng).T
        weighted += slopes @ moves.reshape(weighted.shape) - change @ shares[:, None]
        return moves + weighted.reshape(moves.shape)
