"""Forward and backward selection of one variable's predictors.

A predictor is out (state 0), in (1), or in with its further terms (2): a factor rather than a score, or a curve
rather than a line. Score and Wald statistics rank the moves, and only those that might be best are fitted.
Those fits are stopped early, and are carried on wherever that could change a choice.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.regression.design import study_design
from medgraph.regression.fitting import TOLERANCE, Fit, LeastSquares, Regression
from medgraph.regression.sweeping import LEAST_PIVOT, climb_by_sweeping, leap_by_sweeping
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study

MOST_IN_FULL_MODEL = 30  # with more open predictors, the backward pass starts from the forward result
ROWS_A_COEFFICIENT = 5
ROUGH = 0.01  # the tolerance of a fit that is stopped early
REPEATED_TOLERANCES = 0.1, 0.01  # in a subsample: of such a fit, and of one that gives a link's evidence
DOUBT = 3.0  # times what its last step promised is taken to bound the error of its deviance
FEWEST_SWEPT = 5  # open predictors
MOST_SWEPT = 150  # open coefficients
SHORTEST_LEAP = 2  # moves
LANDING_SLACK = 1.2
ENTERING_SLACK = 1.3  # of the additions in a leap
FAINT = 0.2  # the share of its price that a score statistic must reach, for a leap to weigh that variable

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
    open_rows: Ints
    open_moves: Ints  # moves x those five, with each range counted among the open rows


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
        self.least_state = 1 + (np.arange(1, ends[-1]) >= self.bounds[self.owner, 1])  # that holds each such row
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
            open_rows = self.rows_of(open_, False)
            first = open_rows.searchsorted(starts)
            open_moves = np.column_stack([variable, low, high, first, first + stops - starts])
            moves = variable, low, high, starts, stops
            self._scopes[key] = Scope(*rows, self.fullest * is_open, len(open_), *moves, open_rows, open_moves)
        return self._scopes[key]

    def flags(self, names: Sequence[Key]) -> Flags:
        chosen = np.zeros(len(self.bounds), bool)
        for name in names:
            chosen[self.place[name]] = True
        return chosen

    def rows_of(self, names: Sequence[Key], intercept: bool) -> Ints:
        return np.concatenate([[intercept], self.flags(names)[self.owner]]).nonzero()[0]

    def rows_in(self, states: Ints, scope: Scope) -> Ints:
        """The forced rows, and those of the open variables in these states."""
        is_in = self.least_state <= states[self.owner]
        return np.sort(np.concatenate([scope.forced_rows, 1 + is_in.nonzero()[0]]))


class Selection(NamedTuple):
    states: Ints
    fit: Fit
    agree: bool = True


class Stepwise:
    """Minimises minus twice the log likelihood plus `costs`, which is variables x states."""

    def __init__(
        self,
        regression: Regression,
        predictors: Predictors,
        scope: Scope,
        costs: Floats,
        n: float,
        starts: Mapping[bytes, Fit] | None = None,
        is_repeated: bool = False,
    ) -> None:
        """`starts` are the `fitted` of a like selection, as on the whole study.

        Only a selection that `is_repeated` many times repays the compiling of a kernel.
        """
        self.regression, self.predictors, self.scope, self.costs = regression, predictors, scope, costs
        self.prices = costs[scope.variable, scope.high] - costs[scope.variable, scope.low]
        equations = regression.family.n_equations
        self.room = n / ROWS_A_COEFFICIENT / equations
        self.starts = starts or {}
        self.rough, self.fine = REPEATED_TOLERANCES if is_repeated else (ROUGH, TOLERANCE)
        self.can_sweep = is_repeated and scope.n_open >= FEWEST_SWEPT and len(scope.open_rows) * equations <= MOST_SWEPT
        is_roomy = len(scope.all_rows) <= self.room
        self.may_leap = self.can_sweep and is_roomy and not isinstance(regression, LeastSquares)
        self.fitted: dict[bytes, Fit] = {}  # by design rows; the two directions often meet

    def score(self, selection: Selection) -> float:
        return float(self.costs[np.arange(len(self.costs)), selection.states].sum() - 2 * selection.fit.log_lik)

    def _fit(self, states: Ints, active: Ints, start: Fit | None, tolerance: float) -> Selection:
        key = active.tobytes()
        if key in self.fitted:
            known = Selection(states, self.fitted[key])
            return known if known.fit.promised <= tolerance else self._refined(known)
        if start is None or len(start.active) < len(active):
            start = self.starts.get(key, start)
        fit = self.regression.fit(active, start, tolerance)
        if fit.promised > TOLERANCE and not fit.is_regular:
            fit = self.regression.refined(fit)
        return self._kept(states, fit)

    def _kept(self, states: Ints, fit: Fit) -> Selection:
        self.fitted[fit.active.tobytes()] = Fit(*fit[:-2], None, fit.promised)  # the rows' derivatives are large
        return Selection(states, fit)

    def _refined(self, selection: Selection) -> Selection:
        if selection.fit.promised <= TOLERANCE:
            return selection
        return self._kept(selection.states, self.regression.refined(selection.fit))

    def _in_states(self, states: Ints, start: Fit | None, tolerance: float) -> Selection:
        return self._fit(states, self.predictors.rows_in(states, self.scope), start, tolerance)

    def empty(self) -> Selection:
        return self._fit(np.zeros(len(self.costs), np.int64), self.scope.forced_rows, None, TOLERANCE)

    def forward(self) -> Selection:
        return self._climb_from(np.zeros(len(self.costs), np.int64), None, adding=True)

    def select(self, direction: str) -> Selection:
        from_full = self.scope.n_open <= MOST_IN_FULL_MODEL and len(self.scope.all_rows) <= self.room
        forward = None if direction == "backward" and from_full else self.forward()
        if direction == "forward" and forward is not None:
            return forward
        if from_full or forward is None:
            backward = self._climb_from(self.scope.fullest, forward.fit if forward else None, adding=False)
        else:
            backward = self._climb_from(forward.states, None, adding=False)
        if direction == "backward" or forward is None or forward.states.tobytes() == backward.states.tobytes():
            return backward
        return min(forward, backward, key=lambda end: round(self.score(end), 6))._replace(agree=False)

    def moved(self, selection: Selection, variable: int, state: int, tolerance: float = TOLERANCE) -> Selection:
        bounds = self.predictors.bounds[variable].tolist()
        first, end, last = bounds[0], bounds[state], bounds[2]
        start, states = selection.fit, selection.states.copy()
        before, after = start.active.searchsorted((first, last)).tolist()
        active = np.concatenate([start.active[:before], np.arange(first, end), start.active[after:]])
        states[variable] = state
        if len(active) < len(start.active) and active.tobytes() not in self.fitted:
            start = self.regression.without(start, before + end - first, after)
        return self._fit(states, active, start, tolerance)

    @cached_property
    def _open_products(self) -> Floats | None:
        """Where a pass can be made by sweeping them."""
        regression, scope = self.regression, self.scope
        if isinstance(regression, LeastSquares) and self.can_sweep:
            return regression.left_by(scope.forced_rows, scope.open_rows)
        return None

    def _climb_from(self, states: Ints, start: Fit | None, adding: bool) -> Selection:
        scope = self.scope
        if (products := self._open_products) is not None:
            end, room = states.copy(), max(self.room - len(scope.forced_rows), 3.0)
            n, scratch = float(self.regression.weights.sum()), np.empty_like(products)
            if climb_by_sweeping(products.copy(), end, scope.open_moves, self.prices, adding, room, n, scratch):
                return self._in_states(end, None, TOLERANCE)
        return self.climb(self._in_states(states, start, self.rough), adding)

    def climb(self, current: Selection, adding: bool) -> Selection:
        """Makes the best move until none gains."""
        may_leap = self.may_leap
        while True:
            moves, statistics = self._statistics(current, adding)
            better = current
            if may_leap and current.fit.is_regular and self._n_clear(moves, statistics, adding) > SHORTEST_LEAP:
                landing = self._leap(current, moves, statistics, adding)
                may_leap = landing is current or self._holds(landing, current, adding)
                better = landing if may_leap else current
            if better is current:
                better = self._best_move(current, moves, statistics, adding)
            if better.states is current.states:
                return self._refined(better)
            current = better

    def _statistics(self, current: Selection, adding: bool, among: Flags | bool = True) -> tuple[Ints, Floats]:
        """The possible moves, and their score or Wald statistics."""
        scope, room = self.scope, max(self.room, len(self.scope.forced_rows) + 3)
        possible = (current.states[scope.variable] == (scope.low if adding else scope.high)) & among
        if adding and len(scope.all_rows) > room:
            possible &= scope.stops - scope.starts <= room - len(current.fit.active)
        moves = possible.nonzero()[0]
        if not len(moves):
            return moves, np.zeros(0)
        test = self.regression.gains if adding else self.regression.losses
        return moves, test(current.fit, scope.starts[moves], scope.stops[moves])

    def _n_clear(self, moves: Ints, statistics: Floats, adding: bool) -> int:
        """The variables with a move that is sure to gain."""
        slack, prices = self.regression.slack, self.prices[moves]
        is_clear = statistics > slack * prices if adding else slack * statistics < prices
        return len(set(self.scope.variable[moves[is_clear]].tolist()))

    def _leap(self, current: Selection, moves: Ints, statistics: Floats, adding: bool) -> Selection:
        """Past several moves at once, with no fit between them."""
        regression, scope, states = self.regression, self.scope, current.states.copy()
        is_weighed = states > 0
        is_weighed[scope.variable[moves[statistics > FAINT * self.prices[moves]]]] = True
        rows, kept = scope.open_rows[is_weighed[self.predictors.owner[scope.open_rows - 1]]], is_weighed[scope.variable]
        products = regression.working_products(current.fit, scope.forced_rows, rows)
        ranges = scope.open_moves[kept]
        ranges[:, 3:] = regression.family.n_equations * rows.searchsorted([scope.starts[kept], scope.stops[kept]]).T
        floor, slack = LEAST_PIVOT * float(regression.weights.sum()), ENTERING_SLACK if adding else regression.slack
        if leap_by_sweeping(products, states, ranges, self.prices[kept], adding, slack, floor) < SHORTEST_LEAP:
            return current
        return self._in_states(states, current.fit, self.rough)

    def _holds(self, landing: Selection, origin: Selection, adding: bool) -> bool:
        """Whether, seen from where a leap ended, none of its moves comes near to being worth undoing."""
        scope, before = self.scope, origin.states[self.scope.variable]
        moves, statistics = self._statistics(
            landing, not adding, scope.low >= before if adding else scope.high <= before
        )
        prices = self.prices[moves]
        return bool((statistics > LANDING_SLACK * prices if adding else LANDING_SLACK * statistics < prices).all())

    def _best_move(self, current: Selection, moves: Ints, statistics: Floats, adding: bool) -> Selection:
        scope, slack = self.scope, self.regression.slack
        goal, prices = (scope.high, self.prices) if adding else (scope.low, -self.prices)
        hopes = prices[moves] + statistics * (-slack if adding else 1 / slack)
        best, best_price = current, 0.0
        for place in hopes.argsort(kind="stable").tolist():
            if not hopes[place] < best_price - 2 * (best.fit.log_lik - current.fit.log_lik) - 1e-4:
                break
            move = moves[place]
            trial, price = self.moved(current, scope.variable[move], goal[move], self.rough), prices[move]
            doubt = DOUBT * (trial.fit.promised + best.fit.promised)
            if abs(price - best_price - 2 * (trial.fit.log_lik - best.fit.log_lik)) < doubt:
                trial, best = self._refined(trial), self._refined(best)
            if price - best_price - 2 * (trial.fit.log_lik - best.fit.log_lik) < -1e-6:
                best, best_price = trial, price
        return best
