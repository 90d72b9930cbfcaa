"""What the adaptive form costs beside the linear one."""

import numpy as np
import pandas as pd
from measuring import header, row, seconds
from ratios import JOBS_BASELINE, ROLES, jobs_trial

import medgraph as mg


def ten_covariates(n, rng):
    covariates = pd.DataFrame(rng.standard_normal((n, 10))).add_prefix("x")
    arm, shared = rng.integers(0, 2, n), 0.2 * covariates.sum(axis=1)
    mediator = 0.5 * arm + shared + rng.standard_normal(n)
    data = covariates.assign(a=arm, m=mediator, y=0.3 * arm + 0.4 * mediator + shared + rng.standard_normal(n))
    return data, list(covariates)


def forms(settings):
    header("`mediate`", "Adaptive, s", "Linear, s", "Times as long")
    data, baseline = ten_covariates(10_000, np.random.default_rng(settings.seed))
    binary = data.assign(y=(data["y"] > 0) * 1)
    cases = {
        "JOBS II": (jobs_trial(settings.data / "jobs.csv"), JOBS_BASELINE),
        "10,000 rows, ten covariates": (data, baseline),
        "The same, binary outcome": (binary, baseline),
        "The same, skewed mediator too": (binary.assign(m=np.exp(0.6 * data["m"])), baseline),
    }
    for name, (trial, covariates) in cases.items():
        adaptive, linear = (
            seconds(lambda t=trial, c=covariates, form=form: mg.mediate(t, **ROLES, baseline=c, form=form), 5)
            for form in ("adaptive", "linear")
        )
        row(name, adaptive, linear, adaptive / linear)
