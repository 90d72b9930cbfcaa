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
from medgraph.posterior.proposal import Proposal, fit_proposal
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Chains, Density, Tuning, convergence, run_nuts

CHAINS = 4
MOST_R_HAT = 1.01
LEAST_ESS = 400
FEWEST_JUDGED = 2000  # draws
MOST_PARETO_K = 0.5
LEAST_EFFICIENCY = 0.6  # of the importance weights, with one proposal for each draw
MORE_PROPOSALS, LEAST_EFFICIENCY_OF_MORE = 3, 0.3  # for each draw, which makes more of them effective than before
FEWEST_ROWS_FOR_MORE = 300
FEWEST_LAPLACE_ROWS = 120  # below this NUTS is quick too, and safer where the data say little
FEWEST_THREADED_ROWS = 2_000  # with fewer, an evaluation spends much of its time in the interpreter
ROWS_A_PART = 6_000
# The mode's curvature is the metric, so a short warm-up has only the step size to find.
USUAL = Tuning(warmup=100, acceptance=0.85, thin=1)
FOR_A_MIXTURE = Tuning(warmup=500, acceptance=0.85, thin=2)  # its mode describes it poorly
SAFER = Tuning(warmup=1000, acceptance=0.98, thin=5)
SHORTEST_STEPS = Tuning(warmup=1000, acceptance=0.998, thin=5)  # for chains that mix well, but still diverge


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
    first = Density(problems[0].data())
    normal = approximate(first, Approximation(start, np.eye(len(start)) / np.sqrt(first.data["weight"].sum())))
    use_laplace = options.laplace and options.sampler == "stanli" and not first.data["hidden"]
    if use_laplace and problems[0].distinct.n_rows >= FEWEST_LAPLACE_ROWS:
        # The fit has its own random numbers, so that its length does not change those of the draws.
        proposal = fit_proposal(first, normal, rng.spawn(1)[0])
        if proposal and (posterior := _by_importance(problems, first, normal, proposal, options, rng)):
            return posterior
    for tuning, method in (
        (FOR_A_MIXTURE if first.data["hidden"] else USUAL, "NUTS"),
        (SAFER, "NUTS, rerun with safer settings"),
        (SHORTEST_STEPS, "NUTS, rerun with safer settings"),
    ):
        thin = max(tuning.thin, math.ceil(FEWEST_JUDGED / options.draws))  # R-hat needs more draws than an interval
        normals, runs = _chains(problems, first, normal, tuning._replace(thin=thin), options, rng)
        # U's own sign is not identified.
        r_hat, ess = convergence(_joined(runs, normals)[..., : first.data["P"]], options.n_jobs)
        divergences = sum(run.divergences for run in runs)
        has_mixed = r_hat <= MOST_R_HAT and ess >= LEAST_ESS
        if has_mixed and divergences == 0:
            free = np.concatenate([run.draws[:, ::thin] for run in runs], axis=1).reshape(-1, len(start))
            return Posterior(free, normals, Diagnostics(method, r_hat, min(ess, len(free)), divergences))
        if tuning is SAFER and not has_mixed:
            break
    raise MedgraphError(
        f"The model of {name} failed its diagnostics, even with safer settings (R-hat {r_hat:.3f}, effective size "
        f"{ess:.0f}, {divergences} divergences), so no estimate is given. Look for a predictor that fixes it almost "
        "exactly or for very rare levels; fewer baseline variables, merged levels or firmer priors usually help."
    )


def _joined(runs: Sequence[Chains], normals: Sequence[Approximation]) -> Floats:
    """The runs as one set of chains. Imputations differ by design, which must not pass for poor mixing.

    So each is taken around its own mode, and is shared between the two halves that R-hat compares.
    """
    halves = [np.array_split(run.draws - own.mode, 2, axis=1) for run, own in zip(runs, normals, strict=True)]
    return np.concatenate([own[half] for half in (0, 1) for own in halves], axis=1)


