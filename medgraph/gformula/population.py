"""The covariate distribution that effects are averaged over, and its Bayesian bootstrap."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_rows, matrix_power
from medgraph.gformula.evaluation import Rows
from medgraph.posterior.stan_program import confounder_dose
from medgraph.regression.model import Specification
from medgraph.study.sampling_variance import unit_counts, unit_totals, within_strata
from medgraph.study.study import Study

MOST_DIRICHLET_UNITS = 2_000  # beyond this a Dirichlet-weighted mean is normal, and is drawn as such
DRAWS_AT_ONCE = 500


class Line(NamedTuple):
    """One data set's patterns in some order, and the weight up to each."""

    patterns: Ints
    reached: Floats

    def systematic_sample(self, size: int, start: float) -> Ints:
        return self.patterns[np.searchsorted(self.reached, (np.arange(size) + start) * self.reached[-1] / size)]


class Population:
    """The distinct covariate patterns of all the data sets, and how often each data set has them."""

    def __init__(self, models: Specification, datasets: Sequence[Study]) -> None:
        self.study = study = datasets[0]
        exposures = [model.family.variable.exposure for model in models[:-1]]
        names = [*study.roles.baseline, *filter(None, exposures)]
        values = {name: np.concatenate([each.values(name) for each in datasets]) for name in names}
        dose = np.tile(confounder_dose(study), len(datasets))
        example, pattern = group_rows([*values.values(), dose], len(dose))
        self.rows = Rows(values, dose).take(example)
        self.patterns = pattern.reshape(len(datasets), study.n_rows)
        self._studies = [study] * len(datasets)  # whose weights each data set has

    def within(self, name: str, code: float) -> Self:
        """The people at one level. The others stay at a weight of zero, so that every cluster keeps its place."""
        kept, part = self.rows.values[name] == code, copy(self)
        part.rows = self.rows.take(np.flatnonzero(kept))
        part.patterns = np.maximum(np.cumsum(kept) - 1, 0)[self.patterns]
        part._studies = [
            replace(study, weights=study.weights * members)
            for study, members in zip(self._studies, kept[self.patterns], strict=True)
        ]
        return part

    def held_at(self, name: str, value: float) -> Self:
        """Everyone, with one covariate set to a value."""
        held = copy(self)
        held.rows = self.rows._replace(values={**self.rows.values, name: np.full(len(self), value)})
        return held

    def __len__(self) -> int:
        return len(self.rows.dose)

    def weights(self, dataset: int) -> Floats:
        """Of each pattern."""
        return np.bincount(self.patterns[dataset], self._studies[dataset].weights, len(self))

    def line(self, dataset: int, order: Ints | None = None) -> Line:
        weights = self.weights(dataset)
        present = np.flatnonzero(weights) if order is None else order[weights[order] > 0]
        return Line(present, np.cumsum(weights[present]))

    def bootstrap_means(self, values: Floats, dataset: int, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draws x quantities, from their values by pattern. The independent units get random weights."""
        study, weights = self._studies[dataset], self.weights(dataset)
        mean = values @ weights / weights.sum()
        # A unit stands for `counts` participants, each of weight `sizes`, who each add `totals` to the weighted sum.
        counts: Floats
        sizes: Floats
        if not study.has_design:
            counts = np.bincount(self.patterns[dataset], study.counts * (study.weights > 0), len(self))[weights > 0]
            sizes = weights[weights > 0] / counts
            totals = (values[:, weights > 0] - mean[:, None]) * sizes
        else:
            counts, sizes = unit_counts(study), unit_totals(np.ones((1, study.n_rows)), study)[0]
            totals = within_strata(unit_totals(values[:, self.patterns[dataset]] - mean[:, None], study), study)
            totals -= (totals @ counts / counts.sum())[:, None]
        if len(counts) > MOST_DIRICHLET_UNITS:
            root = matrix_power((totals * counts) @ totals.T, 0.5) / (counts @ sizes)
            return mean + rng.standard_normal((n_draws, len(mean))) @ root
        means = []
        for first in range(0, n_draws, DRAWS_AT_ONCE):
            shape = min(DRAWS_AT_ONCE, n_draws - first), len(counts)
            gammas = rng.standard_exponential(shape) if (counts == 1).all() else rng.standard_gamma(counts, shape)
            means.append(mean + gammas @ totals.T / (gammas @ sizes)[:, None])
        return np.concatenate(means)
