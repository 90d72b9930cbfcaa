"""How strong a hidden confounder must be to bring an indirect effect to zero."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.gformula.estimands import INDIRECT
from medgraph.gformula.estimate import Estimate, Key
from medgraph.sensitivity.hidden_confounder import Confounded

STRONGEST = 3.0
STRENGTHS = np.arange(0, STRONGEST + 0.01, 0.125)


def tipping_points(confounded: Confounded) -> list[dict[str, Any]]:
    """U is present in half of each arm, and has the same coefficient, its strength, on the mediator and the outcome."""
    analysis = confounded.analysis
    mediators = analysis.study.roles.candidates
    standardiser = analysis.standardiser([posterior.free for posterior in analysis.posteriors])

    def path(key: Key, signs: Floats, strengths: Floats) -> Iterator[float]:
        for frees, hidden in confounded.along(np.concatenate([[0, 0], signs, [1]]), strengths):
            yield float(analysis.effects_from(standardiser.plug_in(analysis.unpack(frees, hidden)))[key][0])

    rows = []
    for effect, names, contrast in analysis.plan.estimands:
        if effect not in INDIRECT:
            continue
        level = analysis.headline_measure(contrast).level
        key = Key(effect, ", ".join(names), analysis.models[-1].name, contrast, level, "difference")
        estimate = float(analysis.draws[key].mean())
        signs = np.zeros(len(mediators))
        for place in map(mediators.index, names):  # each link points the way that shrinks the effect
            probe = np.eye(len(mediators))[place]
            along, against = (next(path(key, sign * probe, np.array([0.25]))) for sign in (1, -1))
            signs[place] = -np.sign((along - against) * estimate) or 1
        covariate, measured = _strongest_covariate(analysis, names)
        strength = _crossing(estimate, path(key, signs, STRENGTHS))
        rows.append(
            key._asdict()
            | {"estimate": estimate, "strength": strength, "covariate": covariate, "covariate_strength": measured}
        )
    return rows


def _crossing(estimate: float, plug_ins: Iterator[float]) -> float | None:
    """The bias grows with the product of the two links, so the interpolation is in the squared strength."""
    offset, before = estimate - next(plug_ins), estimate
    for (low, high), value in zip(pairwise(STRENGTHS**2), plug_ins, strict=True):
        after = value + offset
        if after * estimate < 0:
            return float(np.sqrt(low + (high - low) * before / (before - after)))
        before = after
    return None


def _strongest_covariate(analysis: Estimate, mediators: tuple[str, ...]) -> tuple[str | None, float | None]:
    """On U's scale: a step of two SDs in what a covariate adds to a model, as U's step of one is two of its SDs."""
    study = analysis.datasets[0]
    fits = {
        model.name: (model, model.unpack(posterior.free.mean(axis=0)[None]).coefficients[:, 0])
        for model, posterior in zip(analysis.models, analysis.posteriors, strict=True)
    }
    strengths = {}
    for term in analysis.models[-1].baseline:
        name = term.variable.name
        covariance = np.atleast_2d(np.cov(term.columns(study.values(name)), aweights=study.weights, ddof=0))
        links = {}
        for response, (model, coefficients) in fits.items():
            slopes = coefficients[:, model.slots[name, False]]
            links[response] = 2 * np.sqrt(np.diag(slopes @ covariance @ slopes.T).max())
        strengths[name] = float(np.sqrt(links[analysis.models[-1].name] * max(links[name] for name in mediators)))
    strongest = max(strengths, key=strengths.__getitem__, default=None)
    return strongest, strengths.get(strongest or "")
