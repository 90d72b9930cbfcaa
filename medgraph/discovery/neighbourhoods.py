"""The regressions of a study's variables on one another, on the whole study or on a subsample."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.discovery.forms import LinkForms, finer_columns
from medgraph.discovery.joint_tests import bartlett_factor
from medgraph.discovery.method import graph_variables
from medgraph.discovery.spread import spread_in_model
from medgraph.families import family_for
from medgraph.families.family import Response
from medgraph.families.normal import Normal
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.regression.absorption import FEWEST_ABSORBED, AbsorbingLeastSquares, AbsorbingRegression, GroupedDesign
from medgraph.regression.design import nested_terms
from medgraph.regression.fitting import Fit, Regression, WeightedDesign, regression_for
from medgraph.regression.stepwise import Predictors, Selection, Stepwise
from medgraph.regression.terms.term import Term
from medgraph.study.crossover import is_crossover, within_people
from medgraph.study.study import Study

# Extended BIC's extra 2 log p for each predictor is phased in between these numbers of predictors.
FEW, MANY = 10, 200
# For a curve's columns after its first. It is AIC's, since a proxy would stand in for what a coarse curve misses.
FINER_PENALTY = 2.0


class Evidence(NamedTuple):
    """For one link. `statistic` is the likelihood ratio, corrected for visits, imputation and unequal spread."""

    statistic: float
    df: int
    penalty: float

    @property
    def margin(self) -> float:
        """How much the link improves the criterion."""
        return self.statistic - self.penalty


NO_EVIDENCE = Evidence(0.0, 0, math.inf)


class Regressions:
    """What subsamples share: the design, and each link's inflation, which the whole study estimates best."""

    def __init__(
        self,
        stack: Stack,
        settings: SearchSettings,
        forms: LinkForms | None,
        response_only: str | None = None,
        is_linear: bool = False,
    ) -> None:
        """`forms` is None under the linear form, unless it holds a moderator's products: then `is_linear` says so."""
        self.stack, self.settings, self.response_only = stack, settings, response_only
        self.is_adaptive, self.forms = forms is not None and not is_linear, forms or LinkForms()
        self.extensions = self.forms.all_extensions()
        variables = {
            name: [*nested_terms(stack.study, name), *self.extensions.get(name, ())]
            for name in graph_variables(stack.study)
            if name != response_only
        }
        self.predictors = Predictors(stack.study, variables, self.forms.all_adjustments())
        # Where the treatment varies within people, every regression is of departures from the person's means.
        self.person = stack.study.person if is_crossover(stack.study) else None
        if self.person is not None:
            self.predictors.matrix[:] = within_people(self.predictors.matrix, self.person, stack.study.weights)
        self.finer = np.zeros_like(self.predictors.sizes)
        for name, terms in self.extensions.items():
            self.finer[self.predictors.place[name], 2] = finer_columns(terms)
        self._inflations: dict[tuple[str, tuple[str, ...]], Floats] = {}
        self.factor = None if self.person is not None else _widest_factor(stack.study)
        self.is_absorbed = np.zeros(len(self.predictors.matrix), bool)
        self.is_absorbed[self.predictors.rows_of([self.factor] if self.factor else [], True)] = True
        self.starts: dict[str, dict[bytes, Fit]] = {}  # by response, the fits of the whole study's selection

    @cached_property
    def whole(self) -> Sample:
        return Sample(self, self.stack.study.weights)

    def adjustment(self, response: str) -> Sequence[Term]:
        """A candidate that has no form of its own takes the outcome's."""
        adjustments = self.forms.adjustments
        return adjustments.get(response, adjustments.get(self.response_only or "", ()))

    def surcharge(self, open_: Sequence[str]) -> float:
        """What a link pays for being one of many."""
        return extended_penalty(n_searched(self.stack.study, open_)) if self.settings.criterion.rule == "bic" else 0.0

    def _checks_spread(self, response: str) -> bool:
        """Where the model assumes an equal spread, and the response's links can change a nomination."""
        study = self.stack.study
        matters = self.response_only in (None, response) or bool(study.roles.order)
        is_assumed = study.variables[response].type == "continuous" or response == study.roles.treatment
        return self.is_adaptive and matters and is_assumed

    def inflation(self, response: str, forced: Sequence[str], open_: Sequence[str]) -> Floats:
        """By predictor: how much its link overstates the evidence."""
        key, checks_spread = (response, tuple(forced)), self._checks_spread(response)
        if (self.stack.is_plain and not checks_spread) or self.whole.regression(response) is None:
            return np.ones(len(self.predictors.bounds))
        if key not in self._inflations:
            inflation = np.ones(len(self.predictors.bounds))
            if not self.stack.is_plain:
                inflation = self._from_visits_and_gaps(response, forced, open_)
            if checks_spread:
                inflation = inflation * self._from_spread(response, forced, open_, inflation)
            self._inflations[key] = inflation
        return self._inflations[key]

    def _from_visits_and_gaps(self, response: str, forced: Sequence[str], open_: Sequence[str]) -> Floats:
        """It depends on the residuals, so it is taken again after a forward pass."""
        inflation, rows = np.ones(len(self.predictors.bounds)), self.whole.rows_with(response)
        wanted, selection = self.predictors.rows_of([*open_, *forced], False), None
        for _ in range(2):
            stepwise, before = self.whole.stepwise(response, forced, open_, inflation), selection
            selection = stepwise.empty() if before is None else stepwise.climb(before, adding=True)
            if selection is before:
                break
            pulls = stepwise.regression.influences(selection.fit, wanted)
            ratios = self.stack.inflation(pulls.reshape(-1, len(rows)), rows, stepwise.regression.weights)
            inflation = self._by_predictor(ratios.reshape(len(wanted), -1).mean(axis=1), wanted)
        return inflation

    def _from_spread(self, response: str, forced: Sequence[str], open_: Sequence[str], inflation: Floats) -> Floats:
        """After a forward pass, since a link that is left in the residuals looks like unequal spread."""
        stepwise = self.whole.stepwise(response, forced, open_, inflation)
        active = stepwise.forward().fit.active
        values = self.stack.study.values(response)[self.whole.rows_with(response)]
        wanted = self.predictors.rows_of([*open_, *forced], False)
        return self._by_predictor(spread_in_model(stepwise.regression.design, values, active, wanted), wanted)

    def _by_predictor(self, ratios: Floats, wanted: Ints) -> Floats:
        """The mean over each predictor's rows of the design, and at least 1."""
        by_row = np.ones(len(self.predictors.matrix))
        by_row[wanted] = ratios
        first, _, end = self.predictors.bounds.T
        reached = np.append(0, by_row.cumsum())
        return np.maximum((reached[end] - reached[first]) / np.maximum(end - first, 1), 1)


