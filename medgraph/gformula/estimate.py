"""One outcome's models, their posterior, and the draws of its effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.options import FEWEST_DRAWS, EffectOptions
from medgraph.core.progress import counting, stage
from medgraph.core.seeds import generator
from medgraph.core.threads import from_threads
from medgraph.families.family import Categorical, Measure
from medgraph.gformula.averaging import Averager
from medgraph.gformula.by_visit import VisitEvaluator, plan_by_visit
from medgraph.gformula.calibration import calibrate
from medgraph.gformula.completion import as_modelled, completed_datasets, imputed_columns
from medgraph.gformula.estimands import Plan, on_scale, plan_effects
from medgraph.gformula.evaluation import Draws, Evaluator
from medgraph.gformula.fixed_values import fixed_values
from medgraph.gformula.level_choice import choice_factor
from medgraph.gformula.measurement_error import Correction, corrections_at
from medgraph.gformula.modelling import check_imputed_values, has_sandwich, models_and_priors
from medgraph.gformula.population import MOST_DIRICHLET_UNITS, Population
from medgraph.gformula.reliability import check_correctable, check_reliability
from medgraph.gformula.standardisation import standardised_means
from medgraph.gformula.subgroups import Subgroups, subgroups_of, with_numeric_moderator
from medgraph.posterior.priors import NormalPrior
from medgraph.posterior.sampling import CHAINS, Posterior, dataset_of_draws, sample_posterior
from medgraph.posterior.sandwich import stretched
from medgraph.posterior.stan_program import Problem
from medgraph.regression.model import Model, Specification
from medgraph.regression.person_means import with_means_for
from medgraph.study.study import Study


class Key(NamedTuple):
    effect: str
    mediator: str | None
    outcome: str
    contrast: str
    level: Any
    scale: str
    subgroup: str | None = None  # None for everyone
    visit: Any = None


# What tells apart the rows of a table that has one scale, one subgroup and one visit.
LABELS = list(Key._fields[:5])


@dataclass(frozen=True, eq=False)
class Estimate:
    """`study` has the mediators as its candidates, in their causal order."""

    study: Study
    options: EffectOptions
    models: Specification
    priors: Sequence[NormalPrior]
    plan: Plan
    fixed: tuple[float, ...]
    datasets: Sequence[Study]  # the study, or its imputations
    population: Population
    posteriors: Sequence[Posterior]
    draws: Mapping[Key, Floats]
    added_variance: float
    reliability: Mapping[str, float] = field(default_factory=dict)  # as stated, by mediator
    corrections: Mapping[Model, Correction] = field(default_factory=dict)  # for the error that it implies
    subgroups: Subgroups | None = None
    world_means: Floats | None = None  # worlds x measures x draws, which the whole population's `draws` are made of

    @cached_property
    def evaluator(self) -> Evaluator:
        if self.study.visits and len(self.models) > 1:
            return VisitEvaluator(self.models, self.plan.worlds, self.study.roles.treatment, self.study)
        return Evaluator(self.models, self.plan.worlds, self.study.roles.treatment)

    @property
    def last_visit(self) -> Any:
        """The visit whose effects a summary leads with, or None where there are no visits."""
        return self.evaluator.visits[-1]

    def headline_measure(self, contrast: str) -> Measure:
        """Among an outcome's levels, the one that the treatment moves most; otherwise the first measure."""
        family = self.models[-1].family
        if not isinstance(family, Categorical):
            return family.measures[0]
        totals = self._totals(contrast)
        return max(family.measures, key=lambda measure: abs(totals[measure.level].mean()))

    @cached_property
    def choice_factors(self) -> dict[str, float]:
        """By contrast, what the error rate of the headline's intervals is divided by, for its having been chosen."""
        is_chosen = isinstance(self.models[-1].family, Categorical)
        return {
            each.label: choice_factor(np.array(list(self._totals(each.label).values()))) if is_chosen else 1.0
            for each in self.study.contrasts
        }

    def _totals(self, contrast: str) -> dict[Any, Floats]:
        """The draws of the total effect at each level."""
        return {
            key.level: values
            for key, values in self.draws.items()
            if (key.effect, key.contrast, key.scale) == ("total", contrast, "difference")
            and (key.subgroup, key.visit) == (None, self.last_visit)
        }

    def on_cores(self, n_jobs: int) -> Self:
        return replace(self, options=replace(self.options, n_jobs=n_jobs))

    def unpack(self, frees: Sequence[Floats], hidden: Floats | None = None) -> Draws:
        corrections = {model: own.spread_over(len(frees[0])) for model, own in self.corrections.items()}
        return Draws([model.unpack(free) for model, free in zip(self.models, frees, strict=True)], hidden, corrections)

    def averager(self, frees: Sequence[Floats], hidden: Floats | None = None) -> Averager:
        return Averager(self.evaluator, self.plan, self.unpack(frees, hidden), self.population, self.options.seed)

    def standardise(self, frees: Sequence[Floats], hidden: Floats | None = None) -> tuple[dict[Key, Floats], float]:
        """The effects at these draws of the models' parameters, and the share of variance that sampling rows adds."""
        return self.with_subgroups(*self.population_effects(frees, hidden), frees, hidden)

    def with_subgroups(
        self, effects: dict[Key, Floats], added_variance: float, frees: Sequence[Floats], hidden: Floats | None = None
    ) -> tuple[dict[Key, Floats], float]:
        """The whole population's effects, and after them each subgroup's."""
        if self.subgroups is None:
            return effects, added_variance
        found = {value: self.at(value).population_effects(frees, hidden) for value in self.subgroups.needed}
        for label, value in self.subgroups.values.items():
            effects |= {key._replace(subgroup=label): draws for key, draws in found[value][0].items()}
        # A share of a total that may be zero is too unsteady to compare.
        keys = [key for key in effects if key.subgroup is None and key.effect != "proportion_mediated"]
        compared = {
            key: dict(
                self.subgroups.compared({at: own[key] for at, (own, _) in found.items()}, key.scale != "difference")
            )
            for key in keys
        }
        for label in self.subgroups.comparisons:
            effects |= {key._replace(subgroup=label): compared[key][label] for key in keys}
        return effects, max(added_variance, *(added for _, added in found.values()))

    def at(self, value: float) -> Self:
        """The same fit, with the population of one level of the moderator, or with everyone at one value of it."""
        assert self.subgroups is not None
        moderator = self.subgroups.moderator
        if not moderator.levels:
            return replace(self, population=self.population.held_at(moderator.name, value), subgroups=None)
        options = self.options
        # Other people get other bootstrap weights, but a cluster keeps its own in every subgroup.
        if self.study.cluster is None or self.study.n_participants > MOST_DIRICHLET_UNITS:
            options = replace(options, seed=int(generator(options.seed, "subgroup", int(value)).integers(2**31)))
        return replace(self, population=self.population.within(moderator.name, value), options=options, subgroups=None)

    def population_effects(
        self, frees: Sequence[Floats], hidden: Floats | None = None
    ) -> tuple[dict[Key, Floats], float]:
        """`standardise` for the population as a whole."""
        means, added_variance = standardised_means(self.averager(frees, hidden), self.options.n_jobs)
        return self.effects_from(means), added_variance

    def effects_from(self, means: Floats) -> dict[Key, Floats]:
        outcome, effects = self.models[-1], {}
        for place, measure in enumerate(self.evaluator.measures):
            for scale in measure.scales:
                values = on_scale(self.plan.weights, means[:, place], scale)
                if self.study.visits:  # a remainder that the models make zero is left as rounding error
                    values[np.abs(values).max(axis=1) < 1e-7 * np.abs(values).max()] = 0
                for (effect, mediators, contrast), row in zip(self.plan.estimands, values, strict=True):
                    key = Key(effect, ", ".join(mediators) or None, outcome.name, contrast, measure.level, scale)
                    key = key._replace(visit=self.evaluator.visits[place])
                    effects[key] = row if scale == "difference" else np.exp(np.clip(row, -700, 700))
                    if effect == "total" and mediators and scale == "difference":
                        indirect = effects[key._replace(effect="nie")]
                        share = np.divide(indirect, row, out=np.zeros_like(row), where=row != 0)
                        effects[key._replace(effect="proportion_mediated")] = share
        return effects


