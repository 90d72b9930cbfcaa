"""Which effects follow from a discovery, and how far their intervals are widened for it."""

from collections.abc import Sequence
from dataclasses import replace

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.discovery.method import SelectedGraph
from medgraph.gformula.effects import Estimates
from medgraph.gformula.mediation import Targets, estimate_targets, part_of
from medgraph.study.study import Study

MOST_OUTCOMES = 4  # of those that discovery found
MOST_POSSIBLE = 5  # possible mediators whose effects are estimated
MOST_BESIDE_POSSIBLE = 20  # other candidates that such a fit may have to model; with more it is left out


def nominated_targets(discovery: SelectedGraph, study: Study, options: EffectOptions, is_split: bool) -> Targets:
    """With no mediator, a named outcome still gets its total effect."""
    roles, mediators = study.roles, discovery.strongest(discovery.mediators, limits.MEDIATORS)
    outcomes = roles.outcomes or discovery.outcomes[:MOST_OUTCOMES]
    confounders: tuple[str, ...] = ()
    level, notes = options.interval, []
    if len(mediators) < len(discovery.mediators):
        notes.append(Note("strongest_mediators", n=len(discovery.mediators), names=mediators))
    if mediators:
        adjusted, later = _other_linked(discovery, mediators)
        confounders = (*roles.confounders, *adjusted)
        if later:
            notes.append(Note("later_than_mediators", names=later))
        if not is_split:
            level = _widened(options.interval, len(mediators), discovery.study.n_candidates)
    if len(outcomes) < len(discovery.outcomes):
        notes.append(Note("nearest_outcomes", outcomes=outcomes))
    if roles.other_outcomes:
        notes.append(Note("primary_nominates", outcome=roles.outcome, others=roles.other_outcomes))
    if is_split:
        first = discovery.study
        participants = None if first.person is None else first.n_people
        notes.append(Note("split", n_first=first.n, participants=participants, n_second=study.n))
    parts = [part_of(study, mediators, outcome, confounders) for outcome in outcomes]
    if not roles.outcomes:
        options = replace(options, outcome_is_named=False)
    return Targets(parts, options, level, tuple(notes), are_nominated=True)


def estimate_possible(
    discovery: SelectedGraph, study: Study, options: EffectOptions, is_split: bool
) -> tuple[Estimates | None, list[Note]]:
    """Each possible mediator's effect on the primary outcome, from a fit of its own.

    They get no joint effect, since chance findings of one sign add up to an interval that excludes zero.
    """
    possible = discovery.possible_mediators
    if not possible:
        return None, []
    if not study.roles.outcomes:
        options = replace(options, outcome_is_named=False)
    shown = discovery.strongest(possible, MOST_POSSIBLE)
    adjusted = {name: _other_linked(discovery, [name])[0] for name in shown}
    left_out = None, [Note("possible_not_estimated", names=possible)]
    if max(map(len, adjusted.values())) > MOST_BESIDE_POSSIBLE:
        return left_out
    # Each is taken as the only one added, or chance findings would narrow one another's intervals.
    n_selected = len(discovery.mediators) + 1
    level = options.interval if is_split else _widened(options.interval, n_selected, discovery.study.n_candidates)
    try:
        outcome, confounders = discovery.outcomes[0], study.roles.confounders
        parts = [part_of(study, (name,), outcome, (*confounders, *adjusted[name])) for name in shown]
        marked = (Note("only_possible", names=shown),)
        effects = estimate_targets(study, Targets(parts, options, level, marked, are_nominated=True))
    except MedgraphError:  # settings that suit the nominated mediators must not cost the run its main result
        return left_out
    return effects, [Note("strongest_possible", n=len(possible), names=shown)] if len(shown) < len(possible) else []


def _other_linked(discovery: SelectedGraph, mediators: Sequence[str]) -> tuple[list[str], list[str]]:
    """The other candidates that lead to the outcome: those to adjust for, and those declared later.

    One that follows every mediator confounds none, and adjusting for it would block their paths.
    """
    roles = discovery.study.roles
    others = [name for name in (*discovery.kept_in_outcome_model, *discovery.mediators) if name not in mediators]
    later = [name for name in others if all(roles.comes_before(mediator, name) for mediator in mediators)]
    return [name for name in others if name not in later], later


def _widened(level: float, n_selected: int, n_candidates: int) -> float:
    """It bounds the false coverage rate (Benjamini and Yekutieli, 2005)."""
    return level if n_selected >= n_candidates else 1 - (1 - level) * (n_selected / n_candidates)
