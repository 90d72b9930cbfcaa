"""The title and the abstract: who was studied, what the treatment does, and what carries it, in plain words."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from medgraph.core.phrases import counted, listed
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.ordered import ChainGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.gformula.arm_means import arm_means
from medgraph.gformula.effect_rows import at_level, excludes_zero, headline_rows, in_order, rows_of
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimands import sequence_of
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.path_contrasts import Leg, PathContrasts
from medgraph.pipeline import Stages
from medgraph.report import (
    array_text,
    association_text,
    competing_text,
    correction_text,
    crossover_text,
    exploration_text,
    nomination_text,
    possible_text,
    study_text,
    subgroup_text,
)
from medgraph.report.effect_phrases import Quantity, arm_words, change, quantity, share, size, unit_sentence, verb
from medgraph.report.effects_text import mediators_named
from medgraph.report.names import all_named, named
from medgraph.report.notes import all_worded
from medgraph.report.remembering import remembered
from medgraph.study.study import Contrast, Study

WIDEST_SHARE = 1.0  # the span of the interval of a share that is worth quoting
MOST_NAMED = 3  # in a title, or beside the effect that they carry together
MOST_ARMS = 6


def title(result: Stages) -> str:
    study, mediators, discovery = result.study, result.mediators, result.discovery
    if isinstance(discovery, UndirectedGraph) and not study.has_treatment:
        return exploration_text.headline(discovery)
    treatment = named(study, study.roles.treatment)
    if not study.roles.outcomes:
        return association_text.headline(study, mediators, result.outcomes)
    outcomes = all_named(study, result.outcomes, 4)
    subject = f"association of {treatment} with {outcomes}"
    if result.arguments.get("randomized"):
        subject = f"effect of {treatment} on {outcomes}"
    if mediators:
        return f"The {subject}, and how much of it passes through {_mediator_words(study, mediators)}"
    if discovery is not None and discovery.possible_mediators:
        possible = all_named(study, discovery.possible_mediators, MOST_NAMED)
        return f"No mediator of the {subject} passed the threshold; possible: {possible}"
    return f"No mediator was found for the {subject}"


@remembered
def abstract(result: Stages) -> list[str]:
    """One text for each paragraph."""
    study, effects = result.study, result.effects
    if isinstance(result.discovery, UndirectedGraph) and not study.has_treatment:
        opening = [f"We analysed {study_text.size(study)}.", *_never_tested(study)]
        return [" ".join(opening), *exploration_text.finding(result.discovery)]
    blocks = [[_who(result), *crossover_text.finding(study), *_selection(result), *_never_tested(study)]]
    if effects is not None:
        for estimate in effects.parts:
            for contrast in estimate.study.contrasts:
                blocks += _findings(effects, estimate, contrast)
        blocks.append(subgroup_text.findings(effects))
    blocks.append(possible_text.finding(result.possible))
    if isinstance(result.discovery, ChainGraph) and not result.mediators:
        blocks.append(nomination_text.plain_detectable_lines(result.discovery))
    if effects is not None:
        blocks.append(_how_to_read(effects))
    return [" ".join(block) for block in blocks if block]


def _mediator_words(study: Study, mediators: Sequence[str]) -> str:
    return all_named(study, mediators) if len(mediators) <= MOST_NAMED else f"{len(mediators)} mediators"


def _who(result: Stages) -> str:
    study = result.study
    treatment, sizes = named(study, study.roles.treatment), study.arm_sizes()
    arms = ""
    if 0 < len(sizes) <= MOST_ARMS:
        unit = "" if study.person is None else "observations: "
        each = (f"{n:,} with {arm_words(study, code, True)}" for code, n in enumerate(sizes.values()))
        arms = f" ({unit}{'; '.join(each)})"
    weighted = "" if study.sampling_weights is None else ", weighted to stand for their population"
    design = f", with {treatment} randomised" if result.arguments.get("randomized") else f", compared by {treatment}"
    return f"We analysed {study_text.size(study)}{weighted}{design}{arms}."


def _selection(result: Stages) -> list[str]:
    study, mediators, discovery = result.study, result.mediators, result.discovery
    if discovery is None:
        return []
    if not study.roles.candidates:
        return ["No mediator is nominated, as every candidate was set aside."]
    among = counted(study.n_candidates, "candidate")
    if mediators and not study.roles.outcomes:
        lines = [f"Of {among} tested, the search singles out {all_named(study, mediators)}."]
    elif mediators:
        are = "are nominated as mediators" if len(mediators) > 1 else "is nominated as a mediator"
        lines = [f"Of {among} tested, {all_named(study, mediators)} {are}, being linked to treatment and outcome."]
    else:
        lines = [f"No mediator is nominated from the {among} tested."]
    if possible := discovery.possible_mediators:
        are = "are possible mediators, with" if len(possible) > 1 else "is a possible mediator, with"
        lines.append(f"{all_named(study, possible, 5)} {are} some evidence but too little to be nominated.")
    return lines


def _never_tested(study: Study) -> list[str]:
    lines = []
    if study.set_aside:
        lines.append(f"Set aside as unusable, and so never tested: {all_named(study, study.set_aside, 8)}.")
    if n_unusable := array_text.n_set_aside(study):
        lines.append(f"Never tested, being constant or mostly missing: {counted(n_unusable, 'column')} of the array.")
    for note in study.notes:
        if note.kind == "excluded":
            names = [named(study, name) for name in note.facts["names"][:8]]
            more = [f"{note.facts['n'] - len(names):,} more"] if note.facts["n"] > len(names) else []
            lines.append(f"Excluded on request, and so never tested: {listed([*names, *more])}.")
    return lines


def _findings(effects: Estimates, estimate: Estimate, contrast: Contrast) -> list[list[str]]:
    """A paragraph on the total effect, and one on what carries it."""
    rows = in_order(headline_rows(effects.table, estimate, contrast.label), ("total", "nie", "iie", "sie", "nde"))
    of = quantity(estimate, estimate.headline_measure(contrast.label))
    if not estimate.options.outcome_is_named:
        return [[association_text.sentence(estimate.study, contrast.label, of, rows)]]
    total = [_total(estimate, contrast, rows[0], of), *_risks(effects, estimate, contrast, of)]
    total += _other_measures(effects, estimate, contrast)
    if not estimate.study.roles.candidates:
        return [total]
    outcome = estimate.study.roles.outcome
    if estimate is not next(part for part in effects.parts if part.study.roles.outcome == outcome):
        total = []  # mediators that are taken separately share it
    return [total, [*_split(effects, estimate, contrast, of), *competing_text.link_sentences(estimate)]]


def _total(estimate: Estimate, contrast: Contrast, row: Any, of: Quantity) -> str:
    study, is_trial = estimate.study, bool(estimate.options.randomized)
    treated, control = (arm_words(study, arm, is_trial) for arm in (contrast.treated, contrast.control))
    opening = f"Compared with {control}"
    if not is_trial and study.roles.baseline:
        opening += f", and adjusted for {all_named(study, study.roles.baseline, 4)}"
    if not excludes_zero(row):
        link = "effect on" if is_trial else "association with"
        return f"{opening}, {treated} has no clear {link} {of.words}: the estimate is {change(row, of)}."
    if is_trial:
        return f"{opening}, {treated} {verb(row)} {of.words} by {size(row, of)}."
    return f"{opening}, {treated} is associated with {change(row, of)} in {of.words}."


def _risks(effects: Estimates, estimate: Estimate, contrast: Contrast, of: Quantity) -> list[str]:
    """A difference in percentage points means little without the risks that it lies between."""
    leading = estimate.headline_measure(contrast.label)
    means = [own for own in arm_means(effects, estimate, contrast.label) if own.measure == leading]
    if of.factor == 1 or not means:
        return []
    arms = {contrast.control: means[-1].control, contrast.treated: means[-1].treated}
    is_trial = bool(estimate.options.randomized)
    each = (f"{mean.estimate:.1%} with {arm_words(estimate.study, arm, is_trial)}" for arm, mean in arms.items())
    return [f"The models put it at {listed(each)}."]


def _other_measures(effects: Estimates, estimate: Estimate, contrast: Contrast) -> list[str]:
    """For survival, the risks and the mean time that do not lead. Among levels, why this one does."""
    family = estimate.models[-1].family
    if family.variable.type != "survival":
        if len(family.measures) == 1:
            return []
        return [f"Of the outcome's {len(family.measures)} levels, this one differs most; the tables give them all."]
    table, sentences = rows_of(effects.table, estimate), []
    table = table[(table["contrast"] == contrast.label) & (table["scale"] == "difference")]
    for measure in family.measures[1:]:
        of = quantity(estimate, measure)
        for row in in_order(at_level(table, measure.level), ("total",)):
            unclear = "" if excludes_zero(row) else "no clear difference: the estimate is "
            sentences.append(f"In {of.words}, there is {unclear}{change(row, of)}.")
    return sentences


@single_blas_thread()
def _split(effects: Estimates, estimate: Estimate, contrast: Contrast, of: Quantity) -> list[str]:
    study, table = estimate.study, headline_rows(effects.table, estimate, contrast.label)
    total, indirect, direct, proportion = in_order(table, ("total", "nie", "nde", "proportion_mediated"))
    parts = in_order(table, ("sie",)) or in_order(table, ("iie",))
    through = _mediator_words(study, study.roles.candidates)
    has_several = len(effects.parts) > 1 or len(study.contrasts) > 1
    is_survival = estimate.models[-1].family.variable.type == "survival"
    which = f" ({contrast.label})" if len(study.contrasts) > 1 else ""
    on = f" on {of.words}{which}" if has_several or is_survival else ""
    the = "The" if estimate.options.randomized else "If the link is causal, the"
    indirect_words = f"{the} indirect effect{on}, which passes through {through}, is"
    paths = PathContrasts(estimate, contrast, indirect.interval)
    moved = partial(_how_moved, paths, arm_words(study, contrast.treated, bool(estimate.options.randomized)))
    sentences = [] if parts else [f"{words}." for words in map(moved, study.roles.candidates) if words]
    unclear = "" if excludes_zero(indirect) else "unclear and may be zero: the estimate is "
    sentences.append(f"{indirect_words} {unclear}{change(indirect, of)}.")
    if _share_has_meaning(total, indirect, direct, parts):
        is_precise = proportion.upper - proportion.lower <= WIDEST_SHARE
        sentences.append(
            f"That is about {share(proportion)} of the total."
            if is_precise
            else "Its share of the total is too uncertain to quote."
        )
        if is_precise and proportion.upper > 1:
            sentences.append("A share over 100% would mean that the other routes work the opposite way.")
    sentences += _each_mediator(study, parts, of, moved)
    unclear = "" if excludes_zero(direct) else "unclear: the estimate is "
    sentences.append(f"The direct effect, by all other routes, is {unclear}{change(direct, of)}.")
    are_opposed = indirect.estimate * direct.estimate < 0 and excludes_zero(indirect)
    if are_opposed and excludes_zero(direct):
        sentences.append("The indirect and direct effects work in opposite directions, so no share is given.")
    elif excludes_zero(indirect) and not excludes_zero(total):
        sentences.append("As the total may be zero, no share of it is given.")
    elif are_opposed:
        sentences.append("So the indirect effect is as large as the total, and may be all of it.")
    return sentences


def _how_moved(paths: PathContrasts, treated: str, name: str) -> str:
    """A clause, from the path diagram's own arrow. It is empty where that has no number."""
    study = paths.estimate.study
    leg = paths.to_mediator(name) if name in paths.mediators else None
    if not isinstance(leg, Leg):
        return ""
    subject, ways = named(study, name), ("lower", "higher")
    if (variable := paths.mediators[name].family.variable).type == "binary":
        subject, ways = f"{subject} = {variable.event}", ("less common", "more common")
    way = ways[leg.estimate > 0] if excludes_zero(leg) else "not clearly different"
    is_later = sequence_of(study) and any(study.roles.comes_before(other, name) for other in paths.mediators)
    return f"{subject} is {way} with {treated}" + (" at equal values of the earlier mediators" if is_later else "")