def _widest_factor(study: Study) -> str | None:
    """Of the baseline, which every regression holds, if it is worth absorbing."""
    n_levels = {name: len(study.variables[name].levels) for name in study.roles.baseline}
    return max(n_levels, key=n_levels.__getitem__) if max(n_levels.values(), default=0) >= FEWEST_ABSORBED else None


class Sample:
    def __init__(self, shared: Regressions, weights: Floats) -> None:
        self.shared, self.predictors, self.study = shared, shared.predictors, shared.stack.study
        self.rows, self.weights = np.flatnonzero(weights), weights
        self._regressions: dict[str, Regression | None] = {}

    @cached_property
    def design(self) -> WeightedDesign:
        return self.design_of(self.predictors.matrix, self.shared.is_absorbed)

    def design_of(self, matrix: Floats, is_absorbed: Flags, rows: Ints | None = None) -> WeightedDesign:
        rows = self.rows if rows is None else rows
        if self.shared.factor is not None and len(rows):
            level = self.study.columns[self.shared.factor][rows]
            return GroupedDesign(matrix, rows, self.weights[rows], is_absorbed, level)
        if self.shared.person is not None and len(rows) < len(self.rows):  # the means are of the rows in use
            matrix = within_people(matrix.take(rows, axis=1), self.shared.person[rows], self.weights[rows])
            return WeightedDesign(matrix, self.weights[rows])
        return WeightedDesign(matrix if len(rows) == matrix.shape[1] else matrix.take(rows, axis=1), self.weights[rows])

    def rows_with(self, name: str) -> Ints:
        return self.rows[~np.isnan(self.study.values(name)[self.rows])] if name in self.study.incomplete else self.rows

    def regression(self, name: str) -> Regression | None:
        """On all the predictors."""
        if name not in self._regressions:
            rows, matrix, is_absorbed = self.rows_with(name), self.predictors.matrix, self.shared.is_absorbed
            design = self.design if len(rows) == len(self.rows) else self.design_of(matrix, is_absorbed, rows)
            self._regressions[name] = self.regression_on(design, name)
        return self._regressions[name]

    def regression_on(self, design: WeightedDesign, name: str) -> Regression | None:
        """None where the variable does not vary in this sample."""
        variable, response = self.study.variables[name], Response.of(self.study, name).rows(self.rows_with(name))
        if self.shared.person is not None and variable.type == "continuous" and len(design.weights):
            person = self.shared.person[self.rows_with(name)]
            response = response._replace(values=within_people(response.values[None], person, design.weights)[0])
        values = response.values
        varies = len(values) > 1 and (values if variable.type == "survival" else values != values[0]).any()
        if not varies:
            return None
        family = family_for(variable, response, design.weights)
        if isinstance(design, GroupedDesign) and not isinstance(family, Normal):
            return AbsorbingRegression(family, design, response)
        if isinstance(design, GroupedDesign) and self is not self.shared.whole:  # whose inflations need every row
            return AbsorbingLeastSquares(family, design, response)
        return regression_for(family, design, response)

    def penalty(self, n: float) -> float:
        return self.shared.settings.criterion.penalty(n * self.shared.stack.distinct_share)

    def stepwise(
        self, name: str, forced: Sequence[str], open_: Sequence[str], inflation: Floats, moved: Sequence[str] = ()
    ) -> Stepwise:
        """The `moved` predictors pay for being one of the moved, and not for being one of all."""
        regression = self.regression(name)
        assert regression is not None
        n, sizes = float(regression.weights.sum()), self.predictors.sizes
        penalty, equations = self.penalty(n), regression.family.n_equations
        costs = sizes * (equations * penalty)
        if self.shared.extensions:
            costs -= self.shared.finer * (equations * max(0, penalty - FINER_PENALTY))
        if extra := self.shared.surcharge(open_):
            extras = np.full(len(sizes), extra)
            if moved:
                by_chance, prescreen = special.chdtrc(1, penalty), self.study.prescreen
                n_unseen = 0 if prescreen is None else prescreen.n_moved_left_out(by_chance)
                n_moved = max(len(moved) + n_unseen, n_searched(self.study, open_) * by_chance)
                # In all 2 log n_moved, at which less than one of them enters by chance.
                extras[self.predictors.flags(moved)] = np.clip(2 * math.log(n_moved) - penalty, 0, extra)
            costs += (sizes > 0) * extras[:, None]
            # In a small study chance would pass more often than the price assumes, and each entry eases the next.
            costs /= bartlett_factor(n, 2 + sizes[self.predictors.flags(forced), -1].sum())
        costs *= inflation[:, None]
        scope = self.predictors.scope([*forced, *self.shared.adjustment(name)], open_, regression.family.has_intercept)
        starts, is_subsample = self.shared.starts.get(name), self is not self.shared.whole
        return Stepwise(regression, self.predictors, scope, costs, n, starts, is_repeated=is_subsample)

    def select(
        self, name: str, forced: Sequence[str], open_: Sequence[str], moved: Sequence[str] = ()
    ) -> Neighbourhood:
        if self.regression(name) is None:
            return Neighbourhood(self, None, None, np.ones(0))
        inflation = self.shared.inflation(name, forced, open_)
        stepwise = self.stepwise(name, forced, open_, inflation, moved)
        selection = stepwise.select(self.shared.settings.direction)
        if self is self.shared.whole and self.shared.factor is None:  # a subsample's levels are separated in other ways
            self.shared.starts.setdefault(name, dict(stepwise.fitted))
        return Neighbourhood(self, stepwise, selection, inflation)


