"""The reader of each kind of file."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.reading import delimited, labelled, workbook
from medgraph.reading.cells import clean_column
from medgraph.reading.frames import with_clean_names

READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], delimited.read),
    **dict.fromkeys([".sav", ".zsav"], labelled.read_spss),
    ".dta": labelled.read_stata,
    ".sas7bdat": labelled.read_sas,
    ".xpt": labelled.read_sas_transport,
    ".parquet": pd.read_parquet,
    ".rds": labelled.read_rds,
}
# Files that can hold several tables.
COLLECTIONS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], workbook.read),
    **dict.fromkeys([".rdata", ".rda"], labelled.read_rdata),
}


def read_file(path: str | os.PathLike[str], sheet: str | None) -> tuple[pd.DataFrame, list[Note]]:
    """The table, and what was skipped or merged on the way."""
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if not file.is_file():
        raise MedgraphError(f"There is no file '{path}'. Check the name and the folder.")
    if suffix not in READERS | COLLECTIONS:
        raise MedgraphError(f"medgraph cannot read '{file.name}'. It reads {quoted(READERS | COLLECTIONS, 30)} files.")
    if sheet is not None and suffix in READERS:
        raise MedgraphError(f"'{file.name}' holds one table, so leave sheet out.")
    try:
        raw = READERS[suffix](file) if suffix in READERS else COLLECTIONS[suffix](file, sheet)
    except MedgraphError as error:
        raise MedgraphError(f"{file.name}: {error}") from None
    except Exception as error:  # each library has its own classes for a damaged file
        raise MedgraphError(f"{file.name}: cannot be read as a {suffix} file ({str(error).strip()}).") from error
    if raw.empty:
        raise MedgraphError(f"{file.name}: the file has no rows of data.")
    raw = with_clean_names(raw)
    notes = list(raw.attrs.get("notes", ()))
    frame = pd.DataFrame({name: clean_column(raw[name], notes) for name in raw.columns}).reset_index(drop=True)
    frame.attrs = {"source": str(file.resolve()), "sheet": sheet}
    return frame, notes
