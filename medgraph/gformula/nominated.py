"""Which effects follow from a discovery, and how far their intervals are widened for it."""

from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.discovery.method import SelectedGraph
from medgraph.gformula.mediation import Targets, part_of
from medgraph.study.study import Study

MOST_OUTCOMES = 4  # of those that discovery found


def nominated_targets(discovery: SelectedGraph, study: Study, options: EffectOptions, is_split: bool) -> Targets:
    """With no mediator, a named outcome still gets its total effect."""
    roles, mediators = study.roles, discovery.mediators
    outcomes = roles.outcomes or discovery.outcomes[:MOST_OUTCOMES]
    confounders: tuple[str, ...] = ()
    level, notes = options.interval, []
    if mediators:
        # A candidate that follows every mediator confounds none, and adjusting for it would block their paths.
        kept = discovery.kept_in_outcome_model
        later = [name for name in kept if all(roles.comes_before(mediator, name) for mediator in mediators)]
        confounders = (*roles.confounders, *(name for name in kept if name not in later))
        if later:
            notes.append(Note("later_than_mediators", names=later))
        if not is_split and len(mediators) < study.n_candidates:
            # The false coverage rate of Benjamini and Yekutieli (2005).
            level = 1 - (1 - options.interval) * (len(mediators) / study.n_candidates)
    if len(outcomes) < len(discovery.outcomes):
        notes.append(Note("nearest_outcomes", outcomes=outcomes))
    if roles.other_outcomes:
        notes.append(Note("primary_nominates", outcome=roles.outcome, others=roles.other_outcomes))
    if is_split:
        first = discovery.study
        participants = None if first.person is None else first.n_people
        notes.append(Note("split", n_first=first.n, participants=participants, n_second=study.n))
    parts = [part_of(study, mediators, outcome, confounders) for outcome in outcomes]
    return Targets(parts, options, level, tuple(notes), are_nominated=True)
