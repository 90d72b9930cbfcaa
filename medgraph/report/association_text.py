"""With no outcome named, nothing says which variable comes first, so the words are of association and not of cause."""

from collections.abc import Sequence
from typing import Any

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import excludes_zero
from medgraph.report.effect_phrases import Quantity, signed
from medgraph.report.names import all_named, label_of, named
from medgraph.study.study import Study

READING = (
    "No outcome was named, and the data cannot say which of two variables comes first. So these are associations: the "
    "tables call the parts indirect and direct, but they are effects only if the design puts the variables in this "
    "order. If it does, name the outcome with outcome (--outcome)."
)
IF_CAUSAL = "Suppose that the association is causal."
METHOD = (
    "No outcome was named in advance, so the variables beyond the separating set were taken as responses, and the "
    "results are reported as associations."
)


def headline(study: Study, mediators: Sequence[str], outcomes: Sequence[str]) -> str:
    treatment = named(study, study.roles.treatment)
    if not mediators:
        return f"No set of variables was found to separate {treatment} from the others"
    return (
        f"{all_named(study, mediators)} may account for the link of {treatment} with {all_named(study, outcomes, 4)}: "
        "an association, not a causal finding"
    )


def title(study: Study, contrast: str, target: str | None) -> str:
    split = listed(label_of(study, name) for name in study.roles.candidates)
    return f"Association of {label_of(study, study.roles.treatment)} ({contrast}) with {target}, split by {split}"


def sentence(study: Study, contrast: str, of: Quantity, rows: Sequence[Any]) -> str:
    """`rows` are the total, the indirect part, any parts of that, and the direct part."""
    total, indirect, *parts, direct = rows
    separator = all_named(study, study.roles.candidates)
    link = "is associated with a difference of" if excludes_zero(total) else "is not clearly associated with"
    amount = f"{signed(total, of)} in {of.words}"
    if not excludes_zero(total):
        amount = f"{of.words}: the difference is {signed(total, of)}"
    words = (
        f"{named(study, study.roles.treatment)} ({contrast}) {link} {amount}. Of that, {signed(indirect, of)} goes "
        f"with the difference in {separator}, and {signed(direct, of)} remains at equal {separator}."
    )
    if not excludes_zero(indirect):
        words += " The first part may be zero."
    return words + "".join(
        f" The part that goes with {named(study, row.mediator)} is {signed(row, of)}."
        for row in parts
        if row.effect == "iie"
    )
