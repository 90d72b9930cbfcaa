"""The tables of one or more estimates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.gformula.checks import plain_differences, predictive_checks
from medgraph.gformula.curves import curve_table
from medgraph.gformula.estimands import INTERACTIONS
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.intervals import interval, median, monte_carlo_error
from medgraph.gformula.level_choice import widened

COLUMNS = [*Key._fields, "estimate", "lower", "upper"]
DETAILS = ["interval", "sd", "mc_error"]
FOUR_WAY = ("cde", *INTERACTIONS, "nie_control", "total")
FURTHEST_MEAN = 0.1  # from the median, as a share of the 95% interval


def keyed_table(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """Levels keep their own types, and what does not apply is None."""
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    return table.astype(dict.fromkeys(columns[len(Key._fields) :], float))


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """A copy for the user. It has a subgroup or a visit column only where the design has them."""
    table = table.drop(columns=[name for name in ("subgroup", "visit") if name in table and table[name].isna().all()])
    return table.fillna({"subgroup": "all"})


def heavy_tailed(draws: Mapping[Key, Floats]) -> set[tuple[str, str, Any]]:
    """The outcome, contrast and level of each table in which a few wild draws would decide a difference's mean."""
    found = set()
    for key, values in draws.items():
        if key.scale == "difference" and key.effect not in (*INTERACTIONS, "remainder", "proportion_mediated"):
            ordered = np.sort(values)
            lower, middle, upper = ordered[(len(ordered) * np.array([0.025, 0.5, 0.975])).astype(int)]
            if upper - lower > 1e-12 and abs(values.mean() - middle) > FURTHEST_MEAN * (upper - lower):
                found.add((key.outcome, key.contrast, key.level))
    return found


def summarise(
    draws: Mapping[Key, Floats], level: float, total_level: float, factors: Mapping[Key, float]
) -> pd.DataFrame:
    """Means for differences, which then add up. Medians for ratios, proportions and tables with heavy tails."""
    rows, heavy = [], heavy_tailed(draws)
    for key, values in draws.items():
        is_ratio = key.scale != "difference"
        has_moments = not is_ratio and key.effect != "proportion_mediated"
        own_level = widened(total_level if key.effect == "total" else level, factors.get(key, 1))
        lower, upper = (
            np.exp(np.minimum(interval(np.log(values), own_level), 700)) if is_ratio else interval(values, own_level)
        )
        # A narrow interval of a skewed effect can leave out the mean as well.
        by_mean = (
            has_moments and (key.outcome, key.contrast, key.level) not in heavy and lower <= values.mean() <= upper
        )
        estimate = np.clip(values.mean() if by_mean else median(values), lower, upper)
        spread = values.std(ddof=1) if has_moments else np.nan
        rows.append((*key, estimate, lower, upper, own_level, spread, monte_carlo_error(values, not by_mean)))
    return keyed_table(rows, COLUMNS + DETAILS)


@dataclass(frozen=True, eq=False)
class Estimates:
    """One estimate for each outcome (or for each mediator, if taken separately)."""

    parts: tuple[Estimate, ...]
    level: float  # of the intervals; the total effect, which nothing selected, keeps the one asked for
    notes: tuple[Note, ...] = ()

    @property
    def options(self) -> EffectOptions:
        return self.parts[0].options

    @property
    def reliability(self) -> dict[str, float]:
        """As stated, by mediator."""
        return {name: share for estimate in self.parts for name, share in estimate.reliability.items()}

    @cached_property
    def draws(self) -> dict[Key, Floats]:
        return {key: values for estimate in self.parts for key, values in estimate.draws.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.summarise(self.draws)

    @cached_property
    def medians(self) -> set[tuple[str, str, Any]]:
        """The outcome, contrast and level of each table whose differences are medians, and so need not add up."""
        return heavy_tailed(self.draws)

    @cached_property
    def choice_factors(self) -> dict[Key, float]:
        """Of the effects at each level that was chosen to lead with."""
        factors: dict[Key, float] = {}
        for estimate in self.parts:
            for contrast, factor in estimate.choice_factors.items():
                if factor > 1:
                    chosen = contrast, estimate.headline_measure(contrast).level
                    factors |= {key: factor for key in estimate.draws if (key.contrast, key.level) == chosen}
        return factors

    def summarise(self, draws: Mapping[Key, Floats]) -> pd.DataFrame:
        return summarise(reported(draws), self.level, self.options.interval, self.choice_factors)

    @property
    def draw_table(self) -> pd.DataFrame:
        """One column for each row of `table`."""
        draws = reported(self.draws)
        size = min(map(len, draws.values()))
        keys = shown(pd.DataFrame(list(draws), dtype=object))
        columns = pd.MultiIndex.from_tuples(
            [tuple("" if part is None else part for part in key) for key in keys.to_numpy()], names=list(keys)
        )
        return pd.DataFrame(np.array([values[:size] for values in draws.values()]).T, columns=columns)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """One row a model, with R-hat and divergences if chains ran, or else Pareto k."""
        table = pd.DataFrame(
            [
                {
                    "outcome": estimate.models[-1].name,
                    "model": model.name,
                    "draws": len(posterior.free),
                    **asdict(posterior.diagnostics),
                }
                for estimate in self.parts
                for model, posterior in zip(estimate.models, estimate.posteriors, strict=True)
            ]
        )
        return table.astype({"r_hat": float, "divergences": "Int64", "pareto_k": float})

    def four_way(self) -> pd.DataFrame:
        """The four-way decomposition of the total effect (VanderWeele, 2014)."""
        draws = {
            key: values
            for effect in FOUR_WAY
            for key, values in self.draws.items()
            if key.effect == effect and key.scale == "difference"
        }
        return shown(summarise(draws, self.level, self.options.interval, self.choice_factors)[COLUMNS])

    @cached_property
    def unadjusted(self) -> pd.DataFrame:
        """The plain difference between arms, to set beside the model's total effect."""
        rows = {row[0]: (*row[0], *row[1:]) for estimate in self.parts for row in plain_differences(estimate)}
        return keyed_table(list(rows.values()), COLUMNS).drop(columns=["effect", "mediator"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Empty unless an outcome is survival."""
        return curve_table(self.parts, self.level)

    def coefficients(self) -> pd.DataFrame:
        """Every model's parameters, on the scale of the data."""
        return pd.DataFrame(
            [
                (
                    estimate.models[-1].name,
                    ", ".join(estimate.study.roles.candidates),
                    model.name,
                    equation,
                    term,
                    values.mean(),
                    values.std(ddof=1),
                    *interval(values, estimate.options.interval),
                )
                for estimate in self.parts
                for model, posterior in zip(estimate.models, estimate.posteriors, strict=True)
                for (equation, term), values in model.reported(posterior.free).items()
            ],
            columns=["outcome", "mediator", "model", "equation", "term", "estimate", "sd", "lower", "upper"],
        )

    @cached_property
    def predictive_checks(self) -> pd.DataFrame:
        rows = [row for estimate in self.parts for row in predictive_checks(estimate)]
        return pd.DataFrame(rows).drop_duplicates(["model", "arm", "statistic"], ignore_index=True)


def reported(draws: Mapping[Key, Floats]) -> dict[Key, Floats]:
    return {key: values for key, values in draws.items() if key.effect not in INTERACTIONS}
