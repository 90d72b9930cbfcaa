"""Where the table lies in a sheet or a text file: under any title, above any footnote, and beside any remarks."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.cells import clean_text, fold, is_missing, is_text
from medgraph.reading.frames import distinct_names
from medgraph.reading.numbers import NUMBER

SAMPLE_ROWS = 200
MOST_HEADINGS = 4  # rows of questions, units or identifiers that may follow the names
_SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The row of names: the fullest of those that come before the data."""
    rows = _without_sparse_columns(rows)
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


def _without_sparse_columns(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Side notes would make their row look fuller than the header."""
    uses = Counter(place for row in rows for place, cell in enumerate(row) if cell.strip())
    most = max(uses.values(), default=0)
    dense = sorted(place for place, count in uses.items() if count > most / 4)
    if len(dense) < 2 or (len(dense) == 2 and uses[dense[-1] + 1]):  # too few to tell a header from a title
        return rows
    return [[row[place] for place in dense if place < len(row)] for row in rows]


def named_table(
    body: pd.DataFrame, header: Sequence[str], skipped: Sequence[Sequence[str]], notes: list[Note]
) -> pd.DataFrame:
    """The rows under the header, without blank rows and columns, side notes, further headers and footnotes."""
    titles = [" ".join(filter(None, map(clean_text, row))) for row in skipped]
    if any(titles):
        notes.append(Note("skipped_above", titles=[title for title in titles if title]))
    labels = [clean_text(cell) for cell in header] + [""] * (body.shape[1] - len(header))
    blank = {
        place: (column.isna() | (column.astype("str").str.strip() == "") if is_text(column) else column.isna())
        for place, column in body.items()
    }
    filled = ~pd.DataFrame(blank).to_numpy()
    uses = filled.sum(axis=0)
    kept = [place for place, label in enumerate(labels) if label or uses[place] > uses.max() / 2]
    beside = [place for place in np.flatnonzero(uses) if place not in kept]
    if beside:
        notes.append(Note("skipped_beside", texts=[str(body.iat[filled[:, p].argmax(), p]) for p in beside]))
    names = distinct_names([(place, labels[place]) for place in kept], notes)
    body, filled = body.iloc[:, kept], filled[:, kept]
    is_data = filled.any(axis=1)
    first = np.flatnonzero(is_data)[:SAMPLE_ROWS]
    if headings := _further_headings(body.iloc[first]):
        notes.append(Note("skipped_headings", texts=[row_text(body.iloc[row]) for row in first[:headings]]))
        is_data[first[:headings]] = False
    labels = [labels[place] for place in kept]
    if all(is_text(column) for _, column in body.items()):
        for row in np.flatnonzero(body.iloc[:, -1].astype("str").str.strip() == labels[-1]):
            is_data[row] = [clean_text(str(cell)) for cell in body.iloc[row, 1:]] != labels[1:]
    rows = list(np.flatnonzero(is_data)[-SAMPLE_ROWS:])
    while len(rows) > 1 and _is_footer(body.iloc[rows], filled[rows[-1]]):
        notes.append(Note("skipped_below", text=str(body.iloc[rows[-1]].dropna().iloc[0])))
        is_data[rows.pop()] = False
    return (body if is_data.all() else body[is_data]).set_axis(names, axis=1)


def row_text(row: pd.Series) -> str:
    return ", ".join(clean_text(str(cell)) for cell in row.dropna())


def _further_headings(head: pd.DataFrame) -> int:
    """How many of the first rows hold questions or units: words, and nothing like what their columns hold below."""
    top = min(MOST_HEADINGS, len(head) // 3)
    for row in range(top):
        cells = {place: clean_text(str(cell)) for place, cell in enumerate(head.iloc[row]) if pd.notna(cell)}
        cells = {place: cell for place, cell in cells.items() if not is_missing(cell)}
        if any(NUMBER.fullmatch(cell) for cell in cells.values()):
            return row
        over_numbers = over_levels = 0
        for place, cell in cells.items():
            below = [fold(str(other)) for other in head.iloc[top:, place].dropna()]
            below = [other for other in below if not is_missing(other)]
            if fold(cell) in below:
                return row
            if sum(map(_is_figure, below)) > 0.8 * len(below):
                if _is_figure(cell):
                    return row
                over_numbers += 1
            elif 0 < len(set(below)) <= len(below) / 3:
                over_levels += 1
        if over_numbers + over_levels < (min(2, len(cells)) if over_numbers else 3):
            return row
    return top


def _is_figure(cell: str) -> bool:
    """A number, a date or a code: digits, with one word at most, which does not come first."""
    return bool(re.match(r"\W{0,3}\d", cell)) and len(re.findall(r"[^\W\d]{2,}", cell)) <= 1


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
    is_rule = bool(re.fullmatch(r"[\W_]{3,}", text))  # such as ----- or a code fence
    return filled.sum() == 1 < len(filled) and (under_numbers or is_rule or len(text.split()) > 2)
