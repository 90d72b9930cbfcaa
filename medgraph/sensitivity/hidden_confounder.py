"""An analysis refitted with a hidden binary confounder U (Yimer et al., equations 9 to 11).

U's parameters, called the bias, are its log odds in controls, their change with treatment, and its coefficient in each
mediator's model and in the outcome's. The models of measured confounders are left as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.core.quasi_random import spread_points
from medgraph.core.seeds import generator
from medgraph.core.threads import in_threads
from medgraph.gformula.estimate import Estimate, Key
from medgraph.posterior.laplace import Approximation, nearby_mode
from medgraph.posterior.sampling import FEWEST_THREADED_ROWS, dataset_of_draws, sample_posterior
from medgraph.posterior.stan_program import Problem, confounder_dose
from medgraph.sensitivity.mixture import Mixture
from medgraph.sensitivity.refit_checks import NEAR, ModeCheck, Refit, curvature_holds
from medgraph.sensitivity.refit_density import RefitDensity
from medgraph.sensitivity.refit_search import predicted_modes

REFITS = 1024
# The curvature changes slowly with the bias, so the other refits take it from the nearest of these.
CURVED_REFITS = 64
WAVES = (4, 12, 32, CURVED_REFITS, 128, 192, 320, 512)  # where they end; the last takes all the rest
LARGE = 8_000  # rows x models, beyond which a quarter of the refits are made
# In posterior SDs, over all the parameters together.
TOLERANCE = 0.05
LAST_STEP = 0.5
SAMPLED_STEP = 2.0  # a sample of the rows errs by about a tenth of the step that it takes
MOST_SAMPLED_STEPS = 4
# Of the data's means, in SDs. Beyond this, U is mostly asked to explain more variance than the data hold. A tighter
# limit would leave out strong but possible confounders, and so narrow the intervals.
POOLED_MISS = 0.25
LONE_MISS = 0.1  # a tipping point rests on one refit, whose error nothing averages out
MOST_FAILED = 0.9  # of the refits; beyond this, those that are left no longer stand for the prior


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
        self.mixtures = [
            Mixture(self.models, self.priors, [posterior.normal_of(number) for posterior in self.posteriors], dataset)
            for number, dataset in enumerate(estimate.datasets)
        ]
        self.plain = [mixture.plain for mixture in self.mixtures]
        self.free = np.hstack([posterior.free for posterior in self.posteriors])
        identity = np.eye(self.free.shape[1])
        self._standard = Refit(Approximation(np.zeros(len(identity)), identity), None)
        self._size = estimate.study.n_rows * len(self.models)
        self.n_jobs = estimate.options.n_jobs if self._size >= FEWEST_THREADED_ROWS else 1

    @cached_property
    def _whitened(self) -> Floats:
        """The plain draws, in units where their data set's posterior is a standard normal."""
        owner, whitened = dataset_of_draws(len(self.free), len(self.plain)), np.empty_like(self.free)
        for dataset, (mode, root) in enumerate(self.plain):
            whitened[owner == dataset] = (self.free[owner == dataset] - mode) @ np.linalg.inv(root).T
        return whitened

    def _refit(
        self, density: RefitDensity, mixture: Mixture, guesses: Sequence[Refit], check: ModeCheck, may_borrow: bool
    ) -> Refit | None:
        """From each guess in turn, with its curvature if that may be borrowed and holds here. None if all fail."""
        tolerance, rejected = LAST_STEP if may_borrow else TOLERANCE, None
        for guess in guesses:
            mode = _mode_by_sample(density, mixture, guess.normal, tolerance, check) if mixture.is_large else None
            mode = _checked_mode(density, guess.normal, tolerance, check) if mode is None else mode
            if mode is None:
                continue
            if may_borrow and curvature_holds(density, mode, guess.wide_axis):
                return Refit(Approximation(mode, guess.normal.root), guess.wide_axis)
            if rejected is not None and np.linalg.norm(mode - rejected) < NEAR:
                break  # the same mode again
            own = mixture.refit_at(density, mode)
            if own and curvature_holds(density, mode, own.wide_axis):
                return own
            rejected = mode
        return None

    def _refits(self, biases: Floats) -> list[Refit | None]:
        """Each wave starts from what the earlier ones found, so the refits of one wave can run side by side."""
        found: list[Refit | None] = []
        for end in (*(end for end in WAVES if end < len(biases)), len(biases)):
            found += self._wave(biases[:end], found)
        return found

    def _wave(self, biases: Floats, found: Sequence[Refit | None]) -> list[Refit | None]:
        """The refits at the biases after those `found`. They take the data sets in turn."""
        check, guesses = ModeCheck(self.estimate.study, POOLED_MISS), list(self._guesses(biases, found))

        def refit(number: int) -> Refit | None:
            mixture, may_borrow = self.mixtures[number % len(self.mixtures)], number >= CURVED_REFITS
            # A search may step to where the gradient overflows, and the checks then reject what it finds.
            with mixture.given(biases[number]) as density, np.errstate(invalid="ignore", over="ignore"):
                return self._refit(density, mixture, guesses[number - len(found)], check, may_borrow)

        return in_threads(refit, range(len(found), len(biases)), self.n_jobs)

    def _guesses(self, biases: Floats, found: Sequence[Refit | None]) -> Iterator[list[Refit]]:
        """For each bias after those `found`, its predicted mode with the curvature of the nearest sound refit.

        If it fails where its nearest neighbour did not, the start may be to blame, so the plain fit is tried too.
        """
        wave, modes = biases[len(found) :], {number: refit.normal.mode for number, refit in enumerate(found) if refit}
        if not modes:
            yield from [[self._standard]] * len(wave)
            return
        starts = predicted_modes(biases[list(modes)], np.array(list(modes.values())), wave)
        lenders = [self._standard, *found[:CURVED_REFITS]]
        theirs = np.vstack([np.zeros(self.n_bias), biases[: len(lenders) - 1]])
        # Between the matrices b b', since naming U's states the other way round changes every sign and nothing else.
        distances = np.vecdot(theirs, theirs) ** 2 - 2 * (wave @ theirs.T) ** 2
        for start, order in zip(starts, distances.argsort(axis=1), strict=True):
            lender = next(filter(None, (lenders[place] for place in order)))
            guess = Refit(Approximation(start, lender.normal.root), lender.wide_axis)
            is_retried = lenders[order[0]] or len(found) < CURVED_REFITS
            yield [guess, self._standard] if is_retried else [guess]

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
        chosen = refit_of_draws(dataset_of_draws(len(self.free), n_datasets), is_sound)
        moved = np.empty_like(self.free)
        rows_by_refit = np.split(np.argsort(chosen), np.cumsum(np.bincount(chosen, minlength=n_refits))[:-1])
        for refit, rows in zip(refits, rows_by_refit, strict=True):
            if refit:
                moved[rows] = refit.normal.mode + self._whitened[rows] @ refit.normal.root.T
        for dataset, (mode, root) in enumerate(self.plain):
            rows = chosen % n_datasets == dataset
            moved[rows] = mode + moved[rows] @ root.T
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
            with self.mixtures[0].given(strength * direction) as density:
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


def _checked_mode(density: RefitDensity, guess: Approximation, tolerance: float, check: ModeCheck) -> Floats | None:
    mode = nearby_mode(density, guess, tolerance, lambda: check.is_hopeless(density))
    return mode if check.passes(density, Approximation(mode, guess.root)) else None


def _mode_by_sample(
    density: RefitDensity, mixture: Mixture, guess: Approximation, tolerance: float, check: ModeCheck
) -> Floats | None:
    """Each step takes one gradient on all the rows, and searches on a sample. None leaves the search to them all."""
    for _ in range(MOST_SAMPLED_STEPS):
        with mixture.sampled_near(density, guess.mode) as sampled:
            mode = _checked_mode(sampled, guess, tolerance, check)
        if mode is None or np.linalg.norm(mode - guess.mode) < SAMPLED_STEP:
            return mode
        guess = Approximation(mode, guess.root)
    return None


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
