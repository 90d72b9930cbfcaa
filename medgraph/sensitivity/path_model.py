"""An estimate as a linear path model among its responses' standardised errors, with that model's sampling variation.

The error correlation of Imai, Keele and Yamamoto (2010) is defined for such a model.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, matrix_power, moments
from medgraph.core.seeds import generator
from medgraph.families.family import Response
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.modelling import interacting_mediators
from medgraph.regression.design import design, main_term, slots
from medgraph.regression.terms.term import Term
from medgraph.sensitivity.latent_errors import LARGEST_CORRELATION, Errors, correlation, errors_of
from medgraph.sensitivity.subgroup_rows import subgroup_rows
from medgraph.sensitivity.within_errors import rulers_among, with_errors_within_people
from medgraph.study.crossover import within_share
from medgraph.study.sampling_variance import variance_factors
from medgraph.study.study import Contrast, Study

MOST_ROWS = 50_000
STACKED_ROWS = 5_000  # imputations are stacked until there are so many rows
LEAST_EIGENVALUE = 1e-3


class PathModel(NamedTuple):
    """The responses are in causal order. Draw 0 is the estimate."""

    shifts: Floats  # draws x responses before the outcome: how far the treatment moves each, in its error's SDs
    correlations: Floats  # groups x draws x responses x responses; each arm is a group if the slopes differ by arm
    covariates: dict[str, Floats]  # responses x responses: the covariance that each would add, were it hidden
    size: float = 1.0  # of a subgroup: its share of the people, times its outcome's error SD over everyone's
    subgroups: tuple[PathModel, ...] = ()  # with a moderator, the effects are a sum over these


def path_model(estimate: Estimate, contrast: Contrast, n_draws: int) -> PathModel:
    study, sample = _stacked(estimate)
    terms, weights, treatment = _shared_terms(estimate), study.weights, study.roles.treatment
    covariates = study.roles.baseline
    study, terms = with_errors_within_people(study, terms, estimate.models)
    values = {name: study.values(name) for name in (treatment, *study.roles.baseline)}
    matrix = design(terms, values, intercept=True)
    errors = [
        errors_of(study.variables[model.name], _in_order(estimate, study, model.name, contrast), matrix, weights)
        for model in estimate.models
    ]
    by_arm = [
        design(terms, values | {treatment: np.full(study.n_rows, arm)}, intercept=True)
        for arm in (contrast.control, contrast.treated)
    ]
    fit = _Fit(study, sample, matrix, by_arm, errors)
    whole = _paths_among(None, estimate, contrast, fit, n_draws, generator(estimate.options.seed, "paths"))
    subgroups = tuple(
        _paths_among(rows, estimate, contrast, fit, n_draws, generator(estimate.options.seed, "paths", number + 1))
        for number, rows in enumerate(subgroup_rows(study))
    )
    added = _covariates(study, terms, matrix, errors)
    return whole._replace(
        covariates={name: added[name] for name in rulers_among(covariates, study)}, subgroups=subgroups
    )


class _Fit(NamedTuple):
    study: Study
    sample: Study  # its rows once
    matrix: Floats
    by_arm: Sequence[Floats]  # the design, were everyone in the control arm and in the treated
    errors: Sequence[Errors]


def _paths_among(
    rows: Flags | None, estimate: Estimate, contrast: Contrast, fit: _Fit, n_draws: int, rng: np.random.Generator
) -> PathModel:
    """Among everyone, or among some rows, in the SDs that the errors have there."""
    study, sample, matrix, by_arm, errors = fit
    weights, members, sds = study.weights, study.weights, np.ones(len(errors))
    if rows is not None:
        members = weights * rows
        for place, each in enumerate(errors):
            if each.limits is None:  # a latent error has an SD of one
                sds[place] = max(moments(each.means, members * each.seen)[1], LEAST_EIGENVALUE)
    control, treated = (own @ members / members.sum() for own in by_arm)
    inverse = np.linalg.pinv((matrix * weights) @ matrix.T, hermitian=True)
    leverage = (treated - control) @ inverse @ matrix
    estimates = [float((treated - control) @ each.coefficients) for each in errors[:-1]]
    influences = [leverage * weights * each.means / np.average(each.means**2, 0, weights) for each in errors[:-1]]

    groups, pairs = [members], list(combinations(range(len(errors)), 2))
    if study.treatment.levels and interacting_mediators(study, estimate.models[-1].terms):
        groups = [members * (study.arms() == arm) for arm in (contrast.control, contrast.treated)]
    for own in groups:
        for one, other in pairs:
            rho, influence = correlation(errors[one], errors[other], own)
            rho = float(np.clip(rho, -LARGEST_CORRELATION, LARGEST_CORRELATION))
            estimates.append(np.arctanh(rho))  # Fisher's z, whose sampling distribution is nearly normal
            influences.append(influence * own / (1 - rho**2))

    by_row = np.reshape(influences, (len(estimates), -1, sample.n_rows)).sum(axis=1)
    factors = variance_factors(by_row / sample.weights, sample)
    noise = rng.standard_normal((n_draws + 1, len(estimates)))
    noise[0] = 0
    shifts, scores = np.split(estimates + noise @ matrix_power(factors @ factors.T, 0.5), [len(errors) - 1], axis=1)
    correlations = np.ones((len(groups), n_draws + 1, len(errors), len(errors)))
    first, second = np.array(pairs).T
    by_group = np.tanh(scores).reshape(n_draws + 1, len(groups), -1).swapaxes(0, 1)
    correlations[..., first, second] = correlations[..., second, first] = by_group
    for place, model in enumerate(estimate.models):  # rho is for a mediator's true score
        error = (1 - estimate.reliability.get(model.name, 1)) * np.average(within_share(study), weights=weights)
        correlations[..., place, place] -= error / (errors[place].spread * sds[place]) ** 2
    for own in correlations:  # correlations that were estimated pair by pair need not fit together
        own += max(0, LEAST_EIGENVALUE - np.linalg.eigvalsh(own[0])[0]) * np.eye(len(errors))
    return PathModel(shifts / sds[:-1], correlations, {}, sds[-1] * members.sum() / weights.sum())


def _stacked(estimate: Estimate) -> tuple[Study, Study]:
    """Some rows in several imputations, one after another, and the same rows once."""
    study, rows = estimate.study, np.arange(estimate.study.n_rows)
    if len(rows) > MOST_ROWS:
        rows = generator(estimate.options.seed, "paths", "rows").choice(rows, MOST_ROWS, replace=False)
    datasets = estimate.datasets[: -(-STACKED_ROWS // len(rows))]
    columns = {name: np.concatenate([each.columns[name][rows] for each in datasets]) for name in datasets[0].columns}
    sample, rows = study.rows(rows), np.tile(rows, len(datasets))
    return replace(study.rows(rows, study.counts[rows] / len(datasets)), columns=columns), sample


def _shared_terms(estimate: Estimate) -> list[Term]:
    """Every term that any model has in the treatment and the baseline alone."""
    study = estimate.study
    known = {study.roles.treatment, *study.roles.baseline}
    terms = [main_term(study, study.roles.treatment), *(term for model in estimate.models for term in model.terms)]
    return list({tuple(term.labels): term for term in terms if set(term.variables) <= known}.values())


def _in_order(estimate: Estimate, study: Study, name: str, contrast: Contrast) -> Response:
    """A nominal outcome is its headline level against the rest. Other levels go by how the treatment favours them."""
    response, variable = Response.of(study, name), study.variables[name]
    if variable.type != "nominal":
        return response
    seen = ~np.isnan(response.values)
    codes = np.where(seen, response.values, 0).astype(np.intp)
    if name == study.roles.outcome:
        ranks = np.equal(
            np.arange(len(variable.levels)), variable.levels.index(estimate.headline_measure(contrast.label).level)
        )
    else:
        dose = study.values(study.roles.treatment)
        dose = (dose == contrast.treated) * 1.0 - (dose == contrast.control) if study.treatment.levels else dose
        totals = np.bincount(codes, study.weights * seen)
        ranks = np.argsort(np.argsort(np.bincount(codes, study.weights * seen * dose) / np.maximum(totals, 1e-300)))
    return response._replace(values=np.where(seen, ranks[codes], np.nan))


def _covariates(study: Study, terms: Sequence[Term], matrix: Floats, errors: Sequence[Errors]) -> dict[str, Floats]:
    """From what each adds to the responses' predictors, beyond what the other columns could stand in for."""
    coefficients = np.array([each.coefficients for each in errors])
    gram, found = (matrix * study.weights) @ matrix.T / study.weights.sum(), {}
    for name in study.roles.baseline:
        own = np.zeros(len(matrix), bool)
        for term, slot in zip(terms, slots(terms, intercept=True), strict=True):
            own[slot] = name in term.variables
        shared = gram[own][:, ~own]
        left = gram[own][:, own] - shared @ np.linalg.pinv(gram[~own][:, ~own], hermitian=True) @ shared.T
        found[name] = coefficients[:, own] @ left @ coefficients[:, own].T
    return found
