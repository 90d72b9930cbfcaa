"""An analysis refitted with a hidden binary confounder U (Yimer et al., equations 9 to 11).

U's parameters, called the bias, are its log odds in controls, their change with treatment, and its coefficient in each
mediator's model and in the outcome's. The models of measured confounders are left as they are.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.estimate import Estimate, Key
from medgraph.posterior.laplace import Approximation, LogDensity, curvature_at, nearby_mode
from medgraph.posterior.sampling import FEWEST_THREADED_ROWS, dataset_of_draws, sample_posterior
from medgraph.posterior.sandwich import joint_normal
from medgraph.posterior.stan_program import Problem, confounder_dose
from medgraph.posterior.stan_runners import Density

REFITS = 1024
# The curvature changes slowly with the bias, so the other refits take it from the nearest of these.
CURVED_REFITS = 64
LARGE = 8_000  # rows x models, beyond which a quarter of the refits are made
# In posterior SDs, over all the parameters together.
TOLERANCE = 0.05
LAST_STEP = 0.5


class Confounded:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self.places = [place for place, model in enumerate(estimate.models) if model.role != "confounder"]
        self.models = [estimate.models[place] for place in self.places]
        self.priors = [estimate.priors[place] for place in self.places]
        self.posteriors = [estimate.posteriors[place] for place in self.places]
        self.n_bias = len(self.models) + 2
        self.plain = [
            joint_normal([posterior.normal_of(number) for posterior in self.posteriors])
            for number in range(len(estimate.datasets))
        ]
        self.free = np.hstack([posterior.free for posterior in self.posteriors])
        self._idle: list[list[Density]] = [[] for _ in self.plain]  # by data set; a thread takes one for itself
        self._standard = Approximation(np.zeros(self.free.shape[1]), np.eye(self.free.shape[1]))
        self._size = estimate.study.n_rows * len(self.models)

    @contextmanager
    def _given(self, bias: Floats, dataset: int) -> Iterator[LogDensity]:
        """The log density at a fixed bias, in units where the plain posterior is a standard normal."""
        try:
            density = self._idle[dataset].pop()
        except IndexError:
            unit_prior = np.zeros(self.n_bias), np.ones(self.n_bias)
            density = Density(Problem(self.models, self.priors, self.estimate.datasets[dataset], unit_prior).data())
        mode, root = self.plain[dataset]
        whole = np.concatenate([mode, bias])

        def whitened(point: Floats) -> tuple[float, Floats]:
            np.add(mode, root.dot(point), out=whole[: len(mode)])
            value, gradient = density(whole)
            return value, gradient[: len(mode)].dot(root)

        yield whitened
        self._idle[dataset].append(density)

    def _refits(self, biases: Floats) -> list[Approximation]:
        """Each starts from the nearest refit of an earlier wave, so the refits of one wave can run side by side."""
        # Naming U's states the other way round changes every sign and nothing else.
        shapes = (biases[:, :, None] * biases[:, None, :]).reshape(len(biases), -1)
        found: list[Approximation] = []

        def refit(number: int) -> Approximation:
            curved = min(len(found), CURVED_REFITS)
            distances = np.square(shapes[:curved] - shapes[number]).sum(axis=1)
            is_near = curved and distances.min() < np.square(shapes[number]).sum()
            guess = found[int(distances.argmin())] if is_near else self._standard
            with self._given(biases[number], number % len(self.plain)) as density:
                if number < CURVED_REFITS:
                    return curvature_at(density, self._standard._replace(mode=nearby_mode(density, guess, TOLERANCE)))
                return guess._replace(mode=nearby_mode(density, guess, LAST_STEP))

        n_jobs = self.estimate.options.n_jobs if self._size >= FEWEST_THREADED_ROWS else 1
        for end in (4, 12, 32, CURVED_REFITS, len(biases)):
            found += in_threads(refit, range(len(found), min(end, len(biases))), n_jobs)
        return found

    def without_feedback(self, center: Floats, scale: Floats, uniform: bool, seed: int) -> dict[Key, Floats]:
        """Draw the bias from its prior and refit. Each plain draw is carried to the same place in a refit's posterior.

        So every delta shares its random numbers, the plain fit's skew and cluster correction carry over, and the
        result tends to the plain fit as the bias tends to zero.
        """
        n_datasets = len(self.plain)
        n_refits = REFITS // (4 if self._size > LARGE else 1)
        n_refits = min(n_refits, len(self.free)) if scale.any() else n_datasets
        shares = spread_points(self.n_bias, n_refits, generator(seed, "bias")).T
        biases = _from_prior(special.ndtri(shares), center, scale, uniform)
        owner = dataset_of_draws(len(self.free), n_datasets)
        blocks = [
            np.array_split(np.flatnonzero(owner == number), len(range(number, n_refits, n_datasets)))
            for number in range(n_datasets)
        ]
        moved, bias_of_draw = np.empty_like(self.free), np.empty((len(self.free), self.n_bias))
        whiteners = [np.linalg.inv(root) for _, root in self.plain]
        for refit, (bias, (shift, spread)) in enumerate(zip(biases, self._refits(biases), strict=True)):
            dataset = refit % n_datasets
            rows, (mode, root) = blocks[dataset][refit // n_datasets], self.plain[dataset]
            moved[rows] = mode + (shift + (self.free[rows] - mode) @ whiteners[dataset].T @ spread.T) @ root.T
            bias_of_draw[rows] = bias
        return self.estimate.standardise(*self.with_bias(moved, bias_of_draw))[0]

    def with_feedback(self, center: Floats, scale: Floats, uniform: bool, seed: int) -> dict[Key, Floats]:
        """The paper's joint posterior, in which the data update the bias too."""
        estimate = self.estimate
        if estimate.study.cluster is not None:
            raise MedgraphError("feedback=True treats rows as independent, so it cannot be used with id. Leave it out.")
        posterior = sample_posterior(
            "the hidden confounder",
            [Problem(self.models, self.priors, dataset, (center, scale), uniform) for dataset in estimate.datasets],
            np.append(self.plain[0].mode, np.full(self.n_bias, 0.1)),
            replace(estimate.options, draws=len(self.free)),
            generator(seed, "feedback"),
        )
        free, raw = np.split(posterior.free, [-self.n_bias], axis=1)
        return estimate.standardise(*self.with_bias(free, _from_prior(raw, center, scale, uniform)))[0]

    def along(self, direction: Floats, strengths: Floats) -> Iterator[tuple[list[Floats], Floats]]:
        """The mode as the bias grows in one direction, on the first data set."""
        guess, (mode, root) = self._standard, self.plain[0]
        for strength in strengths:
            with self._given(strength * direction, 0) as density:
                guess = guess._replace(mode=nearby_mode(density, guess, TOLERANCE / 10))
            yield self.with_bias((mode + root @ guess.mode)[None], strength * direction[None])

    def with_bias(self, free: Floats, bias: Floats) -> tuple[list[Floats], Floats]:
        """The arguments of `Estimate.standardise`. U's prevalence is that of the whole sample, in both arms."""
        study = self.estimate.study
        doses, kind = np.unique(confounder_dose(study), return_inverse=True)
        shares = np.bincount(kind, study.weights) / study.weights.sum()
        pairs, pair_of_draw = np.unique(bias[:, :2], axis=0, return_inverse=True)
        prevalence = np.array([shares @ special.expit(intercept + slope * doses) for intercept, slope in pairs])[
            pair_of_draw
        ]
        frees = [
            posterior.free if len(free) > 1 else posterior.normal_of(0).mode[None]
            for posterior in self.estimate.posteriors
        ]
        strengths = np.zeros((len(frees), len(bias)))
        parts = np.split(free, np.cumsum([model.n_parameters for model in self.models])[:-1], axis=1)
        for place, part, strength in zip(self.places, parts, bias.T[2:], strict=True):
            frees[place], strengths[place] = part, strength
        return frees, np.vstack([prevalence, bias.T[:2], strengths])


def _from_prior(normals: Floats, center: Floats, scale: Floats, uniform: bool) -> Floats:
    return center + scale * (2 * special.ndtr(normals) - 1 if uniform else normals)
