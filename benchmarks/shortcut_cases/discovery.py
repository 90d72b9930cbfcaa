"""The shortcuts of discovery and imputation."""

from functools import partial

import numpy as np
from trials import SCREENING_ROLES, mixed_trial, screening_trial

import medgraph as mg
from medgraph.missing.imputation import impute


def cases(rng):
    halves = partial(mg.assess_stability, fractions=0.5, n_jobs=1)
    data, roles = mixed_trial(1000, 4, rng)
    data = data.assign(site=[f"site {number}" for number in rng.integers(0, 100, len(data))])
    work = partial(halves, data, **roles | {"baseline": ["z1", "z2", "site"]}, replicates=10)
    indicators = {"medgraph.discovery.neighbourhoods.FEWEST_ABSORBED": np.inf}
    yield "A factor of many levels absorbed", "10 halves of 1,000 rows at 100 sites", work, indicators
    data = screening_trial(600, rng, noise=14)
    work = partial(halves, data, **SCREENING_ROLES | {"outcome": None}, method="undirected", replicates=50)
    by_fits = {"medgraph.regression.stepwise.FEWEST_SWEPT": np.inf}
    yield "Stepwise least squares by sweeping", "50 halves of 600 x 20, undirected", work, by_fits
    data, roles = mixed_trial(3000, 15, rng)
    work = partial(halves, data, **roles | {"outcome": None}, method="undirected", replicates=10)
    one_by_one = {"medgraph.regression.stepwise.SHORTEST_LEAP": np.inf}
    yield "Clear moves taken together", "10 halves of 3,000 x 15, undirected", work, one_by_one
    data, roles = mixed_trial(1000, 4, rng, missing=0.05)
    data = data.assign(site=[f"site {number}" for number in rng.integers(0, 100, len(data))])
    study = mg.discover(data, **roles | {"baseline": ["z1", "z2", "site"]}, form="linear").computed.finder.study
    work, afresh = partial(impute, study, 20, 1), {"medgraph.missing.laplace.FEWEST_FOLLOWED": np.inf}
    yield "An imputation model's information kept between sweeps", "20 of 1,000 rows at 100 sites", work, afresh
