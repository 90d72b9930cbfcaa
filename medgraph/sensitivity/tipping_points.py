"""How much hidden confounding would undo each indirect effect, on three scales."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medgraph.gformula.estimands import INDIRECT
from medgraph.gformula.estimate import LABELS, Estimate, Key
from medgraph.gformula.intervals import interval, median
from medgraph.gformula.level_choice import widened
from medgraph.sensitivity.error_correlation import MOST_DRAWS, correlated
from medgraph.sensitivity.hidden_confounder import Confounded
from medgraph.sensitivity.path_model import path_model
from medgraph.sensitivity.strengths import covariate_strength, tipping_strengths

RHOS = np.union1d(np.arange(-90, 91, 5), [-99, -98, -97, -95, -93, 93, 95, 97, 98, 99]) / 100


class Tipping(NamedTuple):
    points: pd.DataFrame  # one row an effect
    by_rho: pd.DataFrame  # each effect at each error correlation


def tipping_points(refits: list[Confounded], level: float) -> Tipping:
    """`level` is that of the effects' intervals."""
    points, curves = [], []
    for confounded in refits:
        estimate = confounded.estimate
        effects = {each.label: _indirect_effects(estimate, each.label) for each in estimate.study.contrasts}
        strengths = tipping_strengths(confounded, {key: own[key] for own in effects.values() for key in own})
        if estimate.study.visits and estimate.models[-1].family.variable.type == "survival":
            points += _without_rho(estimate, strengths, level)
            continue
        for contrast in estimate.study.contrasts:
            own_level = widened(level, estimate.choice_factors[contrast.label])
            paths = path_model(estimate, contrast, min(MOST_DRAWS, len(estimate.posteriors[0].free)))
            for key, names in effects[contrast.label].items():
                curve = correlated(estimate, paths, key, names)
                labels = {name: getattr(key, name) for name in LABELS}
                covariate = max(curve.covariates, key=curve.covariates.__getitem__, default=None)
                points.append({
                    **labels,
                    "estimate": float(estimate.draws[key].mean()),
                    "rho": curve.rho,
                    "rho_interval": curve.rho_interval(own_level),
                    **_e_values(estimate, key, own_level),
                    "strength": strengths[key],
                    "covariate": covariate,
                    "covariate_rho": curve.covariates.get(covariate or "", np.nan),
                    "covariate_strength": covariate_strength(estimate, covariate, names) if covariate else np.nan,
                })  # fmt: skip
                for rho in RHOS:
                    lower, upper = interval(draws := curve.at(rho), own_level)
                    curves.append(labels | {"rho": rho, "estimate": draws.mean(), "lower": lower, "upper": upper})
    return Tipping(pd.DataFrame(points), pd.DataFrame(curves))


def _without_rho(estimate: Estimate, strengths: dict[Key, float], level: float) -> list[dict[str, Any]]:
    """Survival over visits has an error in each interval, and mediators only among survivors: no one path model."""
    return [
        {
            **{name: getattr(key, name) for name in LABELS},
            "estimate": float(estimate.draws[key].mean()),
            **dict.fromkeys(["rho", "rho_interval"], np.nan),
            **_e_values(estimate, key, level),
            "strength": strengths[key],
            "covariate": None,
            **dict.fromkeys(["covariate_rho", "covariate_strength"], np.nan),
        }
        for key in strengths
    ]


def _indirect_effects(estimate: Estimate, contrast: str) -> dict[Key, tuple[str, ...]]:
    """On the headline measure, each with its mediators."""
    outcome, level = estimate.models[-1].name, estimate.headline_measure(contrast).level
    return {
        Key(
            each.effect, ", ".join(each.mediators), outcome, contrast, level, "difference", visit=estimate.last_visit
        ): each.mediators
        for each in estimate.plan.estimands
        if each.effect in INDIRECT and each.contrast == contrast
    }


def e_value(ratio: float) -> float:
    """VanderWeele and Ding (2017). Smith and VanderWeele (2019) show that it serves for an indirect effect."""
    ratio = max(ratio, 1 / ratio)
    return float(ratio + np.sqrt(ratio * (ratio - 1)))


def _e_values(estimate: Estimate, key: Key, level: float) -> dict[str, Any]:
    """Of the risk or rate ratio, and of its interval's end nearer one. For survival it is the risk at the horizon."""
    key = key._replace(level="risk") if estimate.models[-1].family.variable.type == "survival" else key
    for scale in ("risk_ratio", "rate_ratio"):
        if (ratios := estimate.draws.get(key._replace(scale=scale))) is not None:
            lower, upper = np.exp(np.clip(interval(np.log(ratios), level), -300, 300))
            return {"e_value": e_value(float(median(ratios))), "e_value_interval": e_value(np.clip(1, lower, upper))}
    return {"e_value": np.nan, "e_value_interval": np.nan}
