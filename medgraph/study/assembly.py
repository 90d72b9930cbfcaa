"""The columns of a study, read one by one. Each is kept, set aside or asked about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError, UnusableColumn
from medgraph.core.notes import Note
from medgraph.study import follow_up, suitability
from medgraph.study.columns import Column, ColumnReader
from medgraph.study.outcomes import with_event, with_exposure
from medgraph.study.questions import Questions
from medgraph.study.roles import Roles
from medgraph.study.statuses import check_censored
from medgraph.study.variables import Variable, grouped, is_absent

# Among so many columns from a pattern, a few will look doubtful by chance. Those are set aside, and stop nothing.
WIDE_PATTERN, DOUBTFUL_SHARE = 100, 0.05
RESPONSES_COMPARED = 4


@dataclass
class Assembly:
    cells: Mapping[str, pd.Series]
    counts: Floats
    roles: Roles
    reader: ColumnReader
    treatment: Column
    missing: str
    questions: Questions
    notes: list[Note]
    by_visit: bool = False  # then a column may be empty at whole visits, and its gaps are judged later
    columns: dict[str, Column] = field(default_factory=dict)
    set_aside: dict[str, Note] = field(default_factory=dict)
    statuses: list[Variable] = field(default_factory=list)  # of the survival outcomes, with the file's own levels

    def __post_init__(self) -> None:
        variable, dose, _ = self.treatment
        self.columns[variable.name] = self.treatment
        self.arms = dose if variable.levels else np.zeros(len(dose), np.int16)
        self.by_arm = [np.flatnonzero(self.arms == arm) for arm in range(len(variable.levels) or 1)]

    def read_variables(self, by_pattern: Collection[str], screened: Collection[str], n_left_out: int) -> None:
        """A `screened` column may be set aside as unsuitable. One that came `by_pattern` may also be unreadable."""
        roles, doubts = self.roles, {}
        # The outcome comes first, as the others are held against it.
        for name in [*roles.outcomes, *roles.baseline, *roles.confounders, *roles.candidates]:
            own = Questions()
            with own.gathering():
                self._read(name, own, name in by_pattern, name in screened)
            if own:
                doubts[name] = own
        if len(self.statuses) == list(roles.types.values()).count("survival"):
            with self.questions.gathering():
                check_censored(self.statuses, roles)
        unnamed = [name for name in doubts if name in by_pattern]
        n_matched = len(by_pattern) + n_left_out
        if n_matched >= WIDE_PATTERN and len(unnamed) <= DOUBTFUL_SHARE * n_matched:
            for name in unnamed:
                del doubts[name]
                self.columns.pop(name, None)
                self.set_aside[name] = Note("doubtful")
        self.questions += [question for own in doubts.values() for question in own]

    def _read(self, name: str, questions: Questions, by_pattern: bool, screened: bool) -> None:
        try:
            column = self.reader.read(self.cells[name], self.counts)
        except UnusableColumn as error:
            if not by_pattern:
                raise
            self.set_aside[name] = error.reason
            return
        arm, dose, _ = self.treatment
        absence = self._absence(column)
        # Rows that were never joined are a fault of the file, so a named candidate is asked about.
        if screened and (by_pattern or absence is None or absence.kind != "never_with_outcome"):
            identifier = by_pattern and name not in self.roles.types and suitability.is_identifier(name, column.values)
            reason = Note("identifier") if identifier else absence
            if reason := reason or suitability.lack_of_variation(column.values, self.by_arm, arm, dose):
                if not identifier:  # the answer may make it suitable
                    questions += column.questions
                self.set_aside[name] = reason
                return
        questions += column.questions
        self.columns[name] = column
        if name not in self.roles.baseline and name not in self.roles.confounders:
            questions.ask(self.reader.category_question(column, self.counts))
        if column.variable.type == "survival":
            self.statuses.append(column.variable)
        if name in self.roles.outcomes:
            with questions.gathering():
                self.columns[name] = with_event(column, self.roles)
        if absence:
            suitability.refuse_absence(name, absence, self.missing)

    def _absence(self, column: Column) -> Note | None:
        if self.by_visit:
            return Note("no_values") if is_absent(column.values).all() else None
        is_outcome = column.variable.name == self.roles.outcome
        absence = suitability.absence(column.values, self.counts, self.arms, self.treatment.variable, is_outcome)
        outcome = self.columns.get(self.roles.outcome or "")
        if outcome is None or not is_absent(column.values).any():
            return absence
        has_outcome = ~is_absent(outcome.values)
        return suitability.apart_from_outcome(column.values, outcome.variable.name, has_outcome) or absence

    def ask_about_categories(self, cluster: Ints | None) -> None:
        """For the columns that are adjusted for, the variables that they predict give evidence too."""
        roles, counts = self.roles, self.counts
        if cluster is not None:  # a participant's rows agree with each other, whatever the column means
            counts = np.zeros(len(counts))
            counts[np.unique(cluster, return_index=True)[1]] = 1
        later = [name for name in (roles.outcome, *roles.candidates) if name in self.columns][:RESPONSES_COMPARED]
        responses = [self.columns[str(name)].as_floats() for name in later]
        for name in (*roles.baseline, *roles.confounders):
            if name in self.columns:
                column = self.columns[name]
                by_name = self.reader.category_question(column, self.counts)
                self.questions.ask(by_name or self.reader.category_question(column, counts, responses))

    def add_exposures(self, exposures: Mapping[str, str], units: Sequence[str]) -> None:
        """`units` are the columns that are, or seem to be, the participant."""
        for name, source in exposures.items():
            with self.questions.gathering():
                amount = self._amount(name, source)
                if name not in self.columns:
                    continue
                if self.columns[name].variable.type == "survival":
                    self._ask_about_follow_up(name, source, amount, units)
                self.columns[name], self.columns[source] = with_exposure(self.columns[name], source, amount, self.notes)

    def _amount(self, name: str, source: str) -> Floats:
        try:
            column = self.reader.read(self.cells[source], self.counts, kind="continuous")
        except UnusableColumn as error:
            raise MedgraphError(
                f"The exposure of '{name}' must be a number, but column '{source}' {error.problem}."
            ) from None
        for question in column.questions:
            self.questions.ask(question)
        return column.values

    def _ask_about_follow_up(self, name: str, time: str, amount: Floats, units: Sequence[str]) -> None:
        variable, causes, _ = self.columns[name]
        status = np.minimum(causes, 1)
        self.questions.ask(follow_up.blank_question(name, time, status, amount))
        if variable.competing:
            self.questions.ask(follow_up.blank_cause_question(variable, time, causes, amount))
        if self.missing != "drop":
            self.questions.ask(follow_up.blank_status_question(name, time, status, amount))
        for unit in () if self.by_visit else units:
            self.questions.ask(follow_up.visits_question(name, unit, grouped(self.cells[unit])[0], status, amount))
