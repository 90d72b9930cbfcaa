"""Loglinear fits and searches, in words, tables and JSON."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.phrases import counted
from medgraph.loglinear.fit import FittedTable, NestedTest, model_name
from medgraph.loglinear.search.criteria import Criterion
from medgraph.loglinear.search.selection import RIVALS_KEPT, TableSearch
from medgraph.loglinear.solution import Unsolved
from medgraph.report import wide_text
from medgraph.report.formats import p_text, records, table_text
from medgraph.report.notes import all_worded

RIVALS_SHOWN = 5
LONGEST_NAME = 120


def g2_text(g2: float, df: int, p_value: float) -> str:
    if df == 0:
        return f"G² = {g2:.2f} on 0 df: untestable, as no degrees of freedom are left"
    return f"G² = {g2:.2f} on {df if df < 10**12 else format(float(df), '.3g')} df, {p_text(p_value)}"


def p_method(fit: FittedTable) -> str:
    if fit.df == 0:
        return "untestable"
    replicates = fit.goodness_of_fit.replicates
    return "chi-squared" if replicates is None else f"Monte Carlo, {replicates:,} replicates"


def fit_lines(fit: FittedTable, with_test: bool = True) -> list[str]:
    if isinstance(fit.solution, Unsolved):
        return [wide_text.unfitted_line(fit.solution)]
    lines = [f"AIC = {fit.aic:.2f}, BIC = {fit.bic:.2f}, {counted(fit.n_parameters, 'parameter')}."]
    if not with_test:
        return lines
    method = f" ({p_method(fit)}, as the table is sparse)" if fit.df and fit.is_sparse else ""
    lines.insert(0, f"{g2_text(fit.g2, fit.df, fit.goodness_of_fit.p_value)}{method}.")
    if fit.on_boundary:
        lines.append(
            "The estimate lies on the boundary: empty cells make some fitted counts zero and some "
            "coefficients infinite."
        )
    if fit.df != fit.nominal_df and fit.is_listable:
        lines.append(f"df is corrected for empty cells, from a nominal {fit.nominal_df:,}.")
    return lines


def fit_summary(fit: FittedTable) -> str:
    heading = f"Loglinear model {fit.name}, on {counted(fit.table.n, 'observation')}"
    return "\n".join([heading, *fit_lines(fit), *all_worded(fit.table.notes)])


def coefficient_text(fit: FittedTable) -> str:
    rows = [
        (row.term, f"{row.estimate:.3f}", f"{row.std_error:.3f}", p_text(row.p_value))
        if row.estimable
        else (row.term, "not estimable", "", "")
        for row in fit.coefficients.itertuples()
    ]
    return table_text(pd.DataFrame(rows, columns=["term", "estimate", "SE", ""]))


def fit_statistics(fit: FittedTable, with_test: bool = True) -> dict[str, Any]:
    statistics: dict[str, Any] = {"generators": fit.generators, "is_fitted": fit.is_fitted}
    statistics |= {name: getattr(fit, name) if fit.is_fitted else None for name in ("aic", "bic", "n_parameters", "g2")}
    if with_test and not fit.is_fitted:
        statistics |= dict.fromkeys(("df", "nominal_df", "p_value", "p_method", "on_boundary"))
    elif with_test:
        statistics |= {
            "df": fit.df,
            "nominal_df": fit.nominal_df,
            "p_value": fit.goodness_of_fit.p_value,
            "p_method": p_method(fit),
            "on_boundary": fit.on_boundary,
        }
    return statistics | {"observations": round(fit.table.n), "notes": all_worded(fit.table.notes)}


def fit_record(fit: FittedTable) -> dict[str, Any]:
    return fit_statistics(fit) | {"coefficients": records(fit.coefficients) if fit.is_fitted else []}


def comparison_summary(test: NestedTest) -> str:
    return f"{test.smaller.name} within {test.larger.name}\n{g2_text(test.g2, test.df, test.p_value)}."


def comparison_record(test: NestedTest) -> dict[str, Any]:
    return {
        "smaller": test.smaller.name,
        "larger": test.larger.name,
        "g2": test.g2,
        "df": test.df,
        "p_value": test.p_value,
    }


def criterion_words(criterion: Criterion) -> str:
    if criterion.is_test:
        return f"likelihood-ratio tests at {criterion.alpha:g}"
    if isinstance(criterion.rule, str):
        return criterion.rule.upper()
    return f"a penalty of {criterion.rule:g} a parameter"


def search_lines(search: TableSearch) -> list[str]:
    settings, ends = search.space.settings, search.trace.ends
    how = "Forward and backward" if settings.direction == "both" else settings.direction.title()
    rule = criterion_words(settings.criterion)
    if search.is_wide:
        return [*wide_text.search_lines(search, rule), *all_worded(search.trace.notes)]
    lines = [f"{how} search of {settings.space} models by {rule} selects {search.model.name}."]
    if not search.agree:
        winner, loser = ("forward", "backward") if ends.chosen == ends.forward else ("backward", "forward")
        lines.append(
            f"The two directions disagree. The {winner} result scores better and is taken; "
            f"the {loser} one is {getattr(search, loser).name}."
        )
    elif settings.direction == "both":
        lines[0] += " The two directions agree."
    return [*lines, *all_worded(search.trace.notes), *wide_text.missed_lines(search)]


def rivals_words(search: TableSearch) -> str:
    size = len(search.ranking[0])
    if search.is_wide:
        return f"{size} models within one edge of the selected one, scored approximately"
    return f"all {size:,} models" if search.is_exhaustive else f"the {size} best models met"


def rival_table(search: TableSearch) -> pd.DataFrame:
    """The leading rivals as they are shown. Long ones are given by the terms that they swap."""
    models = search.ranking[0]
    chosen = set(search.trace.ends.chosen)
    table = search.top_rivals(RIVALS_SHOWN)
    if table["model"].str.len().max() > LONGEST_NAME:
        names = search.space.table.names
        table["model"] = [
            f"{model_name(set(model) - chosen, names)} for {model_name(chosen - set(model), names)}"
            if set(model) != chosen
            else ""
            for model in models[:RIVALS_SHOWN]
        ]
    table = table.assign(
        difference=table["difference"].map("{:+.2f}".format),
        weight=table["weight"].map("{:.2f}".format),
        model=(table["model"] + np.where(table["selected"], "  (selected)", "")).str.strip(),
    )
    return table[["difference", "weight", "model"]]


def rival_lines(search: TableSearch) -> list[str]:
    differences = search.ranking[1]
    lines = [f"Weights among {rivals_words(search)}:", table_text(rival_table(search))]
    if differences[0] < -1e-6 and not search.space.criterion.is_test:
        lines.append(f"A model that the steps did not reach scores {-differences[0]:.2f} better.")
    return lines


def search_summary(search: TableSearch) -> str:
    table = search.space.table
    heading = f"Data: {counted(table.n, 'observation')} of {counted(len(table.variables), 'variable')}."
    return "\n".join(
        [
            heading,
            *all_worded(table.notes),
            *search_lines(search),
            *fit_lines(search.model, search.model.is_listable),
            *rival_lines(search),
        ]
    )


def search_record(search: TableSearch, with_test: bool = True) -> dict[str, Any]:
    settings = search.space.settings
    return {
        "space": settings.space,
        "direction": settings.direction,
        "criterion": settings.criterion.rule,
        "model": fit_statistics(search.model, with_test and search.model.is_listable),
        "agree": search.agree,
        "forward": search.forward.generators,
        "backward": search.backward.generators,
        "steps": records(search.steps),
        "rivals": records(search.top_rivals(RIVALS_KEPT)),
        "rivals_are_exhaustive": search.is_exhaustive,
        "scores_are_exact": not search.is_wide,
        "notes": [*all_worded(search.trace.notes), *wide_text.missed_lines(search)],
    }
