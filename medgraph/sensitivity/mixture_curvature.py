"""A refit's curvature from matrix products, where one gradient for each parameter would take far longer.

By Louis's identity, the information is its mean over U's two states, less the variance of the score between them.
Only its change from the plain fit is needed, so the priors drop out, and with no bias the result is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Derivatives, Family, Observed, Response
from medgraph.posterior.laplace import Approximation, LogDensity
from medgraph.posterior.stan_program import confounder_dose
from medgraph.regression.derivatives import derivatives_at, information_of, model_rows
from medgraph.regression.model import Model
from medgraph.study.study import Study

STEP = 1e-3  # in posterior SDs
NUDGE = 1e-7  # in an unconstrained aux


def curvature_by_gradients(density: LogDensity, point: Floats) -> Floats:
    """The plain way, which is the quicker one in a small study."""
    gradient = density(point)[1]
    return np.array([gradient - density(nudged)[1] for nudged in point + STEP * np.eye(len(point))]) / STEP


class _Block(NamedTuple):
    """The rows of one model that share their aux and have the response."""

    place: int  # of the model
    rows: Ints
    predictors: Floats
    observed: Observed  # the rows twice over: without U, and with it
    aux_map: Floats


class MixtureCurvature:
    def __init__(self, models: Sequence[Model], plain: Approximation, study: Study, n_rows: int | None = None) -> None:
        """With `n_rows`, the change is estimated from about so many of the rows."""
        self.models, self.plain = models, plain
        ends = np.cumsum([model.n_parameters for model in models])
        self.slices = [slice(end - model.n_parameters, end) for model, end in zip(models, ends, strict=True)]
        self.dose = confounder_dose(study)
        self.doses, kind = np.unique(self.dose, return_inverse=True)
        self.dose_shares = np.bincount(kind, study.weights) / study.weights.sum()
        if n_rows:
            rows, chances = self._sample(study, n_rows)
            study, self.dose = study.rows(rows, weights=study.weights[rows] / chances), self.dose[rows]
        self.weights, self.blocks = study.weights, []
        for place, model in enumerate(models):
            response, design = Response.of(study, model.name), model.design(study)
            for stratum, aux_map in zip(model.strata(study), model.aux_maps, strict=True):
                rows = stratum[~np.isnan(response.values[stratum])]
                if len(rows):
                    observed = model.family.observed(response.rows(np.tile(rows, 2)))
                    self.blocks.append(_Block(place, rows, design[:, rows], observed, aux_map))
        self.unchanged = np.eye(len(plain.mode)) - self._information(plain.mode, np.zeros(len(models) + 2))

    def __call__(self, point: Floats, bias: Floats) -> Floats:
        """The point and the curvature are in units where the plain posterior is a standard normal."""
        return self.unchanged + self._information(self.plain.mode + self.plain.root @ point, bias)

    def _sample(self, study: Study, n_rows: int) -> tuple[Ints, Floats]:
        """A systematic sample, and its rows' chances. Those follow leverage, so rare levels and events are kept."""
        leverage = np.zeros(study.n_rows)
        for model, own in zip(self.models, self.slices, strict=True):
            scores, factors, _ = model_rows(model, self.plain.mode[own], study)
            for part in (scores, *factors.swapaxes(0, 1)):
                leverage += study.weights * np.square(self.plain.root[own, own].T @ part).sum(axis=0)
        chances = np.minimum(n_rows * (leverage / leverage.sum() + study.weights / study.weights.sum()) / 2, 1)
        # In the order of their leverage, so that no pattern in the file's order can line up with the steps.
        order = np.argsort(leverage, kind="stable")
        rows = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
        return rows, chances[rows]

    def _information(self, free: Floats, bias: Floats) -> Floats:
        """Of the rows alone, in the plain posterior's SDs."""
        log_odds = bias[0] + bias[1] * self.dose
        centred = np.array([[0], [1]]) - self.dose_shares @ special.expit(bias[0] + bias[1] * self.doses)
        predictions = []
        for block in self.blocks:
            model, part = self.models[block.place], free[self.slices[block.place]]
            family, size = model.family, model.n_coefficients
            eta = part[:size].reshape(-1, family.n_equations).T @ block.predictors
            eta = (eta[:, None] + family.shift_in_eta(bias[2 + block.place] * centred)).reshape(len(eta), -1)
            aux, jacobian = _aux_and_jacobian(family, block.aux_map, part[size:])
            without, with_u = _log_lik(family, block.observed, eta, aux).reshape(2, -1)
            log_odds[block.rows] += with_u - without
            predictions.append((eta, aux, jacobian))
        chances = special.expit(np.array([-log_odds, log_odds]))  # of U's two states in each row, given its data
        spreads = np.sqrt(self.weights * chances[0] * chances[1])
        information, score_gaps = np.zeros((len(free), len(free))), np.zeros((len(free), len(spreads)))
        for block, (eta, aux, jacobian) in zip(self.blocks, predictions, strict=True):
            own, family = self.slices[block.place], self.models[block.place].family
            weights = self.weights[block.rows] * chances[:, block.rows]
            both = derivatives_at(family, block.observed, eta, aux, weights.ravel())
            information[own, own] += _mean_information(block.predictors, weights, both, jacobian)
            rows = block.rows if len(block.rows) < len(spreads) else slice(None)  # a slice is written far sooner
            score_gaps[own, rows] = _score_gaps(block.predictors, spreads[rows], both, jacobian)
        information -= score_gaps @ score_gaps.T
        for own in self.slices:  # the models are independent in the plain posterior
            root = self.plain.root[own, own]
            information[own] = root.T @ information[own]
            information[:, own] = information[:, own] @ root
        return information


