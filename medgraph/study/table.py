"""Categorical columns as a contingency table that lists only its occupied cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Floats, group_rows
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.study.columns import ColumnReader, opened
from medgraph.study.dependence import weights_question
from medgraph.study.questions import Questions
from medgraph.study.roles import ColumnNames, resolve_column_settings
from medgraph.study.rows import counted_rows
from medgraph.study.variables import Variable, is_absent, with_levels


@dataclass(frozen=True, eq=False)
class Table:
    variables: tuple[Variable, ...]
    codes: NDArray[np.uint8]  # variables x occupied cells
    counts: Floats
    notes: tuple[Note, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(variable.levels) for variable in self.variables)

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @classmethod
    def of(
        cls, variables: Sequence[Variable], columns: Sequence[NDArray[Any]], counts: Floats, notes: Sequence[Note] = ()
    ) -> tuple[Table, NDArray[Any]]:
        """The table, and the cell of each row."""
        limits.check(len(variables), limits.LOGLINEAR_VARIABLES, "variables in a table", "Name fewer.")
        example, cell = group_rows(columns, len(counts))
        codes = np.empty((len(columns), len(example)), np.uint8)
        for row, column in zip(codes, columns, strict=True):
            row[:] = column[example]
        return cls(tuple(variables), codes, np.bincount(cell, counts), tuple(notes)), cell

    def keeping(self, places: Sequence[int]) -> Table:
        return Table.of([self.variables[place] for place in places], list(self.codes[list(places)]), self.counts)[0]


def build_table(data: object, variables: object, count: object, settings: Mapping[str, Any]) -> Table:
    """Cross-classify the named columns, or all but the count. Incomplete rows are dropped, with a note."""
    frame, file, notes = opened(data)
    names = ColumnNames(frame.columns)
    count = None if count is None else names.require(count, "count")
    chosen = (
        [name for name in frame.columns if name != count]
        if variables is None
        else names.require_all(variables, "a variable")
    )
    if count in chosen:
        raise MedgraphError(f"Column '{count}' is given both as count and as a variable. Give it one role.")
    if not chosen:
        raise MedgraphError("Name at least one variable.")
    limits.check(len(chosen), limits.LOGLINEAR_VARIABLES, "variables in a table", "Name fewer.")
    limits.check(len(frame) * len(chosen), limits.VALUES, "values (rows x columns in use)", "Name fewer variables.")
    resolved = resolve_column_settings(names, settings)
    reader, questions = ColumnReader(resolved, file), Questions()
    frame, counts = counted_rows(frame, count, chosen, notes)
    if count is not None and resolved.types.get(count) != "count":
        questions.ask(weights_question(frame, counts, count, chosen))
    encoded = []
    for name in chosen:
        with questions.gathering():
            variable, column, doubts = reader.read(frame[name], counts)
            questions += doubts
            if variable.type == "continuous" and name not in resolved.types and _is_coded(column, counts):
                variable, column, _ = reader.read(frame[name], counts, kind="nominal")
            if variable.type in ("continuous", "count") and not doubts:
                raise MedgraphError(
                    f"Column '{name}' is not categorical, and a loglinear model takes categories. If it holds "
                    "frequencies, give it as count (--count); otherwise leave it out, declare it nominal with types, "
                    "or use discover."
                )
            encoded.append((variable, column))
    questions.raise_any()
    complete = np.ones(len(counts), bool)
    for _, column in encoded:
        complete &= ~is_absent(column)
    if not complete.any():
        raise MedgraphError("No row is complete in these variables. Name fewer.")
    if not complete.all():
        notes.append(Note("dropped_from_table", n=counts[~complete].sum()))
        counts = counts[complete]
        encoded = [with_levels(v, column[complete], np.unique(column[complete]).tolist()) for v, column in encoded]
    return Table.of([variable for variable, _ in encoded], [column for _, column in encoded], counts, notes)[0]


def _is_coded(values: Floats, counts: Floats) -> bool:
    """Whole numbers that nearly fill a short range are codes, here where everything is a category."""
    distinct = np.unique(values[~np.isnan(values)])
    short = np.ptp(distinct) < 1.25 * len(distinct) and len(distinct) <= min(25, counts.sum() / 10)
    return bool(short and np.all(distinct == np.round(distinct)))
