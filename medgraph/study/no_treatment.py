"""A study with no treatment, which only explores how its variables are associated.

Its rows all lie in one arm of a stand-in column, so that imputation and subsampling need no second path. No graph,
table or sentence shows that column.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.core.options import GROUPS, OPTIONS
from medgraph.core.phrases import listed

NO_TREATMENT = " no treatment"  # no column has this name, as their names are stripped of spaces
NAME_THE_TREATMENT = "Name the treatment's column with treatment (--treatment)."
NONE_IS_NAMED = (
    "No treatment is named, so medgraph explores how the variables are associated. To look for mediators, name it with "
    "treatment (--treatment)."
)
OF_A_TREATMENT = (
    "mediator", "control", "treated", "outcome", "event", "censored", "time", "order", "confounders", "visit",
    "moderator", "split",
    *(option.name for group in ("effects", "sensitivity", "shift") for option in GROUPS[group]),
)  # fmt: skip
ONLY_FOR_SPEED = ("draws", "sampler", "laplace")  # these ask for no result, so none is missed


def refuse_treatment_options(given: Mapping[str, Any]) -> None:
    asked = [name for name in OF_A_TREATMENT if name not in ONLY_FOR_SPEED and _is_asked(name, given.get(name))]
    if given.get("method") == "ordered":
        asked.append('method="ordered"')
    if not asked:
        return
    verb, them = ("need", "them") if len(asked) > 1 else ("needs", "it")
    other_way = "" if "mediator" in asked else f" To explore the associations with no treatment, leave {them} out."
    raise MedgraphError(f"{NAME_THE_TREATMENT} Here {listed(asked)} {verb} one.{other_way}")


def frequency_question(notes: Iterable[Note], untyped: Collection[str]) -> str | None:
    """A table's counts would pass for a variable, and its cells for people. `untyped` are candidates by default."""
    for note in notes:
        if note.kind == "unused_frequencies" and (name := note.facts["name"]) in untyped:
            return (
                f"Does '{name}' hold frequencies? If each row is a cell of a table, say count=\"{name}\" "
                f'(--count "{name}"). If it is a variable, name it among the candidates.'
            )
    return None


def _is_asked(name: str, value: Any) -> bool:
    if value is None or (isinstance(value, list | tuple) and not value):
        return False
    if name == "shift":  # its default is only that of assess_missingness
        return True
    default = OPTIONS[name].default
    return default is None or not np.array_equal(value, default)
