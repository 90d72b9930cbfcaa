"""Posterior draws that have passed their diagnostics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.options import EffectOptions
from medgraph.core.threads import core_count, in_threads
from medgraph.posterior.laplace import Approximation, LogDensity, approximate, pareto_smooth
from medgraph.posterior.proposal import fit_proposal
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density, Tuning, convergence, run_nuts

CHAINS = 4
MOST_R_HAT = 1.01
LEAST_ESS = 400
FEWEST_JUDGED = 2000  # draws
MOST_PARETO_K = 0.5
LEAST_EFFICIENCY = 0.6  # of the importance weights
FEWEST_LAPLACE_ROWS = 120  # below this NUTS is quick too, and safer where the data say little
FEWEST_THREADED_ROWS = 2_000  # with fewer, an evaluation spends much of its time in the interpreter
ROWS_A_PART = 6_000
# The mode's curvature is the metric, so a short warm-up has only the step size to find.
USUAL = Tuning(warmup=100, acceptance=0.85, thin=1)
FOR_A_MIXTURE = Tuning(warmup=500, acceptance=0.85, thin=2)  # its mode describes it poorly
SAFER = Tuning(warmup=1000, acceptance=0.98, thin=5)


@dataclass(frozen=True)
class Diagnostics:
    """Chains have an R-hat and divergences. An importance sample has a Pareto k, and `ess` is its effective size."""

    method: str
    r_hat: float | None
    ess: float
    divergences: int | None
    pareto_k: float | None = None


@dataclass(frozen=True, eq=False)
class Posterior:
    free: Floats  # draws x parameters: chain after chain, and within each, data set after data set
    normals: Sequence[Approximation]  # one for each data set
    diagnostics: Diagnostics

    def normal_of(self, dataset: int) -> Approximation:
        """A model that no imputed value enters has one for all the data sets."""
        return self.normals[dataset % len(self.normals)]


def dataset_of_draws(n_draws: int, n_datasets: int) -> Ints:
    return np.tile(np.repeat(np.arange(n_datasets), n_draws // CHAINS // n_datasets), CHAINS)


def sample_posterior(
    name: str, problems: Sequence[Problem], start: Floats, options: EffectOptions, rng: np.random.Generator
) -> Posterior:
    """Equal shares of the draws from each data set. Each method is tried only if the one before fails its checks."""
    density = Density(problems[0].data())
    normals, proposals, log_weights = _proposals(problems, density, start, options, rng)
    if proposals and (posterior := _by_importance(normals, proposals, log_weights, rng)):
        return posterior
    each = options.draws // CHAINS // len(problems)
    for tuning, method in (
        (FOR_A_MIXTURE if density.data["hidden"] else USUAL, "NUTS"),
        (SAFER, "NUTS, rerun with safer settings"),
    ):
        # Imputations share out the long warm-up, and R-hat needs more draws than an interval does.
        warmup = max(USUAL.warmup, round(tuning.warmup / math.sqrt(len(problems))))
        tuning = tuning._replace(warmup=warmup, thin=max(tuning.thin, math.ceil(FEWEST_JUDGED / options.draws)))
        densities = [density] if len(problems) == 1 else (Density(problem.data()) for problem in problems)
        runs = [
            _nuts(own, normal, each * tuning.thin, tuning, options, rng)
            for own, normal in zip(densities, normals, strict=True)
        ]
        # Imputations differ by design, so mixing is judged around each one's mode. U's own sign is not identified.
        centred = np.concatenate(
            [draws - normal.mode for (draws, _), normal in zip(runs, normals, strict=True)], axis=1
        )
        r_hat, ess = convergence(centred[..., : density.data["P"]], options.n_jobs)
        divergences = sum(number for _, number in runs)
        if r_hat <= MOST_R_HAT and ess >= LEAST_ESS and divergences == 0:
            free = np.concatenate([draws[:, :: tuning.thin] for draws, _ in runs], axis=1).reshape(-1, len(start))
            return Posterior(free, normals, Diagnostics(method, r_hat, min(ess, len(free)), divergences))
    raise MedgraphError(
        f"The model of {name} failed its diagnostics twice (R-hat {r_hat:.3f}, effective size {ess:.0f}, "
        f"{divergences} divergences), so no estimate is given. Look for a predictor that fixes it almost exactly "
        "or for very rare levels; fewer baseline variables, merged levels or firmer priors usually help."
    )


def _by_importance(
    normals: Sequence[Approximation], proposals: list[Floats], log_weights: list[Floats], rng: np.random.Generator
) -> Posterior | None:
    """The proposals resampled by their Pareto-smoothed weights, unless those vary too much."""
    if not np.isfinite(np.max(log_weights)):
        return None
    weights, pareto_k = pareto_smooth(np.concatenate(log_weights))
    ess = float(weights.sum() ** 2 / np.square(weights).sum())
    if not (pareto_k < MOST_PARETO_K and ess > LEAST_EFFICIENCY * len(weights)):
        return None
    shares = [
        points[_resample(own, rng)].reshape(CHAINS, -1, points.shape[1])
        for points, own in zip(proposals, np.split(weights, len(proposals)), strict=True)
    ]
    free = np.concatenate(shares, axis=1).reshape(len(weights), -1)
    return Posterior(free, normals, Diagnostics("Laplace with PSIS", None, ess, None, pareto_k))


def _proposals(
    problems: Sequence[Problem], first: Density, start: Floats, options: EffectOptions, rng: np.random.Generator
) -> tuple[list[Approximation], list[Floats], list[Floats]]:
    """Each data set's Laplace approximation and, where that may serve, draws from it and their log weights."""
    data = first.data
    use_laplace = options.laplace and options.sampler == "stanli" and not data["hidden"]
    use_laplace &= problems[0].distinct.n_rows >= FEWEST_LAPLACE_ROWS
    guess = approximate(first, Approximation(start, np.eye(len(start)) / np.sqrt(data["weight"].sum())))
    noises = rng.standard_normal((len(problems), use_laplace * options.draws // len(problems), len(start)))
    proposal = fit_proposal(first, guess, rng) if use_laplace else None
    n_jobs = options.n_jobs if data["N"] >= FEWEST_THREADED_ROWS else 1
    inner_jobs = n_jobs if len(problems) == 1 else 1
    # Many rows are taken a part at a time, which the processor's cache can hold. An even number suits two cores.
    n_parts = 2 * math.ceil(data["N"] / ROWS_A_PART / 2) if proposal and data["N"] > ROWS_A_PART else 1

    def propose(number: int) -> tuple[Approximation, Floats, Floats]:
        if n_parts > 1:
            parts = [Density(part.data()) for part in problems[number].parts(n_parts)]
        else:
            parts = [Density(problems[number].data()) if number else first]
        normal = approximate(_mean_of(parts), guess) if number else guess
        if proposal is None:
            return normal, noises[number], np.zeros(0)
        points, log_density = proposal.draw(normal, noises[number])
        values = np.mean(in_threads(lambda part: part.values(points), parts, inner_jobs), axis=0)
        return normal, points, values - log_density

    normals, points, ratios = zip(*in_threads(propose, range(len(problems)), n_jobs), strict=True)
    if proposal is None or not all(np.isfinite(np.median(values)) for values in ratios):
        return list(normals), [], []
    return list(normals), list(points), [values - np.median(values) for values in ratios]


def _mean_of(parts: Sequence[Density]) -> LogDensity:
    if len(parts) == 1:
        return parts[0]

    def density(point: Floats) -> tuple[float, Floats]:
        values, gradients = zip(*(part(point) for part in parts), strict=True)
        return sum(values) / len(parts), np.mean(gradients, axis=0)

    return density


def _resample(weights: Floats, rng: np.random.Generator) -> Ints:
    """Systematic resampling. Copies stay side by side, so that Monte Carlo errors from batches count them as one."""
    reached = np.cumsum(weights)
    return np.searchsorted(reached, (np.arange(len(weights)) + rng.random()) * reached[-1] / len(weights))


def _nuts(
    density: Density,
    normal: Approximation,
    draws: int,
    tuning: Tuning,
    options: EffectOptions,
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    offsets = 1.5 * rng.standard_normal((CHAINS, len(normal.mode))) @ normal.root.T
    starts = np.array([normal.mode + offset * np.isfinite(density(normal.mode + offset)[0]) for offset in offsets])
    covariance = normal.root @ normal.root.T
    seed, cores = int(rng.integers(2**31)), min(CHAINS, core_count(options.n_jobs))
    return run_nuts(options.sampler, density, starts, (covariance + covariance.T) / 2, draws, tuning, seed, cores)
