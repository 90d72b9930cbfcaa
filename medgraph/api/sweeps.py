"""The results of `assess_sensitivity` and `assess_missingness`."""

from __future__ import annotations  # so that a signature can be shown before its types are imported

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from medgraph.api.result import Result
from medgraph.gformula.effects import shown
from medgraph.report import sweep_text
from medgraph.report.names import plain, plain_record
from medgraph.sensitivity.delta_sweep import DeltaSweep
from medgraph.sensitivity.shift_sweep import ShiftSweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    """The effects at each value of one setting."""

    computed: DeltaSweep | ShiftSweep

    @property
    def tipping_points(self) -> pd.DataFrame:
        """One row an effect, with the point at which its conclusion changes."""
        return self.computed.tipping_points.copy()

    def tidy(self, details: bool = False) -> pd.DataFrame:
        """The rows of `Effects.tidy()` at each value of the setting."""
        return shown(self.computed.table[self.computed.columns(details)])

    def summary(self) -> str:
        return plain(sweep_text.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        return dict(plain_record(sweep_text.record(self.computed)))


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(SweepResult):
    """The effects with a hidden confounder, at each `delta`, and their tipping points."""

    computed: DeltaSweep

    def by_rho(self) -> pd.DataFrame:
        """Each indirect effect at each correlation between the errors of the mediator and the outcome."""
        return self.computed.by_rho.copy()

    def plot_rho(self) -> Figure:
        """Those effects and their intervals, with the tipping points marked."""
        from medgraph.report.tipping_figure import tipping_figure

        return tipping_figure(self.computed)


@dataclass(frozen=True, eq=False, repr=False)
class Missingness(SweepResult):
    """The effects with one column's missing values shifted, at each `shift`."""

    computed: ShiftSweep

    @property
    def column(self) -> str:
        """The column that was shifted."""
        return self.computed.column
