"""Parquet files. A wide one is read a batch of columns at a time, straight into one array."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core import limits

COLUMNS_AT_ONCE = 2_000
LONGEST_FOOTER = 2**31 - 1  # pyarrow's own limit is passed by the description of half a million columns


def read(path: Path) -> pd.DataFrame:
    import pyarrow.parquet
    import pyarrow.types

    with pyarrow.parquet.ParquetFile(
        path, thrift_string_size_limit=LONGEST_FOOTER, thrift_container_size_limit=LONGEST_FOOTER
    ) as file:
        limits.check(file.metadata.num_columns, limits.COLUMNS, "columns", "Keep the columns that the analysis needs.")
        if file.metadata.num_columns > limits.WIDE:
            schema = file.schema_arrow
            kinds = schema.types
            commonest, size = Counter(kinds).most_common(1)[0]
            if size > limits.WIDE and (pyarrow.types.is_floating(commonest) or pyarrow.types.is_integer(commonest)):
                is_short = commonest.bit_width <= (32 if pyarrow.types.is_floating(commonest) else 16)
                in_array = {name: kind == commonest for name, kind in zip(schema.names, kinds, strict=True)}
                return _read_wide(file, in_array, np.float32 if is_short else np.float64)
    return pd.read_parquet(path)


def _read_wide(file: Any, in_array: dict[str, bool], dtype: type) -> pd.DataFrame:
    """pandas would hold the table several times over."""
    names = [name for name, is_in in in_array.items() if is_in]
    limits.check(file.metadata.num_rows * len(names), limits.ARRAY_VALUES, "values (rows x columns)", "Keep fewer.")
    values: Any = np.empty((len(names), file.metadata.num_rows), dtype)
    for start in range(0, len(names), COLUMNS_AT_ONCE):
        batch = file.read(names[start : start + COLUMNS_AT_ONCE], use_threads=False)
        for place, column in enumerate(batch.itercolumns(), start):
            values[place] = column.to_numpy()
    array = pd.DataFrame(values.T, columns=names, copy=False)
    others = file.read([name for name, is_in in in_array.items() if not is_in])
    sources = {True: array, False: others.replace_schema_metadata().to_pandas()}
    # Runs of columns are views, so the file's order costs no copy.
    runs, taken = [], {True: 0, False: 0}
    for is_in, run in groupby(in_array.values()):
        start, taken[is_in] = taken[is_in], taken[is_in] + len(list(run))
        runs.append(sources[is_in].iloc[:, start : taken[is_in]])
    frame = pd.concat(runs, axis=1)
    if "__index_level_0__" in in_array:  # the row labels that pandas saves
        del frame["__index_level_0__"]
    return frame
