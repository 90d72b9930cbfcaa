"""The effects if the missing values are not like the observed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.core.notes import Note
from medgraph.core.options import ShiftOptions
from medgraph.core.progress import count_to
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effect_rows import MAIN, headline_rows
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import LABELS, Estimate, Key
from medgraph.missing.dropout import imputed_for_shift
from medgraph.sensitivity.shift_refit import ShiftRefit
from medgraph.sensitivity.sweep import Sweep
from medgraph.study.roles import as_list
from medgraph.study.study import Study
from medgraph.study.variables import is_absent


@dataclass(frozen=True, eq=False)
class ShiftSweep(Sweep):
    setting = "shift"
    column: str
    where: Note  # which arms


def checked_shifts(shift: Any) -> list[float]:
    for value in as_list(shift) or [None]:
        check_between("shift", value, -10, 10)
    return sorted({0.0, *map(float, as_list(shift))})


def shiftable(studies: Sequence[Study]) -> list[str]:
    """The modelled columns with missing values: outcomes first, then mediators, confounders and the baseline."""
    ranks = {"outcome": 0, "candidate": 1, "confounder": 2}
    found = [(ranks.get(study.role_of(name), 3), name) for study in studies for name in imputed_for_shift(study)[::-1]]
    return list(dict.fromkeys(name for _, name in sorted(found, key=lambda pair: pair[0])))


def check_shift(study: Study, options: ShiftOptions) -> None:
    """What `sweep_shift` would refuse, without the wait for the effects."""
    checked_shifts(options.shift)
    shifted_arms(study, options.arm, shifted_column([study], options.column))


def shifted_column(studies: Sequence[Study], column: str | None) -> str:
    names = shiftable(studies)
    if not names:
        raise MedgraphError("These effects rest on no imputed values, so there is nothing to shift.")
    if column is not None and column not in names:
        raise MedgraphError(f"'{column}' has no imputed values to shift. {nearest(column, names)}")
    return names[0] if column is None else column


def shifted_arms(study: Study, arm: Any, column: str | None) -> tuple[list[int], Note]:
    """By default the treated arms, or the control if it alone has gaps. Shifting no value would pass for robustness."""
    levels, treatment = study.treatment.levels, study.roles.treatment
    if not levels or (arm == "all" and "all" not in levels):
        return list(range(len(levels) or 1)), Note("every_arm")
    with_gaps = set(range(len(levels)) if column is None else study.arms()[is_absent(study.columns[column])].tolist())
    if arm is None and with_gaps != {0}:
        return list(range(1, len(levels))), Note("treated_arms")
    code = 0 if arm is None else study.treatment.code_of(arm, "arm")
    if code not in with_gaps:
        raise MedgraphError(f"'{column}' has no missing value where {treatment} = {arm}. Shift another arm.")
    return [code], Note("one_arm", treatment=treatment, arm=levels[code])


@single_blas_thread()
def sweep_shift(effects: Estimates, options: ShiftOptions) -> ShiftSweep:
    """The effects with one column's imputed values shifted, and where each conclusion changes."""
    shifts, studies = checked_shifts(options.shift), [estimate.study for estimate in effects.parts]
    column = shifted_column(studies, options.column)
    arms, where = shifted_arms(next(study for study in studies if column in study.incomplete), options.arm, column)
    # An estimate whose models do not hold the column stays as it is, and has no tipping point.
    reached = [estimate for estimate in effects.parts if column in imputed_for_shift(estimate.study)]
    draws: dict[float, dict[Key, Floats]] = {value: dict(effects.draws) for value in shifts}
    counted = count_to(len(reached) * len(shifts))
    for estimate in reached:
        refit = ShiftRefit(estimate, column, arms)
        for value in shifts:
            draws[value] |= refit.draws(value)
            counted.done += 1
    table = pd.concat([effects.summarise(draws[value]).assign(shift=value) for value in shifts], ignore_index=True)
    tipping = [row for estimate in reached for row in _tipping_points(table, estimate)]
    return ShiftSweep(effects, table, pd.DataFrame(tipping), column, where)


def _tipping_points(table: pd.DataFrame, estimate: Estimate) -> list[dict[str, Any]]:
    """The shift nearest zero at which an interval's end crosses zero, by linear interpolation."""
    rows = []
    for contrast in estimate.study.contrasts:
        part = headline_rows(
            table[table["effect"].isin(MAIN[:-1]) & (table["effect"] != "path")], estimate, contrast.label
        )
        for _, curve in part.groupby(["effect", "mediator"], sort=False, dropna=False):
            shifts = curve["shift"].to_numpy()
            crossings = [
                shifts[step] + (shifts[step + 1] - shifts[step]) * ends[step] / (ends[step] - ends[step + 1])
                for ends in curve[["lower", "upper"]].to_numpy().T
                for step in np.flatnonzero(ends[:-1] * ends[1:] < 0)
            ]
            plain = curve[shifts == 0].iloc[0]
            rows.append({
                **plain[LABELS].to_dict(),
                "excludes_zero": bool(plain["lower"] > 0 or plain["upper"] < 0),
                "shift": min(crossings, key=abs, default=None),
            })  # fmt: skip
    return rows