def _aux_and_jacobian(family: Family, aux_map: Floats, free: Floats) -> tuple[Floats, Floats]:
    """A stratum's aux, and their derivatives in the model's parameters after the coefficients."""
    nudged = family.constrain((aux_map @ free)[:, None] + NUDGE * np.eye(len(aux_map), len(aux_map) + 1, 1))
    return nudged[:, 0], (nudged[:, 1:] - nudged[:, :1]) / NUDGE @ aux_map


def _log_lik(family: Family, observed: Observed, eta: Floats, aux: Floats) -> Floats:
    """A family with its own derivatives computes it only along with them."""
    if family.has_derivatives:
        return derivatives_at(family, observed, eta, aux, np.ones(eta.shape[1])).log_lik
    return family.log_lik(observed, eta, aux)


def _by_state(values: Floats) -> tuple[Floats, Floats]:
    half = values.shape[-1] // 2
    return values[..., :half], values[..., half:]


def _mean_information(predictors: Floats, weights: Floats, both: Derivatives, jacobian: Floats) -> Floats:
    """`weights` is states x rows."""
    curvature, cross = (np.add(*_by_state(each * weights.ravel())) for each in (both.curvature, both.cross_curvature))
    aux_curvature = np.tril(both.aux_curvature) + np.tril(both.aux_curvature, -1).T
    cross = np.tensordot(jacobian.T, cross, 1)
    mean = both._replace(
        curvature=curvature, cross_curvature=cross, aux_score=cross, aux_curvature=jacobian.T @ aux_curvature @ jacobian
    )
    return information_of(predictors, np.ones(weights.shape[1]), mean)


def _score_gaps(predictors: Floats, spreads: Floats, both: Derivatives, jacobian: Floats) -> Floats:
    """Parameters x rows: the SD of each score between U's states, with its sign."""
    of_eta, of_aux = (np.subtract(*_by_state(each)) * spreads for each in (both.score, both.aux_score))
    return np.vstack([(predictors[:, None] * of_eta).reshape(-1, len(spreads)), jacobian.T @ of_aux])
