"""The outcome's mean if everyone were given one arm. The total effect is the difference of two such means."""

from typing import Any, NamedTuple

from medgraph.core.arrays import Floats
from medgraph.families.family import Measure
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimands import Estimand
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.intervals import interval, median


class Mean(NamedTuple):
    estimate: float
    lower: float
    upper: float


class ArmMeans(NamedTuple):
    measure: Measure
    visit: Any
    control: Mean
    treated: Mean


def arm_means(effects: Estimates, estimate: Estimate, contrast: str) -> list[ArmMeans]:
    """For each measure at each visit. Nothing selected them, so their intervals have the level that was asked for."""
    if estimate.world_means is None:
        return []
    plan, evaluator = estimate.plan, estimate.evaluator
    weights = plan.weights[plan.estimands.index(Estimand("total", estimate.study.roles.candidates, contrast))]
    control, treated = estimate.world_means[[weights.argmin(), weights.argmax()]]

    def summary(draws: Floats, measure: Measure) -> Mean:
        is_heavy = (estimate.models[-1].name, contrast, measure.level) in effects.medians
        return Mean(float(median(draws) if is_heavy else draws.mean()), *interval(draws, effects.options.interval))

    return [
        ArmMeans(measure, visit, summary(control[place], measure), summary(treated[place], measure))
        for place, (measure, visit) in enumerate(zip(evaluator.measures, evaluator.visits, strict=True))
    ]
