"""The result of `mediate`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from medgraph.api.arviz_export import to_arviz
from medgraph.api.result import Result
from medgraph.gformula.effects import COLUMNS, Estimates
from medgraph.report import effects_text


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result):
    """Direct and indirect effects, for each outcome (or for each mediator, if taken separately)."""

    computed: Estimates

    @property
    def level(self) -> float:
        """Of the intervals. The total effect, which nothing selected, keeps the level that was asked for."""
        return self.computed.level

    @property
    def draws(self) -> pd.DataFrame:
        """One column for each row of `tidy()`, so that `draws["nie"]` holds the indirect effects."""
        return self.computed.draw_table

    @property
    def diagnostics(self) -> pd.DataFrame:
        """One row a model: its effective size, and R-hat and divergences for NUTS or Pareto k for a Laplace fit."""
        return self.computed.diagnostics

    def coefficients(self) -> pd.DataFrame:
        """Every model's parameters, on the scale of the data."""
        return self.computed.coefficients()

    def four_way(self) -> pd.DataFrame:
        """The total as the controlled direct effect, two interactions and the pure indirect effect."""
        return self.computed.four_way()

    def unadjusted(self) -> pd.DataFrame:
        """The plain difference between arms, to set beside the model's total effect."""
        return self.computed.unadjusted.copy()

    def predictive_check(self) -> pd.DataFrame:
        """Observed statistics beside their 95% range in data simulated from each model."""
        return self.computed.predictive_checks.copy()

    def to_arviz(self) -> Any:
        """The effects and the coefficients, as a DataTree for ArviZ 1 or as InferenceData for ArviZ 0."""
        return to_arviz(self.computed)

    def tidy(self, details: bool = False) -> pd.DataFrame:
        """One row an effect. `details` adds the interval's level, the posterior SD and the Monte Carlo error."""
        return (self.computed.table if details else self.computed.table[COLUMNS]).copy()

    def summary(self) -> str:
        return effects_text.summary(self.computed)

    def to_dict(self) -> dict[str, Any]:
        return effects_text.record(self.computed)
