"""Cumulative incidence: from hazards that are constant in periods, and from the data alone (Aalen and Johansen, 1978).

A status is 0 for censored, 1 for the event, and higher for a competing cause. With one cause, the cumulative incidence
is one less the survival curve.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Response
from medgraph.families.piecewise_exponential import life_table
from medgraph.study.variables import Variable


def of_cause(response: Response, cause: int) -> Response:
    """With every other cause as censoring, as a cause-specific hazard takes it."""
    return Response((response.values == cause).astype(float), response.exposure)


def of_any_cause(response: Response) -> Response:
    return Response((response.values > 0).astype(float), response.exposure)


def events_and_hazards(response: Response, weights: Floats, status: Variable) -> tuple[Floats, Floats]:
    """Causes x rows: whether each row had that cause, and the cause's Nelson-Aalen cumulative hazard at its time."""
    causes = [of_cause(response, code) for code in range(1, 2 + len(status.competing))]
    hazards = [np.cumsum(hazard)[place] for _, place, _, hazard in (life_table(own, weights) for own in causes)]
    return np.array([own.values for own in causes]), np.array(hazards)


def follow_hazards(starts: Floats, rates: Iterable[Floats], times: Floats) -> Iterator[tuple[Floats, Floats]]:
    """At each of the rising times, each cause's cumulative incidence and the mean time free of them all.

    `rates` gives each period's hazards, with the causes along the first axis.
    """
    alive, risks, area = np.ones(()), np.zeros(()), np.zeros(())
    for start, end, rate in zip(starts, np.append(starts[1:], np.inf), rates, strict=True):
        total = rate.sum(axis=0)
        for time in np.union1d(times[(times > start) & (times <= end)], min(end, times[-1])):
            lost = alive * np.expm1(total * (start - time))
            lived = lost / -total
            reached = risks + rate * lived, area + lived
            if time in times:
                yield reached
        if end >= times[-1]:
            return
        alive, (risks, area) = alive + lost, reached


def aalen_johansen(response: Response, weights: Floats, n_causes: int, moments: Floats) -> Floats:
    """Causes x moments."""
    times, _, _, hazard = life_table(of_any_cause(response), weights)
    before = np.append(1, np.cumprod(1 - hazard)[:-1])
    steps = [before * life_table(of_cause(response, cause), weights)[3] for cause in range(1, n_causes + 1)]
    return np.pad(np.cumsum(steps, axis=1), [(0, 0), (1, 0)])[:, np.searchsorted(times, moments, side="right")]


def plain_incidence(response: Response, weights: Floats, cause: int, horizon: float) -> tuple[float, Floats]:
    """One cause's Aalen-Johansen estimate, and the influence of one observation in each row on it."""
    own, every = of_cause(response, cause), of_any_cause(response)
    times, place, at_risk, hazard = life_table(every, weights)
    own_hazard = life_table(own, weights)[3]
    before = np.append(1, np.cumprod(1 - hazard)[:-1]) * (times <= horizon)
    risk = np.cumsum(before * own_hazard)
    # An event of this cause adds to its risk now, and an event of any cause takes from the risk still to come.
    adds, takes = before / at_risk, (risk[-1] - risk) / np.maximum(at_risk * (1 - hazard), 1e-12)
    expected = np.cumsum(adds * own_hazard - takes * hazard)
    return float(risk[-1]), adds[place] * own.values - takes[place] * every.values - expected[place]
