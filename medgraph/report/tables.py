"""An analysis as unrounded tables, and any table as a CSV file."""

import csv
import re
from typing import Any

import pandas as pd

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
