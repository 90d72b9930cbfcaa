"""An analysis refitted with a hidden binary confounder U (Yimer et al., equations 9 to 11).

U's parameters, called the bias, are its log odds in controls, their change with treatment, and its coefficient in each
mediator's model and in the outcome's. The models of measured confounders are left as they are.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.estimate import Estimate, Key
from medgraph.posterior.laplace import Approximation, curvature_at, nearby_mode, normal_with
from medgraph.posterior.sampling import FEWEST_THREADED_ROWS, dataset_of_draws, sample_posterior
from medgraph.posterior.sandwich import joint_normal
from medgraph.posterior.stan_program import Problem, confounder_dose
from medgraph.posterior.stan_runners import Density
from medgraph.sensitivity.mixture_curvature import MixtureCurvature
from medgraph.sensitivity.refit_checks import ModeCheck, RefitDensity, curvature_holds, wide_axes

REFITS = 1024
# The curvature changes slowly with the bias, so the other refits take it from the nearest of these.
CURVED_REFITS = 64
MANY_PARAMETERS = 60  # beyond this, matrix products give a curvature sooner than gradients do
LARGE = 8_000  # rows x models, beyond which a quarter of the refits are made
# In posterior SDs, over all the parameters together.
TOLERANCE = 0.05
LAST_STEP = 0.5
# Of the data's means, in SDs. Beyond this, U is mostly asked to explain more variance than the data hold. A tighter
# limit would leave out strong but possible confounders, and so narrow the intervals.
POOLED_MISS = 0.25
LONE_MISS = 0.1  # a tipping point rests on one refit, whose error nothing averages out
MOST_FAILED = 0.9  # of the refits; beyond this, those that are left no longer stand for the prior


class Refit(NamedTuple):
    """In units where the plain posterior is a standard normal."""

    normal: Approximation
    wide_axes: Floats


class Refitted(NamedTuple):
    draws: dict[Key, Floats] | None  # None if nearly every refit failed
    failed: float  # the share of refits left out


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
        identity = np.eye(self.free.shape[1])
        self._standard = Refit(Approximation(np.zeros(len(identity)), identity), identity[:0])
        self._curvatures: dict[int, MixtureCurvature] = {}
        self._size = estimate.study.n_rows * len(self.models)

    @contextmanager
    def _given(self, bias: Floats, dataset: int) -> Iterator[RefitDensity]:
        try:
            density = self._idle[dataset].pop()
        except IndexError:
            unit_prior = np.zeros(self.n_bias), np.ones(self.n_bias)
            density = Density(Problem(self.models, self.priors, self.estimate.datasets[dataset], unit_prior).data())
        yield RefitDensity(density, self.plain[dataset], bias)
        self._idle[dataset].append(density)

    def _own_normal(self, density: RefitDensity, dataset: int, mode: Floats) -> tuple[Approximation, bool]:
        """Also whether the mode is a peak."""
        at_mode = self._standard.normal._replace(mode=mode)
        if len(mode) <= MANY_PARAMETERS:
            return curvature_at(density, at_mode)
        if dataset not in self._curvatures:
            self._curvatures[dataset] = MixtureCurvature(self.models, self.priors, self.estimate.datasets[dataset])
        return normal_with(self._curvatures[dataset](density, mode), at_mode)

    def _refit(
        self, density: RefitDensity, dataset: int, guesses: Sequence[Refit], check: ModeCheck, may_borrow: bool
    ) -> Refit | None:
        """From each guess in turn, with its curvature if that may be borrowed and holds here. None if all fail."""
        for guess in guesses:
            mode = nearby_mode(density, guess.normal, LAST_STEP if may_borrow else TOLERANCE)
            borrowed = guess.normal._replace(mode=mode)
            if not check.passes(density, borrowed):
                continue
            if may_borrow and curvature_holds(density, mode, guess.wide_axes):
                return guess._replace(normal=borrowed)
            normal, is_peak = self._own_normal(density, dataset, mode)
            if is_peak and curvature_holds(density, mode, axes := wide_axes(normal.root)):
                return Refit(normal, axes)
        return None

    def _refits(self, biases: Floats) -> list[Refit | None]:
        """Each starts from the nearest sound refit of an earlier wave, so the refits of one wave can run side by side.

        If it fails where its nearest neighbour did not, the start may be to blame, so the plain fit is tried too.
        """
        # Naming U's states the other way round changes every sign and nothing else.
        shapes = (biases[:, :, None] * biases[:, None, :]).reshape(len(biases), -1)
        found: list[Refit | None] = []
        check = ModeCheck(self.estimate.study, POOLED_MISS)

        def refit(number: int) -> Refit | None:
            earlier = [self._standard, *found[:CURVED_REFITS]]
            distances = np.square(shapes[: len(earlier) - 1] - shapes[number]).sum(axis=1)
            order = np.append(np.square(shapes[number]).sum(), distances).argsort()
            guess = next(filter(None, (earlier[place] for place in order)))
            is_retried = guess is not self._standard and (guess is earlier[order[0]] or number < CURVED_REFITS)
            dataset = number % len(self.plain)
            with self._given(biases[number], dataset) as density:
                guesses = [guess, self._standard] if is_retried else [guess]
                return self._refit(density, dataset, guesses, check, may_borrow=number >= CURVED_REFITS)

        n_jobs = self.estimate.options.n_jobs if self._size >= FEWEST_THREADED_ROWS else 1
        for end in (4, 12, 32, CURVED_REFITS, len(biases)):
            found += in_threads(refit, range(len(found), min(end, len(biases))), n_jobs)
        return found

    def without_feedback(self, center: Floats, scale: Floats, uniform: bool, seed: int) -> Refitted:
        """Draw the bias from its prior and refit. Each plain draw is carried to the same place in a refit's posterior.

        So every delta shares its random numbers, the plain fit's skew and cluster correction carry over, and the
        result tends to the plain fit as the bias tends to zero.
        """
        n_datasets = len(self.plain)
        n_refits = REFITS // (4 if self._size > LARGE else 1)
        n_refits = min(n_refits, len(self.free)) if scale.any() else n_datasets
        shares = spread_points(self.n_bias, n_refits, generator(seed, "bias")).T
        biases = _from_prior(special.ndtri(shares), center, scale, uniform)
        refits = self._refits(biases)
        is_sound = np.array([refit is not None for refit in refits])
        failed = float(np.mean(~is_sound))
        if failed > MOST_FAILED:
            return Refitted(None, failed)
        owner = dataset_of_draws(len(self.free), n_datasets)
        whitened, moved = np.empty_like(self.free), np.empty_like(self.free)
        for dataset, (mode, root) in enumerate(self.plain):
            whitened[owner == dataset] = (self.free[owner == dataset] - mode) @ np.linalg.inv(root).T
        chosen = refit_of_draws(owner, is_sound)
        for number, refit in enumerate(refits):
            if refit:
                (shift, spread), (mode, root) = refit.normal, self.plain[number % n_datasets]
                rows = chosen == number
                moved[rows] = mode + (shift + whitened[rows] @ spread.T) @ root.T
        return Refitted(self.estimate.standardise(*self.with_bias(moved, biases[chosen]))[0], failed)

    def with_feedback(self, center: Floats, scale: Floats, uniform: bool, seed: int) -> Refitted:
        """The paper's joint posterior, in which the data update the bias too."""
        estimate = self.estimate
        posterior = sample_posterior(
            "the hidden confounder",
            [Problem(self.models, self.priors, dataset, (center, scale), uniform) for dataset in estimate.datasets],
            np.append(self.plain[0].mode, np.full(self.n_bias, 0.1)),
            replace(estimate.options, draws=len(self.free)),
            generator(seed, "feedback"),
        )
        free, raw = np.split(posterior.free, [-self.n_bias], axis=1)
        return Refitted(estimate.standardise(*self.with_bias(free, _from_prior(raw, center, scale, uniform)))[0], 0.0)

    def along(self, direction: Floats, strengths: Floats) -> Iterator[tuple[list[Floats], Floats]]:
        """The mode as the bias grows in one direction, on the first data set. It stops at the first that fails."""
        plain, (mode, root) = self._standard.normal, self.plain[0]
        guess, check = plain, ModeCheck(self.estimate.study, LONE_MISS)
        for strength in strengths:
            with self._given(strength * direction, 0) as density:
                fits = (start._replace(mode=nearby_mode(density, start, TOLERANCE / 10)) for start in (guess, plain))
                found = next((fit for fit in fits if check.passes(density, fit)), None)
            if found is None:
                return
            guess = found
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


def refit_of_draws(owner: Ints, is_sound: NDArray[np.bool_]) -> Ints:
    """The refits take the data sets in turn, and share each one's draws equally.

    A failed refit's draws are spread over the sound refits of its data set, or over all of them if that has none.
    """
    n_datasets, chosen = owner.max() + 1, np.empty_like(owner)
    for dataset in range(n_datasets):
        rows, own = np.flatnonzero(owner == dataset), np.arange(dataset, len(is_sound), n_datasets)
        chosen[rows] = np.repeat(own, [len(block) for block in np.array_split(rows, len(own))])
        orphans = rows[~is_sound[chosen[rows]]]
        heirs = own[is_sound[own]] if is_sound[own].any() else np.flatnonzero(is_sound)
        chosen[orphans] = np.resize(heirs, len(orphans))
    return chosen


def _from_prior(normals: Floats, center: Floats, scale: Floats, uniform: bool) -> Floats:
    return center + scale * (2 * special.ndtr(normals) - 1 if uniform else normals)
