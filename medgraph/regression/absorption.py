"""Regressions that adjust for a factor of many levels, such as the site, at the cost of the other columns alone.

Each row has one level, so the levels' block of the information is block diagonal, and is eliminated level by level
(Prentice and Gloeckler, 1978). For least squares, that is to take departures from each level's means. The likelihoods
and statistics are those of the regression on the factor's indicators.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints, group_sums
from medgraph.core.compiling import compiled
from medgraph.families.family import Derivatives, Family, Response
from medgraph.regression.derivatives import derivatives_at, parameter_gradient
from medgraph.regression.fitting import SEPARATED, TOLERANCE, Fit, LeastSquares, Regression, WeightedDesign
from medgraph.regression.newton import MOST_HALVINGS, MOST_STEPS, invert, shared_information
from medgraph.regression.score_tests import score_statistics

FEWEST_ABSORBED = 20  # levels


class GroupedDesign(WeightedDesign):
    """Some observations of a design. The rows that are `absorbed`, the intercept and the indicators, are not copied."""

    def __init__(self, matrix: Floats, observations: Ints, weights: Floats, absorbed: Flags, level: Ints) -> None:
        self._whole, self._observations, self.weights, self.absorbed = matrix, observations, weights, absorbed
        self.others = matrix[~absorbed].take(observations, axis=1)
        self.place = np.append(0, np.cumsum(~absorbed))  # of each design row among the others
        present = np.bincount(level) > 0
        self.level, self.n_levels = (np.cumsum(present) - 1)[level], int(present.sum())

    @cached_property
    def matrix(self) -> Floats:  # type: ignore[override]
        return self._whole.take(self._observations, axis=1)

    def among_others(self, active: Ints) -> Ints:
        return self.place[active[~self.absorbed[active]]]

    def departures(self, values: Floats) -> Floats:
        """Of each row, from its mean at the observation's level."""
        means = group_sums(values * self.weights, self.level, self.n_levels) / np.bincount(self.level, self.weights)
        return values - means.take(self.level, axis=1)

    @cached_property
    def within(self) -> WeightedDesign:
        return WeightedDesign(self.departures(self.others), self.weights)


class Profile(NamedTuple):
    """The log likelihood's quadratic in the other parameters, with the levels' effects at their best for each."""

    information: Floats
    gradient: Floats
    following: Floats  # effects x parameters: how far the effects fall as each parameter rises
    own_step: Floats  # of the effects, were the parameters to stay
    own_promise: float  # twice the gain from that step


@compiled(_nrt=False)
def _sum_by_level(predictors: Floats, weights: Floats, rows: Derivatives, level: Ints, sums: Floats) -> None:
    """For each equation and level: its information with the level's effects and with the parameters, then its score."""
    equations = len(rows.score)
    first_aux = equations * (1 + len(predictors))
    for row in range(len(weights)):
        for one in range(equations):
            own, weight = sums[one, level[row]], weights[row]
            for other in range(equations):
                curvature = weight * rows.curvature[one, other, row]
                own[other] += curvature
                for j in range(len(predictors)):
                    own[np.uintp(equations * (1 + j) + other)] += curvature * predictors[j, row]
            for j in range(len(rows.cross_curvature)):
                own[first_aux + j] += weight * rows.cross_curvature[j, one, row]
            own[-1] += weight * rows.score[one, row]


