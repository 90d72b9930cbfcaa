"""`assess_missingness`: the effects if the missing values are not like the observed ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, moments
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.core.seeds import generator
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Effects
from medgraph.gformula.estimate import IMPUTATIONS, Estimate, Key, run_gformula
from medgraph.gformula.wording import MAIN, effect_name, headline_rows
from medgraph.missing.imputation import Completed, impute
from medgraph.sensitivity.sweep import Sweep
from medgraph.study.roles import as_list
from medgraph.study.study import Study

SHIFTS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)


@dataclass(frozen=True, eq=False, repr=False)
class Missingness(Sweep):
    setting = "shift"
    column: str
    where: str

    def method_words(self) -> str:
        kind = self.effects.analyses[0].study.variables[self.column].type
        unit = {"continuous": "SDs", "count": "log rate"}.get(kind, "log odds")
        return (
            f"The missing values of {self.column} {self.where} are shifted, in {unit}, from what the observed predict."
        )

    def tipping_words(self) -> list[str]:
        lines = []
        for row in self.tipping_points.itertuples():
            effect = f"{effect_name(row)} effect on {row.outcome} ({row.contrast})"
            change = "include" if row.excludes_zero else "exclude"
            if pd.isna(row.shift):
                lines.append(f"{effect}: no shift tried makes its interval {change} zero.")
            else:
                lines.append(f"{effect}: a shift of {row.shift:.2f} makes its interval {change} zero.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "column": self.column,
            "where": self.where,
            **super().to_dict(),
        }


def checked_shifts(shift: Any) -> list[float]:
    for value in as_list(shift) or [None]:
        check_between("shift", value, -10, 10)
    return sorted({0.0, *map(float, as_list(shift))})


@single_blas_thread()
def assess_missingness(
    effects: Effects, *, shift: Any = SHIFTS, column: str | None = None, arm: Any = None
) -> Missingness:
    """Re-estimate the effects with one column's imputed values shifted, and find where a conclusion changes.

    `column` defaults to the outcome, or to a mediator if the outcome is complete. `arm` is a level of the treatment or
    "all", and defaults to every arm but the control.
    """
    if not isinstance(effects, Effects):
        raise MedgraphError("assess_missingness takes the effects that mediate returns.")
    shifts = checked_shifts(shift)
    study = effects.analyses[0].study
    shiftable = [name for name in reversed(study.incomplete) if study.variables[name].type != "survival"]
    if not shiftable:
        raise MedgraphError("These effects rest on no imputed values, so there is nothing to shift.")
    column = shiftable[0] if column is None else column
    if column not in shiftable:
        raise MedgraphError(f"'{column}' has no imputed values to shift. {nearest(column, shiftable)}")
    levels = study.treatment.levels
    if not levels or (arm == "all" and "all" not in levels):
        arms, where = list(range(len(levels) or 1)), "in every arm"
    elif arm is None:
        arms, where = list(range(1, len(levels))), "in the treated"
    else:
        arms, where = [study.treatment.code_of(arm, "arm")], f"where {study.roles.treatment} = {arm}"
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in shifts}
    for analysis in effects.analyses:
        if column not in analysis.study.incomplete:
            continue
        completed = impute(analysis.study, IMPUTATIONS, analysis.options.seed, last=column)
        for value in shifts:
            datasets = [_shifted(analysis, each, number, column, arms, value) for number, each in enumerate(completed)]
            draws[value] |= run_gformula(analysis.study, analysis.options, datasets).draws
    table = pd.concat([effects.summarise(draws[value]).assign(shift=value) for value in shifts], ignore_index=True)
    tipping = [row for analysis in effects.analyses for row in _tipping_points(table, analysis)]
    return Missingness(effects, table, pd.DataFrame(tipping), column, where)


def _shifted(analysis: Estimate, completed: Completed, number: int, name: str, arms: list[int], shift: float) -> Study:
    """Every shift redraws with the same random numbers."""
    study = analysis.study
    column = completed.study.columns[name].copy()
    for arm in arms:
        if conditional := completed.conditionals.get((name, arm)):
            family = conditional.family
            unit = 1.0 if family.is_discrete else moments(study.columns[name], study.weights)[1] / family.unit
            column[conditional.rows] = conditional.draw(
                generator(analysis.options.seed, "shift", number, arm), shift * unit
            )
    return replace(study, columns={**completed.study.columns, name: column})


def _tipping_points(table: pd.DataFrame, analysis: Estimate) -> list[dict[str, Any]]:
    """The shift nearest zero at which an interval's end crosses zero, by linear interpolation."""
    rows = []
    for contrast in analysis.study.contrasts:
        part = headline_rows(table[table["effect"].isin(MAIN[:-1])], analysis, contrast.label)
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
