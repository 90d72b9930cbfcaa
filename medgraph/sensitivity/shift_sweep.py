"""The effects if the missing values are not like the observed ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, moments
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.core.notes import Note
from medgraph.core.options import ShiftOptions
from medgraph.core.seeds import generator
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.completion import IMPUTATIONS
from medgraph.gformula.effect_rows import MAIN, headline_rows
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate, Key, run_gformula
from medgraph.gformula.modelling import imputation_forms
from medgraph.missing.imputation import Completed, impute
from medgraph.sensitivity.sweep import Sweep
from medgraph.study.roles import as_list
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False)
class ShiftSweep(Sweep):
    setting = "shift"
    column: str
    where: Note  # which arms


def checked_shifts(shift: Any) -> list[float]:
    for value in as_list(shift) or [None]:
        check_between("shift", value, -10, 10)
    return sorted({0.0, *map(float, as_list(shift))})


def shiftable(study: Study) -> list[str]:
    """The columns with imputed values, the outcome first."""
    return [name for name in reversed(study.incomplete) if study.variables[name].type != "survival"]


def shifted_column(study: Study, column: str | None) -> str:
    names = shiftable(study)
    if not names:
        raise MedgraphError("These effects rest on no imputed values, so there is nothing to shift.")
    if column is not None and column not in names:
        raise MedgraphError(f"'{column}' has no imputed values to shift. {nearest(column, names)}")
    return names[0] if column is None else column


def shifted_arms(study: Study, arm: Any) -> tuple[list[int], Note]:
    levels = study.treatment.levels
    if not levels or (arm == "all" and "all" not in levels):
        return list(range(len(levels) or 1)), Note("every_arm")
    if arm is None:
        return list(range(1, len(levels))), Note("treated_arms")
    return [study.treatment.code_of(arm, "arm")], Note("one_arm", treatment=study.roles.treatment, arm=arm)


@single_blas_thread()
def sweep_shift(effects: Estimates, options: ShiftOptions) -> ShiftSweep:
    """The effects with one column's imputed values shifted, and where each conclusion changes."""
    shifts, study = checked_shifts(options.shift), effects.parts[0].study
    column = shifted_column(study, options.column)
    arms, where = shifted_arms(study, options.arm)
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in shifts}
    for estimate in effects.parts:
        if column not in estimate.study.incomplete:
            continue
        completed = impute(
            estimate.study,
            IMPUTATIONS,
            estimate.options.seed,
            last=column,
            forms=imputation_forms(estimate.models, estimate.options),
        )
        for value in shifts:
            datasets = [_shifted(estimate, each, number, column, arms, value) for number, each in enumerate(completed)]
            draws[value] |= run_gformula(estimate.study, estimate.options, datasets).draws
    table = pd.concat([effects.summarise(draws[value]).assign(shift=value) for value in shifts], ignore_index=True)
    tipping = [row for estimate in effects.parts for row in _tipping_points(table, estimate)]
    return ShiftSweep(effects, table, pd.DataFrame(tipping), column, where)


def _shifted(estimate: Estimate, completed: Completed, number: int, name: str, arms: list[int], shift: float) -> Study:
    """Every shift redraws with the same random numbers."""
    study = estimate.study
    column = completed.study.columns[name].copy()
    for arm in arms:
        if conditional := completed.conditionals.get((name, arm)):
            family = conditional.family
            unit = 1.0 if family.is_discrete else moments(study.columns[name], study.weights)[1] / family.unit
            column[conditional.rows] = conditional.draw(
                generator(estimate.options.seed, "shift", number, arm), shift * unit
            )
    return replace(study, columns={**completed.study.columns, name: column})


def _tipping_points(table: pd.DataFrame, estimate: Estimate) -> list[dict[str, Any]]:
    """The shift nearest zero at which an interval's end crosses zero, by linear interpolation."""
    rows = []
    for contrast in estimate.study.contrasts:
        part = headline_rows(table[table["effect"].isin(MAIN[:-1])], estimate, contrast.label)
        for _, curve in part.groupby(["effect", "mediator"], sort=False, dropna=False):
            shifts = curve["shift"].to_numpy()
            crossings = [
                shifts[step] + (shifts[step + 1] - shifts[step]) * ends[step] / (ends[step] - ends[step + 1])
                for ends in curve[["lower", "upper"]].to_numpy().T
                for step in np.flatnonzero(ends[:-1] * ends[1:] < 0)
            ]
            plain = curve[shifts == 0].iloc[0]
            rows.append({
                **plain[list(Key._fields[:-1])].to_dict(),
                "excludes_zero": bool(plain["lower"] > 0 or plain["upper"] < 0),
                "shift": min(crossings, key=abs, default=None),
            })  # fmt: skip
    return rows