class AbsorbingRegression(Regression):
    """A fit's coefficients and covariance leave the absorbed rows out. The levels' effects follow its family's aux.

    The covariance has further rows for the effects, but no columns.
    """

    design: GroupedDesign

    def _start(self, active: Ints, start: Fit | None) -> Floats:
        """`start` is a fit of this regression. Its levels stay as far out as they were, being separated in any fit."""
        design, equations = self.design, self.family.n_equations
        coefficients = np.zeros((len(design.others), equations))
        aux = np.append(self.family.start(self.data, self.weights), np.zeros(equations * design.n_levels))
        if start is not None and np.abs(start.coefficients).max(initial=0) <= SEPARATED:
            coefficients[design.among_others(start.active)], aux = start.coefficients, start.aux
        return np.append(coefficients[design.among_others(active)], aux)

    def fit_from(self, active: Ints, point: Floats, tolerance: float) -> Fit:
        """The steps of `newton`."""
        predictors = self.design.others[self.design.among_others(active)]
        value, step, promised = -np.inf, np.zeros(len(point)), 0.0
        for steps in range(MOST_STEPS + 1):
            for halvings in range(MOST_HALVINGS):
                trial = point + step / 2**halvings
                tried = self._rows_at(predictors, trial)
                reached = self.weights @ tried.log_lik - 0.5 * self.ridge * trial @ trial
                if reached >= value or steps == 0:
                    break
            else:
                promised = 0.0
                break
            point, value, rows = trial, reached, tried
            profile = self._profile(predictors, rows, self.ridge * point)
            covariance = invert(profile.information, self.ridge)
            step = covariance @ profile.gradient
            promised = step @ profile.gradient + profile.own_promise
            step = np.concatenate([step, profile.own_step - profile.following @ step])
            if not promised > tolerance:
                point, value = point + step, value + promised / 2
                break
        size = len(predictors) * self.family.n_equations
        covariance = np.concatenate([covariance, -profile.following @ covariance])
        coefficients = point[:size].reshape(-1, self.family.n_equations)
        return Fit(active, coefficients, point[size:], value, covariance, rows, min(promised, tolerance))

    def _rows_at(self, predictors: Floats, point: Floats) -> Derivatives:
        equations = self.family.n_equations
        size, first_effect = len(predictors) * equations, len(point) - equations * self.design.n_levels
        eta = point[first_effect:].reshape(equations, -1).take(self.design.level, axis=1)
        eta += point[:size].reshape(-1, equations).T @ predictors
        return derivatives_at(self.family, self.data, eta, point[size:first_effect], self.weights)

    def _profile(self, predictors: Floats, rows: Derivatives, shrinkage: Floats | None = None) -> Profile:
        """`shrinkage` is what the ridge takes off the gradient."""
        equations, design = len(rows.score), self.design
        gradient = parameter_gradient(predictors, self.weights, rows)
        blocks = np.zeros((equations, design.n_levels, equations + len(gradient) + 1))
        _sum_by_level(predictors, self.weights, rows, design.level, blocks)
        if shrinkage is not None:
            gradient -= shrinkage[: len(gradient)]
            blocks[..., -1] -= shrinkage[len(gradient) :].reshape(equations, -1)
        shared = blocks[..., equations:].copy().reshape(-1, len(gradient) + 1)
        for one in range(equations):  # Gauss-Jordan elimination, for all the levels at once
            blocks[one] /= np.maximum(blocks[one, :, one, None], 0) + self.ridge
            for other in range(equations):
                if other != one:
                    blocks[other] -= blocks[other, :, one, None] * blocks[one]
        solved = blocks[..., equations:].reshape(shared.shape)
        taken = shared.T @ solved
        information = shared_information(predictors, self.weights, rows, predictors, True) - taken[:-1, :-1]
        return Profile(information, gradient - taken[:-1, -1], solved[:, :-1], solved[:, -1], taken[-1, -1])

    def derivatives(self, fit: Fit) -> Derivatives:
        if fit.rows is not None:
            return fit.rows
        return self._rows_at(self.design.others[self.design.among_others(fit.active)], fit.point)

    def own_rows(self, active: Ints) -> Ints:
        return self.design.among_others(active)

    def _quadratic(self, fit: Fit, wanted: Ints) -> tuple[Floats, Floats]:
        return self._profile(self.design.others[self.own_rows(wanted)], self.derivatives(fit))[:2]

    def without(self, fit: Fit, first: int, end: int) -> Fit:
        n_absorbed = int(self.design.absorbed[fit.active[:first]].sum())
        return super().without(fit, first - n_absorbed, end - n_absorbed)

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        design, equations = self.design, self.family.n_equations
        active = design.among_others(fit.active)
        firsts, ends = design.place[[starts, stops]]
        wanted = np.unique(np.concatenate([active, *map(np.arange, firsts, ends, strict=True)]))
        information, gradient = self._profile(design.others[wanted], self.derivatives(fit))[:2]
        held = (equations * wanted.searchsorted(active)[:, None] + np.arange(equations)).ravel()
        held = np.append(held, np.arange(len(wanted) * equations, len(gradient)))
        shared = information[held]
        solved = invert(shared.take(held, axis=1), self.ridge) @ shared
        score, ranges = gradient - gradient[held] @ solved, equations * wanted.searchsorted([firsts, ends])
        # The parameters are read flat, as though of one equation.
        return score_statistics(design.others, np.ones((1, 1, 1)), information, score, shared, solved, *ranges)

    def gain_of(self, fit: Fit, added: Ints) -> float:
        """The added rows must be consecutive."""
        return float(self.gains(fit, added[:1], added[-1:] + 1)[0])

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        return super().losses(fit._replace(active=fit.active[~self.design.absorbed[fit.active]]), starts, stops)


class AbsorbingLeastSquares(LeastSquares):
    """Its `design` is the departures, but fits and moves are numbered by the rows of the grouped design."""

    def __init__(self, family: Family, design: GroupedDesign, response: Response) -> None:
        departures = design.departures(response.values[None])[0] + family.origin
        super().__init__(family, design.within, response._replace(values=departures))
        self.grouped = design

    def own_rows(self, active: Ints) -> Ints:
        return self.grouped.among_others(active)

    def fit(self, active: Ints, start: Fit | None = None, tolerance: float = TOLERANCE) -> Fit:
        return super().fit(self.own_rows(active))._replace(active=active)

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        place = self.grouped.place
        return super().gains(fit._replace(active=self.own_rows(fit.active)), place[starts], place[stops])

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        place = self.grouped.place
        return super().losses(fit._replace(active=self.own_rows(fit.active)), place[starts], place[stops])
