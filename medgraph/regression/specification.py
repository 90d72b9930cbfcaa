"""Which regressions an analysis needs, in what order, and in what form."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.families.interval_censored import IntervalCensored, is_at_visits
from medgraph.regression.design import main_term
from medgraph.regression.history import in_order_of_visits, supported_history
from medgraph.regression.identification import check_identified
from medgraph.regression.model import Model, Role, Specification
from medgraph.regression.moderation import moderator_products
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent, is_constant

LEAST_COMPLETE = 0.6  # the share of a model's rows, for its form to be chosen on the complete ones


@dataclass(frozen=True)
class Request:
    """What the user has settled. The mappings are by response."""

    is_adaptive: bool
    interaction: bool | None  # of the treatment and the mediators, in the outcome's model
    settings: Mapping[str, Settings]
    terms: Mapping[str, Sequence[Term]] = field(default_factory=dict)  # whole right-hand sides
    with_priors: Collection[str] = ()


def causal_order(study: Study) -> dict[str, Role]:
    """The responses. A confounder comes before the mediators, except those that the user's order puts earlier."""
    roles = study.roles
    assert roles.outcome is not None
    order = list(roles.candidates)
    for name in reversed(roles.confounders):
        earlier = [place for place, other in enumerate(order) if roles.comes_before(other, name)]
        order.insert(max(earlier, default=-1) + 1, name)
    responses: dict[str, Role] = {name: "confounder" if name in roles.confounders else "mediator" for name in order}
    responses[roles.outcome] = "outcome"
    return in_order_of_visits(study, responses) if study.visits else responses


def specify(study: Study, request: Request, imputed: Callable[[], Study]) -> Specification:
    """`imputed` gives a rough completion of the study, to choose a form on where few rows are complete."""
    limits.check(len(study.roles.candidates), limits.MEDIATORS, "mediators", "Estimate them separately, or name fewer.")
    models = _linear_models(study, request)
    if request.is_adaptive or request.terms:
        models = _adapted(models, study, request, imputed)
    return tuple(models)


def _linear_models(study: Study, request: Request) -> list[Model]:
    """Each response given the baseline, the treatment and the responses before it."""
    roles, models = study.roles, []
    mains = {name: main_term(study, name) for name in [*roles.baseline, roles.treatment]}
    for name, role in causal_order(study).items():
        variable = study.variables[name]
        if variable.type != "survival" and is_constant(study.columns[name]):
            raise MedgraphError(f"'{name}' is the same in every row, so it can neither carry nor show an effect.")
        seen = ~is_absent(study.columns[name])
        settings = _settings(study, request, name)
        response = Response.of(study, name).rows(seen)
        # Events that are only found at the next visit did not all happen in the interval's last instant.
        is_found_later = (
            bool(study.visits) and variable.type == "survival" and is_at_visits(response, study.counts[seen])
        )
        family = (IntervalCensored if is_found_later else family_for)(variable, response, study.weights[seen], settings)
        held = supported_history(study, name, list(mains.values())) if study.visits else list(mains.values())
        terms: list[Term] = list(held)
        if request.interaction and role == "outcome":
            terms += [
                Product(mains[roles.treatment], main) for main in held if main.variable.column in roles.candidates
            ]
        terms += moderator_products(study, terms)
        model = Model(family, tuple(request.terms.get(name, terms)), role)
        limits.check(model.n_parameters, limits.MODEL_COEFFICIENTS, f"coefficients for '{name}'", "Adjust for less.")
        check_identified(model, study)
        models.append(model)
        if variable.type != "survival":
            mains[name] = main_term(study, name)
    return models


def _settings(study: Study, request: Request, name: str) -> Settings:
    """An interval of follow-up counts time from its own start, and its horizon is no later than its end."""
    settings, (start, end) = request.settings[name], study.variables[name].interval
    return settings if settings.horizon is None else replace(settings, horizon=min(settings.horizon, end) - start)


def _adapted(models: list[Model], study: Study, request: Request, imputed: Callable[[], Study]) -> list[Model]:
    """From the outcome backwards, since the later models decide how much of an earlier response matters."""
    from medgraph.regression.adaptation import Adaptation, shape_matters  # the linear form does without numba

    roles, later = study.roles, list[Model]()
    responses = [model.name for model in models]
    for model in reversed(models):
        barred: list[frozenset[str]] | None = []
        if model.name in request.terms or not request.is_adaptive:
            barred = None
        elif request.interaction is False and model.role == "outcome":
            barred = [frozenset((roles.treatment, name)) for name in responses if study.role_of(name) == "candidate"]
        is_seen = ~is_absent(study.columns[model.name])
        seen = study if is_seen.all() else study.rows(is_seen)
        is_whole = ~np.any([is_absent(seen.columns[name]) for name in model.columns_used], axis=0)
        complete = (
            seen if is_whole.all() else imputed().rows(is_seen) if _too_few(seen, is_whole) else seen.rows(is_whole)
        )
        adaptation = Adaptation(model, seen, complete, _settings(study, request, model.name), barred)
        if _is_logged(model.name, later) and model.family.variable.type == "continuous":
            model = adaptation.transformed(model.name in request.with_priors)
        elif request.is_adaptive:
            matters, has_priors = shape_matters(model.name, later, responses), model.name in request.with_priors
            if matters and model.role == "outcome":  # at an earlier visit; it keeps a family that gives its mean
                model = replace(adaptation.model(False, has_priors), shape_matters=True)
            else:
                model = adaptation.model(matters, has_priors)
        later.insert(0, model)
    return later


def _too_few(study: Study, is_whole: np.ndarray) -> bool:
    return bool(study.counts[is_whole].sum() < LEAST_COMPLETE * study.n)


def _is_logged(name: str, later: Sequence[Model]) -> bool:
    parts = (part for model in later for term in model.terms for part in term.parts)
    return any(isinstance(part, Log) and part.variable.name == name for part in parts)
