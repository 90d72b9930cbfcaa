"""Normal priors on coefficients: weak ones on the standardised scale, or the user's on their own."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.regression.model import Model
from medgraph.study.roles import ColumnNames
from medgraph.study.study import Study

SLOPE_SD = 2.5
INTERCEPT_SD = 5.0
SPARSE_SD = 0.01  # holds a curve or product at zero in the equation of a rare cause
DEPARTURE_SD = 1.5  # of one arm's log hazard, log gap or log slope from the control arm's


@dataclass(frozen=True)
class Prior:
    """Each of the first three is one number for every term but those that the data chose, or a mapping by term name."""

    location: Any = None
    scale: Any = None
    covariance: Any = None
    residual_scale: float | None = None


def priors_by_model(given: object, mediators: Sequence[str], outcome: str, others: Sequence[str]) -> dict[str, Prior]:
    """`given` maps a modelled column's name, or "mediator" or "outcome", to the fields of a prior."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(spec, Mapping) for spec in given.values()):
        raise MedgraphError('priors takes a dictionary by model, such as {"outcome": {"scale": 2.5}}.')
    modelled = ColumnNames([*mediators, outcome, *others])
    groups = {"mediator": list(mediators), "outcome": [outcome]}
    known = [field.name for field in fields(Prior)]
    priors: dict[str, Prior] = {}
    for key in sorted(given, key=lambda key: key not in groups):  # a name overrides its group
        name = modelled.find(key)
        if name is None and key not in groups:
            raise MedgraphError(f"priors names '{key}', which has no model. {nearest(key, [*groups, *modelled.names])}")
        for part in given[key]:
            if part not in known:
                raise MedgraphError(f"The prior for '{key}' has an unknown part '{part}'. {nearest(part, known)}")
        prior = Prior(**given[key])
        if prior.residual_scale is not None:
            check_between("residual_scale", prior.residual_scale, 0, np.inf)
        priors |= dict.fromkeys(groups.get(key) or filter(None, [name]), prior)
    return priors


class NormalPrior(NamedTuple):
    """rows @ parameters ~ normal(location, 1). The families' Stan functions hold the priors on their aux."""

    rows: Floats
    location: Floats


def normal_prior(model: Model, given: Prior) -> NormalPrior:
    """On the coefficients, the same in each equation, and on how the arms' aux differ."""
    rows, location = _coefficient_prior(model, given)
    n_aux, equations = len(model.family.aux_names), model.family.n_equations
    departures = np.eye(model.n_parameters - model.n_coefficients)[n_aux:] / DEPARTURE_SD
    held = np.add.outer(equations * model.places_of(model.selected), model.family.sparse_equations).ravel()
    pins = np.eye(model.n_coefficients)[held] / SPARSE_SD
    return NormalPrior(
        block_diag(np.vstack([np.kron(rows, np.eye(equations)), pins]), departures),
        np.append(np.repeat(location, equations), np.zeros(len(pins) + len(departures))),
    )


def _coefficient_prior(model: Model, prior: Prior) -> NormalPrior:
    """Terms that the user does not name keep the default."""
    labels, response, to_raw = model.labels, model.name, model.to_raw[-len(model.labels) :]
    rows, location, origin = np.eye(len(labels)) / SLOPE_SD, np.zeros(len(labels)), np.zeros(len(labels))
    if model.family.has_intercept:
        rows[0, 0], origin[0] = 1 / INTERCEPT_SD, model.family.origin

    def place(term: object) -> int:
        alike = [i for i, label in enumerate(labels) if str(term) in (label, _without_levels(label))]
        if len(alike) != 1:
            raise MedgraphError(f"The model of '{response}' has no single term '{term}'. {nearest(term, labels)}")
        return alike[0]

    def by_term(value: Any, part: str) -> dict[int, Any]:
        if isinstance(value, pd.DataFrame | pd.Series):
            value = value.to_dict()
        if value is None or isinstance(value, Mapping):
            return {place(term): entry for term, entry in (value or {}).items()}
        if not isinstance(value, numbers.Real):
            raise MedgraphError(f"The prior's {part} for '{response}' must be a number, or a dictionary by term name.")
        added = model.places_of([*model.selected, *model.person_means])
        return dict.fromkeys(np.delete(np.arange(len(labels)), added).tolist(), value)

    covariance = np.zeros_like(rows)
    named: set[int] = set()
    for i, scale in by_term(prior.scale, "scale").items():
        check_between(f"The prior scale of '{labels[i]}'", scale, 0, np.inf)
        covariance[i, i] = scale**2
        named.add(i)
    for i, entry in by_term(prior.covariance, "covariance").items():
        for j, value in (by_term(entry, "covariance") if isinstance(entry, Mapping) else {i: entry}).items():
            check_between(f"The prior covariance of '{labels[i]}'", value, -np.inf, np.inf)
            if covariance[i, j] not in (0, value):
                raise MedgraphError(
                    f"The prior for '{response}' gives two covariances for '{labels[i]}' and '{labels[j]}'."
                )
            covariance[i, j] = covariance[j, i] = value
            named |= {i, j}
    for i, value in by_term(prior.location, "location").items():
        check_between(f"The prior location of '{labels[i]}'", value, -np.inf, np.inf)
        if i not in named:
            raise MedgraphError(f"The prior for '{response}' gives '{labels[i]}' a location, so give it a scale too.")
        location[i] = value
    if named:
        chosen = sorted(named)
        try:
            root = np.linalg.cholesky(covariance[np.ix_(chosen, chosen)])
        except np.linalg.LinAlgError:
            raise MedgraphError(
                f"The prior covariance for '{response}' is not positive definite. Check its entries."
            ) from None
        rows[chosen] = np.linalg.solve(root, to_raw[chosen])
        location[chosen] = np.linalg.solve(root, location[chosen] - origin[chosen])
    return NormalPrior(rows, location)


def _without_levels(label: str) -> str:
    """'arm[1]:sleep' is also 'arm:sleep'."""
    return ":".join(part.rsplit("[", 1)[0] if part.endswith("]") else part for part in label.split(":"))


def names_a_product(prior: Prior, study: Study) -> bool:
    """Of the treatment and a mediator. A prior on it says that the model should hold it."""
    by_term = [part for part in (prior.location, prior.scale, prior.covariance) if hasattr(part, "keys")]
    named = {_without_levels(str(term)) for part in by_term for term in dict(part)}
    return any(f"{study.roles.treatment}:{mediator}" in named for mediator in study.roles.candidates)
