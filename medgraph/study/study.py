"""The checked, encoded data."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats, Ints, group_rows
from medgraph.core.notes import Note
from medgraph.study.no_treatment import NO_TREATMENT
from medgraph.study.prescreen import Prescreen
from medgraph.study.roles import Roles
from medgraph.study.variables import Variable, is_absent, is_constant, with_levels


@dataclass(frozen=True)
class Contrast:
    """Two values of the treatment, as its column codes them."""

    control: float
    treated: float
    label: str


class Helper(NamedTuple):
    """A column that is in no graph and no model, and only helps to impute those that are."""

    variable: Variable
    values: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Study:
    """Equal complete rows are held once, with a count, and in an order that does not depend on the file's.

    So one row per observation and a table of counts give the same study. Incomplete rows stay apart, at a count of one,
    because each is imputed on its own.
    """

    roles: Roles
    variables: Mapping[str, Variable]
    columns: Mapping[str, NDArray[Any]]
    counts: Floats  # how many observations each row stands for; sample sizes and subsamples use these
    weights: Floats  # each row's share in a likelihood or a mean
    cluster: Ints | None = None  # the independent unit of each row, where some units have several rows
    person: Ints | None = None  # the participant of each row, where some have several
    stratum: Ints | None = None  # the sampling stratum of each row
    stratum_sizes: Floats | None = None  # the independent units sampled in each, before any row was left out
    sampling_weights: Floats | None = None  # of one observation of each row, where they differ; their mean is one
    contrasts: tuple[Contrast, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # by column, the name to show where it has one
    set_aside: Mapping[str, Note] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    missing_counts: pd.DataFrame = field(default_factory=pd.DataFrame)  # by variable and arm, before rows were dropped
    helpers: Mapping[str, Helper] = field(default_factory=dict)  # none where no variable is incomplete
    visits: tuple[Any, ...] = ()  # their labels in order, where a row holds all of a person's visits
    n_visit_rows: int = 0  # and how many rows those visits were read from
    prescreen: Prescreen | None = None  # where the candidates include the shortlist of an array
    source_rows: Ints | None = None  # each row's place in the user's frame, while an array is still to be joined

    @property
    def n_candidates(self) -> int:
        """How many were screened, which decides how much evidence a nomination needs."""
        return len(self.roles.candidates) + self.n_left_out

    @cached_property
    def n_left_out(self) -> int:
        """The candidates that a pre-screen tested and did not shortlist."""
        return 0 if self.prescreen is None else int(self.prescreen.is_left_out.sum())

    @property
    def n(self) -> int:
        return round(self.counts.sum())

    @property
    def n_rows(self) -> int:
        return len(self.counts)

    @property
    def n_participants(self) -> int:
        """The independent units, which may be clusters. `n_people` counts people."""
        return self.n if self.cluster is None else int(self.cluster.max()) + 1

    @property
    def n_people(self) -> int:
        return self.n if self.person is None else int(self.person.max()) + 1

    @property
    def has_clusters(self) -> bool:
        """Whether the independent units are groups that the user gave as `cluster`, and not participants."""
        return self.cluster is not None and self.roles.cluster is not None

    @property
    def has_design(self) -> bool:
        """Whether the observations are anything but a simple random sample, so that no model's own variance holds."""
        return self.cluster is not None or self.stratum is not None or self.sampling_weights is not None

    @property
    def effective_people(self) -> float:
        return self.kish_size(self.person)

    @property
    def kish_share(self) -> float:
        """The share of the observations' information that unequal weights leave."""
        return 1.0 if self.sampling_weights is None else self.kish_size() / float(self.counts.sum())

    def kish_size(self, groups: Ints | None = None, rows: Ints | None = None) -> float:
        """Kish's effective number of observations in these rows, or of the groups that they are in."""
        chosen = slice(None) if rows is None else rows
        counts = self.counts[chosen]
        if self.sampling_weights is None:
            return float(counts.sum() if groups is None else len(np.unique(groups[chosen])))
        weights = self.sampling_weights[chosen]
        if groups is not None:
            group = np.unique(groups[chosen], return_inverse=True)[1]
            weights = np.bincount(group, counts * weights) / np.bincount(group, counts)
            counts = np.ones(len(weights))
        return float((counts @ weights) ** 2 / (counts @ np.square(weights)))

    @property
    def treatment(self) -> Variable:
        return self.variables[self.roles.treatment]

    @property
    def has_treatment(self) -> bool:
        """Without one, `treatment` is a stand-in with one arm."""
        return self.roles.has_treatment

    @property
    def shown_variables(self) -> dict[str, Variable]:
        """All but such a stand-in."""
        return {name: variable for name, variable in self.variables.items() if name != NO_TREATMENT}

    @cached_property
    def incomplete(self) -> tuple[str, ...]:
        """The variables with a missing value."""
        return tuple(name for name in self.columns if self.gaps(name).any())

    def is_due(self, name: str) -> Flags:
        """The rows that should have a value. After the end of follow-up there is nothing to measure."""
        place = self.variables[name].visit
        if place is None or (outcome := self.variables[str(self.roles.outcome)]).type != "survival":
            return np.ones(self.n_rows, bool)
        return self.columns[self.roles.times[outcome.name]] > self.visits[place]

    def gaps(self, name: str) -> Flags:
        absent = is_absent(self.columns[name])
        return absent & self.is_due(name) if self.visits else absent

    def measurements(self, column: str) -> list[str]:
        """The variables that hold a column, visit after visit."""
        return [name for name, each in self.variables.items() if each.column == column] if self.visits else [column]

    @cached_property
    def exposures(self) -> frozenset[str]:
        """The columns that are only follow-up times or offsets."""
        return frozenset(filter(None, (variable.exposure for variable in self.variables.values())))

    def values(self, name: str) -> Floats:
        """A column as floats: numbers, or the places of levels; NaN where missing."""
        column = self.columns[name]
        if column.dtype.kind == "f":
            return column
        return np.where(column < 0, np.nan, column)

    def arms(self) -> Ints:
        """The arm of each row. A continuous exposure has one."""
        return self.columns[self.roles.treatment] if self.treatment.levels else np.zeros(self.n_rows, np.int16)

    def widened(self) -> Study:
        """With the helpers as its first variables, which is how imputation takes them."""
        variables = {name: helper.variable for name, helper in self.helpers.items()} | dict(self.variables)
        columns = {name: helper.values for name, helper in self.helpers.items()} | dict(self.columns)
        return replace(self, variables=variables, columns=columns, helpers={})

    def collapsed(self) -> Study:
        keys = [*(codes for codes in (self.cluster, self.person) if codes is not None), *self.columns.values()]
        keys += [helper.values for helper in self.helpers.values()]
        keys += [part for part in (self.stratum, self.sampling_weights, self.source_rows) if part is not None]
        example, kind = group_rows(keys, self.n_rows)
        counts, weights = np.bincount(kind, self.counts), np.bincount(kind, self.weights)
        if self.incomplete:
            gaps = np.any([is_absent(self.columns[name][example]) for name in self.incomplete], axis=0)
            limits.check(counts[gaps].sum(), limits.ROWS, "incomplete observations", 'Use missing="drop".')
            repeats = np.where(gaps, counts, 1).astype(np.int64)
            example = np.repeat(example, repeats)
            counts, weights = np.repeat(counts / repeats, repeats), np.repeat(weights / repeats, repeats)
        return self.rows(example, counts, weights)

    def rows(self, chosen: Ints | Flags, counts: Floats | None = None, weights: Floats | None = None) -> Study:
        """These rows, with every level kept. Unless `weights` is given, each observation keeps its weight."""
        counts = self.counts[chosen] if counts is None else counts
        weights = counts * (self.weights[chosen] / self.counts[chosen]) if weights is None else weights
        cluster, person = (
            None if codes is None else np.unique(codes[chosen], return_inverse=True)[1]
            for codes in (self.cluster, self.person)
        )
        columns = {name: column[chosen] for name, column in self.columns.items()}
        helpers = {name: Helper(variable, values[chosen]) for name, (variable, values) in self.helpers.items()}
        return replace(
            self,
            columns=columns,
            counts=counts,
            weights=weights,
            cluster=cluster,
            person=person,
            stratum=None if self.stratum is None else self.stratum[chosen],
            sampling_weights=None if self.sampling_weights is None else self.sampling_weights[chosen],
            helpers=helpers,
            source_rows=None if self.source_rows is None else self.source_rows[chosen],
        )

    def with_scaled_weights(self) -> Study:
        """Sampling weights get a mean of one, so that they add up to the sample's size. Equal ones are none."""
        if self.sampling_weights is None:
            return self
        if np.ptp(self.sampling_weights) == 0:
            return replace(self, weights=self.counts, sampling_weights=None)
        each = self.sampling_weights / np.average(self.sampling_weights, weights=self.counts)
        return replace(self, weights=self.counts * each, sampling_weights=each)

    def part(self, counts: Floats) -> Study:
        """The rows at these counts as a study of their own, with its own levels and counts of missing values."""
        part = self.rows(counts > 0, counts[counts > 0]).without_empty_levels().with_scaled_weights()
        return replace(part, missing_counts=part.count_missing()) if self.incomplete else part

    def count_missing(self) -> pd.DataFrame:
        labels = [f"{self.treatment.name} = {level}" for level in self.treatment.levels if self.has_treatment]
        labels = labels or ["all"]
        totals = partial(np.bincount, self.arms(), minlength=len(labels))
        rows = [
            (name, label, round(gaps), round(size))
            for name in self.incomplete
            for label, gaps, size in zip(
                labels, totals(self.counts * self.gaps(name)), totals(self.counts * self.is_due(name)), strict=True
            )
        ]
        return (
            pd.DataFrame(rows, columns=["variable", "arm", "missing", "observations"]) if rows else self.missing_counts
        )

    def without_empty_levels(self) -> Study:
        """Levels that no row has are dropped, except those of the treatment, which the contrasts refer to."""
        variables, columns = dict(self.variables), dict(self.columns)
        for name, variable in self.variables.items():
            if variable.levels and name != self.roles.treatment and variable.type != "survival":
                used = np.flatnonzero(np.bincount(columns[name] + 1)[1:])
                variable, columns[name] = with_levels(variable, columns[name], used.tolist())
                variables[name] = replace(variable, type="binary") if len(used) <= 2 else variable
        return replace(self, variables=variables, columns=columns)

    def with_roles(self, **changes: Any) -> Study:
        """The same observations under other roles, where a column that loses its role becomes a helper."""
        roles = replace(self.roles, **changes)
        names = columns_in_use(roles, self.variables)
        variables = {name: self.variables[name] for name in names}
        counts = (
            self.missing_counts[self.missing_counts["variable"].isin(names)]
            if len(self.missing_counts)
            else self.missing_counts
        )
        columns = {name: self.columns[name] for name in names}
        helpers = {} if set(self.incomplete).isdisjoint(names) else self._helpers_beside(variables)
        study = replace(self, roles=roles, variables=variables, columns=columns, missing_counts=counts, helpers=helpers)
        return (replace(study, prescreen=None) if "candidates" in changes else study).collapsed()

    def _helpers_beside(self, kept: Mapping[str, Variable]) -> dict[str, Helper]:
        """By name, so that a column helps alike whichever role it had."""
        helpers = dict(self.helpers)
        for name, variable in self.variables.items():
            if name not in kept and name not in self.exposures and not is_constant(self.columns[name]):
                helpers[name] = Helper(replace(variable, exposure=None, visit=None), self.columns[name])
        return dict(sorted(helpers.items()))

    def fingerprint(self) -> str:
        """Equal for equal data, however the file was saved."""
        digest = hashlib.sha256(self.counts.astype("<f8").tobytes())
        wide = self.widened()
        for name in [*self.columns, *(name for name in self.roles.auxiliary if name in self.helpers)]:
            digest.update(np.nan_to_num(wide.values(name) + 0.0, nan=np.pi).astype("<f4").tobytes())
        groups = (self.cluster, self.person) if self.has_clusters else ()
        for part in (*groups, self.stratum, self.stratum_sizes, self.sampling_weights):
            if part is not None:
                digest.update(part.astype("<f4").tobytes())
        if self.prescreen is not None:
            digest.update(str(self.n_candidates).encode())
        return digest.hexdigest()[:16]

    def arm_sizes(self) -> dict[str, int]:
        totals = np.bincount(self.arms(), self.counts, len(self.treatment.levels))
        return {str(arm): round(total) for arm, total in zip(self.treatment.levels, totals, strict=False)}

    def role_of(self, name: str) -> str:
        roles = self.roles
        groups: dict[str, Iterable[str | None]] = {
            "treatment": [roles.treatment],
            "outcome": roles.outcomes,
            "baseline": roles.baseline,
            "confounder": roles.confounders,
            "candidate": roles.candidates,
            "auxiliary": roles.auxiliary,
        }
        name = self.variables[name].column if name in self.variables else name
        return next((role for role, names in groups.items() if name in names), "exposure")


def columns_in_use(roles: Roles, variables: Mapping[str, Variable]) -> list[str]:
    """In the order of time, with the exposures that they need last."""
    names = [roles.treatment, *roles.baseline, *roles.confounders, *roles.candidates, *roles.outcomes]
    if any(variable.visit is not None for variable in variables.values()):
        ranks = {name: rank for rank, name in enumerate(names)}
        measured = [each for each in variables.values() if each.column in ranks and each.visit is not None]
        measured.sort(key=lambda each: (each.visit, ranks[each.column]))
        once = [name for name in names[1 + len(roles.baseline) :] if variables[name].visit is None]
        names = [roles.treatment, *roles.baseline, *(each.name for each in measured), *once]
    return list(dict.fromkeys([*names, *filter(None, (variables[name].exposure for name in names))]))
