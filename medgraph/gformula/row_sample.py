"""The shortcut for many covariate patterns, or for a simulated chain: a difference estimator.

Every pattern is evaluated at the posterior mean (the anchor). A sample of patterns then measures how far each draw lies
from that. A pilot sizes the sample, so that its error is small beside the posterior's spread.
"""

from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.anchor import Anchor
from medgraph.gformula.averaging import BLOCK, PILOT_DRAWS, Groups, by_draw, relative_variance

# As shares of the posterior's variance, for the worst effect. An interval widens by half as much, and with 4,000 draws
# its width has a Monte Carlo error of 1.5% anyway.
ADDED_VARIANCE = 0.01
ADDED_BY_SIMULATION = 0.03
SMALLEST_SAMPLE = 32
SIMULATED_PILOT = 64
LARGEST_SIMULATION = 8192
DRAWS_A_SAMPLE = (50, 125)  # the fewest and the most
FEWEST_SAMPLES = 32  # so that their errors average out
WORTH_THREADS = 1e6  # values


class Sample(NamedTuple):
    size: int
    added_variance: float


class Run(NamedTuple):
    """Means over a sample for each draw. Each is worlds x measures x draws."""

    at_draw: Floats
    at_mean: Floats  # on the same sample and random numbers, at the posterior mean
    in_anchor: Floats  # the anchor's, on the same sample


class DifferenceEstimator:
    def __init__(self, anchor: Anchor) -> None:
        self.anchor, self.averager, self.population = anchor, anchor.averager, anchor.population

    def means(self, groups: Groups, sample: Sample) -> Floats:
        """Worlds x measures x draws."""
        run = self.run(groups, sample.size, "sample", self.draws_a_sample(sample.size))
        return self.bootstrapped(self.corrected(run, groups), groups)

    def draws_a_sample(self, size: int) -> int:
        return min(int(np.clip(BLOCK // size, *DRAWS_A_SAMPLE)), self.averager.n_draws // FEWEST_SAMPLES)

    def run(self, groups: Groups, size: int, purpose: str, step: int, sharing: int | None = None) -> Run:
        """`step` draws share a sample of patterns, and its random numbers too unless only `sharing` draws do."""
        averager, by_pattern = self.averager, self.anchor.means
        lines = {dataset: self.population.line(dataset, self.anchor.order) for dataset in groups}
        blocks = [
            (dataset, chosen[first : first + step])
            for dataset, chosen in groups.items()
            for first in range(0, len(chosen), step)
        ]

        def evaluate(block: tuple[int, Ints]) -> Floats:
            dataset, chosen = block
            rng = generator(averager.seed, purpose, chosen[0])
            rows = lines[dataset].systematic_sample(size, rng.random())
            # Each team of draws ends with the posterior mean, which also fills up the last team.
            team, place = np.divmod(np.arange(len(chosen)), sharing or len(chosen))
            teams = np.full((team[-1] + 1, place.max() + 2), averager.n_draws)
            teams[team, place] = chosen
            means = averager.average(teams, rows, averager.resolution, rng)
            in_anchor = by_pattern.take(rows, axis=2).mean(axis=2, keepdims=True)
            return np.stack(np.broadcast_arrays(means[..., team, place], means[..., team, -1], in_anchor))

        draws = np.concatenate(list(groups.values()))
        n_jobs = self.anchor.n_jobs if len(draws) * size * averager.resolution > WORTH_THREADS else 1
        return Run(*np.concatenate(in_threads(evaluate, blocks, n_jobs), axis=3)[..., np.argsort(draws)])

    def corrected(self, run: Run, groups: Groups, anchor_error: Floats | float = 0.0) -> Floats:
        """The means over the whole population."""
        levels = by_draw(groups, lambda dataset, chosen: self.anchor.level(dataset).repeat(len(chosen), axis=2))
        means = levels - anchor_error + (run.at_draw - run.at_mean)
        # Far from the anchor, the difference of two tiny risks can overshoot. The sample's own mean cannot.
        return self._if_possible(means, run.at_draw)

    def bootstrapped(self, means: Floats, groups: Groups) -> Floats:
        return self._if_possible(means + by_draw(groups, self.anchor.bootstrap_moves), means)

    def _if_possible(self, means: Floats, otherwise: Floats) -> Floats:
        invalid = np.zeros(means.shape[2], bool)
        for place, measure in enumerate(self.averager.measures):
            if len(measure.scales) > 1:
                top = 1 if "odds_ratio" in measure.scales else np.inf
                invalid |= np.any((means[:, place] <= 0) | (means[:, place] >= top), axis=0)
        return np.where(invalid, otherwise, means)

    def choose_sample(self) -> Sample:
        if self.anchor.uncorrected is not None:
            return DifferenceEstimator(self.anchor.uncorrected).choose_sample()
        if self.averager.evaluator.is_simulated:
            # The variance falls at least as fast as the size grows, so one small pilot serves.
            added = self._added_variance(SIMULATED_PILOT)
            size = rounded_size(SIMULATED_PILOT * added / ADDED_BY_SIMULATION, LARGEST_SIMULATION)
            return Sample(size, added * SIMULATED_PILOT / size)
        size = SMALLEST_SAMPLE
        while size < len(self.population):
            added = self._added_variance(size)
            if added < ADDED_VARIANCE:
                return Sample(size, added)
            size *= 4 if added > 8 * ADDED_VARIANCE else 2
        return Sample(size, 0.0)

    def _added_variance(self, size: int) -> float:
        """From how far two runs on the pilot's draws differ."""
        pilot, moves = {0: self.averager.pilot}, self.anchor.bootstrap_moves(0, self.averager.pilot)
        runs = [self.corrected(self.run(pilot, size, name, PILOT_DRAWS // 8), pilot) for name in ("first", "second")]
        return noise_share(*(self.averager.effects(self._if_possible(means + moves, means)) for means in runs))


def noise_share(one: Floats, other: Floats) -> float:
    """A run's noise as a share of the posterior's variance, for the worst effect. Each run is effects x draws."""
    share = relative_variance((one - other) / np.sqrt(2), (one + other) / 2)
    return share / max(1 - share / 2, 0.02)  # the mean of the two holds half the noise itself


def rounded_size(size: float, most: int) -> int:
    """A small sample's is a power of two, which evens out the points most."""
    size = int(np.clip(size, SMALLEST_SAMPLE, most))
    return size if size > 256 else 1 << (size - 1).bit_length()
