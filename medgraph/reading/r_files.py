"""R's data frames. Each column is converted alone, so that nothing else in the file can stand in the way."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.frames import distinct_names
from medgraph.reading.labelled import as_times
from medgraph.reading.labels import with_labels
from medgraph.reading.workbook import choose_table


def read_rds(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    content, convert = _parsed(path, encoding)
    if not _is_frame(content, convert):
        raise MedgraphError("it holds no data frame. In R, save as.data.frame(x).")
    return _frame(content, convert, notes)


def read_rdata(path: Path, sheet: str | None, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    content, convert = _parsed(path, encoding)
    frames = {name: item for name, item in _pairs(content, convert) if _is_frame(item, convert)}
    return _frame(frames[choose_table(list(frames), sheet)], convert, notes)


def _parsed(path: Path, encoding: str | None) -> tuple[Any, Any]:
    """The file's tree of R objects, and a function that turns one of them into plain values."""
    import rdata

    try:
        parsed = rdata.parser.parse_file(path)
    except Exception as error:  # rdata has no class of its own for what it cannot parse
        raise MedgraphError(
            "it is damaged, or holds something that only R can read, such as a fitted model. In R, save the data "
            'frame alone, with saveRDS(x, "data.rds").'
        ) from error
    default = encoding or parsed.extra.encoding or "utf-8"
    converter = rdata.conversion.SimpleConverter({}, default_encoding=default)

    def convert(item: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Missing constructor")  # classes are dealt with here
            return converter.convert(item)

    return parsed.object, convert


def _pairs(node: Any, convert: Any) -> Iterator[tuple[str, Any]]:
    """The named items of a pairlist, which holds a workspace's objects or an object's attributes."""
    while node is not None and node.info.type.name == "LIST":
        yield str(convert(node.tag)), node.value[0]
        node = node.value[1]


def _attributes(item: Any, convert: Any, *wanted: str) -> dict[str, Any]:
    return {name: value for name, value in _pairs(item.attributes, convert) if name in wanted}


def _is_frame(item: Any, convert: Any) -> bool:
    classes = _attributes(item, convert, "class")
    return item.info.type.name == "VEC" and bool(classes) and "data.frame" in convert(classes["class"])


def _frame(item: Any, convert: Any, notes: list[Note]) -> pd.DataFrame:
    names = distinct_names(enumerate(convert(_attributes(item, convert, "names")["names"])), notes)
    columns, labels, titles = {}, {}, {}
    for name, vector in zip(names, item.value, strict=True):
        if vector.info.type.name not in ("LGL", "INT", "REAL", "STR"):
            continue
        found = _attributes(vector, convert, "class", "dim", "levels", "label", "labels", "na_values", "na_range")
        attributes = {key: convert(value) for key, value in found.items()}
        if np.prod(attributes.get("dim", [1])[1:]) != 1:
            continue
        values = [convert(cell) for cell in vector.value] if vector.info.type.name == "STR" else vector.value
        columns[name] = _column(values, attributes)
        if "label" in attributes:
            titles[name] = " ".join(map(str, attributes["label"]))
        if "labels" in found and (words := _attributes(found["labels"], convert, "names")):
            codes = np.asarray(attributes["labels"]).tolist()
            labels[name] = dict(zip(codes, convert(words["names"]).tolist(), strict=True))
    if len(columns) < len(names):
        notes.append(Note("skipped_columns", names=[name for name in names if name not in columns]))
    return with_labels(pd.DataFrame(columns), labels, {}, titles, notes)


def _column(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
    classes = set(attributes.get("class", ()))
    if "integer64" in classes:  # whole numbers kept in the bits of doubles, with the least for NA
        whole = np.asarray(values, np.float64).view(np.int64)
        values = np.ma.masked_equal(whole, np.iinfo(np.int64).min)
    if isinstance(values, list):
        column = pd.Series(values, dtype=object)
    else:
        column = pd.Series(np.ma.getdata(values).astype(values.dtype.newbyteorder("=")))
        column = column.astype("boolean") if column.dtype == bool else column
        column = column.mask(np.ma.getmaskarray(values))
    if "factor" in classes:
        levels = attributes["levels"].tolist()
        named = list(dict.fromkeys(level for level in levels if level is not None))  # addNA makes NA a level
        return column.map(dict(enumerate(levels, 1))).astype(pd.CategoricalDtype(named, "ordered" in classes))
    if classes & {"Date", "POSIXct"}:
        return as_times(column.astype(float) * (86400 if "Date" in classes else 1), "1970-01-01")
    # haven keeps the missing codes of a column that it read from SPSS.
    if "na_values" in attributes:
        column = column.mask(column.isin(np.asarray(attributes["na_values"])))
    return column.mask(column.between(*attributes["na_range"])) if "na_range" in attributes else column
