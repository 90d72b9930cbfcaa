"""The adaptive form of one model: its added terms, its family, and whether each arm has a shape of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.families.family import Family, Response, Settings
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.families.transformation import Transformation
from medgraph.regression.derivatives import model_rows
from medgraph.regression.design import main_term
from medgraph.regression.fitting import Fit
from medgraph.regression.model import Model
from medgraph.regression.selection import fit_terms, supported_terms
from medgraph.regression.terms.linear import Linear
from medgraph.study.study import Study

FEWEST_IN_A_STRATUM = 30  # observations in every arm, or half as many events, for each to have its own shape
MISFIT = 2.0  # a z-score
ONE_DIRECTION = 2.7  # a score statistic on one degree of freedom: p = 0.1


def shape_matters(name: str, later: Sequence[Model], simulated: Collection[str]) -> bool:
    """Whether the effects depend on more of a response than its mean: they do unless it acts linearly throughout."""
    for model in later:
        for term in model.terms:
            unknown = [part for part in term.parts if part.variables[0] in simulated]
            is_linear = len(unknown) == 1 and isinstance(unknown[0], Linear)
            if name in term.variables and (
                model.shape_matters or not isinstance(model.family, Normal) or not is_linear
            ):
                return True
    return False


class Adaptation:
    """`seen` holds every row with the response, and `complete` the rows to choose a form on."""

    def __init__(
        self, model: Model, seen: Study, complete: Study, settings: Settings, barred: Collection[frozenset[str]] | None
    ) -> None:
        """`barred` pairs get no product. If it is None, the terms are fixed."""
        self.given, self.seen, self.complete, self.settings, self.barred = model, seen, complete, settings, barred
        self.response = Response.of(seen, model.name)

    def model(self, matters: bool, keeps_scale: bool) -> Model:
        """With `keeps_scale`, the user's priors are for coefficients on the scale of the data."""
        variable = self.given.family.variable
        model = self._with_terms(self.given.family, self.complete)
        if variable.type == "survival":
            return self._with_hazards(model)
        if variable.type == "ordinal":
            return self._by_arm_if_supported(model)
        if variable.levels:
            return model
        if not matters:
            return replace(model, shape_matters=False)
        can_transform = not keeps_scale and variable.exposure is None and len(np.unique(self.response.values)) > 2
        if can_transform and self._misfits(model):
            return self.transformed()
        return self._by_arm_if_supported(model)

    def transformed(self) -> Model:
        """Its terms are chosen on the normal scores, where least squares serves."""
        labels = self._arm_labels(self.seen.counts)
        family = self._family(Transformation, replace(self.settings, n_strata=len(labels) or 1))
        assert isinstance(family, Transformation)
        name = self.given.name
        scores = family.normal_scores(self.complete.values(name))
        scored = replace(self.complete, columns={**self.complete.columns, name: scores})
        normal = Normal(family.variable, Response.of(scored, name), scored.weights, Settings())
        return replace(self._with_terms(normal, scored), family=family, arm_labels=labels)

    def _family(self, kind: type[Family], settings: Settings) -> Family:
        return kind(self.given.family.variable, self.response, self.seen.weights, settings)

    def _with_terms(self, family: Family, study: Study) -> Model:
        if self.barred is None:
            return self.given
        added = tuple(supported_terms(study, family, self.given.terms, self.barred))
        return replace(self.given, terms=(*self.given.terms, *added), selected=added)

    def _arm_labels(self, evidence: Floats) -> tuple[str, ...]:
        """Of every arm, if the model holds the treatment and each arm has enough `evidence`, which is by row."""
        study = self.seen
        if not study.treatment.levels or study.roles.treatment not in self.given.predictors:
            return ()
        if np.bincount(study.arms(), evidence, len(study.treatment.levels)).min() < FEWEST_IN_A_STRATUM:
            return ()
        return (
            f"{study.roles.treatment}[{study.treatment.levels[0]}]",
            *main_term(study, study.roles.treatment).labels,
        )

    def _with_hazards(self, model: Model) -> Model:
        """Hazards that cross are common and hard to detect, so arms with enough events always get their own."""
        counts = self.seen.counts
        kind = IntervalCensored if is_at_visits(self.response, counts) else PiecewiseExponential
        settings = replace(self.settings, cut_at_horizon=True)
        if labels := self._arm_labels(2 * counts * self.response.values):
            family = self._family(kind, replace(settings, n_strata=len(labels)))
            if family.departures.size:
                return replace(model, family=family, arm_labels=labels)
        return replace(model, family=self._family(kind, settings))

    def _by_arm_if_supported(self, model: Model) -> Model:
        """By score tests of the first way in which the arms' shapes can differ, and of all ways at once."""
        labels = self._arm_labels(self.seen.counts)
        n_ways = model.family.departures.shape[1]
        if not labels or not n_ways:
            return model
        by_arm, fit = replace(model, arm_labels=labels), fit_terms(self.complete, model.family, model.terms)
        point = np.zeros(by_arm.n_parameters)
        point[: model.n_parameters] = np.append(fit.coefficients, model.family.unconstrain(fit.aux))
        rows = model_rows(by_arm, point, self.complete)
        score, shared = rows.scores @ self.complete.weights, np.arange(model.n_parameters)
        # Repeated visits tell little more of a shape than one does.
        share = self.complete.n_participants / self.complete.n

        def statistic(places: Floats) -> float:
            own = rows.information[np.ix_(places, places)] + 0.1 * np.eye(len(places))
            return share * float(score[places] @ np.linalg.solve(own, score[places]))

        every, base = np.arange(by_arm.n_parameters), statistic(shared)
        first = statistic(np.append(shared, every[model.n_parameters :: n_ways])) - base
        n_others = len(labels) - 1
        differs = first > ONE_DIRECTION * n_others or statistic(every) - base > 2 * n_ways * n_others + 1
        return by_arm if differs else model

    def _misfits(self, model: Model) -> bool:
        study, family = self.complete, model.family
        fit = fit_terms(study, family, model.terms)
        eta, values = fit.coefficients.T @ model.design(study), study.values(model.name)
        misfit = _misfit_of_normal if isinstance(family, Normal) else _misfit_of_count
        return misfit(family, study, values, eta, fit) > MISFIT


