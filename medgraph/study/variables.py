"""One column becomes a typed variable and its array."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, UnusableColumn, nearest, quoted
from medgraph.core.notes import Note
from medgraph.reading.cells import clean_column, clean_text, fold, is_missing, is_text
from medgraph.reading.labels import MOST_ORDINAL_LEVELS
from medgraph.reading.numbers import NUMBER, as_numbers
from medgraph.study.text_kinds import FEW_LEVELS, check_words

ABSENT = -1  # the code of a missing level; a missing number is NaN
CENSORED = "censored"  # medgraph's own level of a status, where it has none or several that mean so
# These only sort the levels of text. `meanings.py` chooses the control and the event.
_REFERENCE = re.compile(
    r"\b(control|ctrl|ctl|placebo|pbo|sham|usual|tau|standard|soc|wait(ing)?[ -]?list|untreated|unexposed|"
    r"no|not|non|none|false|absent|negative|censored|alive)\b|^(n|non-?\w+)$"
)
_EVENT = re.compile(r"^(y|yes|true|present|positive|event|dead|death|died|deceased)$")


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    levels: tuple[Any, ...] = ()  # the reference first; for binary and survival variables the event second
    exposure: str | None = None  # the column of follow-up times, or of a count's exposure
    filler: float | None = None  # in such a column, the value that stands where it is unknown
    repeats: str | None = None  # with visits, the column that this is one measurement of
    visit: int | None = None  # and its place among the study's visits
    interval: tuple[float, float] = (0.0, np.inf)  # the part of follow-up that a survival variable covers

    @property
    def column(self) -> str:
        return self.repeats or self.name

    @property
    def event(self) -> Any:
        """Of a binary or survival variable."""
        return self.levels[:2][-1]

    @property
    def competing(self) -> tuple[Any, ...]:
        """The causes that compete with a survival outcome's event."""
        return self.levels[2:] if self.type == "survival" else ()

    def code_of(self, value: object, argument: str) -> int:
        keys = [level_key(level) for level in self.levels]
        key = _key_among(value, self.levels)
        if key not in keys:
            raise MedgraphError(f"{argument} is {value!r}, not a level of '{self.name}'. {nearest(value, self.levels)}")
        return keys.index(key)


def level_key(value: object) -> str:
    """The same for 1, 1.0 and "1", and for "Yes" and "yes"."""
    text = fold(str(value))
    try:
        return repr(float(text))
    except ValueError:
        return text


def without_unit(value: object) -> object:
    """A user may name a value as the file writes it, such as "5 mg", though its column was read as numbers."""
    found = as_numbers(pd.Series([clean_text(value)], dtype="str")) if isinstance(value, str) else None
    return value if found is None else float(found[0][0])


def _key_among(value: object, levels: Sequence[Any]) -> str:
    return level_key(value if any(isinstance(level, str) for level in levels) else without_unit(value))


