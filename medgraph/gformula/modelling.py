"""The user's options become the models of an analysis, and their priors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.core.options import EffectOptions
from medgraph.core.progress import stage
from medgraph.families.family import Settings
from medgraph.gformula.fixed_values import fixed_values
from medgraph.gformula.horizon import survival_horizon
from medgraph.posterior.priors import NormalPrior, Prior, names_a_product, normal_prior, priors_by_model
from medgraph.regression.design import beyond_linear
from medgraph.regression.model import Model, Specification
from medgraph.regression.person_means import with_person_means
from medgraph.regression.specification import Request, causal_order, specify
from medgraph.regression.terms.term import Basis, Term
from medgraph.regression.written_terms import written_terms
from medgraph.study.intervals import with_intervals
from medgraph.study.study import Study


@stage("choosing forms")
def models_and_priors(study: Study, options: EffectOptions) -> tuple[Specification, list[NormalPrior]]:
    roles, horizon = study.roles, survival_horizon(study, options.horizon)
    assert roles.outcome is not None
    _check_clusters(study)
    check_visit_options(study, options)
    whole, study = study, with_intervals(study, horizon)
    given = dict.fromkeys(causal_order(study), Prior())
    if unmodelled := set(roles.candidates) - {study.variables[name].column for name in given}:
        raise MedgraphError(
            f"'{min(unmodelled)}' is first measured too late to have any effect on '{roles.outcome}'. Leave it out, "
            "or give a later horizon."
        )
    given |= priors_by_model(options.priors, roles.candidates, roles.outcome, roles.confounders)
    for name, prior in given.items():
        if prior.residual_scale is not None and (kind := study.variables[name].type) != "continuous":
            raise MedgraphError(f"The prior for '{name}' has a residual_scale, but '{name}' is {kind}.")
    settings = {name: Settings(options.link, horizon, prior.residual_scale) for name, prior in given.items()}
    terms, interaction = written_terms(study, options.terms), options.interaction
    if terms:
        _check_defined(study, terms, options)
    if roles.outcome in terms:
        _check_interaction(study, terms[roles.outcome], interaction)
    elif interaction is None and names_a_product(given[roles.outcome], study):
        interaction = True
    with_priors = [name for name, prior in given.items() if any(part is not None for part in vars(prior).values())]
    request = Request(options.form == "adaptive", interaction, settings, terms, with_priors)
    imputed = cache(lambda: with_intervals(_rough_completion(whole, terms, options.seed), horizon))
    models = with_person_means(specify(study, request, imputed), study, imputed)
    return models, [normal_prior(model, given[model.name]) for model in models]


def check_visit_options(study: Study, options: EffectOptions) -> None:
    if study.visits and (options.terms or options.priors):
        raise MedgraphError(
            "With visit, a column has one model at each visit, and terms and priors cannot say which they are for. "
            'Leave them out; form="linear" and interaction still fix the models beforehand.'
        )


def interacting_mediators(study: Study, terms: Sequence[Term]) -> list[str]:
    """The mediators that have a product with the treatment among these terms."""
    pairs = [{part.variable.column for part in term.parts} for term in terms]
    return [name for name in study.roles.candidates if {study.roles.treatment, name} in pairs]


def _check_interaction(study: Study, terms: Sequence[Term], interaction: bool | None) -> None:
    interacting = interacting_mediators(study, terms)
    for name in study.roles.candidates:
        if interaction is not None and interaction != (name in interacting):
            raise MedgraphError(
                f"interaction is {interaction}, but the outcome's terms hold {'no' if interaction else 'a'} product of "
                f"'{study.roles.treatment}' and '{name}'. The terms are the whole model, so leave interaction out."
            )


def _check_defined(study: Study, terms: Mapping[str, Sequence[Term]], options: EffectOptions) -> None:
    """The effects set the treatment and the mediators to values that need not be in the data."""
    roles = study.roles
    settings = [(roles.treatment, value) for each in study.contrasts for value in (each.control, each.treated)]
    settings += zip(roles.candidates, fixed_values(study, options.mediator_value), strict=True)
    for part in (part for own in terms.values() for term in own for part in term.parts):
        for name, value in settings:
            if part.variable.name == name and not _is_defined(part, np.array([value], float)):
                option = "control and treated" if name == roles.treatment else "mediator_value"
                raise MedgraphError(f"{part.name} is not defined where '{name}' is {value:g}. Change {option}.")


def imputation_forms(study: Study, models: Specification, options: EffectOptions) -> dict[str, list[Term]] | None:
    forms = {model.name: beyond_linear(model.terms) for model in models}
    return forms if options.form == "adaptive" or options.terms or study.roles.moderator else None


def _rough_completion(study: Study, terms: Mapping[str, Sequence[Term]], seed: int) -> Study:
    from medgraph.missing.imputation import impute  # complete data do without numba

    return impute(study, 1, seed, forms={name: beyond_linear(own) for name, own in terms.items()})[0].study


def has_sandwich(model: Model, study: Study, options: EffectOptions) -> bool:
    """A sampling design corrects every model. Without one, the adaptive form corrects those whose variance is free."""
    return study.has_design or (options.form == "adaptive" and model.family.variance != "fixed")


def _check_clusters(study: Study) -> None:
    if study.cluster is None:
        return
    for arm, level in enumerate(study.treatment.levels):
        if len(np.unique(study.cluster[study.arms() == arm])) == 1:
            unit = study.roles.cluster or study.roles.id
            raise MedgraphError(
                f"The arm {study.roles.treatment} = {level} has one value of '{unit}', so the treatment's "
                "effect cannot be told from that unit's own. Each arm needs at least two."
            )


def check_imputed_values(terms: Iterable[Term], datasets: Sequence[Study]) -> None:
    """Imputed or shifted values can fall where a function of the user's is not defined."""
    for part in (part for term in terms for part in term.parts if part.function):
        name = part.variable.name
        if not all(_is_defined(part, dataset.values(name)) for dataset in datasets):
            raise MedgraphError(
                f"{part.name} is not defined for some imputed values of '{name}'. Make it a column of the data and "
                'name that instead, or use missing="drop" (--missing drop).'
            )


def _is_defined(part: Basis, values: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.isfinite(part.raw(values)).all())
