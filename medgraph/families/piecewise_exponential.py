"""Proportional hazards with a piecewise constant baseline. Aux are the log hazards of the periods.

Time is counted in mean times to an event, so its unit changes nothing.
"""

import math
from collections.abc import Iterator

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import RISK_SCALES, Derivatives, Family, Measure, Observed, Response, Settings
from medgraph.study.variables import Variable

EVENTS_A_PERIOD = 15
MOST_PERIODS = 8


def life_table(response: Response, weights: Floats) -> tuple[Floats, np.ndarray, Floats, Floats]:
    """The distinct times, each row's place among them, the number at risk and the hazard at each."""
    times, place = np.unique(response.exposure, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    return times, place, at_risk, np.bincount(place, weights * response.values) / at_risk


def censoring_times(response: Response, shares: Floats) -> Floats:
    """Rows are censored where they were. One with an event takes this quantile of the others' later censoring."""
    is_censored = response.values == 0
    times, place, _, leaving = life_table(Response(1.0 * is_censored, response.exposure), np.ones(len(shares)))
    followed = np.cumprod(1 - leaving)
    later = np.searchsorted(-followed, -np.append(1, followed)[place] * shares)
    return np.where(is_censored, response.exposure, times[np.minimum(later, len(times) - 1)])


def zero_sum_waves(size: int) -> Floats:
    """Size x (size - 1): orthonormal cosines, the slowest first."""
    return np.sqrt(2 / size) * np.cos(np.pi * np.outer(np.arange(size) + 0.5, np.arange(1, size)) / size)


class PiecewiseExponential(Family):
    name = "piecewise_exponential"
    has_intercept = False

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        time, events = response.exposure, weights * response.values
        self.time_unit = float(weights @ time / max(events.sum(), 0.5))
        self.horizon = float(time.max()) if settings.horizon is None else settings.horizon
        n_periods = int(np.clip(events.sum() // (EVENTS_A_PERIOD * settings.n_strata), 1, MOST_PERIODS))
        if settings.n_strata > 1:
            n_periods = max(n_periods, 2)
        shares = np.arange(1, n_periods) / n_periods
        if settings.cut_at_horizon and len(shares):
            # With a cut there, the risk by the horizon owes nothing to the hazard after it.
            reached = events[time <= self.horizon].sum() / events.sum()
            if 0.5 < reached * n_periods < n_periods - 0.5:
                shares[np.abs(shares - reached).argmin()] = reached * (1 - 1e-9)
        cuts = np.unique(np.quantile(time, shares, weights=events, method="inverted_cdf")) if len(shares) else time[:0]
        self.starts = np.append(0.0, cuts[(cuts > 0) & (cuts < time[events > 0].max(initial=0))])
        self.equation_of = np.zeros(len(self.starts), np.intp)  # each period
        self.aux_names = tuple(f"hazard from time {start:.4g}" for start in self.starts)

    @property
    def measures(self) -> list[Measure]:
        return [
            Measure("rmst", ("difference",)),
            Measure("risk", RISK_SCALES),
        ]

    @property
    def departures(self) -> Floats:
        """They add up to zero, so that the treatment's coefficient is its mean log hazard ratio over the periods."""
        return zero_sum_waves(len(self.starts))

    def observed(self, response: Response) -> Observed:
        """`level` is the last period entered, `exposure` the time spent in it, `constants` the periods' lengths."""
        level = np.maximum(np.searchsorted(self.starts, response.exposure) - 1, 0)
        spent = (response.exposure - self.starts[level]) / self.time_unit
        return Observed(response.values, level, spent, np.append(np.diff(self.starts), 0) / self.time_unit)

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        out.aux_curvature.fill(0.0)
        hazards = np.exp(aux)
        for row in range(len(weights)):
            last, relative, total = data.level[row], math.exp(min(eta[0, row], 300.0)), 0.0
            for period in range(last + 1):
                due = (data.exposure[row] if period == last else data.constants[period]) * hazards[period] * relative
                out.aux_score[period, row] = (period == last) * data.y[row] - due
                out.cross_curvature[period, 0, row] = due
                out.aux_curvature[period, period] += weights[row] * due
                total += due
            out.log_lik[row] = data.y[row] * (aux[last] + eta[0, row]) - total
            out.score[0, row], out.curvature[0, 0, row] = data.y[row] - total, total

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        lengths = np.diff(np.minimum(np.append(self.starts, np.inf), self.horizon))
        relative = np.exp(np.clip(eta, -300, 300))
        alive, areas = np.ones_like(relative[0]), [np.zeros_like(relative[0]) for _ in relative]
        periods = zip(lengths[lengths > 0], np.exp(aux) / self.time_unit, self.equation_of, strict=False)
        for length, hazard, equation in periods:
            lost = alive * np.expm1(relative[equation] * (-hazard * length))
            areas[equation] = areas[equation] - lost / hazard
            alive = alive + lost
        return np.stack([sum(area / own for area, own in zip(areas, relative, strict=True)), 1 - alive])

    def rates(self, eta: Floats, aux: Floats) -> Iterator[Floats]:
        """Each period's hazard, along a first axis for its one cause."""
        relative, hazards = np.exp(np.clip(eta, -300, 300)), np.exp(aux) / self.time_unit
        return ((hazard * relative[equation])[None] for hazard, equation in zip(hazards, self.equation_of, strict=True))

    def cumulative_hazard(self, eta: Floats, aux: Floats, times: Floats) -> Floats:
        """Of each row, at its own time or at one for all."""
        starts = self.starts[:, None]
        spent = np.clip(times - starts, 0, np.diff(starts, axis=0, append=np.inf))
        return np.exp(aux) @ (spent * np.exp(eta)[self.equation_of]) / self.time_unit

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        return np.exp(aux + shift[self.equation_of]) / self.time_unit

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        hazards = np.exp(aux.reshape(-1, 1) + eta[self.equation_of]) / self.time_unit
        reached = np.cumsum(np.vstack([np.zeros(eta.shape[1]), hazards[:-1] * np.diff(self.starts)[:, None]]), axis=0)
        due: Floats = rng.exponential(size=eta.shape[1:])
        last = (reached <= due).sum(axis=0) - 1, np.arange(len(due))
        event = self.starts[last[0]] + (due - reached[last]) / hazards[last]
        censored = censoring_times(like, rng.random(len(due)))
        return Response((event <= censored).astype(float), np.minimum(event, censored))

    def plain_means(self, response: Response, weights: Floats) -> tuple[Floats, Floats]:
        """From the Kaplan-Meier curve."""
        times, place, at_risk, hazard = life_table(response, weights)
        within = times <= self.horizon
        alive = np.cumprod(1 - hazard * within)
        strips = np.diff(np.minimum(np.append(times, np.inf), self.horizon)) * alive
        means = np.array([min(times[0], self.horizon) + strips.sum(), 1 - alive[-1]])
        stakes = np.stack([-np.cumsum(strips[::-1])[::-1], np.full(len(times), alive[-1])])
        stakes = stakes * within / np.maximum(at_risk * (1 - hazard), 0.5)
        return means, stakes[:, place] * response.values - np.cumsum(stakes * hazard, axis=1)[:, place]

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        times, _, _, hazard = life_table(response, weights)
        moments = self.horizon * np.array([0.25, 0.5, 1.0])
        alive = np.append(1, np.cumprod(1 - hazard))[np.searchsorted(times, moments, side="right")]
        return {f"survival at {moment:.4g}": share for moment, share in zip(moments, alive.tolist(), strict=True)}
