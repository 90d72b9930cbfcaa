"""The reader of each kind of file."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.reading import delimited, labelled, parquet, r_files, workbook
from medgraph.reading.cells import clean_column, clean_text, is_text
from medgraph.reading.frames import is_wide, numeric_columns, with_clean_names
from medgraph.reading.labels import MOST_ORDINAL_LEVELS
from medgraph.reading.layout import SAMPLE_ROWS, row_text
from medgraph.reading.numbers import units_of
from medgraph.reading.summaries import summary_rows

TEXT = [suffix + packed for packed in ("", ".gz") for suffix in (".csv", ".tsv", ".tab", ".txt", ".dat")]
WORKBOOKS = [".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"]
# Each takes the file, any encoding that the user gave, and a list for its notes.
READERS: dict[str, Callable[[Path, str | None, list[Note]], pd.DataFrame]] = {
    **dict.fromkeys(TEXT, delimited.read),
    **dict.fromkeys([".sav", ".zsav"], labelled.read_spss),
    ".por": labelled.read_spss_portable,
    ".dta": labelled.read_stata,
    ".sas7bdat": labelled.read_sas,
    ".xpt": labelled.read_sas_transport,
    ".parquet": lambda path, encoding, notes: parquet.read(path),
    ".rds": r_files.read_rds,
}
# Files that can hold several tables. These take the table's name too.
COLLECTIONS: dict[str, Callable[[Path, str | None, str | None, list[Note]], pd.DataFrame]] = {
    **dict.fromkeys(WORKBOOKS, workbook.read),
    **dict.fromkeys([".rdata", ".rda"], r_files.read_rdata),
}


def read_file(
    path: str | os.PathLike[str], sheet: str | None, encoding: str | None = None
) -> tuple[pd.DataFrame, list[Note]]:
    """The table, and what was skipped or merged on the way."""
    file = Path(path).expanduser()
    suffix = "".join(file.suffixes[-2:] if file.suffix.lower() == ".gz" else [file.suffix]).lower()
    if not file.is_file():
        raise MedgraphError(f"There is no file '{path}'. Check the name and the folder.")
    if suffix not in READERS | COLLECTIONS:
        raise MedgraphError(f"medgraph cannot read '{file.name}'. It reads {quoted(READERS | COLLECTIONS, 30)} files.")
    if sheet is not None and suffix in READERS:
        raise MedgraphError(f"'{file.name}' holds one table, so leave sheet out.")
    _check_encoding(encoding)
    notes: list[Note] = []
    raw = with_clean_names(_raw_table(file, suffix, sheet, encoding, notes), notes).reset_index(drop=True)
    # pandas copies attrs with every column that it hands out, so the large ones go on last.
    described = {key: raw.attrs[key] for key in ("codes", "measures", "labels") if key in raw.attrs}
    raw.attrs = {"decimal": raw.attrs["decimal"]} if "decimal" in raw.attrs else {}

    frame, cell_notes = _cleaned(raw)
    if suffix in TEXT + WORKBOOKS and (summaries := summary_rows(frame)).any():
        notes.append(Note("skipped_summaries", texts=[row_text(row) for _, row in raw[summaries].iterrows()]))
        raw = raw[~summaries].reset_index(drop=True)
        frame, cell_notes = _cleaned(raw)
    for name in [note.facts["name"] for note in cell_notes if note.kind == "unit_dropped"]:
        if codes := _two_doses(raw[name], frame[name]):
            labels = frame[name].map({code: label for label, code in codes.items()})
            frame[name] = pd.Categorical(labels, list(codes), ordered=True)
            described["codes"] = described.get("codes", {}) | {name: codes}
            cell_notes = [note for note in cell_notes if note.facts["name"] != name]
    frame.attrs |= {"source": str(file.resolve()), "sheet": sheet, **described}
    if encoding is not None:
        frame.attrs["encoding"] = encoding
    return frame, notes + cell_notes


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except LookupError, TypeError:
        raise MedgraphError(f"encoding is {encoding!r}. Give a name such as 'utf-8', 'cp1252' or 'cp1250'.") from None


def _raw_table(file: Path, suffix: str, sheet: str | None, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    try:
        if suffix in READERS:
            raw = READERS[suffix](file, encoding, notes)
        else:
            raw = COLLECTIONS[suffix](file, sheet, encoding, notes)
    except MedgraphError as error:
        raise MedgraphError(f"{file.name}: {error}") from None
    except UnicodeDecodeError as error:
        raise MedgraphError(
            f"{file.name}: its text is not {encoding or error.encoding}. Name its encoding with encoding (--encoding), "
            "such as cp1252, or save it as UTF-8."
        ) from error
    except Exception as error:  # each library has its own classes for a damaged file
        raise MedgraphError(f"{file.name}: cannot be read as a {suffix} file ({str(error).strip()}).") from error
    if raw.empty:
        raise MedgraphError(f"{file.name}: the file has no rows of data.")
    return raw


def _cleaned(raw: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    notes: list[Note] = []
    is_array = is_wide(raw)  # its numbers need no cleaning, and must not be copied
    cleanable = raw.loc[:, ~numeric_columns(raw)] if is_array else raw
    columns = {name: clean_column(column, notes) for name, column in cleanable.items()}
    for name, column in columns.items():
        if is_text(column):
            cells = column.iloc[:SAMPLE_ROWS].dropna().unique()
            if len(cells) > MOST_ORDINAL_LEVELS and 1 < len(units := units_of(cells)) <= len(cells) / 3:
                notes.append(Note("mixed_units", name=name, units=units))
    frame = raw.assign(**columns) if is_array else pd.DataFrame(columns)
    frame.attrs = dict(raw.attrs)
    return frame, notes


def _two_doses(cells: pd.Series, numbers: pd.Series) -> dict[str, float]:
    """Two amounts, such as 5 mg and 10 mg, name two groups. So they keep their spelling, in the order of their size."""
    if numbers.nunique() != 2:
        return {}
    rows = numbers.dropna().drop_duplicates().sort_values().index
    codes = {clean_text(str(cells[row])): float(numbers[row]) for row in rows}
    return codes if any(letter.isalpha() for letter in "".join(codes)) else {}
