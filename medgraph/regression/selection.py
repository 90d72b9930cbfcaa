"""Which curves and products the data support, beyond a model's given terms.

At the current fit, the log likelihood is taken as a quadratic in the coefficients of every candidate. Candidates enter
on that quadratic, the best first, while they gain more than their penalty. The model is then refitted and the search
repeated, so that each round passes over the data once.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.families.family import Family, Response
from medgraph.families.normal import Normal
from medgraph.regression import candidates
from medgraph.regression.candidates import Candidate
from medgraph.regression.derivatives import derivatives_at, information_of, parameter_scores
from medgraph.regression.design import slots, study_design
from medgraph.regression.fitting import Fit, WeightedDesign, regression_for
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.sampling_variance import within_strata
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

ROUNDS = 4
PRIOR_PRECISION = 1 / 2.5**2  # as in the default prior; it keeps a separated fit finite
SMALL_STUDY = 50  # effective observations at which every penalty is doubled
OBSERVATIONS_A_COLUMN = 12  # effective ones, for each coefficient that is added
LEAST_NEW = 1e-3  # the share of a column's information that must be its own
ROWS_AT_ONCE = 16_384


class Quadratic(NamedTuple):
    """The log likelihood about a fit, in the coefficients of some terms (read flat) and then the aux."""

    score: Floats
    information: Floats
    # With a design, the scores' variance if rows were independent and weights were counts, and as it is.
    by_row: Floats | None
    by_cluster: Floats | None


def fit_terms(study: Study, family: Family, terms: Sequence[Term]) -> Fit:
    design = WeightedDesign(study_design(terms, study, family.has_intercept), study.weights)
    regression = regression_for(family, design, Response.of(study, family.variable.name), PRIOR_PRECISION)
    return regression.fit(np.arange(len(design.matrix)), tolerance=0.01)


def supported_terms(
    study: Study, family: Family, given: Sequence[Term], barred: Collection[frozenset[str]] = (), tails: bool = False
) -> list[Term]:
    """The terms to add. `study` must be complete in the response and in `given`; `barred` pairs get no product.

    `tails` offers skewed covariates their squares, which only an unbounded response can follow without separating.
    """
    mains = [term for term in given if isinstance(term, Basis)]
    held = {frozenset(term.variables) for term in given}
    fit = fit_terms(study, family, given)
    if isinstance(family, Normal) and study.treatment.levels:
        study = _weighted_by_spread(study, family, given, fit)
        fit = fit_terms(study, family, given)
    strength = {
        term.variables[0]: float(np.linalg.norm(fit.coefficients[slot]))
        for term, slot in zip(given, slots(given, family.has_intercept), strict=True)
        if term in mains
    }
    splines = candidates.curves(study, mains)
    # A simulated variable can stray beyond the data, where a square would run away.
    of_baseline = [each for each in splines if tails and each.term.variables[0] in study.roles.baseline]
    offered = [*splines, *candidates.tails(study, of_baseline)]

    def room() -> int:
        return candidates.MOST_COLUMNS // family.n_equations - sum(len(each.term.labels) for each in offered)

    offered += candidates.moderated_curves(study, mains, splines)
    offered += candidates.products(study, mains, strength, held | {*barred}, room())
    offered += candidates.curves_by_group(study, mains, splines, barred, room())
    sizes: dict[Candidate, int] = {}
    for _ in range(ROUNDS):
        before = dict(sizes)
        sizes = _search(study, family, given, offered, sizes, fit)
        if sizes == before:
            break
        added = _terms_of(sizes)
        fit = fit_terms(study, family, [*given, *added])
        known = {each.term.labels[0] for each in offered}
        finer = candidates.refinements(study, [*given, *added], barred)
        offered += [each for each in finer if each.term.labels[0] not in known]
    return _terms_of(sizes)


def _weighted_by_spread(study: Study, family: Family, terms: Sequence[Term], fit: Fit) -> Study:
    """Or a noisy arm would seem to need products of its own. Each arm's variance leans a little on the pooled one."""
    predicted = fit.coefficients[:, 0] @ study_design(terms, study, intercept=True)
    squares = np.square((family.observed(Response.of(study, family.variable.name)).y - predicted) / np.exp(fit.aux[0]))
    arms = study.arms()
    variances = (np.bincount(arms, study.weights * squares) + 5) / (np.bincount(arms, study.weights) + 5)
    weights = study.weights / variances[arms]
    return replace(study, weights=weights * study.weights.sum() / weights.sum())


