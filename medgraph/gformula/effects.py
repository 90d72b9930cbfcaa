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
from medgraph.gformula.estimands import INTERACTIONS
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.intervals import interval, median, monte_carlo_error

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


@dataclass(frozen=True, eq=False)
class Estimates:
    """One estimate for each outcome (or for each mediator, if taken separately)."""

    parts: tuple[Estimate, ...]
    level: float  # of the intervals; the total effect, which nothing selected, keeps the one asked for
    notes: tuple[Note, ...] = ()

    @property
    def options(self) -> EffectOptions:
        return self.parts[0].options

    @cached_property
    def draws(self) -> dict[Key, Floats]:
        return {key: values for estimate in self.parts for key, values in estimate.draws.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.summarise(self.draws)

    def summarise(self, draws: Mapping[Key, Floats]) -> pd.DataFrame:
        return summarise(reported(draws), self.level, self.options.interval)

    @property
    def draw_table(self) -> pd.DataFrame:
        """One column for each row of `table`."""
        draws = reported(self.draws)
        size = min(map(len, draws.values()))
        columns = pd.MultiIndex.from_tuples(
            [tuple("" if part is None else part for part in key) for key in draws], names=Key._fields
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
        return summarise(draws, self.level, self.options.interval)[COLUMNS]

    @cached_property
    def unadjusted(self) -> pd.DataFrame:
        """The plain difference between arms, to set beside the model's total effect."""
        rows = {row[0]: (*row[0], *row[1:]) for estimate in self.parts for row in plain_differences(estimate)}
        return keyed_table(list(rows.values()), COLUMNS).drop(columns=["effect", "mediator"])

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
