"""Picking rows out of a table of effects."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.gformula.estimate import Estimate

MAIN = ("total", "nie", "iie", "sie", "path", "nde", "remainder")


def rows_of(table: pd.DataFrame, estimate: Estimate) -> pd.DataFrame:
    """The rows of an effects table that one estimate produced, for everyone and at the last visit."""
    table = all_rows_of(table, estimate)
    table = table[table["subgroup"].isna()]
    return table if estimate.last_visit is None else table[table["visit"] == estimate.last_visit]


def all_rows_of(table: pd.DataFrame, estimate: Estimate) -> pd.DataFrame:
    own = {(key.effect, key.mediator) for key in estimate.draws}
    keep = np.array([pair in own for pair in zip(table["effect"], table["mediator"], strict=True)], bool)
    return table[(table["outcome"] == estimate.models[-1].name) & keep]


def subgroup_rows_of(table: pd.DataFrame, estimate: Estimate, contrast: str) -> pd.DataFrame:
    """One contrast's rows on the headline measure at the last visit, for everyone and for each subgroup."""
    table = at_level(all_rows_of(table, estimate), estimate.headline_measure(contrast).level)
    table = table[table["contrast"] == contrast]
    return table if estimate.last_visit is None else table[table["visit"] == estimate.last_visit]


def at_level(table: pd.DataFrame, level: Any) -> pd.DataFrame:
    return table if level is None else table[table["level"] == level]


def in_order(table: pd.DataFrame, effects: tuple[str, ...]) -> list[Any]:
    return sorted(
        (row for row in table.itertuples() if row.effect in effects), key=lambda row: effects.index(row.effect)
    )


def excludes_zero(row: Any) -> bool:
    return bool(row.lower > 0 or row.upper < 0)


def headline_rows(table: pd.DataFrame, estimate: Estimate, contrast: str) -> pd.DataFrame:
    """One contrast's differences on the headline measure."""
    table = rows_of(table, estimate)
    table = table[(table["contrast"] == contrast) & (table["scale"] == "difference")]
    return at_level(table, estimate.headline_measure(contrast).level)
