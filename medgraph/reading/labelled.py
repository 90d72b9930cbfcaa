"""Files that carry their own labels and missing codes: SPSS, Stata and SAS."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.cells import is_text
from medgraph.reading.decoding import detected_encoding
from medgraph.reading.labels import with_labels

# By display format, the seconds in one unit of a date and the day that it counts from. A time of day has no such day.
Calendar = Mapping[str, tuple[float, str | None]]
SPSS: Calendar = {r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR": (1, "1582-10-14"), r"[DM]?TIME": (1, None)}
SAS: Calendar = {
    r"DATE|WEEKDATE|WORDDATE|MONYY|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(B|E|IS)8601DA": (86400, "1960-01-01"),
    r"DATETIME|DATEAMPM|MDYAMPM|DTDATE|(B|E|IS)8601D[NT]": (1, "1960-01-01"),
    r"TIME|TIMEAMPM|HHMM|TOD|(B|E|IS)8601TM": (1, None),
}
STATA: Calendar = {r"%-?t?d.*": (86400, "1960-01-01"), r"%-?t[cC].*": (0.001, "1960-01-01")}


def read_spss(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    return _table(*_read("read_sav", path, encoding), SPSS, notes)


def read_spss_portable(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """The format has its own table of characters."""
    return _table(*_read("read_por", path, None), SPSS, notes)


def read_stata(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    return _table(*_read("read_dta", path, encoding), STATA, notes)


def read_sas(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """SAS keeps value labels in a catalogue: one with the file's name, or formats.sas7bcat, beside it."""
    import pyreadstat

    frame, meta = _read("read_sas7bdat", path, encoding)
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue), encoding=_for_iconv(encoding))[1].value_labels
            meta.variable_value_labels = {name: formats.get(form, {}) for name, form in meta.variable_to_label.items()}
            break
    return _table(frame, meta, SAS, notes)


def read_sas_transport(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    # pyreadstat would read a second table's bytes as more rows of the first.
    if len(re.findall(rb"HEADER RECORD\*{7}MEMB(?:ER|V8) +HEADER RECORD", path.read_bytes())) > 1:
        raise MedgraphError("it holds several tables. In SAS, export the one to analyse to a file of its own.")
    # The format states no encoding. Latin-1 hands over the bytes of its text, apart from those of its numbers.
    frame, meta = _read("read_xport", path, encoding or "latin-1")
    cells = [cell for _, column in frame.items() if is_text(column) for cell in column.dropna().unique()]
    if encoding is None and not (text := " ".join(cells)).isascii():
        encoding = detected_encoding(text.encode("latin-1"))
        for name in [name for name, column in frame.items() if is_text(column)]:
            frame[name] = frame[name].str.encode("latin-1").str.decode(encoding)
    return _table(frame, meta, SAS, notes)


def _for_iconv(encoding: str | None) -> str | None:
    return encoding and codecs.lookup(encoding).name.upper().replace("_", "-").replace("ISO8859", "ISO-8859")


def _read(reader: str, path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    options = {} if encoding is None else {"encoding": _for_iconv(encoding)}
    # Its own conversion refuses the whole file for one date that is out of range.
    return getattr(pyreadstat, reader)(str(path), disable_datetime_conversion=True, **options)


def _table(frame: pd.DataFrame, meta: Any, calendar: Calendar, notes: list[Note]) -> pd.DataFrame:
    for name, display in meta.original_variable_types.items():
        for pattern, (seconds, origin) in calendar.items():
            if re.fullmatch(rf"(?:{pattern})[\d.]*", display or "") and not is_text(frame[name]):
                frame[name] = as_times(frame[name] * seconds, origin)
    for name in meta.variable_value_labels:
        if frame[name].dtype == object and meta.readstat_variable_types[name] != "string":
            frame[name] = pd.to_numeric(frame[name])  # Stata's integers come as objects if one is missing
    return with_labels(frame, meta.variable_value_labels, meta.variable_measure, meta.column_names_to_labels, notes)


def as_times(seconds: pd.Series, origin: str | None) -> pd.Series:
    """Seconds since a day as dates, or with no day as durations. Those beyond any calendar are missing."""
    seconds = seconds.astype(float)
    elapsed = seconds.where(seconds.abs() < 2e11).round().to_numpy().astype("timedelta64[s]")
    return pd.Series(elapsed if origin is None else np.datetime64(origin, "s") + elapsed, seconds.index)
