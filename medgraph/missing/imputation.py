"""Multiple imputation by chained equations, within each arm, with each column's own family."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import blas, lapack

from medgraph.core.arrays import Flags, Floats, Ints, matrix_power
from medgraph.core.seeds import generator
from medgraph.families import family_for
from medgraph.families.family import Family, Response
from medgraph.families.piecewise_exponential import life_table
from medgraph.regression.design import design, nested_terms
from medgraph.regression.fitting import Fit, Regression, WeightedDesign
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

# By response, the curves and products that its model holds.
Forms = Mapping[str, Sequence[Term]]
BURN_IN = 4
PRIOR_PRECISION = 1 / 2.5**2  # as in the g-formula's default prior
ROWS_A_PREDICTOR = 3
# The mode need only be found to a fraction of the noise that is then added to it.
TOLERANCE = 1.0


@dataclass(frozen=True, eq=False)
class Conditional:
    """The distribution that one arm's missing values of a column were last drawn from."""

    family: Family
    rows: Ints
    eta: Floats
    aux: Floats
    like: Response

    def draw(self, rng: np.random.Generator, shift: float = 0.0) -> Floats:
        return self.family.simulate(self.eta + shift, self.aux[:, None], self.like, rng).values


@dataclass(frozen=True, eq=False)
class Completed:
    """One imputed data set. A survival outcome stays missing: such a row is as good as censored at time zero."""

    study: Study
    conditionals: dict[tuple[str, int], Conditional] = field(default_factory=dict)  # by column and arm


def impute(
    study: Study,
    copies: int,
    seed: int,
    most_predictors: int = 1000,
    last: str | None = None,
    forms: Forms | None = None,
) -> list[Completed]:
    """`last` is updated last, so that its conditionals hold for the finished rows."""
    targets = [name for name in study.incomplete if study.variables[name].type != "survival"]
    targets.sort(key=lambda name: name == last)
    completed = [
        Completed(replace(study, columns={**study.columns, **{name: study.columns[name].copy() for name in targets}}))
        for _ in range(copies)
    ]
    terms = {name: nested_terms(study, name) for name in study.variables}
    arms = study.arms()
    for arm in np.unique(arms).tolist():
        chain = _Chain(
            study, terms, np.flatnonzero(arms == arm), targets, most_predictors, generator(seed, "impute", arm)
        )
        for copy, state in zip(completed, chain.states(), strict=False):
            for name, (conditional, values) in state.items():
                copy.study.columns[name][conditional.rows] = values
                if name == last:
                    copy.conditionals[name, arm] = conditional
    return completed


class _Target:
    """One arm's incomplete column: what its regressions keep from sweep to sweep."""

    def __init__(self, study: Study, name: str, rows: Ints, is_gap: Flags) -> None:
        response, weights = Response.of(study, name).rows(rows), study.weights[rows] * ~is_gap
        self.gaps, self.seen = is_gap.nonzero()[0], (~is_gap).nonzero()[0]  # within the arm
        self.rows, self.like, self.response = rows[self.gaps], response.rows(self.gaps), response.rows(self.seen)
        self.family = family_for(study.variables[name], self.response, weights[self.seen])
        self.n, self.predictors = float(weights.sum()), np.zeros(0, np.int64)
        self.fit: Fit | None = None
        if self.family.name == "normal":
            values, self.weighted_y = self.family.observed(self.response).y, np.zeros(len(rows))
            self.weighted_y[self.seen] = values * weights[self.seen]
            self.total = float(self.weighted_y[self.seen] @ values)


