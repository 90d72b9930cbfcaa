"""A refit's curvature from matrix products, where one gradient for each parameter would take far longer.

By Louis's identity, the information is its mean over U's two states, less the variance of the score between them.
The mean has one block for each model. The aux, whose priors are Stan's, take their part of it from gradients, but one
gradient serves one aux of every model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Derivatives, Family, Observed, Response
from medgraph.posterior.priors import NormalPrior
from medgraph.posterior.stan_program import confounder_dose
from medgraph.regression.derivatives import derivatives_at, information_of
from medgraph.regression.model import Model
from medgraph.sensitivity.refit_density import RefitDensity
from medgraph.study.study import Study

NUDGE = 1e-3  # in posterior SDs
AUX_NUDGE = 1e-7


class _Block(NamedTuple):
    """The rows of one model that share their aux and have the response."""

    place: int  # of the model
    rows: Ints
    predictors: Floats
    observed: Observed  # the rows twice over: without U, and with it
    aux_map: Floats


class MixtureCurvature:
    def __init__(self, models: Sequence[Model], priors: Sequence[NormalPrior], study: Study) -> None:
        self.models, self.weights, self.dose = models, study.weights, confounder_dose(study)
        self.of_priors = [prior.rows.T @ prior.rows for prior in priors]
        ends = np.cumsum([model.n_parameters for model in models])
        self.slices = [slice(end - model.n_parameters, end) for model, end in zip(models, ends, strict=True)]
        # Of each parameter: its place among its model's aux, which is negative for a coefficient.
        self.aux_number = np.concatenate([np.arange(model.n_parameters) - model.n_coefficients for model in models])
        self.owner = np.repeat(np.arange(len(models)), [model.n_parameters for model in models])
        self.blocks = []
        for place, model in enumerate(models):
            response, design = Response.of(study, model.name), model.design(study)
            for stratum, aux_map in zip(model.strata(study), model.aux_maps, strict=True):
                rows = stratum[~np.isnan(response.values[stratum])]
                if len(rows):
                    observed = model.family.observed(response.rows(np.tile(rows, 2)))
                    self.blocks.append(_Block(place, rows, design.take(rows, axis=1), observed, aux_map))

    def __call__(self, density: RefitDensity, point: Floats) -> Floats:
        """The point and the curvature are in the density's units."""
        mode, root = density.plain
        free = mode + root @ point
        means, score_gaps = self._of_rows(free, density.bias)
        variance = score_gaps @ score_gaps.T
        self._fill_in_aux(means, variance, density, free)
        information = -variance
        for own, mean in zip(self.slices, means, strict=True):
            information[own, own] += mean
        for own in self.slices:  # the models are independent in the plain posterior
            information[own] = root[own, own].T @ information[own]
            information[:, own] = information[:, own] @ root[own, own]
        return information

    def _of_rows(self, free: Floats, bias: Floats) -> tuple[list[Floats], Floats]:
        """Each model's mean information on its coefficients, and parameters x rows: the scores' signed SDs."""
        log_odds = bias[0] + bias[1] * self.dose
        centred = np.array([[0], [1]]) - np.average(special.expit(log_odds), weights=self.weights)
        predictions = []
        for block in self.blocks:
            model, part = self.models[block.place], free[self.slices[block.place]]
            family, size = model.family, model.n_coefficients
            eta = part[:size].reshape(-1, family.n_equations).T @ block.predictors
            eta = (eta[:, None] + family.shift_in_eta(bias[2 + block.place] * centred)).reshape(len(eta), -1)
            aux, jacobian = _aux_and_jacobian(family, block.aux_map, part[size:])
            without, with_u = _by_state(_log_lik(family, block.observed, eta, aux))
            log_odds[block.rows] += with_u - without
            predictions.append((eta, aux, jacobian))
        chances = special.expit(np.array([-log_odds, log_odds]))  # of U's two states in each row, given its data
        spreads = np.sqrt(self.weights * chances[0] * chances[1])
        means, score_gaps = [each.copy() for each in self.of_priors], np.zeros((len(free), len(spreads)))
        for block, (eta, aux, jacobian) in zip(self.blocks, predictions, strict=True):
            model, weights = self.models[block.place], (self.weights * chances).take(block.rows, axis=1).ravel()
            both, size = derivatives_at(model.family, block.observed, eta, aux, weights), model.n_coefficients
            means[block.place][:size, :size] += _mean_information(block.predictors, weights, both)
            rows = block.rows if len(block.rows) < len(spreads) else slice(None)  # a slice is written far sooner
            score_gaps[self.slices[block.place], rows] = _score_gaps(block.predictors, spreads[rows], both, jacobian)
        return means, score_gaps

    def _fill_in_aux(self, means: Sequence[Floats], variance: Floats, density: RefitDensity, free: Floats) -> None:
        """Once the variance is added back, the change in a model's gradient is due to its own aux alone."""

        def gradient(point: Floats) -> Floats:
            return density.joint(np.concatenate([point, density.bias]))[1][: len(point)]

        before = gradient(free)
        for number in range(self.aux_number.max() + 1):
            places, nudged = np.flatnonzero(self.aux_number == number), free.copy()
            nudges = NUDGE * np.linalg.norm(density.plain.root[places], axis=1)
            nudged[places] += nudges
            change = before - gradient(nudged) + nudges @ variance[places]
            for place, nudge in zip(self.owner[places], nudges, strict=True):
                row = self.models[place].n_coefficients + number
                means[place][row] = means[place][:, row] = change[self.slices[place]] / nudge


def _aux_and_jacobian(family: Family, aux_map: Floats, free: Floats) -> tuple[Floats, Floats]:
    """A stratum's aux, and their derivatives in the model's parameters after the coefficients."""
    nudged = family.constrain((aux_map @ free)[:, None] + AUX_NUDGE * np.eye(len(aux_map), len(aux_map) + 1, 1))
    return nudged[:, 0], (nudged[:, 1:] - nudged[:, :1]) / AUX_NUDGE @ aux_map


def _log_lik(family: Family, observed: Observed, eta: Floats, aux: Floats) -> Floats:
    """A family with its own derivatives computes it only along with them."""
    if family.has_derivatives:
        return derivatives_at(family, observed, eta, aux, np.ones(eta.shape[1])).log_lik
    return family.log_lik(observed, eta, aux)


def _by_state(values: Floats) -> tuple[Floats, Floats]:
    half = values.shape[-1] // 2
    return values[..., :half], values[..., half:]


def _mean_information(predictors: Floats, weights: Floats, both: Derivatives) -> Floats:
    """Of the coefficients alone."""
    curvature = np.add(*_by_state(both.curvature * weights))
    no_aux = curvature[:0]
    mean = both._replace(curvature=curvature, aux_score=no_aux, cross_curvature=no_aux, aux_curvature=np.eye(0))
    return information_of(predictors, np.ones(predictors.shape[1]), mean)


def _score_gaps(predictors: Floats, spreads: Floats, both: Derivatives, jacobian: Floats) -> Floats:
    of_eta, of_aux = (np.subtract(*_by_state(each)) * spreads for each in (both.score, both.aux_score))
    return np.vstack([(predictors[:, None] * of_eta).reshape(-1, len(spreads)), jacobian.T @ of_aux])
