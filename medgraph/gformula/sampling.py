"""Posterior draws that have passed their diagnostics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from medgraph.arrays import Floats, Ints
from medgraph.errors import MedgraphError
from medgraph.gformula.laplace import Normal, approximate, pareto_smooth, skew_offset
from medgraph.gformula.program import StanData
from medgraph.gformula.runners import Density, Tuning, convergence, run_nuts
from medgraph.running import core_count, in_threads

CHAINS = 4
MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_PARETO_K = 0.5
LEAST_EFFICIENCY = 0.6  # of the importance weights
FEWEST_LAPLACE_ROWS = 300  # below this NUTS is as quick, and the posterior is often skewed
FEWEST_THREADED_ROWS = 10_000
# The mode's curvature is the metric, so a short warm-up has only the step size to find.
USUAL = Tuning(warmup=100, acceptance=0.85, thin=1)
ADAPTIVE = Tuning(warmup=500, acceptance=0.85, thin=2)  # for a mixture, which its mode describes poorly
SAFER = Tuning(warmup=1000, acceptance=0.98, thin=5)


@dataclass(frozen=True)
class Sampling:
    draws: int = 4000
    sampler: str = "stanli"
    laplace: bool = True
    n_jobs: int = -1


@dataclass(frozen=True)
class Diagnostics:
    method: str
    r_hat: float
    ess: float
    divergences: int
    pareto_k: float | None = None

    @property
    def passed(self) -> bool:
        return self.r_hat <= MOST_R_HAT and self.ess >= LEAST_ESS and self.divergences == 0


@dataclass(frozen=True, eq=False)
class Posterior:
    free: Floats  # draws x parameters: chain after chain, and within each, data set after data set
    normals: Sequence[Normal]  # one for each data set
    diagnostics: Diagnostics

    def normal_of(self, dataset: int) -> Normal:
        """A model that no imputed value enters has one for all the data sets."""
        return self.normals[dataset % len(self.normals)]


def dataset_of_draws(n_draws: int, n_datasets: int) -> Ints:
    return np.tile(np.repeat(np.arange(n_datasets), n_draws // CHAINS // n_datasets), CHAINS)


def sample_posterior(
    name: str, datasets: Sequence[Callable[[], StanData]], start: Floats, sampling: Sampling, rng: np.random.Generator
) -> Posterior:
    """Equal shares of the draws from each data set. Each method is tried only if the one before fails its checks."""
    each = sampling.draws // CHAINS // len(datasets)
    normals: list[Normal] = []
    proposals: list[Floats] = []
    log_weights, lean = [], np.zeros(len(start))
    # A slightly wide proposal bounds the weights. Nearly equal ones would otherwise show a heavy tail of no size.
    widening = 1 + 0.2 / np.sqrt(len(start))
    for build in datasets:
        density = Density(build())
        n_parameters, use_laplace = density.data["P"], _suits_laplace(density.data, sampling)
        guess = normals[0] if normals else Normal(start, np.eye(len(start)) / np.sqrt(density.data["weight"].sum()))
        normals.append(approximate(density, guess))
        if use_laplace:
            lean = lean if proposals else skew_offset(density, normals[-1], rng)
            noise = rng.standard_normal((CHAINS * each, len(start)))
            proposals.append(normals[-1].mode + lean + widening * noise @ normals[-1].root.T)
            ratios = _log_densities(density, proposals[-1], sampling.n_jobs) + 0.5 * np.square(noise).sum(axis=1)
            log_weights.append(ratios - np.median(ratios))

    def judged(chains: list[Floats], method: str, divergences: int, pareto_k: float | None, thin: int) -> Posterior:
        # Imputations differ by design, so mixing is judged around each one's mode. U's own sign is not identified.
        centred = np.concatenate([draws - normal.mode for draws, normal in zip(chains, normals, strict=True)], axis=1)
        r_hat, ess = convergence(centred[..., :n_parameters])
        free = np.concatenate([draws[:, ::thin] for draws in chains], axis=1).reshape(-1, len(start))
        return Posterior(free, normals, Diagnostics(method, r_hat, min(ess, len(free)), divergences, pareto_k))

    if len(proposals) == len(datasets) and np.isfinite(np.max(log_weights)):
        weights, pareto_k = pareto_smooth(np.concatenate(log_weights))
        if pareto_k < MOST_PARETO_K and weights.mean() ** 2 > LEAST_EFFICIENCY * np.mean(weights**2):
            chains = [
                points[_resample(share, rng)].reshape(CHAINS, each, -1)
                for points, share in zip(proposals, np.split(weights, len(datasets)), strict=True)
            ]
            posterior = judged(chains, "Laplace with PSIS", 0, pareto_k, 1)
            if posterior.diagnostics.passed:
                return posterior
    for tuning, method in (
        (ADAPTIVE if density.data["hidden"] else USUAL, "NUTS"),
        (SAFER, "NUTS, rerun with safer settings"),
    ):
        runs = [
            _nuts(
                density if len(datasets) == 1 else Density(build()), normal, each * tuning.thin, tuning, sampling, rng
            )
            for build, normal in zip(datasets, normals, strict=True)
        ]
        posterior = judged(
            [chains for chains, _ in runs], method, sum(divergences for _, divergences in runs), None, tuning.thin
        )
        if posterior.diagnostics.passed:
            return posterior
    failed = posterior.diagnostics
    raise MedgraphError(
        f"The model of {name} failed its diagnostics twice (R-hat {failed.r_hat:.3f}, effective size {failed.ess:.0f}, "
        f"{failed.divergences} divergences), so no estimate is given. Look for a predictor that fixes it "
        "almost exactly "
        "or for very rare levels; fewer baseline variables, merged levels or firmer priors usually help."
    )


def _suits_laplace(data: StanData, sampling: Sampling) -> bool:
    return sampling.laplace and sampling.sampler == "stanli" and not data["hidden"] and data["N"] >= FEWEST_LAPLACE_ROWS


def _log_densities(density: Density, points: Floats, n_jobs: int) -> Floats:
    threads = core_count(n_jobs) if density.data["N"] >= FEWEST_THREADED_ROWS and len(points) >= 1000 else 1
    copies = [density, *(Density(density.data) for _ in range(min(threads, 4) - 1))]
    pieces = list(zip(copies, np.array_split(points, len(copies)), strict=True))
    return np.concatenate(in_threads(lambda piece: [piece[0](point)[0] for point in piece[1]], pieces, n_jobs))


def _resample(weights: Floats, rng: np.random.Generator) -> Ints:
    """Systematic resampling. Copies stay side by side, where the effective size counts them as one."""
    reached = np.cumsum(weights)
    return np.searchsorted(reached, (np.arange(len(weights)) + rng.random()) * reached[-1] / len(weights))


def _nuts(
    density: Density, normal: Normal, draws: int, tuning: Tuning, sampling: Sampling, rng: np.random.Generator
) -> tuple[Floats, int]:
    offsets = 1.5 * rng.standard_normal((CHAINS, len(normal.mode))) @ normal.root.T
    starts = np.array([normal.mode + offset * np.isfinite(density(normal.mode + offset)[0]) for offset in offsets])
    covariance = normal.root @ normal.root.T
    seed, cores = int(rng.integers(2**31)), min(CHAINS, core_count(sampling.n_jobs))
    return run_nuts(sampling.sampler, density, starts, (covariance + covariance.T) / 2, draws, tuning, seed, cores)
