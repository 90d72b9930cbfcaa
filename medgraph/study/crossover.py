"""Treatment that varies within a participant, as in a crossover trial."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from medgraph.core.arrays import Flags, Floats, Ints, group_sums
from medgraph.core.errors import MedgraphError
from medgraph.study.dependence import FEWEST_OBSERVATIONS
from medgraph.study.roles import Roles
from medgraph.study.study import Study

LEAST_CROSSING = 0.05  # the share of the people with several rows; fewer look like errors in a parallel trial


def varies_within(values: ArrayLike, person: Ints) -> Flags:
    """For each person, whether their known values differ."""
    low, high = np.full(person.max() + 1, np.inf), np.full(person.max() + 1, -np.inf)
    np.fmin.at(low, person, np.asarray(values, float))
    np.fmax.at(high, person, np.asarray(values, float))
    return high > low


def n_crossing(study: Study) -> int:
    """How many people have more than one value of the treatment."""
    return 0 if study.person is None else int(varies_within(study.columns[study.roles.treatment], study.person).sum())


def is_crossover(study: Study) -> bool:
    return n_crossing(study) > 0


def crossover_roles(roles: Roles, dose: ArrayLike, person: Ints | None) -> Roles:
    """Where people cross over, the visit is the period, and is adjusted for. Where only a few do, that is queried."""
    if person is None or not (crossing := int(varies_within(dose, person).sum())):
        return roles
    n_rows = np.bincount(person)
    if crossing < min(FEWEST_OBSERVATIONS, len(n_rows) / 2) or crossing < LEAST_CROSSING * np.sum(n_rows > 1):
        raise MedgraphError(
            f"Is '{roles.treatment}' or '{roles.id}' mistyped? The treatment varies within only {crossing:,} of the "
            f"{len(n_rows):,} values of '{roles.id}'. People whose treatment varies are compared with themselves, so "
            "the effects would rest on those few. Correct their rows. If they did switch, give "
            f'cluster="{roles.id}" (--cluster "{roles.id}") in place of id to compare different people, or keep only '
            "those who switched."
        )
    return roles if roles.visit is None else replace(roles, baseline=(*roles.baseline, roles.visit))


def person_means(columns: Floats, person: Ints, weights: Floats) -> Floats:
    """Columns x rows, with each value replaced by its person's mean."""
    sizes = np.bincount(person, weights)
    return (group_sums(columns * weights, person, len(sizes)) / np.maximum(sizes, 1e-300))[:, person]


def within_people(columns: Floats, person: Ints, weights: Floats) -> Floats:
    """Columns x rows, as departures from each person's mean. A column that is constant within people stays as it is."""
    departures = columns - person_means(columns, person, weights)
    varies = np.abs(departures).max(axis=1) > 1e-9 * np.abs(columns).max(axis=1)
    return np.where(varies[:, None], departures, columns)


def within_share(study: Study) -> Floats:
    """By row, the share of the variance of an independent error that a comparison within people keeps."""
    if study.person is None or not is_crossover(study):
        return np.ones(study.n_rows)
    return 1 - 1 / np.maximum(np.bincount(study.person, study.counts), 1)[study.person]
