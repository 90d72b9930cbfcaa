"""Each effect as a weighted sum of the outcome's means in counterfactual worlds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.links import logit
from medgraph.gformula.single_paths import ARROW, LONGEST_CHAIN, all_paths, is_identified, switched_along
from medgraph.gformula.worlds import World
from medgraph.regression.model import Specification
from medgraph.study.study import Contrast, Study

SCALES: dict[str, Callable[[Floats], Floats]] = {
    "difference": lambda means: means,
    "risk_ratio": np.log,
    "rate_ratio": np.log,
    "odds_ratio": logit,
}
# The two interaction parts of the four-way decomposition. Like the remainder, they can be exactly zero.
INTERACTIONS = ("interaction_reference", "interaction_mediated")
ROUNDING = 1e-13  # as a share of the means: an effect so small is an exact zero
INDIRECT = ("nie", "iie", "sie")


class Estimand(NamedTuple):
    effect: str
    mediators: tuple[str, ...]
    contrast: str


@dataclass(frozen=True, eq=False)
class Plan:
    worlds: Sequence[World]
    estimands: Sequence[Estimand]
    weights: Floats  # estimands x worlds
    unidentified: Sequence[str] = ()  # the single paths that are left out

    @property
    def main_weights(self) -> Floats:
        return self.weights[[estimand.effect not in (*INTERACTIONS, "remainder") for estimand in self.estimands]]

    def only(self, estimands: Sequence[Estimand]) -> Plan:
        """These estimands, and the worlds that they need."""
        weights = self.weights[[self.estimands.index(estimand) for estimand in estimands]]
        needed = weights.any(axis=0)
        return Plan(list(compress(self.worlds, needed)), estimands, weights[:, needed])


Sum = list[tuple[float, World]]


def _difference(high: World, low: World) -> Sum:
    return [(1.0, high), (-1.0, low)]


def _scaled(factor: float, *sums: Sum) -> Sum:
    return [(factor * weight, world) for terms in sums for weight, world in terms]


def sequence_of(study: Study) -> list[list[int]]:
    """The mediators' places, grouped by the declared order. Empty unless it places them all, in two groups or more."""
    ranks = [study.roles.rank(name) for name in study.roles.candidates]
    known = sorted({rank for rank in ranks if rank is not None})
    if None in ranks or len(known) < 2:
        return []
    return [[place for place, rank in enumerate(ranks) if rank == group] for group in known]


def plan_effects(study: Study, fixed: tuple[float, ...], models: Specification) -> Plan:
    sums = {
        Estimand(effect, names, contrast.label): terms
        for contrast in study.contrasts
        for (effect, names), terms in (_effects(study, contrast, fixed) | _paths(study, contrast)).items()
    }
    paths = {key: terms for key, terms in sums.items() if key.effect == "path"}
    left_out = [key for key, terms in paths.items() if not all(is_identified(models, world) for _, world in terms)]
    sums = {key: terms for key, terms in sums.items() if key not in left_out}
    totals: dict[World, Floats] = defaultdict(lambda: np.zeros(len(sums)))
    for row, terms in enumerate(sums.values()):
        for weight, world in terms:
            totals[world][row] += weight
    unidentified = list(dict.fromkeys(key.mediators[0] for key in left_out))
    return Plan(list(totals), list(sums), np.array(list(totals.values())).T, unidentified)


def _paths(study: Study, contrast: Contrast) -> dict[tuple[str, tuple[str, ...]], Sum]:
    """The paths leave the outcome's arm one by one, so those that start at a mediator add up to its sie."""
    names, off, on = study.roles.candidates, contrast.control, contrast.treated
    if len(sequence_of(study)) != len(names) or len(names) > LONGEST_CHAIN:
        return {}
    switched, effects = partial(switched_along, len(names)), {}
    for turn, path in enumerate(all_paths(len(names))):
        from_control = _difference(switched(off, on, turn + 1), switched(off, on, turn))
        from_treated = _difference(switched(on, off, turn), switched(on, off, turn + 1))
        effects[ARROW.join(names[place] for place in path)] = _scaled(0.5, from_control, from_treated)
    return {("path", (label,)): terms for label, terms in effects.items()}


def _effects(study: Study, contrast: Contrast, fixed: tuple[float, ...]) -> dict[tuple[str, tuple[str, ...]], Sum]:
    names, confounded = study.roles.candidates, bool(study.roles.confounders)
    off, on = contrast.control, contrast.treated

    def world(arm: float, mediator_arm: float, natural: bool = False) -> World:
        return World(arm, (mediator_arm,) * len(names), natural and confounded)

    total = _difference(world(on, on, natural=True), world(off, off, natural=True))
    if not names:
        return {("total", names): total}
    joint = {
        "nie_control": _difference(world(off, on), world(off, off)),
        "nie_treated": _difference(world(on, on), world(on, off)),
        "nie": [],
        "nde_control": _difference(world(on, off), world(off, off)),
        "nde_treated": _difference(world(on, on), world(off, on)),
        "nde": [],
        "total": total,
        "cde": _difference(World(on, fixed=fixed), World(off, fixed=fixed)),
    }
    for effect in ("nie", "nde"):
        joint[effect] = _scaled(0.5, joint[f"{effect}_control"], joint[f"{effect}_treated"])
    joint["interaction_reference"] = joint["nde_control"] + _scaled(-1, joint["cde"])
    joint["interaction_mediated"] = joint["nie_treated"] + _scaled(-1, joint["nie_control"])
    effects = {(effect, names): terms for effect, terms in joint.items()}

    def interventional(place: int) -> Sum:
        """One mediator's margin moves while the others stay with the outcome's arm; the mean over the two arms."""
        changes = [
            _difference(*(world(arm, arm)._replace(apart=(place, own)) for own in (on, off))) for arm in (off, on)
        ]
        return _scaled(0.5, *changes)

    def sequential(group: list[int]) -> Sum:
        """Earlier groups have already left the outcome's arm, and later ones still follow it."""

        def switched(arm: float, other: float, upto: int) -> World:
            return World(arm, (other,) * upto + (arm,) * (len(names) - upto))

        first, end = group[0], group[-1] + 1
        from_control = _difference(switched(off, on, end), switched(off, on, first))
        return _scaled(0.5, from_control, _difference(switched(on, off, first), switched(on, off, end)))

    groups = sequence_of(study)
    parts = {("sie", tuple(names[place] for place in group)): sequential(group) for group in groups}
    if len(names) > 1 and not groups:
        parts = {("iie", (name,)): interventional(place) for place, name in enumerate(names)}
    effects |= parts
    effects |= {
        ("iie", (names[place],)): interventional(place) for group in groups if len(group) > 1 for place in group
    }
    if confounded or (parts and not groups):
        effects["remainder", names] = total + _scaled(-1, joint["nde"], *(parts.values() or [joint["nie"]]))
    return effects


def on_scale(weights: Floats, means: Floats, scale: str) -> Floats:
    """Effects from one measure's means (worlds x draws), with ratios left as logs."""
    if scale != "difference":
        means = np.clip(means, 1e-300, 1 - 1e-16 if scale == "odds_ratio" else np.inf)
    scaled = SCALES[scale](means)
    effects = weights @ scaled
    return np.where(np.abs(effects) < ROUNDING * np.abs(scaled).max(axis=0), 0, effects)
