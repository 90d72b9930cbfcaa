"""What a stage has to tell the reader, as a value. `report/notes.py` puts it into words."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

# The kinds of a study's notes, and of its reasons for setting a column aside, whose facts are only counts, shares,
# columns' names and an `arm`. Any other kind may quote a cell, and so is shown on the terminal alone.
SAVABLE_KINDS = frozenset(
    [
        "absent_in_arm",
        "after_follow_up",
        "constant",
        "constant_adjusters",
        "constant_in_arm",
        "copy_of_treatment",
        "doubtful",
        "dropped_incomplete",
        "excluded",
        "free_text",
        "identifier",
        "ineligible",
        "lonely_strata",
        "margin_rows",
        "may_restate_outcome",
        "measured_once",
        "mostly_missing",
        "never_measured",
        "never_with_outcome",
        "no_exposure",
        "no_treatment",
        "no_values",
        "not_numbers_or_levels",
        "numbered_within",
        "restates_outcome",
        "restating_helpers",
        "strata_pooled",
        "sparse_visits",
        "summary_rows",
        "two_arms",
        "two_arms_too_few",
        "unusable_helpers",
        "unused_frequencies",
        "zero_weights",
    ]
)


@dataclass(frozen=True, init=False)
class Note:
    """A kind, and the facts that its wording needs: `Note("dropped_incomplete", n=12)`."""

    kind: str
    facts: Mapping[str, Any]

    def __init__(self, kind: str, /, **facts: Any) -> None:
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "facts", facts)

    def with_facts(self, **changes: Any) -> Self:
        changed = copy(self)
        object.__setattr__(changed, "facts", {**self.facts, **changes})
        return changed


class WithheldReason(Note):
    """Takes the place of a reason that may quote a cell."""

    def __init__(self) -> None:
        super().__init__("withheld")


def is_savable(note: Note) -> bool:
    return note.kind in SAVABLE_KINDS
