"""A frame from any source, checked, with clean names and plain kinds of column."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core import limits
from medgraph.core.arrays import Flags
from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.reading.cells import clean_text

_PLAIN_NAMES = re.compile(r"[!-~]+")  # no space, accent or unseen character


def with_clean_names(data: object, notes: list[Note] | None = None) -> pd.DataFrame:
    """A pandas or polars frame as a pandas one, within the limits and with distinct text names."""
    frame = _as_pandas(data)
    limits.check(len(frame), limits.ROWS, "rows", "Give a table of counts, or a sample.")
    limits.check(frame.shape[1], limits.COLUMNS, "columns", "Keep the columns that the analysis needs.")
    given = frame.columns.tolist()
    names = given if _are_clean(given) else distinct_names(enumerate(given), [] if notes is None else notes)
    if names != given:
        frame = frame.set_axis(names, axis=1)
    for level, label in enumerate(frame.index.names):
        if label is not None and (name := _name(label)) and name not in frame:
            frame = frame.copy(deep=False)
            frame[name] = frame.index.get_level_values(level)
    if any(label is not None for label in frame.index.names):
        frame = frame.reset_index(drop=True)
    return with_plain_columns(frame, ~numeric_columns(frame) if is_wide(frame) else slice(None))


def with_plain_columns(frame: pd.DataFrame, among: Flags | slice = slice(None)) -> pd.DataFrame:
    for name, dtype in frame.dtypes[among].items():
        if isinstance(dtype, pd.ArrowDtype | pd.SparseDtype) or pd.api.types.is_object_dtype(dtype):
            frame = frame.copy(deep=False)
            frame[name] = _plain(frame[name])
    return frame


def numeric_columns(frame: pd.DataFrame) -> Flags:
    return np.array([dtype.kind in "iuf" for dtype in frame.dtypes.tolist()], bool)


def is_wide(frame: pd.DataFrame) -> bool:
    """Whether it holds an array: so many numeric columns that nothing may be done to each in turn."""
    return frame.shape[1] > limits.WIDE and int(numeric_columns(frame).sum()) > limits.WIDE


def _are_clean(labels: list[Any]) -> bool:
    """A quick look at all the names at once."""
    if set(map(type, labels)) != {str} or not all(labels):
        return False
    return bool(_PLAIN_NAMES.fullmatch("".join(labels))) and len(set(labels)) == len(labels)


def distinct_names(labels: Iterable[tuple[int, object]], notes: list[Note]) -> list[str]:
    """A name for each place. One that is blank or repeated takes its column's number."""
    cleaned = {place: _name(label) or f"column {place + 1}" for place, label in labels}
    uses = Counter(cleaned.values())
    names = [name if uses[name] == 1 else f"{name} (column {place + 1})" for place, name in cleaned.items()]
    notes += [Note("repeated_name", name=name, renamed=_namesakes(name, names)) for name in uses if uses[name] > 1]
    return names


def refuse_repeated_name(name: object, names: Iterable[str]) -> None:
    """Stop if the user asks for a name that several columns had."""
    if found := _namesakes(clean_text(str(name)), names):
        raise MedgraphError(f"More than one column is named '{name}'. Give one of {quoted(found)}, or rename them.")


def _namesakes(name: str, names: Iterable[str]) -> list[str]:
    return [other for other in names if re.fullmatch(rf"{re.escape(name)} \(column \d+\)", other, re.IGNORECASE)]


def _name(label: object) -> str:
    return "" if label is None else clean_text(str(label))


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "collect_schema"):  # a polars frame, which may be lazy
        data = data.lazy().collect()
    frame = data.to_pandas() if hasattr(data, "to_pandas") else None
    if not isinstance(frame, pd.DataFrame):
        raise MedgraphError(
            f"data must be a pandas or polars DataFrame, not {type(data).__name__}. Read a file with read_data."
        )
    return frame


def _plain(column: pd.Series) -> pd.Series:
    """The column in one of pandas' ordinary types, with cells that can be compared and counted."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow

        column = pyarrow.array(column).to_pandas().set_axis(column.index)
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer", "bytes"):
        return column.map(str, na_action="ignore")
    return column
