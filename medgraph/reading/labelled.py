"""Files that carry their own labels and missing codes: SPSS, Stata, SAS and R."""

import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.reading.cells import clean_text
from medgraph.reading.workbook import choose_table

MOST_ORDINAL_LEVELS = 7


def read_spss(path: Path) -> pd.DataFrame:
    import pyreadstat

    return _with_labels(*pyreadstat.read_sav(str(path)))


def read_stata(path: Path) -> pd.DataFrame:
    import pyreadstat

    return _with_labels(*pyreadstat.read_dta(str(path)))


def read_sas(path: Path) -> pd.DataFrame:
    """SAS keeps value labels in a catalogue: one with the file's name, or formats.sas7bcat, beside it."""
    import pyreadstat

    frame, meta = pyreadstat.read_sas7bdat(str(path))
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
            meta.variable_value_labels = {name: formats.get(form, {}) for name, form in meta.variable_to_label.items()}
            break
    return _with_labels(frame, meta)


def read_sas_transport(path: Path) -> pd.DataFrame:
    import pyreadstat

    return _with_labels(*pyreadstat.read_xport(str(path)))


def read_rds(path: Path) -> pd.DataFrame:
    content = _read_r(path)
    if not isinstance(content, pd.DataFrame):
        raise MedgraphError("it holds no data frame. In R, save as.data.frame(x).")
    return content


def read_rdata(path: Path, sheet: str | None) -> pd.DataFrame:
    frames = {str(name): item for name, item in _read_r(path).items() if isinstance(item, pd.DataFrame)}
    return frames[choose_table(list(frames), sheet)]


def _read_r(path: Path) -> Any:
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D").array,
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s").array,
        "haven_labelled": _from_haven,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is read as the data frame that it is
        return (rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda)(path, constructor_dict=classes)


def _from_haven(values: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that R's haven package read from SPSS or Stata, with its labels and missing codes."""
    column = pd.Series(values)
    column = column.mask(column.isin(np.asarray(attributes.get("na_values", ()))))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    labels = attributes.get("labels")
    names = (
        {} if labels is None else dict(zip(labels.values.tolist(), labels[labels.dims[0]].values.tolist(), strict=True))
    )
    return _labelled(column, names, "unknown").array


def _with_labels(frame: Any, meta: Any) -> pd.DataFrame:
    for name, labels in meta.variable_value_labels.items():
        frame[name] = _labelled(frame[name], labels, meta.variable_measure.get(name, "unknown"))
    return frame


def _labelled(column: pd.Series, labels: Mapping[Any, str], measure: str) -> pd.Series:
    """Labels in the order of their codes. A scale with only some points labelled stays a number."""
    codes = sorted(column.dropna().unique())
    if not codes or any(code not in labels for code in codes):
        return column
    words = [clean_text(labels[code]) for code in codes]
    uses = Counter(words)
    levels = [word if uses[word] == 1 else f"{word} ({code})" for code, word in zip(codes, words, strict=True)]
    if measure == "scale" and len(codes) > MOST_ORDINAL_LEVELS:
        return column
    # Where the file does not say, codes are ordinal by the same rule as bare whole numbers.
    by_codes = not isinstance(codes[0], str) and len(codes) <= MOST_ORDINAL_LEVELS
    ordered = measure == "ordinal" or (measure != "nominal" and by_codes)
    return pd.Series(pd.Categorical(column, codes, ordered=ordered).rename_categories(levels), column.index)
