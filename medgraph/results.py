"""What every result can do, and the wording of its numbers."""

import html
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTEBOOK_ROWS = 60


class Result(ABC):
    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """The main table, unrounded."""

    @abstractmethod
    def summary(self) -> str:
        """The result in words."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything that `--json` prints."""

    def plot(self) -> "Figure":
        """A matplotlib figure, which a notebook shows and `savefig` writes."""
        from medgraph.report.plots import plot

        return plot(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = self.tidy().to_html(index=False, max_rows=NOTEBOOK_ROWS, na_rep="")
        return f"<pre>{html.escape(self.summary())}</pre><details><summary>Table</summary>{table}</details>"


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with None for what is missing or infinite."""
    return [
        {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()}
        for row in table.to_dict("records")
    ]


def listed(names: Iterable[object], most: int = 12) -> str:
    """'a', 'a and b', 'a, b and c'."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """A confidence level, with the digits that tell it from 100%."""
    return f"{round(100 * share, max(1, 1 - math.floor(math.log10(100 * (1 - share))))):g}%"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def interval_text(estimate: float, lower: float, upper: float) -> str:
    """An estimate and its interval, to the digit that Monte Carlo error (about 1% of the width) leaves in doubt."""
    width = upper - lower
    decimals = max(0, 1 - math.floor(math.log10(width / 2))) if 0 < width < math.inf else 3
    if 0 < lower < width / 10:  # a skewed ratio keeps its small end
        decimals = max(decimals, min(decimals + 2, 1 - math.floor(math.log10(lower))))
    return f"{estimate:z.{decimals}f} ({lower:z.{decimals}f} to {upper:z.{decimals}f})"


def table_text(table: pd.DataFrame) -> str:
    """Left-aligned columns, indented, for a terminal."""
    rows = [[str(name) for name in table.columns], *table.astype(object).fillna("").map(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )
