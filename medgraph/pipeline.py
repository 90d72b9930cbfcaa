"""The stages in turn: discovery, its stability, the effects, and their sensitivity."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, NothingLeft, check_between, check_whole
from medgraph.core.notes import Note
from medgraph.core.options import MACHINE_OPTIONS, ConfounderOptions, DiscoveryOptions, EffectOptions, ShiftOptions
from medgraph.core.seeds import generator
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.method_choice import select_graph
from medgraph.gformula.effects import Estimates
from medgraph.gformula.horizon import survival_horizon
from medgraph.gformula.kept_terms import check_paths_are_open, kept_terms, parsed_for_any_part
from medgraph.gformula.mediation import check_machine, estimate_part, part_of
from medgraph.gformula.overlap import check_overlap
from medgraph.gformula.reliability import check_reliability
from medgraph.sensitivity.delta_sweep import DeltaSweep, checked_center, checked_deltas, sweep_delta
from medgraph.sensitivity.shift_sweep import (
    ShiftSweep,
    checked_shifts,
    shiftable,
    shifted_arms,
    shifted_column,
    sweep_shift,
)
from medgraph.stability.frequencies import Frequencies
from medgraph.stability.subsampling import checked_design, subsampling
from medgraph.study.building import build_study, checked
from medgraph.study.choices import levels_used
from medgraph.study.roles import as_list
from medgraph.study.study import Study
from medgraph.study.withholding import Withheld, withhold

CURVE = (0.3, 0.5, 0.7, 0.9)
MOST_OUTCOMES = 4


@dataclass(frozen=True)
class Source:
    """The file that a frame came from."""

    path: Path
    sheet: str | None
    encoding: str | None
    is_unedited: bool = False  # whether the frame is known to be just as it was read


@dataclass(frozen=True, eq=False)
class Stages:
    """A stage that had nothing to work on, or was switched off, is None."""

    study: Study  # with no participant's text
    withheld: Withheld
    discovery: SelectedGraph
    stability: Frequencies | None
    effects: Estimates | None
    sensitivity: DeltaSweep | None
    missingness: ShiftSweep | None
    arguments: Mapping[str, Any]  # all that a rerun needs besides the data
    source: Source | None
    n_jobs: int
    notes: tuple[Note, ...]


def run_stages(data: object, given: Mapping[str, Any], tell: Callable[[Note], None]) -> Stages:
    """`given` holds every keyword of `analyze`.

    Mistakes are refused before the long stages, and a stage that will have to be left out is told of before them.
    """
    options = EffectOptions.among(given)
    check_machine(options)
    design = _stability_design(given["fractions"], given["replicates"])
    study, withheld = withhold(build_study(data, given), given)
    try:
        return _stages(data, study, withheld, given, design, tell)
    except MedgraphError as error:  # a refusal is never saved, and has to say what to correct
        error.args = (withheld.restored(str(error)),)
        if isinstance(error, NothingLeft):
            error.set_aside = withheld.set_aside
        raise


def _source(data: object) -> Source | None:
    attrs = getattr(data, "attrs", {})
    path = attrs.get("source")
    return Source(Path(path), attrs.get("sheet"), attrs.get("encoding")) if isinstance(path, str) else None


def _stages(
    data: object,
    study: Study,
    withheld: Withheld,
    given: Mapping[str, Any],
    design: dict[float, int],
    tell: Callable[[Note], None],
) -> Stages:
    options, split = EffectOptions.among(given), given["split"]
    if study.roles.outcome is not None:
        survival_horizon(study, options.horizon)
    confounder, shifting = _confounder_options(given, study), _shift_options(given, study)
    first, second = (study, study) if split is None else _split(study, split, options.seed)
    parsed_for_any_part(study, options.terms)
    options = replace(options, reliability=check_reliability(second, options.reliability))
    overlap_notes = check_overlap(second, options)

    def can_shift(studies: list[Study]) -> bool:
        imputed = shiftable(studies)
        if imputed and shifting.column in (None, *imputed):
            return True
        tell(Note("will_not_shift", column=shifting.column))
        return False

    will_shift = bool(shifting.shift) and can_shift([second])
    discovery = select_graph(first, DiscoveryOptions.among(given))
    parts = _parts(discovery, second)
    will_shift = will_shift and can_shift(parts)  # the missing values may all be in columns that were not nominated
    sensitivity, missingness, notes = None, None, []
    with (
        subsampling(discovery, design, options.seed, options.n_jobs, given["scheduler"], given["progress"])
        if design
        else nullcontext(lambda: None)
    ) as finish_stability:
        effects = _effects(discovery, second, parts, options, is_split=split is not None)
        if effects:
            effects = replace(effects, notes=(*overlap_notes, *effects.notes))
        if effects and discovery.mediators and confounder.delta:
            sensitivity = sweep_delta(effects, _for_nominated(confounder, discovery))
        if confounder.delta and (unused := _passed_over(confounder, discovery)):
            notes.append(Note("center_unused", names=unused))
        if unused := [name for name in options.reliability if name not in discovery.mediators]:
            notes.append(Note("reliability_unused", names=unused))
        if effects and will_shift:
            missingness = sweep_shift(effects, shifting)
        elif effects and shifting.shift:
            notes.append(Note("nothing_to_shift", column=shifting.column))
        stability = finish_stability()
    # Defaults are stored too, so that a study file keeps its meaning if one changes.
    arguments = {name: value for name, value in given.items() if name not in MACHINE_OPTIONS}
    arguments |= {"delta": confounder.delta, "shift": shifting.shift or None}
    used = levels_used(data, given, study, withheld)
    arguments |= {name: level for name, level in used.items() if given[name] is None}
    source = _source(data)
    return Stages(
        study,
        withheld,
        discovery,
        stability,
        effects,
        sensitivity,
        missingness,
        arguments,
        source,
        options.n_jobs,
        tuple(notes),
    )


def _stability_design(fractions: Any, replicates: int) -> dict[float, int]:
    """By default all the replicates at one half, and a fifth as many at each other point of the curve."""
    check_whole("replicates", replicates, 0, limits.SUBSAMPLES)
    if replicates == 0:
        return {}
    design = checked_design(CURVE if fractions is None else fractions, replicates)
    return {share: size if share == 0.5 or fractions is not None else -(-size // 5) for share, size in design.items()}


def _confounder_options(given: Mapping[str, Any], study: Study) -> ConfounderOptions:
    """With no delta the stage is skipped."""
    options = ConfounderOptions.among(given)
    deltas = checked_deltas(options.delta) if as_list(options.delta) else []
    return replace(options, delta=deltas, center=checked_center(options, study.roles.candidates))


def _passed_over(options: ConfounderOptions, discovery: SelectedGraph) -> list[str]:
    """`center` may name any candidate, as the mediators are not known beforehand."""
    candidates = discovery.study.roles.candidates
    return [name for name in options.center if name in candidates and name not in discovery.mediators]


def _for_nominated(options: ConfounderOptions, discovery: SelectedGraph) -> ConfounderOptions:
    passed_over = _passed_over(options, discovery)
    return replace(options, center={part: mean for part, mean in options.center.items() if part not in passed_over})


def _shift_options(given: Mapping[str, Any], study: Study) -> ShiftOptions:
    """With no shift the stage is skipped."""
    options = ShiftOptions.among(given)
    if not as_list(options.shift):
        if options.column is not None or options.arm is not None:
            raise MedgraphError("column and arm say which missing values to shift, so give shift (--shift) too.")
        return replace(options, shift=[])
    if options.column is not None:
        shifted_column([study], options.column)
    shifted_arms(study, options.arm)
    return replace(options, shift=checked_shifts(options.shift))


def _later_than_mediators(discovery: SelectedGraph) -> list[str]:
    """A candidate that follows every mediator confounds none, and adjusting for it would block their paths."""
    roles, kept = discovery.study.roles, discovery.kept_in_outcome_model
    return [name for name in kept if all(roles.comes_before(mediator, name) for mediator in discovery.mediators)]


def _parts(discovery: SelectedGraph, study: Study) -> list[Study]:
    """The study of each outcome's estimate."""
    confounders: tuple[str, ...] = ()
    if discovery.mediators:
        later = _later_than_mediators(discovery)
        confounders = (
            *study.roles.confounders,
            *(name for name in discovery.kept_in_outcome_model if name not in later),
        )
    return [part_of(study, discovery.mediators, outcome, confounders) for outcome in discovery.outcomes[:MOST_OUTCOMES]]


