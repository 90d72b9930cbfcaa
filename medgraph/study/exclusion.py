"""The columns that `exclude` takes out are dropped before anything reads them."""

import pandas as pd

from medgraph.core.notes import Note
from medgraph.study.names import names_grouping, names_participant
from medgraph.study.roles import Roles

NAMES_SHOWN = 5
MOST_NAMES_READ = 1_000  # more than these are an array's columns


def without_excluded(frame: pd.DataFrame, roles: Roles, notes: list[Note]) -> pd.DataFrame:
    """One that is named like a participant or a site stays, as its rows are no more independent for being excluded."""
    excluded = roles.excluded
    if not excluded:
        return frame
    notes.append(Note("excluded", n=len(excluded), names=excluded[:NAMES_SHOWN]))
    if len(excluded) <= MOST_NAMES_READ:
        excluded = tuple(name for name in excluded if not names_participant(name) and not names_grouping(name))
    return frame.loc[:, ~frame.columns.astype(object).isin(excluded)]
