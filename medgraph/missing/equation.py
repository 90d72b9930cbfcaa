"""One of the chained equations: a column's regression on the others within an arm, and draws from it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import blas, lapack

from medgraph.core.arrays import Floats, Ints
from medgraph.families import family_for
from medgraph.families.family import Family, Response, Settings
from medgraph.families.incidence import of_cause
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.families.negative_binomial import NegativeBinomial
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import life_table
from medgraph.missing.laplace import Laplace
from medgraph.regression.derivatives import derivatives_at
from medgraph.regression.misfit import non_normality
from medgraph.regression.selection import PRIOR_PRECISION
from medgraph.study.study import Study

FEWEST_DONORS = 5
DONOR_SHARE = 0.03  # of the observed rows, those nearest in predicted mean
NOT_NORMAL = 3.0  # a z-score of the residuals' skewness or kurtosis
HEAP = 0.05  # the share of the rows at the least or the largest value


class Equation:
    """What a column's regression keeps from sweep to sweep. `matrix` is always the arm's design as it now stands."""

    def __init__(self, study: Study, name: str, rows: Ints) -> None:
        response = Response.of(study, name).rows(rows)
        is_gap = np.isnan(response.values)
        self.name, self.gaps, self.seen = name, np.flatnonzero(is_gap), np.flatnonzero(~is_gap)  # within the arm
        self.response, self.like = response.rows(self.seen), response.rows(self.gaps)
        variable, weights, counts = study.variables[name], study.weights[rows][self.seen], study.counts[rows][self.seen]
        self.n = study.kish_size(rows=rows[self.seen])
        self.weights = weights * (self.n / weights.sum())  # the posterior is as wide as the observations make it
        self.family = family_for(variable, self.response, self.weights)
        if variable.type == "survival" and not variable.competing and is_at_visits(self.response, counts):
            self.family = IntervalCensored(variable, self.response, self.weights, Settings())
        self.data = self.family.observed(self.response)
        self.predictors: Ints = np.zeros(0, np.intp)  # rows of the design
        self._laplace = Laplace(self.family, self.response, self.weights)

    def draw_parameters(self, matrix: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Coefficients (predictors x equations) and aux, from their posterior or its normal approximation."""
        family, size = self.family, len(self.predictors)
        predictors = matrix[self.predictors].take(self.seen, axis=1)
        if isinstance(family, Normal):
            return self._draw_linear(predictors, rng)
        if not (family.n_equations and (size or family.aux_names)):
            return np.zeros((size, 1)), np.zeros(0)
        return self._laplace.draw(predictors, rng)

    def _draw_linear(self, predictors: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        size, roots = len(predictors), np.sqrt(self.weights)
        predictors *= roots
        information, y = predictors.dot(predictors.T), self.data.y * roots
        information.ravel()[:: size + 1] += PRIOR_PRECISION
        root = lapack.dpotrf(information.T, lower=True, overwrite_a=True)[0]
        explained = blas.dtrsv(root, predictors.dot(y), lower=True)
        left = max(y.dot(y) - explained.dot(explained), 1e-12 * self.n)
        spread = math.sqrt(left / rng.chisquare(max(self.n - size, 3)))
        coefficients = blas.dtrsv(root, explained + spread * rng.standard_normal(size), lower=True, trans=1)
        return coefficients[:, None], np.array([math.log(spread)])

    def censoring(self, rng: np.random.Generator) -> Response:
        """For each gap in a survival outcome, an end of follow-up from the reverse Kaplan-Meier curve of the others."""
        times, _, _, leaving = life_table(of_cause(self.response, 0), self.weights)
        places = np.searchsorted(1 - np.cumprod(1 - leaving), rng.random(len(self.gaps)))
        return Response(np.zeros(len(places)), times[np.minimum(places, len(times) - 1)])

    def needs_donors(self, eta: Floats) -> bool:
        """Whether normal noise about these predictions, for the observed rows, would give values unlike theirs."""
        values, shares = self.response.values, self.weights / self.weights.sum()
        at_an_end = max(shares @ (values == end) for end in (values.min(), values.max()))
        return bool(
            at_an_end > max(HEAP, 2.5 / self.n) or non_normality(self.data.y - eta, shares, self.n) > NOT_NORMAL
        )

    def donors(self, wanted: Floats, offered: Floats, rng: np.random.Generator) -> Floats:
        """Predictive mean matching: for each wanted mean, the value of an observed row whose own mean is near it."""
        order = np.argsort(offered)
        reached = np.cumsum(self.weights[order])
        width = min(max(FEWEST_DONORS / self.n, DONOR_SHARE), 1) * reached[-1]
        middle = np.clip(np.interp(wanted, offered[order], reached), width / 2, reached[-1] - width / 2)
        places = np.searchsorted(reached, middle + width * (rng.random(wanted.shape) - 0.5))
        return self.response.values[order[np.minimum(places, len(order) - 1)]]


def log_likelihoods(family: Family, response: Response, eta: Floats, aux: Floats) -> Floats:
    """Proposals x rows, from eta that is equations x proposals x rows. The response's values broadcast to those."""
    flat = Response(*(np.broadcast_to(part, eta.shape[1:]).ravel() for part in response))
    rows = derivatives_at(family, family.observed(flat), eta.reshape(len(eta), -1), aux, np.ones(len(flat.values)))
    return rows.log_lik.reshape(eta.shape[1:])


@dataclass(frozen=True, eq=False)
class Conditional:
    """The distribution that one arm's missing values of a column were last drawn from.

    It is the family's at `eta`, or where there are `proposals`, one of those by its weight.
    """

    family: Family
    rows: Ints
    eta: Floats
    aux: Floats
    like: Response
    proposals: Floats | None = None  # proposals x rows
    log_weights: Floats | float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def draw(self, rng: np.random.Generator, shift: Floats | float = 0.0) -> Response:
        """With `shift` added to eta."""
        family, proposals, log_weights = self.family, self.proposals, self.log_weights
        if proposals is None and isinstance(family, NegativeBinomial):
            # By inversion, so that every shift meets the same random numbers.
            shape, mean = math.exp(self.aux[0]), family.expected(self.eta + shift, self.aux)[0] * self.like.exposure
            counts = special.nbdtrik(rng.uniform(1e-12, 1, len(mean)), shape, shape / (shape + np.maximum(mean, 1e-6)))
            return Response(np.clip(np.ceil(counts), 0, family.top), self.like.exposure)
        if proposals is None:
            return family.simulate(self.eta + shift, self.aux[:, None], self.like, rng)
        if np.any(shift) and family.is_discrete:
            eta, response = (
                np.repeat(self.eta[:, None], len(proposals), axis=1),
                Response(proposals, self.like.exposure),
            )
            shifted, plain = (log_likelihoods(family, response, eta + by, self.aux) for by in (shift, 0))
            log_weights = log_weights + shifted - plain
        chosen = np.argmax(log_weights + rng.gumbel(size=proposals.shape), axis=0)
        values = proposals[chosen, np.arange(len(chosen))]
        if not family.is_discrete:
            values = np.clip(values + np.ravel(shift) * family.unit, *self.bounds)
        return Response(values, self.like.exposure)

    def write(self, study: Study, drawn: Response) -> None:
        """Into the study's own arrays. A survival outcome is drawn with its follow-up."""
        variable = self.family.variable
        study.columns[variable.name][self.rows] = drawn.values
        if variable.type == "survival":
            study.columns[str(variable.exposure)][self.rows] = drawn.exposure
