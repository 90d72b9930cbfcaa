"""A study with visits in words, and its effects by visit as tables."""

from functools import partial
from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import MAIN, all_rows_of, at_level, in_order
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.report.formats import interval_text
from medgraph.report.model_names import measure_words
from medgraph.report.names import all_named, label_of
from medgraph.study.study import Study

NAMES = {"total": "Total", "nie": "Indirect", "iie": "Through {}", "nde": "Direct", "remainder": "Remainder"}
NO_RHO = (
    "With a survival outcome and a mediator that is measured until the event, no one correlation of errors describes "
    "a hidden confounder, so rho is not given."
)


def _is_survival(study: Study) -> bool:
    return study.variables[str(study.roles.outcome)].type == "survival"


def _at(study: Study, label: Any) -> str:
    return label if isinstance(label, str) else f"{label_of(study, str(study.roles.visit))} {label:g}"


def at_last_visit(estimate: Estimate) -> str:
    """To follow the name of a measure. That of a survival outcome holds its time already."""
    is_plain = estimate.last_visit is None or _is_survival(estimate.study)
    return "" if is_plain else f" at {_at(estimate.study, estimate.last_visit)}"


def panels(effects: Estimates) -> list[tuple[str, str, pd.DataFrame]]:
    """For each contrast and leading measure: a title, the name of the visits, and the main differences at each."""
    found = []
    for estimate in (each for each in effects.parts if len(set(each.evaluator.visits)) > 1):
        study, family = estimate.study, estimate.models[-1].family
        show = partial(label_of, study)
        roles, table = study.roles, all_rows_of(effects.table, estimate)
        table = table[table["subgroup"].isna() & (table["scale"] == "difference") & table["effect"].isin(MAIN)]
        for contrast in study.contrasts:
            for measure in family.measures if _is_survival(study) else [estimate.headline_measure(contrast.label)]:
                words, axis = measure_words(family, measure, show), show(str(roles.visit))
                if _is_survival(study):
                    words, axis = (
                        words.split(", up to ")[0].split(" by time ")[0],
                        f"up to {show(roles.times[family.variable.name])}",
                    )
                through = f", through {listed(map(show, roles.candidates))}" if roles.candidates else ""
                title = f"Effect of {show(roles.treatment)} ({contrast.label}) on the {words}{through}, by visit"
                found.append((title, axis, at_level(table[table["contrast"] == contrast.label], measure.level)))
    return found


def visit_label(visit: Any) -> str:
    return visit if isinstance(visit, str) else f"{visit:g}"


def grids(effects: Estimates) -> list[tuple[str, pd.DataFrame]]:
    def cells(rows: pd.DataFrame) -> dict[str, str]:
        return {
            NAMES[row.effect].format(label_of(effects.parts[0].study, str(row.mediator))): interval_text(
                row.estimate, row.lower, row.upper
            )
            for row in in_order(rows, MAIN)
        }

    return [
        (title, pd.DataFrame([{axis: visit_label(at), **cells(own)} for at, own in rows.groupby("visit", sort=False)]))
        for title, axis, rows in panels(effects)
    ]


def cautions(estimate: Estimate) -> list[str]:
    study, notes = estimate.study, []
    if not study.visits:
        return []
    if study.roles.candidates:
        notes.append(
            "An indirect effect is through the mediator's whole history up to that visit. In the tables, the "
            "controlled direct effect is that with the mediator held at one value at every visit."
        )
    if any(each.effect == "remainder" for each in estimate.plan.estimands) and not study.roles.confounders:
        notes.append(
            "The effects are those of shifting the mediators across the population (interventional effects), so the "
            "total can differ from their sum by a remainder."
        )
    earlier, shortened = set[str](), []
    for model in estimate.models:
        if not earlier <= set(model.predictors):
            shortened.append(model.name)
        if model.family.variable.type != "survival":
            earlier.add(model.name)
    if shortened:
        notes.append(
            f"The models of {all_named(study, shortened)} have too few observations or events for the whole history, "
            "and leave out the oldest measurements."
        )
    return notes


def assumptions(study: Study) -> list[str]:
    if not study.visits:
        return []
    return [
        "Every visit came after the treatment began. Within a visit, the confounders came first, then the mediators, "
        "then the outcome.",
        "At each visit, nothing confounds the mediators with later outcomes beyond the measured history. A lasting "
        "trait that drives both would do so.",
        "Who drops out depends only on what was measured before.",
    ]


def methods_sentences(study: Study, was_screened: bool) -> list[str]:
    if not study.visits:
        return []
    sentences = [
        "We used the mediational g-formula for repeated measurements (VanderWeele and Tchetgen Tchetgen, 2017): each "
        "measurement had its own model, given the history before it, fitted on those still in the study."
    ]
    if _is_survival(study):
        sentences.append(
            "Each interval between visits had its own hazard model among those at risk, and nothing was measured or "
            "filled in after the end of follow-up (Lin, Young, Logan and VanderWeele, 2017)."
        )
    if was_screened:
        sentences.append(
            "A candidate was screened by its latest value, the one before and the mean of older ones, given the "
            "outcome's own past; the strongest evidence among these is shown."
        )
    return sentences


def shift_words(study: Study, column: str) -> str:
    """To follow the shift analysis's own sentences."""
    if not study.visits or column in study.roles.baseline:
        return ""
    if column == study.roles.outcome:
        return " The shift applies at every visit, also to those who dropped out."
    return " The shift applies at every visit, to the gaps of people who were still in the study."
