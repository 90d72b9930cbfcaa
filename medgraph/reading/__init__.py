"""A file becomes a DataFrame."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, quoted
from medgraph.reading import delimited, labelled, workbook
from medgraph.reading.cells import check_distinct, clean_column, clean_text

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


def read_data(path: str | os.PathLike[str], *, sheet: str | None = None) -> pd.DataFrame:
    """Read a CSV, Excel, SPSS, Stata, SAS, Parquet or R file, keeping labels, level order and missing codes.

    `sheet` names the worksheet, or the data frame of an R workspace, where the file holds several.
    What was skipped or merged on the way is listed in the frame's `attrs["notes"]`.
    """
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
    frame.attrs = {"source": str(file.resolve()), "sheet": sheet, "notes": notes}
    return frame


def with_clean_names(data: object) -> pd.DataFrame:
    """A pandas or polars frame as a pandas one, within the limits and with distinct text names."""
    if not isinstance(data, pd.DataFrame):
        if not hasattr(data, "to_pandas"):
            raise MedgraphError(
                f"data must be a pandas or polars DataFrame, not {type(data).__name__}. Read a file with read_data."
            )
        data = data.to_pandas()
    assert isinstance(data, pd.DataFrame)
    limits.check(len(data), limits.ROWS, "rows", "Give a table of counts, or a sample.")
    limits.check(data.shape[1], limits.COLUMNS, "columns", "Keep the columns that the analysis needs.")
    given = data.columns.tolist()
    names = [clean_text(str(name)) for name in given]
    check_distinct(names)
    return data if names == given else data.set_axis(names, axis=1)