def _terms_of(sizes: dict[Candidate, int]) -> list[Term]:
    return [each.term.part(0, size) if isinstance(each.term, Spline) else each.term for each, size in sizes.items()]


def _search(
    study: Study,
    family: Family,
    given: Sequence[Term],
    offered: Sequence[Candidate],
    sizes: dict[Candidate, int],
    fit: Fit,
) -> dict[Candidate, int]:
    """The number of columns that each candidate has in the model after one round. `fit` is that of `sizes`."""
    terms, equations = [*given, *(each.term for each in offered)], family.n_equations
    places = slots(terms, family.has_intercept)
    first = {each: slot.start for each, slot in zip(offered, places[len(given) :], strict=True)}
    n_given, n_columns = places[len(given) - 1].stop, places[-1].stop

    def parameters(start: int, stop: int) -> Ints:
        return np.arange(start * equations, stop * equations)

    def inside(sizes: dict[Candidate, int]) -> Ints:
        added = [parameters(first[each], first[each] + size) for each, size in sizes.items()]
        return np.concatenate([parameters(0, n_given), *added, n_columns * equations + np.arange(len(fit.aux))])

    point = np.zeros(n_columns * equations + len(fit.aux))
    point[inside(sizes)] = np.append(fit.coefficients, fit.aux)
    quadratic = _quadratic(study, family, terms, point)
    of_given = _design_effects(quadratic, np.eye(len(point))[parameters(0, n_given)])
    n_effective = effective_size(study, family.variable.name) / max(1.0, float(of_given.mean()))
    room, surcharge = (n_effective - n_given * equations) / OBSERVATIONS_A_COLUMN, 1 + SMALL_STUDY / n_effective
    # The score where every coefficient is zero, so that a term can leave as well as enter.
    pull = quadratic.score + quadratic.information @ point

    def margins(sizes: dict[Candidate, int], among: Sequence[Candidate]) -> dict[tuple[Candidate, int], float]:
        spare = room - sum(sizes.values()) * equations
        tried = {
            (each, size): ((first[each] + sizes.get(each, 0)) * equations, width)
            for each in among
            for size in each.stops
            if 0 < (width := (size - sizes.get(each, 0)) * equations) <= spare
        }
        starts, widths = np.array(list(tried.values()), np.intp).reshape(-1, 2).T
        gains = _gains(quadratic, pull, inside(sizes), starts, widths)
        prices = np.array([each.penalty for each, _ in tried]) * surcharge * widths
        return dict(zip(tried, (gains - prices).tolist(), strict=True))

    sizes, open_ = dict(sizes), list(offered)
    while moves := margins(sizes, open_):
        (each, size), best = max(moves.items(), key=lambda move: move[1])
        if best <= 0:
            break
        sizes[each] = size
        # A candidate that gains next to nothing now waits for the next round.
        open_ = list(
            dict.fromkeys(each for (each, _), margin in moves.items() if margin > -each.penalty * surcharge / 2)
        )
    for each in list(sizes):  # a later term may have made an earlier one needless
        rest = {other: size for other, size in sizes.items() if other is not each}
        if max(margins(rest, [each]).values(), default=1) <= 0:
            sizes = rest
    return {each: sizes[each] for each in offered if each in sizes}


