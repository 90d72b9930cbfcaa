"""Where the table lies in a sheet or a text file: under any title, and above any footnote."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.cells import NUMBER, check_distinct, clean_text, fold, is_missing, is_text

SAMPLE_ROWS = 200
_SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The row of names: the fullest of those that come before the data."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise MedgraphError("the file is empty.")
    # One name may be blank, as above the row labels that R and pandas write.
    wide = max(filled)
    enough = wide - 1 if wide > 3 else wide
    first_full = next(index for index, count in enumerate(filled) if count >= enough)
    for index in (first_full, first_full - 1):
        cells = [cell.strip() for cell in rows[index] if cell.strip()] if index >= 0 else []
        if len(cells) > wide / 2 and sum(bool(NUMBER.fullmatch(cell)) for cell in cells) <= len(cells) / 2:
            above = [cell.strip() for cell in rows[index - 1] if cell.strip()] if index else []
            # Under a row of words that is nearly as full, a row with numbers in it is data.
            is_data = any(NUMBER.fullmatch(cell) for cell in cells) and len(above) > wide / 2
            return index - 1 if is_data else index
    raise MedgraphError(f"row {first_full + 1} holds numbers, and no row above it names the columns. Add a header row.")


def named_table(body: pd.DataFrame, header: Sequence[str], skipped: Sequence[Sequence[str]]) -> pd.DataFrame:
    """The rows under the header, without blank rows and columns, repeated headers, totals and footnotes."""
    names = [clean_text(cell) for cell in header] + [""] * (body.shape[1] - len(header))
    blank = {
        place: (column.isna() | (column.astype("str").str.strip() == "") if is_text(column) else column.isna())
        for place, column in body.items()
    }
    filled = ~pd.DataFrame(blank).to_numpy()
    kept = [place for place in range(body.shape[1]) if names[place] or filled[:, place].any()]
    names = [names[place] or f"column {place + 1}" for place in kept]
    check_distinct(names)
    body, filled = body.iloc[:, kept], filled[:, kept]
    is_data = filled.any(axis=1)
    notes = []
    titles = [" ".join(filter(None, map(clean_text, row))) for row in skipped]
    if any(titles):
        notes.append(Note("skipped_above", titles=[title for title in titles if title]))
    if all(is_text(column) for _, column in body.items()):
        for row in np.flatnonzero(body.iloc[:, -1].astype("str").str.strip() == names[-1]):
            is_data[row] = [clean_text(str(cell)) for cell in body.iloc[row, 1:]] != names[1:]
    rows = list(np.flatnonzero(is_data)[-SAMPLE_ROWS:])
    while len(rows) > 1 and _is_footer(body.iloc[rows], filled[rows[-1]]):
        notes.append(Note("skipped_below", text=str(body.iloc[rows[-1]].dropna().iloc[0])))
        is_data[rows.pop()] = False
    table = (body if is_data.all() else body[is_data]).set_axis(names, axis=1)
    table.attrs["notes"] = notes
    return table


def _is_footer(tail: pd.DataFrame, filled: np.ndarray) -> bool:
    """Whether the last row is a total, or a lone remark that cannot be a value of its column."""
    place = int(filled.argmax())
    text = clean_text(str(tail.iat[-1, place]))
    above = [clean_text(str(cell)) for cell in tail.iloc[:-1, place].dropna()]
    if NUMBER.fullmatch(text) or is_missing(text) or fold(text) in map(fold, above):
        return False
    if _SUMMARY_ROW.fullmatch(text):
        return place == 0
    under_numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in above) > len(above) / 2
    return filled.sum() == 1 < len(filled) and (under_numbers or len(text.split()) > 2)
