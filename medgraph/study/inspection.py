"""A first look at a file: how medgraph would take each column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.frames import with_clean_names
from medgraph.study.roles import ColumnNames, ColumnSettings, resolve_column_settings
from medgraph.study.suitability import is_identifier
from medgraph.study.variables import UnusableColumn, Variable, is_absent, is_constant


class ColumnProfile(NamedTuple):
    name: str
    n_missing: int
    variable: Variable | None = None  # None if the column cannot be encoded
    span: tuple[float, float] | None = None  # the least and greatest of its numbers
    set_aside: Note | None = None
    refusal: str | None = None  # the message of the error that using it would raise


def profile_columns(data: object, given: Mapping[str, Any]) -> list[ColumnProfile]:
    frame = with_clean_names(data)
    settings = resolve_column_settings(ColumnNames(frame.columns), given)
    return [_profile(frame[name], settings) for name in frame.columns]


def _profile(cells: pd.Series, settings: ColumnSettings) -> ColumnProfile:
    name = str(cells.name)
    try:
        variable, column = settings.encode(cells)
    except UnusableColumn as error:
        return ColumnProfile(name, int(cells.isna().sum()), set_aside=error.reason)
    except MedgraphError as error:
        return ColumnProfile(name, int(cells.isna().sum()), refusal=str(error))
    present = column[~is_absent(column)]
    span = (present.min(), present.max()) if len(present) and not variable.levels else None
    return ColumnProfile(name, len(column) - len(present), variable, span, _why_set_aside(name, column, settings))


def _why_set_aside(name: str, column: NDArray[Any], settings: ColumnSettings) -> Note | None:
    absent = is_absent(column)
    if absent.all():
        return Note("no_values")
    if is_constant(column):
        return Note("constant")
    if name not in settings.types and is_identifier(name, column):
        return Note("identifier")
    return Note("mostly_missing", share=float(absent.mean())) if absent.mean() > 0.5 else None
