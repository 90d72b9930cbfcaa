"""The words of every note. Each entry takes the facts of its kind of `Note`, by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from medgraph.core.errors import quoted
from medgraph.core.notes import Note
from medgraph.core.phrases import counted, listed
from medgraph.report.exclusion_text import EXCLUSION_WORDS
from medgraph.report.names import named
from medgraph.report.nomination_notes import NOMINATION_WORDS
from medgraph.report.reading_notes import READING_WORDS
from medgraph.report.survey_text import SURVEY_WORDS
from medgraph.report.visit_notes import VISIT_WORDS
from medgraph.study.no_treatment import NONE_IS_NAMED
from medgraph.study.study import Study

# The facts that hold a column's name, or several.
NAMES_OF_COLUMNS = (
    "name", "names", "treatment", "outcome", "outcomes", "others", "mediators", "covariates", "column", "through",
    "neighbours", "gap", "exposure", "models",
)  # fmt: skip


def worded(note: Note, study: Study | None = None) -> str:
    """With a study, columns go by their labels."""
    facts = dict(note.facts)
    if study is not None and note.kind != "unused_frequencies":  # that one says what to type
        facts |= {key: _labelled(study, value) for key, value in facts.items() if key in NAMES_OF_COLUMNS}
    return WORDS[note.kind](**facts)


def _labelled(study: Study, names: Any) -> Any:
    if isinstance(names, list | tuple):
        return [_labelled(study, name) for name in names]
    return named(study, names) if isinstance(names, str) else names


def all_worded(notes: Iterable[Note], study: Study | None = None) -> list[str]:
    return [worded(note, study) for note in notes]


def size_words(n: float, participants: int | None) -> str:
    people = "" if participants is None else f" of {counted(participants, 'participant')}"
    return counted(n, "observation") + people


def _estimate_words(mediators: Sequence[str]) -> str:
    return f"the effects through {listed(mediators)}" if mediators else "the total effect"


WORDS: dict[str, Callable[..., str]] = {
    **EXCLUSION_WORDS,
    **NOMINATION_WORDS,
    **READING_WORDS,
    **SURVEY_WORDS,
    **VISIT_WORDS,
    # Which rows and columns a study holds.
    "unused_frequencies": lambda name: (
        f"Each row is one observation. If '{name}' holds frequencies, give it as count (--count)."
    ),
    "summary_rows": lambda n: f"Left out the last {counted(n, 'row')}, holding totals or other summaries of the rest.",
    "margin_rows": lambda n, count: f"Left out {counted(n, 'row')} in which {count} is the sum of other rows.",
    "ineligible": lambda n, name: (
        f"Left out {counted(n, 'observation')} where {name} is no. The effects describe the eligible alone; if "
        "treatment changes who is eligible, the arms are no longer alike."
    ),
    "no_treatment": lambda n, treatment: f"Left out {counted(n, 'observation')} with no value of {treatment}.",
    "no_exposure": lambda name, exposure, or_zero: (
        f"{name} counts as missing where {exposure} is {'zero or missing' if or_zero else 'missing'}."
    ),
    "dropped_incomplete": lambda n, total: f"Dropped {n:,.0f} of {total:,} observations as incomplete.",
    "dropped_from_table": lambda n: f"Dropped {counted(n, 'incomplete observation')}.",
    "constant_adjusters": lambda names: f"Not adjusted for, being constant: {listed(names)}.",
    "unusable_helpers": lambda names: (
        f"Not used to impute, being absent, unreadable, doubtful or an identifier: {listed(names, 8)}. "
        "inspect shows how each column is read."
    ),
    # Why a column is set aside. These follow its name.
    "identifier": lambda: "is an identifier",
    "free_text": lambda n_values: f"is free text or an identifier, with {n_values:,} different values",
    "not_numbers_or_levels": lambda: "holds dates or other values that are not numbers or levels",
    "holds_words": lambda words: f"holds words such as {quoted(words, 3)}",
    "no_values": lambda: "has no values",
    "mostly_missing": lambda share: f"is mostly missing ({share:.0%})",
    "absent_in_arm": lambda treatment, arm: f"is absent in the arm {treatment} = {arm}",
    "never_with_outcome": lambda outcome: f"is never given on the same row as {outcome}",
    "doubtful": lambda: "has doubtful values, which inspect shows",
    "constant": lambda: "is constant",
    "constant_in_arm": lambda treatment, arm: f"is constant in the arm {treatment} = {arm}",
    "copy_of_treatment": lambda treatment: f"is a copy of the treatment {treatment}",
    # The course of a loglinear search.
    "backward_from_forward": lambda why: f"The backward pass starts from the forward result, as {worded(why)}.",
    "saturated_too_sparse": lambda: "the saturated table has more cells than can be filled",
    "saturated_too_large": lambda: "the saturated table is too large to fit at every move",
    "too_many_terms": lambda: "the largest model has too many terms",
    "moves_skipped": lambda n, most_cells: (
        f"{n} moves were not tried, as each would need a table of over {most_cells:,} cells."
    ),
    "exploring": lambda: NONE_IS_NAMED,
    "proposals_capped": lambda n, most: (
        f"The search stopped at {most} neighbours for {n:,} of the variables, so some of their edges may be missing."
    ),
    "edges_by_chance": lambda n, pairs: (
        f"Among {pairs:,} pairs, this criterion can admit about {n:,} edges by chance alone. "
        'criterion="bic" allows for the number of pairs.'
    ),
    # Why an undirected graph nominates nothing.
    "isolated": lambda treatment: f"{treatment} is isolated: no candidate depends on it",
    "joined_directly": lambda treatment, outcome: (
        f"{treatment} is joined directly to {outcome}, so nothing separates them"
    ),
    "neighbours_not_complete": lambda treatment, neighbours, gap: (
        f"the neighbours of {treatment} ({listed(neighbours)}) are not complete: no edge joins {listed(gap)}"
    ),
    "nothing_beyond": lambda treatment, neighbours, outcome: (
        ("nothing lies" if outcome is None else f"{outcome} does not lie")
        + f" beyond the neighbours of {treatment} ({listed(neighbours)})"
    ),
    # The reasons for a verdict of the ordered method.
    "moved_and_linked": lambda treatment, outcome: f"{treatment} moves it, and it is linked to {outcome}",
    "declared_route": lambda treatment, outcome, through: (
        f"{treatment} moves it, and it reaches {outcome} through the later {through}"
    ),
    "undeclared_route": lambda outcome, through: (
        f"it reaches {outcome} only through {through}, so it is a mediator only if it comes before {through}"
    ),
    "moved_only": lambda outcome: f"no link to {outcome} was found",
    "linked_only": lambda treatment, outcome: f"it is linked to {outcome}, but {treatment} was not found to move it",
    "no_link": lambda: "neither link was found",
    # And of the undirected method.
    "in_separator": lambda treatment: f"it is in the smallest set that separates {treatment} from the rest",
    "beyond_mediators": lambda treatment: f"{treatment} reaches it only through the mediators",
    "dead_end": lambda: "nothing lies beyond it",
    "no_path": lambda treatment: f"no nominated path joins it to {treatment}",
    # Which effects were estimated.
    "taken_separately": lambda: "Each mediator is taken alone, so the indirect effects overlap and do not add up.",
    "later_than_mediators": lambda names: (
        f"Not adjusted for, being declared later than every mediator: {listed(names)}."
    ),
    "nearest_outcomes": lambda outcomes: (
        f"Effects are estimated on the {len(outcomes)} nearest outcomes, {listed(outcomes)}. "
        "Use mediate for the others."
    ),
    "primary_nominates": lambda outcome, others: (
        f"Candidates were screened against the primary outcome, {outcome}. "
        f"Others may carry the effects on {listed(others)}."
    ),
    "split": lambda n_first, participants, n_second: (
        f"The mediators were selected on {size_words(n_first, participants)}, and the effects estimated on the other "
        f"{n_second:,}."
    ),
    "terms_dropped": lambda terms, mediators: (
        f"The models for {_estimate_words(mediators)} leave out the given terms {quoted(terms)}, which name columns "
        "that are neither mediators nor adjusted for there."
    ),
    "terms_unused": lambda models, mediators: (
        f"The terms for {listed(models)} are not used for {_estimate_words(mediators)}, where there is no such model."
    ),
    "center_unused": lambda names: f"center is not used for {listed(names)}, which discovery did not nominate.",
    "reliability_unused": lambda names: (
        f"reliability is not used for {listed(names)}, which discovery did not nominate."
    ),
    # How far the arms can be compared.
    "beyond_range": lambda treatment, value: (
        f"{treatment} = {value:g} lies outside the data, so the effects rest on extending the models beyond them."
    ),
    "separated": lambda contrast, covariates: (
        f"There is almost no overlap between the arms ({contrast}): they are all but separated by "
        f"{listed(covariates)}, so the effects rest on extrapolation alone."
    ),
    "poor_overlap": lambda contrast, share, covariates: (
        f"The arms ({contrast}) overlap poorly, mainly in {listed(covariates)}: {share:.0%} of the people have few "
        "counterparts in one arm, so their part of the effects rests on extrapolation."
    ),
    # Whose missing values are shifted.
    "every_arm": lambda: "in every arm",
    "treated_arms": lambda: "in the treated",
    "one_arm": lambda treatment, arm: f"where {treatment} = {arm}",
    "nothing_to_shift": lambda column: (
        f"The effects rest on no imputed values{'' if column is None else f' of {column}'}, so none were shifted."
    ),
    "will_not_shift": lambda column: (
        f"The effects will rest on no imputed values{'' if column is None else f' of {column}'}, so the shift "
        "analysis is left out. The other stages go on."
    ),
}
