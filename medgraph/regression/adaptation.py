"""The adaptive form of one model: its added terms, its family, and whether each arm has a shape of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Family, Response, Settings
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.families.transformation import Transformation
from medgraph.regression.derivatives import model_rows
from medgraph.regression.design import main_term
from medgraph.regression.misfit import misfit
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
        if can_transform and max(plain := misfit(self.complete, model.family, model.terms)) > MISFIT:
            transformed, scored, normal = self._on_scores()
            # Strong, skewed predictors can leave the normal scores less normal than the values were.
            if plain.heaps > MISFIT or misfit(scored, normal, transformed.terms).shape < max(plain.shape, 3 * MISFIT):
                return transformed
        return self._by_arm_if_supported(model)

    def transformed(self) -> Model:
        return self._on_scores()[0]

    def _on_scores(self) -> tuple[Model, Study, Normal]:
        """The transformation model, and the normal scores and their family, on which least squares chose its terms."""
        labels, name = self._arm_labels(self.seen.counts), self.given.name
        settings = replace(self.settings, n_strata=len(labels) or 1)
        family = Transformation(self.given.family.variable, self.response, self.seen.weights, settings)
        scores = family.normal_scores(self.complete.values(name))
        scored = replace(self.complete, columns={**self.complete.columns, name: scores})
        normal = Normal(family.variable, Response.of(scored, name), scored.weights, Settings())
        return replace(self._with_terms(normal, scored), family=family, arm_labels=labels), scored, normal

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
