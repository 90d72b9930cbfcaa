"""The shortcuts in sampling a posterior. Each case times the outcome's model alone."""

from dataclasses import replace
from functools import partial

import numpy as np
from trials import family_trial

from medgraph.core.options import EffectOptions
from medgraph.gformula.modelling import models_and_priors
from medgraph.posterior.sampling import sample_posterior
from medgraph.posterior.stan_program import Problem
from medgraph.study.building import build_study

OPTIONS = EffectOptions(form="linear", n_jobs=1)


def cases(rng):
    """The shortcut, the case, its work, and what replaces which name to switch the shortcut off."""

    def outcome_model(outcome, n, n_sites=0):
        data, roles = family_trial("continuous", outcome, n, rng)
        roles.pop("horizon", None)
        if n_sites:
            data["site"] = [f"site {row % n_sites}" for row in range(n)]
            roles["baseline"] = [*roles["baseline"], "site"]
        study = build_study(data, roles)
        models, priors = models_and_priors(study, OPTIONS)
        return partial(_sample, models[-1], priors[-1], study)

    every_row = {"medgraph.posterior.stan_program.is_quadratic": lambda model: False}
    yield "Made-up rows for a normal model", "5,000 rows", outcome_model("continuous", 5000), every_row
    sites = outcome_model("binary", 3000, 150)
    indicators = {"medgraph.posterior.blocks.FEWEST_LOOKED_UP": np.inf}
    yield "A wide factor looked up", "binary, 150 sites in 3,000 rows", sites, indicators
    by_nuts = {"medgraph.posterior.sampling.fit_proposal": lambda density, normal, rng: None}
    yield "Importance sampling from a fitted proposal", "the same", sites, by_nuts
    one_each = {"medgraph.posterior.sampling.FEWEST_ROWS_FOR_MORE": np.inf}
    yield (
        "Three proposals for each draw",
        "binary, 200 sites in 420 rows",
        outcome_model("binary", 420, 200),
        one_each,
    )
    gradients = {"medgraph.posterior.stan_runners.FEWEST_FOR_VALUES_ALONE": np.inf}
    yield "Weights without gradients", "survival, 5,000 rows", outcome_model("survival", 5000), gradients
    whole = {"medgraph.posterior.sampling.ROWS_A_PART": 10**9}
    on_two_cores = partial(outcome_model("binary", 60_000), options=replace(OPTIONS, n_jobs=2))
    yield "Rows taken in parts", "binary, 60,000 rows, two cores", on_two_cores, whole


def _sample(model, prior, study, options=OPTIONS):
    problems = [Problem([model], [prior], study)]
    return sample_posterior(model.name, problems, model.start(study), options, np.random.default_rng(0))
