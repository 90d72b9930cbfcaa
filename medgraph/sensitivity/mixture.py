"""The models with a hidden confounder summed out, on one data set: their density at any bias, and its curvature."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation, curvature_by_gradients
from medgraph.posterior.priors import NormalPrior
from medgraph.posterior.sandwich import joint_normal
from medgraph.posterior.stan_program import Problem, StanData
from medgraph.posterior.stan_runners import Density
from medgraph.regression.derivatives import model_rows
from medgraph.regression.model import Model
from medgraph.sensitivity.mixture_curvature import MixtureCurvature
from medgraph.sensitivity.refit_checks import Refit, refit_with
from medgraph.sensitivity.refit_density import CorrectedDensity, RefitDensity
from medgraph.study.study import Study

MOST_BY_GRADIENTS = 15_000  # rows x models x parameters; beyond this, matrix products give a curvature sooner
# A study of over twice so many rows does most of its work on a sample.
FEWEST_SAMPLED = 4_000
SAMPLED_FOR_A_PARAMETER = 50


class Mixture:
    def __init__(
        self, models: Sequence[Model], priors: Sequence[NormalPrior], normals: Sequence[Approximation], study: Study
    ) -> None:
        """`normals` are the models' plain posteriors."""
        self.models, self.priors, self.normals, self.study = models, priors, normals, study
        self.plain, self.n_bias = joint_normal(normals), len(models) + 2
        self._n_sampled = max(FEWEST_SAMPLED, SAMPLED_FOR_A_PARAMETER * len(self.plain.mode))
        self.is_large = study.n_rows > 2 * self._n_sampled
        self._idle: list[Density] = []  # a thread takes one for itself

    @cached_property
    def _data(self) -> StanData:
        return Problem(self.models, self.priors, self.study, (np.zeros(self.n_bias), np.ones(self.n_bias))).data()

    @contextmanager
    def given(self, bias: Floats) -> Iterator[RefitDensity]:
        try:
            density = self._idle.pop()
        except IndexError:
            density = Density(self._data)
        yield RefitDensity(density, self.plain, bias)
        self._idle.append(density)

    def refit_at(self, density: RefitDensity, mode: Floats) -> Refit | None:
        """None at a saddle. A sample of the rows serves only where it leaves no doubt that the refit is sound."""
        if self.is_large:
            refit = refit_with(self.sampled_curvature(density.bias, mode), mode)
            if refit and refit.wide_axis is None:
                return refit
        return refit_with(self.curvature(density, mode), mode)

    def curvature(self, density: RefitDensity, point: Floats) -> Floats:
        if self.study.n_rows * len(self.models) * len(point) <= MOST_BY_GRADIENTS:
            return curvature_by_gradients(density, point)
        return self._by_products(density, point)

    @cached_property
    def _by_products(self) -> MixtureCurvature:
        return MixtureCurvature(self.models, self.priors, self.study)

    def sampled_curvature(self, bias: Floats, point: Floats) -> Floats:
        """The sample gives only the change from the plain fit, so its error vanishes with the bias."""
        sample, error_without_bias = self._sample
        with sample.given(bias) as density:
            return sample.curvature(density, point) - error_without_bias

    @contextmanager
    def sampled_near(self, density: RefitDensity, point: Floats) -> Iterator[RefitDensity]:
        """A stand-in for the density, which is exact at this point and far quicker."""
        with self._sample[0].given(density.bias) as sampled:
            yield CorrectedDensity(sampled, density.at(point))

    @cached_property
    def _sample(self) -> tuple[Mixture, Floats]:
        rows = leverage_sample(self.models, self.normals, self.study, self._n_sampled)
        sample, identity = Mixture(self.models, self.priors, self.normals, rows), np.eye(len(self.plain.mode))
        with sample.given(np.zeros(self.n_bias)) as density:
            return sample, sample.curvature(density, np.zeros(len(identity))) - identity


def leverage_sample(models: Sequence[Model], normals: Sequence[Approximation], study: Study, size: int) -> Study:
    """A weighted systematic sample. Half of a row's chance follows its leverage, so rare levels and events are kept."""
    leverage = np.zeros(study.n_rows)
    for model, (mode, root) in zip(models, normals, strict=True):
        scores, factors, _ = model_rows(model, mode, study)
        for part in (scores, *factors.swapaxes(0, 1)):
            leverage += study.weights * np.square(root.T @ part).sum(axis=0)
    chances = np.minimum(size * (leverage / leverage.sum() + study.weights / study.weights.sum()) / 2, 1)
    order = np.argsort(leverage, kind="stable")  # so no pattern in the file's order can line up with the steps
    rows = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
    return study.rows(rows, weights=study.weights[rows] / chances[rows])
