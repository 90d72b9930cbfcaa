"""The fitted models beside the plain data."""

from typing import Any

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, group_sums
from medgraph.core.seeds import generator
from medgraph.families.family import Response
from medgraph.gformula.estimate import Estimate, Key
from medgraph.posterior.sampling import dataset_of_draws

REPLICATES = 200
MOST_ROWS = 5_000


def plain_differences(analysis: Estimate) -> list[tuple[Key, float, float, float]]:
    """The difference between arms among those whose outcome is known, with no adjustment, and a 95% Wald interval."""
    study, outcome = analysis.study, analysis.models[-1]
    if not study.treatment.levels:
        return []
    response = Response.of(study, outcome.name)
    results = []
    for contrast in study.contrasts:
        difference = np.zeros(len(outcome.family.measures))
        influence = np.zeros((len(difference), len(study.weights)))
        for sign, arm in ((1, contrast.treated), (-1, contrast.control)):
            rows = (study.arms() == arm) & ~np.isnan(response.values)
            means, pulls = outcome.family.plain_means(response.rows(rows), study.weights[rows])
            difference += sign * means
            influence[:, rows] = sign * pulls
        if study.cluster is None:
            variance = influence**2 @ study.weights
        else:
            variance = np.square(group_sums(influence * study.weights, study.cluster, study.n_participants)).sum(axis=1)
        freedom = study.n_participants - 2
        margins = special.stdtrit(freedom, 0.975) * np.sqrt(variance * study.n_participants / freedom)
        for measure, estimate, margin in zip(outcome.family.measures, difference, margins, strict=True):
            key = Key("total", None, outcome.name, contrast.label, measure.level, "difference")
            results.append((key, float(estimate), float(estimate - margin), float(estimate + margin)))
    return results


def predictive_checks(analysis: Estimate) -> list[dict[str, Any]]:
    """Statistics of each modelled variable, by arm, beside their spread in data simulated from its model."""
    rng = generator(analysis.options.seed, "predictive")
    study, dataset = analysis.study, analysis.datasets[0]
    counts = study.weights.astype(np.int64)
    if study.n > MOST_ROWS:
        counts = rng.multivariate_hypergeometric(counts, MOST_ROWS)
    people = np.repeat(np.arange(len(counts)), counts)
    arms = [f"{study.roles.treatment} = {level}" for level in study.treatment.levels] or ["all"]
    results = []
    for model, posterior in zip(analysis.models, analysis.posteriors, strict=True):
        response = Response.of(study, model.name)
        rows = people[~np.isnan(response.values[people])]
        response, matrix = response.rows(rows), model.matrix(dataset)[:, rows]
        groups = {arm: study.arms()[rows] == code for code, arm in enumerate(arms)}
        own = np.flatnonzero(dataset_of_draws(len(posterior.free), len(analysis.datasets)) == 0)
        coefficients, aux = model.unpack(posterior.free[rng.choice(own, REPLICATES)])
        copies = [
            model.family.simulate(coefficients[:, draw] @ matrix, aux[:, draw, None], response, rng)
            for draw in range(REPLICATES)
        ]
        for arm, chosen in groups.items():
            if chosen.sum() < 2:
                continue
            ones = np.ones(chosen.sum())
            replicated = [model.family.check_statistics(copy.rows(chosen), ones) for copy in copies]
            for statistic, seen in model.family.check_statistics(response.rows(chosen), ones).items():
                values: Floats = np.array([each[statistic] for each in replicated])
                lower, middle, upper = np.quantile(values, [0.025, 0.5, 0.975])
                tail = (1 + min(np.sum(values >= seen), np.sum(values <= seen))) / (1 + REPLICATES)
                results.append({
                    "model": model.name, "arm": arm, "statistic": statistic, "observed": seen,
                    "replicated": middle, "lower": lower, "upper": upper, "p_value": min(1.0, 2 * tail),
                })  # fmt: skip
    return results
