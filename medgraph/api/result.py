"""What every result can do."""

from __future__ import annotations  # so that a signature can be shown before its types are imported

import html
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from medgraph.report.formats import json_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTEBOOK_ROWS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """A stage's answer. `computed` is the plain data behind it, whose form may change between versions."""

    computed: Any

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """The main table, unrounded."""

    @abstractmethod
    def summary(self) -> str:
        """The result in words."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything that `--json` prints."""

    def plot(self) -> Figure:
        """A matplotlib figure, which a notebook shows and `savefig` writes."""
        from medgraph.report.plots import plot

        return plot(self.computed)

    def to_json(self) -> str:
        """`to_dict()` as JSON text."""
        return json_text(self.to_dict())

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = self.tidy().to_html(index=False, max_rows=NOTEBOOK_ROWS, na_rep="")
        return f"<pre>{html.escape(self.summary())}</pre><details><summary>Table</summary>{table}</details>"
