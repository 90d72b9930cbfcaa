"""The effects as a journal prints them: the arms' means, the differences, ratios and the four-way decomposition."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from medgraph.families.family import Categorical, Measure
from medgraph.gformula.arm_means import arm_means
from medgraph.gformula.effect_rows import all_rows_of, at_level, excludes_zero, headline_rows
from medgraph.gformula.effects import Estimates
from medgraph.gformula.effects import summarise as summarise_draws
from medgraph.gformula.estimands import INTERACTIONS
from medgraph.gformula.estimate import Estimate
from medgraph.pipeline import Stages
from medgraph.report import effect_layout
from medgraph.report.document import Table
from medgraph.report.effect_layout import Line, decomposition, even_decimals, is_nil, of_kind
from medgraph.report.formats import percent
from medgraph.report.names import all_named, label_of, named
from medgraph.report.table_cells import (
    INDENT,
    arm_heading,
    capitalised,
    decimals_for,
    estimate_text,
    limits_text,
    measure_name,
    number,
    table_of,
)
from medgraph.study.study import Contrast

LEVEL = "Interval level"
FOUR_WAY = {
    "cde": "Controlled direct effect (neither mediation nor interaction)",
    "interaction_reference": "Reference interaction (interaction only)",
    "interaction_mediated": "Mediated interaction (both)",
    "nie_control": "Pure indirect effect (mediation only)",
}
ASSOCIATIONS = "No outcome was named, so these are associations. They are effects only if the design fixes the order."


@dataclass(frozen=True, eq=False)
class Comparison:
    """One estimate's results for one contrast, for everyone."""

    effects: Estimates
    estimate: Estimate
    contrast: Contrast
    suffix: str  # of its tables' keys

    @cached_property
    def table(self) -> pd.DataFrame:
        table = all_rows_of(self.effects.table, self.estimate)
        return table[table["subgroup"].isna() & (table["contrast"] == self.contrast.label)]

    def rows(self, measure: Measure, scale: str = "difference", visit: Any = None) -> list[Any]:
        """By default at the last visit."""
        table, visit = self.table, self.estimate.last_visit if visit is None else visit
        table = table if visit is None else table[table["visit"] == visit]
        return list(at_level(table[table["scale"] == scale], measure.level).itertuples())

    @property
    def has_levels(self) -> bool:
        family = self.estimate.models[-1].family
        return isinstance(family, Categorical) and len(family.measures) > 1

    @property
    def measures(self) -> list[Measure]:
        """Those shown in full. Of an outcome's many levels, that is the one that leads."""
        if self.has_levels:
            return [self.estimate.headline_measure(self.contrast.label)]
        return self.estimate.models[-1].family.measures

    def name_of(self, measure: Measure) -> str:
        return measure_name(self.estimate, measure, self.estimate.last_visit)

    def scoped(self, measure: Measure, notes: list[str]) -> list[str]:
        """Among several measures, a note says which it is about."""
        if len(self.measures) == 1:
            return notes
        return [f"{capitalised(self.name_of(measure))}. {note}" for note in notes]

    @property
    def subject(self) -> str:
        study = self.estimate.study
        treatment, outcome = named(study, study.roles.treatment), named(study, str(study.roles.outcome))
        joining = "{} ({}) on {}" if self.effects.options.outcome_is_named else "{} ({}) with {}"
        is_one_of_several = sum(each.study.roles.outcome == study.roles.outcome for each in self.effects.parts) > 1
        through = f", through {all_named(study, study.roles.candidates)}" if is_one_of_several else ""
        effect = "effect" if self.effects.options.outcome_is_named else "association"
        return f"{effect} of {joining.format(treatment, self.contrast.label, outcome)}{through}"

    def finished(self, key: str, caption: str, heads: list[str], rows: list[list[str]], notes: list[str]) -> Table:
        """The last cell of a full row is its interval's level, which is shown only where the levels differ."""
        levels = {row[-1] for row in rows if len(row) > 1}
        if len(levels) == 1:
            (level,) = levels
            rows = [row[:-1] or row for row in rows]
            heads = [heads[0], *(re.sub("(credible )?interval", rf"{level} \g<0>", head) for head in heads[1:])]
        else:
            heads = [heads[0], *map(capitalised, heads[1:]), LEVEL]
        if not self.effects.options.outcome_is_named:
            notes = [ASSOCIATIONS, *notes]
        return table_of(key + self.suffix, caption, heads, rows, [*notes, *self._interval_notes(levels)])

    def _interval_notes(self, levels: set[str]) -> Iterator[str]:
        effects = self.effects
        yield "A credible interval holds the true value with the stated probability, given the models."
        if levels != {percent(effects.options.interval)} and effects.level != effects.options.interval:
            yield "The parts' intervals are widened, because the mediators were selected on the same data."
        if self.estimate.choice_factors[self.contrast.label] > 1:
            yield f"Intervals for the {self.name_of(self.measures[0])} are widened, as it has the largest total effect."

    def sum_note(self) -> str:
        if any(key[:2] == (self.estimate.models[-1].name, self.contrast.label) for key in self.effects.medians):
            return "The draws are heavy-tailed, so estimates are posterior medians, and the parts need not add up."
        return "The parts indented under an effect add up to it, apart from rounding."


