"""Chained equations within one arm.

Under the adaptive form, a column that enters another's model by a curve or a product cannot be drawn from a linear
regression on that other, which would flatten the curve. Its values are proposed without it, and chosen by its
likelihood (Bartlett, Seaman, White and Carpenter, 2015).
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Response
from medgraph.families.incidence import events_and_hazards
from medgraph.families.normal import Normal
from medgraph.missing.equation import Conditional, Equation, log_likelihoods
from medgraph.missing.shifting import Drawn, Follower, Replay
from medgraph.missing.visits import People, RandomIntercept
from medgraph.regression.design import beyond_linear, design
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent, is_constant

BURN_IN = 4
SLOW_SPACING = 6  # sweeps, where imputed helpers or random intercepts tie each imputation to the last
MOST_SLOW_EQUATIONS = 40
ROWS_A_PREDICTOR = 3
PROPOSALS = 16
MANY_GAPS = 3  # in a row
REACH = 0.25  # beyond the observed rows' predictions, as a share of their range
MOST_DEPENDENTS = 4  # of one column; the latest are taken, and the rest serve as plain predictors

# By response, the curves and products that its model holds.
Forms = Mapping[str, Sequence[Term]]


class Chain:
    def __init__(
        self,
        study: Study,
        mains: Mapping[str, Sequence[Basis]],
        forms: Forms | None,
        rows: Ints,
        helpers: Collection[str],
        most_predictors: int,
        rng: np.random.Generator,
    ) -> None:
        self.study, self.mains, self.rows, self.rng, self.is_adaptive = study, mains, rows, rng, forms is not None
        self.values = {name: study.values(name)[rows] for name in study.variables}
        self.helpers, self.most_predictors, self.people = helpers, most_predictors, People.of(study, rows)
        self.names = in_turn(study) if helpers else list(study.variables)
        gappy = [name for name in self.names if np.isnan(self.values[name]).any()]
        self.untimed = [name for name in gappy if study.variables[name].type == "survival"]
        self.equations = {name: Equation(study, name, rows) for name in gappy if name not in self.untimed}
        self._has_many_gaps = sum((np.isnan(self.values[name]) for name in gappy), np.zeros(len(rows))) >= MANY_GAPS
        self.intercepts: dict[str, RandomIntercept] = {}
        forms = {name: _within_an_arm(terms, study) for name, terms in (forms or {}).items()}
        self.extra = _distinct([term for terms in forms.values() for term in terms])
        self._lay_out()
        self.uses_donors: dict[str, bool] = {}
        self.dependents: dict[str, list[Equation]] = {}
        self.is_monotone = bool(helpers) and self._is_monotone()
        for turn, (name, equation) in enumerate(self.equations.items()):
            if self.is_monotone:
                self._choose_predictors(equation, list(self.equations)[turn + 1 :], most_predictors)
                self.dependents[name] = []
                continue
            later = [other for other in study.variables if any(name in term.variables for term in forms.get(other, ()))]
            later = [other for other in later if other in self.rows_of and not is_constant(study.columns[other][rows])]
            later = later[-MOST_DEPENDENTS:]
            self._choose_predictors(equation, later, most_predictors)
            self._add_intercept(equation, rng)
            self.dependents[name] = [Equation(study, other, rows) for other in later]
            for place, dependent in enumerate(self.dependents[name]):
                self._choose_predictors(dependent, later[place + 1 :], most_predictors, needed=name)

    def _is_monotone(self) -> bool:
        """Whether people only drop out. Each column then needs only those before it, and one sweep is an exact draw."""
        pairs = pairwise(self.equations.values())
        return self.people is None and all(np.isin(one.gaps, following.gaps).all() for one, following in pairs)

    def _lay_out(self) -> None:
        """The design, with gaps filled at random, and each variable's rows in it: its own, then any it is part of."""
        study, blocks, size = self.study, [np.ones((1, len(self.rows)))], 1
        self.rows_of: dict[str, list[int]] = {}
        self.terms_of: dict[str, list[Term]] = {}
        for name in self.names:
            if name != study.roles.treatment or not study.treatment.levels:
                blocks.append(self._starting_columns(name))
                self.rows_of[name] = list(range(size, size := size + len(blocks[-1])))
                self.terms_of[name] = list(self.mains[name])
        self.first_extra = size
        for term in self.extra:
            blocks.append(term.columns(self.values))
            own = range(size, size := size + len(blocks[-1]))
            for name in term.variables:
                self.rows_of[name] += own
                self.terms_of[name].append(term)
        self.first_of_people = size
        self.means_of: dict[str, list[int]] = {}
        if self.people is not None:
            matrix = np.vstack(blocks)
            for name, places in self.rows_of.items():
                block = matrix[[row for row in places if row < self.first_extra]]
                if not np.allclose(means := self.people.means(block), block):
                    blocks.append(means)
                    self.means_of[name] = list(range(size, size := size + len(means)))
            self.intercept_row = {name: size + place for place, name in enumerate([*self.equations, *self.untimed])}
            blocks.append(np.zeros((len(self.intercept_row), len(self.rows))))
        self.matrix = np.vstack(blocks)
        weights = study.weights[self.rows]
        self._scaled = (self.matrix - (self.matrix @ weights / weights.sum())[:, None]) * np.sqrt(weights)
        self._scaled /= np.maximum(np.linalg.norm(self._scaled, axis=1), 1e-9)[:, None]

    def _starting_columns(self, name: str) -> Floats:
        values, weights = self.values[name], self.study.weights[self.rows]
        absent = np.isnan(values)
        if self.study.variables[name].type == "survival":
            # The status and the cumulative hazard carry a survival outcome's information (White and Royston, 2009).
            times = np.where(absent, 0, Response.of(self.study, name).exposure[self.rows])
            known = Response(np.nan_to_num(values), times)
            events, hazards = events_and_hazards(known, weights, self.study.variables[name])
            return np.vstack([events, hazards * ~absent])
        if absent.any():
            reached = np.cumsum(weights * ~absent)
            values[absent] = values[reached.searchsorted(reached[-1] * self.rng.random(absent.sum()), side="right")]
        return design(self.mains[name], {name: values})

    def _choose_predictors(self, equation: Equation, without: Sequence[str], most: int, needed: str = "") -> None:
        """The rows most correlated with the column, as many as its observations allow."""
        family, own = equation.family, self.rows_of[equation.name]
        closeness = np.abs(self._scaled[[row for row in own if row < self.first_extra]] @ self._scaled.T)
        closeness = closeness.max(axis=0, initial=0)
        # Leaving the outcome out would pull every link to it towards zero, and leaving out a curve would flatten it.
        curves = slice(self.first_extra, self.first_of_people)
        closeness[curves] += 0.5 * (closeness[curves] > 1e-6)
        for name in (self.study.roles.outcome or "", needed):
            closeness[self.rows_of.get(name, [])] += 1
        closeness[0] = 4 * family.has_intercept
        if family.variable.type == "survival":
            without = [*without, *self.study.exposures]
        for name in (equation.name, *without):
            closeness[self.rows_of[name]] = 0
        for name in (equation.name, *without, needed):
            closeness[self.means_of.get(name, [])] = 0
        room = min(most, 2 + int(equation.n / ROWS_A_PREDICTOR / max(family.n_equations, 1)))
        chosen = np.argsort(-closeness, kind="stable")[:room]
        equation.predictors = np.sort(chosen[closeness[chosen] > 1e-6])

    def _add_intercept(self, equation: Equation, rng: np.random.Generator) -> None:
        if self.people is not None and equation.family.n_equations:
            row = self.intercept_row[equation.name]
            self.intercepts[equation.name] = RandomIntercept(self.people, equation, row, rng)
            equation.predictors = np.append(equation.predictors, row)

    def states(self) -> Iterator[dict[str, Drawn]]:
        """Imputations without end, far enough apart to be nearly independent."""
        worst = max((len(equation.gaps) / len(self.rows) for equation in self.equations.values()), default=0)
        sweeps = spacing = 1
        if len(self.equations) > 1 or any(self.dependents.values()):
            spacing += int(worst > 0.1) + int(worst > 0.3)
            sweeps = BURN_IN * spacing
        is_slow = self.people is not None or (worst > 0.1 and any(name in self.helpers for name in self.equations))
        if is_slow and len(self.equations) <= MOST_SLOW_EQUATIONS:
            sweeps, spacing = BURN_IN * SLOW_SPACING, SLOW_SPACING
        if self.is_monotone:
            sweeps = spacing = 1
        while True:
            for _ in range(sweeps):
                state = {name: self._update(equation) for name, equation in self.equations.items()}
            yield state
            sweeps = spacing

    def survival(self, rng: np.random.Generator) -> dict[str, Drawn]:
        """Whole records for a missing survival outcome, given the present state, which they never feed back into."""
        return {name: self._draw_survival(name, rng) for name in self.untimed}

    @cached_property
    def _survival_equation(self) -> Equation:
        equation = Equation(self.study, self.untimed[0], self.rows)
        self._choose_predictors(equation, [], self.most_predictors)
        return equation

    def _draw_survival(self, name: str, rng: np.random.Generator) -> Drawn:
        equation = self._survival_equation
        if name not in self.intercepts:
            self._add_intercept(equation, rng)
        for _ in range(SLOW_SPACING if name in self.intercepts else 1):
            conditional, coefficients = self._conditional(equation, rng)
        return Drawn.of(replace(conditional, like=equation.censoring(rng)), coefficients, rng)

    def replay(self, state: Mapping[str, Drawn], name: str) -> Replay:
        """What it takes to shift a column of the present state. The outcome was drawn last, given all the rest."""
        outcome = self.study.roles.outcome
        if outcome == name or outcome is None or outcome not in state:
            return Replay(state[name], None)
        equation, terms = self.equations.get(outcome) or self._survival_equation, self.terms_of[name]
        coefficients = np.zeros((len(self.matrix), state[outcome].coefficients.shape[1]))
        coefficients[equation.predictors] = state[outcome].coefficients
        values = {other: self.values[other][equation.gaps] for term in terms for other in term.variables}
        return Replay(state[name], Follower(state[outcome], terms, coefficients[self.rows_of[name]], values))

    def _conditional(self, equation: Equation, rng: np.random.Generator) -> tuple[Conditional, Floats]:
        """The distribution of the gaps under a new draw of the parameters, and that draw's coefficients."""
        intercept, gaps = self.intercepts.get(equation.name), equation.gaps
        if intercept:
            intercept.restandardise(self.matrix, rng)
        coefficients, aux = equation.draw_parameters(self.matrix, rng)
        if intercept:
            intercept.update(self.matrix, coefficients, aux, rng)
        eta = coefficients.T.dot(self.matrix.take(equation.predictors[:, None] * len(self.rows) + gaps))
        if (is_held := self._has_many_gaps[gaps]).any():
            observed = coefficients.T.dot(self.matrix[equation.predictors])[:, equation.seen]
            eta[:, is_held] = _within_reach(eta[:, is_held], observed)
        return Conditional(equation.family, self.rows[gaps], eta, aux, equation.like), coefficients

    def _update(self, equation: Equation) -> Drawn:
        name, gaps = equation.name, equation.gaps
        conditional, coefficients = self._conditional(equation, self.rng)
        if self.is_adaptive:
            conditional = self._with_proposals(conditional, equation, coefficients)
        drawn = Drawn.of(conditional, coefficients, self.rng)
        self.values[name][gaps] = values = drawn.response.values
        self.matrix[np.array(self.rows_of[name], np.intp)[:, None], gaps] = self._columns(name, gaps, values)
        if self.people is not None and (means := self.means_of.get(name)):
            self.matrix[means] = self.people.means(self.matrix[self.rows_of[name][: len(means)]])
        return drawn

    def _columns(self, name: str, gaps: Ints, values: Floats) -> Floats:
        """The rows of the design that a variable is part of, were these its values at the gaps."""
        terms, shape = self.terms_of[name], (1,) * (values.ndim - 1) + (-1,)
        others = {other: self.values[other][gaps].reshape(shape) for term in terms for other in term.variables}
        return design(terms, others | {name: values})

    def _with_proposals(self, plain: Conditional, equation: Equation, coefficients: Floats) -> Conditional:
        name, family, dependents = equation.name, equation.family, self.dependents[equation.name]
        size = PROPOSALS if dependents else 1
        if isinstance(family, Normal) and self.uses_donors.get(name, True):
            offered = (coefficients[:, 0] @ self.matrix[equation.predictors])[equation.seen]
            if name not in self.uses_donors:
                is_logged = any(isinstance(part, Log) for term in self.terms_of[name] for part in term.parts)
                self.uses_donors[name] = is_logged or equation.needs_donors(offered)
        if self.uses_donors.get(name):
            proposals = equation.donors(np.repeat(plain.eta, size, axis=0), offered, self.rng)
            plain = replace(plain, bounds=(equation.response.values.min(), equation.response.values.max()))
        elif dependents:
            like = Response(*(np.tile(part, size) for part in equation.like))
            drawn = family.simulate(np.tile(plain.eta, size), plain.aux[:, None], like, self.rng)
            proposals = drawn.values.reshape(size, -1)
        else:
            return plain
        if not dependents:
            return replace(plain, proposals=proposals)
        # With the present value among them, the choice is an exact Markov step however few the proposals.
        proposals[0] = self.values[name][equation.gaps]
        change = self._columns(name, equation.gaps, proposals)
        change -= change[:, :1].copy()
        log_weights = sum(self._log_weights(dependent, equation, change) for dependent in dependents)
        return replace(plain, proposals=proposals, log_weights=log_weights)

    def _log_weights(self, dependent: Equation, target: Equation, change: Floats) -> Floats:
        """Proposals x gaps: the dependent's log likelihood, where each proposal makes this `change` to the design."""
        drawn, aux = dependent.draw_parameters(self.matrix, self.rng)
        coefficients = np.zeros((drawn.shape[1], len(self.matrix)))
        coefficients[:, dependent.predictors] = drawn.T
        eta = np.tensordot(coefficients[:, self.rows_of[target.name]], change, 1)
        eta += (coefficients @ self.matrix[:, target.gaps])[:, None]
        values = self.values[dependent.name][target.gaps]
        exposure = Response.of(self.study, dependent.name).exposure[self.rows[target.gaps]]
        known = np.isin(values, dependent.response.values) if dependent.family.variable.levels else ~np.isnan(values)
        response = Response(np.where(known, values, dependent.response.values[0]), exposure)
        return log_likelihoods(dependent.family, response, eta, aux) * known


def _within_reach(eta: Floats, observed: Floats) -> Floats:
    """Held near the range of the observed rows' predictions.

    A person with many gaps is imputed from imputed values. In a small study, one far value would lead to farther ones.
    """
    low, high = observed.min(axis=1, keepdims=True), observed.max(axis=1, keepdims=True)
    return np.clip(eta, low - REACH * (high - low), high + REACH * (high - low))


def in_turn(study: Study) -> list[str]:
    """The fewest gaps first, and the outcome last. No other role counts, so analyses of one trial impute alike."""
    gaps = {name: int(is_absent(study.columns[name]).sum()) for name in study.variables}
    return sorted(gaps, key=lambda name: (name == study.roles.outcome, gaps[name], name))


def _within_an_arm(terms: Sequence[Term], study: Study) -> list[Term]:
    """There, a product with the arm is a multiple of its other parts. Lines and factors are in already."""
    reduced: list[Term] = []
    for term in terms:
        parts = [part for part in term.parts if not (part.variable.levels and part.name == study.roles.treatment)]
        reduced += (
            [term] if len(parts) == len(term.parts) else [Product(parts[0], parts[1])] if len(parts) == 2 else parts
        )
    return beyond_linear(reduced)


def _distinct(terms: Sequence[Term]) -> list[Term]:
    """Of the same term in several models, the widest."""
    by_width = sorted(terms, key=lambda term: len(term.labels))
    return list({frozenset(part.labels[0] for part in term.parts): term for term in by_width}.values())
