"""How the baseline differs between the arms of a cohort. This takes no model, and so is quick."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Floats, moments
from medgraph.regression.design import main_term, study_design
from medgraph.study.crossover import is_crossover
from medgraph.study.sampling_design import compared_size
from medgraph.study.study import Contrast, Study
from medgraph.study.variables import Variable, is_absent

COLUMNS = ["contrast", "variable", "level", "control", "treated", "standardised_difference"]
LEAST_COMPLETE = 0.6  # of each arm, for the complete rows to stand for it
SCREENED_ROWS = 1_000  # of each arm
MOST_SCREENED_COLUMNS = 12  # with more, their products are left out of the screen
SCREEN_P = 1e-3
LEAST_DISTANCE = 0.3  # in SDs, between the arms' means in the direction where they differ most


def is_cohort(study: Study, randomized: bool) -> bool:
    """A crossover compares people with themselves, though sequence and period together would separate its arms."""
    return not randomized and bool(study.roles.baseline) and not is_crossover(study)


def in_arms(study: Study) -> Study:
    """A continuous exposure becomes two arms: the rows nearer to the control's value, and those nearer the treated."""
    if study.treatment.levels:
        return study
    name, (contrast,) = study.roles.treatment, study.contrasts
    middle, is_rising = (contrast.control + contrast.treated) / 2, contrast.treated > contrast.control
    labels = (f"up to {middle:.4g}", f"above {middle:.4g}")
    arms = ((study.values(name) > middle) == is_rising).astype(np.int16)
    return replace(
        study,
        variables={**study.variables, name: Variable(name, "binary", labels if is_rising else labels[::-1])},
        columns={**study.columns, name: arms},
        contrasts=(Contrast(0, 1, contrast.label),) if 0 < arms.sum() < len(arms) else (),
    )


def balance_table(study: Study) -> pd.DataFrame:
    """Each arm's mean or share, and their difference over the root of the arms' mean variance (Austin, 2009)."""
    study, rows = in_arms(study), []
    for contrast in study.contrasts:
        for name in study.roles.baseline:
            levels, values = study.variables[name].levels, study.values(name)
            arms = [(study.arms() == arm) & ~np.isnan(values) for arm in (contrast.control, contrast.treated)]
            if not all(arm.any() for arm in arms):
                continue
            columns = {level: 1.0 * (values == code) for code, level in enumerate(levels) if code or len(levels) > 2}
            for level, column in (columns or {None: values}).items():
                (control, one), (treated, other) = (moments(column[arm], study.weights[arm]) for arm in arms)
                spread = np.sqrt((one**2 + other**2) / 2)
                difference = (treated - control) / spread if spread > 1e-12 * abs(treated + control) else np.nan
                rows.append((contrast.label, name, level, control, treated, difference))
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(dict.fromkeys(COLUMNS[3:], float))


def with_whole_baseline(study: Study) -> Study:
    """The rows whose baseline is complete. Where those are few, every row, with its gaps at the median."""
    names = [name for name in study.roles.baseline if name in study.incomplete]
    if not names:
        return study
    is_whole = ~np.any([is_absent(study.columns[name]) for name in names], axis=0)
    if np.all(np.bincount(study.arms(), study.counts * (is_whole - LEAST_COMPLETE)) >= 0):
        study = study.rows(is_whole)
    else:
        columns = dict(study.columns)
        for name in names:
            gaps = is_absent(columns[name])
            columns[name] = np.where(gaps, np.sort(columns[name][~gaps])[(~gaps).sum() // 2], columns[name])
        study = replace(study, columns=columns)
    return study


def flexible_columns(study: Study, name: str) -> Floats:
    """A covariate's main term and, for a number, its square."""
    columns = study_design([main_term(study, name)], study)
    return columns if study.variables[name].levels else np.vstack([columns, columns * columns])


def arms_differ(study: Study, contrast: Contrast) -> bool:
    """The screen: whether least squares finds the arms further apart than chance or a trifle would put them.

    `study` is in arms, with a whole baseline. It tries each column alone, all together, and with their products.
    """
    rows, weights, variance = [], [], 0.0
    for arm in (contrast.control, contrast.treated):
        own = np.flatnonzero(study.arms() == arm)
        people = compared_size(study, own)
        own = own[:: -(-len(own) // SCREENED_ROWS)]
        rows.append(own)
        weights.append(study.weights[own] / study.weights[own].sum() / 2)
        # Of a standardised gap, if arms were given at random.
        variance += 1 / min(people, study.kish_size(rows=own))
    sample = study.rows(np.concatenate(rows), weights=np.concatenate(weights))
    blocks = [flexible_columns(sample, name) for name in study.roles.baseline]
    matrix, n_plain = np.vstack(blocks), sum(map(len, blocks))
    mains = [
        block if study.variables[name].levels else block[:1]
        for name, block in zip(study.roles.baseline, blocks, strict=True)
    ]
    if sum(map(len, mains)) <= MOST_SCREENED_COLUMNS:
        matrix = np.vstack([matrix, *(column * other for one, other in combinations(mains, 2) for column in one)])
    matrix -= (matrix @ sample.weights)[:, None]
    gap = 2 * matrix @ np.concatenate([-weights[0], weights[1]])
    gram = (matrix * sample.weights) @ matrix.T + 1e-8 * np.eye(len(matrix))
    tests = [(np.max(gap**2 / np.diag(gram)), 1, SCREEN_P / len(gap))]
    for stop in {n_plain, len(gap)}:
        tests.append((gap[:stop] @ np.linalg.solve(gram[:stop, :stop], gap[:stop]), stop, SCREEN_P))
    return any(
        squared > LEAST_DISTANCE**2 and squared / variance > special.chdtri(freedom, p) for squared, freedom, p in tests
    )
