"""Long data become one row a person, with a variable for each column at each visit where it was measured.

A column's last measurement keeps the column's name, so the roles stand. The earlier ones are such as "sleep at week 4".
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.errors import MedgraphError, NothingLeft
from medgraph.core.notes import Note
from medgraph.core.phrases import counted
from medgraph.study import suitability
from medgraph.study.crossover import varies_within
from medgraph.study.follow_up import whole_records
from medgraph.study.schedule import Schedule
from medgraph.study.study import Helper, Study, columns_in_use
from medgraph.study.variables import ABSENT, Variable, is_absent, is_constant

MOST_VISITS = 20
FEWEST_MEASURED = 10  # people, for a column to count as measured at a visit
LEAST_MEASURED = 0.1  # likewise, as a share of those who are seen then or later
MOST_LEFT_OUT = 0.1  # of a column's values, at visits where too few were measured
MOST_MISSED = 0.5  # the share of visits that people miss and yet come back
REGULAR = "Give each row its planned visit, such as the week in the protocol, or group the times into a few windows."


def one_row_each(long: Study, schedule: Schedule, screened: Collection[str]) -> Study:
    """A `screened` candidate with no usable measurement is set aside. Any other such column is refused."""
    table, roles = _Table(long, schedule), long.roles
    for name in (roles.treatment, *roles.baseline):
        table.add_baseline(name)
    set_aside = dict(long.set_aside)
    for name in (*roles.outcomes, *roles.confounders, *roles.candidates):
        if name in table.variables or table.add_measurements(name):
            continue
        if name not in screened:
            raise MedgraphError(
                f"Column '{name}' has no visit, up to the outcome's last, at which it varies and was measured in "
                f"every arm and in at least {FEWEST_MEASURED} people. Leave it out, or check '{roles.visit}'."
            )
        set_aside[name] = Note("never_measured")
    for role, values in (("weights", long.sampling_weights), ("strata", long.stratum)):
        if values is not None and varies_within(values, schedule.person).any():
            raise MedgraphError(f"With visit, {role} must be the same on all of a participant's rows.")
    roles = replace(roles, candidates=tuple(name for name in roles.candidates if name not in set_aside))
    if not roles.candidates:
        raise NothingLeft("No candidate is left to search among.", set_aside)
    names, people = columns_in_use(roles, table.variables), long.rows(table.first_rows)
    has_clusters = people.cluster is not None and people.n_participants < people.n_rows
    study = replace(
        people,
        roles=roles,
        variables={name: table.variables[name] for name in names},
        columns={name: table.columns[name] for name in names},
        cluster=people.cluster if has_clusters else None,
        person=None,
        visits=tuple(table.labels),
        n_visit_rows=long.n,
        set_aside=set_aside,
        notes=(*long.notes, *table.notes),
        helpers={},
    ).without_empty_levels()
    return replace(study, helpers=table.helpers()) if study.incomplete else study


class _Table:
    """The wide table, as it is filled. A grid is visits x people."""

    def __init__(self, long: Study, schedule: Schedule) -> None:
        self.long, self.roles, self.person = long, long.roles, schedule.person
        self.first_rows: Ints = np.unique(self.person, return_index=True)[1]
        self.variables: dict[str, Variable] = {}
        self.columns: dict[str, NDArray[Any]] = {}
        self.notes: list[Note] = []
        outcome = long.variables[str(self.roles.outcome)]
        repeated = [*self.roles.confounders, *self.roles.candidates]
        repeated += [] if outcome.type == "survival" else self.roles.outcomes
        self.in_use: Flags = np.any([~is_absent(long.columns[name]) for name in repeated], axis=0)
        if undated := int(np.sum(self.in_use & (schedule.visit < 0))):
            raise MedgraphError(
                f"The visit '{self.roles.visit}' is empty in {counted(undated, 'row')} with a measurement. Fill it in."
            )
        if outcome.type == "survival":
            self._add_survival(outcome, schedule)
        used, self.visit = np.unique(schedule.visit[self.in_use], return_inverse=True)
        self.labels = [schedule.labels[place] for place in used]
        if len(used) > MOST_VISITS:
            raise MedgraphError(
                f"'{self.roles.visit}' has {len(used):,} different visits, and at most {MOST_VISITS} can be "
                f"modelled. {REGULAR}"
            )
        attended = ~np.isnan(self._grid(np.zeros(long.n_rows)))
        self.still_there = np.logical_or.accumulate(attended[::-1])[::-1]
        if (missed := 1 - attended.sum() / max(self.still_there.sum(), 1)) > MOST_MISSED:
            raise MedgraphError(
                f"The visits in '{self.roles.visit}' are irregular: people have no row for {missed:.0%} of those "
                f"before their last. {REGULAR}"
            )

    def _add_survival(self, outcome: Variable, schedule: Schedule) -> None:
        """What is measured once follow-up has ended can be no cause of it, and is left out."""
        name, time, visit = outcome.name, str(outcome.exposure), self.roles.visit
        if len(outcome.levels) > 2:
            raise MedgraphError("Competing events cannot be combined with visit. Analyse the first event of any cause.")
        labels = schedule.labels
        if not labels or any(isinstance(label, str) for label in labels) or labels != sorted(labels) or labels[0] < 0:
            raise MedgraphError(
                f"With a survival outcome, '{visit}' must be the time of each measurement, as a number from zero "
                f"upwards in the units of '{time}'."
            )
        status, follow_up = whole_records(name, self.person, self.long.columns[name], self.long.columns[time])
        self.variables |= {name: outcome, time: self.long.variables[time]}
        self.columns |= {name: status, time: follow_up}
        times, ends = np.array(labels, float)[schedule.visit], np.where(status < 0, np.inf, follow_up)[self.person]
        n_late = int(np.sum(self.in_use & (times > ends)))
        if n_late > MOST_LEFT_OUT * self.in_use.sum():
            raise MedgraphError(
                f"{counted(n_late, 'row')} with measurements come after the end of follow-up. Give '{visit}' and "
                f"'{time}' in the same units, both counted from the start, and leave out any rows after the event."
            )
        if n_late:
            self.notes.append(Note("after_follow_up", n=n_late))
        self.in_use &= times < ends

    def _grid(self, values: NDArray[Any]) -> NDArray[Any]:
        grid = self._empty(values, len(self.labels))
        grid[self.visit, self.person[self.in_use]] = values[self.in_use]
        return grid

    def _empty(self, like: NDArray[Any], *shape: int) -> NDArray[Any]:
        return np.full((*shape, len(self.first_rows)), np.nan if like.dtype.kind == "f" else ABSENT, like.dtype)

    def _by_person(self, values: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """One known value of each person, and how many people have others that differ."""
        known, own = ~is_absent(values), self._empty(values)
        own[self.person[known]] = values[known]
        return own, len(np.unique(self.person[known & (values != own[self.person])]))

    def add_baseline(self, name: str) -> None:
        variable, (values, n_varying) = self.long.variables[name], self._by_person(self.long.columns[name])
        if n_varying:
            raise MedgraphError(
                f"The baseline column '{name}' changes between the visits of {counted(n_varying, 'participant')}. "
                "Give only its first value, or name it among the confounders (--confounders) if it is measured again."
            )
        self.variables[name], self.columns[name] = variable, values
        if reason := suitability.absence(values, np.ones(len(values)), self._arms(), self.long.treatment):
            suitability.refuse_absence(name, reason, "impute")

    def _arms(self) -> Ints:
        return self.long.arms()[self.first_rows]

    def add_measurements(self, name: str) -> bool:
        """Whether the column has any that can be used."""
        variable, values = self.long.variables[name], self.long.columns[name]
        grid, (own, n_varying) = self._grid(values), self._by_person(values)
        is_outcome = name in self.roles.outcomes
        given_at = np.flatnonzero((~is_absent(grid)).any(axis=1))
        is_the_persons = not n_varying and len(given_at) > 1
        if is_the_persons:
            place = len(grid) - 1 if is_outcome else given_at[0]
            grid = self._empty(values, len(grid))
            grid[place] = own
            self.notes.append(Note("measured_once", name=name, is_last=is_outcome))
        places = [place for place in self._measured_at(name, grid) if is_outcome or place <= self._last_visit()]
        names = self._names(name, places)
        for place, own_name in names.items():
            exposure = variable.exposure
            if exposure is not None:
                exposure = self._name_at(exposure, place)
                self.variables[exposure] = Variable(exposure, "continuous")
                self.columns[exposure] = self._exposure(name, None if is_the_persons else place)
            self.variables[own_name] = replace(variable, name=own_name, exposure=exposure, repeats=name, visit=place)
            self.columns[own_name] = grid[place]
        return bool(places)

    def _last_visit(self) -> int:
        """Of any outcome."""
        places = [self.variables[name].visit for name in self.roles.outcomes]
        return max(len(self.labels) if place is None else place for place in places)

    def _exposure(self, name: str, place: int | None) -> Floats:
        """Of a count at one visit, or of the person's only one. The filler serves rows that have no count."""
        amounts = self.long.columns[str(self.long.variables[name].exposure)]
        amounts = np.where(is_absent(self.long.columns[name]), np.nan, amounts)
        own = self._by_person(amounts)[0] if place is None else self._grid(amounts)[place]
        return np.where(np.isnan(own), np.nanmedian(own), own)

    def _measured_at(self, name: str, grid: NDArray[Any]) -> list[int]:
        known, arms = ~is_absent(grid), self._arms()
        sizes = known.sum(axis=1)
        is_enough = sizes >= np.maximum(FEWEST_MEASURED, LEAST_MEASURED * self.still_there.sum(axis=1))
        is_enough &= [np.bincount(arms, row).min() > 0 for row in known]
        if n_left_out := int(sizes[~is_enough].sum()):
            if is_enough.any() and n_left_out > MOST_LEFT_OUT * sizes.sum():
                raise MedgraphError(
                    f"{n_left_out:,} values of '{name}' are at visits where few people, or none in one arm, were "
                    f"measured. {REGULAR}"
                )
            self.notes.append(Note("sparse_visits", name=name, n=n_left_out))
        return [place for place in np.flatnonzero(is_enough).tolist() if not is_constant(grid[place])]

    def _name_at(self, name: str, place: int) -> str:
        label = self.labels[place]
        text = f"{name} at {label}" if isinstance(label, str) else f"{name} at {self.roles.visit} {label}"
        if text in self.long.variables:
            raise MedgraphError(f"Rename column '{text}', as that is the name of '{name}' at one visit.")
        return text

    def _names(self, name: str, places: list[int]) -> Mapping[int, str]:
        return {place: name if place == places[-1] else self._name_at(name, place) for place in places}

    def helpers(self) -> dict[str, Helper]:
        helpers = {}
        for name, (variable, values) in self.long.helpers.items():
            own, n_varying = self._by_person(values)
            by_visit = {self._name_at(name, place): row for place, row in enumerate(self._grid(values))}
            for own_name, column in (by_visit if n_varying else {name: own}).items():
                if not is_constant(column):
                    helpers[own_name] = Helper(replace(variable, name=own_name, repeats=name), column)
        return helpers
