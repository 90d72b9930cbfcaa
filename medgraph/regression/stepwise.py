"""Forward and backward selection of one variable's predictors.

A predictor is out (state 0), in (1), or in with its further terms (2): a factor rather than a score, or a curve
rather than a line. Score and Wald statistics rank the moves, and only those that might be best are fitted.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.regression.design import study_design
from medgraph.regression.fitting import Fit, Regression
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study

MOST_IN_FULL_MODEL = 30  # with more open predictors, the backward pass starts from the forward result
ROWS_A_COEFFICIENT = 5

Key = str | Term  # a variable, or a term that enters on its own


class Scope(NamedTuple):
    """What one selection may choose from."""

    forced_rows: Ints
    all_rows: Ints
    fullest: Ints  # each variable's highest state; zero unless it is open
    n_open: int
    # Each move takes a variable between a lower and a higher state, and so adds or removes a range of design rows.
    variable: Ints
    low: Ints
    high: Ints
    starts: Ints
    stops: Ints


class Predictors:
    """Every variable's rows of the design, and the moves between its states."""

    def __init__(self, study: Study, variables: Mapping[str, Sequence[Term]], added: Sequence[Term] = ()) -> None:
        """A variable's first term is its state 1, and all its terms are its state 2. `added` terms come after them."""
        self.names = list(variables)
        self.keys: list[Key] = [*variables, *added]
        self.place = {key: place for place, key in enumerate(self.keys)}
        nested = [*variables.values(), *([term] for term in added)]
        self.matrix = study_design([term for terms in nested for term in terms], study, intercept=True)
        widths = [[len(term.labels) for term in terms] for terms in nested]
        ends = np.cumsum([1, *map(sum, widths)])
        self.owner = np.repeat(np.arange(len(nested)), np.diff(ends))  # of each row after the intercept
        # Variables x states: where the variable's rows end in that state.
        self.bounds = np.column_stack([ends[:-1], ends[:-1] + [own[0] for own in widths], ends[1:]])
        self.sizes = self.bounds - self.bounds[:, :1]
        self.fullest = np.where(self.bounds[:, 2] > self.bounds[:, 1], 2, 1)
        moves = [
            (place, low, high)
            for place, top in enumerate(self.fullest.tolist())
            for low, high in ((0, 1), (0, 2), (1, 2))
            if high <= top and widths[place][0]
        ]
        self.moves = np.array(moves, np.int64).reshape(-1, 3).T
        self._scopes: dict[tuple[tuple[Key, ...], tuple[Key, ...], bool], Scope] = {}

    def scope(self, forced: Sequence[Key], open_: Sequence[Key], intercept: bool) -> Scope:
        """Kept, as every subsample asks for the same ones."""
        key = tuple(forced), tuple(open_), intercept
        if key not in self._scopes:
            is_open = self.flags(open_)
            variable, low, high = self.moves[:, is_open[self.moves[0]]]
            starts, stops = self.bounds[variable, low], self.bounds[variable, high]
            rows = self.rows_of(forced, intercept), self.rows_of([*forced, *open_], intercept)
            self._scopes[key] = Scope(*rows, self.fullest * is_open, len(open_), variable, low, high, starts, stops)
        return self._scopes[key]

    def flags(self, names: Sequence[Key]) -> Flags:
        chosen = np.zeros(len(self.bounds), bool)
        for name in names:
            chosen[self.place[name]] = True
        return chosen

    def rows_of(self, names: Sequence[Key], intercept: bool) -> Ints:
        return np.concatenate([[intercept], self.flags(names)[self.owner]]).nonzero()[0]


class Selection(NamedTuple):
    states: Ints
    fit: Fit
    agree: bool = True


class Stepwise:
    """Minimises minus twice the log likelihood plus `costs`, which is variables x states."""

    def __init__(self, regression: Regression, predictors: Predictors, scope: Scope, costs: Floats, n: float) -> None:
        self.regression, self.predictors, self.scope, self.costs = regression, predictors, scope, costs
        self.prices = costs[scope.variable, scope.high] - costs[scope.variable, scope.low]
        self.room = n / ROWS_A_COEFFICIENT / regression.family.n_equations
        self._fitted: dict[bytes, Fit] = {}  # by design rows; the two directions often meet

    def score(self, selection: Selection) -> float:
        return float(self.costs[np.arange(len(self.costs)), selection.states].sum() - 2 * selection.fit.log_lik)

    def empty(self) -> Selection:
        return self._fit(np.zeros(len(self.costs), np.int64), self.scope.forced_rows, None)

    def _fit(self, states: Ints, active: Ints, start: Fit | None) -> Selection:
        key = active.tobytes()
        if key in self._fitted:
            return Selection(states, self._fitted[key])
        fit = self.regression.fit(active, start)
        self._fitted[key] = Fit(*fit[:-1])  # without the rows' derivatives, which are large
        return Selection(states, fit)

    def select(self, direction: str) -> Selection:
        from_full = self.scope.n_open <= MOST_IN_FULL_MODEL and len(self.scope.all_rows) <= self.room
        forward = None if direction == "backward" and from_full else self.climb(self.empty(), adding=True)
        if direction == "forward" and forward is not None:
            return forward
        if from_full or forward is None:
            start = self._fit(self.scope.fullest, self.scope.all_rows, forward.fit if forward else None)
        else:
            start = forward
        backward = self.climb(start, adding=False)
        if direction == "backward" or forward is None or forward.states.tobytes() == backward.states.tobytes():
            return backward
        return min(forward, backward, key=lambda end: round(self.score(end), 6))._replace(agree=False)

    def moved(self, selection: Selection, variable: int, state: int) -> Selection:
        bounds = self.predictors.bounds[variable].tolist()
        first, end, last = bounds[0], bounds[state], bounds[2]
        active = selection.fit.active
        before, after = active.searchsorted((first, last)).tolist()
        states = selection.states.copy()
        states[variable] = state
        return self._fit(
            states, np.concatenate([active[:before], np.arange(first, end), active[after:]]), selection.fit
        )

    def climb(self, current: Selection, adding: bool) -> Selection:
        regression, scope = self.regression, self.scope
        origin, goal, prices = (scope.low, scope.high, self.prices) if adding else (scope.high, scope.low, -self.prices)
        room = max(self.room, len(scope.forced_rows) + 3)
        while True:
            possible = current.states[scope.variable] == origin
            if adding and len(scope.all_rows) > room:
                possible &= scope.stops - scope.starts <= room - len(current.fit.active)
            moves = possible.nonzero()[0]
            if not len(moves):
                return current
            statistics = (regression.gains if adding else regression.losses)(
                current.fit, scope.starts[moves], scope.stops[moves]
            )
            hopes = prices[moves] + statistics * (-regression.slack if adding else 1 / regression.slack)
            best, choice = 0.0, None
            for place in hopes.argsort(kind="stable").tolist():
                if not hopes[place] < best - 1e-4:
                    break
                move = moves[place]
                trial = self.moved(current, scope.variable[move], goal[move])
                change = prices[move] - 2 * (trial.fit.log_lik - current.fit.log_lik)
                if change < best - 1e-6:
                    best, choice = change, trial
            if choice is None:
                return current
            current = choice
