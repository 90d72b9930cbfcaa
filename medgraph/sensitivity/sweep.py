"""What the two sensitivity analyses share: the effects at each value of one setting."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from medgraph.gformula.effects import COLUMNS, DETAILS, Estimates


@dataclass(frozen=True, eq=False)
class Sweep:
    setting: ClassVar[str]
    effects: Estimates
    table: pd.DataFrame
    tipping_points: pd.DataFrame

    def columns(self, details: bool) -> list[str]:
        return [*COLUMNS, self.setting, *DETAILS] if details else [*COLUMNS, self.setting]
