"""For each draw, the population's mean outcome in each world, under the Bayesian bootstrap of the covariates.

Where the covariate patterns are few, every draw meets every pattern. Otherwise `row_sample.py` takes a sample of them,
and where that would have to be large, `smoothed_sample.py` takes a smaller one.
"""

from functools import partial

import numpy as np

from medgraph.core.arrays import Floats, Ints, keep_freed_memory
from medgraph.core.progress import stage
from medgraph.core.seeds import generator
from medgraph.gformula.anchor import Anchor
from medgraph.gformula.averaging import BLOCK, Averager, by_draw
from medgraph.gformula.row_sample import DifferenceEstimator
from medgraph.gformula.smoothed_sample import WORTH_SMOOTHING, smoothed_means
from medgraph.posterior.sampling import dataset_of_draws


@stage("standardisation")
def standardised_means(averager: Averager, n_jobs: int) -> tuple[Floats, float]:
    """Worlds x measures x draws, and the share of variance that sampling adds."""
    keep_freed_memory()
    n_datasets = len(averager.population.patterns)
    owner = dataset_of_draws(averager.n_draws, n_datasets)
    groups = {dataset: np.flatnonzero(owner == dataset) for dataset in range(n_datasets)}
    shortcut = DifferenceEstimator(Anchor(averager, n_jobs))
    sample = shortcut.choose_sample()
    if sample.size >= len(averager.population) and not averager.evaluator.is_simulated:
        return by_draw(groups, partial(_on_every_pattern, averager)), 0.0
    if averager.evaluator.is_simulated and sample.size > WORTH_SMOOTHING:
        return smoothed_means(shortcut, groups, sample)
    return shortcut.means(groups, sample), sample.added_variance


def _on_every_pattern(averager: Averager, dataset: int, chosen: Ints) -> Floats:
    population, rng = averager.population, generator(averager.seed, "bootstrap", dataset)
    weights = population.bootstrap_means(np.eye(len(population)), dataset, len(chosen), rng)
    step, means = max(1, BLOCK // (len(population) * averager.resolution)), []
    for first in range(0, len(chosen), step):
        draws, own = averager.draws.take(chosen[first : first + step]), weights[first : first + step]
        means.append(averager.evaluator.means(draws, population.rows, averager.resolution, np.empty((0, 0)), own))
    return np.concatenate(means, axis=2)
