"""The columns and the arms that discovery leaves out, in words."""

from collections.abc import Callable, Sequence

from medgraph.core.notes import Note
from medgraph.core.phrases import counted, listed

FORMS = {
    "outcome": "{outcome}",
    "time": "the follow-up time of {outcome}",
    "rate": "the rate of {outcome}",
    "change": "a sum, difference or ratio of {outcome} and {baseline}",
}
RULES = {
    "copy": "it is a copy of {}, but for units or rounding",
    "cut": "cutting it gives {}",
    "two_cuts": "cutting it on both sides gives {}",
    "categories": "its categories give {}",
    "grouping": "it is a grouping of {}",
}


def _rule_words(outcome: str, form: str, baseline: str | None, rule: str, errors: float) -> str:
    words = RULES[rule].format(FORMS[form].format(outcome=outcome, baseline=baseline))
    return f"{words}, in all but {max(errors, 0.001):.1%} of the rows" if errors else words


def _caution(name: str, is_sure: bool, why: Note) -> str:
    facts = why.facts
    if is_sure:
        return (
            f"{name} restates the secondary outcome {facts['outcome']} ({_rule_words(**facts)}). An effect through it "
            "on that outcome is no finding."
        )
    return (
        f"{name} may restate the outcome ({_rule_words(**facts)}). It is kept, as a very strong mediator could look "
        "the same. If one was worked out from the other, leave it out or name it in exclude (--exclude)."
    )


def _excluded(n: int, names: Sequence[str]) -> str:
    more = [f"{n - len(names):,} more"] if n > len(names) else []
    return f"Excluded {counted(n, 'column')} from the candidates: {listed([*names, *more], len(names) + 1)}."


EXCLUSION_WORDS: dict[str, Callable[..., str]] = {
    "excluded": _excluded,
    "restates_outcome": lambda outcome, form, baseline, rule, errors: (
        f"restates the outcome ({_rule_words(outcome, form, baseline, rule, errors)})"
    ),
    "may_restate_outcome": _caution,
    "restating_helpers": lambda names, outcome: (
        f"Not used to impute, being {outcome} in another form: {listed(names, 8)}. Where such a column is known and "
        f"{outcome} is not, fill {outcome} in from it."
    ),
    "two_arms": lambda n: (
        f"Discovery and its stability use only the two arms compared, and leave out the {counted(n, 'observation')} "
        "in other arms. The models for the effects use every arm."
    ),
    "two_arms_too_few": lambda: (
        "Discovery uses every arm, as the two that are compared have too few clusters or participants between them, or "
        "too few who had both. A nominated candidate may be moved only by another arm."
    ),
}