def grouped(column: pd.Series) -> tuple[NDArray[Any], list[Any]]:
    """Each row's place among the column's values, in order of appearance. Lists and the like count as empty."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, ValueError, NotImplementedError:
        return np.full(len(column), ABSENT), []
    return codes, distinct.tolist()


def _holds_collections(column: pd.Series) -> bool:
    if column.dtype != object or not pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        return False
    return any(isinstance(cell, list | tuple | set | dict | np.ndarray) for cell in column)


def encode(
    column: pd.Series, declared: str | None, order: Sequence[Any] | None, missing_codes: Sequence[Any] | None
) -> tuple[Variable, NDArray[Any]]:
    """The variable, with int16 codes if it has levels and floats if not."""
    name, dtype = str(column.name), column.dtype
    are_levels = declared in ("nominal", "binary", "survival") or order is not None
    if isinstance(dtype, pd.CategoricalDtype):
        if not are_levels and not dtype.ordered and len(dtype.categories) > FEW_LEVELS:
            sizes = _without_codes(column, missing_codes).value_counts(sort=False)
            sizes = sizes[sizes > 0]
            labels = [clean_text(str(label)) for label in sizes.index]
            if len(labels) > FEW_LEVELS:
                check_words(name, labels, sizes.to_numpy())
        return _encode_levels(name, column.cat.codes.to_numpy(), list(dtype.categories), declared, order, missing_codes,
                              ordered=bool(dtype.ordered))  # fmt: skip
    if pd.api.types.is_bool_dtype(dtype):
        codes = column.to_numpy(float, na_value=ABSENT).astype(np.int16)
        return _encode_levels(name, codes, [False, True], declared, order, missing_codes, ordered=True)
    if is_text(column) and not _holds_collections(column):
        column = clean_column(_without_codes(column, missing_codes), [])
        if not is_text(column):
            return encode(column, declared, order, missing_codes)
        codes, words = pd.factorize(column, sort=True)
        if not are_levels:
            check_words(name, list(words), np.bincount(codes[codes >= 0]))
        ranked = sorted(range(len(words)), key=lambda place: _rank(words[place]))
        codes = np.append(np.argsort(ranked), ABSENT)[codes]
        return _encode_levels(name, codes, [words[place] for place in ranked], declared, order, None, ordered=False)
    if not pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_complex_dtype(dtype):
        raise UnusableColumn(
            name,
            "holds dates or other values that are not numbers or levels",
            "Make it a number.",
            Note("not_numbers_or_levels"),
        )
    return _encode_numbers(name, column, declared, order, missing_codes)


def numbers_of(column: pd.Series, role: str) -> NDArray[np.float64]:
    """A column that can only be a number, such as a count."""
    try:
        return encode(column, "continuous", None, ())[1]
    except UnusableColumn as error:
        raise MedgraphError(f"{role} must be a number, but column '{column.name}' {error.problem}.") from None


def _without_codes(column: pd.Series, missing_codes: Sequence[Any] | None) -> pd.Series:
    if not missing_codes:
        return column
    keys = set(map(level_key, missing_codes))
    return column.mask(column.isin([cell for cell in column.dropna().unique() if level_key(cell) in keys]))


def _rank(word: str) -> tuple[int, str]:
    text = fold(word)
    return 0 if _REFERENCE.search(text) else 2 if _EVENT.search(text) else 1, text


def _encode_numbers(
    name: str, column: pd.Series, declared: str | None, order: Sequence[Any] | None, missing_codes: Sequence[Any] | None
) -> tuple[Variable, NDArray[Any]]:
    values = column.to_numpy(np.float64, na_value=np.nan)
    if missing_codes:
        codes_as_text = [str(without_unit(code)) for code in missing_codes]
        numbers = [float(code) for code in codes_as_text if NUMBER.fullmatch(code) and "," not in code]
        values = np.where(np.isin(values, numbers), np.nan, values)
    distinct = np.unique(values)
    distinct = distinct[~np.isnan(distinct)]
    if np.isinf(distinct).any():
        raise MedgraphError(f"Column '{name}' holds an infinite value. Correct it, or leave the cell empty.")
    whole = bool(np.all(distinct == np.round(distinct)))
    if declared == "count" and not (whole and np.all(distinct >= 0)):
        raise MedgraphError(f"Column '{name}' is declared a count, but holds negative or fractional numbers.")
    has_levels = len(distinct) <= 2 or (whole and len(distinct) <= MOST_ORDINAL_LEVELS) or order is not None
    if declared in ("count", "continuous") or (declared is None and not has_levels):
        return Variable(name, declared or "continuous"), values
    limits.check(len(distinct), limits.LEVELS, f"levels in column '{name}'", "Group them, or treat it as continuous.")
    if whole and len(distinct) and distinct[-1] - distinct[0] == len(distinct) - 1:
        codes = np.fmax(values - distinct[0], ABSENT).astype(np.int16)
    else:
        codes = np.where(np.isnan(values), ABSENT, np.searchsorted(distinct, values)).astype(np.int16)
    levels = [int(value) if whole else float(value) for value in distinct]
    return _encode_levels(name, codes, levels, declared, order, None, ordered=True)


def _encode_levels(
    name: str,
    codes: NDArray[Any],
    levels: list[Any],
    declared: str | None,
    order: Sequence[Any] | None,
    missing_codes: Sequence[Any] | None,
    *,
    ordered: bool,
) -> tuple[Variable, NDArray[Any]]:
    levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
    levels = [level if isinstance(level, int | float) else clean_text(str(level)) for level in levels]
    if declared in ("continuous", "count"):
        column = clean_column(pd.Series(np.array([*levels, None], dtype=object)[codes], name=name), [])
        if not pd.api.types.is_numeric_dtype(column):
            raise UnusableColumn(
                name,
                f"holds words such as {quoted(levels, 3)}",
                f"It cannot be {declared}.",
                Note("holds_words", words=levels),
            )
        return _encode_numbers(name, column, declared, None, missing_codes)
    absent = set(map(level_key, missing_codes or ()))
    used = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
    kept = [
        place
        for place, level in enumerate(levels)
        if used[place]
        and not (isinstance(level, str) and is_missing(level))
        and not (absent and level_key(level) in absent)
    ]
    is_ordered = ordered or order is not None
    many = len(kept) > limits.LEVELS or (declared is None and not is_ordered and len(kept) > max(10, len(codes) / 2))
    if many:
        raise UnusableColumn(
            name,
            f"is free text or an identifier, with {len(kept):,} different values",
            "Group them.",
            Note("free_text", n_values=len(kept)),
        )
    if order is not None:
        wanted = [_key_among(level, levels) for level in order]
        unlisted = [levels[place] for place in kept if level_key(levels[place]) not in wanted]
        if unlisted:
            raise MedgraphError(
                f"The levels given for '{name}' leave out {quoted(unlisted)}. List every level in order."
            )
        kept.sort(key=lambda place: wanted.index(level_key(levels[place])))
    if declared == "ordinal" and not is_ordered and len(kept) > 2:
        raise MedgraphError(
            f"Column '{name}' is text, so give its order with levels (--levels \"{name}=low,mid,high\")."
        )
    kind = declared or ("ordinal" if is_ordered else "nominal")
    variable = Variable(name, "binary" if len(kept) <= 2 and kind != "survival" else kind, tuple(levels))
    return with_levels(variable, codes, kept)


def with_levels(variable: Variable, codes: NDArray[Any], kept: Iterable[int]) -> tuple[Variable, NDArray[Any]]:
    """The variable with these of its levels, in this order. The others become missing."""
    kept = list(kept)
    if kept == list(range(len(variable.levels))):
        return variable, codes.astype(np.int16, copy=False)
    recoded = np.full(len(variable.levels) + 1, ABSENT, np.int16)
    recoded[kept] = np.arange(len(kept))
    return replace(variable, levels=tuple(variable.levels[place] for place in kept)), recoded[codes]


def is_absent(column: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isnan(column) if column.dtype.kind == "f" else column == ABSENT


def is_constant(column: NDArray[Any]) -> bool:
    present = column[~is_absent(column)]
    return len(present) == 0 or bool(present.min() == present.max())
