"""One hazard for each cause (Prentice and others, 1978), with its own equation and piecewise constant baseline.

Aux are the log baseline hazards, cause after cause, with the event's first. An event that is recorded at a visit is
known only to lie between that visit and the one before.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, Ints
from medgraph.families.cause_periods import cuts_by_cause, ends_by_cause, next_visit, visits_of
from medgraph.families.family import RISK_SCALES, Derivatives, Family, Measure, Observed, Response, Settings
from medgraph.families.incidence import aalen_johansen, follow_hazards, of_any_cause, of_cause, plain_incidence
from medgraph.families.interval_censored import is_at_visits
from medgraph.families.piecewise_exponential import (
    EVENTS_A_PERIOD,
    PiecewiseExponential,
    censoring_times,
    zero_sum_waves,
)
from medgraph.study.variables import Variable

EVENTS_FOR_TWO_EQUATIONS = 60
NEARLY_ALL = 0.9


class CompetingHazards(Family):
    name = "competing_hazards"
    has_intercept = False

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.causes, self.codes = variable.levels[1:], range(1, len(variable.levels))
        self.any_cause = PiecewiseExponential(variable, of_any_cause(response), weights, settings)
        self.time_unit, self.horizon = self.any_cause.time_unit, self.any_cause.horizon
        self.visits = visits_of(response, weights, len(self.causes))
        self.found_at_visits = [code for code in self.codes if is_at_visits(of_cause(response, code), weights)]
        at_a_visit = np.isin(response.exposure[response.values > 0], self.visits)
        self.only_at_visits = bool(len(self.visits) and at_a_visit.mean() >= NEARLY_ALL)

        time, horizon = response.exposure, float(next_visit(self.visits, np.array(self.horizon)))
        events = weights * (response.values == np.array(self.codes)[:, None])
        self.ends = ends_by_cause(time, events, settings.n_strata, horizon)
        if settings.until_horizon:  # where effects change over time, what happens later would only mislead
            self.ends[:] = horizon
        events = events * (time <= self.ends[:, None])
        self.n_events = events.sum(axis=1)
        cuts = cuts_by_cause(time, events, settings.n_strata, self.visits, horizon)
        self.starts = np.unique(np.concatenate([[0.0], *cuts, self.ends[np.isfinite(self.ends)]]))
        splits = [
            _halving_cut(own_cuts, time, own, horizon) if settings.early_and_late else np.inf
            for own_cuts, own in zip(cuts, events, strict=True)
        ]
        self._lay_out(cuts, splits)

    def _lay_out(self, cuts: list[Floats], splits: list[float]) -> None:
        """A cause whose split is finite has one equation up to that time, and another after it."""
        hazards = [(cause, start) for cause, own in enumerate(cuts) for start in (0.0, *own)]
        self.aux_names = tuple(f"hazard of {self.causes[cause]} from time {start:.6g}" for cause, start in hazards)
        self.cause_of = np.array([cause for cause, _ in hazards])
        halves = [2 * cause + (start >= splits[cause]) for cause, start in hazards]
        kinds, self.equation_of = np.unique(halves, return_inverse=True)
        self.n_equations, self.steady_equations, self.splits = len(kinds), kinds // 2, splits
        firsts = np.cumsum([0, *(len(own) + 1 for own in cuts[:-1])])
        # Causes x periods: which of the aux is in force.
        self.in_force = firsts[:, None] + [np.searchsorted(own, self.starts, side="right") for own in cuts]

        acts = (self.in_force == np.arange(len(hazards))[:, None, None]).any(axis=1)
        acts &= self.starts < self.ends[self.cause_of, None]
        whole = acts * np.append(np.diff(self.starts), 0) / self.time_unit
        n_statuses = len(self.causes) + 1
        self.layout = np.hstack([
            np.tile(whole.cumsum(axis=1) - whole, n_statuses),
            np.tile(acts, n_statuses),
            *(acts * (self.cause_of[:, None] + 1 == status) for status in range(n_statuses)),
            np.eye(self.n_equations)[self.equation_of],
        ])  # fmt: skip

    @property
    def measures(self) -> list[Measure]:
        """The causes in their order, and then the time free of them all."""
        competing = [Measure(f"risk of {cause}", RISK_SCALES) for cause in self.causes[1:]]
        return [Measure("risk", RISK_SCALES), *competing, Measure("rmst", ("difference",))]

    @property
    def equation_names(self) -> tuple[str, ...]:
        return tuple(
            f"{cause}{when}"
            for cause, split in zip(self.causes, self.splits, strict=True)
            for when in ([""] if split == np.inf else [f" up to time {split:.4g}", f" after time {split:.4g}"])
        )

    @property
    def departures(self) -> Floats:
        return block_diag(*map(zero_sum_waves, np.bincount(self.equation_of).tolist()))

    @property
    def n_shifted_equations(self) -> int:
        """The event's. A shift in every hazard alike would largely cancel in its cumulative incidence."""
        return int(np.sum(self.steady_equations == 0))

    @property
    def sparse_equations(self) -> Ints:
        return np.flatnonzero(self.n_events[self.steady_equations] < EVENTS_A_PERIOD)

    def start(self, data: Observed, weights: Floats) -> Floats:
        return np.log((self.n_events + 0.5) / (self.n_events.sum() + 0.5))[self.cause_of]

    def observed(self, response: Response) -> Observed:
        """As competing_hazards.stan describes."""
        status, time = response
        status = status * (time <= np.append(0, self.ends)[status.astype(np.intp)])
        is_found = (status > 0) & (time > 0) & np.isin(time, self.visits)
        free_until = time
        if len(self.visits):
            last_visit = self.visits[np.searchsorted(self.visits, time, side="right") - 1 - is_found]
            free_until = np.where(is_found | ((status == 0) & self.only_at_visits), last_visit, time)
        period = np.maximum(np.searchsorted(self.starts, np.where(is_found, time, free_until)) - 1, 0)
        return Observed(
            is_found * (time - free_until) / self.time_unit,
            status.astype(np.intp) * len(self.starts) + period,
            (free_until - self.starts[period]) / self.time_unit,
            self.layout.ravel(),
            np.flatnonzero(is_found),
        )

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        out.aux_curvature.fill(0.0)
        out.cross_curvature.fill(0.0)
        out.curvature.fill(0.0)
        out.score.fill(0.0)
        width = len(data.constants) // len(aux)
        n_states = (width - len(eta)) // 3
        hazards, relative, rates = np.exp(aux), np.zeros(len(eta)), np.zeros(len(aux))
        equation_of = np.zeros(len(aux), np.intp)
        for j in range(len(aux)):
            for equation in range(len(eta)):
                if data.constants[j * width + 3 * n_states + equation]:
                    equation_of[j] = equation
        for row in range(len(weights)):
            state, total, log_lik = data.level[row], 0.0, 0.0
            for equation in range(len(eta)):
                relative[equation] = math.exp(min(eta[equation, row], 300.0))
            for j in range(len(aux)):
                rates[j] = data.constants[j * width + n_states + state] * hazards[j] * relative[equation_of[j]]
                total += rates[j]
            # An event within an interval adds log((1 - exp(-x)) / x), where x is the hazard of any cause over it.
            x, slope, bend = total * data.y[row], 0.0, 0.0
            if x > 1e-4:
                free, failed = math.exp(-x), -math.expm1(-x)
                log_lik, slope, bend = math.log(failed / x), free / failed - 1 / x, 1 / x**2 - free / failed**2
            elif x > 0:
                log_lik, slope, bend = x * (x / 24 - 0.5), x / 12 - 0.5, 1 / 12
            for j in range(len(aux)):
                equation, is_own = equation_of[j], data.constants[j * width + 2 * n_states + state]
                due = data.constants[j * width + state] * hazards[j] * relative[equation]
                due += rates[j] * data.exposure[row]
                log_lik += is_own * (aux[j] + eta[equation, row]) - due
                due -= slope * rates[j] * data.y[row]
                out.aux_score[j, row] = is_own - due
                out.score[equation, row] += is_own - due
                out.cross_curvature[j, equation, row] += due
                out.curvature[equation, equation, row] += due
                out.aux_curvature[j, j] += weights[row] * due
                for k in range(len(aux) if x > 0 and rates[j] > 0 else 0):
                    shared = bend * rates[j] * rates[k] * data.y[row] ** 2
                    out.cross_curvature[j, equation_of[k], row] -= shared
                    out.curvature[equation, equation_of[k], row] -= shared
                    out.aux_curvature[j, k] -= weights[row] * shared
            out.log_lik[row] = log_lik

    def rates(self, eta: Floats, aux: Floats) -> Iterator[Floats]:
        """Each period's hazards, with the causes along the first axis."""
        relative, hazards = np.exp(np.clip(eta, -300, 300)), np.exp(aux) / self.time_unit
        is_steady = self.n_equations == len(self.causes)
        return (hazards[own] * (relative if is_steady else relative[self.equation_of[own]]) for own in self.in_force.T)

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        risks, area = next(follow_hazards(self.starts, self.rates(eta, aux), np.array([self.horizon])))
        return np.concatenate([risks, area[None]])

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        return np.exp(aux + shift[self.equation_of]) / self.time_unit

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        rates = np.array(list(self.rates(eta, aux.reshape(-1, 1))))
        totals, rows = rates.sum(axis=1), np.arange(eta.shape[1])
        reached = np.cumsum(np.vstack([np.zeros(len(rows)), totals[:-1] * np.diff(self.starts)[:, None]]), axis=0)
        due = rng.exponential(size=len(rows))
        period = (reached <= due).sum(axis=0) - 1
        time = self.starts[period] + (due - reached[period, rows]) / totals[period, rows]
        below = rates[period, :-1, rows].cumsum(axis=1) < (rng.random(len(rows)) * totals[period, rows])[:, None]
        cause = 1.0 + below.sum(axis=1)
        time = np.where(self.only_at_visits | np.isin(cause, self.found_at_visits), next_visit(self.visits, time), time)
        censored = censoring_times(like, rng.random(len(rows)))
        return Response(cause * (time <= censored), np.minimum(time, censored))

    def plain_means(self, response: Response, weights: Floats) -> tuple[Floats, Floats]:
        """From the Aalen-Johansen curves, and the Kaplan-Meier curve of any cause."""
        risks, pulls = zip(
            *(plain_incidence(response, weights, code, self.horizon) for code in self.codes), strict=True
        )
        means, influences = self.any_cause.plain_means(of_any_cause(response), weights)
        return np.append(risks, means[0]), np.vstack([*pulls, influences[0]])

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        moments = self.horizon * np.array([0.25, 0.5, 1.0])
        return {
            f"risk of {cause} by {moment:.4g}": risk
            for cause, risks in zip(
                self.causes, aalen_johansen(response, weights, len(self.causes), moments), strict=True
            )
            for moment, risk in zip(moments, risks.tolist(), strict=True)
        }


def _halving_cut(cuts: Floats, time: Floats, events: Floats, horizon: float) -> float:
    """The cut that best halves a cause's events up to the horizon. Infinite if they are too few to halve."""
    cuts, events = cuts[cuts < horizon], events * (time <= horizon)
    if not len(cuts) or events.sum() < EVENTS_FOR_TWO_EQUATIONS:
        return np.inf
    return float(min(cuts, key=lambda cut: abs(events @ (time <= cut) - events.sum() / 2)))