def _gains(quadratic: Quadratic, pull: Floats, held: Ints, starts: Ints, widths: Ints) -> Floats:
    """Twice what each range of parameters adds to the held ones. The ranges of one width are taken together."""
    information, gains = quadratic.information, np.zeros(len(starts))
    wanted = np.unique(np.repeat(starts - widths.cumsum() + widths, widths) + np.arange(widths.sum()))
    shared = information[wanted][:, held]
    solved = np.linalg.solve(information[held][:, held], shared.T).T  # each wanted parameter regressed on the held
    contrasts = np.zeros((len(wanted), len(pull)))
    contrasts[np.arange(len(wanted)), wanted], contrasts[:, held] = 1, -solved
    scores, effects = contrasts @ pull, _design_effects(quadratic, contrasts)
    for width in np.unique(widths).tolist():
        ranges = np.flatnonzero(widths == width)
        tried = starts[ranges, None] + np.arange(width)
        own, places = information[tried[:, :, None], tried[:, None]], wanted.searchsorted(tried)
        left = own - shared[places] @ solved[places].mT
        is_new = np.linalg.eigvalsh(left - LEAST_NEW * own)[:, 0] > 2 * PRIOR_PRECISION * (1 - LEAST_NEW)
        score = scores[places[is_new]]
        statistics = np.vecdot(score, np.linalg.solve(left[is_new], score[..., None])[..., 0])
        gains[ranges[is_new]] = statistics / np.maximum(effects[places[is_new]].mean(axis=1), 1)
    return gains


def _quadratic(study: Study, family: Family, terms: Sequence[Term], point: Floats) -> Quadratic:
    size = len(point) - len(family.aux_names)
    score, information = -PRIOR_PRECISION * point, PRIOR_PRECISION * np.eye(len(point))
    by_row, unclustered = np.zeros_like(information), np.zeros_like(information)
    totals = np.zeros((len(point), 0 if study.cluster is None else study.n_participants))
    for start in range(0, study.n_rows, ROWS_AT_ONCE):
        chosen = np.arange(start, min(start + ROWS_AT_ONCE, study.n_rows))
        block = study if len(chosen) == study.n_rows else study.rows(chosen)
        matrix, data = (
            study_design(terms, block, family.has_intercept),
            family.observed(Response.of(block, family.variable.name)),
        )
        eta = point[:size].reshape(-1, family.n_equations).T @ matrix
        rows = derivatives_at(family, data, eta, point[size:], block.weights)
        score += np.append(matrix @ (rows.score * block.weights).T, rows.aux_score @ block.weights)
        information += information_of(matrix, block.weights, rows)
        if study.has_design:
            weighted = parameter_scores(matrix, rows) * block.weights
            sampling = 1 if block.sampling_weights is None else block.sampling_weights
            by_row += (weighted / (block.counts * sampling)) @ weighted.T
            if study.cluster is None:  # strata are left out here, as they would need every row's scores at once
                unclustered += (weighted / block.counts) @ weighted.T
            else:
                totals += group_sums(weighted, study.cluster[chosen], study.n_participants)
    if not study.has_design:
        return Quadratic(score, information, None, None)
    if study.cluster is None:
        return Quadratic(score, information, by_row, unclustered)
    totals = within_strata(totals - totals.mean(axis=1, keepdims=True), study)
    return Quadratic(score, information, by_row, totals @ totals.T)


def _design_effects(quadratic: Quadratic, contrasts: Floats) -> Floats:
    """How much the design raises the variance of each of these sums of scores. Rao and Scott take their mean."""
    if quadratic.by_row is None or quadratic.by_cluster is None:
        return np.ones(len(contrasts))
    together, alone = (
        np.vecdot(contrasts @ variance, contrasts) for variance in (quadratic.by_cluster, quadratic.by_row)
    )
    return together / np.maximum(alone, 1e-300)


def effective_size(study: Study, response: str) -> float:
    """A rare event tells about as much as three measurements."""
    variable, seen = study.variables[response], ~is_absent(study.columns[response])
    n = study.counts[seen].sum()
    if variable.levels:
        totals = np.bincount(study.columns[response][seen], study.counts[seen], 2)
        n = min(n, 3 * (totals[1:].sum() if variable.type == "survival" else n - totals.max()))
    return max(1.0, float(n) * study.kish_share)
