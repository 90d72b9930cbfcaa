"""Whose each row of long data is, and at which visit."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medgraph.core.arrays import Ints
from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.phrases import counted
from medgraph.reading.cells import clean_column, fold
from medgraph.study.roles import Roles
from medgraph.study.sampling_design import read_groups
from medgraph.study.variables import level_key

_NUMBERED = re.compile(r"([^\d-]*)(\d+(?:\.\d+)?)(\D*)")  # a hyphen could be a minus sign
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Schedule(NamedTuple):
    labels: list[Any]  # of the visits, in order
    person: Ints  # by row
    visit: Ints  # by row, a place among the labels; -1 where it is empty


def _participants(frame: pd.DataFrame, roles: Roles) -> Ints | None:
    return read_groups(frame, np.ones(len(frame)), np.arange(len(frame)), roles, []).person


def is_followed(frame: pd.DataFrame, roles: Roles) -> bool:
    """Whether people keep their treatment over several visits. Where it varies, those are a crossover's periods."""
    if roles.visit is None:
        return False
    if roles.id is None:
        raise MedgraphError("visit orders the rows of one participant, so name the participant's column as id (--id).")
    person = _participants(frame, roles)
    if person is None:
        return False
    arms = _known(frame[roles.treatment], roles).map(level_key, na_action="ignore")
    if arms.groupby(person).nunique().max() > 1:
        return False
    if roles.count is not None:
        raise MedgraphError("With visit, each row is one participant at one visit, so leave count (--count) out.")
    if roles.outcome is None:
        raise MedgraphError("With visit, name the outcome (--outcome), so that what comes before it is known.")
    if roles.other_outcomes and "survival" in map(roles.types.get, roles.outcomes):
        raise MedgraphError("With visit, a survival outcome ends the other measurements. Analyse it in a run alone.")
    return True


def with_treatment_on_every_row(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """It may be given on one of a person's rows only."""
    known = _known(frame[roles.treatment], roles).notna().to_numpy()
    if known.all():
        return frame
    person = _participants(frame, roles)
    assert person is not None
    rows, source = np.arange(len(frame)), np.full(person.max() + 1, -1)
    source[person[known]] = rows[known]
    frame = frame.copy(deep=False)
    frame[roles.treatment] = frame[roles.treatment].array.take(np.where(source[person] < 0, rows, source[person]))
    return frame


def schedule_of(frame: pd.DataFrame, roles: Roles) -> Schedule:
    name = str(roles.visit)
    cells = frame[name]
    if pd.api.types.is_datetime64_any_dtype(cells):
        cells = cells.dt.strftime("%Y-%m-%d")
    cells = _known(cells, roles)
    seen = [_plain(label) for label in cells.dropna().unique()]
    declared = roles.levels.get(name)
    if declared is None and isinstance(frame[name].dtype, pd.CategoricalDtype) and frame[name].cat.ordered:
        declared = list(frame[name].cat.categories)
    labels = _in_order(list({level_key(label): label for label in seen}.values()), declared, name)
    places = {level_key(label): place for place, label in enumerate(labels)}
    codes, distinct = pd.factorize(cells)
    visit = np.array([*(places[level_key(label)] for label in distinct), -1])[codes]
    person = _participants(frame, roles)
    person = np.arange(len(frame)) if person is None else person
    if repeats := int(pd.Series(person * len(labels) + visit)[visit >= 0].duplicated().sum()):
        raise MedgraphError(
            f"In {counted(repeats, 'row')}, a participant ('{roles.id}') has a visit ('{name}') for the second time. "
            "Keep one row for each participant and visit."
        )
    return Schedule(labels, person, visit)


def _known(cells: pd.Series, roles: Roles) -> pd.Series:
    cells = clean_column(cells, []).astype(object).reset_index(drop=True)
    codes = set(map(level_key, roles.missing_codes_of(str(cells.name))))
    return cells.mask(cells.map(level_key).isin(codes)) if codes else cells


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float):
        return int(label) if label.is_integer() else label
    return label if isinstance(label, int) else str(label)


def _in_order(labels: list[Any], declared: Sequence[Any] | None, name: str) -> list[Any]:
    """As declared, or else as numbers, as ISO dates, or by the number in labels that are otherwise alike."""
    if declared is not None:
        keys = list(map(level_key, declared))
        if unlisted := [label for label in labels if level_key(label) not in keys]:
            raise MedgraphError(
                f"The levels given for '{name}' leave out {quoted(unlisted)}. List every visit in order."
            )
        return sorted(labels, key=lambda label: keys.index(level_key(label)))
    if not any(isinstance(label, str) for label in labels) or all(_ISO_DATE.fullmatch(str(each)) for each in labels):
        return sorted(labels)
    parts = [found for label in labels if (found := _NUMBERED.fullmatch(fold(str(label))))]
    numbers = [float(part[2]) for part in parts]
    wordings = {(part[1].strip(), part[3].strip().removesuffix("s")) for part in parts}
    if len(set(numbers)) < len(labels) or len(wordings) > 1:
        raise MedgraphError(
            f"The order of the visits in '{name}' ({quoted(labels)}) is not plain. Give it with levels "
            f'(--levels "{name}=FIRST,SECOND,...").'
        )
    return [label for _, label in sorted(zip(numbers, labels, strict=True))]
