"""The two programs that execute Stan code. Nothing else in medgraph imports either."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import CFUNCTYPE, byref, c_bool, c_char_p, c_int, c_uint, c_void_p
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

# With fewer points or rows, building a second model takes longer than the gradients do.
FEWEST_FOR_VALUES_ALONE = 1500
FEWEST_ROWS_FOR_VALUES_ALONE = 100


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


def _as_json(data: StanData) -> bytes:
    """orjson writes arrays ten times as fast as stanli's own json.dumps, if they are contiguous."""
    return orjson.dumps(data, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY)


def _in_c(name: str, returns: Any, *takes: Any) -> Any:
    """A function of stanli's C interface. Its Python one adds more time to a call than a small model takes."""
    return CFUNCTYPE(returns, *takes)((name, stanli._lib))


# Each takes a model, then the addresses of a point and of the results. BridgeStan's also take whether to drop constants
# and whether to add Jacobians, and last the address for an error's message.
_value_and_gradient = _in_c("stanli_grad", c_int, c_void_p, c_void_p, c_void_p, c_void_p)
_bridgestan_value = _in_c("bs_log_density", c_int, c_void_p, c_bool, c_bool, c_void_p, c_void_p, c_void_p)
_bridgestan_model = _in_c("bs_model_construct", c_void_p, c_char_p, c_uint, c_void_p)
_bridgestan_free = _in_c("bs_model_destruct", None, c_void_p)


class Density:
    """The program's log density on one data set. One thread at a time may use it."""

    def __init__(self, data: StanData) -> None:
        self.data = data
        size = data["P"] + len(data["bias_center"])
        self._point, self._value, self._gradient = np.zeros(size), np.zeros(1), np.zeros(size)
        self._addresses = [array.ctypes.data for array in (self._point, self._value, self._gradient)]
        self._model: stanli.Model | None = None

    @property
    def model(self) -> stanli.Model:
        if self._model is None:
            self._model = stanli.Model(mir=_intermediate_code(), data=_as_json(self.data).decode())
        return self._model

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The log density and its gradient; minus infinity where they cannot be computed."""
        self._point[:] = point
        failed = _value_and_gradient(self.model._m, *self._addresses)
        value = self._value.item()
        return (value, self._gradient.copy()) if not failed and abs(value) < np.inf else (-np.inf, np.zeros_like(point))

    def values(self, points: Floats) -> Floats:
        """The log density at each row."""
        points = np.ascontiguousarray(points, float).reshape(len(points), len(self._point))
        values = np.zeros(len(points))
        addresses = zip(_row_addresses(points), _row_addresses(values), strict=True)
        if len(points) >= FEWEST_FOR_VALUES_ALONE and self.data["N"] >= FEWEST_ROWS_FOR_VALUES_ALONE:
            with _without_gradients(self.data) as model:
                failed = [_bridgestan_value(model, True, True, point, value, None) for point, value in addresses]
        else:
            model, gradient = self.model._m, self._addresses[-1]
            failed = [_value_and_gradient(model, point, value, gradient) for point, value in addresses]
        return np.where(np.isfinite(values) & np.logical_not(failed), values, -np.inf)


def _row_addresses(array: Floats) -> range:
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array[:1].nbytes or 1)


@contextmanager
def _without_gradients(data: StanData) -> Iterator[int]:
    """Only a model built through stanli's BridgeStan interface can skip the gradient, which is half of the work."""
    program = {"build_id": stanli.build_id(), "mir": _intermediate_code(), "name": "medgraph"}
    message = c_char_p()
    model = _bridgestan_model(_as_json(data | {"__stanli": program}), 1, byref(message))
    if not model:
        raise RuntimeError(message.value)
    try:
        yield model
    finally:
        _bridgestan_free(model)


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
