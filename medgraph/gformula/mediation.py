"""The g-formula for chosen mediators of a study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from medgraph.core.errors import MedgraphError, NothingLeft, check_flag
from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.core.processes import in_processes, shared_cores
from medgraph.core.progress import counting
from medgraph.core.threads import core_count, single_blas_thread
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate, run_gformula
from medgraph.gformula.horizon import survival_horizon
from medgraph.gformula.kept_terms import check_paths_are_open, kept_terms, parsed_for_any_part
from medgraph.gformula.modelling import check_visit_options
from medgraph.gformula.overlap import check_overlap
from medgraph.gformula.reliability import check_reliability
from medgraph.gformula.subgroups import subgroups_of
from medgraph.missing.helper_choice import with_chosen_helpers
from medgraph.posterior.stan_runners import require_cmdstan
from medgraph.study.building import build_study, checked
from medgraph.study.roles import as_list
from medgraph.study.study import Study


def check_machine(options: EffectOptions) -> None:
    """Cores or a sampler that are not to be had are refused before any long stage."""
    core_count(options.n_jobs)
    if options.sampler == "cmdstan":
        require_cmdstan()


class Targets(NamedTuple):
    """The estimates that are to be made."""

    parts: list[Study]
    options: EffectOptions
    level: float  # of the intervals
    notes: tuple[Note, ...]
    are_nominated: bool = False


def check_named(given: Mapping[str, Any]) -> None:
    check_flag("separately", given["separately"])
    if not as_list(given["mediator"]) or not as_list(given["outcome"]):
        raise MedgraphError("Name the mediator and the outcome (--mediator, --outcome), or let analyze find them.")


def checked_options(study: Study, options: EffectOptions) -> EffectOptions:
    """Mistakes are refused here, before any fit. Any candidate may be named, as the mediators may not be known yet."""
    timed = [name for name in study.roles.outcomes if study.variables[name].type == "survival"]
    for name in timed or study.roles.outcomes[:1]:
        survival_horizon(replace(study, roles=replace(study.roles, outcome=name)), options.horizon)
    check_visit_options(study, options)
    parsed_for_any_part(study, options.terms)
    subgroups_of(study, options.at)
    return replace(options, reliability=check_reliability(study, options.reliability))


def estimate_named(data: object, given: Mapping[str, Any]) -> Estimates:
    """The effects of the mediators that the user names."""
    options = EffectOptions.among(given)
    check_machine(options)
    check_named(given)
    study = build_study(data, given)
    targets = named_targets(study, checked_options(study, options), given["separately"])
    return estimate_targets(study, targets._replace(notes=(*check_overlap(study, options), *targets.notes)))


def named_targets(study: Study, options: EffectOptions, separately: bool) -> Targets:
    roles = study.roles
    if not roles.candidates:
        raise NothingLeft("No usable mediator is left.", study.set_aside)
    groups = [(name,) for name in roles.candidates] if separately else [roles.candidates]
    parts = [part_of(study, group, outcome, roles.confounders) for outcome in roles.outcomes for group in groups]
    return Targets(parts, options, options.interval, (Note("taken_separately"),) if len(groups) > 1 else ())


def estimate_targets(study: Study, targets: Targets) -> Estimates:
    parts, notes = targets.parts, list(targets.notes)
    kept = [kept_terms(study, part, targets.options.terms) for part in parts]
    for part, (terms, dropped) in zip(parts, kept, strict=True):
        if targets.are_nominated:
            check_paths_are_open(part, terms)
        notes += dropped
    n_workers, cores = shared_cores(targets.options.n_jobs, len(parts))

    def estimate(place: int) -> Estimate:
        return _estimate_part(study, parts[place], replace(targets.options, terms=kept[place][0], n_jobs=cores))

    with in_processes(estimate, range(len(parts)), n_workers) as coming:
        found = coming if len(parts) == 1 else (each for _, each in zip(counting(parts), coming, strict=True))
        estimates = [each.on_cores(targets.options.n_jobs) for each in found]
    return Estimates(tuple(estimates), targets.level, tuple(notes))


@single_blas_thread()
def part_of(study: Study, mediators: tuple[str, ...], outcome: str, confounders: tuple[str, ...]) -> Study:
    """The study of one estimate, with the mediators as its candidates, in their causal order. The rest may help."""
    ranks = {name: study.roles.rank(name) for name in mediators}
    in_order = tuple(
        sorted(mediators, key=lambda name: len(study.roles.order) if ranks[name] is None else ranks[name] or 0)
    )
    part = checked(study.with_roles(candidates=in_order, outcome=outcome, other_outcomes=(), confounders=confounders))
    return with_chosen_helpers(part).collapsed() if part.helpers else part


@single_blas_thread()
def _estimate_part(study: Study, part: Study, options: EffectOptions) -> Estimate:
    """The g-formula on part of a study. Settings for the study's other columns are passed over."""
    roles = study.roles
    not_mediators = {*roles.candidates, *study.set_aside, *roles.confounders, *roles.outcomes}
    not_mediators -= set(part.roles.candidates)
    if not part.roles.candidates:
        not_mediators.add("mediator")  # the key of the mediators' priors
        options = replace(options, interaction=False, mediator_value=None)
    if roles.other_outcomes and part.variables[part.roles.outcomes[0]].type != "survival":
        options = replace(options, horizon=None)
    unmodelled = not_mediators - {*part.roles.outcomes, *part.roles.confounders}
    return run_gformula(part, options.without(unmodelled, not_mediators))
