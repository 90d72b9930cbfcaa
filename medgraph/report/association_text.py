"""With no outcome named, nothing says which variable comes first, so the words are of association and not of cause."""

from collections.abc import Sequence
from typing import Any

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import excludes_zero
from medgraph.report.formats import interval_text
from medgraph.study.roles import Roles

READING = (
    "No outcome was named, and the data cannot say which of two variables comes first. So these are associations: the "
    "tables call the parts indirect and direct, but they are effects only if the design puts the variables in this "
    "order. If it does, name the outcome with outcome (--outcome)."
)
NOT_CAUSAL = "These associations would be causal effects only under the assumptions listed below."
IF_CAUSAL = "Suppose that the association is causal."
METHOD = (
    "No outcome was named in advance, so the variables beyond the separating set were taken as responses, and the "
    "results are reported as associations."
)


def headline(treatment: str, mediators: Sequence[str], outcomes: Sequence[str]) -> str:
    if not mediators:
        return f"No set of variables was found to separate {treatment} from the others"
    verb = "separate" if len(mediators) > 1 else "separates"
    return f"{listed(mediators)} {verb} {treatment} from {listed(outcomes, 4)}: an association, not a causal finding"


def title(roles: Roles, contrast: str, target: str | None) -> str:
    return f"Association of {roles.treatment} ({contrast}) with {target}, split by {listed(roles.candidates)}"


def sentence(roles: Roles, contrast: str, measure: str, rows: Sequence[Any]) -> str:
    """`rows` are the total, the indirect part, any parts of that, and the direct part."""
    total, indirect, *parts, direct = (interval_text(row.estimate, row.lower, row.upper) for row in rows)
    separator = listed(roles.candidates)
    words = (
        f"{roles.treatment} ({contrast}) is associated with a difference of {total} in the {measure}. Of that, "
        f"{indirect} goes with the difference in {separator}, and {direct} remains at equal {separator}."
    )
    for row, part in zip(rows[2:-1], parts, strict=True):
        words += f" With {row.mediator}: {part}." if row.effect == "iie" else ""
    return words if excludes_zero(rows[1]) else f"{words} The data leave open that the first part is zero."
