"""The shortcuts of the refits with a hidden confounder. Each case times the refits alone."""

from functools import partial

import numpy as np
from trials import family_trial, mixed_trial

import medgraph as mg
from medgraph.core.threads import single_blas_thread
from medgraph.posterior.laplace import find_mode
from medgraph.sensitivity.hidden_confounder import Confounded


def cases(rng):
    """The shortcut, the case, its work, and what replaces which name to switch the shortcut off."""

    def refits(data, roles, n_refits=256, spread=0.7):
        (estimate,) = mg.mediate(data, **roles, draws=1000, n_jobs=1, form="linear").computed.parts
        return partial(refit, estimate, rng.normal(0, spread, (n_refits, len(estimate.models) + 2)))

    @single_blas_thread()
    def refit(estimate, biases):
        return Confounded(estimate)._refits(biases)

    home = "medgraph.sensitivity.hidden_confounder"
    by_scipy = {f"{home}.nearby_mode": lambda density, guess, tolerance, _: find_mode(density, guess, tolerance)}
    data, roles = family_trial("continuous", "binary", 200, rng)
    yield "Refits by plain BFGS steps", "200 rows", refits(data, roles, 1024), by_scipy
    data, roles = family_trial("continuous", "binary", 6000, rng)
    from_plain = {f"{home}.predicted_modes": lambda known, modes, biases: np.zeros((len(biases), modes.shape[1]))}
    yield "Refits from a predicted mode", "6,000 rows", refits(data, roles, 1024), from_plain
    to_the_end = {"medgraph.sensitivity.refit_checks.HOPELESS": np.inf}
    mediators = {f"m{place}": data["a"] + rng.standard_normal(len(data)) for place in range(8)}
    many = data.assign(**mediators, y=sum(mediators.values()) + rng.standard_normal(len(data)))[:1500]
    work = refits(many, roles | {"mediator": list(mediators), "types": None}, spread=1.4)
    yield "Giving up a hopeless refit", "eight mediators, delta 2", work, to_the_end
    data, roles = family_trial("continuous", "binary", 1500, rng)
    sites = data.assign(z2=rng.integers(0, 50, len(data)).astype(str)), roles | {"types": {"z2": "nominal"}}
    by_gradients = {"medgraph.sensitivity.mixture.MOST_BY_GRADIENTS": np.inf}
    yield "A refit's curvature by matrix products", "50 sites", refits(*sites), by_gradients
    every_row = {"medgraph.sensitivity.mixture.FEWEST_SAMPLED": 10**9}
    large = family_trial("continuous", "binary", 100_000, rng)
    yield "Refits on a sample of rows", "100,000 rows", refits(*large), every_row
    data, roles = mixed_trial(1000, 6, rng)
    data["y"] = data["y"] > data["y"].median()
    effects = mg.mediate(data, **roles, mediator=list(data.filter(like="c")), draws=1000)
    every_step = {"medgraph.sensitivity.strengths.STRIDE": 1}
    yield (
        "Tipping strengths by strides",
        "six mediators, binary",
        partial(mg.assess_sensitivity, effects, delta=0),
        every_step,
    )