def effect_tables(result: Stages) -> list[Table]:
    tables: list[Table | None] = []
    if effects := result.effects:
        pairs = [(estimate, contrast) for estimate in effects.parts for contrast in estimate.study.contrasts]
        for place, pair in enumerate(pairs):
            each = Comparison(effects, *pair, suffix=f"_{place + 1}" if place else "")
            tables += [_arm_means(each), _differences(each), _by_level(each), _by_arm(each)]
            tables += [_ratios(each), _four_way(each)]
    if result.possible is not None:
        tables.append(_possible(result.possible))
    return [table for table in tables if table is not None]


def _arm_means(each: Comparison) -> Table | None:
    study, rows = each.estimate.study, []
    for measure, visit, *means in arm_means(each.effects, each.estimate, each.contrast.label):
        decimals = even_decimals(each.rows(measure) or each.rows(measure, visit=visit))
        name = capitalised(measure_name(each.estimate, measure, visit))
        rows.append([name, *(estimate_text(mean, decimals) for mean in means)])
    if not rows:
        return None
    heads = ["Outcome", *(arm_heading(study, code) for code in (each.contrast.control, each.contrast.treated))]
    level = percent(each.effects.options.interval)
    adjusted = f", averaged over {all_named(study, study.roles.baseline, 6)}" if study.roles.baseline else ""
    notes = [
        f"Each is what the models expect if everyone were in that arm{adjusted}, with its {level} credible interval.",
        "The second less the first is the total effect, apart from rounding." if not each.effects.medians else "",
    ]
    return table_of(f"arm_means{each.suffix}", f"Model-based means for the {each.subject}", heads, rows, notes)


def _cells(line: Line, decimals: int) -> list[str]:
    row = line.row
    return [line.heading, number(row.estimate, decimals), limits_text(row, decimals), percent(row.interval)]


def _blocks(each: Comparison, blocks: dict[Measure, list[list[str]]]) -> list[list[str]]:
    """Several measures each get a heading."""
    if len(blocks) == 1:
        return next(iter(blocks.values()))
    rows = []
    for measure, own in blocks.items():
        rows += [[capitalised(each.name_of(measure))], *([INDENT + row[0], *row[1:]] for row in own)]
    return rows


def _differences(each: Comparison) -> Table:
    estimate, blocks, shown, notes = each.estimate, {}, [], list[str]()
    has_variants = _by_arm(each) is not None
    for measure in each.measures:
        rows = each.rows(measure)
        decimals, lines = even_decimals(rows), decomposition(estimate, rows)
        own_notes = []
        if any(is_nil(row, decimals) for row in of_kind(rows, "remainder")):
            lines = [line for line in lines if line.row.effect != "remainder"]
            own_notes.append("The parts leave no remainder at this precision.")
        equal = [] if has_variants else effect_layout.distinct_variants(rows, decimals)[1]
        share, share_notes = _proportion(rows)
        plain, plain_notes = _unadjusted(each, measure, lines[0].row, decimals)
        blocks[measure] = [*(_cells(line, decimals) for line in lines), *share, *plain]
        shown += lines
        notes += [*each.scoped(measure, [*own_notes, *equal]), *share_notes, *plain_notes]
    scale = f"Effects are differences in the {each.name_of(each.measures[0])}." if len(blocks) == 1 else ""
    notes = [scale or "Effects are differences in each measure.", *effect_layout.definitions(estimate, shown), *notes]
    if any(measure.level not in (None, "rmst") for measure in blocks):
        notes.insert(1, "A difference in probability of 0.01 is one percentage point.")
    if estimate.study.roles.candidates:
        notes.append(each.sum_note())
    if any(note.kind == "taken_separately" for note in each.effects.notes):
        notes.append("Each mediator is taken alone, so the indirect effects of different tables overlap.")
    heads = ["Effect", "Estimate", "credible interval"]
    return each.finished("effects", capitalised(each.subject), heads, _blocks(each, blocks), notes)


