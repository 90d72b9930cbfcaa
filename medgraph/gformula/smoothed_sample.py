"""The shortcut for a chain whose levels jump: two small samples at each draw, smoothed across the draws.

A simulated level or count moves by whole steps, so the anchor removes little of its noise, and a sample that added 3%
to an effect's variance would need thousands of rows. Here the samples grow until `smoothing.py` can do the rest.
"""

from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Categorical
from medgraph.gformula.averaging import BLOCK, Groups, by_draw
from medgraph.gformula.row_sample import (
    ADDED_BY_SIMULATION,
    LARGEST_SIMULATION,
    DifferenceEstimator,
    Run,
    Sample,
    noise_share,
    rounded_size,
)
from medgraph.gformula.smoothing import from_link_scale, regressors, smoothed, to_link_scale

WORTH_SMOOTHING = 256  # rows that a sample would need without it
LARGEST_FIRST = 128  # rows; the pilot's few draws cannot measure a noise that needs more
DRAWS_A_TEAM = 7  # that share their random numbers. With more, the noise would not average out.
FEWEST_TEAMS = 7  # evaluated at once
# As shares of the posterior's variance, for the worst effect.
MOST_NOISE = 0.4  # before smoothing
MOST_MISS = 0.05  # between the smoothed variance, and the covariance of the two runs
LEAST_GROWTH = 1.25  # these are aims, measured with error, and a sample that nearly meets them is not worth adding to
# The refits for a hidden confounder are far fewer than the draws, which leaves more Monte Carlo error than this does.
SLACK_WITH_A_CONFOUNDER = 2.5


class Smoothed(NamedTuple):
    linked: Floats  # the means, on the link scale
    basis: Floats
    noise: float  # before smoothing
    miss: float


class SmoothedSample:
    """Holds two independent runs, each pooled over the samples so far."""

    def __init__(self, estimator: DifferenceEstimator, groups: Groups) -> None:
        self.estimator, self.averager, self.groups = estimator, estimator.averager, groups
        self.sizes: list[int] = []
        self._pooled: Floats = np.zeros(1)

    def add(self, size: int) -> None:
        estimator = self.estimator
        # The two runs share out the samples, so each may serve twice the draws.
        step = max(min(2 * estimator.draws_a_sample(size), BLOCK // size) // DRAWS_A_TEAM, FEWEST_TEAMS) * DRAWS_A_TEAM
        runs = [estimator.run(self.groups, size, f"{name} {len(self.sizes)}", step, DRAWS_A_TEAM) for name in "AB"]
        self.sizes.append(size)
        share = size / sum(self.sizes)
        self._pooled = np.array(runs) if share == 1 else (1 - share) * self._pooled + share * np.array(runs)

    def halves(self) -> list[Floats]:
        """Each run's means. The teams' own simulations at the posterior mean are pooled with the anchor's."""
        runs = [Run(*run) for run in self._pooled]
        n_simulated = 2 * sum(self.sizes) * self.averager.n_draws / DRAWS_A_TEAM
        gap = np.mean([run.in_anchor - run.at_mean for run in runs], axis=(0, 3))[..., None]
        anchor_error = gap * n_simulated / (n_simulated + self.estimator.anchor.repeats.sum())
        return [self.estimator.corrected(run, self.groups, anchor_error) for run in runs]

    def linked_halves(self) -> Floats:
        return np.array([to_link_scale(half, self.averager.measures) for half in self.halves()])

    def smooth(self) -> Smoothed:
        averager = self.averager
        halves = self.halves()
        one, other = (each - each.mean(axis=1, keepdims=True) for each in map(averager.effects, halves))
        noise, basis = noise_share(one, other) / 2, regressors(self._parameters(), one + other)
        linked = smoothed(
            to_link_scale(halves[0], averager.measures), to_link_scale(halves[1], averager.measures), basis
        )
        variance = averager.effects(from_link_scale(linked, averager.measures)).var(axis=1)
        misses = np.abs(variance - np.mean(one * other, axis=1)) / np.maximum(variance, 1e-20 * variance.max() + 1e-300)
        return Smoothed(linked, basis, noise, float(misses.max()))

    def _parameters(self) -> Floats:
        """All that the means depend on, with a column a draw. Imputed covariates set each data set's level."""
        rows = [self.averager.draws.as_rows()[:, :-1]]
        if len(self.groups) > 1:
            which = np.eye(len(self.groups))
            rows.append(by_draw(self.groups, lambda dataset, chosen: which[:, [dataset] * len(chosen)]))
        return np.vstack(rows)


def smoothed_means(estimator: DifferenceEstimator, groups: Groups, plain: Sample) -> tuple[Floats, float]:
    """Worlds x measures x draws, and the share of variance that is added. `plain` is the sample needed without this."""
    averager, uncorrected = estimator.averager, estimator.anchor.uncorrected
    sample = SmoothedSample(DifferenceEstimator(uncorrected) if uncorrected else estimator, groups)
    found, added = _grown(sample, plain)
    linked = found.linked
    if uncorrected:  # smoothed apart, so that a world that needs no correction keeps its draws
        corrected = SmoothedSample(estimator, groups)
        for size in sample.sizes:
            corrected.add(size)
        one, other = corrected.linked_halves() - sample.linked_halves()
        linked = linked + smoothed(one, other, found.basis)
    means = from_link_scale(linked, averager.measures)
    if isinstance(averager.evaluator.models[-1].family, Categorical):
        for visit in set(averager.evaluator.visits):
            levels = [own == visit for own in averager.evaluator.visits]
            means[:, levels] /= means[:, levels].sum(axis=1, keepdims=True)
    return estimator.bootstrapped(means, groups), added


def _grown(sample: SmoothedSample, plain: Sample) -> tuple[Smoothed, float]:
    """The regression keeps a share of the noise: its number of regressors over the number of draws."""
    n_draws, draws = sample.averager.n_draws, sample.averager.draws
    slack = 1 if draws.hidden is None else SLACK_WITH_A_CONFOUNDER
    most = slack * float(np.clip(ADDED_BY_SIMULATION * n_draws / len(draws.as_rows()), 0.06, MOST_NOISE))
    size = rounded_size(
        plain.size * plain.added_variance / most / 2, LARGEST_FIRST if slack == 1 else LARGEST_FIRST // 2
    )
    while True:
        sample.add(size)
        found, size_so_far = sample.smooth(), sum(sample.sizes)
        added = found.noise * len(found.basis) / n_draws
        growth = max(found.noise / MOST_NOISE, added / ADDED_BY_SIMULATION, found.miss / MOST_MISS) / slack
        room = LARGEST_SIMULATION // 2 - size_so_far
        if growth < LEAST_GROWTH or found.noise < ADDED_BY_SIMULATION or room <= 0:
            return found, added
        # On evenly spread points, the noise falls a little faster than the size grows.
        size = rounded_size(size_so_far * (max(growth**0.85, 1.5) - 1), room)
