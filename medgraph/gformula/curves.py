"""Each cause's cumulative incidence over time, in the counterfactual worlds that the effects compare."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.core.threads import single_blas_thread
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.families.family import Family, Measure, Observed, Response
from medgraph.families.incidence import aalen_johansen, follow_hazards
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.gformula.averaging import Averager
from medgraph.gformula.by_visit import VisitEvaluator
from medgraph.gformula.estimands import Estimand, Plan
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.evaluation import Evaluator
from medgraph.gformula.intervals import interval
from medgraph.gformula.standardisation import standardised_means
from medgraph.gformula.worlds import World
from medgraph.posterior.sampling import CHAINS, dataset_of_draws
from medgraph.study.study import Contrast, Study

N_TIMES = 20
MOST_DRAWS = 1_000
COLUMNS = ["outcome", "mediator", "contrast", "cause", "world", "time", "estimate", "lower", "upper", "observed"]
Hazards = PiecewiseExponential | CompetingHazards


class AtTimes(Family):
    """Fitted hazards, whose measures are each cause's cumulative incidence at each of some times."""

    has_intercept = False

    def __init__(self, hazards: Hazards, times: Floats) -> None:
        self.hazards, self.times, self.variable = hazards, times, hazards.variable

    @cached_property
    def measures(self) -> list[Measure]:
        return [Measure((time, cause), ("difference",)) for time in self.times for cause in self.variable.levels[1:]]

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        reached = follow_hazards(self.hazards.starts, self.hazards.rates(eta, aux), self.times)
        return np.concatenate([risks for risks, _ in reached])

    def observed(self, response: Response) -> Observed:
        return self.hazards.observed(response)

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        return self.hazards.check_statistics(response, weights)


def has_curves(estimate: Estimate) -> bool:
    return isinstance(estimate.models[-1].family, Hazards)


@single_blas_thread()
def curve_table(parts: tuple[Estimate, ...], level: float) -> pd.DataFrame:
    """`level` is that of the pointwise intervals. Estimates of other outcomes than survival add no rows."""
    rows = [row for estimate in parts if has_curves(estimate) for row in _rows(estimate, level)]
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(dict.fromkeys(COLUMNS[5:], float))


def _worlds(study: Study, contrast: Contrast) -> dict[str, World]:
    """Y(a, b) is the outcome under arm a, with the mediators as under arm b."""
    n_mediators, arms = len(study.roles.candidates), (contrast.control, contrast.treated)
    pairs = [(0, 0), (1, 1), (1, 0), (0, 1)] if n_mediators else [(0, 0), (1, 1)]
    is_confounded = bool(study.roles.confounders)
    return {f"Y({a},{b})": World(arms[a], (arms[b],) * n_mediators, a == b and is_confounded) for a, b in pairs}


def _rows(estimate: Estimate, level: float) -> Iterator[tuple[Any, ...]]:
    study, family = estimate.study, estimate.models[-1].family
    assert isinstance(family, Hazards)
    named = {(each.label, name): world for each in study.contrasts for name, world in _worlds(study, each).items()}
    worlds, causes = list(dict.fromkeys(named.values())), family.variable.levels[1:]
    times, risks = _at_visits(estimate, worlds) if study.visits else _at_even_times(estimate, family, worlds)
    times, risks = np.append(0, times), np.pad(risks, [(0, 0), (1, 0), (0, 0), (0, 0)])
    response = Response.of(study, family.variable.name)
    for (contrast, name), world in named.items():
        observed = np.full((len(causes), len(times)), np.nan)
        if study.treatment.levels and set(world.mediator_arms) <= {world.arm}:
            rows = (study.arms() == world.arm) & ~np.isnan(response.values)
            observed = aalen_johansen(response.rows(rows), study.weights[rows], len(causes), times)
            if response.values[rows][response.exposure[rows].argmax()] == 0:  # the curve ends with the arm's follow-up
                observed[:, times > response.exposure[rows].max()] = np.nan
        for place, cause in enumerate(causes):
            labels = family.variable.name, ", ".join(study.roles.candidates) or None, contrast, cause, name
            for time, draws, seen in zip(times, risks[worlds.index(world), :, place], observed[place], strict=True):
                yield *labels, time, draws.mean(), *np.clip(interval(draws, level), 0, 1) + 0.0, seen


def _at_even_times(estimate: Estimate, hazards: Hazards, worlds: list[World]) -> tuple[Floats, Floats]:
    """The times, and the risks as worlds x times x causes x draws."""
    times, fitted = np.linspace(0, hazards.horizon, N_TIMES + 1)[1:], estimate.models[-1]
    models = (*estimate.models[:-1], replace(fitted, family=AtTimes(hazards, times)))
    means = _means(estimate, Evaluator(models, worlds, estimate.study.roles.treatment))
    return times, np.clip(means, 0, 1).reshape(len(worlds), N_TIMES, -1, means.shape[-1])


def _at_visits(estimate: Estimate, worlds: list[World]) -> tuple[Floats, Floats]:
    """Likewise, at the end of each interval between visits."""
    evaluator = VisitEvaluator(estimate.models, worlds, estimate.study.roles.treatment, estimate.study)
    is_risk = [measure.level == "risk" for measure in evaluator.measures]
    return np.array(evaluator.visits)[is_risk], np.clip(_means(estimate, evaluator)[:, is_risk, None], 0, 1)


def _means(estimate: Estimate, evaluator: Evaluator) -> Floats:
    """Worlds x measures x draws, by the same standardisation as the effects."""
    worlds, own_model = evaluator.worlds, dict(zip(estimate.models, evaluator.models, strict=True))
    draws = estimate.unpack([posterior.free for posterior in estimate.posteriors]).take(_thinned(estimate))
    draws = draws._replace(corrections={own_model[model]: own for model, own in draws.corrections.items()})
    plan = Plan(worlds, [Estimand("mean", (), str(world)) for world in worlds], np.eye(len(worlds)))
    averager = Averager(evaluator, plan, draws, estimate.population, estimate.options.seed)
    return standardised_means(averager, estimate.options.n_jobs)[0]


def _thinned(estimate: Estimate) -> Ints:
    """Evenly spaced draws, each in a place that belongs to its own imputation."""
    n_draws, n_datasets = len(estimate.posteriors[0].free), len(estimate.datasets)
    unit = CHAINS * n_datasets
    size = min(n_draws, -(-MOST_DRAWS // unit) * unit)
    owner, wanted, chosen = dataset_of_draws(n_draws, n_datasets), dataset_of_draws(size, n_datasets), np.arange(size)
    for dataset in range(n_datasets):
        own = np.flatnonzero(owner == dataset)
        chosen[wanted == dataset] = own[np.linspace(0, len(own) - 1, size // n_datasets).astype(np.intp)]
    return chosen
