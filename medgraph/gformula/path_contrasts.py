"""The two legs of each indirect path, as average contrasts on the response's own scale.

A coefficient is not a path once a model has a link, a transformation, a curve or a product. These contrasts are, and
in linear models they equal the coefficients.
"""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.families.family import Categorical
from medgraph.families.normal import Normal
from medgraph.families.transformation import Transformation
from medgraph.gformula.estimands import sequence_of
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.intervals import interval, median
from medgraph.gformula.predictor import Layout, Memo, Predictor
from medgraph.regression.model import Model
from medgraph.regression.terms.linear import Linear
from medgraph.study.study import Contrast

MOST_DRAWS = 2_000
FEW_ROWS, MANY_ROWS = 128, 16_384
CHECKED_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles between which a curve may turn

Obstacle = Literal["categories", "turns", "arms", "visits", "measurement_error"]


class Leg(NamedTuple):
    estimate: float
    lower: float
    upper: float
    step: float = 1.0  # the rise in the predictor that it is for
    varies: bool = False  # whether the model lets it differ along the predictor, or between people


class PathContrasts:
    """The legs of one estimate and contrast, with intervals at `level`. A leg that has no number gives the reason."""

    def __init__(self, estimate: Estimate, contrast: Contrast, level: float) -> None:
        self.estimate, self.level, self.study = estimate, level, estimate.datasets[0]
        self.arms, self.measure = (contrast.control, contrast.treated), estimate.headline_measure(contrast.label)
        # With visits, a mediator's last measurement stands for it.
        self.mediators = {model.family.variable.column: model for model in estimate.models if model.role == "mediator"}
        self.few, self.many = _samples(estimate)

    def to_mediator(self, name: str) -> Leg | Obstacle:
        """The treatment's effect on the mediator's mean, apart from what passes those declared to come before it."""
        study, model = self.estimate.study, self.mediators[name]
        if study.visits and self.estimate.models[-1].family.variable.type == "survival":
            return "visits"
        if model.family.variable.type == "nominal":
            return "categories"
        is_ordered = bool(sequence_of(study)) and not study.visits
        held = tuple(other for other in self.mediators if is_ordered and study.roles.comes_before(other, name))
        if model in self.estimate.corrections and held:
            return "measurement_error"
        control, treated = self.arms

        def difference(sample: _Sample) -> Floats:
            sources = self.arms if held else self.arms[:1]
            return np.mean(
                [sample.under(model, treated, held, arm) - sample.under(model, control, held, arm) for arm in sources],
                axis=0,
            )

        return self._leg(self._draws(difference))

    def from_mediator(self, name: str, target: str | None = None) -> Leg | Obstacle:
        """The slope of the outcome, or of a later mediator, between the mediator's quartiles.

        Other predictors stay as observed, and the two arms are averaged.
        """
        if self.study.visits:
            return "visits"
        model = self.estimate.models[-1] if target is None else self.mediators[target]
        variable = self.study.variables[name]
        if variable.type == "nominal" or (target is not None and model.family.variable.type == "nominal"):
            return "categories"
        if model in self.estimate.corrections:
            return "measurement_error"
        weights = None
        if target is None:
            weights = np.array([measure == self.measure for measure in model.family.measures], float)

        @cache
        def mean(arm: float, value: float) -> Floats:
            return self._draws(lambda sample: sample.at(model, arm, name, value, weights))

        def rises(low: float, high: float) -> Floats:
            return np.array([mean(arm, high) - mean(arm, low) for arm in self.arms])

        terms = [term for term in model.terms if name in term.variables]
        is_curved = variable.type != "binary" and any(
            not isinstance(part, Linear) for term in terms for part in term.parts if part.variable.name == name
        )
        if is_curved or (target is None and isinstance(model.family, Categorical)):
            points = np.unique(self._quantiles(name, CHECKED_SHARES))
            if _reverses([rises(*pair).mean(axis=0) for pair in pairwise(points)]):
                return "turns"
        low, high = self._quartiles(name)
        by_arm = rises(low, high)
        if _reverses(list(by_arm)):
            return "arms"
        # A power of ten near the spread, so that the step lies within the data.
        step = 1.0 if variable.levels else 10.0 ** np.floor(np.log10(2 * (high - low)))
        leg = self._leg(by_arm.mean(axis=0) * step / (high - low))
        varies = is_curved or any(len(term.parts) > 1 for term in terms) or not isinstance(model.family, Normal)
        return leg._replace(step=float(step), varies=varies)

    def _quantiles(self, name: str, shares: tuple[float, ...]) -> Floats:
        return np.quantile(self.study.values(name), shares, weights=self.study.weights, method="inverted_cdf")

    def _quartiles(self, name: str) -> tuple[float, float]:
        """Where they are one value, that and the median of the others."""
        low, high = self._quantiles(name, (0.25, 0.75))
        if low == high:
            values = self.study.values(name)
            weights = self.study.weights * (values != low)
            low, high = sorted((low, np.quantile(values, 0.5, weights=weights, method="inverted_cdf")))
        return float(low), float(high)

    def _draws(self, quantity: Callable[[_Sample], Floats]) -> Floats:
        """A control variate: many rows give the value at the posterior mean, and few each draw's distance from it."""
        rough = quantity(self.few)
        return rough[:-1] - rough[-1] + quantity(self.many)[0]

    def _leg(self, draws: Floats) -> Leg:
        return Leg(float(median(draws)), *interval(draws, self.level))


