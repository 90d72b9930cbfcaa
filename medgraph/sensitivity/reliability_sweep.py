"""The effects over a range of reliabilities. Every one uses the same posterior draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.core.processes import in_processes, shared_cores
from medgraph.core.progress import counting, stage
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.calibration import calibrate
from medgraph.gformula.effect_rows import MAIN, headline_rows
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import LABELS, Estimate, Key
from medgraph.gformula.measurement_error import TooUnreliable, corrections_at
from medgraph.gformula.reliability import check_correctable, checked_share
from medgraph.sensitivity.sweep import Sweep
from medgraph.study.roles import as_list

GRID = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True, eq=False)
class ReliabilitySweep(Sweep):
    """The setting is the reliability of the least reliable mediator. The others' errors keep their proportion to it."""

    setting = "reliability"
    errors: Mapping[str, float]  # of each mediator that is varied, as a share of the largest
    too_low: tuple[float, ...]  # the default values that these data rule out


def stated_sweep(effects: Estimates | None) -> ReliabilitySweep | None:
    """What a summary shows unasked: the default range, if the effects are corrected."""
    return default_sweep(effects) if effects is not None and _least_stated(effects) < 1 else None


def _least_stated(effects: Estimates) -> float:
    return min(effects.reliability.values(), default=1.0)


@lru_cache(maxsize=1)  # the words, the figure and the tables of one result all need it
def default_sweep(effects: Estimates) -> ReliabilitySweep:
    stated = _least_stated(effects)
    below = [round(stated - 0.1, 1)] if 0.2 <= stated <= GRID[0] else []
    return _sweep(effects, sorted({*GRID, stated, *below}), skip_too_low=True)


def sweep_reliability(effects: Estimates, reliabilities: Any = None) -> ReliabilitySweep:
    if reliabilities is None:
        return default_sweep(effects)
    values = {checked_share("Each of reliabilities", value) for value in as_list(reliabilities) or [reliabilities]}
    return _sweep(effects, sorted(values), skip_too_low=False)


def _relative_errors(effects: Estimates) -> dict[str, float]:
    """With no reliability stated, every continuous mediator has the same."""
    stated = effects.reliability
    if largest := 1 - _least_stated(effects):
        return {name: (1 - share) / largest for name, share in stated.items() if share < 1}
    continuous = [
        name
        for estimate in effects.parts
        for name in (model.name for model in estimate.models if model.role == "mediator")
        if estimate.study.variables[name].type == "continuous"
    ]
    if not continuous:
        raise MedgraphError(
            "Reliability is for continuous mediators, and these effects have none. A score with few values is read "
            "as ordinal; declare it continuous with types."
        )
    return dict.fromkeys(stated or continuous, 1.0)


@single_blas_thread()
def _sweep(effects: Estimates, values: Sequence[float], skip_too_low: bool) -> ReliabilitySweep:
    errors, stated = _relative_errors(effects), _least_stated(effects)
    draws: dict[float, dict[Key, Floats]] = {value: {} for value in values}
    tasks: list[tuple[float, Estimate]] = []
    for estimate in effects.parts:
        names = [model.name for model in estimate.models if model.name in errors]
        check_correctable(estimate.models, names, estimate.study.roles.treatment)
        fitted = calibrate(estimate.models, names, estimate.posteriors, estimate.datasets, estimate.options.seed)
        for value in list(draws):
            draws[value] |= estimate.draws  # until they are corrected, below
            if value == stated or not names:
                continue
            try:
                corrections = corrections_at(fitted, {name: 1 - (1 - value) * errors[name] for name in names})
            except TooUnreliable:
                if not skip_too_low:
                    raise
                del draws[value]
            else:
                tasks.append((value, replace(estimate, corrections=corrections)))
    tasks = [task for task in tasks if task[0] in draws]
    n_workers, cores = shared_cores(effects.options.n_jobs, len(tasks))

    def corrected(place: int) -> dict[Key, Floats]:
        estimate = tasks[place][1].on_cores(cores)
        return estimate.standardise([posterior.free for posterior in estimate.posteriors])[0]

    with stage("other reliabilities"), in_processes(corrected, range(len(tasks)), n_workers) as coming:
        for (value, _), found in zip(counting(tasks), coming, strict=True):
            draws[value] |= found
    tables = [effects.summarise(own).assign(reliability=value) for value, own in draws.items()]
    table = pd.concat(tables, ignore_index=True)
    tipping = pd.DataFrame([row for estimate in effects.parts for row in _tipping_points(table, estimate)])
    return ReliabilitySweep(effects, table, tipping, errors, tuple(value for value in values if value not in draws))


def _tipping_points(table: pd.DataFrame, estimate: Estimate) -> list[dict[str, Any]]:
    """For each effect, the highest reliability at which its interval lies otherwise to zero than at the top."""
    rows = []
    for contrast in estimate.study.contrasts:
        part = headline_rows(
            table[table["effect"].isin(MAIN[1:-1]) & (table["effect"] != "path")], estimate, contrast.label
        )
        for _, curve in part.groupby(["effect", "mediator"], sort=False):
            side = (curve["lower"] > 0).astype(int) - (curve["upper"] < 0).astype(int)
            changed = curve.loc[side != side.iloc[-1], "reliability"]
            rows.append({
                **curve.iloc[-1][LABELS].to_dict(),
                "excludes_zero": bool(side.iloc[-1]),
                "reliability": max(changed, default=None),
            })  # fmt: skip
    return rows
