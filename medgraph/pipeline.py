"""The stages in turn: discovery, its stability, the effects, and their sensitivity."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, NothingLeft, check_whole
from medgraph.core.notes import Note
from medgraph.core.options import MACHINE_OPTIONS, ConfounderOptions, DiscoveryOptions, EffectOptions, ShiftOptions
from medgraph.core.phrases import listed
from medgraph.core.progress import stage
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.method_choice import select_graph
from medgraph.discovery.shortlist import screened_study
from medgraph.gformula.effects import Estimates
from medgraph.gformula.mediation import check_machine, check_named, checked_options, estimate_targets, named_targets
from medgraph.gformula.nominated import estimate_possible, nominated_targets
from medgraph.gformula.overlap import check_overlap
from medgraph.sensitivity.delta_sweep import DeltaSweep, check_feedback, checked_center, checked_deltas, sweep_delta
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
from medgraph.study.choices import levels_used
from medgraph.study.no_treatment import OF_A_TREATMENT, refuse_treatment_options
from medgraph.study.roles import as_list
from medgraph.study.splitting import split_study
from medgraph.study.study import Study
from medgraph.study.withholding import Withheld, withhold

CURVE = (0.3, 0.5, 0.7, 0.9)
SLOW_TO_EXPLORE = 30  # candidates; with more, someone who forgot the treatment is told before the wait
# What only discovery or its subsamples use.
OF_DISCOVERY = (
    "split", "method", "criterion", "space", "max_order", "required", "forbidden", "structural_zeros", "fractions",
)  # fmt: skip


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
    discovery: SelectedGraph | None  # None where the mediators were named
    stability: Frequencies | None
    effects: Estimates | None
    sensitivity: DeltaSweep | None
    missingness: ShiftSweep | None
    arguments: Mapping[str, Any]  # all that a rerun needs besides the data
    source: Source | None
    n_jobs: int
    notes: tuple[Note, ...]
    possible: Estimates | None = None  # the effects of the possible mediators
    progress: bool | None = None  # as it was given, for saving

    @property
    def mediators(self) -> tuple[str, ...]:
        return self.study.roles.candidates if self.discovery is None else self.discovery.mediators

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.study.roles.outcomes or (self.discovery.outcomes if self.discovery else ())


def run_stages(data: object, given: Mapping[str, Any], tell: Callable[[Note], None]) -> Stages:
    """`given` holds every keyword of `analyze`.

    Mistakes are refused before the long stages, and a stage that will have to be left out is told of before them.
    """
    options = EffectOptions.among(given)
    if given["treatment"] is None:
        refuse_treatment_options(given)
    check_machine(options)
    _check_kind_of_run(given)
    design = _stability_design(given["fractions"], given["replicates"])
    with stage("Checking the data"):
        study, withheld = withhold(screened_study(data, given), given)
    try:
        if not study.has_treatment:
            if design and len(study.roles.candidates) > SLOW_TO_EXPLORE:
                tell(Note("exploring"))
            return _exploration(data, study, withheld, given, design)
        return _stages(data, study, withheld, given, design, tell)
    except MedgraphError as error:  # a refusal is never saved, and has to say what to correct
        error.args = (withheld.restored(str(error)),)
        if isinstance(error, NothingLeft):
            error.set_aside = withheld.set_aside
        raise


def _check_kind_of_run(given: Mapping[str, Any]) -> None:
    if given["mediator"] is None:
        if given["separately"]:
            raise MedgraphError("separately is for mediators that you name. Give them as mediator (--mediator).")
        return
    check_named(given)
    if idle := [name for name in OF_DISCOVERY if given[name] is not None]:
        raise MedgraphError(
            f"Named mediators need no discovery, so {listed(idle)} would do nothing. Leave that out, or give "
            "candidates (--candidates) in place of mediator."
        )


def _source(data: object) -> Source | None:
    attrs = getattr(data, "attrs", {})
    path = attrs.get("source")
    return Source(Path(path), attrs.get("sheet"), attrs.get("encoding")) if isinstance(path, str) else None


def _exploration(
    data: object, study: Study, withheld: Withheld, given: Mapping[str, Any], design: dict[float, int]
) -> Stages:
    """With no treatment there is only the graph and its stability."""
    with stage("Discovery"):
        graph = select_graph(study, DiscoveryOptions.among(given))
    stability, n_jobs = None, given["n_jobs"]
    if design:
        with subsampling(graph, design, given["seed"], n_jobs, given["scheduler"]) as finish:
            stability = finish()
    arguments = {name: value for name, value in given.items() if name not in (*MACHINE_OPTIONS, *OF_A_TREATMENT)}
    source, progress = _source(data), given["progress"]
    return Stages(study, withheld, graph, stability, None, None, None, arguments, source, n_jobs, (), None, progress)


def _stages(
    data: object,
    study: Study,
    withheld: Withheld,
    given: Mapping[str, Any],
    design: dict[float, int],
    tell: Callable[[Note], None],
) -> Stages:
    options = checked_options(study, EffectOptions.among(given))
    confounder, shifting = _confounder_options(given, study), _shift_options(given, study)
    split, notes = given["split"], []
    first, second = (study, study) if split is None else split_study(study, split, options.seed)
    with stage("Checking overlap"):
        overlap_notes = check_overlap(second, options)

    def can_shift(studies: Sequence[Study]) -> bool:
        imputed = shiftable(studies)
        if imputed and shifting.column in (None, *imputed):
            return True
        tell(Note("will_not_shift", column=shifting.column))
        return False

    will_shift = bool(shifting.shift) and can_shift([second])
    if given["mediator"] is not None:
        with stage("Checking the data"):
            discovery, targets = None, named_targets(study, options, given["separately"])
    else:
        with stage("Discovery"):
            discovery = select_graph(first, DiscoveryOptions.among(given))
            targets = nominated_targets(discovery, second, options, is_split=split is not None)
    will_shift = will_shift and can_shift(targets.parts)  # the missing values may all be in columns not nominated
    mediators = study.roles.candidates if discovery is None else discovery.mediators
    estimated = {name for part in targets.parts for name in part.roles.candidates}
    passed_over = [name for name in study.roles.candidates if name not in estimated]
    if confounder.delta and (unused := [name for name in confounder.center if name in passed_over]):
        notes.append(Note("center_unused", names=unused))
        confounder = replace(confounder, center={k: v for k, v in confounder.center.items() if k not in unused})

    effects, possible, sensitivity, missingness = None, None, None, None
    with (
        subsampling(discovery, design, options.seed, options.n_jobs, given["scheduler"])
        if discovery and design
        else nullcontext(lambda: None)
    ) as finish_stability:
        if targets.parts:
            with stage("Effects"):
                effects = estimate_targets(second, targets._replace(notes=(*overlap_notes, *targets.notes)))
        stability = finish_stability()
    # The subsamples' workers have ended, which lets the later stages start their own.
    if effects is not None:
        if mediators and confounder.delta:
            with stage("Sensitivity to a confounder"):
                sensitivity = sweep_delta(effects, confounder)
        if will_shift:
            with stage("Sensitivity to missing values"):
                missingness = sweep_shift(effects, shifting)
        elif shifting.shift:
            notes.append(Note("nothing_to_shift", column=shifting.column))
    if discovery is not None:
        with stage("Possible mediators"):
            possible, left_out = estimate_possible(discovery, second, options, is_split=split is not None)
        notes += left_out
    corrected = possible.reliability if possible else {}
    if unused := [name for name in options.reliability if name in passed_over and name not in corrected]:
        notes.append(Note("reliability_unused", names=unused))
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
        possible,
        given["progress"],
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
    if deltas:
        check_feedback(options, study)
    return replace(options, delta=deltas, center=checked_center(options, study.roles.candidates))


def _shift_options(given: Mapping[str, Any], study: Study) -> ShiftOptions:
    """With no shift the stage is skipped."""
    options = ShiftOptions.among(given)
    if not as_list(options.shift):
        if options.column is not None or options.arm is not None:
            raise MedgraphError("column and arm say which missing values to shift, so give shift (--shift) too.")
        return replace(options, shift=[])
    if options.column is not None:
        shifted_column([study], options.column)
    shifted_arms(study, options.arm, options.column or next(iter(shiftable([study])), None))
    return replace(options, shift=checked_shifts(options.shift))