@lru_cache(maxsize=1)  # the abstract and the diagram both need them
def _samples(estimate: Estimate) -> tuple[_Sample, _Sample]:
    """Few rows at many draws, which end with the posterior mean, and many rows at that alone."""
    size = min(len(posterior.free) for posterior in estimate.posteriors)
    chosen = np.linspace(0, size - 1, min(size, MOST_DRAWS)).astype(np.intp)
    frees = [posterior.free[chosen] for posterior in estimate.posteriors]
    centres = [free.mean(axis=0, keepdims=True) for free in frees]
    few = _Sample(estimate, [np.vstack(pair) for pair in zip(frees, centres, strict=True)], FEW_ROWS)
    return few, _Sample(estimate, centres, MANY_ROWS)


def _reverses(changes: list[Floats]) -> bool:
    """Whether one change clearly goes one way while another probably goes the other way."""
    rising = np.array([np.mean(draws > 0) for draws in changes])
    falling = np.array([np.mean(draws < 0) for draws in changes])
    return any((one > 0.975).any() and (other > 0.9).any() for one, other in ((rising, falling), (falling, rising)))


class _Sample:
    """Means by draw, over a systematic sample of rows. Common random numbers make their differences precise."""

    def __init__(self, estimate: Estimate, frees: list[Floats], size: int) -> None:
        study, self.models = estimate.datasets[0], estimate.models
        reached = np.cumsum(study.weights)
        rows = np.searchsorted(reached, (np.arange(size) + 0.5) / size * reached[-1])
        self.treatment, self.size = study.roles.treatment, size
        responses = {model.name for model in self.models}
        names = {name for model in self.models for name in model.columns_used if name in study.columns}
        names |= {model.moderator.name for model in self.models if model.moderator}
        self.observed = {name: study.values(name)[rows] for name in names}
        self.baseline = {name: column for name, column in self.observed.items() if name not in responses}
        self.parameters = {model: model.unpack(free) for model, free in zip(self.models, frees, strict=True)}
        points = spread_points(len(self.models), size, generator(estimate.options.seed, "paths"))
        self.uniforms = dict(zip(self.models, points, strict=True))
        self.simulated: dict[tuple[object, ...], Floats] = {}

    def at(self, model: Model, arm: float, name: str, value: float, weights: Floats | None) -> Floats:
        """With one predictor set, and the others as observed."""
        known = self.observed | {name: np.full(self.size, value)}
        return self._mean(model, arm, self._eta(model, arm, known, {}), weights)

    def under(self, model: Model, arm: float, held: tuple[str, ...], held_arm: float) -> Floats:
        """With the responses before it simulated under `arm`, save those `held` as they would be under `held_arm`."""
        return self._mean(model, arm, self._eta(model, arm, self.baseline, self._parents(model, arm, held, held_arm)))

    def _parents(self, model: Model, arm: float, held: tuple[str, ...], held_arm: float) -> dict[str, Floats]:
        return {
            parent.name: self._drawn(parent, held_arm, (), held_arm)
            if parent.name in held or arm == held_arm
            else self._drawn(parent, arm, held, held_arm if held else arm)
            for parent in self.models[: self.models.index(model)]
        }

    def _drawn(self, model: Model, arm: float, held: tuple[str, ...], held_arm: float) -> Floats:
        key = model, arm, held, held_arm
        if key not in self.simulated:
            eta = self._eta(model, arm, self.baseline, self._parents(model, arm, held, held_arm))
            if exposure := model.family.variable.exposure:
                eta = eta + model.family.offset(self.observed[exposure])
            self.simulated[key] = self._by_stratum(model, arm, eta, model.family.quantile)
        return self.simulated[key]

    def _eta(self, model: Model, arm: float, known: Mapping[str, Floats], parents: Mapping[str, Floats]) -> Floats:
        """Equations x 1 x draws x rows."""
        layout = Layout.of(model, [each for each in self.models if each.name in parents], {})
        known = {**known, self.treatment: np.full(self.size, arm)}
        known = {name: column[None, None] for name, column in known.items()}
        return Predictor(layout, self.parameters[model].coefficients, known, 0.0, Memo())(parents)

    def _mean(self, model: Model, arm: float, eta: Floats, weights: Floats | None = None) -> Floats:
        """Of the measures with these weights. By default of the only measure, or else of the rank."""
        family = model.family
        if isinstance(family, Transformation):  # its exact mean is a long sum for every row
            return self._by_stratum(model, arm, eta, family.quantile)[0].mean(axis=-1)
        if weights is None:
            weights = family.codes if isinstance(family, Categorical) else np.ones(1)
        means = self._by_stratum(model, arm, eta, partial(_expected, model, weights))
        return means[0].mean(axis=-1)

    def _by_stratum(
        self, model: Model, arm: float, eta: Floats, function: Callable[[Floats, Floats, Floats], Floats]
    ) -> Floats:
        """A function of eta, aux and the uniform numbers, as 1 x draws x rows."""
        aux, uniforms = self.parameters[model].aux[:, :, None, :, None], self.uniforms[model]
        if model.moderator is None:
            return function(eta, aux[model.stratum_of(arm)], uniforms)
        values, subgroups = np.empty(eta.shape[1:]), self.observed[model.moderator.name]
        for subgroup in np.unique(subgroups):
            own = subgroups == subgroup
            values[..., own] = function(eta[..., own], aux[model.stratum_of(arm, int(subgroup))], uniforms[own])
        return values


def _expected(model: Model, weights: Floats, eta: Floats, aux: Floats, uniforms: Floats) -> Floats:
    return np.tensordot(weights, model.family.expected(eta, aux), 1)
