"""An indirect effect as a hidden confounder correlates the errors of the mediators and the outcome.

In a linear path model the effect is g'b, where the treatment shifts the mediators by g and b holds their slopes. A
correlation rho takes k s D off it, where k = rho / sqrt(1 - rho^2), s is the outcome's residual SD, and D is the length
of g in the mediators' own SDs (Mahalanobis'). That is Imai, Keele and Yamamoto's formula for one mediator. With
several, rho is for the combination of their errors that does the most harm.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from medgraph.core.arrays import Floats
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.intervals import interval
from medgraph.sensitivity.path_model import PathModel

MOST_DRAWS = 4_000
LEAST_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Correlated:
    """One effect's draws are `draws - k * losses`, which average zero where k is `tipping`."""

    draws: Floats
    losses: Floats
    tipping: float
    covariates: dict[str, float]  # the correlation that each would bring about, were it hidden

    def at(self, rho: float) -> Floats:
        return self.draws - rho / np.sqrt(1 - rho**2) * self.losses

    @property
    def rho(self) -> float:
        return float(self.tipping / np.hypot(1, self.tipping))

    def rho_interval(self, level: float) -> float:
        """The correlation nearest zero at which the interval holds zero."""

        def clearance(rho: float) -> float:
            lower, upper = interval(self.at(rho), level)
            return max(lower, -upper)

        if clearance(0) <= 0:
            return 0.0
        return self.rho if clearance(self.rho) > 0 else float(optimize.brentq(clearance, 0, self.rho, xtol=1e-4))


def correlated(estimate: Estimate, paths: PathModel, key: Key, mediators: tuple[str, ...]) -> Correlated:
    """The path model gives the tipping point. It is scaled so that at rho = 0 its draws are the estimate's own."""
    effects, losses, index, direct, spread = _linear_effect(estimate, paths, key, mediators)
    if paths.subgroups:  # in each of them the correlation takes the sign that does harm
        parts = [_linear_effect(estimate, own, key, mediators) for own in paths.subgroups]
        effects = np.sum([part.effects for part in parts], axis=0)
        losses = np.sum([part.losses * np.sign(part.losses[0]) for part in parts], axis=0) * (np.sign(losses[0]) or 1)
    tipping = float(effects[0] / losses[0]) if losses[0] else 0.0

    ordered = np.sort(estimate.draws[key])
    ordered = ordered[np.linspace(0, len(ordered) - 1, len(effects) - 1).round().astype(np.intp)]
    scale = ordered.mean() / effects[0] if effects[0] else 0.0
    effects, deviations = scale * effects[1:], scale * (losses[1:] - losses[1:].mean())
    stretch = np.ptp(interval(ordered, 0.8)) / (np.ptp(interval(effects, 0.8)) or 1)

    covariates = {
        name: float(
            abs(index @ added @ direct) / np.sqrt((1 + index @ added @ index) * (spread**2 + direct @ added @ direct))
        )
        for name, added in paths.covariates.items()
    }
    draws = ordered[np.argsort(np.argsort(effects))]
    return Correlated(draws, scale * losses[0] + stretch * deviations, tipping, covariates)


class _LinearEffect(NamedTuple):
    effects: Floats  # by draw
    losses: Floats
    combination: Floats  # of the mediators
    direct: Floats  # what the outcome holds besides the mediators
    spread: float


def _linear_effect(estimate: Estimate, paths: PathModel, key: Key, mediators: tuple[str, ...]) -> _LinearEffect:
    among, links = paths.correlations[..., :-1, :-1], paths.correlations[..., :-1, -1]
    slopes = np.linalg.solve(among, links[..., None])[..., 0]
    spread = np.sqrt(np.maximum(paths.correlations[..., -1, -1] - np.vecdot(slopes, links), LEAST_VARIANCE)).mean(0)
    among, slopes = among.mean(axis=0), slopes.mean(axis=0)
    shifts = paths.shifts @ _passed_on(estimate, among[0], key.effect, mediators).T

    worst = np.linalg.solve(among[0], shifts[0])
    worst *= np.sign(worst[np.abs(worst).argmax()]) or 1  # so that a lone mediator's rho is with its own error
    lengths = np.sqrt(np.maximum(np.vecdot(among @ worst, worst), 1e-300))
    effects, losses = np.vecdot(shifts, slopes), spread * (shifts @ worst) / lengths
    index, direct = np.append(worst / lengths[0], 0), np.append(-slopes[0], 1)
    return _LinearEffect(paths.size * effects, paths.size * losses, index, direct, spread[0])


def _passed_on(estimate: Estimate, among: Floats, effect: str, mediators: tuple[str, ...]) -> Floats:
    """The map from the treatment's whole shift in each response to the shifts that this effect stands for."""
    models = estimate.models[:-1]
    is_mediator, identity = np.array([model.role == "mediator" for model in models]), np.eye(len(models))
    passed = np.zeros_like(identity)
    for place, model in enumerate(models):
        if effect == "iie" and is_mediator[place]:  # one margin moves, and the others stay
            passed[place] = identity[place] * (model.family.variable.column in mediators)
            continue
        slopes = np.linalg.solve(among[:place, :place], among[:place, place])
        passed[place] = slopes @ passed[:place]
        if model.family.variable.column in mediators:
            passed[place] += identity[place] - (slopes * is_mediator[:place]) @ identity[:place]
    return passed