def run_gformula(study: Study, options: EffectOptions, datasets: Sequence[Study] | None = None) -> Estimate:
    """`datasets` replaces the usual imputations, as a shift analysis needs."""
    study = with_numeric_moderator(study, options.at)
    subgroups = subgroups_of(study, options.at)
    reliability = check_reliability(study, options.reliability)
    reliability = {name: share for column, share in reliability.items() for name in study.measurements(column)}
    with_error = [name for name, share in reliability.items() if share < 1]
    models, priors = models_and_priors(study, options)
    check_correctable(models, with_error, study.roles.treatment)
    fixed = fixed_values(study, options.mediator_value)
    plan = plan_by_visit(study, models, fixed) if study.visits else plan_effects(study, fixed, models)
    datasets = with_means_for(models, datasets or completed_datasets(study, models, options))
    if options.terms and study.incomplete:
        check_imputed_values([term for model in models for term in model.terms], datasets)
    unit = CHAINS * len(datasets)
    sampling = replace(options, draws=-(-max(options.draws, FEWEST_DRAWS) // unit) * unit)
    imputed = imputed_columns(study, datasets[0])
    imputed |= {mean.name for model in models for mean in model.person_means if imputed & set(model.columns_used)}
    modelled = as_modelled(study, options)

    def sampled(place: int) -> Posterior:
        model = models[place]
        own = datasets if imputed & set(model.columns_used) else datasets[:1]
        problems, rng = (
            [Problem([model], [priors[place]], each) for each in own],
            generator(options.seed, "sample", place),
        )
        return sample_posterior(f"'{model.name}'", problems, model.start(modelled), sampling, rng)

    with stage("sampling"):
        coming = from_threads(sampled, range(len(models)), options.n_jobs)
        posteriors = [posterior for _, posterior in zip(counting(models), coming, strict=True)]
    posteriors = _with_sandwich(models, priors, posteriors, datasets, options)
    population = Population(models, datasets if imputed & set(datasets[0].roles.baseline) else datasets[:1])
    estimate = Estimate(study, options, models, priors, plan, fixed, datasets, population, posteriors, {}, 0.0)
    corrections = corrections_at(calibrate(models, with_error, posteriors, datasets, options.seed), reliability)
    estimate = replace(estimate, reliability=reliability, corrections=corrections, subgroups=subgroups)
    frees = [posterior.free for posterior in posteriors]
    means, added_variance = standardised_means(estimate.averager(frees), options.n_jobs)
    draws, added_variance = estimate.with_subgroups(estimate.effects_from(means), added_variance, frees)
    return replace(estimate, draws=draws, added_variance=added_variance, world_means=means)


@stage("robust intervals")
def _with_sandwich(
    models: Specification,
    priors: Sequence[NormalPrior],
    posteriors: Sequence[Posterior],
    datasets: Sequence[Study],
    options: EffectOptions,
) -> list[Posterior]:
    places = [place for place, model in enumerate(models) if has_sandwich(model, datasets[0], options)]
    corrected = list(posteriors)
    if not places:
        return corrected
    free = np.hstack([posteriors[place].free for place in places])
    owner, rng = dataset_of_draws(len(free), len(datasets)), generator(options.seed, "sandwich")
    for number, dataset in enumerate(datasets):
        parts = zip(
            *((models[place], priors[place], posteriors[place].normal_of(number)) for place in places), strict=True
        )
        own_models, own_priors, normals = parts
        free[owner == number] = stretched(own_models, own_priors, normals, free[owner == number], dataset, rng)
    ends = np.cumsum([models[place].n_parameters for place in places])
    for place, part in zip(places, np.split(free, ends[:-1], axis=1), strict=True):
        corrected[place] = replace(posteriors[place], free=part)
    return corrected
