"""A frame's columns as variables, under what the user and the file declare, with the questions that each draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Floats
from medgraph.core.errors import StrayWords
from medgraph.core.notes import Note
from medgraph.core.phrases import listed
from medgraph.reading.frames import with_clean_names
from medgraph.reading.labels import MOST_ORDINAL_LEVELS
from medgraph.study.categories import ask_about_categories
from medgraph.study.far_values import far_values, lost_thousands
from medgraph.study.questions import answer
from medgraph.study.roles import ONLY, ColumnSettings
from medgraph.study.variables import Variable, encode, level_key


class FileLabels(NamedTuple):
    """What `read_data` found in the file, by column."""

    codes: Mapping[str, Mapping[Any, float]]  # the number behind each label
    measures: Mapping[str, str]  # nominal, ordinal or scale
    labels: Mapping[str, str]  # the name to show


class Column(NamedTuple):
    """If there are questions, the values are those under the likeliest answers, so that other checks can go on."""

    variable: Variable
    values: NDArray[Any]
    questions: tuple[str, ...] = ()

    def as_floats(self) -> Floats:
        return self.values if self.values.dtype.kind == "f" else np.where(self.values < 0, np.nan, self.values)


def opened(data: object) -> tuple[pd.DataFrame, FileLabels, list[Note]]:
    """The frame, apart from what `read_data` left on it, which pandas would copy for every column that is taken."""
    notes: list[Note] = []
    frame = with_clean_names(data, notes)
    attrs = frame.attrs
    frame = frame.copy(deep=False)
    frame.attrs = {}
    notes += [Note("from_reading", text=text) for text in attrs.get("notes", ())]
    return frame, FileLabels(attrs.get("codes", {}), attrs.get("measures", {}), attrs.get("labels", {})), notes


@dataclass(frozen=True)
class ColumnReader:
    settings: ColumnSettings
    file: FileLabels

    def read(self, cells: pd.Series, counts: Floats, *, kind: str | None = None, is_arm: bool = False) -> Column:
        """`kind` is a type that the column's role sets, in place of any that is declared."""
        name = str(cells.name)
        declared = kind or self.settings.types.get(name)
        missing = list(self.settings.missing_codes_of(name))
        questions = []
        try:
            column = self._encoded(cells, declared, missing)
        except StrayWords as error:
            questions.append(str(error))
            missing += error.words
            column = self._encoded(cells, declared, missing)
        # Any number can label a category, but a stray code must not become an arm.
        as_labels = name in self.settings.levels or (declared == "nominal" and not is_arm)
        if not as_labels and not self.settings.vouches_for(name):
            numbers = _numbers(column)
            if numbers is not None and (examples := lost_thousands(numbers)):
                questions.append(_thousands_question(name, *examples, missing))
            elif numbers is not None and (far := far_values(numbers, counts)):
                questions.append(_far_question(name, far, numbers, missing))
                column = self._encoded(cells, declared, [*missing, *far])
        levels = column.variable.levels
        if declared == "binary" and len(levels) > 2:
            questions.append(
                f"Column '{name}' must have two values to be {declared}, but has {listed(map(repr, levels), 8)}. "
                f'Recode it, or declare those that mean no answer with missing_codes (--missing-codes "{name}=VALUE").'
            )
        return column._replace(questions=tuple(questions))

    def category_question(self, column: Column, counts: Floats, responses: Sequence[Floats] = ()) -> str | None:
        name = column.variable.name
        if column.variable.type != "continuous" or name in self.settings.types or name in self.file.measures:
            return None
        return ask_about_categories(name, column.values, counts, responses)

    def _encoded(self, cells: pd.Series, declared: str | None, missing: list[Any]) -> Column:
        name = str(cells.name)
        order, measure = self.settings.levels.get(name), self.file.measures.get(name)
        codes = self._codes(cells)
        if codes:
            keys = set(map(level_key, missing))
            missing = [*missing, *(label for label, code in codes.items() if level_key(code) in keys)]
            if declared is None and order is None and _is_scale(codes, measure):
                declared = "continuous"
            if declared in ("continuous", "count"):
                keys = set(map(level_key, missing))
                numbers = [np.nan if level_key(label) in keys else code for label, code in codes.items()]
                cells = pd.Series(np.array([*numbers, np.nan], float)[cells.cat.codes], name=name)
            elif declared == "ordinal" or measure == "ordinal":
                cells = cells.cat.as_ordered()
        variable, values = encode(cells, declared, order, missing)
        if declared is not None or order is not None or measure not in ("nominal", "ordinal"):
            return Column(variable, values)
        if variable.type == "continuous" and cells.nunique() <= min(limits.LEVELS, max(10, len(cells) / 2)):
            return Column(*encode(cells, measure, None, missing))
        return Column(replace(variable, type=measure) if variable.type == "ordinal" else variable, values)

    def _codes(self, cells: pd.Series) -> dict[Any, float]:
        """The code of each category in turn, unless the column has been changed since it was read."""
        codes = self.file.codes.get(str(cells.name))
        if not codes or not isinstance(cells.dtype, pd.CategoricalDtype):
            return {}
        labels = cells.dtype.categories
        is_whole = all(label in codes and not isinstance(codes[label], str) for label in labels)
        return {label: codes[label] for label in labels} if is_whole else {}


def _is_scale(codes: Mapping[Any, float], measure: str | None) -> bool:
    """A long run of labelled codes is a scale if the file says so, or if most labels state their own number."""
    if len(codes) <= MOST_ORDINAL_LEVELS or measure in ("nominal", "ordinal"):
        return False
    stated = sum(level_key(label) == level_key(code) for label, code in codes.items())
    return measure == "scale" or stated > len(codes) / 2


def _numbers(column: Column) -> Floats | None:
    levels = column.variable.levels
    if not levels:
        return column.values if column.values.dtype.kind == "f" else None
    if len(levels) < 3 or any(isinstance(level, str) for level in levels):
        return None
    return np.array([*levels, np.nan], float)[column.values]


def _far_question(name: str, far: list[float], numbers: Floats, declared: list[Any]) -> str:
    rest = numbers[~np.isin(numbers, far)]
    shown = [int(value) if value == round(value) else value for value in far]
    return (
        f"Column '{name}' holds {listed(shown)}, far outside its other values ({np.nanmin(rest):g} to "
        f"{np.nanmax(rest):g}). Correct any slip. If that marks a missing value, say so with "
        f"{answer('missing_codes', name, [*declared, *shown])}. "
        f"If it is real, say {_vouching(name, declared)}."
    )


def _thousands_question(name: str, whole: float, fraction: float, declared: list[Any]) -> str:
    return (
        f"Column '{name}' holds whole numbers such as {whole:g} beside {fraction:.3f}, so its points seem to mark "
        f"thousands. Save it with no thousands mark. If they are decimal points, say {_vouching(name, declared)}."
    )


def _vouching(name: str, declared: list[Any]) -> str:
    # A column's own list replaces the list for all columns, so the answer repeats what was declared.
    return answer("missing_codes", name, [*declared, ONLY] if declared else [])
