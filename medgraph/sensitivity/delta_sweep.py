"""What a hidden confounder could do to the effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_between, nearest
from medgraph.core.options import ConfounderOptions
from medgraph.core.processes import in_processes, shared_cores
from medgraph.core.progress import counting, stage
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Estimates, reported
from medgraph.gformula.estimate import Estimate, Key
from medgraph.sensitivity.hidden_confounder import Confounded, Refitted
from medgraph.sensitivity.randomised_total import with_plain_total
from medgraph.sensitivity.sweep import Sweep
from medgraph.sensitivity.tipping_points import tipping_points
from medgraph.study.roles import as_list
from medgraph.study.study import Study

LARGEST_DELTA = 10
MOST_FORKED = 200_000  # rows x models x imputations, since each process builds its own densities for them all
MOST_FORKED_PARAMETERS = 800  # since each process holds dozens of their covariance matrices
NUMBERS = ["estimate", "lower", "upper", "sd", "mc_error"]


@dataclass(frozen=True, eq=False)
class DeltaSweep(Sweep):
    """Where nearly every refit failed, the rows of that delta hold no numbers."""

    setting = "delta"
    options: ConfounderOptions
    by_rho: pd.DataFrame
    failed: dict[float, float]  # by delta, the share of refits left out; with several estimates, the largest share


def checked_deltas(delta: Any) -> list[float]:
    deltas = as_list(delta)
    for value in deltas or [None]:
        if isinstance(value, bool) or value != 0:
            check_between("delta, unless zero,", value, 0, LARGEST_DELTA)
    return sorted({float(value) for value in deltas})


@single_blas_thread()
def sweep_delta(effects: Estimates, options: ConfounderOptions) -> DeltaSweep:
    """The effects with a hidden binary confounder at each delta, and their tipping points."""
    deltas = checked_deltas(options.delta)
    mediators = [name for estimate in effects.parts for name in estimate.study.roles.candidates]
    center = checked_center(options, mediators)
    check_feedback(options, effects.parts[0].study)
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in deltas}
    failed = dict.fromkeys(deltas, 0.0)
    tasks = [(place, value) for place in range(len(effects.parts)) for value in deltas]
    size = sum(each.study.n_rows * len(each.models) * len(each.datasets) for each in effects.parts)
    n_parameters = max(sum(model.n_parameters for model in each.models) for each in effects.parts)
    may_fork = size <= MOST_FORKED and n_parameters <= MOST_FORKED_PARAMETERS
    n_workers, cores = shared_cores(effects.options.n_jobs, len(tasks) if may_fork else 1)
    refits = [Confounded(estimate.on_cores(cores)) for estimate in effects.parts]

    def refit(task: tuple[int, float]) -> Refitted:
        confounded = refits[task[0]]
        return _at_delta(confounded, task[1], _middle(center, confounded.estimate), options)

    with in_processes(refit, tasks, n_workers) as coming:
        with stage("tipping points"):
            points, by_rho = tipping_points(refits, effects.level)
        for (_, value), refitted in zip(counting(tasks), coming, strict=True):
            draws[value] |= refitted.draws or {}
            failed[value] = max(failed[value], refitted.failed)
    tables = [_table(effects, draws[value], options.randomized).assign(delta=value) for value in deltas]
    table = pd.concat(tables, ignore_index=True)
    return DeltaSweep(effects, table, points, replace(options, center=center), by_rho, failed)


def _at_delta(confounded: Confounded, delta: float, middle: Floats, options: ConfounderOptions) -> Refitted:
    plain, is_uniform = confounded.estimate.draws, options.prior == "uniform"
    if not delta and not middle.any():
        return Refitted(dict(plain), 0.0)
    scale = np.full(len(middle), delta if is_uniform else np.sqrt(delta))
    if options.randomized:
        scale[1] = 0  # the link to the treatment
    refit = confounded.with_feedback if options.feedback else confounded.without_feedback
    draws, failed = refit(middle, scale, is_uniform, options.seed)
    if draws and options.randomized:
        draws = with_plain_total(draws, plain, is_paired=not options.feedback)
    return Refitted(draws, failed)


def _table(effects: Estimates, draws: Mapping[Key, Floats], is_randomized: bool) -> pd.DataFrame:
    """The rows of the plain table, with no numbers for the effects that have no draws."""
    table = effects.summarise({**effects.draws, **draws})
    if is_randomized:  # heavy tails in another effect would turn the total's mean into a median
        is_total = table["effect"] == "total"
        table.loc[is_total, NUMBERS] = effects.table.loc[is_total, NUMBERS]
    table.loc[np.array([key not in draws for key in reported(effects.draws)]), NUMBERS] = np.nan
    return table


def check_feedback(options: ConfounderOptions, study: Study) -> None:
    if options.feedback and study.has_design:
        raise MedgraphError(
            "feedback=True treats rows as independent, so it cannot be used with id, cluster, strata or weights. "
            "Leave it out."
        )


def checked_center(options: ConfounderOptions, mediators: Sequence[str]) -> dict[str, float]:
    center = options.center
    if not isinstance(center, Mapping | None):
        raise MedgraphError('center takes a dictionary, such as {"mediator": 0.5, "outcome": 0.5}.')
    known = ["intercept", "treatment", "mediator", "outcome", *mediators]
    for key, value in (center or {}).items():
        if key not in known:
            raise MedgraphError(f"center has no part '{key}'. {nearest(key, known)}")
        check_between(f"center's {key}", value, -LARGEST_DELTA, LARGEST_DELTA)
    if options.randomized and center and center.get("treatment"):
        raise MedgraphError("A randomized treatment has no link to a confounder, so leave center's treatment out.")
    return {key: float(value) for key, value in (center or {}).items()}


def _middle(center: Mapping[str, float], estimate: Estimate) -> Floats:
    links = [
        center.get(model.family.variable.column if model.role == "mediator" else "outcome", center.get(model.role, 0))
        for model in estimate.models[:-1]
        if model.role != "confounder"
    ]
    return np.array([center.get("intercept", 0), center.get("treatment", 0), *links, center.get("outcome", 0)], float)
