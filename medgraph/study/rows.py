"""Which rows count, and how often."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medgraph.core import limits
from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.study.totals import margin_rows, n_summary_rows
from medgraph.study.variables import encode, level_key, numbers_of

_YES = {"1.0", "yes", "y", "true", "t", "eligible"}
_NO = {"0.0", "no", "n", "false", "f", "ineligible"}


def counted_rows(
    frame: pd.DataFrame, count: str | None, in_use: Sequence[str], notes: list[Note]
) -> tuple[pd.DataFrame, Floats]:
    """The rows that stand for at least one observation of their own, and for how many."""
    if frame.empty:
        raise MedgraphError("The data have no rows.")
    if count is None:
        frequency = next((name for name in frame.columns if name.casefold() in ("count", "freq", "frequency")), None)
        if frequency is not None:
            notes.append(Note("unused_frequencies", name=frequency))
        if n_summaries := n_summary_rows(frame, in_use):
            notes.append(Note("summary_rows", n=n_summaries))
            frame = frame.iloc[:-n_summaries]
        return frame, np.ones(len(frame))
    counts = numbers_of(frame[count], "count")
    wrong = ~((counts >= 0) & (counts == np.round(counts)))
    if wrong.any():
        value = counts[wrong.argmax()]
        raise MedgraphError(
            f"Column '{count}' holds counts, so each must be a whole number, zero or more. "
            f"Data row {wrong.argmax() + 1} has {'none' if np.isnan(value) else format(value, 'g')}. "
            "If they are survey weights, give them as weights (--weights) in place of count."
        )
    if not counts.any():
        raise MedgraphError(f"Every count in column '{count}' is zero.")
    if not counts.all():
        frame, counts = frame[counts > 0], counts[counts > 0]
    margins = margin_rows(frame, counts, in_use, count)
    if margins.any():
        notes.append(Note("margin_rows", n=int(margins.sum()), count=count))
        frame, counts = frame[~margins], counts[~margins]
    limits.check(counts.sum(), limits.OBSERVATIONS, "observations", f"Check column '{count}'.")
    return frame, counts


def eligible_rows(
    frame: pd.DataFrame, counts: Floats, eligible: str | None, notes: list[Note]
) -> tuple[pd.DataFrame, Floats]:
    if eligible is None:
        return frame, counts
    variable, codes = encode(frame[eligible], "nominal", None, None)
    keys = [level_key(level) for level in variable.levels]
    if not set(keys) <= _YES | _NO or np.any(codes < 0):
        found = quoted(variable.levels) + (" and empty cells" if np.any(codes < 0) else "")
        raise MedgraphError(f"eligible must be yes or no (or 1 or 0) in every row, but '{eligible}' holds {found}.")
    kept = np.array([key in _YES for key in keys])[codes]
    if not kept.any():
        raise MedgraphError(f"No row is eligible by column '{eligible}'.")
    if not kept.all():
        notes.append(Note("ineligible", n=counts[~kept].sum(), name=eligible))
    return frame[kept], counts[kept]
