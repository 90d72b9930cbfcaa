"""With visits: the order of the measurements, and how much of its history each one's model holds."""

from collections.abc import Mapping, Sequence

import numpy as np

from medgraph.regression.model import Role
from medgraph.regression.terms.term import Basis
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

OBSERVATIONS_A_COEFFICIENT = 10  # for older measurements to stay in a model
ALWAYS_HELD = 2  # the latest measurements of each column


def in_order_of_visits(study: Study, within_a_visit: Mapping[str, Role]) -> dict[str, Role]:
    """Every measurement up to the outcome's last. Each has its column's role."""
    roles = {name: role for column, role in within_a_visit.items() for name in study.measurements(column)}
    last = study.variables[str(study.roles.outcome)].visit
    visits = {name: study.variables[name].visit for name in roles}
    places = {name: len(study.visits) if place is None else place for name, place in visits.items()}
    return {name: roles[name] for name in sorted(roles, key=places.__getitem__) if last is None or places[name] <= last}


def supported_history(study: Study, response: str, terms: Sequence[Basis]) -> list[Basis]:
    """All the terms, less the oldest measurements where the response has too few observations or events for them."""
    older = [
        term for term in terms if sum(_is_later(other, term) for other in terms) >= ALWAYS_HELD
    ]  # the oldest come first
    kept, room = list(terms), _information(study, response) / OBSERVATIONS_A_COEFFICIENT
    while older and sum(len(term.labels) for term in kept) > room:
        kept.remove(older.pop(0))
    return kept


def _is_later(one: Basis, other: Basis) -> bool:
    return one.variable.column == other.variable.column and (one.variable.visit or 0) > (other.variable.visit or 0)


def _information(study: Study, name: str) -> float:
    """The number of events, or of observations outside the commonest level, or else of all observations."""
    variable, seen = study.variables[name], ~is_absent(study.columns[name])
    if not variable.levels:
        return float(study.counts[seen].sum())
    sizes = np.bincount(study.columns[name][seen], study.counts[seen], 2)
    return float(sizes[1] if variable.type == "survival" else sizes.sum() - sizes.max())
