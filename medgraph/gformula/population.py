"""The covariate distribution that effects are averaged over, and its Bayesian bootstrap."""

import numpy as np

from medgraph.arrays import Floats, Ints, group_rows, group_sums, matrix_power
from medgraph.families.base import Response
from medgraph.gformula.program import confounder_dose
from medgraph.gformula.worlds import Chain, Rows
from medgraph.study.study import Study

MOST_DIRICHLET_UNITS = 2_000  # beyond this a Dirichlet-weighted mean is normal, and is drawn as such


class Population:
    def __init__(self, chain: Chain, study: Study) -> None:
        n_rows = len(study.weights)
        terms = chain.models[-1].baseline
        baseline = np.vstack(
            [np.empty((0, n_rows)), *(term.columns(study.values(term.variable.name)) for term in terms)]
        )
        offsets = np.zeros((len(chain.models) - 1, n_rows))
        for row, model in zip(offsets, chain.models, strict=False):
            row += model.family.offset(Response.of(study, model.name).exposure)
        dose = confounder_dose(study)
        keys = [*(study.columns[term.variable.name] for term in terms), *offsets, dose]
        example, self.pattern = group_rows(keys, n_rows)
        self.rows = Rows(baseline, offsets, dose).take(example)
        self.counts = np.bincount(self.pattern, study.weights)
        self.study = study

    def __len__(self) -> int:
        return len(self.counts)

    def systematic_sample(self, order: Ints, size: int, start: float) -> Ints:
        """Patterns at even steps through the population, lined up in this order."""
        reached = np.cumsum(self.counts[order])
        return order[np.searchsorted(reached, (np.arange(size) + start) * reached[-1] / size)]

    def bootstrap_means(self, values: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draws x quantities, from their values by pattern. Participants are the units that get random weights."""
        study = self.study
        mean = values @ self.counts / self.counts.sum()
        sizes: Floats
        shape: Floats
        totals, sizes, shape = values - mean[:, None], np.ones(len(self)), self.counts
        if study.cluster is not None:
            totals = group_sums(totals[:, self.pattern] * study.weights, study.cluster, study.n_participants)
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
