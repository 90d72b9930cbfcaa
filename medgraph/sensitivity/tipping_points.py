"""How strong a hidden confounder must be to bring an indirect effect to zero."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.gformula.estimands import INDIRECT
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.standardisation import plug_in_means
from medgraph.regression.design import study_design
from medgraph.sensitivity.hidden_confounder import Confounded

STRONGEST = 3.0
STRENGTHS = np.arange(0, STRONGEST + 0.01, 0.125)


def tipping_points(confounded: Confounded) -> list[dict[str, Any]]:
    """U is present in half of each arm, and has the same coefficient, its strength, on the mediator and the outcome."""
    estimate = confounded.estimate
    mediators = estimate.study.roles.candidates
    averager = estimate.averager([posterior.free for posterior in estimate.posteriors])

    def path(key: Key, signs: Floats, strengths: Floats) -> Iterator[float]:
        for frees, hidden in confounded.along(np.concatenate([[0, 0], signs, [1]]), strengths):
            yield float(estimate.effects_from(plug_in_means(averager, estimate.unpack(frees, hidden)))[key][0])

    rows = []
    for effect, names, contrast in estimate.plan.estimands:
        if effect not in INDIRECT:
            continue
        level = estimate.headline_measure(contrast).level
        key = Key(effect, ", ".join(names), estimate.models[-1].name, contrast, level, "difference")
        value = float(estimate.draws[key].mean())
        signs = np.zeros(len(mediators))
        for place in map(mediators.index, names):  # each link points the way that shrinks the effect
            probe = np.eye(len(mediators))[place]
            along, against = (next(path(key, sign * probe, np.array([0.25]))) for sign in (1, -1))
            signs[place] = -np.sign((along - against) * value) or 1
        covariate, measured = _strongest_covariate(estimate, names)
        strength = _crossing(value, path(key, signs, STRENGTHS))
        rows.append(
            key._asdict()
            | {"estimate": value, "strength": strength, "covariate": covariate, "covariate_strength": measured}
        )
    return rows


def _crossing(value: float, plug_ins: Iterator[float]) -> float | None:
    """The bias grows with the product of the two links, so the interpolation is in the squared strength."""
    offset, before = value - next(plug_ins), value
    for (low, high), plug_in in zip(pairwise(STRENGTHS**2), plug_ins, strict=True):
        after = plug_in + offset
        if after * value < 0:
            return float(np.sqrt(low + (high - low) * before / (before - after)))
        before = after
    return None


def _strongest_covariate(estimate: Estimate, mediators: tuple[str, ...]) -> tuple[str | None, float | None]:
    """On U's scale: a step of two SDs in what a covariate adds to a model, as U's step of one is two of its SDs."""
    study = estimate.datasets[0]
    fits = {
        model.name: (model, model.unpack(posterior.free.mean(axis=0)[None]).coefficients[:, 0])
        for model, posterior in zip(estimate.models, estimate.posteriors, strict=True)
    }
    strengths = {}
    for name in study.roles.baseline:
        links = {}
        for response, (model, coefficients) in fits.items():
            own = [term for term in model.terms if term.variables == (name,)]
            added = coefficients[:, model.places_of(own)] @ study_design(own, study)
            links[response] = 2 * max(moments(equation, study.weights)[1] for equation in added)
        strengths[name] = float(np.sqrt(links[estimate.models[-1].name] * max(links[name] for name in mediators)))
    strongest = max(strengths, key=strengths.__getitem__, default=None)
    return strongest, strengths.get(strongest or "")
