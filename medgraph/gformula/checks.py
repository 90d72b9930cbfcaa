"""The fitted models beside the plain data."""

from typing import Any

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.core.seeds import generator
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.gformula.completion import as_modelled
from medgraph.gformula.estimate import Estimate, Key
from medgraph.posterior.sampling import dataset_of_draws
from medgraph.study.sampling_variance import design_freedom, sum_variances

REPLICATES = 200
MOST_ROWS = 5_000


def plain_differences(estimate: Estimate) -> list[tuple[Key, float, float, float]]:
    """The difference between arms among those whose outcome is known, with no adjustment, and a Wald interval."""
    study, outcome = estimate.study, estimate.models[-1]
    if not study.treatment.levels:
        return []
    response, family = Response.of(study, outcome.name), outcome.family
    if family.variable.type == "survival" and estimate.last_visit is not None:  # its last model is of one interval
        seen = ~np.isnan(response.values)
        whole = Settings(horizon=estimate.last_visit)
        family = family_for(study.variables[outcome.name], response.rows(seen), study.weights[seen], whole)
    results = []
    for contrast in study.contrasts:
        difference = np.zeros(len(outcome.family.measures))
        influence = np.zeros((len(difference), study.n_rows))
        for sign, arm in ((1, contrast.treated), (-1, contrast.control)):
            rows = (study.arms() == arm) & ~np.isnan(response.values)
            means, pulls = family.plain_means(response.rows(rows), study.weights[rows])
            difference += sign * means
            influence[:, rows] = sign * pulls
        variance = sum_variances(influence, study)
        freedom = max(1, min(design_freedom(study), study.kish_size() - 1) - 1)
        margins = special.stdtrit(freedom, (1 + estimate.options.interval) / 2) * np.sqrt(
            variance * study.n_participants / (study.n_participants - 2)
        )
        for measure, gap, margin in zip(outcome.family.measures, difference, margins, strict=True):
            key = Key(
                "total", None, outcome.name, contrast.label, measure.level, "difference", visit=estimate.last_visit
            )
            results.append((key, float(gap), float(gap - margin), float(gap + margin)))
    return results


def predictive_checks(estimate: Estimate) -> list[dict[str, Any]]:
    """Statistics of each modelled variable, by arm, beside their spread in data simulated from its model."""
    rng = generator(estimate.options.seed, "predictive")
    study, dataset = as_modelled(estimate.study, estimate.options), estimate.datasets[0]
    counts = study.counts.astype(np.int64)
    if study.n > MOST_ROWS:
        counts = rng.multivariate_hypergeometric(counts, MOST_ROWS)
    people = np.repeat(np.arange(len(counts)), counts)
    arms = [f"{study.roles.treatment} = {level}" for level in study.treatment.levels] or ["all"]
    results = []
    for model, posterior in zip(estimate.models, estimate.posteriors, strict=True):
        # Where dropout depends on what no model holds, the observed values alone would not be like the model's.
        is_imputed = (study.helpers or study.has_design) and not study.visits
        response = Response.of(dataset if is_imputed else study, model.name)
        rows = people[~np.isnan(response.values[people])]
        response, matrix = response.rows(rows), model.design(dataset)[:, rows]
        groups = {arm: study.arms()[rows] == code for code, arm in enumerate(arms)}
        strata = model.strata_of(dataset.arms(), dataset.columns)[rows].astype(np.intp)
        if moderator := model.moderator:
            groups = {
                f"{arm}, {moderator.name} = {level}": chosen & (dataset.columns[moderator.name][rows] == code)
                for arm, chosen in groups.items()
                for code, level in enumerate(moderator.levels)
            }
        own = np.flatnonzero(dataset_of_draws(len(posterior.free), len(estimate.datasets)) == 0)
        coefficients, aux = model.unpack(posterior.free[rng.choice(own, REPLICATES)])
        for arm, chosen in groups.items():
            if chosen.sum() < 2:
                continue
            each = (study.weights / study.counts)[rows[chosen]]
            like, etas, own_aux = response.rows(chosen), coefficients @ matrix[:, chosen], aux[strata[chosen][0]]
            copies = (
                model.family.simulate(etas[:, draw], own_aux[:, draw, None], like, rng) for draw in range(REPLICATES)
            )
            replicated = [model.family.check_statistics(copy, each) for copy in copies]
            for statistic, seen in model.family.check_statistics(like, each).items():
                if statistic != "mean" and not model.shape_matters:
                    continue
                values: Floats = np.array([each[statistic] for each in replicated])
                lower, middle, upper = np.quantile(values, [0.025, 0.5, 0.975])
                tail = (1 + min(np.sum(values >= seen), np.sum(values <= seen))) / (1 + REPLICATES)
                results.append({
                    "model": model.name, "arm": arm, "statistic": statistic, "observed": seen,
                    "replicated": middle, "lower": lower, "upper": upper, "p_value": min(1.0, 2 * tail),
                })  # fmt: skip
    return results
