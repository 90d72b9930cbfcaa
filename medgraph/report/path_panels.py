"""What the path diagram says: the words and numbers of each box and arrow."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effect_rows import headline_rows
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimands import sequence_of
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.path_contrasts import Leg, Obstacle, PathContrasts
from medgraph.report.effect_layout import even_decimals, is_nil
from medgraph.report.model_names import measure_words
from medgraph.report.names import label_of
from medgraph.report.table_cells import decimals_for, estimate_text
from medgraph.report.visit_text import at_last_visit, visit_label
from medgraph.study.study import Contrast
from medgraph.study.variables import Variable

MOST_MEDIATORS = 8
MOST_ROWS = 14  # that a page holds
ROWS_OF_A_PANEL = 2  # besides its mediators
OBSTACLES = {
    "categories": "differs by category",
    "turns": "rises and falls",
    "arms": "differs by arm",
    "visits": "spread over the visits",
    "measurement_error": "measured with error",
}
NO_NUMBER = "no single number"


class Arrow(NamedTuple):
    above: str
    below: str = ""


class Lane(NamedTuple):
    """One mediator's box, with the arrows into it and out of it."""

    name: str
    effects: list[str]
    into: Arrow
    onward: Arrow
    to_next: str | None  # the words on the arrow to the next box, where the declared order gives one


class Panel:
    """One outcome and contrast. It has several estimates where the mediators were taken separately."""

    def __init__(self, effects: Estimates, estimates: Sequence[Estimate], contrast: Contrast) -> None:
        self.estimates, self.contrast, self.study = estimates, contrast, estimates[0].study
        self.is_causal, self.is_separate = effects.options.outcome_is_named, len(estimates) > 1
        self.owners = {name: estimate for estimate in estimates for name in estimate.study.roles.candidates}
        self.rows = {
            estimate: {
                (row.effect, row.mediator if row.effect in ("iie", "sie") else None): row
                for row in headline_rows(effects.table, estimate, contrast.label).itertuples()
                if row.effect in ("total", "nde", "nie", "iie", "sie", "remainder")
            }
            for estimate in estimates
        }
        self.decimals = even_decimals([row for own in self.rows.values() for row in own.values()])
        strongest = sorted(self.owners, key=lambda name: -abs(self._indirect(name).estimate))[:MOST_MEDIATORS]
        self.mediators = [name for name in self.owners if name in strongest]
        self.is_ordered = bool(sequence_of(self.study)) and not self.study.visits

    def _indirect(self, name: str) -> Any:
        rows = self.rows[self.owners[name]]
        return rows.get(("iie", name)) or rows.get(("sie", name)) or rows["nie", None]

    def level_of(self, effect: str) -> float:
        return float(self.rows[self.estimates[0]][effect, None].interval)

    def _line(self, effect: str, estimate: Estimate | None = None, row: Any = None) -> str:
        causal, associated = {
            "total": ("Total effect", "Whole difference"),
            "nde": ("Direct effect", "Direct part"),
            "nie": ("Indirect", "Indirect part"),
            "remainder": ("Remainder", "Remainder"),
        }[effect]
        row = row or self.rows[estimate or self.estimates[0]][effect, None]
        return f"{causal if self.is_causal else associated}: {estimate_text(row, self.decimals)}"

    @property
    def treatment(self) -> tuple[str, str]:
        return label_of(self.study, self.study.roles.treatment), self.contrast.label

    @property
    def outcome(self) -> tuple[str, str]:
        """Its name, and what is measured of it."""
        estimate = self.estimates[0]
        family, measure = estimate.models[-1].family, estimate.headline_measure(self.contrast.label)
        if family.variable.type == "survival" or family.variable.exposure:
            words = measure_words(family, measure, partial(label_of, self.study))
        else:
            words = "mean" if measure.level is None else f"probability of “{measure.level}”"
        return label_of(self.study, family.variable.column), words + at_last_visit(estimate)

    @property
    def direct(self) -> Arrow:
        if self.is_separate:
            return Arrow("Direct: see each mediator's box", NO_NUMBER)
        return Arrow(self._line("nde" if self.mediators else "total"))

    @property
    def totals(self) -> list[str]:
        """The lines under the diagram."""
        if self.is_separate or not self.mediators:
            return []
        lines, rows = [self._line("total")], self.rows[self.estimates[0]]
        if len(self.owners) > 1:
            lines.append(self._line("nie").replace(":", f", through the {len(self.owners)} mediators together:", 1))
        if (left := rows.get(("remainder", None))) and not is_nil(left, self.decimals):
            lines.append(self._line("remainder"))
        return lines

    @single_blas_thread()
    def lanes(self) -> list[Lane]:
        lanes = []
        paths = {
            estimate: PathContrasts(estimate, self.contrast, self.level_of("nie"))
            for estimate in dict.fromkeys(self.owners[name] for name in self.mediators)
        }
        for name, following in pairwise([*self.mediators, ""]):
            estimate = self.owners[name]
            own, variable = paths[estimate], estimate.study.variables[name]
            effects = [self._line("nie", row=self._indirect(name))]
            if self.is_separate:
                effects += [self._line("nde", estimate), self._line("total", estimate)]
            to_next = None
            if self.is_ordered and following and self.study.roles.comes_before(name, following):
                to_next = ", ".join(_arrow(own.from_mediator(name, following), variable))
            scale = self._scale(own.mediators[name].family.variable, estimate)
            into, onward = _arrow(own.to_mediator(name), scale), _arrow(own.from_mediator(name), variable)
            lanes.append(Lane(label_of(estimate.study, name), effects, into, onward, to_next))
        return lanes

    def _scale(self, variable: Variable, estimate: Estimate) -> str:
        """What the treatment's effect on a mediator is a difference in."""
        words = "difference in mean rank" if variable.type == "ordinal" else "mean difference"
        if variable.type == "binary":
            words = f"difference in probability of “{variable.event}”"
        elif variable.exposure:
            words = f"difference per unit of {label_of(estimate.study, variable.exposure)}"
        if variable.visit is not None:
            visits = label_of(self.study, str(self.study.roles.visit))
            words += f", at {visits} {visit_label(self.study.visits[variable.visit])}"
        return words


