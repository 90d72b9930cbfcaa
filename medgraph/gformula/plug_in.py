"""A few effects at single values of the parameters, for a search along a path of them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from medgraph.core.seeds import generator
from medgraph.families.normal import Normal
from medgraph.gformula.averaging import Averager
from medgraph.gformula.estimands import on_scale
from medgraph.gformula.estimate import Key
from medgraph.gformula.evaluation import Draws
from medgraph.gformula.row_sample import LARGEST_SIMULATION

ROWS = 4096  # where nothing is simulated
SMOOTH_ROWS = 2048  # where nothing that is simulated moves by steps


class PlugIn:
    """Differences only. They are on one fixed sample, so that they change smoothly from call to call."""

    def __init__(self, averager: Averager, keys: Collection[Key]) -> None:
        whole, population = averager.evaluator, averager.population
        by_label = {(each.effect, ", ".join(each.mediators), each.contrast): each for each in averager.plan.estimands}
        plan = averager.plan.only([by_label[key.effect, key.mediator or "", key.contrast] for key in keys])
        self.weights = dict(zip(keys, plan.weights, strict=True))
        self.evaluator = replace(whole, worlds=plan.worlds)
        self.measures = [(measure.level, visit) for measure, visit in zip(whole.measures, whole.visits, strict=True)]
        simulated = (
            SMOOTH_ROWS if all(isinstance(model.family, Normal) for model in whole.models[:-1]) else LARGEST_SIMULATION
        )
        rows = population.line(0).systematic_sample(simulated if whole.is_simulated else ROWS, 0.5)
        rows, times = (rows, np.ones(len(rows))) if whole.is_simulated else np.unique(rows, return_counts=True)
        self.rows, self.shares, self.resolution = population.rows.take(rows), times / times.sum(), averager.resolution
        uniforms = whole.uniforms(1, len(rows), generator(averager.seed))[:, 0]
        self.uniforms = uniforms[[whole.noises.index(noise) for noise in self.evaluator.noises]]

    def __call__(self, draw: Draws) -> dict[Key, float]:
        means = self.evaluator.means(draw, self.rows, self.resolution, self.uniforms, self.shares)
        return {
            key: on_scale(weights, means[:, self.measures.index((key.level, key.visit))], "difference").item()
            for key, weights in self.weights.items()
        }
