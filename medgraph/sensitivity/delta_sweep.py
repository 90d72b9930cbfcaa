"""What a hidden confounder could do to the effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.core.options import ConfounderOptions
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate, Key
from medgraph.sensitivity.hidden_confounder import Confounded
from medgraph.sensitivity.sweep import Sweep
from medgraph.sensitivity.tipping_points import tipping_points
from medgraph.study.roles import as_list

LARGEST_DELTA = 10


@dataclass(frozen=True, eq=False)
class DeltaSweep(Sweep):
    setting = "delta"
    options: ConfounderOptions
    by_rho: pd.DataFrame


def checked_deltas(delta: Any) -> list[float]:
    deltas = as_list(delta)
    for value in deltas or [None]:
        if isinstance(value, bool) or value != 0:
            check_between("delta, unless zero,", value, 0, LARGEST_DELTA)
    return sorted({float(value) for value in deltas})


@single_blas_thread()
def sweep_delta(effects: Estimates, options: ConfounderOptions) -> DeltaSweep:
    """The effects with a hidden binary confounder at each delta, and their tipping points."""
    deltas, is_uniform = checked_deltas(options.delta), options.prior == "uniform"
    mediators = [name for estimate in effects.parts for name in estimate.study.roles.candidates]
    center = checked_center(options, mediators)
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in deltas}
    refits = [Confounded(estimate) for estimate in effects.parts]
    for estimate, confounded in zip(effects.parts, refits, strict=True):
        middle = _middle(center, estimate)
        for value in deltas:
            scale = np.full(len(middle), value if is_uniform else np.sqrt(value))
            if options.randomized:
                scale[1] = 0  # the link to the treatment
            refit = confounded.with_feedback if options.feedback else confounded.without_feedback
            draws[value] |= refit(middle, scale, is_uniform, options.seed) if value or middle.any() else estimate.draws
    table = pd.concat([effects.summarise(draws[value]).assign(delta=value) for value in deltas], ignore_index=True)
    points, by_rho = tipping_points(refits, effects.level)
    return DeltaSweep(effects, table, points, replace(options, center=center), by_rho)


def checked_center(options: ConfounderOptions, mediators: Sequence[str]) -> dict[str, float]:
    center = options.center
    if not isinstance(center, Mapping | None):
        raise MedgraphError('center takes a dictionary, such as {"mediator": 0.5, "outcome": 0.5}.')
    known = ["intercept", "treatment", "mediator", "outcome", *mediators]
    for key, value in (center or {}).items():
        if key not in known:
            raise MedgraphError(f"center has no part '{key}'. {nearest(key, known)}")
        check_between(f"center's {key}", value, -LARGEST_DELTA, LARGEST_DELTA)
    if options.randomized and center and center.get("treatment"):
        raise MedgraphError("A randomized treatment has no link to a confounder, so leave center's treatment out.")
    return {key: float(value) for key, value in (center or {}).items()}


def _middle(center: Mapping[str, float], estimate: Estimate) -> Floats:
    links = [center.get(name, center.get("mediator", 0)) for name in estimate.study.roles.candidates]
    return np.array([center.get("intercept", 0), center.get("treatment", 0), *links, center.get("outcome", 0)], float)
