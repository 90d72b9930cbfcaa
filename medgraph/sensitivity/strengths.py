"""How strong the binary confounder of the delta analysis must be to bring an indirect effect to zero."""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.core.threads import in_threads
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.plug_in import PlugIn
from medgraph.regression.design import study_design
from medgraph.sensitivity.hidden_confounder import Confounded

STRONGEST = 3.0
STRENGTHS = np.arange(0, STRONGEST + 0.01, 0.125)
PROBE = 0.25


def tipping_strengths(confounded: Confounded, effects: Mapping[Key, tuple[str, ...]]) -> dict[Key, float]:
    """U is present in half of each arm, and has the same coefficient, its strength, on the mediator and the outcome.

    `effects` gives each one's mediators. NaN where no strength up to the strongest does it, which shows no safety: a
    binary U cannot mimic a strong continuous one.
    """
    estimate = confounded.estimate
    mediators = estimate.study.roles.candidates
    averager = estimate.averager([posterior.free for posterior in estimate.posteriors])

    def path(keys: list[Key], signs: Mapping[str, int], strengths: Floats) -> Iterator[dict[Key, float]]:
        plug_in = PlugIn(averager, keys)
        by_column = dict.fromkeys(mediators, 0) | dict(signs)
        links = [by_column.get(model.family.variable.column, 1) for model in confounded.models]
        for frees, hidden in confounded.along(np.array([0, 0, *links], float), strengths):
            yield plug_in(estimate.unpack(frees, hidden))

    def slopes_of(name: str) -> dict[Key, float]:
        """Which way each effect moves when U is linked to this mediator alone."""
        keys = [key for key, names in effects.items() if name in names]
        along, against = (next(path(keys, {name: sign}, np.array([PROBE])), None) for sign in (1, -1))
        return {key: along[key] - against[key] if along and against else np.nan for key in keys}

    plain = next(path(list(effects), {}, STRENGTHS[:1]), None)
    if plain is None:
        return dict.fromkeys(effects, np.nan)
    probed = [name for name in mediators if any(name in names for names in effects.values())]
    slopes = dict(zip(probed, in_threads(slopes_of, probed, confounded.n_jobs), strict=True))

    def tipping(key: Key) -> float:
        value = float(estimate.draws[key].mean())
        signs = {name: -1 if slopes[name][key] * value > 0 else 1 for name in effects[key]}  # to shrink the effect
        return _crossing(value, (each[key] for each in chain([plain], path([key], signs, STRENGTHS[1:]))))

    return dict(zip(effects, in_threads(tipping, list(effects), confounded.n_jobs), strict=True))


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
