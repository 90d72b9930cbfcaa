"""A first look at a file: how medgraph would take each column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, UnusableColumn
from medgraph.core.notes import Note
from medgraph.reading.frames import with_plain_columns
from medgraph.study.columns import ColumnReader, opened
from medgraph.study.dependence import has_repeats, unit_question
from medgraph.study.names import names_participant
from medgraph.study.roles import ColumnNames, ColumnSettings, resolve_column_settings
from medgraph.study.suitability import is_identifier
from medgraph.study.totals import n_summary_rows
from medgraph.study.variables import Variable, is_absent, is_constant


class ColumnProfile(NamedTuple):
    name: str
    n_missing: int
    variable: Variable | None = None  # None if the column cannot be encoded
    span: tuple[float, float] | None = None  # the least and greatest of its numbers
    set_aside: Note | None = None
    refusal: str | None = None  # the message of the error that using it would raise


def profile_columns(data: object, given: Mapping[str, Any]) -> list[ColumnProfile]:
    frame, file, _ = opened(data)
    limits.check(frame.shape[1], limits.COLUMNS_IN_USE, "columns to inspect", "Give it some of them.")
    frame = with_plain_columns(frame)
    reader = ColumnReader(resolve_column_settings(ColumnNames(frame.columns), given), file)
    if frame.shape[1] > 1:
        frame = frame.iloc[: len(frame) - n_summary_rows(frame, list(frame.columns))]
    counts = np.ones(len(frame))
    return [_profile(cells, counts, reader) for _, cells in frame.items()]


def _profile(cells: pd.Series, counts: Floats, reader: ColumnReader) -> ColumnProfile:
    name = str(cells.name)
    try:
        column = reader.read(cells, counts)
    except UnusableColumn as error:
        return ColumnProfile(name, int(cells.isna().sum()), set_aside=error.reason)
    except MedgraphError as error:
        return ColumnProfile(name, int(cells.isna().sum()), refusal=str(error))
    variable, values, _ = column
    set_aside = _why_set_aside(name, values, reader.settings)
    questions = [] if set_aside == Note("identifier") else list(column.questions)
    if set_aside is None:
        questions += filter(None, [reader.category_question(column, counts)])
    if names_participant(name) and has_repeats(cells):
        questions.append(unit_question(cells))
    if questions:
        return ColumnProfile(name, int(cells.isna().sum()), refusal=" ".join(questions))
    present = values[~is_absent(values)]
    span = (present.min(), present.max()) if len(present) and not variable.levels else None
    return ColumnProfile(name, len(values) - len(present), variable, span, set_aside)


def _why_set_aside(name: str, column: NDArray[Any], settings: ColumnSettings) -> Note | None:
    absent = is_absent(column)
    if absent.all():
        return Note("no_values")
    if is_constant(column):
        return Note("constant")
    if name not in settings.types and is_identifier(name, column):
        return Note("identifier")
    return Note("mostly_missing", share=float(absent.mean())) if absent.mean() > 0.5 else None
