"""A refit's curvature from matrix products, where one gradient for each parameter would take far longer.

By Louis's identity, the information is its mean over U's two states, less the variance of the score between them.
That gives the coefficients' part. The aux are few, and their priors are Stan's, so they still take a gradient each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Family, Observed, Response
from medgraph.posterior.priors import NormalPrior
from medgraph.posterior.stan_program import confounder_dose
from medgraph.regression.derivatives import derivatives_at, information_of, parameter_scores
from medgraph.regression.model import Model
from medgraph.sensitivity.refit_checks import RefitDensity
from medgraph.study.study import Study

NUDGE = 1e-3  # in posterior SDs


class _Block(NamedTuple):
    """The rows of one model that share their aux and have the response."""

    place: int  # of the model
    rows: Ints
    predictors: Floats
    observed: Observed
    aux_map: Floats


class MixtureCurvature:
    def __init__(self, models: Sequence[Model], priors: Sequence[NormalPrior], study: Study) -> None:
        self.models, self.weights, self.dose = models, study.weights, confounder_dose(study)
        self.of_priors = block_diag(*(prior.rows.T @ prior.rows for prior in priors))
        self.is_aux = np.concatenate([np.arange(model.n_parameters) >= model.n_coefficients for model in models])
        self.ends = np.cumsum([0, *(model.n_parameters for model in models)])
        self.blocks = []
        for place, model in enumerate(models):
            response, design = Response.of(study, model.name), model.design(study)
            for stratum, aux_map in zip(model.strata(study), model.aux_maps, strict=True):
                rows = stratum[~np.isnan(response.values[stratum])]
                if len(rows):
                    observed = model.family.observed(response.rows(rows))
                    self.blocks.append(_Block(place, rows, design[:, rows], observed, aux_map))

    def __call__(self, density: RefitDensity, point: Floats) -> Floats:
        """The point and the curvature are in the density's units."""
        mode, root = density.plain
        free, size = mode + root @ point, len(point)
        information = self._of_coefficients(free, density.bias) + self.of_priors
        whole = np.concatenate([free, density.bias])
        gradient = density.joint(whole)[1]
        for place in np.flatnonzero(self.is_aux):
            nudged, nudge = whole.copy(), NUDGE * np.linalg.norm(root[place])
            nudged[place] += nudge
            information[place] = information[:, place] = (gradient - density.joint(nudged)[1])[:size] / nudge
        return root.T @ information @ root

    def _of_coefficients(self, free: Floats, bias: Floats) -> Floats:
        """The rows' information, with zeros for the aux."""
        log_odds = bias[0] + bias[1] * self.dose
        prevalence = np.average(special.expit(log_odds), weights=self.weights)
        predictions = []
        for block in self.blocks:
            model, part = self.models[block.place], free[self.ends[block.place] : self.ends[block.place + 1]]
            family, size = model.family, model.n_coefficients
            eta = part[:size].reshape(-1, family.n_equations).T @ block.predictors
            aux = family.constrain((block.aux_map @ part[size:])[:, None])[:, 0]
            strength = family.shift_in_eta(bias[2 + block.place, None])
            without, with_u = (eta + strength * (state - prevalence) for state in (0, 1))
            log_odds[block.rows] += _log_lik(family, block, with_u, aux) - _log_lik(family, block, without, aux)
            predictions.append((without, with_u, aux))
        chance = special.expit(log_odds)  # of U in each row, given its data
        information, score_gaps = np.zeros((len(free), len(free))), np.zeros((len(free), len(chance)))
        for block, (without, with_u, aux) in zip(self.blocks, predictions, strict=True):
            family, size = self.models[block.place].family, self.models[block.place].n_coefficients
            own, scores = slice(self.ends[block.place], self.ends[block.place] + size), []
            for eta, share in ((without, 1 - chance), (with_u, chance)):
                weights = (self.weights * share)[block.rows]
                rows = derivatives_at(family, block.observed, eta, aux, weights)
                information[own, own] += information_of(block.predictors, weights, rows)[:size, :size]
                scores.append(parameter_scores(block.predictors, rows)[:size])
            score_gaps[own, block.rows] = scores[1] - scores[0]
        score_gaps *= np.sqrt(self.weights * chance * (1 - chance))
        return information - score_gaps @ score_gaps.T


def _log_lik(family: Family, block: _Block, eta: Floats, aux: Floats) -> Floats:
    """A family with its own derivatives computes it only along with them."""
    if family.has_derivatives:
        return derivatives_at(family, block.observed, eta, aux, np.ones(len(block.rows))).log_lik
    return family.log_lik(block.observed, eta, aux)
