"""Hazards with one equation for the early periods and another for the late, so that any effect may wane or start late.

The likelihood is the interval-censored one. An exact time is an interval too short to matter.
"""

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats
from medgraph.families.family import Observed, Response, Settings
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.families.piecewise_exponential import PiecewiseExponential, zero_sum_waves
from medgraph.study.variables import Variable

INSTANT = 1e-7  # in mean times to an event


class EarlyAndLate(IntervalCensored):
    name = "early_and_late"
    n_equations = 2
    steady_equations = np.zeros(2, np.intp)

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        self.at_visits, self.end = is_at_visits(response, weights), np.inf
        if settings.until_horizon and settings.horizon is not None:
            later = response.exposure[(response.exposure >= settings.horizon) & (response.values == 1)]
            self.end = later.min(initial=np.inf) if self.at_visits else settings.horizon
        response = self._until_the_end(response)
        super().__init__(variable, response, weights, settings)
        # The cut that best halves the events up to the horizon.
        events = weights * response.values * (response.exposure <= self.horizon)
        before = np.array([events @ (response.exposure <= start) for start in self.starts[1:]])
        self.n_early = 1 + int(np.abs(before - events.sum() / 2).argmin()) if len(before) else 0
        self.equation_of = (np.arange(len(self.starts)) >= self.n_early).astype(np.intp)

    def _until_the_end(self, response: Response) -> Response:
        """Where effects change over time, what happens after the horizon would only mislead."""
        return Response(response.values * (response.exposure <= self.end), np.minimum(response.exposure, self.end))

    @property
    def equation_names(self) -> tuple[str, ...]:
        return f"up to time {self.starts[self.n_early]:.4g}", f"after time {self.starts[self.n_early]:.4g}"

    @property
    def departures(self) -> Floats:
        return block_diag(zero_sum_waves(self.n_early), zero_sum_waves(len(self.starts) - self.n_early))

    def observed(self, response: Response) -> Observed:
        """`constants` are the periods' lengths, then 1 for each that is late."""
        response = self._until_the_end(response)
        if self.at_visits:
            data = super().observed(response)
        else:
            data = PiecewiseExponential.observed(self, response)
            data = data._replace(y=INSTANT * response.values, marked=np.flatnonzero(response.values))
        return data._replace(constants=np.append(data.constants, self.equation_of))

    def log_lik(self, data: Observed, eta: Floats, aux: Floats) -> Floats:
        hazards, relative = np.exp(aux), np.exp(eta)
        whole = hazards * data.constants[: len(aux)] * (self.equation_of == np.arange(2)[:, None])
        rate = relative[self.equation_of[data.level], np.arange(len(data.y))] * hazards[data.level]
        log_lik = -(relative * (whole.cumsum(axis=1) - whole)[:, data.level]).sum(axis=0) - rate * data.exposure
        log_lik[data.marked] += np.log(-np.expm1(-(rate * data.y)[data.marked]))
        return log_lik

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        kind = IntervalCensored if self.at_visits else PiecewiseExponential
        return kind.simulate(self, eta, aux, like, rng)
