"""Choose discovery's curves and products on the whole study.

Every response is replaced by its score residuals, and every gap in a column by the column's mean. So forward selection
by least squares on one matrix serves every family, and needs no imputation. It only proposes forms: links are then
judged by each family's own likelihood.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from medgraph.core.arrays import Flags, Floats
from medgraph.discovery.bends import screening_curve
from medgraph.discovery.forms import LinkForms, finer_columns
from medgraph.discovery.neighbourhoods import FINER_PENALTY, extended_penalty, n_searched
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.families.normal import Normal
from medgraph.loglinear.search.criteria import Criterion
from medgraph.regression import candidates
from medgraph.regression.design import main_term, nested_terms
from medgraph.regression.fitting import LeastSquares, Regression, WeightedDesign
from medgraph.regression.selection import OBSERVATIONS_A_COLUMN, SMALL_STUDY, effective_size
from medgraph.regression.stepwise import ROWS_A_COEFFICIENT, Key, Predictors, Stepwise
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study

MOST_FOR_IMPUTATION = 30  # candidates; with more, only those that reach the outcome get forms of their own


def ordered_forms(study: Study, criterion: Criterion) -> LinkForms:
    roles = study.roles
    assert roles.outcome is not None
    adjusted = [*roles.baseline, roles.treatment, *roles.confounders]
    choice = FormChoice(study, criterion, adjusted, roles.candidates, by_arm=True)
    choice.choose(roles.treatment, roles.baseline, [])
    pending = choice.choose(roles.outcome, adjusted, roles.candidates)
    if set(study.incomplete) - {roles.outcome} and len(roles.candidates) <= MOST_FOR_IMPUTATION:
        pending += [name for name in roles.candidates if name not in pending]
    for name in pending:  # grows as it is read
        earlier = [other for other in roles.candidates if roles.comes_before(other, name)] if roles.order else []
        pending += [other for other in choice.choose(name, adjusted, earlier) if other not in pending]
    return LinkForms(choice.adjustments, choice.extensions)


def nodewise_forms(study: Study, criterion: Criterion, given: Sequence[str], names: Sequence[str]) -> LinkForms:
    treatment = study.roles.treatment
    adjusted = [*given, treatment] if study.has_treatment else given
    choice = FormChoice(study, criterion, adjusted, names, by_arm=False)
    if study.has_treatment:
        choice.choose(treatment, given, [])
    for name in names:
        if name != treatment:
            choice.choose(name, adjusted, [other for other in names if other != name])
    return LinkForms(choice.adjustments, choice.extensions)


class FormChoice:
    def __init__(
        self, study: Study, criterion: Criterion, adjusted: Sequence[str], open_: Sequence[str], by_arm: bool
    ) -> None:
        """With `by_arm`, a predictor's slope may differ between arms."""
        if study.person is not None:  # a row repeated under one id counts once, as in the search's own criterion
            share = study.n_rows / study.n
            study = replace(study, counts=study.counts * share, weights=study.weights * share)
        study = replace(study, weights=study.weights * study.kish_share)  # unequal weights hold less evidence
        self.study, self.criterion = study, criterion
        self.adjustments: dict[str, list[Term]] = {}
        self.extensions: dict[str, dict[str, list[Term]]] = {}
        self.penalties = _adjusting_terms(study, adjusted, [name for name in adjusted if name not in open_])
        self.nested = {name: nested_terms(study, name) for name in [*adjusted, *open_]}
        arm = main_term(study, study.roles.treatment)
        self.bends: dict[str, Term] = {}
        self.products: dict[str, Term] = {}
        for name in open_:
            first = self.nested[name][0]
            if not first.variable.levels:
                self.bends[name] = screening_curve(study, first)
            if by_arm and len(first.labels) == 1:
                self.products[name] = Product(arm, first, is_centred=True)
        self.screen = Screen(study, self.nested, [*self.penalties, *self.bends.values(), *self.products.values()])
        self._curves: dict[str, list[Term]] = {}

    def choose(self, response: str, forced: Sequence[str], open_: Sequence[str]) -> list[str]:
        """Records the response's form, and gives the open predictors that it seems to depend on."""
        study = self.study
        residuals, seen = score_residuals(study, response)
        n = float(study.counts[seen].sum())
        size = effective_size(study, response)
        # The gaps in a response hold no evidence, and dilute that of the other rows.
        share = n / study.n
        penalty = self.criterion.penalty(max(n, 2)) * share
        extra = extended_penalty(n_searched(study, open_)) * share if self.criterion.rule == "bic" else 0.0
        lenient: dict[Key, float] = {
            term: each * len(term.labels) * (1 + SMALL_STUDY / size) * share
            for term, each in self.penalties.items()
            if set(term.variables) <= set(forced)
        }
        links: dict[Key, float] = {}
        for name in open_:
            if name not in forced:
                links[name] = penalty * len(self.nested[name][0].labels) + extra
            for term in (self.bends.get(name), self.products.get(name)):
                if term is not None:  # it pays for its line too
                    links[term] = penalty * (1 + len(term.labels)) + extra
        owner = {term: name for each in (self.bends, self.products) for name, term in each.items()}
        adjusting: list[Key] = []
        linked: list[str] = []
        extending: dict[str, list[Term]] = {}
        room = size / OBSERVATIONS_A_COLUMN / max(1, len(residuals))
        for values in residuals:
            # The adjustment goes first, or a candidate could stand in for a confounder's curve.
            held = self.screen.forward(values, forced, lenient, room)
            found = self.screen.forward(values, [*forced, *held], links, n / ROWS_A_COEFFICIENT)
            near = list(dict.fromkeys(key if isinstance(key, str) else owner[key] for key in found))
            if near:
                left = {term: cost for term, cost in lenient.items() if term not in held}
                held += self.screen.forward(values, [*forced, *held, *found], left, room - self.screen.width(held))
                for name, terms in self._extensions(values, [*forced, *held], near, penalty).items():
                    extending[name] = list(dict.fromkeys([*extending.get(name, ()), *terms]))
            adjusting += held
            linked += near
        self.adjustments[response] = _with_earlier_pieces(list(self.penalties), adjusting)
        self.extensions[response] = extending
        return list(dict.fromkeys(linked))

    def _extensions(
        self, values: Floats, forced: Sequence[Key], near: Sequence[str], penalty: float
    ) -> dict[str, list[Term]]:
        """Which of these predictors need more than a line, given the lines of all of them."""
        if new := [name for name in near if name in self.bends and name not in self._curves]:
            self._curves |= {name: [] for name in new}
            for curve in candidates.curves(self.study, [self.nested[name][0] for name in new]):
                self._curves[curve.term.variables[0]] = _pieces(curve)
        offered = {
            name: [*self._curves.get(name, ()), *([self.products[name]] if name in self.products else [])]
            for name in near
        }
        costs: dict[Key, float] = {
            term: len(term.labels) * (min(penalty, 2 * FINER_PENALTY) if finer_columns([term]) else penalty)
            for terms in offered.values()
            for term in terms
        }
        given = [*forced, *near]
        nested = {key: self.nested[key] for key in given if isinstance(key, str)}
        screen = Screen(self.study, nested, [key for key in [*given, *costs] if isinstance(key, Term)])
        found = screen.forward(values, given, costs, self.study.n / OBSERVATIONS_A_COLUMN)
        return {name: kept for name, terms in offered.items() if (kept := _with_earlier_pieces(terms, found))}


