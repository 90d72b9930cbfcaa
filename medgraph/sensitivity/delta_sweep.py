"""`assess_sensitivity`: what a hidden confounder could do to the effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_between, check_choice, check_seed, nearest
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Effects
from medgraph.gformula.estimate import Estimate, Key
from medgraph.sensitivity.hidden_confounder import Confounded
from medgraph.sensitivity.sweep import Sweep
from medgraph.sensitivity.tipping_points import STRONGEST, tipping_points
from medgraph.study.roles import as_list

DELTAS = (0.0, 0.5, 1.0)
LARGEST_DELTA = 10


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Sweep):
    setting = "delta"
    prior: str
    feedback: bool
    randomized: bool
    center: Mapping[str, float]

    def method_words(self) -> str:
        spread = "normal priors of variance delta" if self.prior == "normal" else "uniform priors of half-width delta"
        links = (
            "its links to the mediators and the outcome"
            if self.randomized
            else "its links to the treatment, the mediators and the outcome"
        )
        centre = f", centred on {dict(self.center)}" if self.center else ""
        updated = "which the data update" if self.feedback else "which the data do not update"
        return (
            f"A hidden binary confounder has {spread}{centre} on its prevalence and on {links} "
            f"(in SDs, or on the model's log scale), {updated}."
        )

    def tipping_words(self) -> list[str]:
        lines = []
        several = len(self.tipping_points[["outcome", "contrast"]].drop_duplicates()) > 1
        for row in self.tipping_points.itertuples():
            which = f"the effect through {row.mediator}" + (f" on {row.outcome} ({row.contrast})" * several)
            beside = "no baseline variable is there to compare with"
            if pd.notna(row.covariate):
                beside = f"the strongest measured covariate, {row.covariate}, has strength {row.covariate_strength:.2f}"
            if pd.isna(row.strength):
                lines.append(f"No hidden confounder up to strength {STRONGEST:g} brings {which} to zero; {beside}.")
            else:
                lines.append(
                    f"A hidden confounder of strength {row.strength:.2f} would bring {which} to zero; {beside}."
                )
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "prior": self.prior,
            "center": dict(self.center),
            "feedback": self.feedback,
            "randomized": self.randomized,
            **super().to_dict(),
        }


def checked_deltas(delta: Any) -> list[float]:
    deltas = as_list(delta)
    for value in deltas or [None]:
        if isinstance(value, bool) or value != 0:
            check_between("delta, unless zero,", value, 0, LARGEST_DELTA)
    return sorted({float(value) for value in deltas})


@single_blas_thread()
def assess_sensitivity(
    effects: Effects,
    *,
    delta: Any = DELTAS,
    prior: str = "normal",
    center: Mapping[str, float] | None = None,
    feedback: bool = False,
    randomized: bool | None = None,
    seed: int | None = None,
) -> Sensitivity:
    """Re-estimate the effects with a hidden binary confounder, at each `delta`, and find their tipping points.

    `delta` is the variance of the normal priors on the confounder's parameters, or the half-width of uniform ones.
    `center` moves those priors, by the keys "intercept", "treatment", "mediator" (or a mediator's name) and "outcome".
    `randomized` and `seed` default to those that `effects` was made with.
    """
    if not isinstance(effects, Effects) or not effects.analyses[0].study.roles.candidates:
        raise MedgraphError("assess_sensitivity takes the effects of at least one mediator, as mediate returns them.")
    deltas = checked_deltas(delta)
    check_choice("prior", prior, ("normal", "uniform"))
    options = effects.analyses[0].options
    randomized = options.randomized if randomized is None else randomized
    seed = options.seed if seed is None else seed
    check_seed(seed)
    center = _checked_center(center, effects, randomized)
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in deltas}
    tipping = []
    for analysis in effects.analyses:
        confounded = Confounded(analysis)
        middle = _middle(center, analysis)
        for value in deltas:
            scale = np.full(len(middle), value if prior == "uniform" else np.sqrt(value))
            scale[1] *= not randomized
            refit = confounded.with_feedback if feedback else confounded.without_feedback
            draws[value] |= refit(middle, scale, prior == "uniform", seed) if value or middle.any() else analysis.draws
        tipping += tipping_points(confounded)
    table = pd.concat([effects.summarise(draws[value]).assign(delta=value) for value in deltas], ignore_index=True)
    return Sensitivity(effects, table, pd.DataFrame(tipping).drop(columns="scale"), prior, feedback, randomized, center)


def _checked_center(center: object, effects: Effects, randomized: bool) -> dict[str, float]:
    if not isinstance(center, Mapping | None):
        raise MedgraphError('center takes a dictionary, such as {"mediator": 0.5, "outcome": 0.5}.')
    mediators = [name for analysis in effects.analyses for name in analysis.study.roles.candidates]
    known = ["intercept", "treatment", "mediator", "outcome", *mediators]
    for key, value in (center or {}).items():
        if key not in known:
            raise MedgraphError(f"center has no part '{key}'. {nearest(key, known)}")
        check_between(f"center's {key}", value, -LARGEST_DELTA, LARGEST_DELTA)
    if randomized and center and center.get("treatment"):
        raise MedgraphError("A randomized treatment has no link to a confounder, so leave center's treatment out.")
    return {key: float(value) for key, value in (center or {}).items()}


def _middle(center: Mapping[str, float], analysis: Estimate) -> Floats:
    links = [center.get(name, center.get("mediator", 0)) for name in analysis.study.roles.candidates]
    return np.array([center.get("intercept", 0), center.get("treatment", 0), *links, center.get("outcome", 0)], float)
