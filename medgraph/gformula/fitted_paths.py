"""Each fitted path beside the binned data.

A path is a model's mean as one predictor varies, averaged over the others as they were observed. A bin's point is the
path there, moved by how far the bin's responses lie from their own fitted means. So the points are adjusted for the
other predictors, and under a right model they scatter around the path.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.seeds import generator
from medgraph.core.threads import single_blas_thread
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.families.family import Categorical, Response
from medgraph.families.interval_censored import IntervalCensored
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.families.transformation import Transformation
from medgraph.gformula.completion import as_modelled
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.regression.design import design
from medgraph.regression.model import Model, Parameters
from medgraph.study.variables import Variable

FEWEST_PEOPLE = 5  # in a bin, so that no point shows anyone's own values
OBSERVATIONS_A_BIN = 25
MOST_BINS = 10
MOST_ROWS = 50_000
MOST_PATHS = 48
N_DRAWS = 200
N_AVERAGED = 40  # rows that stand for the other predictors' distribution
N_STEPS = 21
SCORES = np.linspace(-4, 4, 129)  # of the normal error, for the mean of a transformation model


class Series(NamedTuple):
    arm: int | None  # None for all arms together
    x: Floats  # numbers, or the places of levels
    fitted: Floats
    lower: Floats
    upper: Floats
    bin_x: Floats
    bin_y: Floats
    bin_people: Ints


class FittedPath(NamedTuple):
    model: Model
    level: Any  # the measure that is shown; None for a mean, which for an ordinal response is of its rank
    predictor: Variable
    series: list[Series]


class FittedPaths(NamedTuple):
    treatment: Variable
    paths: list[FittedPath]
    n_left_out: int
    interval: float


@single_blas_thread()
def fitted_paths(effects: Estimates, most: int = MOST_PATHS) -> FittedPaths:
    """The treatment to each mediator, each mediator to the outcome by arm, and then every other curve."""
    wanted = [(estimate, *path) for estimate in effects.parts for path in _paths_of(estimate)]
    fits: dict[Model, _Fit] = {}
    paths = []
    # Where there are too many, the paths to the outcome come first, as a missed curve there does most harm.
    kept = sorted(sorted(range(len(wanted)), key=lambda place: not wanted[place][3])[:most])
    for estimate, model, name, by_arm in (wanted[place] for place in kept):
        if model not in fits:
            fits[model] = _Fit(estimate, model)
        arms: list[int | None] = [*range(len(estimate.study.treatment.levels))] if by_arm else []
        series = [own for arm in arms or [None] if (own := fits[model].series(name, arm))]
        paths.append(FittedPath(model, fits[model].level, estimate.study.variables[name], series))
    return FittedPaths(effects.parts[0].study.treatment, paths, len(wanted) - len(paths), effects.options.interval)


def _paths_of(estimate: Estimate) -> Iterator[tuple[Model, str, bool]]:
    """The model, the predictor, and whether each arm is shown."""
    roles, outcome = estimate.study.roles, estimate.models[-1]
    first = [model for model in estimate.models if model.role == "mediator"] or [outcome]
    paths = {(model, roles.treatment): False for model in first}
    held = [model.family.variable for model in first if model.name in outcome.predictors]
    latest = {variable.column: variable.name for variable in held} if estimate.study.visits else {}
    paths |= {(outcome, name): True for name in (latest.values() if estimate.study.visits else roles.candidates)}
    for model in [outcome] if estimate.study.visits else estimate.models:
        for part in (part for term in model.terms for part in term.parts if part.function):
            paths.setdefault((model, part.variable.name), False)
    return ((model, name, by_arm) for (model, name), by_arm in paths.items())


class _Fit:
    """One model on the rows that have its response. Missing predictors take their first imputation."""

    def __init__(self, estimate: Estimate, model: Model) -> None:
        self.model, self.family, self.interval = model, model.family, estimate.options.interval
        rows = np.flatnonzero(~np.isnan(as_modelled(estimate.study, estimate.options).values(model.name)))
        if len(rows) > MOST_ROWS:
            rows = generator(estimate.options.seed, "fits").choice(rows, MOST_ROWS, replace=False)
        self.study = study = estimate.datasets[0].rows(rows)
        self.response = Response.of(study, model.name)
        self.values = {name: study.values(name) for name in (study.roles.treatment, *model.predictors)}
        free = estimate.posteriors[estimate.models.index(model)].free
        self.draws = model.unpack(free[np.linspace(0, len(free) - 1, N_DRAWS).astype(np.intp)])
        self.centre = model.unpack(free.mean(axis=0)[None])
        self.level, self.mixture = self._measure()
        self.seen, self.due = self._seen_and_due()

    def _measure(self) -> tuple[Any, Floats]:
        """What is shown, and its weights on the family's measures."""
        family, levels = self.family, [measure.level for measure in self.family.measures]
        if family.variable.type == "ordinal" and isinstance(family, Categorical):
            return None, family.codes + 1
        place = levels.index("risk") if family.variable.type == "survival" else 0
        if isinstance(family, Categorical):  # the level that goes most with the treatment
            dose, weights = self.values[self.study.roles.treatment], self.study.weights
            place = int(
                np.abs(family.measured(self.response) @ (weights * (dose - np.average(dose, 0, weights)))).argmax()
            )
        return levels[place], np.eye(len(levels))[place]

    def _eta(self, values: Mapping[str, Floats], parameters: Parameters) -> Floats:
        """Equations x draws x rows."""
        return parameters.coefficients @ design(self.model.terms, values, self.family.has_intercept)

    def _means(self, values: Mapping[str, Floats], parameters: Parameters) -> Floats:
        """Draws x rows."""
        eta, arms = self._eta(values, parameters), values[self.study.roles.treatment]
        means = np.empty(eta.shape[1:])
        for stratum, aux in enumerate(parameters.aux):
            own = self.model.strata_of(arms, values) == stratum
            if own.any() and isinstance(self.family, Transformation):
                means[:, own] = _transformed_means(self.family, eta[0][:, own], aux)
            elif own.any():
                means[:, own] = np.tensordot(self.mixture, self.family.expected(eta[..., own], aux[..., None]), 1)
        return means

    def _seen_and_due(self) -> tuple[Floats, Floats]:
        """Each row's response, and what the model expects of it. For survival these are numbers of events."""
        family, response = self.family, self.response
        if not isinstance(family, PiecewiseExponential | CompetingHazards):
            return self.mixture @ family.measured(response), self._means(self.values, self.centre)[
                0
            ] * response.exposure
        eta = self._eta(self.values, self.centre)[:, 0]
        seen, due = np.empty((2, eta.shape[1]))
        for rows, aux in zip(self.model.strata(self.study), self.centre.aux, strict=True):
            seen[rows], due[rows] = _events(family, response.rows(rows), eta[:, rows], aux[:, 0])
        return seen, due

    def series(self, name: str, arm: int | None) -> Series | None:
        study, x = self.study, self.study.values(name)
        bins = self._bins(name, np.ones(len(x), bool) if arm is None else study.arms() == arm)
        if not bins:
            return None
        has_levels = bool(study.variables[name].levels)
        bin_x = np.array([x[rows[0]] if has_levels else np.average(x[rows], 0, study.weights[rows]) for rows in bins])
        steps = (
            bin_x
            if has_levels or len(bins) == 1
            else np.union1d(bin_x, np.linspace(bin_x[0], bin_x[-1], N_STEPS - len(bins)))
        )
        held = {} if arm is None else {study.roles.treatment: float(arm)}
        others = self._typical_rows({**held, name: bin_x[len(bins) // 2]})
        values = {key: np.tile(column, len(steps)) for key, column in others.items()}
        values[name] = np.repeat(steps, N_AVERAGED)
        draws = self._means(values, self.draws).reshape(N_DRAWS, len(steps), N_AVERAGED).mean(axis=2)
        lower, upper = np.quantile(draws, [(1 - self.interval) / 2, (1 + self.interval) / 2], axis=0)
        fitted = self._means(values, self.centre).reshape(len(steps), N_AVERAGED).mean(axis=1)
        points = [
            self._point(on_path, rows) for on_path, rows in zip(np.interp(bin_x, steps, fitted), bins, strict=True)
        ]
        return Series(
            arm, steps, fitted, lower, upper, bin_x, np.array(points), np.array(list(map(self._people, bins)))
        )

    def _typical_rows(self, held: Mapping[str, float]) -> dict[str, Floats]:
        """Rows at evenly spaced quantiles of the linear predictor, so that a few average as all of them would."""
        values = self.values | {name: np.full(self.study.n_rows, value) for name, value in held.items()}
        order = np.argsort(self._eta(values, self.centre)[-1, 0], kind="stable")
        reached = np.cumsum(self.study.weights[order])
        rows = order[np.searchsorted(reached, (np.arange(N_AVERAGED) + 0.5) / N_AVERAGED * reached[-1])]
        return {name: column[rows] for name, column in values.items()}

    def _people(self, rows: Ints) -> int:
        study = self.study
        return round(study.counts[rows].sum()) if study.person is None else len(np.unique(study.person[rows]))

    def _bins(self, name: str, chosen: Flags) -> list[Ints]:
        """The rows at each level, or in each of some equal shares of a number's range that keep ties together."""
        rows = np.flatnonzero(chosen)
        x, counts = self.study.values(name)[rows], self.study.counts[rows]
        if not self.study.variables[name].levels and len(rows):
            n_bins = int(np.clip(counts.sum() // OBSERVATIONS_A_BIN, 3, MOST_BINS))
            n_bins = max(1, min(n_bins, self._people(rows) // FEWEST_PEOPLE))
            place = np.unique(x, return_inverse=True)[1]
            totals = np.bincount(place, counts)
            x = ((np.cumsum(totals) - totals / 2) * n_bins // counts.sum())[place]
        return [own for value in np.unique(x) if self._people(own := rows[x == value]) >= FEWEST_PEOPLE]

    def _point(self, on_path: float, rows: Ints) -> float:
        """A count's misfit multiplies its mean, and that of survival its hazard. Any other is added."""
        weights, variable = self.study.weights[rows], self.family.variable
        seen, due = weights @ self.seen[rows], weights @ self.due[rows]
        if variable.type in ("count", "survival"):
            ratio = seen / due if due > 0 else np.nan
            return float(on_path * ratio if variable.type == "count" else 1 - (1 - on_path) ** ratio)
        point = on_path + (seen - due) / weights.sum()
        return float(point if self.level is None else np.clip(point, 0, 1))


def _transformed_means(family: Transformation, eta: Floats, aux: Floats) -> Floats:
    """Draws x rows. Each draw's mean is a smooth function of eta alone, so it is tabled and interpolated."""
    table = np.linspace(eta.min(), eta.max() + 1e-9, 16 if len(eta) > 1 else 128)
    grid = np.broadcast_to(table[:, None], (1, len(eta), len(table), 1))
    means = family.quantile(grid, aux[..., None, None], special.ndtr(SCORES)) @ special.softmax(-(SCORES**2) / 2)
    return np.array([np.interp(own, table, tabled) for own, tabled in zip(eta, means, strict=True)])


def _events(
    family: PiecewiseExponential | CompetingHazards, response: Response, eta: Floats, aux: Floats
) -> tuple[Floats, Floats]:
    """Each row's events up to the horizon, and those expected in its own follow-up, which allows for censoring."""
    status, time = response
    if isinstance(family, CompetingHazards):
        from medgraph.regression.derivatives import derivatives_at  # it loads numba

        # The score of the event's equations is the events seen less those expected.
        until = Response(status * (time <= family.horizon), np.minimum(time, family.horizon))
        scores = derivatives_at(family, family.observed(until), eta, aux, np.ones(len(time))).score
        seen = (until.values == 1).astype(float)
        return seen, seen - scores[family.steady_equations == 0].sum(axis=0)
    if not (isinstance(family, IntervalCensored) and family.at_visits):
        return status * (time <= family.horizon), family.cumulative_hazard(eta, aux, np.minimum(time, family.horizon))
    visits, due = family.visits[: np.searchsorted(family.visits, family.horizon) + 1], np.zeros(len(time))
    for before, visit in pairwise(visits):
        hazard = family.cumulative_hazard(eta, aux, visit) - family.cumulative_hazard(eta, aux, before)
        due -= (time >= visit) * np.expm1(-hazard)
    return status * (time <= visits[-1]), due