class Screen:
    """Forward selection by least squares, among some variables and terms."""

    def __init__(self, study: Study, nested: Mapping[str, Sequence[Term]], terms: Sequence[Term]) -> None:
        self.study = study
        self.predictors = Predictors(study, nested, terms)
        if study.incomplete:
            self.predictors.matrix[np.isnan(self.predictors.matrix)] = 0
        self.design = WeightedDesign(self.predictors.matrix, study.weights)

    def width(self, keys: Sequence[Key]) -> int:
        return len(self.predictors.rows_of(keys, False))

    def forward(self, values: Floats, forced: Sequence[Key], costs: Mapping[Key, float], room: float) -> list[Key]:
        """The keys of `costs` that enter, in at most about `room` columns."""
        if not costs or room < 1:
            return []
        predictors, weights = self.predictors, self.study.weights
        response = Response(values, np.ones(len(values)))
        regression = LeastSquares(Normal(self.study.treatment, response, weights, Settings()), self.design, response)
        prices = np.zeros(len(predictors.keys))
        prices[[predictors.place[key] for key in costs]] = list(costs.values())
        by_state = prices[:, None] * predictors.sizes / np.maximum(predictors.sizes[:, 1:2], 1)
        scope = predictors.scope(forced, list(costs), True)
        stepwise = Stepwise(
            regression, predictors, scope, by_state, (len(scope.forced_rows) + room) * ROWS_A_COEFFICIENT
        )
        return [predictors.keys[place] for place in stepwise.forward().states.nonzero()[0]]


