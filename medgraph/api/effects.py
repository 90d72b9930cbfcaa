"""The result of `mediate`."""

from __future__ import annotations  # so that a signature can be shown before its types are imported

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from medgraph.api.arviz_export import to_arviz
from medgraph.api.result import Result
from medgraph.core.errors import MedgraphError
from medgraph.gformula.balance import balance_table
from medgraph.gformula.effects import COLUMNS, Estimates, shown
from medgraph.gformula.overlap import overlap_table
from medgraph.report import cohort_text, effects_text, form_text, subgroup_text, visit_text
from medgraph.report.names import plain, plain_record
from medgraph.sensitivity.reliability_sweep import stated_sweep, sweep_reliability
from medgraph.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        """Every model's parameters, for predictors in the data's units. `forms()` gives each model's scale.

        They are of the observed scores: `reliability` corrects the effects, and not these.
        """
        return self.computed.coefficients()

    def forms(self) -> pd.DataFrame:
        """One row a model: its family, terms, curves and products, and what each arm has of its own."""
        return form_text.form_table(self.computed)

    def plot_paths(self) -> Figure:
        """The path diagram, with an estimate and its interval on each path."""
        from medgraph.report.path_figure import path_figure

        return path_figure(self.computed)

    def plot_fits(self) -> Figure:
        """Each fitted path over the binned data."""
        from medgraph.gformula.fitted_paths import fitted_paths
        from medgraph.report.fit_figure import fit_figure

        return fit_figure(fitted_paths(self.computed), self.computed.parts[0].study)

    def plot_subgroups(self) -> Figure:
        """With a moderator, the effects in each subgroup and their differences, or the effects against its value."""
        from medgraph.report.subgroup_figure import subgroup_figure

        if not subgroup_text.is_moderated(self.computed):
            raise MedgraphError("These effects have no subgroups. Name a moderator (--moderator) to get them.")
        return subgroup_figure(self.computed)

    def curves(self) -> pd.DataFrame:
        """For survival, each cause's cumulative incidence up to the horizon in Y(0,0), Y(1,1), Y(1,0) and Y(0,1).

        Y(a,b) is the outcome under arm a with the mediators as under arm b. `observed` is the arm's own Aalen-Johansen
        estimate, which with one cause is one less the Kaplan-Meier curve.
        """
        return self._with_curves().curves.copy()

    def plot_curves(self) -> Figure:
        """The curves of `curves()`, over the Kaplan-Meier or Aalen-Johansen estimates."""
        from medgraph.report.curve_figure import curve_figure

        return curve_figure(self._with_curves())

    def _with_curves(self) -> Estimates:
        if self.computed.curves.empty:
            raise MedgraphError("Curves are for a survival outcome. Name its follow-up column with time.")
        return self.computed

    def plot_visits(self) -> Figure:
        """With `visit`, the effects at each visit."""
        from medgraph.report.visit_figure import visit_figure

        if not visit_text.panels(self.computed):
            raise MedgraphError("Effects by visit need id and visit, and an outcome at two visits or more.")
        return visit_figure(self.computed)

    def by_reliability(self, reliabilities: float | Sequence[float] | None = None) -> pd.DataFrame:
        """The rows of `tidy()` at each reliability: by default the stated one, and 0.5 to 1 as far as the data allow.

        With several stated, the value is that of the least reliable mediator, and the others' errors keep their
        proportion to it. With none stated, it is that of every continuous mediator.
        """
        sweep = sweep_reliability(self.computed, reliabilities)
        return shown(sweep.table[sweep.columns(details=False)])

    def plot_reliability(self, reliabilities: float | Sequence[float] | None = None) -> Figure:
        """The effects of `by_reliability()`, with their intervals."""
        from medgraph.report.plots import plot

        return plot(sweep_reliability(self.computed, reliabilities))

    def balance(self) -> pd.DataFrame:
        """For a cohort, each baseline column's mean or share in the two arms, and its standardised difference."""
        return balance_table(self._cohort())

    def overlap(self) -> pd.DataFrame:
        """For a cohort, one row a contrast: how much the arms' propensity scores have in common."""
        return overlap_table(self._cohort())

    def plot_overlap(self) -> Figure:
        """For a cohort, the standardised differences and each arm's propensity scores."""
        from medgraph.report.overlap_figure import overlap_figure

        return overlap_figure(self._cohort())

    def _cohort(self) -> Study:
        if (study := cohort_text.cohort_of(self.computed)) is None:
            raise MedgraphError(
                "Balance and overlap are for a cohort: they need baseline columns, people on both sides of the "
                "contrast, and a treatment that is not declared randomized."
            )
        return study

    def four_way(self) -> pd.DataFrame:
        """The total as the controlled direct effect, two interactions and the pure indirect effect."""
        return self.computed.four_way()

    def unadjusted(self) -> pd.DataFrame:
        """The plain difference between arms, to set beside the model's total effect."""
        return shown(self.computed.unadjusted)

    def predictive_check(self) -> pd.DataFrame:
        """Observed statistics beside their 95% range in data simulated from each model."""
        return self.computed.predictive_checks.copy()

    def to_arviz(self) -> Any:
        """The effects and the coefficients, as a DataTree for ArviZ."""
        return to_arviz(self.computed)

    def tidy(self, details: bool = False) -> pd.DataFrame:
        """One row an effect. `details` adds the interval's level, the posterior SD and the Monte Carlo error."""
        return shown(self.computed.table if details else self.computed.table[COLUMNS])

    def summary(self) -> str:
        words, sweep = effects_text.summary(self.computed), stated_sweep(self.computed)
        words = "\n\n".join([words, *subgroup_text.summary_blocks(self.computed)])
        if sweep is None:
            return plain(words)
        from medgraph.report import reliability_text  # it loads numba

        return plain(f"{words}\n\n{reliability_text.summary(sweep)}")

    def to_dict(self) -> dict[str, Any]:
        record, sweep = effects_text.record(self.computed), stated_sweep(self.computed)
        if sweep is None:
            return dict(plain_record(record))
        from medgraph.report import reliability_text

        return dict(plain_record(record | {"reliability": reliability_text.record(sweep)}))