def _by_importance(
    problems: Sequence[Problem],
    first: Density,
    normal: Approximation,
    proposal: Proposal,
    options: EffectOptions,
    rng: np.random.Generator,
) -> Posterior | None:
    """Proposals resampled by their Pareto-smoothed weights, unless those vary too much."""
    each = options.draws // len(problems)
    for multiple, least_efficiency in ((1, LEAST_EFFICIENCY), (MORE_PROPOSALS, LEAST_EFFICIENCY_OF_MORE)):
        noises = rng.standard_normal((len(problems), multiple * each, len(normal.mode)))
        normals, points, ratios = zip(*_weighed(problems, first, normal, proposal, noises, options.n_jobs), strict=True)
        middles = np.median(ratios, axis=1, keepdims=True)
        if not np.isfinite(middles).all():
            return None
        weights, pareto_k = pareto_smooth(np.ravel(ratios - middles))
        ess = float(weights.sum() ** 2 / np.square(weights).sum())
        if not (pareto_k < MOST_PARETO_K and ess > LEAST_EFFICIENCY_OF_MORE * len(weights)):
            return None
        if ess > least_efficiency * len(weights):
            shares = [
                own[_resample(own_weights, each, rng)].reshape(CHAINS, -1, own.shape[1])
                for own, own_weights in zip(points, np.split(weights, len(points)), strict=True)
            ]
            free = np.concatenate(shares, axis=1).reshape(-1, len(normal.mode))
            return Posterior(free, normals, Diagnostics("Laplace with PSIS", None, min(ess, len(free)), None, pareto_k))
        if problems[0].distinct.n_rows < FEWEST_ROWS_FOR_MORE:
            break
    return None


def _weighed(
    problems: Sequence[Problem], first: Density, guess: Approximation, proposal: Proposal, noises: Floats, n_jobs: int
) -> list[tuple[Approximation, Floats, Floats]]:
    """For each data set, its Laplace approximation, the points that its noise proposes, and their log weights."""
    n_rows = first.data["N"]
    n_jobs = n_jobs if n_rows >= FEWEST_THREADED_ROWS else 1
    inner_jobs = n_jobs if len(problems) == 1 else 1
    # Many rows are taken a part at a time, which the processor's cache can hold. An even number suits two cores.
    n_parts = 2 * math.ceil(n_rows / ROWS_A_PART / 2) if n_rows > ROWS_A_PART else 1

    def weigh(number: int) -> tuple[Approximation, Floats, Floats]:
        if n_parts > 1:
            parts = [Density(part.data()) for part in problems[number].parts(n_parts)]
        else:
            parts = [Density(problems[number].data()) if number else first]
        normal = approximate(_mean_of(parts), guess) if number else guess
        points, log_density = proposal.draw(normal, noises[number])
        values = np.mean(in_threads(lambda part: part.values(points), parts, inner_jobs), axis=0)
        return normal, points, values - log_density

    return in_threads(weigh, range(len(problems)), n_jobs)


def _mean_of(parts: Sequence[Density]) -> LogDensity:
    if len(parts) == 1:
        return parts[0]

    def density(point: Floats) -> tuple[float, Floats]:
        values, gradients = zip(*(part(point) for part in parts), strict=True)
        return sum(values) / len(parts), np.mean(gradients, axis=0)

    return density


def _resample(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling. Copies stay side by side, so that Monte Carlo errors from batches count them as one."""
    reached = np.cumsum(weights)
    return np.searchsorted(reached, (np.arange(size) + rng.random()) * reached[-1] / size)


def _chains(
    problems: Sequence[Problem],
    first: Density,
    guess: Approximation,
    tuning: Tuning,
    options: EffectOptions,
    rng: np.random.Generator,
) -> tuple[list[Approximation], list[Chains]]:
    """Each data set's Laplace approximation, and its share of the draws by NUTS."""
    # Imputations share out a long warm-up.
    tuning = tuning._replace(warmup=max(USUAL.warmup, round(tuning.warmup / math.sqrt(len(problems)))))
    draws, cores = options.draws // CHAINS // len(problems) * tuning.thin, min(CHAINS, core_count(options.n_jobs))
    normals, runs = [], []
    for number, problem in enumerate(problems):
        density = Density(problem.data()) if number else first
        normal = approximate(density, guess) if number else guess
        offsets = 1.5 * rng.standard_normal((CHAINS, len(normal.mode))) @ normal.root.T
        starts = normal.mode + offsets * np.isfinite(density.values(normal.mode + offsets))[:, None]
        covariance, seed = normal.root @ normal.root.T, int(rng.integers(2**31))
        normals.append(normal)
        runs.append(
            run_nuts(options.sampler, density, starts, (covariance + covariance.T) / 2, draws, tuning, seed, cores)
        )
    return normals, runs