def _arrow(leg: Leg | Obstacle, scale: str | Variable) -> Arrow:
    """`scale` is the words under the number, or the mediator whose rise it is for."""
    if isinstance(leg, str):
        return Arrow(OBSTACLES[leg], "no corrected number" if leg == "measurement_error" else NO_NUMBER)
    if isinstance(scale, Variable):
        if scale.type == "binary":
            scale = f"“{scale.event}” vs “{scale.levels[0]}”"
        elif scale.levels:
            scale = "per level"
        else:
            scale = "per unit" if leg.step == 1 else f"per {leg.step:,.10g} units"
    return Arrow(
        estimate_text(leg, decimals_for((leg.upper - leg.lower) / 2)), scale + (", on average" if leg.varies else "")
    )


def panels_of(effects: Estimates) -> tuple[list[Panel], int]:
    """As many as fit a page, and the number left out."""
    groups: dict[tuple[str, Contrast, Any], list[Estimate]] = {}
    for estimate in effects.parts:
        for contrast in estimate.study.contrasts:
            level = estimate.headline_measure(contrast.label).level
            groups.setdefault((estimate.models[-1].name, contrast, level), []).append(estimate)
    panels: list[Panel] = []
    room = MOST_ROWS
    for (_, contrast, _), estimates in groups.items():
        panel = Panel(effects, estimates, contrast)
        room -= ROWS_OF_A_PANEL + len(panel.mediators)
        if panels and room < 0:
            break
        panels.append(panel)
    return panels, len(groups) - len(panels)
