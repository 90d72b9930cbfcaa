"""For each draw, the population's mean outcome in each world.

Where the covariate patterns are few, every draw meets every pattern. Otherwise every pattern is evaluated once, at the
posterior mean, and a sample of them measures how far each draw lies from that: a difference estimator. A pilot sets
the sample's size and the quadrature's resolution, so that neither error matters beside the posterior's own spread.
"""

from functools import cached_property

import numpy as np

from medgraph.arrays import Floats, Ints, group_sums
from medgraph.errors import MedgraphError
from medgraph.gformula.estimands import Plan, on_scale
from medgraph.gformula.population import Population
from medgraph.gformula.worlds import Chain, Draws
from medgraph.running import generator, in_threads

RESOLUTIONS = (1, 3, 5, 8, 12, 20, 32, 50, 80)
QUADRATURE_ERROR = 0.01  # in posterior standard deviations
ADDED_VARIANCE = 0.01  # as a share of the posterior's; an interval widens by half as much
PILOT_DRAWS = 96
SMALLEST_SAMPLE = 32
LARGEST_SIMULATED_SAMPLE = 8192
BLOCK = 30_000  # values evaluated at once, to stay within the processor's cache


class Standardiser:
    def __init__(self, chain: Chain, plan: Plan, draws: Draws, population: Population, seed: int) -> None:
        self.chain, self.plan, self.seed = chain, plan, seed
        self.n_draws = draws.parameters[0].coefficients.shape[1]
        self.draws = draws.with_mean()
        self.measures = chain.models[-1].family.measures
        self.pilot = np.linspace(0, self.n_draws - 1, min(PILOT_DRAWS, self.n_draws)).astype(int)
        self.resolution = 1
        self._meet(population)
        self.resolution = self._choose_resolution()
        self.sample_size, self.added_variance = self._choose_sample_size()

    def _meet(self, population: Population) -> None:
        self.population = population
        self.__dict__.pop("_anchor", None)

    def means(self, chosen: Ints, population: Population, purpose: int, n_jobs: int) -> Floats:
        """Worlds x measures x the chosen draws."""
        if population is not self.population:
            self._meet(population)
        rng = generator(self.seed, "bootstrap", purpose)
        if not self.chain.is_simulated and self.sample_size >= len(population):
            weights = population.bootstrap_means(np.eye(len(population)), len(chosen), rng)
            step = max(1, BLOCK // (len(population) * self.resolution))

            def weighted(first: int) -> Floats:
                means = self._evaluate(chosen[first : first + step], np.arange(len(population)), rng)
                return np.einsum("wlds,ds->wld", means, weights[first : first + step])

            return np.concatenate([weighted(first) for first in range(0, len(chosen), step)], axis=2)
        anchor = self._anchor[0]
        level = population.bootstrap_means(anchor.reshape(-1, len(population)), len(chosen), rng)
        sampled, sampled_anchor = self._sampled(chosen, self.sample_size, purpose, n_jobs)
        means = level.T.reshape(*anchor.shape[:2], -1) + sampled - sampled_anchor
        # Far from the anchor, the difference of two tiny risks can overshoot. The sample's own mean cannot.
        invalid = np.zeros(len(chosen), bool)
        for place, measure in enumerate(self.measures):
            if len(measure.scales) > 1:
                top = 1 if "odds_ratio" in measure.scales else np.inf
                invalid |= np.any((means[:, place] <= 0) | (means[:, place] >= top), axis=0)
        return np.where(invalid, sampled, means)

    def plug_in(self, draws: Draws) -> Floats:
        """Worlds x measures x draws on one fixed sample, so that differences between calls are smooth."""
        rows = self.population.systematic_sample(self._anchor[1], 4096, 0.5)
        return self.chain.means(
            draws, self.population.rows.take(rows), self.resolution, self._shares(4096, generator(self.seed))
        ).mean(axis=3)

    def _shares(self, size: int, rng: np.random.Generator) -> Floats:
        """Sobol points under a random shift."""
        if not self.chain.is_simulated:
            return np.empty((0, size))
        return np.clip((self._sobol[:, :size] + rng.random((self.chain.n_dimensions, 1))) % 1, 1e-12, 1 - 1e-12)

    @cached_property
    def _sobol(self) -> Floats:
        from scipy.stats import qmc

        points = qmc.Sobol(self.chain.n_dimensions, rng=generator(self.seed, "sobol")).random(LARGEST_SIMULATED_SAMPLE)
        return np.ascontiguousarray(points.T)

    def _evaluate(self, draws: Ints, rows: Ints, rng: np.random.Generator, resolution: int | None = None) -> Floats:
        chosen = self.population.rows.take(rows)
        return self.chain.means(
            self.draws.take(draws), chosen, resolution or self.resolution, self._shares(len(rows), rng)
        )

    @cached_property
    def _anchor(self) -> tuple[Floats, Ints]:
        """Worlds x measures x patterns at the posterior mean, and an order that puts similar patterns together."""
        counts = self.population.counts
        repeats = np.ones(len(counts), int)
        if self.chain.is_simulated:
            points = np.clip(32 * counts.sum(), 2**16, 2**22)
            repeats = np.ceil(points * counts / counts.sum()).astype(int)
        rows = np.repeat(np.arange(len(counts)), repeats)
        rng = generator(self.seed, "anchor")
        totals = np.zeros((len(self.chain.worlds) * len(self.measures), len(counts)))
        for block in np.split(rows, range(LARGEST_SIMULATED_SAMPLE, len(rows), LARGEST_SIMULATED_SAMPLE)):
            values = self._evaluate(np.array([self.n_draws]), block, rng).reshape(len(totals), -1)
            totals[:, block[0] : block[-1] + 1] += group_sums(values, block - block[0], block[-1] - block[0] + 1)
        anchor = (totals / repeats).reshape(len(self.chain.worlds), len(self.measures), -1)
        return anchor, np.argsort(anchor[:, -1].mean(axis=0), kind="stable")

    def _sampled(self, chosen: Ints, size: int, purpose: int, n_jobs: int, most: int = 100) -> tuple[Floats, Floats]:
        """Sample means at each draw and, on the same sample, at the anchor. Each block of draws has a fresh sample."""
        step = int(np.clip(BLOCK // (size * self.resolution), 8, most))
        order = self._anchor[1]

        def block(first: int) -> tuple[Floats, Floats]:
            rng = generator(self.seed, "sample", purpose, first)
            rows = self.population.systematic_sample(order, size, rng.random())
            means = self._evaluate(np.append(chosen[first : first + step], self.n_draws), rows, rng).mean(axis=3)
            return means[..., :-1], np.broadcast_to(means[..., -1:], means[..., :-1].shape)

        blocks = in_threads(
            block, range(0, len(chosen), step), n_jobs if len(chosen) * size * self.resolution > 1e6 else 1
        )
        return np.concatenate([own for own, _ in blocks], axis=2), np.concatenate([base for _, base in blocks], axis=2)

    def _effects(self, means: Floats) -> Floats:
        weights = self.plan.main_weights
        return np.vstack(
            [
                on_scale(weights, means[:, place], scale)
                for place, measure in enumerate(self.measures)
                for scale in measure.scales
            ]
        )

    def _choose_resolution(self) -> int:
        mediator = self.chain.models[0].family
        if self.chain.is_simulated or len(self.chain.models) == 1 or mediator.variable.levels:
            return 1
        rng = generator(self.seed)
        rows = self.population.systematic_sample(np.arange(len(self.population)), min(16, len(self.population)), 0.5)

        def effects(resolution: int) -> Floats:
            return self._effects(self._evaluate(self.pilot[::4], rows, rng, resolution).mean(axis=3))

        finest = effects(RESOLUTIONS[-1])
        for resolution in RESOLUTIONS[:-1]:
            error = np.sqrt(_relative_variance(effects(resolution) - finest, finest))
            if error < QUADRATURE_ERROR:
                return resolution
        if error > 25 * QUADRATURE_ERROR:
            raise MedgraphError(
                f"The outcome changes too sharply with '{mediator.variable.name}' to be averaged over it accurately. "
                "If that is a count with large values, declare it continuous."
            )
        return RESOLUTIONS[-1]

    def _choose_sample_size(self) -> tuple[int, float]:
        simulated = self.chain.is_simulated
        size = SMALLEST_SAMPLE
        while simulated or size < len(self.population):
            level = self._anchor[0] @ self.population.counts / self.population.counts.sum()
            one, other = (
                self._effects(level[..., None] + np.subtract(*self._sampled(self.pilot, size, purpose, 1, most=8)))
                for purpose in (10_001, 10_002)
            )
            added = _relative_variance((one - other) / np.sqrt(2), (one + other) / 2)
            if added < ADDED_VARIANCE * (1 + simulated) or (simulated and size == LARGEST_SIMULATED_SAMPLE):
                return size, added
            size *= 4 if added > 8 * ADDED_VARIANCE and size < LARGEST_SIMULATED_SAMPLE / 2 else 2
        return size, 0.0


def _relative_variance(errors: Floats, effects: Floats) -> float:
    """The worst mean squared error among the effects, over that effect's variance across draws."""
    variance = effects.var(axis=1)
    return float(np.max(np.square(errors).mean(axis=1) / np.maximum(variance, 1e-20 * variance.max() + 1e-300)))
