"""The g-formula for chosen mediators of a study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from medgraph.core.errors import MedgraphError, NothingLeft, check_flag
from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.core.threads import core_count, single_blas_thread
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate, run_gformula
from medgraph.gformula.kept_terms import kept_terms
from medgraph.gformula.overlap import check_overlap
from medgraph.gformula.reliability import check_reliability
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


def estimate_named(data: object, given: Mapping[str, Any]) -> Estimates:
    """The effects of the mediators that the user names."""
    options = EffectOptions.among(given)
    check_machine(options)
    check_flag("separately", given["separately"])
    if not as_list(given["mediator"]) or given["outcome"] is None:
        raise MedgraphError("Name the mediator and the outcome (--mediator, --outcome), or let analyze find them.")
    study = build_study(data, given, mediators=given["mediator"])
    names, outcome = study.roles.candidates, study.roles.outcome
    assert outcome is not None
    if not names:
        raise NothingLeft("No usable mediator is left.", study.set_aside)
    options = replace(options, reliability=check_reliability(study, options.reliability))
    groups = [(name,) for name in names] if given["separately"] else [names]
    notes = check_overlap(study, options)
    if len(groups) > 1:
        notes.append(Note("taken_separately"))
    parts = []
    for group in groups:
        part = part_of(study, group, outcome, study.roles.confounders)
        terms, dropped = kept_terms(study, part, options.terms)
        parts.append(estimate_part(part, replace(options, terms=terms), names))
        notes += dropped
    return Estimates(tuple(parts), options.interval, tuple(notes))


@single_blas_thread()
def part_of(study: Study, mediators: tuple[str, ...], outcome: str, confounders: tuple[str, ...]) -> Study:
    """The study of one estimate, with the mediators as its candidates, in their causal order. The rest may help."""
    ranks = {name: study.roles.rank(name) for name in mediators}
    in_order = tuple(
        sorted(mediators, key=lambda name: len(study.roles.order) if ranks[name] is None else ranks[name] or 0)
    )
    part = checked(study.with_roles(candidates=in_order, outcome=outcome, confounders=confounders))
    return with_chosen_helpers(part).collapsed() if part.helpers else part


@single_blas_thread()
def estimate_part(part: Study, options: EffectOptions, considered: tuple[str, ...]) -> Estimate:
    """The g-formula on part of a study. Settings for the other columns that were `considered` are passed over."""
    not_mediators = set(considered) - set(part.roles.candidates)
    unmodelled = not_mediators - {part.roles.outcome, *part.roles.confounders}
    return run_gformula(part, options.without(unmodelled, not_mediators))
