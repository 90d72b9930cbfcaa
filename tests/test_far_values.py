"""Codes for no answer and wild values draw a question, and natural tails draw none."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rough_studies
import statsmodels.datasets
import trials
from helpers import SHARED

import medgraph as mg
from medgraph.study.building import build_study
from medgraph.study.far_values import far_values

CLEAN = {
    "costs": lambda rng, n: rng.lognormal(7, 1.6, n).round(),
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n),
    "gamma": lambda rng, n: rng.gamma(0.4, 900, n).round(2),
    "change": lambda rng, n: rng.normal(2, 4, n).round(),
    "mostly gains": lambda rng, n: rng.normal(7, 3, n).round(),
    "small change": lambda rng, n: rng.poisson(2, n) - rng.poisson(0.5, n),
    "heavy change": lambda rng, n: 3 * rng.standard_t(5, n),
    "heavy counts": lambda rng, n: rng.negative_binomial(0.4, 0.05, n),
    "rare counts": lambda rng, n: rng.negative_binomial(0.3, 0.4, n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.1) * rng.lognormal(5, 1.2, n).round(),
    "0 to 10": lambda rng, n: np.append(rng.normal(3, 1.7, n - 1).round().clip(0, 10), 9),
    "percent": lambda rng, n: rng.normal(70, 15, n).round().clip(0, 99),
    "doses": lambda rng, n: rng.choice([0, 1, 2, 4, 8], n),
    "-3 to 3": lambda rng, n: rng.choice([-3, -1, 1, 3], n),
}
SCALES = {
    "yes or no": lambda rng, n: rng.integers(0, 2, n),
    "1 to 5": lambda rng, n: rng.integers(1, 6, n),
    "0 to 10": lambda rng, n: rng.binomial(10, 0.45, n),
    "symptoms": lambda rng, n: rng.negative_binomial(2, 0.25, n).clip(0, 27),
    "age": lambda rng, n: rng.integers(18, 76, n),
    "pressure": lambda rng, n: rng.normal(130, 15, n).round(),
    "marker": lambda rng, n: rng.lognormal(1, 0.7, n).round(2),
}


def far(values):
    return far_values(np.asarray(values, float), np.ones(len(values)))


@pytest.mark.parametrize("kind", CLEAN)
def test_natural_tails_draw_no_question(kind):
    drawn = [(n, s) for n in (60, 300, 1000) for s in range(100) if far(CLEAN[kind](np.random.default_rng(s), n))]
    assert drawn == []


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("yes or no", [9]),
        ("yes or no", [-9, 8]),
        ("1 to 5", [8, 9]),
        ("1 to 5", [7]),
        ("1 to 5", [-9, -8, -7]),
        ("1 to 5", [-2, -1]),
        ("1 to 5", [-9, 99]),
        ("1 to 5", [55]),
        ("0 to 10", [77, 88, 99]),
        ("0 to 10", [97, 98, 99]),
        ("0 to 10", [-1]),
        ("symptoms", [-1]),
        ("symptoms", [-9, 666]),
        ("symptoms", [99]),
        ("age", [99]),
        ("age", [-3]),
        ("age", [-999, 998, 999]),
        ("pressure", [0]),
        ("pressure", [999.9]),
        ("marker", [-1]),
        ("marker", [8888, 9999]),
    ],
)
def test_codes_are_found_alone_or_together(kind, codes):
    for seed in range(20):
        values = SCALES[kind](np.random.default_rng(seed), 300).astype(float)
        values[:18] = np.resize(codes, 18)
        assert far(values) == codes


@pytest.mark.parametrize("n", [80, 500])
@pytest.mark.parametrize(("mean", "sd", "slip"), [(170, 9, 1720), (170, 9, 1.72), (37, 0.4, 98.6), (0, 1, -250)])
def test_one_wild_value_is_found(n, mean, sd, slip):
    for seed in range(20):
        assert far(np.append(np.random.default_rng(seed).normal(mean, sd, n).round(1), slip)) == [slip]


def test_a_table_of_counts_is_judged_as_its_rows():
    values, counts = np.array([1.0, 2, 3, 4, 5, 9]), np.array([40.0, 80, 90, 70, 30, 12])
    assert far_values(values, counts) == far(np.repeat(values, counts.astype(int))) == [9]


def test_at_most_one_real_column_in_a_hundred_draws_a_question():
    files = [*Path(statsmodels.datasets.__file__).parent.glob("*/*.csv"), *SHARED.glob("data/*.csv")]
    remarks = {}
    for file in files:
        numbers = pd.read_csv(file, sep=None, engine="python").select_dtypes("number")
        if numbers.shape[1]:
            table = mg.inspect_data(numbers)
            remarks |= {
                (file.stem, name): remark for name, remark in zip(table["column"], table["remark"], strict=True)
            }
    asked = {key: remark for key, remark in remarks.items() if remark.startswith("refused")}
    assert len(remarks) > 200 and len(asked) <= len(remarks) / 100, asked


@pytest.mark.parametrize("n", [60, 300])
def test_simulated_studies_draw_no_question(n):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        studies = [
            rough_studies.observe(own, n, rng) for own in (rough_studies.STUDIES | rough_studies.HARDER).values()
        ]
        studies += [trials.family_trial(m, y, n, rng) for m in trials.MEDIATOR_TYPES for y in trials.OUTCOME_TYPES]
        for data, roles in studies:
            build_study(data, roles | {"mediator": roles["mediator"]})
        build_study(*trials.mixed_trial(n, 20, rng, missing=0.1))
