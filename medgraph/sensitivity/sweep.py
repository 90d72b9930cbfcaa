"""What the two sensitivity analyses share: the effects at each value of one setting."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from medgraph.gformula.effects import COLUMNS, DETAILS, Effects
from medgraph.gformula.wording import (
    MAIN,
    describe_studies,
    effect_name,
    headline_rows,
    in_order,
    interval_words,
    row_text,
    title,
)
from medgraph.results import Result, records, table_text


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    setting: ClassVar[str]
    effects: Effects
    table: pd.DataFrame
    tipping_points: pd.DataFrame

    @abstractmethod
    def method_words(self) -> str: ...

    @abstractmethod
    def tipping_words(self) -> list[str]: ...

    def tidy(self, details: bool = False) -> pd.DataFrame:
        """The rows of `Effects.tidy()` at each value of the setting."""
        return self.table[[*COLUMNS, self.setting, *DETAILS * details]].copy()

    def grids(self) -> list[tuple[str, pd.DataFrame]]:
        """A titled table for each contrast, with a row for each value."""
        blocks = []
        for analysis in self.effects.analyses:
            for contrast in analysis.study.contrasts:
                lines = [
                    {self.setting: f"{value:g}", **{effect_name(row): row_text(row) for row in in_order(part, MAIN)}}
                    for value, part in headline_rows(self.table, analysis, contrast.label).groupby(self.setting)
                ]
                if lines:
                    words = analysis.headline_measure(contrast.label).words
                    blocks.append((title(analysis, contrast.label, words), pd.DataFrame(lines)))
        return blocks

    def summary(self) -> str:
        blocks = [f"{heading}\n{table_text(grid)}" for heading, grid in self.grids()]
        closing = [self.method_words(), interval_words(self.effects), *self.tipping_words()]
        return "\n\n".join([describe_studies(self.effects), *blocks, "\n".join(closing)])

    def to_dict(self) -> dict[str, Any]:
        return {"effects": records(self.tidy(details=True)), "tipping_points": records(self.tipping_points)}