class Neighbourhood:
    """One variable's selected predictors, and the evidence for any of them given the others."""

    def __init__(
        self, sample: Sample, stepwise: Stepwise | None, selection: Selection | None, inflation: Floats
    ) -> None:
        self.predictors, self.stepwise, self.selection, self.inflation = (
            sample.predictors,
            stepwise,
            selection,
            inflation,
        )
        states = () if selection is None else selection.states.nonzero()[0].tolist()
        self.chosen = tuple(self.predictors.names[place] for place in states)
        self.agree = selection is None or selection.agree

    @property
    def in_full(self) -> tuple[str, ...]:
        """The chosen predictors that enter as more than a line."""
        if self.selection is None:
            return ()
        return tuple(self.predictors.names[place] for place in np.flatnonzero(self.selection.states == 2))

    def evidence(self, name: str) -> tuple[Evidence, int]:
        """And the state, in, that it is best in. For a forced variable, the evidence against leaving it out."""
        stepwise, selection, place = self.stepwise, self.selection, self.predictors.place[name]
        if stepwise is None or selection is None:
            return NO_EVIDENCE, 0
        fullest = int(self.predictors.fullest[place])
        held = int(selection.states[place]) if stepwise.scope.fullest[place] else fullest
        without = stepwise.moved(selection, place, 0, stepwise.fine) if held else selection
        options = []
        for state in [held] if held else range(1, fullest + 1):
            with_it = selection if held else stepwise.moved(selection, place, state, stepwise.fine)
            gain = 2 * (with_it.fit.log_lik - without.fit.log_lik)
            df = int(self.predictors.sizes[place, state]) * stepwise.regression.family.n_equations
            inflation = float(self.inflation[place])
            options.append(
                (Evidence(max(gain, 0) / inflation, df, float(stepwise.costs[place, state]) / inflation), state)
            )
        return max(options, key=lambda option: option[0].margin)

    def scores(self) -> tuple[Floats, Ints]:
        """By predictor, the score statistic and degrees of freedom for adding it in its best state, with no refit."""
        statistics, dfs = np.zeros(len(self.predictors.keys)), np.zeros(len(self.predictors.keys), np.int64)
        if self.stepwise is None or self.selection is None:
            return statistics, dfs
        scope, regression = self.stepwise.scope, self.stepwise.regression
        moves = np.flatnonzero((scope.low == 0) & (self.selection.states[scope.variable] == 0))
        gains = regression.gains(self.selection.fit, scope.starts[moves], scope.stops[moves])
        best_first = np.argsort(self.stepwise.prices[moves] - gains, kind="stable")
        places, first = np.unique(scope.variable[moves[best_first]], return_index=True)
        best = best_first[first]
        statistics[places] = np.maximum(gains[best], 0) / self.inflation[places]
        dfs[places] = (scope.stops - scope.starts)[moves[best]] * regression.family.n_equations
        return statistics, dfs


def n_searched(study: Study, open_: Sequence[str]) -> int:
    """A search among candidates also answers for those that a first screen left out."""
    return len(open_) + (0 if set(open_).isdisjoint(study.roles.candidates) else study.n_left_out)


def extended_penalty(n_predictors: int) -> float:
    """Chen and Chen's 2 gamma log p, with gamma rising from 0 to 1 as the predictors grow many."""
    if n_predictors <= FEW:
        return 0.0
    return 2 * math.log(n_predictors) * min(1, math.log(n_predictors / FEW) / math.log(MANY / FEW))