def _effects(
    discovery: SelectedGraph, study: Study, parts: list[Study], options: EffectOptions, is_split: bool
) -> Estimates | None:
    """With no mediator, a named outcome still gets its total effect."""
    if not discovery.outcomes:
        return None
    roles, mediators, outcomes = study.roles, discovery.mediators, discovery.outcomes[:MOST_OUTCOMES]
    considered = (*roles.candidates, *study.set_aside, *roles.confounders)
    level, notes = options.interval, []
    if mediators:
        if later := _later_than_mediators(discovery):
            notes.append(Note("later_than_mediators", names=later))
        if not is_split and len(mediators) < len(roles.candidates):
            # The false coverage rate of Benjamini and Yekutieli (2005).
            level = 1 - (1 - options.interval) * (len(mediators) / len(roles.candidates))
    else:
        considered += ("mediator",)  # the key of the mediators' priors
        options = replace(options, interaction=False, mediator_value=None)
    if len(outcomes) < len(discovery.outcomes):
        notes.append(Note("nearest_outcomes", outcomes=outcomes))
    if is_split:
        first = discovery.study
        participants = None if first.cluster is None else first.n_participants
        notes.append(Note("split", n_first=first.n, participants=participants, n_second=study.n))
    estimates = []
    for part in parts:
        terms, dropped = kept_terms(study, part, options.terms)
        check_paths_are_open(part, terms)
        estimates.append(estimate_part(part, replace(options, terms=terms), considered))
        notes += dropped
    return Estimates(tuple(estimates), level, tuple(notes))


def _split(study: Study, share: float, seed: int) -> tuple[Study, Study]:
    """Two parts with no participant in both, each with its share of every arm. Nothing is imputed before this."""
    check_between("split", share, 0, 1)
    rng, arms = generator(seed, "split"), study.arms()
    sizes = study.counts.astype(np.int64)
    if study.cluster is not None:
        sizes, arms = np.ones(study.n_participants, np.int64), arms[np.unique(study.cluster, return_index=True)[1]]
    taken = np.zeros(len(sizes))
    for arm in np.unique(arms):
        taken[arms == arm] = rng.multivariate_hypergeometric(
            sizes[arms == arm], round(share * sizes[arms == arm].sum())
        )
    if study.cluster is not None:
        taken = taken[study.cluster] * study.counts
    parts = []
    for counts in (taken, study.counts - taken):
        try:
            if not counts.any():
                raise MedgraphError("It is empty.")
            parts.append(checked(study.part(counts)))
        except MedgraphError as error:
            raise MedgraphError(f"split={share:g} leaves a part that cannot be analysed. {error}") from None
    return parts[0], parts[1]
