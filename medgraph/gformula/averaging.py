"""The outcome's mean in each world, over chosen rows at chosen draws, and how closely that must be computed."""

from collections.abc import Callable, Mapping
from copy import copy

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.seeds import generator
from medgraph.gformula.estimands import Plan, on_scale
from medgraph.gformula.evaluation import Draws, Evaluator
from medgraph.gformula.population import Population

RESOLUTIONS = (1, 3, 5, 8, 12, 20, 32, 50, 80)  # of the sum over a lone mediator
QUADRATURE_ERROR = 0.01  # in posterior standard deviations
PILOT_DRAWS = 192
BLOCK = 65_536  # values evaluated at once, to stay within the processor's cache

# The draws of each imputed data set, by its number.
Groups = Mapping[int, Ints]


class Averager:
    def __init__(self, evaluator: Evaluator, plan: Plan, draws: Draws, population: Population, seed: int) -> None:
        self.evaluator, self.plan, self.population, self.seed = evaluator, plan, population, seed
        self.n_draws = draws.parameters[0].coefficients.shape[1]
        self.draws = draws.with_mean()  # so draw number `n_draws` is the posterior mean
        self.measures = evaluator.measures
        self.pilot = np.linspace(0, self.n_draws - 1, min(PILOT_DRAWS, self.n_draws)).astype(int)
        self.resolution: int = self.uncorrected()._choose_resolution()

    def uncorrected(self) -> Averager:
        """Without the correction for measurement error. Nodes and rows are chosen on this, so the total stays put."""
        plain = copy(self)
        plain.draws = self.draws._replace(corrections={})
        return plain

    def average(self, teams: Ints, rows: Ints, resolution: int, rng: np.random.Generator) -> Floats:
        """Worlds x measures x the shape of `teams`, over these covariate patterns.

        Each row of `teams` holds draws that share their random numbers.
        """
        evaluator, draws = self.evaluator, self.draws.take(teams.ravel())
        uniforms = evaluator.uniforms(len(teams), len(rows), rng)
        # Every visit's and every model's values are held at once.
        size = BLOCK // min(max(len(set(evaluator.visits)), len(evaluator.models) // 3), 4)
        n_blocks = min(len(rows), -(-teams.size * len(rows) * resolution // size))
        sums = [
            evaluator.means(draws, self.population.rows.take(part), resolution, points, np.ones(len(part)))
            for part, points in zip(np.array_split(rows, n_blocks), np.array_split(uniforms, n_blocks, 2), strict=True)
        ]
        return np.sum(sums, axis=0).reshape(*sums[0].shape[:2], *teams.shape) / len(rows)

    def effects(self, means: Floats) -> Floats:
        """Effects x draws: those that an error is judged on, on every scale."""
        weights, by_measure = self.plan.main_weights, zip(self.measures, means.swapaxes(0, 1), strict=True)
        return np.vstack([on_scale(weights, own, scale) for measure, own in by_measure for scale in measure.scales])

    def _choose_resolution(self) -> int:
        """The coarsest that agrees with the finest, on a few rows and draws."""
        mediator = self.evaluator.models[0].family
        if self.evaluator.is_simulated or len(self.evaluator.models) == 1 or mediator.variable.levels:
            return 1
        rng = generator(self.seed)
        rows = self.population.line(0).systematic_sample(min(16, len(self.population)), 0.5)

        def effects(resolution: int) -> Floats:
            return self.effects(self.average(self.pilot[None, ::8], rows, resolution, rng)[:, :, 0])

        finest = effects(RESOLUTIONS[-1])
        for resolution in RESOLUTIONS[:-1]:
            error = np.sqrt(relative_variance(effects(resolution) - finest, finest))
            if error < QUADRATURE_ERROR:
                return resolution
        if error > 25 * QUADRATURE_ERROR:
            raise MedgraphError(
                f"The outcome changes too sharply with '{mediator.variable.name}' to be averaged over it accurately. "
                "If that is a count with large values, declare it continuous."
            )
        return RESOLUTIONS[-1]


def by_draw(groups: Groups, values: Callable[[int, Ints], Floats]) -> Floats:
    """Each data set's values, along a last axis in the order of the draws."""
    order = np.argsort(np.concatenate(list(groups.values())))
    return np.concatenate([values(*group) for group in groups.items()], axis=-1)[..., order]


def relative_variance(errors: Floats, effects: Floats) -> float:
    """The worst mean squared error among the effects, over that effect's variance across draws."""
    variance = effects.var(axis=1)
    return float(np.max(np.square(errors).mean(axis=1) / np.maximum(variance, 1e-20 * variance.max() + 1e-300)))
