"""Columns that look like something other than a measurement."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.study.variables import Variable, is_absent, is_constant

_PERSON = r"(u?subj(ect)?|pat(ient)?|pt|part(icipant)?|person|resp(ondent)?|record|case|study|child|p|s)"
_ID_NAME = re.compile(
    rf"id|{_PERSON}[ ._-]?id|(subj(ect)?|patient|participant|person|respondent)([ ._-]?(no|nr|num|number|code))?",
    re.IGNORECASE,
)
_ROW_LABEL = re.compile(r"column 1|unnamed: 0|index|.*[ ._-]id", re.IGNORECASE)
FEWEST_PEOPLE = 20  # below this, a grouping with no telling name is more likely a site
SAMPLE_ROWS = 5_000


def is_identifier(name: str, values: NDArray[Any]) -> bool:
    """By its name, or by numbering the rows."""
    if _ID_NAME.fullmatch(name) or (_ROW_LABEL.fullmatch(name) and values.dtype.kind == "f"):
        return True
    if values.dtype.kind != "f" or len(values) < FEWEST_PEOPLE or not np.all(values == np.round(values)):
        return False
    dense = np.ptp(values) < 1.5 * len(values)
    return bool(dense and len(np.unique(values)) == len(values))


def absence(column: NDArray[Any], counts: Floats, arms: Ints, treatment: Variable) -> Note | None:
    """Why too little of a column is there to fill in the rest, or None."""
    absent = is_absent(column)
    if not absent.any():
        return None
    if absent.all():
        return Note("no_values")
    present = np.bincount(arms, counts * ~absent)
    if not present.all():
        return Note("absent_in_arm", treatment=treatment.name, arm=treatment.levels[int(present.argmin())])
    share = counts @ absent / counts.sum()
    return Note("mostly_missing", share=float(share)) if share > 0.5 else None


def refuse_absence(name: str, reason: Note, missing: str) -> None:
    """A column that the user named is not set aside. Only one that is mostly missing can be saved, by dropping rows."""
    cure = "Leave it out"
    if reason.kind == "mostly_missing":
        if missing == "drop":
            return
        problem = f"is mostly missing ({reason.facts['share']:.0%})"
        cure += ', or use missing="drop" (--missing drop)'
    elif reason.kind == "absent_in_arm":
        problem = f"is absent in the arm {reason.facts['treatment']} = {reason.facts['arm']}"
    else:
        problem = "has no values"
    raise MedgraphError(f"Column '{name}' {problem}, and medgraph will not invent it. {cure}.")


def lack_of_variation(column: NDArray[Any], by_arm: list[Ints], treatment: Variable, dose: NDArray[Any]) -> Note | None:
    """Why the arms cannot be compared at equal values of a column, or None."""
    constant = [is_constant(column[rows]) for rows in by_arm]
    if all(constant):
        return Note("constant") if is_constant(column) else Note("copy_of_treatment", treatment=treatment.name)
    if any(constant):
        return Note("constant_in_arm", treatment=treatment.name, arm=treatment.levels[constant.index(True)])
    present = ~is_absent(column)
    if (
        not treatment.levels
        and np.ptp(dose[present]) > 0
        and np.corrcoef(column[present], dose[present])[0, 1] ** 2 > 0.9999
    ):
        return Note("copy_of_treatment", treatment=treatment.name)
    return None


def ask_about_repeats(unclaimed: Mapping[str, pd.Series], treatment: NDArray[Any]) -> None:
    """Stop where a column looks like a participant's id and repeats: visits counted as people narrow every interval."""
    for name, column in unclaimed.items():
        named = bool(_ID_NAME.fullmatch(name))
        if not named and column.dtype.kind in "iuf":
            head = np.asarray(column.values[:SAMPLE_ROWS], float)
            if (head > np.floor(head)).any() or not np.fmax.reduce(head) - np.fmin.reduce(head) >= FEWEST_PEOPLE - 1:
                continue
        codes, distinct = pd.factorize(column)
        known = codes >= 0
        rows = np.bincount(codes[known], minlength=len(distinct))
        if len(distinct) < (5 if named else FEWEST_PEOPLE) or rows.max() < 2:
            continue
        if not named:
            # Many values that repeat and never cross arms are units of randomisation.
            arm = np.zeros(len(distinct), treatment.dtype)
            arm[codes[known]] = treatment[known]
            if np.mean(rows > 1) < 0.5 or np.any(arm[codes[known]] != treatment[known]) or len(set(arm)) < 2:
                continue
        raise MedgraphError(
            f"Is '{name}' the participant? Its {len(distinct):,} values fill {known.sum():,} rows. If rows with one "
            f'value belong together, say id="{name}" (--id "{name}"). If every row is independent, say '
            "id=False (--no-id)."
        )
