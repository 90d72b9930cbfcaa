"""The time up to which survival is compared."""

import numpy as np

from medgraph.core.errors import MedgraphError
from medgraph.families.family import Response
from medgraph.study.study import Study

FOLLOWED_SHARE = 0.1  # the default horizon is the time until which this share of every arm is still followed


def survival_horizon(study: Study, horizon: float | None) -> float | None:
    assert study.roles.outcome is not None
    if study.variables[study.roles.outcome].type != "survival":
        if horizon is not None:
            raise MedgraphError(
                "horizon is for a survival outcome. Name its follow-up column with time, or leave it out."
            )
        return None
    status, time = Response.of(study, study.roles.outcome)
    arms = [(study.arms() == arm) & ~np.isnan(status) for arm in np.unique(study.arms())]
    if horizon is None:
        ends = [
            np.quantile(time[rows], 1 - FOLLOWED_SHARE, weights=study.weights[rows], method="inverted_cdf")
            for rows in arms
        ]
        return float(min(ends) or np.nanmax(time))
    longest = max(time[rows].max() for rows in arms)
    if horizon > longest:
        raise MedgraphError(f"horizon is {horizon:g}, but nobody was followed beyond {longest:g}. Give an earlier one.")
    return float(horizon)
