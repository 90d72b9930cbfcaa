"""The two programs that execute Stan code. Nothing else in medgraph imports either."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import platformdirs
import stanli

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.core.threads import core_count, in_threads
from medgraph.posterior.stan_program import StanData, stan_program


class Tuning(NamedTuple):
    warmup: int
    acceptance: float
    thin: int  # every draw is judged, and one in so many is kept


def _cache_file(version: str, suffix: str) -> Path:
    """In the user's cache folder, under a name that changes with the program and with its compiler's version."""
    key = hashlib.sha256(f"{version} {stan_program()}".encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("medgraph", ensure_exists=True) / f"model-{key}{suffix}"


@cache
def _intermediate_code() -> str:
    """Parsing the program takes longer than most fits, so the result is kept between runs where that is possible."""
    with suppress(OSError):
        file = _cache_file(stanli.__version__, ".mir")
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                Path(scratch, file.name).write_text(stanli.stan_to_mir(stan_program()), "utf-8")
                os.replace(Path(scratch, file.name), file)
        return file.read_text("utf-8")
    return stanli.stan_to_mir(stan_program())


class Density:
    """The program's log density on one data set. One thread at a time may use it."""

    def __init__(self, data: StanData) -> None:
        self.data = data
        # orjson writes arrays ten times as fast as stanli's own json.dumps, if they are contiguous.
        text = orjson.dumps(data, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY).decode()
        self.model = stanli.Model(mir=_intermediate_code(), data=text)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The log density and its gradient; minus infinity where they cannot be computed."""
        try:
            value, gradient = self.model.log_prob_grad(point)
        except RuntimeError:
            return -np.inf, np.zeros_like(point)
        return (value, gradient) if abs(value) < np.inf else (-np.inf, np.zeros_like(point))


def run_nuts(
    sampler: str,
    density: Density,
    starts: Floats,
    covariance: Floats,
    draws: int,
    tuning: Tuning,
    seed: int,
    cores: int,
) -> tuple[Floats, int]:
    """Chains x draws x parameters, and the number of divergences."""
    if sampler == "cmdstan":
        return _run_cmdstan(density.data, starts, covariance, draws, tuning, seed, cores)
    fit = density.model.sample(
        chains=len(starts),
        parallel_chains=cores,
        seed=seed,
        inits=starts,
        warmup=tuning.warmup,
        samples=draws,
        delta=tuning.acceptance,
        metric="dense_e",
        inv_metric=covariance,
        refresh=0,
    )
    return fit.draws(), int(fit.divergences.sum())


def convergence(chains: Floats, n_jobs: int) -> tuple[float, float]:
    """The worst rank-normalised split R-hat and the least bulk or tail effective size, by Stan's estimators."""

    def judge(part: Floats) -> Floats:
        names = [f"p{place}" for place in range(part.shape[2])]
        summary = stanli.Fit(names, np.ascontiguousarray(part), None, max_depth=0, seed=0).summary()
        return np.stack([summary.r_hat, np.minimum(summary.ess_bulk, summary.ess_tail)])

    parts = np.array_split(chains, min(core_count(n_jobs), chains.shape[2]), axis=2)
    r_hat, ess = np.hstack(in_threads(judge, parts, n_jobs))
    return float(r_hat.max()), float(ess.min())


def require_cmdstan() -> str:
    import cmdstanpy

    try:
        return cmdstanpy.cmdstan_path()
    except ValueError:
        raise MedgraphError(
            'sampler="cmdstan" needs CmdStan, which was not found. Install it with `conda install -c '
            "conda-forge cmdstan` "
            "or `python -m cmdstanpy.install_cmdstan`, or set CMDSTAN to its folder. The default sampler needs neither."
        ) from None


@cache
def _compiled(cmdstan: str) -> Any:
    """Compiled once for each user."""
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True  # it narrates every chain
    executable = _cache_file(f"{cmdstan} {cmdstanpy.cmdstan_version()}", ".exe" if os.name == "nt" else "")
    if not executable.exists():
        with tempfile.TemporaryDirectory(dir=executable.parent) as scratch:
            source = Path(scratch, "medgraph.stan")
            source.write_text(stan_program(), "utf-8")
            try:
                os.replace(cmdstanpy.compile_stan_file(source), executable)
            except ValueError as error:
                raise MedgraphError(
                    "CmdStan could not compile the model. Check that its C++ compiler is on the path. "
                    f"{str(error)[-600:]}"
                ) from None
    return cmdstanpy.CmdStanModel(exe_file=executable)


def _run_cmdstan(
    data: StanData, starts: Floats, covariance: Floats, draws: int, tuning: Tuning, seed: int, cores: int
) -> tuple[Floats, int]:
    size = data["P"]
    with tempfile.TemporaryDirectory() as scratch:
        fit = _compiled(require_cmdstan()).sample(
            data,
            chains=len(starts),
            parallel_chains=cores,
            seed=seed,
            inits=[{"theta": start[:size], "bias_raw": start[size:]} for start in starts],
            iter_warmup=max(tuning.warmup, 500),  # CmdStan always adapts the metric, which takes longer
            iter_sampling=draws,
            adapt_delta=tuning.acceptance,
            metric="dense_e",
            inv_metric=covariance,
            sig_figs=17,
            output_dir=scratch,
            show_progress=False,
        )
        wanted = [place for place, name in enumerate(fit.column_names) if not name.endswith("__")]
        return np.ascontiguousarray(fit.draws()[:, :, wanted].transpose(1, 0, 2)), int(fit.divergences.sum())
