"""Which causes' hazards each mediator is linked to."""

from typing import Any

import numpy as np
from scipy import special

from medgraph.families.competing_hazards import CompetingHazards
from medgraph.gformula.estimate import Estimate


def linked_causes(estimate: Estimate) -> dict[str, list[Any]]:
    """By mediator, the causes for which zero lies outside the joint credible region of all its coefficients."""
    model, links = estimate.models[-1], {}
    family, coefficients = model.family, model.unpack(estimate.posteriors[-1].free).coefficients
    assert isinstance(family, CompetingHazards)

    def is_linked(name: str, cause: int) -> bool:
        places = model.places_of([term for term in model.terms if name in term.variables])
        if not len(places):
            return False
        draws = np.hstack(list(coefficients[family.steady_equations == cause][..., places]))
        mean = draws.mean(axis=0)
        distance = mean @ np.linalg.solve(np.atleast_2d(np.cov(draws.T)), mean)
        return bool(distance > special.chdtri(len(mean), 1 - estimate.options.interval))

    for name in estimate.study.roles.candidates:
        links[name] = [cause for place, cause in enumerate(family.causes) if is_linked(name, place)]
    return links
