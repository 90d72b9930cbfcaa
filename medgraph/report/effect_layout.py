"""The rows of a table of effects: each part under its total, nothing twice, and the notes that explain them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from medgraph.gformula.estimate import Estimate
from medgraph.gformula.single_paths import ARROW
from medgraph.report.names import all_named, label_of, named
from medgraph.report.table_cells import INDENT, decimals_for, estimate_text, number

# Each variant, the effect that it is a variant of, and its name.
VARIANTS = {
    "nie_control": ("nie", "indirect effect under control"),
    "nie_treated": ("nie", "indirect effect under treatment"),
    "nde_control": ("nde", "direct effect with mediators as under control"),
    "nde_treated": ("nde", "direct effect with mediators as under treatment"),
    "cde": ("nde", "controlled direct effect"),
}


class Line(NamedTuple):
    depth: int
    name: str
    row: Any  # of the table of effects

    @property
    def heading(self) -> str:
        return INDENT * self.depth + self.name


def of_kind(rows: Sequence[Any], effect: str) -> list[Any]:
    return [row for row in rows if row.effect == effect]


def even_decimals(rows: Sequence[Any]) -> int:
    """Two digits of the total's margin of error, and at least one of the indirect effect's."""
    digits = {"total": 2, "nie": 1}
    return max(decimals_for((row.upper - row.lower) / 2, digits[row.effect]) for row in rows if row.effect in digits)


def is_nil(row: Any, decimals: int, nil: float = 0.0) -> bool:
    return {number(value, decimals) for value in (row.estimate, row.lower, row.upper)} == {number(nil, decimals)}


def is_confounded(estimate: Estimate) -> bool:
    """Then the indirect and direct effects are interventional, and need not add up to the total."""
    return any(world.natural for world in estimate.plan.worlds)


def decomposition(estimate: Estimate, rows: Sequence[Any]) -> list[Line]:
    """The total and its parts, from one measure's rows on one scale."""
    study, mediators = estimate.study, estimate.study.roles.candidates
    lines = [Line(0, "Total effect", *of_kind(rows, "total"))]
    if not mediators:
        return lines
    through = label_of(study, mediators[0]) if len(mediators) == 1 else f"all {len(mediators)} mediators"
    through = "both mediators" if len(mediators) == 2 else through
    indirect = Line(1, f"Indirect effect, through {through}", *of_kind(rows, "nie"))
    direct, rest = Line(1, "Direct effect", *of_kind(rows, "nde")), of_kind(rows, "remainder")
    in_sequence = _in_sequence(estimate, rows)
    if in_sequence or len(mediators) == 1:
        return [*lines, indirect, *in_sequence, direct, *(Line(1, "Remainder", row) for row in rest)]
    parts = [Line(2, f"Through {label_of(study, row.mediator)}", row) for row in of_kind(rows, "iie")]
    remainder = Line(2, "Remainder", *rest)
    if not is_confounded(estimate):
        return [*lines, indirect, *parts, remainder, direct]
    # This remainder completes the total, and not the joint indirect effect, which so stands apart.
    return [*lines, *(line._replace(depth=1) for line in (*parts, direct, remainder)), indirect._replace(depth=0)]


def _in_sequence(estimate: Estimate, rows: Sequence[Any]) -> list[Line]:
    study, lines = estimate.study, []
    for row in of_kind(rows, "sie"):
        group = [name for name in study.roles.candidates if f", {name}, " in f", {row.mediator}, "]
        lines.append(Line(2, f"Through {', '.join(label_of(study, name) for name in group)}, in sequence", row))
        for each in of_kind(rows, "iie"):
            if each.mediator in group:
                lines.append(Line(3, f"Through {label_of(study, each.mediator)} alone", each))
        for each in of_kind(rows, "path"):
            steps = each.mediator.split(ARROW)
            # The last mediator has one path, which is its effect in sequence.
            if steps[0] == row.mediator != study.roles.candidates[-1]:
                lines.append(Line(3, f"Path via {' then '.join(label_of(study, name) for name in steps)} only", each))
    return lines


def distinct_variants(rows: Sequence[Any], decimals: int) -> tuple[list[Line], list[str]]:
    """The variants that would not repeat a row digit for digit, and notes on those that would."""
    names = {"nie": "indirect effect", "nde": "direct effect"}
    printed = {(row.effect, estimate_text(row, decimals)): names[row.effect] for row in rows if row.effect in names}
    lines, equal = [], dict[str, list[str]]()
    for effect, (kind, name) in VARIANTS.items():
        for row in of_kind(rows, effect):
            twin = printed.setdefault((kind, estimate_text(row, decimals)), name)
            if twin == name:
                lines.append(Line(0, name.capitalize(), row))
            else:
                equal.setdefault(twin, []).append(name)
    return lines, [
        f"Equal to the {twin}, and so not repeated: the {'; the '.join(own)}." for twin, own in equal.items()
    ]


def held_words(estimate: Estimate) -> str:
    study, held = estimate.study, []
    for name, value in zip(study.roles.candidates, estimate.fixed, strict=True):
        levels = study.variables[name].levels
        held.append(f"{named(study, name)} at {levels[int(value)] if levels else format(value, '.4g')}")
    return f"The controlled direct effect is the effect with everyone held at the same values: {', '.join(held)}."


def definitions(estimate: Estimate, lines: Sequence[Line]) -> list[str]:
    study, shown = estimate.study, {line.row.effect for line in lines}
    notes = ["The total effect compares everyone under treatment with everyone under control."]
    if "nie" in shown:
        notes[0] += (
            " The indirect effect is the part that passes through the mediators, and the direct effect does not."
        )
    if "iie" in shown:
        notes.append("The effect through one mediator shifts that mediator and leaves the others as they were.")
    if "sie" in shown:
        notes.append("An effect in sequence includes what passes on through later mediators.")
    if {"iie", "sie"} <= shown:
        notes.append("The effects through single mediators need not add up to that of their group.")
    if "path" in shown:
        notes.append("The last mediator has a single path, which is its effect in sequence.")
    if estimate.plan.unidentified:
        paths = [" then ".join(named(study, name) for name in path.split(ARROW)) for path in estimate.plan.unidentified]
        notes.append(f"Left out, as the data cannot identify them: the single paths via {'; '.join(paths)}.")
    if "remainder" in shown:
        notes.append("The remainder is what the other parts leave, as the variables on the paths act together.")
    if "nie" in shown and study.roles.confounders:
        notes.append(
            f"The parts are interventional effects, adjusted for {all_named(study, study.roles.confounders, 6)}."
        )
    if any(line.row.effect == "nie" and not line.depth for line in lines):
        notes.append("The joint indirect effect overlaps with the single mediators' effects, and is not added to them.")
    return notes
