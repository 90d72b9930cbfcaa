"""A first look at a file: how medgraph would take each column."""

from typing import Any

import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.reading import with_clean_names
from medgraph.study.roles import ColumnNames, resolve_column_settings
from medgraph.study.suitability import is_identifier
from medgraph.study.variables import UnusableColumn, is_absent, is_constant


def inspect_data(data: object, **settings: Any) -> pd.DataFrame:
    """Each column's type, levels and missing count, and why it would be set aside or refused.

    Takes `types`, `levels` and `missing_codes`.
    """
    frame = with_clean_names(data)
    given = resolve_column_settings(ColumnNames(frame.columns), settings)
    rows = []
    for name in frame.columns:
        try:
            variable, column = given.encode(frame[name])
        except MedgraphError as error:
            remark = f"set aside: {error.reason}" if isinstance(error, UnusableColumn) else f"refused: {error}"
            rows.append((name, "", "", int(frame[name].isna().sum()), remark))
            continue
        absent = is_absent(column)
        present = column[~absent]
        values = variable.description().removeprefix(variable.type).strip()[1:-1]
        if not variable.levels and len(present):
            values = f"{present.min():.4g} to {present.max():.4g}"
        reasons = {
            "has no values": absent.all(),
            "is constant": is_constant(column),
            "is an identifier": name not in given.types and is_identifier(name, column),
            "is mostly missing": absent.mean() > 0.5,
        }
        remark = next((f"set aside: {reason}" for reason, holds in reasons.items() if holds), "")
        rows.append((name, variable.type, values, int(absent.sum()), remark))
    return pd.DataFrame(rows, columns=["column", "type", "values", "missing", "remark"])