class _Chain:
    def __init__(
        self,
        study: Study,
        terms: dict[str, list[Basis]],
        rows: Ints,
        targets: list[str],
        most: int,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.terms, self.rng = rows, terms, rng
        self.weights = study.weights[rows]
        self.targets = {
            name: _Target(study, name, rows, gaps)
            for name in targets
            if (gaps := is_absent(study.columns[name][rows])).any()
        }
        self.slots: dict[str, slice] = {}
        blocks, size = [np.ones((1, len(rows)))], 1
        for name in study.variables:
            if name != study.roles.treatment or not study.treatment.levels:
                blocks.append(self._starting_columns(study, name))
                self.slots[name] = slice(size, size := size + len(blocks[-1]))
        self.matrix = np.vstack(blocks)
        centred = self.matrix - (self.matrix @ self.weights / self.weights.sum())[:, None]
        scaled = centred * np.sqrt(self.weights)
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1), 1e-9)[:, None]
        for name, target in self.targets.items():
            family = target.family
            closeness = np.abs(scaled[self.slots[name]] @ scaled.T).max(axis=0, initial=0)
            # Leaving the outcome out would pull every link to it towards zero.
            closeness[self.slots.get(study.roles.outcome or "", slice(0))] += 1
            closeness[0] = 3 * family.has_intercept
            closeness[self.slots[name]] = 0
            room = min(most, 2 + int(target.n / ROWS_A_PREDICTOR / max(family.n_equations, 1)))
            chosen = np.argsort(-closeness, kind="stable")[:room]
            target.predictors = np.sort(chosen[closeness[chosen] > 1e-6])

    def _starting_columns(self, study: Study, name: str) -> Floats:
        values = study.values(name)[self.rows]
        absent = np.isnan(values)
        variable = study.variables[name]
        if variable.type == "survival":
            # The status and the cumulative hazard carry a survival outcome's information (White and Royston, 2009).
            known = Response(np.nan_to_num(values), np.where(absent, 0, Response.of(study, name).exposure[self.rows]))
            _, place, _, hazard = life_table(known, self.weights)
            return np.stack([known.values, np.cumsum(hazard)[place] * ~absent])
        if absent.any():
            reached = np.cumsum(self.weights * ~absent)
            values[absent] = values[reached.searchsorted(reached[-1] * self.rng.random(absent.sum()), side="right")]
        return design(self.terms[name], {name: values})

    def states(self) -> Iterator[dict[str, tuple[Conditional, Floats]]]:
        """Imputations without end, far enough apart to be nearly independent."""
        worst = max((len(target.gaps) / len(self.rows) for target in self.targets.values()), default=0)
        chained = len(self.targets) > 1
        spacing = 1 + chained * (int(worst > 0.1) + int(worst > 0.3))
        sweeps = BURN_IN * spacing if chained else 1
        while True:
            for _ in range(sweeps):
                state = {name: self._update(name) for name in self.targets}
            yield state
            sweeps = spacing

    def _update(self, name: str) -> tuple[Conditional, Floats]:
        target = self.targets[name]
        predictors = self.matrix.take(target.predictors[:, None] * len(self.rows) + target.gaps)
        if target.family.name == "normal":
            coefficients, aux = self._draw_linear(target, *self._products_where_seen(target, predictors))
        else:
            coefficients, aux = self._draw_newton(target)
        conditional = Conditional(target.family, target.rows, coefficients.T.dot(predictors), aux, target.like)
        values = conditional.draw(self.rng)
        self.matrix[self.slots[name], target.gaps] = design(self.terms[name], {name: values})
        return conditional, values

    def _products_where_seen(self, target: _Target, at_gaps: Floats) -> tuple[Floats, Floats]:
        """Of the predictors with each other, and with the response."""
        predictors = self.matrix[target.predictors]
        whole = (predictors * self.weights).dot(predictors.T)
        return whole - (at_gaps * self.weights[target.gaps]).dot(at_gaps.T), predictors.dot(target.weighted_y)

    def _draw_linear(self, target: _Target, information: Floats, products: Floats) -> tuple[Floats, Floats]:
        """Coefficients and aux from their posterior."""
        size = len(target.predictors)
        information.ravel()[:: size + 1] += PRIOR_PRECISION
        root = lapack.dpotrf(information.T, lower=True, overwrite_a=True)[0]
        explained = blas.dtrsv(root, products, lower=True)
        left = max(target.total - explained.dot(explained), 1e-12 * target.n)
        spread = math.sqrt(left / self.rng.chisquare(max(target.n - size, 3)))
        coefficients = blas.dtrsv(root, explained + spread * self.rng.standard_normal(size), lower=True, trans=1)
        return coefficients[:, None], np.array([math.log(spread)])

    def _draw_newton(self, target: _Target) -> tuple[Floats, Floats]:
        """The same from the posterior's normal approximation."""
        family, size = target.family, len(target.predictors)
        if not (family.n_equations and (size or family.aux_names)):
            return np.zeros((size, 1)), np.zeros(0)
        seen = WeightedDesign(self.matrix[target.predictors].take(target.seen, axis=1), self.weights[target.seen])
        regression = Regression(family, seen, target.response, PRIOR_PRECISION)
        target.fit = fit = regression.fit(np.arange(size), target.fit, TOLERANCE)._replace(rows=None)
        noise = matrix_power(fit.covariance, 0.5) @ self.rng.standard_normal(len(fit.covariance))
        size = fit.coefficients.size
        return fit.coefficients + noise[:size].reshape(fit.coefficients.shape), family.tidy_aux(fit.aux + noise[size:])
