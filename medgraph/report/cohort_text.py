"""A cohort's balance and overlap, in words and tables."""

from typing import Any

import pandas as pd

from medgraph.gformula.balance import balance_table, in_arms, is_cohort
from medgraph.gformula.effects import Estimates
from medgraph.gformula.overlap import RARE, overlap_table, overlaps
from medgraph.report.names import label_of, named
from medgraph.study.study import Study

MOST_ROWS = 40


def cohort_of(effects: Estimates | None) -> Study | None:
    """The study, if it has arms to compare that were not randomised, and a baseline to compare them on."""
    if effects is None or not is_cohort(study := effects.parts[0].study, effects.options.randomized):
        return None
    return study if in_arms(study).contrasts else None


def tables(study: Study) -> dict[str, pd.DataFrame]:
    return {"balance": balance_table(study), "overlap": overlap_table(study)}


def covariate_words(row: Any, study: Study | None = None) -> str:
    name = str(row.variable) if study is None else label_of(study, row.variable)
    return name if row.level is None else f"{name} = {row.level}"


def method_words(study: Study) -> str:
    words = (
        "The arms were compared on the baseline by standardised differences, and by propensity scores from a logistic "
        "model with the curves and products that the data supported. The effects do not use these scores."
    )
    if not study.treatment.levels:
        control, treated = in_arms(study).treatment.levels
        treatment = named(study, study.roles.treatment)
        words += f" For this, the arms are the people with {treatment} {control} and {treated}."
    return words


def findings(study: Study) -> list[str]:
    lines = []
    for each in overlaps(study):
        line = (
            f"For {each.contrast}, the arms' propensity scores have {each.common:.0%} in common, and "
            f"{each.unmatched:.0%} of the people have few counterparts in one arm (their chance of it is under "
            f"{RARE:.0%} of the average)."
        )
        lines.append(line if each.beyond_chance else f"{line} The arms differ little, or no more than chance allows.")
    return lines


def balance_grid(study: Study) -> pd.DataFrame:
    """The largest differences first."""
    table = balance_table(study).sort_values("standardised_difference", key=abs, ascending=False, kind="stable")
    rows = [
        (
            row.contrast,
            covariate_words(row, study),
            *(format(mean, "z.4g" if row.level is None else ".0%") for mean in (row.control, row.treated)),
            "" if pd.isna(row.standardised_difference) else f"{row.standardised_difference:z.2f}",
        )
        for row in table.head(MOST_ROWS).itertuples()
    ]
    return pd.DataFrame(rows, columns=["contrast", "covariate", "control", "treated", "standardised difference"])
