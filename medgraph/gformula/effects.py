"""The result of the g-formula."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.gformula.checks import plain_differences, predictive_checks
from medgraph.gformula.estimands import INTERACTIONS
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.intervals import interval, median, monte_carlo_error
from medgraph.posterior.sampling import CHAINS
from medgraph.results import Result, records

COLUMNS = [*Key._fields, "estimate", "lower", "upper"]
DETAILS = ["interval", "sd", "mc_error"]
FOUR_WAY = ("cde", *INTERACTIONS, "nie_control", "total")


def keyed_table(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """Levels keep their own types, and what does not apply is None."""
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    return table.astype(dict.fromkeys(columns[len(Key._fields) :], float))


def summarise(draws: Mapping[Key, Floats], level: float, total_level: float) -> pd.DataFrame:
    """Means for differences, which then add up. Medians for ratios and proportions, whose means may not exist."""
    rows = []
    for key, values in draws.items():
        is_ratio = key.scale != "difference"
        robust = is_ratio or key.effect == "proportion_mediated"
        own_level = total_level if key.effect == "total" else level
        bounds = (
            np.exp(np.minimum(interval(np.log(values), own_level), 700)) if is_ratio else interval(values, own_level)
        )
        estimate = median(values) if robust else values.mean()
        rows.append(
            (
                *key,
                estimate,
                *bounds,
                own_level,
                np.nan if robust else values.std(ddof=1),
                monte_carlo_error(values, robust),
            )
        )
    return keyed_table(rows, COLUMNS + DETAILS)


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result):
    """Direct and indirect effects, from one analysis for each outcome (or for each mediator, if taken separately)."""

    analyses: tuple[Estimate, ...]
    level: float  # of the intervals; the total effect, which nothing selected, keeps the one asked for
    notes: tuple[str, ...] = ()

    @cached_property
    def _draws(self) -> dict[Key, Floats]:
        return {key: values for analysis in self.analyses for key, values in analysis.draws.items()}

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.summarise(self._draws)

    def summarise(self, draws: Mapping[Key, Floats]) -> pd.DataFrame:
        return summarise(reported(draws), self.level, self.analyses[0].options.interval)

    def tidy(self, details: bool = False) -> pd.DataFrame:
        """One row an effect. `details` adds the interval's level, the posterior SD and the Monte Carlo error."""
        return self._table[COLUMNS + DETAILS * details].copy()

    @property
    def draws(self) -> pd.DataFrame:
        """One column for each row of `tidy()`, so that `draws["nie"]` holds the indirect effects."""
        draws = reported(self._draws)
        size = min(map(len, draws.values()))
        columns = pd.MultiIndex.from_tuples(
            [tuple("" if part is None else part for part in key) for key in draws], names=Key._fields
        )
        return pd.DataFrame(np.array([values[:size] for values in draws.values()]).T, columns=columns)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """One row a model, with its worst parameter's R-hat and effective size."""
        return pd.DataFrame(
            [
                {
                    "outcome": analysis.models[-1].name,
                    "model": model.name,
                    "draws": len(posterior.free),
                    **asdict(posterior.diagnostics),
                }
                for analysis in self.analyses
                for model, posterior in zip(analysis.models, analysis.posteriors, strict=True)
            ]
        )

    def four_way(self) -> pd.DataFrame:
        """The total as the controlled direct effect, two interactions and the pure indirect effect
        (VanderWeele, 2014).
        """
        parts = {
            key: values
            for effect in FOUR_WAY
            for key, values in self._draws.items()
            if key.effect == effect and key.scale == "difference"
        }
        return summarise(parts, self.level, self.analyses[0].options.interval)[COLUMNS]

    def unadjusted(self) -> pd.DataFrame:
        """The plain difference between arms, to set beside the model's total effect."""
        rows = {row[0]: (*row[0], *row[1:]) for analysis in self.analyses for row in plain_differences(analysis)}
        return keyed_table(list(rows.values()), COLUMNS).drop(columns=["effect", "mediator"])

    def coefficients(self) -> pd.DataFrame:
        """Every model's parameters, on the scale of the data."""
        return pd.DataFrame(
            [
                (
                    analysis.models[-1].name,
                    ", ".join(analysis.study.roles.candidates),
                    model.name,
                    equation,
                    term,
                    values.mean(),
                    values.std(ddof=1),
                    *interval(values, analysis.options.interval),
                )
                for analysis in self.analyses
                for model, posterior in zip(analysis.models, analysis.posteriors, strict=True)
                for (equation, term), values in model.reported(posterior.free).items()
            ],
            columns=["outcome", "mediator", "model", "equation", "term", "estimate", "sd", "lower", "upper"],
        )

    @cached_property
    def _checks(self) -> pd.DataFrame:
        rows = [row for analysis in self.analyses for row in predictive_checks(analysis)]
        return pd.DataFrame(rows).drop_duplicates(["model", "arm", "statistic"], ignore_index=True)

    def predictive_check(self) -> pd.DataFrame:
        """Observed statistics beside their 95% range in data simulated from each model."""
        return self._checks.copy()

    def to_arviz(self) -> Any:
        """The effects and the coefficients, as a DataTree for ArviZ 1 or as InferenceData for ArviZ 0."""
        try:
            import arviz
            import xarray
        except ImportError:
            raise MedgraphError("to_arviz needs ArviZ. Install it with: pip install arviz") from None

        groups = {"effects": reported(self._draws)}
        for number, analysis in enumerate(self.analyses):
            for model, posterior in zip(analysis.models, analysis.posteriors, strict=True):
                suffix = f" ({number + 1})" * (len(self.analyses) > 1)
                groups[f"model of {model.name.replace('/', ' ')}{suffix}"] = model.reported(posterior.free)  # type: ignore[assignment]
        size = min(len(values) for group in groups.values() for values in group.values()) // CHAINS
        arrays = {
            name: xarray.DataArray(
                np.stack([values.reshape(CHAINS, -1)[:, :size] for values in group.values()], axis=2),
                coords={
                    "chain": range(CHAINS),
                    "draw": range(size),
                    f"{name} term": [" | ".join(str(part) for part in key if part not in (None, "")) for key in group],
                },
            )
            for name, group in groups.items()
        }
        # Python 3.11 has only ArviZ 0.
        convert = getattr(arviz, "convert_to_datatree", None) or arviz.convert_to_inference_data
        return convert(xarray.Dataset(arrays))

    def summary(self) -> str:
        from medgraph.gformula.wording import describe_effects

        return describe_effects(self)

    def to_dict(self) -> dict[str, Any]:
        from medgraph.gformula.wording import cautions

        return {
            "studies": [analysis.study.to_dict() for analysis in self.analyses],
            "effects": records(self.tidy(details=True)),
            "four_way": records(self.four_way()),
            "unadjusted": records(self.unadjusted()),
            "coefficients": records(self.coefficients()),
            "diagnostics": records(self.diagnostics),
            "predictive_check": records(self.predictive_check()),
            "notes": cautions(self),
        }


def reported(draws: Mapping[Key, Floats]) -> dict[Key, Floats]:
    return {key: values for key, values in draws.items() if key.effect not in INTERACTIONS}
