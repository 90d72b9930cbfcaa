"""How strong the binary confounder of the delta analysis must be to bring an indirect effect to zero."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched, pairwise, starmap

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.core.threads import in_threads
from medgraph.gformula.estimate import Estimate, Key
from medgraph.gformula.evaluation import Draws
from medgraph.gformula.plug_in import PlugIn
from medgraph.regression.design import study_design
from medgraph.sensitivity.hidden_confounder import Confounded

STRONGEST = 3.0
STRENGTHS = np.arange(0, STRONGEST + 0.01, 0.125)
PROBE = 0.25
# An effect costs more than its refit. So it is taken at the end of a stride, and within it only if nearly gone by then.
STRIDE = 4
NEARLY_GONE = 0.1


def tipping_strengths(confounded: Confounded, effects: Mapping[Key, tuple[str, ...]]) -> dict[Key, float]:
    """U is present in half of each arm, and has the same coefficient, its strength, on the mediator and the outcome.

    `effects` gives each one's mediators. NaN where no strength up to the strongest does it, which shows no safety: a
    binary U cannot mimic a strong continuous one.
    """
    estimate = confounded.estimate
    mediators = estimate.study.roles.candidates
    averager = estimate.averager([posterior.free for posterior in estimate.posteriors])

    def refits(signs: Mapping[str, int], strengths: Floats) -> Iterator[Draws]:
        by_column = dict.fromkeys(mediators, 0) | dict(signs)
        links = [by_column.get(model.family.variable.column, 1) for model in confounded.models]
        return starmap(estimate.unpack, confounded.along(np.array([0, 0, *links], float), strengths))

    def slopes_of(name: str) -> dict[Key, float]:
        """Which way each effect moves when U is linked to this mediator alone."""
        keys = [key for key, names in effects.items() if name in names]
        along, against = (next(refits({name: sign}, np.array([PROBE])), None) for sign in (1, -1))
        if along is None or against is None:
            return dict.fromkeys(keys, np.nan)
        higher, lower = map(PlugIn(averager, keys), (along, against))
        return {key: higher[key] - lower[key] for key in keys}

    unconfounded = next(refits({}, STRENGTHS[:1]), None)
    if unconfounded is None:
        return dict.fromkeys(effects, np.nan)
    plain = PlugIn(averager, list(effects))(unconfounded)
    probed = [name for name in mediators if any(name in names for names in effects.values())]
    slopes = dict(zip(probed, in_threads(slopes_of, probed, confounded.n_jobs), strict=True))

    def tipping(key: Key) -> float:
        value, plug_in = float(estimate.draws[key].mean()), PlugIn(averager, [key])
        signs = {name: -1 if slopes[name][key] * value > 0 else 1 for name in effects[key]}  # to shrink the effect
        if value == 0:
            return np.nan
        return crossing(refits(signs, STRENGTHS[1:]), lambda draw: 1 + (plug_in(draw)[key] - plain[key]) / value)

    return dict(zip(effects, in_threads(tipping, list(effects), confounded.n_jobs), strict=True))


def crossing[Refit](refits: Iterable[Refit], share_left: Callable[[Refit], float]) -> float:
    """The first strength at which none of the effect is left. The refits are at `STRENGTHS`, from the second.

    The bias grows with the product of the two links, so the interpolation is in the squared strength.
    """
    before = 1.0
    for stride in batched(zip(pairwise(STRENGTHS**2), refits, strict=False), STRIDE, strict=False):
        at_end = share_left(stride[-1][1])
        if at_end > NEARLY_GONE:
            before = at_end
            continue
        for step, ((low, high), refit) in enumerate(stride, 1):
            after = at_end if step == len(stride) else share_left(refit)
            if after < 0:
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
