"""For each draw, the population's mean outcome in each world.

Where the covariate patterns are few, every draw meets every pattern. Otherwise every pattern is evaluated once, at the
posterior mean, and a sample of them measures how far each draw lies from that: a difference estimator. A pilot sets
the sample's size and the quadrature's resolution, so that neither error matters beside the posterior's own spread.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums, keep_freed_memory
from medgraph.core.errors import MedgraphError
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.estimands import Plan, on_scale
from medgraph.gformula.evaluation import Draws, Evaluator
from medgraph.gformula.population import Population
from medgraph.posterior.sampling import dataset_of_draws

RESOLUTIONS = (1, 3, 5, 8, 12, 20, 32, 50, 80)
QUADRATURE_ERROR = 0.01  # in posterior standard deviations
# As shares of the posterior's variance, for the worst effect. An interval widens by half as much, and with 4,000 draws
# its width has a Monte Carlo error of 1.5% anyway.
ADDED_VARIANCE = 0.01
ADDED_BY_SIMULATION = 0.03
PILOT_DRAWS = 192
SMALLEST_SAMPLE = 32
SIMULATED_PILOT = 256
LARGEST_SIMULATION = 8192
TRUSTS = (0.35, 0.7, 0.9, 1.0)
PLUG_IN_SAMPLE = 4096
DRAWS_A_SAMPLE = (50, 125)  # the fewest and the most
FEWEST_SAMPLES = 32  # so that their errors average out
BLOCK = 65_536  # values evaluated at once, to stay within the processor's cache
WORTH_THREADS = 1e6  # values


class Parts(NamedTuple):
    """Of the difference estimator. Each is worlds x measures x draws."""

    sampled: Floats
    sampled_anchor: Floats  # on the same sample, at the posterior mean
    anchor: Floats  # on every pattern, at the posterior mean
    bootstrapped: Floats  # the same, under each draw's random weights


class Standardiser:
    def __init__(
        self, evaluator: Evaluator, plan: Plan, draws: Draws, population: Population, seed: int, n_jobs: int
    ) -> None:
        self.evaluator, self.plan, self.population, self.seed, self.n_jobs = evaluator, plan, population, seed, n_jobs
        self.n_draws = draws.parameters[0].coefficients.shape[1]
        self.draws = draws.with_mean()
        self.measures = evaluator.models[-1].family.measures
        self.pilot = np.linspace(0, self.n_draws - 1, min(PILOT_DRAWS, self.n_draws)).astype(int)
        keep_freed_memory()
        self.resolution = self._choose_resolution()

    def means(self) -> tuple[Floats, float]:
        """Worlds x measures x draws, and the share of variance that sampling adds."""
        owner = dataset_of_draws(self.n_draws, len(self.population.patterns))
        groups = {dataset: np.flatnonzero(owner == dataset) for dataset in range(len(self.population.patterns))}
        size, trust, added = self._choose_sample()
        if size >= len(self.population) and not self.evaluator.is_simulated:
            return _by_draw(groups, self._in_full), added
        step = min(int(np.clip(BLOCK // size, *DRAWS_A_SAMPLE)), self.n_draws // FEWEST_SAMPLES)
        return self._corrected(self._parts(groups, size, "sample", step), trust), added

    def plug_in(self, draws: Draws) -> Floats:
        """Worlds x measures x draws on one fixed sample, so that differences between calls are smooth."""
        size = LARGEST_SIMULATION if self.evaluator.is_simulated else PLUG_IN_SAMPLE
        rows = self.population.line(0).systematic_sample(size, 0.5)
        rows, times = (rows, np.ones(len(rows))) if self.evaluator.is_simulated else np.unique(rows, return_counts=True)
        shares = spread_points(len(self.evaluator.noises), len(rows), generator(self.seed))
        return self.evaluator.means(
            draws, self.population.rows.take(rows), self.resolution, shares, times / times.sum()
        )

    def _in_full(self, dataset: int, chosen: Ints) -> Floats:
        population, rng = self.population, generator(self.seed, "bootstrap", dataset)
        weights = population.bootstrap_means(np.eye(len(population)), dataset, len(chosen), rng)
        step = max(1, BLOCK // (len(population) * self.resolution))
        blocks = [slice(first, first + step) for first in range(0, len(chosen), step)]
        means = [
            self.evaluator.means(
                self.draws.take(chosen[part]), population.rows, self.resolution, np.empty((0, 0)), weights[part]
            )
            for part in blocks
        ]
        return np.concatenate(means, axis=2)

    def _average(self, chosen: Ints, rows: Ints, resolution: int, rng: np.random.Generator) -> Floats:
        """Worlds x measures x the chosen draws, over these rows."""
        draws, shares = self.draws.take(chosen), spread_points(len(self.evaluator.noises), len(rows), rng)
        n_blocks = min(len(rows), -(-len(chosen) * len(rows) * resolution // BLOCK))
        sums = [
            self.evaluator.means(draws, self.population.rows.take(part), resolution, points, np.ones(len(part)))
            for part, points in zip(np.array_split(rows, n_blocks), np.array_split(shares, n_blocks, 1), strict=True)
        ]
        return np.sum(sums, axis=0) / len(rows)

    @cached_property
    def _anchor(self) -> Floats:
        """Worlds x measures x patterns, at the posterior mean."""
        population, mean = self.population, self.draws.take(np.array([self.n_draws]))
        repeats = np.ones(len(population), int)
        if self.evaluator.is_simulated:
            most = reduce(np.maximum, map(population.weights, range(len(population.patterns))))
            repeats = np.ceil(np.clip(32, 2**16 / population.study.n, 2**22 / population.study.n) * most).astype(int)
        rows = np.repeat(np.arange(len(population)), repeats)
        size = LARGEST_SIMULATION

        def sums(first: int) -> Floats:
            block = rows[first : first + size]
            shares = spread_points(len(self.evaluator.noises), size, generator(self.seed, "anchor", first))
            values = self.evaluator.means(mean, population.rows.take(block), self.resolution, shares[:, : len(block)])
            return group_sums(values.reshape(-1, len(block)), block - block[0], block[-1] - block[0] + 1)

        totals = np.zeros((len(self.evaluator.worlds) * len(self.measures), len(population)))
        firsts = range(0, len(rows), size)
        for first, part in zip(firsts, in_threads(sums, firsts, self.n_jobs), strict=True):
            totals[:, rows[first] : rows[first] + part.shape[1]] += part
        return (totals / repeats).reshape(len(self.evaluator.worlds), len(self.measures), -1)

    def _levels(self, dataset: int, chosen: Ints) -> Floats:
        """The anchor's means, and those under the Bayesian bootstrap: each worlds x measures x draws."""
        anchor, rng = self._anchor.reshape(-1, len(self.population)), generator(self.seed, "bootstrap", dataset)
        weights = self.population.weights(dataset)
        weighted = self.population.bootstrap_means(anchor, dataset, len(chosen), rng).T
        plain = np.broadcast_to(anchor @ weights[:, None] / weights.sum(), weighted.shape)
        return np.stack([plain, weighted]).reshape(2, *self._anchor.shape[:2], -1)

    @cached_property
    def _order(self) -> Ints:
        """It puts similar patterns together, so that a systematic sample is stratified."""
        return np.argsort(self._anchor[:, -1].mean(axis=0), kind="stable")

    def _parts(self, groups: Mapping[int, Ints], size: int, purpose: str, step: int) -> Parts:
        """For each data set's draws. `step` draws share a sample."""
        lines = {dataset: self.population.line(dataset, self._order) for dataset in groups}
        blocks = [
            (dataset, chosen[first : first + step])
            for dataset, chosen in groups.items()
            for first in range(0, len(chosen), step)
        ]

        def evaluate(block: tuple[int, Ints]) -> Floats:
            dataset, chosen = block
            rng = generator(self.seed, purpose, chosen[0])
            rows = lines[dataset].systematic_sample(size, rng.random())
            return self._average(np.append(chosen, self.n_draws), rows, self.resolution, rng)

        draws = np.concatenate(list(groups.values()))
        means = in_threads(evaluate, blocks, self.n_jobs if len(draws) * size * self.resolution > WORTH_THREADS else 1)
        own = np.concatenate([block[..., :-1] for block in means], axis=2)
        anchors = np.concatenate([np.repeat(block[..., -1:], block.shape[2] - 1, axis=2) for block in means], axis=2)
        order = np.argsort(draws)
        return Parts(own[..., order], anchors[..., order], *_by_draw(groups, self._levels))

    def _corrected(self, parts: Parts, trust: float) -> Floats:
        """`trust` is the share of a sample's error at the anchor that is taken to hold at the draws too."""
        means = parts.sampled - trust * (parts.sampled_anchor - parts.anchor) + (parts.bootstrapped - parts.anchor)
        # Far from the anchor, the difference of two tiny risks can overshoot. The sample's own mean cannot.
        invalid = np.zeros(means.shape[2], bool)
        for place, measure in enumerate(self.measures):
            if len(measure.scales) > 1:
                top = 1 if "odds_ratio" in measure.scales else np.inf
                invalid |= np.any((means[:, place] <= 0) | (means[:, place] >= top), axis=0)
        return np.where(invalid, parts.sampled, means)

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
        mediator = self.evaluator.models[0].family
        if self.evaluator.is_simulated or len(self.evaluator.models) == 1 or mediator.variable.levels:
            return 1
        rng = generator(self.seed)
        rows = self.population.line(0).systematic_sample(min(16, len(self.population)), 0.5)

        def effects(resolution: int) -> Floats:
            return self._effects(self._average(self.pilot[::8], rows, resolution, rng))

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

    def _choose_sample(self) -> tuple[int, float, float]:
        """Its size, the trust in its anchor, and the share of variance that it adds."""
        if self.evaluator.is_simulated:
            # The variance falls at least as fast as the size grows, so one small pilot serves.
            pilot = min(SIMULATED_PILOT, 64 * len(self.evaluator.noises))
            added, trust = self._try_sample(pilot, TRUSTS)
            size = int(np.clip(pilot * added / ADDED_BY_SIMULATION, pilot, LARGEST_SIMULATION))
            if size < SIMULATED_PILOT:  # where a power of two evens out the points most
                size = 1 << (size - 1).bit_length()
            return size, trust, added * pilot / size
        size = SMALLEST_SAMPLE
        while size < len(self.population):
            added, trust = self._try_sample(size, (1.0,))
            if added < ADDED_VARIANCE:
                return size, trust, added
            size *= 4 if added > 8 * ADDED_VARIANCE else 2
        return size, 1.0, 0.0

    def _try_sample(self, size: int, trusts: Sequence[float]) -> tuple[float, float]:
        """The least added variance, from how far two runs differ, and the trust that gives it."""
        runs = [self._parts({0: self.pilot}, size, name, PILOT_DRAWS // 8) for name in ("first", "second")]

        def added(trust: float) -> float:
            one, other = (self._effects(self._corrected(run, trust)) for run in runs)
            share = _relative_variance((one - other) / np.sqrt(2), (one + other) / 2)
            return share / max(1 - share / 2, 0.02)  # the mean of the two holds half the noise itself

        return min((added(trust), trust) for trust in trusts)


def _by_draw(groups: Mapping[int, Ints], values: Callable[[int, Ints], Floats]) -> Floats:
    """Each data set's values, along a last axis in the order of the draws."""
    order = np.argsort(np.concatenate(list(groups.values())))
    return np.concatenate([values(*group) for group in groups.items()], axis=-1)[..., order]


def _relative_variance(errors: Floats, effects: Floats) -> float:
    """The worst mean squared error among the effects, over that effect's variance across draws."""
    variance = effects.var(axis=1)
    return float(np.max(np.square(errors).mean(axis=1) / np.maximum(variance, 1e-20 * variance.max() + 1e-300)))
