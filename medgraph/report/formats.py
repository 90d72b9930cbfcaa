"""Numbers and tables as text, and tables as rows for JSON."""

import json
import math
from typing import Any

import pandas as pd

MINUS = "\N{MINUS SIGN}"  # a line never breaks after it; CSV files get a hyphen instead
ROUNDING = 1e-12  # what is left of an effect that is zero by construction


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with None for what is missing or infinite."""
    return [
        {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()}
        for row in table.to_dict("records")
    ]


def percent(share: float) -> str:
    """A confidence level, with the digits that tell it from 100%."""
    return f"{round(100 * share, max(1, 1 - math.floor(math.log10(100 * (1 - share))))):g}%"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def interval_text(estimate: float, lower: float, upper: float, least_width: float = 0) -> str:
    """An estimate and its interval, to the digit that Monte Carlo error (about 1% of the width) leaves in doubt."""
    width = max(upper - lower, least_width)
    if max(abs(estimate), abs(lower), abs(upper)) < ROUNDING:
        return "0 (0 to 0)"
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


def paragraphs(*blocks: list[str]) -> str:
    """Each block's lines, with a blank line between the blocks that have any."""
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, allow_nan=False)