def _adjusting_terms(study: Study, adjusted: Sequence[str], curved: Sequence[str]) -> dict[Term, float]:
    """The g-formula's candidates, each with its penalty for a coefficient."""
    mains = {name: main_term(study, name) for name in adjusted}
    curves = candidates.curves(study, [mains[name] for name in curved])
    terms = {piece: curve.penalty for curve in curves for piece in _pieces(curve)}
    terms |= {tail.term: tail.penalty for tail in candidates.tails(study, curves)}
    room = candidates.MOST_COLUMNS - sum(len(term.labels) for term in terms)
    # A product's cells are counted by level, so a missing level must be given one.
    levels = {name: np.maximum(study.columns[name], 0) for name in adjusted if study.variables[name].levels}
    filled = replace(study, columns={**study.columns, **levels})
    products = candidates.products(filled, list(mains.values()), dict.fromkeys(adjusted, 1.0), (), room)
    room -= sum(len(each.term.labels) for each in products)
    products += candidates.curves_by_group(filled, list(mains.values()), curves, (), room)
    return terms | {each.term: each.penalty for each in products}


def _pieces(curve: candidates.Candidate) -> list[Term]:
    assert isinstance(curve.term, Spline)
    return [curve.term.part(start, stop) for start, stop in pairwise([0, *curve.stops])]


def _with_earlier_pieces(offered: Sequence[Term], chosen: Sequence[Key]) -> list[Term]:
    """The chosen terms in the order offered, with each spline whole up to its last chosen piece."""
    kept: list[Term] = []
    for term in reversed(offered):
        if term in chosen or (kept and isinstance(term, Spline) and kept[0].name == term.name):
            kept.insert(0, term)
    return kept


def score_residuals(study: Study, name: str) -> tuple[Floats, Flags]:
    """Equations x rows, under the model with no predictors, and zero in the gaps; and which rows are not gaps.

    They are a number less its mean, a category's indicators, an ordinal level's ridit, or a martingale residual.
    """
    variable, values = study.variables[name], study.values(name)
    seen = ~np.isnan(values)
    response, weights = Response.of(study, name).rows(seen), study.weights[seen]
    known = response.values
    if not len(known) or not (known if variable.type == "survival" else known != known[0]).any():
        return np.zeros((0, study.n_rows)), seen
    if variable.type in ("continuous", "binary"):
        scores = (known - known @ weights / weights.sum())[None]
    else:
        family = family_for(variable, response, weights)
        regression = Regression(family, WeightedDesign(np.ones((1, len(known))), weights), response)
        scores = regression.derivatives(regression.fit(np.arange(int(family.has_intercept)), tolerance=0.1)).score
    residuals = np.zeros((len(scores), study.n_rows))
    residuals[:, seen] = scores
    return residuals, seen