def _by_arm(each: Comparison) -> Table | None:
    """The versions of the indirect and direct effects, where any differs from the rows of the main table."""
    blocks, notes, shown = {}, [], set()
    for measure in each.measures:
        rows = each.rows(measure)
        decimals = even_decimals(rows)
        lines, equal = effect_layout.distinct_variants(rows, decimals)
        notes += each.scoped(measure, equal)
        shown |= {line.row.effect for line in lines}
        if lines:
            blocks[measure] = [_cells(line, decimals) for line in lines]
    if not blocks:
        return None
    notes = [
        f"Effects are differences in the {each.name_of(next(iter(blocks)))}." if len(blocks) == 1 else "",
        "The indirect and direct effects are each the average of their versions under the two arms.",
        effect_layout.held_words(each.estimate) if "cde" in shown else "",
        *notes,
    ]
    heads, caption = ["Effect", "Estimate", "credible interval"], f"Arm-specific parts of the {each.subject}"
    return each.finished("effects_by_arm", caption, heads, _blocks(each, blocks), notes)


def _proportion(rows: Sequence[Any]) -> tuple[list[list[str]], list[str]]:
    if not (found := of_kind(rows, "proportion_mediated")):
        return [], []
    if not excludes_zero(*of_kind(rows, "total")):
        return [], ["No proportion mediated is given where the total effect may be zero, as it would be unreliable."]
    (row,) = found
    share = row._replace(estimate=100 * row.estimate, lower=100 * row.lower, upper=100 * row.upper)
    note = "The proportion mediated is the indirect effect over the total (a posterior median)."
    if row.lower < 0 or row.upper > 1:
        note += " It leaves 0 to 100% where the parts have opposite signs."
    return [_cells(Line(0, "Proportion mediated, %", share), 0)], [note]


def _unadjusted(each: Comparison, measure: Measure, total: Any, decimals: int) -> tuple[list[list[str]], list[str]]:
    plain = at_level(each.effects.unadjusted, measure.level)
    for row in plain[plain["subgroup"].isna()].itertuples():
        if (row.outcome, row.contrast, row.visit) == (total.outcome, total.contrast, total.visit):
            if estimate_text(row, decimals) == estimate_text(total, decimals):
                return [], ["The unadjusted difference between the arms equals the total effect."]
            cells = [number(row.estimate, decimals), limits_text(row, decimals), percent(each.effects.options.interval)]
            note = "The unadjusted difference compares the arms as observed, and its interval is a confidence interval."
            return [["Unadjusted difference", *cells]], [note]
    return [], []


def _by_level(each: Comparison) -> Table | None:
    if not each.has_levels:
        return None
    study, by_measure = each.estimate.study, {m: each.rows(m) for m in each.estimate.models[-1].family.measures}
    decimals = even_decimals(each.rows(each.measures[0]))
    names = {"total": "Total", "nie": "Indirect", "nde": "Direct"} if study.roles.candidates else {"total": "Total"}
    rows = []
    for measure, own in by_measure.items():
        found = [row for effect in names for row in of_kind(own, effect)]
        levels = list(dict.fromkeys(percent(row.interval) for row in found))
        level = levels[0] if len(levels) == 1 else f"{levels[0]}; parts {levels[1]}"
        rows.append([str(measure.level), *(estimate_text(row, decimals) for row in found), level])
    notes = ["Each is a difference in the probability of that level. effects.csv holds every effect at every level."]
    if len(names) > 1 and not effect_layout.is_confounded(each.estimate) and not each.effects.medians:
        notes.append("The indirect and direct effects add up to the total, apart from rounding.")
    heads = [f"Level of {label_of(study, str(study.roles.outcome))}", *(f"{name} effect" for name in names.values())]
    if len({row[-1] for row in rows}) == 1:
        notes.append(f"The level of the intervals is {rows[0][-1]}.")
    return each.finished("effects_by_level", f"{capitalised(each.subject)}, at each level", heads, rows, notes)


