"""The adaptive form of one model: its added terms, its family, and whether each arm has a shape of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.families.early_and_late import EarlyAndLate
from medgraph.families.family import Family, Response, Settings
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.families.transformation import Transformation
from medgraph.regression.candidates import products
from medgraph.regression.competing_form import terms_of_any_cause
from medgraph.regression.derivatives import model_rows
from medgraph.regression.design import main_term
from medgraph.regression.misfit import misfit
from medgraph.regression.model import Model
from medgraph.regression.moderation import three_way_products
from medgraph.regression.selection import OBSERVATIONS_A_COLUMN, fit_terms, supported_terms
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.study import Study

FEWEST_IN_A_STRATUM = 30  # observations in every arm, or half as many events, for each to have its own shape
FEWEST_IN_A_SUBGROUP = 15  # likewise in each stratum of a moderator's level, whose difference is the question
MISFIT = 2.0  # a z-score
STRONG = 0.3  # the share of a variance that is explained
ONE_DIRECTION = 2.7  # a score statistic on one degree of freedom: p = 0.1
WANING_P = 0.1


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

    def model(self, matters: bool, has_priors: bool) -> Model:
        """`matters` says whether the effects depend on more than the response's mean."""
        return self._by_subgroup_if_supported(self._with_shape(matters, has_priors))

    def _with_shape(self, matters: bool, has_priors: bool) -> Model:
        variable = self.given.family.variable
        model = self._with_terms(self.given.family, self.complete)
        if variable.competing:
            return self._with_competing_hazards(model)
        if variable.type == "survival":
            return self._with_hazards(model)
        if variable.type == "ordinal" and model.role == "outcome" and self.barred is not None:
            # Effects are given for every level, and a test of proportional odds would spoil those in the middle.
            return replace(model, arm_labels=self._arm_labels(self.seen.counts))
        if variable.type == "ordinal":
            return self._by_arm_if_supported(model)
        if variable.levels:
            return model
        if model.role == "outcome" and isinstance(model.family, Normal):
            model = self._with_slopes_by_arm_if_skewed(model)
        if not matters:
            return replace(model, shape_matters=False)
        # A count's priors are on log rates, which a transformation model has no counterpart of.
        can_transform = variable.exposure is None and not (has_priors and variable.type == "count")
        if can_transform and len(np.unique(self.response.values)) > 2:
            plain = misfit(self.complete, model.family, model.terms)
            if max(plain.shape, plain.heaps) > MISFIT:
                transformed, scored, normal = self._on_scores(has_priors)
                # Strong, skewed predictors can leave the normal scores less normal than the values were.
                is_worse = plain.explained > STRONG and plain.heaps < MISFIT
                if not (is_worse and misfit(scored, normal, transformed.terms).shape > max(plain.shape, 3 * MISFIT)):
                    return transformed
        return self._by_arm_if_supported(model)

    def transformed(self, has_priors: bool) -> Model:
        return self._on_scores(has_priors)[0]

    def _on_scores(self, has_priors: bool) -> tuple[Model, Study, Normal]:
        """The transformation model, and the normal scores and their family, on which least squares chose its terms."""
        labels, name = self._arm_labels(self.seen.counts), self.given.name
        settings = replace(self.settings, n_strata=len(labels) or 1)
        family = Transformation(self.given.family.variable, self.response, self.seen.weights, settings)
        scores = family.normal_scores(self.complete.values(name))
        scored = replace(self.complete, columns={**self.complete.columns, name: scores})
        normal = Normal(family.variable, Response.of(scored, name), scored.weights, Settings())
        model = replace(self._with_terms(normal, scored), family=family, arm_labels=labels)
        if has_priors:
            # By Stein's lemma, the response's mean slope in its latent normal is its covariance with the error.
            fit, shares = fit_terms(scored, normal, model.terms), scored.weights / scored.weights.sum()
            errors = scores - normal.expected(fit.coefficients.T @ model.design(scored), fit.aux)[0]
            spread, values = np.sqrt(shares @ np.square(errors)), self.complete.values(name)
            unit = float(shares @ (values * errors) / spread)
            family.put_on_the_datas_scale(
                float(shares @ values + unit * (family.middle - shares @ scores) / spread), unit
            )
        return model, scored, normal

    def _family(self, kind: type[Family], settings: Settings) -> Family:
        return kind(self.given.family.variable, self.response, self.seen.weights, settings)

    def _with_terms(self, family: Family, study: Study) -> Model:
        if self.barred is None:
            return self.given
        is_linear = family is self.given.family and isinstance(family, Normal)
        if family.variable.competing:
            return self._extended(self.given, terms_of_any_cause(study, self.given.name, self.given.terms, self.barred))
        return self._extended(
            self.given, supported_terms(study, family, self.given.terms, self.barred, tails=is_linear)
        )

    def _extended(self, model: Model, chosen: Sequence[Term]) -> Model:
        added = (*chosen, *three_way_products(self.complete, [*model.terms, *chosen]))
        return replace(model, terms=(*model.terms, *added), selected=(*model.selected, *added))

    def _with_slopes_by_arm_if_skewed(self, model: Model) -> Model:
        """Causes multiply a skewed outcome such as a cost, so the arms' slopes differ, and its noise hides that."""
        study, roles = self.complete, self.complete.roles
        if self.barred is None or misfit(study, model.family, model.terms).shape < 3 * MISFIT:
            return model
        return self._with_slopes_by(roles.treatment, model, roles.candidates)

    def _with_slopes_by(self, group: str, model: Model, names: Sequence[str]) -> Model:
        """With the product of the group and each of these variables, as far as there is room."""
        if self.barred is None:
            return model
        mains = [term for term in self.given.terms if isinstance(term, Basis) and term.name in (group, *names)]
        held = {frozenset(term.variables) for term in model.terms if not isinstance(term.parts[-1], Spline)}
        others = {frozenset(pair) for pair in combinations(names, 2) if group not in pair}
        room = int(self.complete.effective_people / OBSERVATIONS_A_COLUMN) - model.n_parameters
        strength = dict.fromkeys([group, *names], 1.0)
        offered = products(self.complete, mains, strength, held | others | {*self.barred}, room)
        return self._extended(model, [each.term for each in offered])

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
        labels = self._arm_labels(2 * counts * self.response.values)
        settings = replace(settings, n_strata=len(labels) or 1)
        family = self._family(kind, settings)
        if len(family.aux_names) == 1:
            return replace(model, family=family)
        model = replace(model, family=family, arm_labels=labels)
        if self.barred is None or counts @ self.response.values < 2 * FEWEST_IN_A_STRATUM:
            return model
        by_time = replace(model, family=self._family(EarlyAndLate, settings))
        if not self._wanes(model, by_time):
            return model
        family = self._family(EarlyAndLate, replace(settings, n_strata=max(settings.n_strata, 2), until_horizon=True))
        if len(family.aux_names) == 1:
            return model
        return replace(model, family=family, arm_labels=labels if family.departures.size else ())

    def _with_competing_hazards(self, model: Model) -> Model:
        """As `_with_hazards`, for every cause that has enough events."""
        labels = self._arm_labels(2 * self.seen.counts * (self.response.values > 0))
        settings = replace(self.settings, n_strata=len(labels) or 1)
        family = self._family(CompetingHazards, settings)
        by_time = self._family(CompetingHazards, settings := replace(settings, early_and_late=True))
        may_wane = self.barred is not None and by_time.n_equations > family.n_equations
        if may_wane and self._wanes(replace(model, family=family), replace(model, family=by_time)):
            family = self._family(CompetingHazards, replace(settings, until_horizon=True))
        return replace(model, family=family, arm_labels=labels if family.departures.size else ())

    def _wanes(self, steady: Model, by_time: Model) -> bool:
        """Whether a score test finds that the mediators' effects on the hazard differ between early and late."""
        study = self.complete
        lines = [term for term in steady.terms if term.name in study.roles.candidates]
        if not lines:
            return False
        fit, by_time = fit_terms(study, steady.family, steady.terms), replace(by_time, arm_labels=())
        equations = by_time.family.steady_equations
        rows = model_rows(by_time, np.append(fit.coefficients[:, equations], fit.aux), study)
        # Every other coefficient may differ too, or the treatment's own change would pass for the mediators'.
        covariance = np.linalg.inv(rows.information + 0.1 * np.eye(by_time.n_parameters))
        early = np.add.outer(len(equations) * steady.places_of(lines), np.flatnonzero(np.diff(equations) == 0)).ravel()
        contrasts = covariance[early] - covariance[early + 1]
        change = contrasts @ rows.scores @ study.weights
        statistic = change @ np.linalg.solve(contrasts[:, early] - contrasts[:, early + 1], change)
        return bool(statistic * study.effective_people / study.n > special.chdtri(len(early), WANING_P))

    def _by_arm_if_supported(self, model: Model) -> Model:
        labels = self._arm_labels(self.seen.counts)
        by_arm = replace(model, arm_labels=labels)
        return by_arm if labels and self._shapes_differ(model, by_arm) else model

    def _by_subgroup_if_supported(self, model: Model) -> Model:
        """A mediator that spreads more in one subgroup has another effect there, wherever its shape matters."""
        study, name = self.seen, self.seen.roles.moderator
        if model.role == "outcome" or not model.shape_matters or name not in model.predictors:
            return model
        labels = self._arm_labels(study.counts)  # strata are runs of rows, so subgroups can only split the arms
        if name is None or not study.variables[name].levels or (study.treatment.levels and not labels):
            return model
        by_subgroup = replace(model, arm_labels=labels, moderator=study.variables[name])
        sizes = [self.complete.counts[rows].sum() for rows in by_subgroup.strata(self.complete)]
        if min(sizes) < FEWEST_IN_A_SUBGROUP or not self._shapes_differ(model, by_subgroup):
            return model
        if isinstance(model.family, Transformation):  # its slopes are in residual SDs, so they differ with the spread
            return self._with_slopes_by(name, by_subgroup, model.predictors)
        return by_subgroup

    def _shapes_differ(self, coarse: Model, fine: Model) -> bool:
        """By score tests of the first way in which the finer strata's shapes can differ, and of all ways at once."""
        family, study = coarse.family, self.complete
        n_ways = family.departures.shape[1]
        if not n_ways:
            return False
        fit = fit_terms(study, family, coarse.terms)
        shared = np.append(fit.coefficients, family.unconstrain(fit.aux))
        # Repeated visits tell little more of a shape than one does.
        share = study.effective_people / study.n

        def statistics(model: Model) -> Floats:
            rows = model_rows(model, np.append(shared, np.zeros(model.n_parameters - len(shared))), study)
            score, every = rows.scores @ study.weights, np.arange(model.n_parameters)
            found = []
            for places in (np.append(every[: len(shared)], every[len(shared) :: n_ways]), every):
                own = rows.information[np.ix_(places, places)] + 0.1 * np.eye(len(places))
                found.append(share * score[places] @ np.linalg.solve(own, score[places]))
            return np.array(found)

        (first, whole), n_added = statistics(fine) - statistics(coarse), fine.n_strata - coarse.n_strata
        return bool(first > ONE_DIRECTION * n_added or whole > 2 * n_ways * n_added + 1)
