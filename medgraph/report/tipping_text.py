"""The tipping points of a hidden confounder, in words and as a table."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.gformula.effect_rows import at_level, excludes_zero
from medgraph.report.effects_text import effect_name, mediators_named
from medgraph.report.names import label_of, named
from medgraph.report.visit_text import NO_RHO
from medgraph.sensitivity.delta_sweep import DeltaSweep

DEFINITION = (
    "A hidden confounder shows as a correlation, rho, between the errors of the mediator's and the outcome's models "
    "(Imai, Keele and Yamamoto, 2010); the main analysis takes it to be zero. For a response that is not continuous, "
    "the error is that of a latent normal variable. With several mediators, rho is for the combination of their errors "
    "that does the most harm."
)
E_VALUES = (
    "An E-value is the risk ratio that a confounder would need, both with the outcome and with the treatment at equal "
    "values of the mediator, to explain the indirect ratio away (Smith and VanderWeele, 2019). For survival, "
    "that is the ratio of the risks at the horizon."
)
RELATION = (
    "The two analyses ask different questions. Rho is one fixed amount of confounding, in the direction that shrinks "
    "the effect, from a confounder of any kind. Delta averages over binary confounders that are as likely to enlarge "
    "the effect as to shrink it, so it widens an interval more than it moves an estimate. The strength of a binary "
    "confounder is its coefficient on both the mediator and the outcome, when half of the people have it; the "
    "correlation that it causes grows with the square of that."
)


def definitions(sweep: DeltaSweep) -> str:
    if sweep.by_rho.empty:
        return f"{NO_RHO} {E_VALUES}"
    return f"{DEFINITION} {E_VALUES}" if sweep.tipping_points["e_value"].notna().any() else DEFINITION


def which_effect(sweep: DeltaSweep, row: Any) -> str:
    several = len(sweep.tipping_points[["outcome", "contrast"]].drop_duplicates()) > 1
    order = " in sequence" if row.effect == "sie" else ""
    study = sweep.effects.parts[0].study
    on = f" on {named(study, row.outcome)} ({row.contrast})" if several else ""
    return f"the effect through {mediators_named(study, row.mediator)}{order}{on}"


def sentences(sweep: DeltaSweep) -> list[str]:
    """One for each row of the tipping points."""
    return [_sentence(sweep, row) for row in sweep.tipping_points.itertuples()]


def _sentence(sweep: DeltaSweep, row: Any) -> str:
    which = which_effect(sweep, row)
    if pd.isna(row.rho):
        return f"The E-value of {which} is {row.e_value:.2f}, and that of its interval {row.e_value_interval:.2f}."
    if row.rho_interval == 0:
        return f"The interval of {which} already holds zero, so it has no robustness to a hidden confounder."
    text = (
        f"The interval of {which} would hold zero if a hidden confounder correlated the errors of mediator and outcome "
        f"at {row.rho_interval:.2f}, and the estimate would be zero at {row.rho:.2f}."
    )
    if pd.notna(row.e_value):
        text += (
            f" As a ratio, its E-values are {row.e_value_interval:.2f} for the interval and {row.e_value:.2f} for the "
            "estimate."
        )
    if pd.isna(row.covariate):
        text += " No baseline variable is there to compare with."
    else:
        verdict = "would" if row.covariate_rho >= abs(row.rho_interval) else "would not"
        text += (
            f" One as strong as the strongest measured covariate, "
            f"{named(sweep.effects.parts[0].study, row.covariate)}, would give a correlation of size "
            f"{row.covariate_rho:.2f}, which {verdict} suffice."
        )
    return text + _delta_words(sweep, row)


def _delta_words(sweep: DeltaSweep, row: Any) -> str:
    delta = _first_delta_with_zero(sweep, row)
    return "" if delta is None else f" In the analysis over delta, the interval holds zero at delta = {delta:g}."


def _first_delta_with_zero(sweep: DeltaSweep, point: Any) -> float | None:
    table = at_level(sweep.table[sweep.table["scale"] == "difference"], point.level)
    table = table[table["subgroup"].isna()]
    if table["visit"].notna().any():
        own = [estimate for estimate in sweep.effects.parts if estimate.models[-1].name == point.outcome]
        table = table[table["visit"].isin([estimate.last_visit for estimate in own])]
    for name in ("effect", "mediator", "outcome", "contrast"):
        table = table[table[name] == getattr(point, name)]
    return next((row.delta for row in table.dropna(subset="lower").itertuples() if not excludes_zero(row)), None)


def relation_sentences(sweep: DeltaSweep) -> list[str]:
    """What delta amounts to as an error correlation, for each joint indirect effect."""
    lines, delta = [], sweep.table["delta"].max()
    for row in sweep.tipping_points[sweep.tipping_points["effect"] == "nie"].dropna(subset="rho").itertuples():
        if pd.isna(row.strength):
            lines.append(
                f"For {which_effect(sweep, row)}, no binary confounder that fits these data was found to cause a "
                f"correlation of {row.rho:z.2f}. That is a limit of binary confounders, and no sign of safety."
                + _delta_words(sweep, row)
            )
            continue
        line = (
            f"For {which_effect(sweep, row)}, a correlation of {row.rho:z.2f} matches a strength of {row.strength:.2f}."
        )
        typical = np.sqrt(delta if sweep.options.prior == "normal" else delta**2 / 3)
        if 0 < typical < row.strength:
            line += (
                f" At delta = {delta:g} the links' prior SD is {typical:.2f}, a strength that causes a correlation of "
                f"about {abs(row.rho) * (typical / row.strength) ** 2:.2f}."
            )
        lines.append(line + _delta_words(sweep, row))
    return lines


def grid(sweep: DeltaSweep) -> pd.DataFrame:
    points, study = sweep.tipping_points, sweep.effects.parts[0].study
    several = len(points[["outcome", "contrast"]].drop_duplicates()) > 1
    rows = []
    for row in points.itertuples():
        holds_zero = row.rho_interval == 0
        cells = {
            "effect": effect_name(row, study)
            + (f" on {label_of(study, row.outcome)} ({row.contrast})" if several else ""),
            "rho at which the interval holds zero": "already does" if holds_zero else f"{row.rho_interval:z.2f}",
            "rho at which the estimate is zero": f"{row.rho:z.2f}",
        }
        if pd.isna(row.rho):
            cells = {"effect": cells["effect"]}
        if pd.notna(row.e_value):
            cells["E-value: interval, estimate"] = f"{row.e_value_interval:.2f}, {row.e_value:.2f}"
        if pd.notna(row.covariate):
            cells["strongest covariate, and the size of its rho"] = (
                f"{label_of(study, row.covariate)}, {row.covariate_rho:.2f}"
            )
        rows.append(cells)
    return pd.DataFrame(rows)
