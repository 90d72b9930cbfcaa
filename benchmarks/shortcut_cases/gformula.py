"""The shortcuts in standardisation."""

from dataclasses import replace
from functools import partial

import numpy as np
from demanding_studies import many_mediators
from trials import family_trial, mixed_trial, screening_trial

import medgraph as mg
from medgraph.families.family import Family
from medgraph.gformula.row_sample import Sample
from medgraph.gformula.worlds import outcome_parents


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
        return Sample(len(self.population), 0.0)

    every_row = {"medgraph.gformula.row_sample.DifferenceEstimator.choose_sample": every_pattern}
    yield "A sample of rows at each draw", "1,000 rows", pair("continuous", "binary", 1000), every_row
    simulated = {"medgraph.families.family.Family.has_nodes": False}
    yield "Sums over a lone mediator", "binary to survival", pair("binary", "survival", 300), simulated
    three = chain(["c0", "c1", "c2"], 7)
    forgetful = {
        "medgraph.gformula.predictor.Memo.__call__": lambda self, what, inputs, compute: compute(),
        "medgraph.gformula.evaluation.Block.parents": lambda self, models, world: outcome_parents(
            models, world, self.draw
        ),
    }
    yield "Values shared between worlds", "three mediators", three, forgetful
    unsmoothed = {"medgraph.gformula.standardisation.WORTH_SMOOTHING": np.inf}
    yield "A chain smoothed across draws", "the same", three, unsmoothed
    unfused = {"medgraph.families.cumulative.Cumulative.expected_sum": Family.expected_sum}
    yield "Sums over the rows in one loop", "the same, probit", partial(three, link="probit"), unfused
    data, roles = family_trial("count", "binary", 1000, rng)
    data = data.assign(m=rng.poisson(4 * data["m"] + 1))
    counts = partial(mg.mediate, data, **roles | {"mediator": ["z2", "m"], "baseline": "z1", "form": "linear"})
    by_table = {"medgraph.families.negative_binomial.NegativeBinomial.drawn": Family.drawn}
    yield "Compiled quantiles of a count", "a count among two mediators", counts, by_table
    data, _ = many_mediators(20, False, rng)
    roles = {"treatment": "a", "outcome": "y", "baseline": ["z", "w"], "mediator": list(data.filter(like="m"))}
    in_numpy = {"medgraph.gformula.predictor.FEWEST_COMPILED": np.inf}
    (estimate,) = mg.mediate(data, **roles, n_jobs=1).computed.parts
    frees = [posterior.free for posterior in estimate.posteriors]
    yield "Terms added in place", "20 mediators' means", lambda: replace(estimate).standardise(frees), in_numpy
    data = screening_trial(5000, rng, noise=8)
    lines = partial(mg.mediate, data, treatment="a", outcome="y", baseline=["z1", "z2"], mediator=list(data)[3:-1])
    simulated = {"medgraph.gformula.evaluation.Evaluator.is_linear": False}
    yield "A linear chain in closed form", "14 mediators, 5,000 rows", partial(lines, form="linear"), simulated
