"""How strong the binary confounder of the delta analysis must be to bring an indirect effect to zero."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.standardisation import plug_in_means
from medgraph.regression.design import study_design
from medgraph.sensitivity.hidden_confounder import Confounded

STRONGEST = 3.0
STRENGTHS = np.arange(0, STRONGEST + 0.01, 0.125)


def tipping_strength(confounded: Confounded, key: Key, names: tuple[str, ...]) -> float:
    """U is present in half of each arm, and has the same coefficient, its strength, on the mediator and the outcome.

    NaN where none up to the strongest does it, which shows no safety: a binary U cannot mimic a strong continuous one.
    """
    estimate = confounded.estimate
    mediators, value = estimate.study.roles.candidates, float(estimate.draws[key].mean())
    averager = estimate.averager([posterior.free for posterior in estimate.posteriors])

    def path(signs: Floats, strengths: Floats) -> Iterator[float]:
        by_column = dict(zip(mediators, signs, strict=True))
        links = [by_column.get(model.family.variable.column, 1) for model in confounded.models]
        for frees, hidden in confounded.along(np.array([0, 0, *links], float), strengths):
            yield float(estimate.effects_from(plug_in_means(averager, estimate.unpack(frees, hidden)))[key][0])

    signs = np.zeros(len(mediators))
    for place in map(mediators.index, names):  # each link points the way that shrinks the effect
        probe = np.eye(len(mediators))[place]
        along, against = (next(path(sign * probe, np.array([0.25])), np.nan) for sign in (1, -1))
        signs[place] = -1 if (along - against) * value > 0 else 1
    return _crossing(value, path(signs, STRENGTHS))


def _crossing(value: float, plug_ins: Iterator[float]) -> float:
    """The bias grows with the product of the two links, so the interpolation is in the squared strength."""
    offset, before = value - next(plug_ins, np.nan), value
    for (low, high), plug_in in zip(pairwise(STRENGTHS**2), plug_ins, strict=False):
        after = plug_in + offset
        if after * value < 0:
            return float(np.sqrt(low + (high - low) * before / (before - after)))
        before = after
    return np.nan


def covariate_strength(estimate: Estimate, name: str, mediators: tuple[str, ...]) -> float:
    """On U's scale: a step of two SDs in what a covariate adds to a model, as U's step of one is two of its SDs."""
    study, links = estimate.datasets[0], {}
    for model, posterior in zip(estimate.models, estimate.posteriors, strict=True):
        coefficients = model.unpack(posterior.free.mean(axis=0)[None]).coefficients[:, 0]
        own = [term for term in model.terms if term.variables == (name,)]
        added = coefficients[:, model.places_of(own)] @ study_design(own, study)
        links[model.family.variable.column] = 2 * max(moments(equation, study.weights)[1] for equation in added)
    return float(np.sqrt(links[estimate.models[-1].name] * max(links.get(name, 0) for name in mediators)))
