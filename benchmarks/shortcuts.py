"""What each shortcut gains: one case timed with it, and again with it switched off. A shortcut must gain 1.5 times."""

from functools import partial
from unittest.mock import patch

import numpy as np
from measuring import header, row, seconds
from trials import SCREENING_ROLES, family_trial, mixed_trial, screening_trial

import medgraph as mg
from medgraph.families.family import Family
from medgraph.gformula.row_sample import Sample
from medgraph.posterior.laplace import find_mode
from medgraph.regression.fitting import Regression


def cases(rng):
    """The shortcut, the case, its work, and what replaces which name to switch the shortcut off."""

    def pair(mediator, outcome, n):
        data, roles = family_trial(mediator, outcome, n, rng)
        return partial(mg.mediate, data, **roles, form="linear")

    def chain(kinds, outcome, n=1000):
        data, roles = mixed_trial(n, 5, rng)
        data = data.assign(y=np.digitize(data["y"], np.quantile(data["y"], np.arange(1, outcome) / outcome)))
        return partial(mg.mediate, data, **roles, mediator=kinds, form="linear")

    def every_pattern(self):
        return Sample(len(self.population), 1.0, 0.0)

    every_row = {"medgraph.gformula.row_sample.DifferenceEstimator.choose_sample": every_pattern}
    yield "A sample of rows at each draw", "1,000 rows", pair("continuous", "binary", 1000), every_row
    simulated = {"medgraph.families.family.Family.has_nodes": False}
    yield "Sums over a lone mediator", "binary to survival", pair("binary", "survival", 300), simulated
    three = chain(["c0", "c1", "c2"], 7)
    forgetful = {"medgraph.gformula.predictor.Memo.__call__": lambda self, what, inputs, compute: compute()}
    yield "Values shared between worlds", "three mediators", three, forgetful
    full_trust = {"medgraph.gformula.row_sample.TRUSTS": (1.0,)}
    yield "Partial trust in the anchor", "the same", three, full_trust
    unfused = {"medgraph.families.cumulative.Cumulative.expected_sum": Family.expected_sum}
    yield "Logistic sums in one loop", "the same, 7 levels", three, unfused
    data, roles = family_trial("count", "binary", 1000, rng)
    data = data.assign(m=rng.poisson(4 * data["m"] + 1))
    counts = partial(mg.mediate, data, **roles | {"mediator": ["z2", "m"], "baseline": "z1", "form": "linear"})
    by_table = {"medgraph.families.negative_binomial.NegativeBinomial.quantile": Family.quantile}
    yield "Compiled quantiles of a count", "a count among two mediators", counts, by_table
    data, roles = family_trial("continuous", "binary", 900, rng)
    coarse = partial(mg.mediate, data.assign(m=np.round(2 * data["m"]).clip(-5, 2)), **roles)
    unsmoothed = {"medgraph.families.transformation.SMOOTHED": 1}
    yield "Smoothed steps of a transformation", "a scale with a ceiling", coarse, unsmoothed
    whole = {"medgraph.posterior.sampling.ROWS_A_PART": 10**9}
    yield "Rows taken in parts", "60,000 rows", pair("continuous", "binary", 60_000), whole
    effects = pair("continuous", "binary", 500)()
    by_scipy = {"medgraph.sensitivity.hidden_confounder.nearby_mode": find_mode}
    yield "Refits from a neighbour's curvature", "500 rows", partial(mg.assess_sensitivity, effects), by_scipy
    halves = partial(mg.assess_stability, fractions=0.5, replicates=100, n_jobs=1)
    work = partial(halves, screening_trial(1000, rng, noise=14), **SCREENING_ROLES)
    by_newton = {"medgraph.discovery.neighbourhoods.regression_for": Regression}
    yield "Least squares in closed form", "100 halves of 1,000 x 20", work, by_newton
    data, roles = mixed_trial(3000, 40, rng)
    fitted = {"medgraph.discovery.treatment_links.FEWEST_EFFECTIVE": np.inf}
    yield "Score tests of links in subsamples", "100 halves of 3,000 x 40", partial(halves, data, **roles), fitted


def shortcuts(settings):
    header("Shortcut", "Case", "With it, s", "Without, s", "Gain")
    for name, case, work, replacements in cases(np.random.default_rng(settings.seed)):
        work()  # compiles
        quick = seconds(work, 2)
        ((target, replacement),) = replacements.items()
        with patch(target, replacement):
            plain = seconds(work, 2)
        row(name, case, quick, plain, plain / quick)
