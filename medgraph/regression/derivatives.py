"""The derivatives of each row's log likelihood: the family's own if it has them, or else by central differences."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats
from medgraph.families.family import Derivatives, Family, Observed, Response
from medgraph.regression.model import Model
from medgraph.regression.newton import derivatives_for
from medgraph.study.study import Study

STEP = 1e-4  # about the fourth root of the rounding error, which suits second differences
LEAST_CURVATURE = 1e-6  # above their rounding error


def derivatives_at(family: Family, data: Observed, eta: Floats, aux: Floats, weights: Floats) -> Derivatives:
    if not family.has_derivatives:
        return _by_differences(family, data, eta, aux, weights)
    rows = Derivatives.zeros(family, len(weights))
    derivatives_for(family.row_derivatives)(data, np.ascontiguousarray(eta), np.ascontiguousarray(aux), weights, rows)
    return rows


def _by_differences(family: Family, data: Observed, eta: Floats, aux: Floats, weights: Floats) -> Derivatives:
    equations = len(eta)

    def at(nudge: Floats) -> Floats:
        return family.log_lik(data, eta + nudge[:equations, None], aux + nudge[equations:])

    nudges = STEP * np.eye(equations + len(aux))
    middle = at(0 * nudges[0])
    above, below = np.array([at(nudge) for nudge in nudges]), np.array([at(-nudge) for nudge in nudges])
    score, along = (above - below) / (2 * STEP), 2 * middle - above - below
    bend = np.empty((len(nudges), len(nudges), len(middle)))
    for one, nudge in enumerate(nudges):
        bend[one, one] = along[one]
        for other in range(one):
            diagonal = 2 * middle - at(nudge + nudges[other]) - at(-nudge - nudges[other])
            bend[one, other] = bend[other, one] = (diagonal - along[one] - along[other]) / 2
    bend /= STEP**2
    own, rest = slice(equations), slice(equations, None)
    parts = score[own], bend[own, own], score[rest], bend[rest, own], bend[rest, rest] @ weights
    return Derivatives(middle, *map(np.ascontiguousarray, parts))


def parameter_scores(predictors: Floats, rows: Derivatives) -> Floats:
    """Parameters x rows: the coefficients read flat, then the aux."""
    return np.vstack([(predictors[:, None] * rows.score).reshape(-1, rows.score.shape[1]), rows.aux_score])


def parameter_gradient(predictors: Floats, weights: Floats, rows: Derivatives) -> Floats:
    """The weighted sum of those."""
    return np.concatenate([predictors.dot((rows.score * weights).T).ravel(), rows.aux_score.dot(weights)])


def information_of(predictors: Floats, weights: Floats, rows: Derivatives) -> Floats:
    """In the same order. For many predictors, where a matrix product is quicker than Newton's compiled loop."""
    equations, size = len(rows.score), len(predictors) * len(rows.score)
    information = np.zeros((size + len(rows.aux_score),) * 2)
    for one in range(equations):
        for other in range(one):
            block = (predictors * (weights * rows.curvature[one, other])) @ predictors.T
            information[one:size:equations, other:size:equations] = block
            information[other:size:equations, one:size:equations] = block
        scaled = predictors * np.sqrt(weights * np.maximum(rows.curvature[one, one], 0))
        information[one:size:equations, one:size:equations] = scaled @ scaled.T
        information[size:, one:size:equations] = (rows.cross_curvature[:, one] * weights) @ predictors.T
    information[:size, size:] = information[size:, :size].T
    for one, curvatures in enumerate(rows.aux_curvature):
        information[size + one, size : size + one + 1] = curvatures[: one + 1]
        information[size : size + one, size + one] = curvatures[:one]
    return information


class ModelRows(NamedTuple):
    """In a model's own parameters, as Stan samples them. A row without the response has zeros."""

    scores: Floats  # parameters x rows
    factors: Floats  # parameters x equations x rows: F F' is what a row tells of its own linear predictor
    information: Floats


def model_rows(model: Model, point: Floats, study: Study) -> ModelRows:
    family, size, equations = model.family, model.n_coefficients, model.family.n_equations
    response, matrix = Response.of(study, model.name), model.design(study)
    scores, factors = np.zeros((len(point), study.n_rows)), np.zeros((len(point), equations, study.n_rows))
    information = np.zeros((len(point), len(point)))
    for chosen, aux_map in zip(model.strata(study), model.aux_maps, strict=True):
        chosen = chosen[~np.isnan(response.values[chosen])]
        predictors, weights, free = matrix[:, chosen], study.weights[chosen], (aux_map @ point[size:])[:, None]
        eta, aux = point[:size].reshape(-1, equations).T @ predictors, family.constrain(free)
        rows = derivatives_at(family, family.observed(response.rows(chosen)), eta, aux[:, 0], weights)
        jacobian = (family.constrain(free + STEP**2 * np.eye(len(free))) - aux) / STEP**2
        chain = block_diag(np.eye(size), jacobian @ aux_map)
        scores[:, chosen] = chain.T @ parameter_scores(predictors, rows)
        information += chain.T @ information_of(predictors, weights, rows) @ chain
        if equations == 1:
            values, vectors = rows.curvature[0].T, np.ones((len(chosen), 1, 1))
        else:
            values, vectors = np.linalg.eigh(rows.curvature.T)
        roots, axes = np.sqrt(np.maximum(values, LEAST_CURVATURE)).T, vectors.transpose(1, 2, 0)
        of_coefficients = (predictors[:, None, None] * (axes * roots)).reshape(size, equations, len(chosen))
        own = np.concatenate([of_coefficients, np.einsum("aen,efn->afn", rows.cross_curvature, axes / roots)])
        factors[..., chosen] = np.tensordot(chain.T, own, 1)
    return ModelRows(scores, factors, information)