def _ratios(each: Comparison) -> Table | None:
    measures = [measure for measure in each.measures if len(measure.scales) > 1]
    if not measures:
        return None
    scales, blocks = measures[0].scales[1:], {}
    notes = [f"These are ratios for the {each.name_of(measures[0])}." if len(measures) == 1 else ""]
    for measure in measures:
        columns = [decomposition(each.estimate, each.rows(measure, scale)) for scale in scales]
        decimals = max(2, even_decimals([line.row for line in columns[0]]))
        blocks[measure] = [
            [lines[0].heading, *(estimate_text(line.row, decimals) for line in lines), percent(lines[0].row.interval)]
            for lines in zip(*columns, strict=True)
            if lines[0].row.effect != "remainder" or not all(is_nil(line.row, decimals, 1.0) for line in lines)
        ]
    notes.append("A ratio compares the whole population under treatment and under control, and 1 means no effect.")
    if each.estimate.study.roles.candidates:
        notes.append("The parts indented under a ratio multiply to about that ratio, as each is a posterior median.")
        notes.append("effects.csv also holds the ratios under each arm, and the controlled direct effect's.")
    heads = ["Effect", *(f"{capitalised(scale.replace('_', ' '))} (interval)" for scale in scales)]
    return each.finished("ratios", f"{capitalised(each.subject)}, as ratios", heads, _blocks(each, blocks), notes)


def _four_way(each: Comparison) -> Table | None:
    """Only where an interaction shows, as otherwise it repeats the direct and indirect effects."""
    effects, estimate, blocks = each.effects, each.estimate, {}
    for measure in each.measures:
        wanted = (each.contrast.label, measure.level, "difference", None, estimate.last_visit)
        draws = {key: own for key, own in estimate.draws.items() if key.effect in INTERACTIONS and key[3:] == wanted}
        table = summarise_draws(draws, effects.level, effects.options.interval, effects.choice_factors)
        rows, interactions = each.rows(measure), list(table.itertuples())
        decimals = even_decimals(rows)
        if not all(is_nil(row, decimals) for row in interactions):
            parts = [Line(1, name, *of_kind(rows + interactions, effect)) for effect, name in FOUR_WAY.items()]
            blocks[measure] = [_cells(line, decimals) for line in (decomposition(estimate, rows)[0], *parts)]
    if not blocks:
        return None
    notes = [
        f"Effects are differences in the {each.name_of(next(iter(blocks)))}." if len(blocks) == 1 else "",
        "Interaction means that the mediators' effect on this scale differs between the arms (VanderWeele, 2014).",
        effect_layout.held_words(estimate),
        "The four parts add up to the indirect and direct effects together, which may differ from the total."
        if effect_layout.is_confounded(estimate)
        else each.sum_note(),
    ]
    heads, caption = ["Component", "Estimate", "credible interval"], f"Four-way decomposition of the {each.subject}"
    return each.finished("four_way", caption, heads, _blocks(each, blocks), notes)


def _possible(possible: Estimates) -> Table:
    study, found, notes = possible.parts[0].study, [], []
    for estimate in possible.parts:
        roles = estimate.study.roles
        for contrast in estimate.study.contrasts:
            (row,) = of_kind(list(headline_rows(possible.table, estimate, contrast.label).itertuples()), "nie")
            measure = measure_name(estimate, estimate.headline_measure(contrast.label), estimate.last_visit)
            found.append(
                (label_of(estimate.study, roles.candidates[0]), f"{capitalised(measure)}, {contrast.label}", row)
            )
        if roles.confounders:
            adjusted = all_named(estimate.study, roles.confounders, 6)
            notes.append(f"The fit for {named(estimate.study, roles.candidates[0])} adjusts for {adjusted}.")
    decimals = max(decimals_for((row.upper - row.lower) / 2) for *_, row in found)
    rows = [
        [
            f"{name} (not nominated)",
            what,
            number(row.estimate, decimals),
            limits_text(row, decimals),
            percent(row.interval),
        ]
        for name, what, row in found
    ]
    heads = ["Possible mediator", "Difference in", "Indirect effect", "Credible interval", LEVEL]
    caution = (
        "A possible mediator has p < 0.05 on both paths, but missed the threshold for nomination. Each comes from a "
        "fit of its own, so these effects add neither to one another nor to any other, and need confirming in new data."
    )
    caption = f"Possible mediators of {named(study, study.roles.treatment)}, which were not nominated"
    return table_of("possible_mediators", caption, heads, rows, [caution, *notes])
