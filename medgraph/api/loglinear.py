"""The results of `fit_loglinear` and `search_loglinear`."""

from __future__ import annotations  # so that a signature can be shown before its types are imported

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from medgraph.api.result import Result
from medgraph.core.errors import MedgraphError
from medgraph.loglinear.fit import FittedTable, NestedTest
from medgraph.loglinear.search.selection import TableSearch
from medgraph.report import loglinear_text

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearFit(Result):
    """A Poisson GLM on the cell counts of a table."""

    computed: FittedTable

    @property
    def generators(self) -> list[list[str]]:
        """The model's largest terms."""
        return self.computed.generators

    @property
    def name(self) -> str:
        """Such as [a,b][b,c]."""
        return self.computed.name

    @property
    def graph(self) -> networkx.Graph:
        """The interaction graph."""
        return self.computed.graph

    @property
    def is_fitted(self) -> bool:
        """False if a search selected a graph too tangled to fit. It then has only its generators, name and graph."""
        return self.computed.is_fitted

    @property
    def g2(self) -> float:
        """The deviance from the saturated model."""
        return self.computed.g2

    @property
    def df(self) -> int:
        """The degrees of freedom of G², corrected for empty cells."""
        return self.computed.df

    @property
    def nominal_df(self) -> int:
        """The cells less the parameters."""
        return self.computed.nominal_df

    @property
    def p_value(self) -> float:
        """Of G²: from chi-squared, or by simulation if the table is sparse."""
        return self.computed.goodness_of_fit.p_value

    @property
    def p_method(self) -> str:
        """How `p_value` was found."""
        return loglinear_text.p_method(self.computed)

    @property
    def p_chi_squared(self) -> float:
        """The p-value from chi-squared, however sparse the table."""
        return self.computed.p_chi_squared

    @property
    def aic(self) -> float:
        """It counts nominal parameters."""
        return self.computed.aic

    @property
    def bic(self) -> float:
        """With the number of observations, not of cells, as the sample size."""
        return self.computed.bic

    @property
    def on_boundary(self) -> bool:
        """Whether empty cells make some fitted counts zero."""
        return self.computed.on_boundary

    def fitted(self) -> pd.DataFrame:
        """Observed and fitted counts with residuals, indexed by cell. A wide table lists only its occupied cells."""
        return self.computed.fitted()

    def compare(self, larger: LoglinearFit) -> Comparison:
        """The likelihood-ratio test of this model within a larger one of the same table."""
        if not isinstance(larger, LoglinearFit):
            raise MedgraphError("compare takes another fit on the same variables, as fit_loglinear returns it.")
        return Comparison(self.computed.compare(larger.computed))

    def tidy(self) -> pd.DataFrame:
        """The coefficients, against each variable's first level."""
        return self.computed.coefficients.copy()

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self.is_fitted else f"<pre>{html.escape(self.summary())}</pre>"

    def summary(self) -> str:
        return loglinear_text.fit_summary(self.computed)

    def to_dict(self) -> dict[str, Any]:
        return loglinear_text.fit_record(self.computed)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The likelihood-ratio test of one loglinear model within a larger one."""

    computed: NestedTest

    @property
    def g2(self) -> float:
        """The difference of the two deviances."""
        return self.computed.g2

    @property
    def df(self) -> int:
        """Corrected for empty cells."""
        return self.computed.df

    @property
    def p_value(self) -> float:
        """From chi-squared."""
        return self.computed.p_value

    def tidy(self) -> pd.DataFrame:
        """The test, as one row."""
        return pd.DataFrame([self.to_dict()])

    def summary(self) -> str:
        return loglinear_text.comparison_summary(self.computed)

    def to_dict(self) -> dict[str, Any]:
        return loglinear_text.comparison_record(self.computed)


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearSearch(Result):
    """The model that a search selects, the steps to it, and its rivals."""

    computed: TableSearch

    @property
    def model(self) -> LoglinearFit:
        """The selected model."""
        return LoglinearFit(self.computed.model)

    @property
    def forward(self) -> LoglinearFit:
        """Where the forward search stopped."""
        return LoglinearFit(self.computed.forward)

    @property
    def backward(self) -> LoglinearFit:
        """Where the backward search stopped."""
        return LoglinearFit(self.computed.backward)

    @property
    def agree(self) -> bool:
        """Whether the two directions stopped at one model."""
        return self.computed.agree

    @property
    def steps(self) -> pd.DataFrame:
        """Each term that was added or removed."""
        return self.computed.steps

    @property
    def rivals(self) -> pd.DataFrame:
        """Every model of a small space, or else the best that the search met, with weights exp(-difference / 2)."""
        return self.computed.top_rivals(None)

    @property
    def is_exhaustive(self) -> bool:
        """Whether `rivals` holds every model of the space."""
        return self.computed.is_exhaustive

    def tidy(self) -> pd.DataFrame:
        """The steps taken."""
        return self.steps

    def summary(self) -> str:
        return loglinear_text.search_summary(self.computed)

    def to_dict(self) -> dict[str, Any]:
        return loglinear_text.search_record(self.computed)
