"""One estimate's draws, carried to imputations that are shifted.

The models keep their form, and nothing is sampled again. Each model's mode and curvature are found on every imputed
data set, unshifted and shifted, and pooled by Rubin's rules. Its draws then move by the change in the pooled mean, and
stretch by the change in the pooled covariance. So shift 0 is the main analysis, and the curve is continuous there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, matrix_power
from medgraph.core.threads import in_threads
from medgraph.gformula.completion import imputations, keeps_imputed_outcome, while_present, without_imputed_outcome
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.modelling import check_imputed_values
from medgraph.gformula.population import Population
from medgraph.missing.status import has_timed_gaps, without_untimed
from medgraph.posterior.laplace import Approximation, approximate
from medgraph.posterior.sampling import FEWEST_THREADED_ROWS
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density
from medgraph.regression.person_means import with_means_for
from medgraph.study.study import Study


class Pooled(NamedTuple):
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, normals: Sequence[Approximation]) -> Pooled:
        modes = np.array([normal.mode for normal in normals])
        within = np.mean([normal.root @ normal.root.T for normal in normals], axis=0)
        return cls(modes.mean(axis=0), within + np.cov(modes.T))


class ShiftRefit:
    def __init__(self, estimate: Estimate, column: str, arms: Sequence[int]) -> None:
        self.estimate, self.column, self.arms = estimate, column, arms
        self.completed = imputations(estimate.study, estimate.models, estimate.options, replayed=column)
        datasets = self.datasets(0.0)
        moving = {column, *([estimate.study.roles.outcome] if keeps_imputed_outcome(estimate.study) else [])}
        moving |= set(estimate.study.measurements(column))
        # By the place of each model that the shift reaches.
        self.unshifted = {
            place: self._normals(place, datasets, [posterior.normal_of(number) for number in range(len(datasets))])
            for place, (model, posterior) in enumerate(zip(estimate.models, estimate.posteriors, strict=True))
            if moving & set(model.columns_used)
        }

    def datasets(self, shift: float) -> list[Study]:
        from medgraph.missing.shifting import shifted  # complete data do without numba

        study, datasets = self.estimate.study, []
        for each in self.completed:
            replays = [each.replays[arm] for arm in self.arms if arm in each.replays]
            datasets.append(shifted(study, each.study, replays, self.column, shift))
        if has_timed_gaps(study):
            datasets = [without_untimed(dataset, study) for dataset in datasets]
        datasets = with_means_for(self.estimate.models, datasets)
        if study.visits and self.column != study.roles.outcome:
            return [while_present(dataset, study, self.estimate.models, self.estimate.options) for dataset in datasets]
        if self.column == study.roles.outcome or keeps_imputed_outcome(study):
            return datasets
        return [without_imputed_outcome(dataset, study) for dataset in datasets]

    def draws(self, shift: float) -> Mapping[Key, Floats]:
        estimate = self.estimate
        if shift == 0:
            return estimate.draws
        datasets = self.datasets(shift)
        if estimate.options.terms:
            check_imputed_values([term for model in estimate.models for term in model.terms], datasets)
        frees = [posterior.free for posterior in estimate.posteriors]
        for place, normals in self.unshifted.items():
            frees[place] = _carried(
                frees[place], Pooled.of(normals), Pooled.of(self._normals(place, datasets, normals))
            )
        if self.column in estimate.study.roles.baseline or any(model.person_means for model in estimate.models):
            estimate = replace(estimate, population=Population(estimate.models, datasets))
        return estimate.standardise(frees)[0]

    def _normals(self, place: int, datasets: Sequence[Study], guesses: Sequence[Approximation]) -> list[Approximation]:
        model, prior = self.estimate.models[place], self.estimate.priors[place]

        def normal(number: int) -> Approximation:
            return approximate(Density(Problem([model], [prior], datasets[number]).data()), guesses[number])

        n_jobs = self.estimate.options.n_jobs if self.estimate.study.n_rows >= FEWEST_THREADED_ROWS else 1
        return in_threads(normal, range(len(datasets)), n_jobs)


def _carried(free: Floats, before: Pooled, after: Pooled) -> Floats:
    root, whiten = matrix_power(before.covariance, 0.5), matrix_power(before.covariance, -0.5)
    stretch = root @ matrix_power(whiten @ after.covariance @ whiten, 0.5) @ whiten
    centre = free.mean(axis=0)
    return centre + (after.mean - before.mean) + (free - centre) @ stretch.T
