"""The periods in which each cause's baseline hazard is constant. All causes take their cuts from one grid."""

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Response
from medgraph.families.incidence import of_cause
from medgraph.families.interval_censored import is_at_visits, visit_times
from medgraph.families.piecewise_exponential import EVENTS_A_PERIOD, MOST_PERIODS

FEWEST_EVENTS = 7  # in any period, for each stratum


def visits_of(response: Response, weights: Floats, n_causes: int) -> Floats:
    """From time zero, or none. One cause may be found at visits while another, such as death, has exact times."""
    found = [cause for cause in range(1, n_causes + 1) if is_at_visits(of_cause(response, cause), weights)]
    if not found:
        return np.zeros(0)
    return visit_times(Response(np.isin(response.values, found).astype(float), response.exposure), weights)


def next_visit(visits: Floats, times: Floats) -> Floats:
    """The first at or after each time. A time beyond them all stays."""
    place = np.searchsorted(visits, times)
    return np.where(place < len(visits), np.append(visits, 0)[place], times)


def ends_by_cause(time: Floats, events: Floats, n_strata: int, horizon: float) -> Floats:
    """How long each cause is followed. One with too few later events for a period of their own stops at the horizon."""
    before, after = events @ (time <= horizon), events @ (time > horizon)
    stops = (before >= EVENTS_A_PERIOD) & (after < FEWEST_EVENTS * n_strata) & (horizon < time.max())
    return np.where(stops, horizon, np.inf)


def cuts_by_cause(time: Floats, events: Floats, n_strata: int, visits: Floats, horizon: float) -> list[Floats]:
    """`events` is causes x rows, weighted. A rarer cause has fewer periods, and a very rare one a constant hazard."""
    totals = events.sum(axis=1)
    wanted = np.clip(
        totals // (EVENTS_A_PERIOD * n_strata * len(totals)), 1 + (totals >= 2 * EVENTS_A_PERIOD), MOST_PERIODS
    )
    size = int(min(wanted.sum(), MOST_PERIODS))
    # Each cause has a say in the grid as large as its number of periods, however many events the others have.
    say = (wanted / np.maximum(totals, 1e-300)) @ events
    if not say.any():
        return [time[:0] for _ in events]
    grid = np.quantile(time, np.arange(1, size) / size, weights=say, method="inverted_cdf")
    grid = np.union1d(next_visit(visits, grid), horizon)
    grid, fewest = grid[grid > 0], FEWEST_EVENTS * n_strata
    return [_own_cuts(grid, time, own, int(n), horizon, fewest) for own, n in zip(events, wanted, strict=True)]


def _own_cuts(grid: Floats, time: Floats, events: Floats, n_periods: int, horizon: float, fewest: int) -> Floats:
    """The horizon comes first: with a cut there, the risk by then owes nothing to the hazard after it."""
    total, reached = events.sum(), np.array([events @ (time <= cut) for cut in grid])
    nearest = [int(np.abs(reached - total * step / n_periods).argmin()) for step in range(1, n_periods)]
    kept: list[int] = []
    for place in [*np.flatnonzero(grid == horizon).tolist(), *nearest]:
        if np.abs(np.append(reached[kept], [0, total]) - reached[place]).min() >= fewest:
            kept.append(place)
    return np.sort(grid[kept])
