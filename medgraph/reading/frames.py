"""A frame from any source, checked and with clean names."""

import pandas as pd

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.reading.cells import check_distinct, clean_text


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
