"""How a mediator's true score would be predicted in each model that holds it, with the uncertainty of that.

For observed scores w, error variances D and a model's columns h, the best linear prediction of the true scores is
w - D g'h, where g = E[hh']^-1 E[dh/dw]. With one mediator and no product, g'h is its residual over its residual
variance. That needs only moments, so neither the true score nor the error has to be normal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, matrix_power
from medgraph.core.seeds import generator
from medgraph.posterior.sampling import Posterior, dataset_of_draws
from medgraph.regression.design import design, slots
from medgraph.regression.model import Model, Specification
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.term import Term
from medgraph.study.crossover import within_share
from medgraph.study.sampling_variance import variance_factors
from medgraph.study.study import Study


class Calibration(NamedTuple):
    """Of one model. `slopes` are those of D g'h if all of each variance were error, so they serve any reliability."""

    names: tuple[str, ...]  # the mediators with error that it holds
    neighbours: tuple[Term, ...]  # its terms in the other mediators and the confounders
    arms: tuple[float, ...]
    slopes: Floats  # draws x arms x names x (names, then the neighbours' columns)
    moderator: str | None = None  # if it has levels; the arms of `slopes` then repeat for each


def calibrate(
    models: Specification, names: Sequence[str], posteriors: Sequence[Posterior], datasets: Sequence[Study], seed: int
) -> dict[Model, Calibration]:
    """For each model that holds one of these mediators, with a draw beside each draw of the posteriors."""
    responses = {model.name for model in models}
    arms = tuple(sorted({arm for each in datasets[0].contrasts for arm in (each.control, each.treated)}))
    held = {model: own for model in models if (own := tuple(name for name in names if name in model.predictors))}
    if not held:
        return {}
    neighbours = {
        model: tuple(term for term in _without(model.terms, own) if responses & set(term.variables))
        for model, own in held.items()
    }
    owner, rng = dataset_of_draws(len(posteriors[0].free), len(datasets)), generator(seed, "calibration")
    slopes: dict[Model, Floats] = {}
    for number, study in enumerate(datasets):
        fits = [_slopes(model, own, neighbours[model], arms, study) for model, own in held.items()]
        influence = np.vstack([pulls.reshape(-1, study.n_rows) for _, pulls in fits])
        errors = _sampling_errors(influence, models, posteriors, study, number, owner == number, rng)
        parts = np.split(errors, np.cumsum([point.size for point, _ in fits])[:-1], axis=1)
        for model, (point, _), part in zip(held, fits, parts, strict=True):
            draws = slopes.setdefault(model, np.empty((len(owner), *point.shape)))
            draws[owner == number] = point + part.reshape(-1, *point.shape)
    moderator = _moderator_with_levels(datasets[0])
    return {model: Calibration(held[model], neighbours[model], arms, slopes[model], moderator) for model in held}


def _moderator_with_levels(study: Study) -> str | None:
    name = study.roles.moderator
    return name if name is not None and study.variables[name].levels else None


def _without(terms: Sequence[Term], names: Sequence[str]) -> list[Term]:
    return [term for term in terms if not set(term.variables) & set(names)]


def _slopes(
    model: Model, names: Sequence[str], neighbours: Sequence[Term], arms: Sequence[float], study: Study
) -> tuple[Floats, Floats]:
    """The slopes on one data set, and along a further axis the influence on them of a unit of each row's weight."""
    treatment, moderator = study.roles.treatment, _moderator_with_levels(study)
    groups = {treatment, *filter(None, [moderator])}
    terms = [*neighbours, *(term for term in _without(model.terms, names) if term not in neighbours)]
    terms += [Linear.of(study, name) for name in names]
    # Where the model gives each arm or subgroup its own slope, its own spread decides how much that slope has shrunk.
    terms += [
        term
        for term in model.terms
        if len(term.parts) > 1
        and any(set(term.variables) - groups == {name} for name in names)
        and all(isinstance(part, Linear) or part.variables[0] in groups for part in term.parts)
    ]
    values = {name: study.values(name) for name in {*groups, *model.predictors}}
    # Those who dropped out lack the response too, so any value will do for them.
    values = {name: np.nan_to_num(column, nan=np.nanmin(column)) for name, column in values.items()}
    seen = ~np.isnan(study.values(model.name))
    unit = seen / (study.weights @ seen)
    columns, shares = design(terms, values, True), unit * study.weights
    inverse = np.linalg.pinv((columns * shares) @ columns.T, hermitian=True)

    def derivative(name: str, at: dict[str, Floats]) -> Floats:
        step = float(values[name].std())
        return (design(terms, {**at, name: at[name] + step}, True) - design(terms, at, True)) / step

    picked = np.eye(len(columns))[1 : slots(neighbours, True)[-1].stop if neighbours else 1]
    one_row = {name: column[:1] for name, column in values.items()}
    in_arms = [{**one_row, treatment: np.full(1, arm, float)} for arm in arms]
    if moderator is not None:
        codes = range(len(study.variables[moderator].levels))
        in_arms = [{**at, moderator: np.full(1, code, float)} for code in codes for at in in_arms]
    readers = np.array([np.vstack([*(derivative(name, at).T for name in names), picked]) for at in in_arms])
    points, pulls = [], []
    for name in names:
        known = ~np.isnan(study.values(name))
        squares = np.square(values[name] - np.average(values[name], weights=study.weights * known))
        variance, rise = np.average(squares, weights=study.weights * known), derivative(name, values)
        rise *= within_share(study)
        g = inverse @ (rise @ shares)
        points.append(variance * readers @ g)
        pulls.append(
            variance * (readers @ inverse) @ ((rise - columns * (g @ columns)) * unit)
            + (readers @ g)[..., None] * (squares - variance) * known / (study.weights * known).sum()
        )
    return np.stack(points, axis=1), np.stack(pulls, axis=1)


def _sampling_errors(
    influence: Floats,
    models: Specification,
    posteriors: Sequence[Posterior],
    study: Study,
    dataset: int,
    chosen: Flags,
    rng: np.random.Generator,
) -> Floats:
    """The chosen draws x quantities, with the sandwich variance of these influences.

    The same rows gave the mediators' models. So the part of an error that their scores explain follows their draws,
    and only the rest is drawn afresh.
    """
    from medgraph.regression.derivatives import model_rows  # it loads numba

    scores, standard = [], []
    for model, posterior in zip(models[:-1], posteriors, strict=False):
        mode, root = posterior.normal_of(dataset)
        free = posterior.free[chosen]
        scores.append(root.T @ model_rows(model, mode, study).scores)
        standard.append(np.linalg.solve(root, (free - free.mean(axis=0)).T))
    own, known = (variance_factors(each, study) for each in (influence, np.vstack(scores)))
    # The ridge keeps a direction that the rows hardly inform from being followed.
    explained = np.linalg.solve(known @ known.T + 0.01 * np.eye(len(known)), known @ own.T).T
    left = matrix_power(own @ own.T - explained @ known @ own.T, 0.5)
    return (explained @ np.vstack(standard) + left @ rng.standard_normal((len(left), chosen.sum()))).T
