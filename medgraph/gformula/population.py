"""The covariate distribution that effects are averaged over, and its Bayesian bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_rows, group_sums, matrix_power
from medgraph.families.family import Response
from medgraph.gformula.worlds import Chain, Rows
from medgraph.posterior.stan_program import confounder_dose
from medgraph.study.study import Study

MOST_DIRICHLET_UNITS = 2_000  # beyond this a Dirichlet-weighted mean is normal, and is drawn as such


class Line(NamedTuple):
    """One data set's patterns in some order, and the observations up to each."""

    patterns: Ints
    reached: Floats

    def systematic_sample(self, size: int, start: float) -> Ints:
        return self.patterns[np.searchsorted(self.reached, (np.arange(size) + start) * self.reached[-1] / size)]


class Population:
    """The distinct covariate patterns of all the data sets, and how often each data set has them."""

    def __init__(self, chain: Chain, datasets: Sequence[Study]) -> None:
        self.study = study = datasets[0]
        n_rows, terms = len(study.weights), chain.models[-1].baseline
        values = [np.concatenate([each.values(term.variable.name) for each in datasets]) for term in terms]
        offsets = np.zeros((len(chain.models) - 1, n_rows))
        for row, model in zip(offsets, chain.models, strict=False):
            row += model.family.offset(Response.of(study, model.name).exposure)
        dose = confounder_dose(study)
        keys = [*values, *(np.tile(column, len(datasets)) for column in (*offsets, dose))]
        example, pattern = group_rows(keys, n_rows * len(datasets))
        baseline = [term.columns(column[example]) for term, column in zip(terms, values, strict=True)]
        own = example % n_rows
        self.rows = Rows(np.vstack([np.empty((0, len(own))), *baseline]), offsets[:, own], dose[own])
        self.patterns = pattern.reshape(len(datasets), n_rows)

    def __len__(self) -> int:
        return len(self.rows.dose)

    def counts(self, dataset: int) -> Floats:
        return np.bincount(self.patterns[dataset], self.study.weights, len(self))

    def line(self, dataset: int, order: Ints | None = None) -> Line:
        counts = self.counts(dataset)
        present = np.flatnonzero(counts) if order is None else order[counts[order] > 0]
        return Line(present, np.cumsum(counts[present]))

    def bootstrap_means(self, values: Floats, dataset: int, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draws x quantities, from their values by pattern. Participants are the units that get random weights."""
        study, counts = self.study, self.counts(dataset)
        mean = values @ counts / counts.sum()
        sizes: Floats
        if study.cluster is None:
            shape = counts[counts > 0]
            totals, sizes = values[:, counts > 0] - mean[:, None], np.ones(len(shape))
        else:
            by_row = (values[:, self.patterns[dataset]] - mean[:, None]) * study.weights
            totals = group_sums(by_row, study.cluster, study.n_participants)
            sizes, shape = np.bincount(study.cluster, study.weights), np.ones(study.n_participants)
        if len(shape) <= MOST_DIRICHLET_UNITS:
            means = []
            for size in np.diff(np.append(np.arange(0, n_draws, 500), n_draws)):
                single = (shape == 1).all()
                weights = (
                    rng.standard_exponential((size, len(shape)))
                    if single
                    else rng.standard_gamma(shape, (size, len(shape)))
                )
                means.append(mean + weights @ totals.T / (weights @ sizes)[:, None])
            return np.concatenate(means)
        root = matrix_power((totals * shape) @ totals.T, 0.5) / (shape @ sizes)
        return mean + rng.standard_normal((n_draws, len(mean))) @ root
