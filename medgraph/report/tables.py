"""An analysis as tables: unrounded for CSV files, and worded for the page."""

import csv
import re
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import moments
from medgraph.discovery.method import graph_variables
from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.pipeline import Stages
from medgraph.reading.numbers import NUMBER
from medgraph.report import (
    analysis_text,
    cohort_text,
    discovery_text,
    effects_text,
    possible_text,
    reliability_text,
    study_text,
    sweep_text,
)
from medgraph.report.formats import MINUS
from medgraph.report.names import plain
from medgraph.sensitivity.reliability_sweep import stated_sweep

MOST_DESCRIBED = 30
MOST_LEVELS_DESCRIBED = 10
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
PRINTED_NUMBERS = re.compile(rf"(?:[{MINUS}+\d.,()/<= ]|to|p|varies)+")


def csv_tables(result: Stages) -> dict[str, pd.DataFrame]:
    discovery, effects = result.discovery, result.effects
    tables = {
        "variables": study_text.variable_table(result.study),
        "screening": analysis_text.screening(result),
        "missing": result.study.missing_counts,
    }
    if discovery is not None:
        tables["edges"] = pd.DataFrame(discovery.finding.edges, columns=["from", "to"])
    if isinstance(discovery, UndirectedGraph):
        table = discovery_text.robustness(discovery)
        tables["robustness"] = table.assign(**{name: table[name].map(", ".join) for name in ("mediators", "outcomes")})
    tables |= search_tables(result)
    if effects is not None:
        tables |= effects_text.tables(effects)
        tables["curves"] = effects.curves
    if result.possible is not None:
        tables["possible_effects"] = possible_text.table(result.possible)
    if sweep := stated_sweep(effects):
        tables["reliability"] = reliability_text.table(sweep)
    if cohort := cohort_text.cohort_of(effects):
        tables |= cohort_text.tables(cohort)
    for name, stage in (("sensitivity", result.sensitivity), ("missingness", result.missingness)):
        if stage is not None:
            for part, table in sweep_text.tables(stage).items():
                tables[name if part == "effects" else f"{name}_{part}"] = table
    return {name: table for name, table in tables.items() if len(table)}


def search_tables(result: Stages) -> dict[str, pd.DataFrame]:
    discovery, tables = result.discovery, dict[str, pd.DataFrame]()
    if isinstance(discovery, TabularGraph):
        tables |= {"steps": discovery.search.steps, "rivals": discovery.search.top_rivals(1000)}
    if result.stability is not None:
        tables["stability"] = result.stability.table()
    return tables


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, and all text is quoted.

    Printed numbers get hyphens for their minus signs, so that a program can read them.
    """

    def guarded(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        text = cell.replace(MINUS, "-") if MINUS in cell and PRINTED_NUMBERS.fullmatch(cell) else plain(cell)
        bare = text.lstrip(" ")
        return f"'{text}" if bare.startswith(FORMULA_STARTS) and not NUMBER.fullmatch(bare) else text

    texts = {name: table[name].astype(object).map(guarded) for name in table.select_dtypes(exclude=["number", "bool"])}
    table = table.assign(**texts).rename(columns=guarded)
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").encode("utf-8")


def participants_table(result: Stages) -> pd.DataFrame:
    """Means and shares by arm, among those whose value is known. They are weighted, and the counts are not."""
    study = result.study
    roles, arms = study.roles, study.arms()
    leading = [*roles.baseline, *roles.confounders, *result.mediators, *result.outcomes]
    names = [
        name
        for name in graph_variables(study)
        if name in leading or (name != roles.treatment and len(study.variables) <= 12)
    ]
    levels = study.treatment.levels
    if not study.has_treatment:
        names, levels = graph_variables(study)[:MOST_DESCRIBED], ()
    groups = {f"{roles.treatment} = {level}": arms == code for code, level in enumerate(levels)} or {"All": arms == 0}
    rows = [["Observations", *(f"{study.counts[chosen].sum():,.0f}" for chosen in groups.values())]]
    for label, units in (("Participants", study.person), ("Clusters", study.cluster if study.has_clusters else None)):
        if units is not None:
            rows.append([label, *(f"{len(np.unique(units[chosen])):,}" for chosen in groups.values())])
    of_mean, of_share = "mean (SD)", ""
    if study.sampling_weights is not None:
        of_mean, of_share = "weighted mean (SD)", ", n (weighted %)"
        sizes = (study.kish_size(study.person, np.flatnonzero(chosen)) for chosen in groups.values())
        rows.append(["Effective size (Kish)", *(f"{size:,.0f}" for size in sizes)])
    for name in names[-MOST_DESCRIBED:]:
        variable, values = study.variables[name], study.values(name)
        known = [np.flatnonzero(chosen & ~np.isnan(values)) for chosen in groups.values()]
        if not variable.levels:
            spreads = [(*moments(values[own], study.weights[own]), study.counts[own].sum()) for own in known]
            decimals = max(0, 2 - int(np.floor(np.log10(moments(values, study.weights)[1] or 1))))
            cells = [f"{mean:.{decimals}f} ({sd * np.sqrt(n / max(n - 1, 1)):.{decimals}f})" for mean, sd, n in spreads]
            rows.append([f"{name}, {of_mean}", *cells])
        first = 1 if len(variable.levels) == 2 else 0  # one share describes two levels
        for code, level in list(enumerate(variable.levels))[first:MOST_LEVELS_DESCRIBED]:
            cells = [
                f"{study.counts[own] @ (values[own] == code):,.0f} "
                f"({study.weights[own] @ (values[own] == code) / (study.weights[own].sum() or 1):.0%})"
                for own in known
            ]
            rows.append([f"{name} = {level}{of_share}", *cells])
    return pd.DataFrame(rows, columns=["", *groups])
