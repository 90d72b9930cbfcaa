"""The derivatives of each row's log likelihood: the family's own if it has them, or else by central differences."""

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Derivatives, Family, Observed
from medgraph.regression.newton import derivatives_for

STEP = 1e-4  # about the fourth root of the rounding error, which suits second differences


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
