"""Piecewise constant hazards where an event is known only to lie between the visit that found it and the one before."""

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Family, Observed, Response, Settings
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.study.variables import Variable

EVENTS_A_VISIT = 3  # on average, for the times to count as those of visits


def is_at_visits(response: Response, counts: Floats) -> bool:
    times = response.exposure[response.values == 1]
    return bool(len(times) and times.min() > 0 and counts @ response.values >= EVENTS_A_VISIT * len(np.unique(times)))


def visit_times(response: Response, weights: Floats) -> Floats:
    """A visit shows in the events that it found, or in several people's follow-up ending there."""
    times, place = np.unique(response.exposure, return_inverse=True)
    found, ended = np.bincount(place, response.values), np.bincount(place, weights)
    return np.union1d(0, times[(found > 0) | (ended >= max(EVENTS_A_VISIT, 0.02 * ended.sum()))])


class IntervalCensored(PiecewiseExponential):
    name = "interval_censored"
    at_visits = True
    row_derivatives = staticmethod(Family.row_derivatives)

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.visits = visit_times(response, weights)

    def observed(self, response: Response) -> Observed:
        """A row is free of the event until `exposure` into its period. A marked one then has it within `y`."""
        is_event = response.values == 1
        visit = np.searchsorted(self.visits, response.exposure, side="right") - 1
        free_until = self.visits[np.maximum(visit - is_event, 0)]
        level = np.searchsorted(self.starts, free_until, side="right") - 1
        return Observed(
            is_event * (response.exposure - free_until) / self.time_unit,
            level,
            (free_until - self.starts[level]) / self.time_unit,
            np.append(np.diff(self.starts), 0) / self.time_unit,
            np.flatnonzero(is_event),
        )

    def log_lik(self, data: Observed, eta: Floats, aux: Floats) -> Floats:
        hazards, relative = np.exp(aux), np.exp(eta[0])
        before = np.cumsum(hazards * data.constants) - hazards * data.constants
        log_lik = -relative * (before[data.level] + hazards[data.level] * data.exposure)
        due = (relative * hazards[data.level] * data.y)[data.marked]
        log_lik[data.marked] += np.log(-np.expm1(-due))
        return log_lik

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        status, time = super().simulate(eta, aux, like, rng)
        found = np.append(self.visits, np.inf)[np.searchsorted(self.visits, time)]
        is_found = (status == 1) & np.isfinite(found)
        return Response(is_found.astype(float), np.where(is_found, found, time))
