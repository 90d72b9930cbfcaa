"""Which regressions an analysis needs, and whether the data can identify them."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.arrays import moments
from medgraph.core.errors import MedgraphError, nearest
from medgraph.core.options import EffectOptions
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.posterior.priors import Prior, priors_by_model
from medgraph.regression.model import Model
from medgraph.study.study import Study
from medgraph.study.terms import Term
from medgraph.study.variables import is_absent, is_constant

FOLLOWED_SHARE = 0.1  # the default horizon is the time until which this share of every arm is still followed


def specify_models(study: Study, options: EffectOptions) -> list[Model]:
    """Each variable given the baseline, the treatment and those before it: confounders, mediators, outcome."""
    roles = study.roles
    assert roles.outcome is not None
    limits.check(len(roles.candidates), limits.MEDIATORS, "mediators", "Estimate them separately, or name fewer.")
    order = [*roles.confounders, *roles.candidates, roles.outcome]
    terms = {name: Term.of(study, name) for name in [roles.treatment, *roles.baseline, *order[:-1]]}
    priors = priors_by_model(options.priors, roles.candidates, roles.outcome, roles.confounders)
    horizon = survival_horizon(study, options.horizon)
    models = []
    for place, name in enumerate(order):
        variable, prior = study.variables[name], priors.get(name, Prior())
        if variable.type != "survival" and is_constant(study.columns[name]):
            raise MedgraphError(f"'{name}' is the same in every row, so it can neither carry nor show an effect.")
        if prior.residual_scale is not None and variable.type != "continuous":
            raise MedgraphError(f"The prior for '{name}' has a residual_scale, but '{name}' is {variable.type}.")
        seen = ~is_absent(study.columns[name])
        settings = Settings(options.link, horizon, prior.residual_scale)
        family = family_for(variable, Response.of(study, name).rows(seen), study.weights[seen], settings)
        crossed = roles.candidates if options.interaction and name == roles.outcome else ()
        model = Model(
            family,
            [terms[other] for other in roles.baseline],
            terms[roles.treatment],
            [terms[other] for other in order[:place]],
            [terms[other] for other in crossed],
            prior,
        )
        limits.check(model.n_parameters, limits.MODEL_COEFFICIENTS, f"coefficients for '{name}'", "Adjust for less.")
        _check_identified(model, study)
        models.append(model)
    return models


def _check_identified(model: Model, study: Study) -> None:
    """A prior would give an answer even where the data cannot tell a cause from the columns beside it."""
    observed = study.weights[~is_absent(study.columns[model.name])].sum()
    if observed < len(model.labels) + 3:
        raise MedgraphError(
            f"The model of '{model.name}' has {len(model.labels)} terms but only {observed:.0f} observations. "
            "Adjust for fewer variables."
        )
    complete = ~np.any([is_absent(study.columns[name]) for name in model.columns_used], axis=0)
    if study.weights[complete].sum() < 2 * len(model.labels) and not complete.all():
        return
    study = study.rows(complete, study.weights[complete])
    matrix = model.matrix(study)
    if model.family.name == "normal":
        matrix = np.vstack([matrix, model.family.observed(Response.of(study, model.name)).y])
    matrix = matrix - matrix.mean(axis=1, keepdims=True)
    gram = matrix @ matrix.T / matrix.shape[1]

    def rank(without: slice) -> int:
        rest = np.delete(np.arange(len(gram)), without)
        return int(np.linalg.matrix_rank(gram[np.ix_(rest, rest)], tol=1e-10, hermitian=True)) if len(rest) else 0

    if model.family.name == "normal":
        if rank(slice(0)) == rank(slice(-1, None)):
            raise MedgraphError(
                f"'{model.name}' is an exact function of its predictors. Leave out the one that restates it."
            )
        gram = gram[:-1, :-1]
    causes = {study.roles.treatment, *study.roles.candidates}
    for (name, crossed), slot in reversed(model.slots.items()):
        # With incomplete rows, a rare level may be missing from the complete ones alone.
        needed = slot.stop - slot.start if complete.all() else 1
        if name in causes and rank(slice(0)) - rank(slot) < needed:
            what = f"The interaction of the treatment with '{name}'" if crossed else f"The effect of '{name}'"
            cure = (
                "Merge levels that an arm lacks, or leave interaction out" if crossed else "Leave out what restates it"
            )
            raise MedgraphError(f"{what} on '{model.name}' cannot be told apart from the other predictors. {cure}.")


def survival_horizon(study: Study, horizon: float | None) -> float | None:
    assert study.roles.outcome is not None
    if study.variables[study.roles.outcome].type != "survival":
        if horizon is not None:
            raise MedgraphError(
                "horizon is for a survival outcome. Name its follow-up column with time, or leave it out."
            )
        return None
    status, time = Response.of(study, study.roles.outcome)
    arms = [(study.arms() == arm) & ~np.isnan(status) for arm in np.unique(study.arms())]
    if horizon is None:
        ends = [
            np.quantile(time[rows], 1 - FOLLOWED_SHARE, weights=study.weights[rows], method="inverted_cdf")
            for rows in arms
        ]
        return float(min(ends) or np.nanmax(time))
    longest = max(time[rows].max() for rows in arms)
    if horizon > longest:
        raise MedgraphError(f"horizon is {horizon:g}, but nobody was followed beyond {longest:g}. Give an earlier one.")
    return float(horizon)


def fixed_values(study: Study, given: Any) -> tuple[float, ...]:
    """Where the controlled direct effect holds each mediator: by default its first level, or its mean."""
    names = study.roles.candidates
    if not isinstance(given, Mapping):
        if given is not None and len(names) > 1:
            raise MedgraphError("With several mediators, mediator_value takes a dictionary by mediator.")
        given = dict.fromkeys(names, given)
    for name in given:
        if name not in names:
            raise MedgraphError(f"mediator_value names '{name}', which is not a mediator. {nearest(name, names)}")
    values = []
    for name in names:
        variable, value = study.variables[name], given.get(name)
        if variable.levels:
            values.append(0.0 if value is None else float(variable.code_of(value, "mediator_value")))
        elif value is None:
            mean = moments(study.columns[name], study.weights)[0]
            values.append(float(round(mean)) if variable.type == "count" else mean)
        elif isinstance(value, bool) or not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
            raise MedgraphError(f"mediator_value is {value!r}, but '{name}' is {variable.type}, so give a number.")
        elif variable.type == "count" and (float(value) < 0 or value != round(float(value))):
            raise MedgraphError(f"mediator_value is {value!r}, but '{name}' is a count, so give a whole number.")
        else:
            values.append(float(value))
    return tuple(values)
