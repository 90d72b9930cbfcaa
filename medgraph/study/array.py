"""An array: so many numeric candidates that they stay in the user's frame, and only a shortlist joins the study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Flags, Ints
from medgraph.core.progress import counting
from medgraph.reading.frames import numeric_columns
from medgraph.reading.numbers import NUMBER
from medgraph.study.names import may_name_units
from medgraph.study.roles import ColumnSettings, Roles
from medgraph.study.variables import without_unit

VALUES_AT_ONCE = 200_000  # so that each pass over a chunk stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Array:
    frame: pd.DataFrame
    places: Ints  # of its columns in the frame
    settings: ColumnSettings

    @classmethod
    def of(cls, frame: pd.DataFrame, roles: Roles, by_pattern: set[str]) -> Array | None:
        """The numeric candidates that only a pattern brought in, if they are many."""
        if len(by_pattern) <= limits.WIDE:
            return None
        # The pre-screen takes a column as one number, with no exposure.
        apart = ("nominal",) if roles.offset is None else ("nominal", "count")
        ordinary = {*roles.auxiliary, *roles.levels, *(name for name, kind in roles.types.items() if kind in apart)}
        ordinary.update(*roles.order)
        names = frame.columns.tolist()
        is_free = [name in by_pattern and name not in ordinary and not may_name_units(name) for name in names]
        places = np.flatnonzero(numeric_columns(frame) & is_free)
        return cls(frame, places, roles) if len(places) > limits.WIDE else None

    @cached_property
    def names(self) -> pd.Index:
        return self.frame.columns[self.places]

    def chunks(self, rows: Ints) -> Iterator[NDArray[Any]]:
        """Copies of a few columns at a time, as columns x these rows, with NaN for a declared missing code."""
        step, coded = max(1, VALUES_AT_ONCE // len(rows)), self._columns_by_codes()
        for start in counting(range(0, len(self.places), step)):
            part = self.frame.iloc[:, self.places[start : start + step]]
            if all(isinstance(dtype, np.dtype) for dtype in set(part.dtypes.to_numpy())):
                values = part.to_numpy()
            else:
                values = part.to_numpy(np.float64, na_value=np.nan)
            values = values.T.take(rows, axis=1).astype(np.result_type(values.dtype, np.float32), copy=False)
            for codes, has_them in coded.items():
                is_code = np.isin(values, np.array(codes, values.dtype))
                values[is_code & has_them[start : start + step, None]] = np.nan
            yield values

    def _columns_by_codes(self) -> dict[tuple[float, ...], Flags]:
        declared = self.settings.missing_codes
        if not declared:
            return {}
        lists = [tuple(declared.get(name, declared.get("*", ()))) for name in self.names.tolist()]
        kinds, distinct = pd.factorize(pd.Series(lists, dtype=object))
        found: dict[tuple[float, ...], Flags] = {}
        for kind, codes in enumerate(distinct):
            texts = (str(without_unit(code)) for code in codes)
            if numbers := tuple(float(text) for text in texts if NUMBER.fullmatch(text) and "," not in text):
                found[numbers] = found.get(numbers, False) | (kinds == kind)
        return found

    def narrowed(self, roles: Roles, shortlist: Sequence[int] | Ints) -> tuple[pd.DataFrame, Roles]:
        """The frame and the roles with only these of the array's columns."""
        is_kept = np.ones(self.frame.shape[1], bool)
        is_kept[np.delete(self.places, shortlist)] = False
        frame = self.frame.iloc[:, np.flatnonzero(is_kept)]
        kept = {"*", *frame.columns.tolist()}

        def among(settings: Mapping[str, Any]) -> dict[str, Any]:
            return {name: setting for name, setting in settings.items() if name in kept}

        candidates = tuple(filter(kept.__contains__, roles.candidates))
        return frame, replace(
            roles, candidates=candidates, types=among(roles.types), missing_codes=among(roles.missing_codes)
        )