def _misfit_of_normal(family: Family, study: Study, values: Floats, eta: Floats, fit: Fit) -> float:
    """The largest z-score of the residuals' skewness, their kurtosis, an arm's spread, and the share at either end."""
    residuals = ((values - family.origin) / family.unit - eta[0]) * np.exp(-fit.aux[0])
    squares, shares, n = residuals * residuals, study.weights / study.weights.sum(), study.n_participants
    arms = np.bincount(study.arms(), shares)
    spreads = np.bincount(study.arms(), shares * squares)[arms > 0] / arms[arms > 0]
    scores = [
        shares @ (squares * residuals) * np.sqrt(n / 6),
        (shares @ (squares * squares) - 3) * np.sqrt(n / 24),
        *((spreads - 1) * np.sqrt(n * arms[arms > 0] / np.maximum(1 - arms[arms > 0], 1e-9) / 2)),
    ]
    distinct = np.unique(values)
    for end, inner, side in ((distinct[0], distinct[1], 1), (distinct[-1], distinct[-2], -1)):
        beyond = side * (((end + inner) / 2 - family.origin) / family.unit - eta[0]) * np.exp(-fit.aux[0])
        scores.append(max(0, _excess(values == end, special.ndtr(beyond), shares, n)))
    return float(np.abs(scores).max())


def _misfit_of_count(family: Family, study: Study, values: Floats, eta: Floats, fit: Fit) -> float:
    """The largest z-score of the share up to the least value, up to the median, and at the largest."""
    shares, n = study.weights / study.weights.sum(), study.n_participants
    shape = np.exp(fit.aux[0])
    chance = shape / (shape + family.expected(eta, fit.aux)[0])
    limits = {values.min(), np.floor(np.median(values)), values.max() - 1}
    return max(abs(_excess(values <= limit, special.betainc(shape, limit + 1, chance), shares, n)) for limit in limits)


def _excess(happened: Floats, chances: Floats, shares: Floats, n: int) -> float:
    """The z-score of how many rows something happened in, where a difference of one or two never counts."""
    return float(n * shares @ (happened - chances) / np.sqrt(1 + n * shares @ (chances * (1 - chances))))
