"""Columns that look like something other than a measurement."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.study.names import names_participant
from medgraph.study.variables import Variable, is_absent, is_constant

_ROW_LABEL = re.compile(r"column 1|unnamed: 0|index|.*[ ._-]id", re.IGNORECASE)
MOST_MISSING = 0.5
MOST_LOST = 0.7  # of an outcome, as trials can lose more than half of their people
FEWEST_PEOPLE = 20  # fewer rows can be all different by chance


def is_identifier(name: str, values: NDArray[Any]) -> bool:
    """By its name, or by numbering the rows."""
    if names_participant(name) or (_ROW_LABEL.fullmatch(name) and values.dtype.kind == "f"):
        return True
    if values.dtype.kind != "f" or len(values) < FEWEST_PEOPLE or not np.all(values == np.round(values)):
        return False
    dense = np.ptp(values) < 1.5 * len(values)
    return bool(dense and len(np.unique(values)) == len(values))


def absence(
    column: NDArray[Any], counts: Floats, arms: Ints, treatment: Variable, is_outcome: bool = False
) -> Note | None:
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
    return Note("mostly_missing", share=float(share)) if share > (MOST_LOST if is_outcome else MOST_MISSING) else None


def apart_from_outcome(column: NDArray[Any], outcome: str, has_outcome: Flags) -> Note | None:
    """With no row that holds both, nothing in the data links a column to the outcome."""
    present = ~is_absent(column)
    is_apart = present.any() and has_outcome.any() and not np.any(present & has_outcome)
    return Note("never_with_outcome", outcome=outcome) if is_apart else None


def refuse_absence(name: str, reason: Note, missing: str) -> None:
    """A column that the user named is not set aside. Only one that is mostly missing can be saved, by dropping rows."""
    cure = "Leave it out"
    if reason.kind == "mostly_missing":
        if missing == "drop":
            return
        problem = f"is mostly missing ({reason.facts['share']:.0%})"
        cure += ', or use missing="drop" (--missing drop)'
    elif reason.kind == "never_with_outcome":
        problem = f"is never given on the same row as the outcome '{reason.facts['outcome']}'"
        cure = "If each form or visit has its own row, join them into one row for each participant"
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