def _are_opposed(parts: Sequence[Any]) -> bool:
    return len({row.estimate > 0 for row in parts if excludes_zero(row)}) > 1


def _share_has_meaning(total: Any, indirect: Any, direct: Any, parts: Sequence[Any]) -> bool:
    has_one_sign = all(row.estimate * total.estimate >= 0 for row in (indirect, direct)) and not _are_opposed(parts)
    return excludes_zero(total) and excludes_zero(indirect) and has_one_sign


def _each_mediator(study: Study, parts: Sequence[Any], of: Quantity, moved: Callable[[str], str]) -> list[str]:
    """The largest clear parts. The tables have the rest."""

    def through(row: Any) -> str:
        return mediators_named(study, row.mediator)

    def subject(row: Any) -> str:
        return f"{clause}, and this" if (clause := moved(row.mediator)) else through(row)

    clear = sorted(filter(excludes_zero, parts), key=lambda row: -abs(row.estimate))
    unclear = [row for row in parts if not excludes_zero(row)]
    sentences = [f"{subject(row)} accounts for {change(row, of)} in the outcome." for row in clear[:MOST_NAMED]]
    if rest := clear[MOST_NAMED:]:
        sentences.append(f"The tables give the smaller parts of {len(rest)} more.")
    if unclear:
        names = listed(map(through, unclear)) if len(unclear) <= MOST_NAMED else f"{len(unclear)} of the mediators"
        sentences.append(f"The part through {'each of ' if len(unclear) > 1 else ''}{names} may be zero.")
    if _are_opposed(parts):
        sentences.append("Some mediators work against the others, so no share of the total is given.")
    return sentences


def _how_to_read(effects: Estimates) -> list[str]:
    sentences = all_worded(note for note in effects.notes if note.kind in ("taken_separately", "strongest_mediators"))
    sentences += filter(None, dict.fromkeys(map(unit_sentence, effects.parts)))
    sentences.append("Each interval is the range that is credible given the data and the models.")
    if effects.level != effects.options.interval:
        sentences.append("Those of the parts are widened, as the same data chose the mediators.")
    if effects.choice_factors:
        sentences.append("Picking the outcome's level that differs most has widened its intervals.")
    return sentences + correction_text.summary_lines(effects)
