"""Effects by a moderator, in words and tables. Each list is empty where there is no moderator."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import MAIN, excludes_zero, in_order, subgroup_rows_of
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.subgroups import SLOPE, Subgroups
from medgraph.regression.moderation import unmoderated_links
from medgraph.report.effect_phrases import change, quantity, signed
from medgraph.report.effects_text import effect_name, headline_words, interval_words, row_text, title
from medgraph.report.formats import table_text
from medgraph.report.names import all_named, label_of, named
from medgraph.study.study import Study

SMALL_SUBGROUP = 100  # observations


def moderated(effects: Estimates) -> Iterator[tuple[Estimate, Subgroups, str]]:
    """Each estimate with its subgroups, once for each contrast."""
    for estimate in effects.parts:
        if estimate.subgroups is not None:
            yield from ((estimate, estimate.subgroups, contrast.label) for contrast in estimate.study.contrasts)


def is_moderated(effects: Estimates) -> bool:
    return effects.parts[0].subgroups is not None


def subgroup_words(subgroups: Subgroups, label: str, is_ratio: bool = False, study: Study | None = None) -> str:
    """The heading of a row. With a study, the moderator goes by its label."""
    column = subgroups.moderator.name
    name = column if study is None else label_of(study, column)
    if label in subgroups.values:
        return f"{name} = {label.removeprefix(f'{column} = ')}"
    if label == SLOPE:
        return f"For each unit of {name}"
    labels = {value: subgroup_words(subgroups, own, study=study) for own, value in subgroups.values.items()}
    comparison = subgroups.comparisons[label]
    return f"{labels[comparison.value]} {'over' if is_ratio else 'less'} {labels[comparison.reference]}"


def heading(estimate: Estimate, subgroups: Subgroups, contrast: str) -> str:
    moderator = label_of(estimate.study, subgroups.moderator.name)
    return f"{title(estimate, contrast, headline_words(estimate, contrast))}, by {moderator}"


def grids(effects: Estimates) -> list[tuple[str, pd.DataFrame]]:
    """For each contrast and scale of the headline measure: subgroups and their differences down the side."""
    blocks = []
    for estimate, subgroups, contrast in moderated(effects):
        for scale, table in subgroup_rows_of(effects.table, estimate, contrast).groupby("scale", sort=False):
            is_ratio = scale != "difference"
            side = f"subgroup ({str(scale).replace('_', ' ')}s)" if is_ratio else "subgroup"
            lines = [
                {side: subgroup_words(subgroups, label, is_ratio, estimate.study)}
                | {
                    effect_name(row, estimate.study): row_text(row)
                    for row in in_order(table[table["subgroup"] == label], MAIN)
                }
                for label in [*subgroups.values, *subgroups.comparisons]
            ]
            on_scale = f": {str(scale).replace('_', ' ')}s" if is_ratio else ""
            blocks.append((heading(estimate, subgroups, contrast) + on_scale, pd.DataFrame(lines)))
    return blocks


def findings(effects: Estimates) -> list[str]:
    """The indirect effect by subgroup, or with no mediator the total, and how far the subgroups differ."""
    sentences, blocks = [], list(moderated(effects))
    for estimate, subgroups, contrast in blocks:
        study, mediators = estimate.study, estimate.study.roles.candidates
        name, of = named(study, subgroups.moderator.name), quantity(estimate, estimate.headline_measure(contrast))
        table = subgroup_rows_of(effects.table, estimate, contrast)
        table = table[(table["scale"] == "difference") & (table["effect"] == ("nie" if mediators else "total"))]
        rows = {row.subgroup: row for row in table.itertuples()}
        what = f"effect through {all_named(study, mediators, 3)}" if mediators else "total effect"
        what, this, amount = f"{what} on", "this effect", change
        if not estimate.options.outcome_is_named:
            what, this = f"part that goes with {all_named(study, mediators)} of the difference in", "this part"
            amount = signed
        words = partial(subgroup_words, subgroups, study=study)
        values = listed(f"{amount(rows[label], of)} where {words(label)}" for label in subgroups.values)
        is_hedged = estimate.options.outcome_is_named and not estimate.options.randomized
        sentence = "If the link is causal, the" if is_hedged else "The"
        sentence += f" {what} {of.words}{f' ({contrast})' if len(blocks) > 1 else ''} is {values}."
        if differences := [label for label in subgroups.comparisons if label != SLOPE]:
            of_name = "" if subgroups.moderator.levels else f"{name} at "
            each = listed(f"{signed(rows[label], of)} for {of_name}{words(label)}" for label in differences)
            sentence += f" Counting a fall as negative, the difference is {each}."
        if SLOPE in subgroups.comparisons:
            sentence += f" The slope for each unit of {name} is {signed(rows[SLOPE], of)}."
        if any(excludes_zero(rows[label]) for label in subgroups.comparisons):
            sentence += f" So the data suggest that {this} depends on {name}."
            largest = max(subgroups.values, key=lambda label: abs(rows[label].estimate))
            sentence += f" Its estimate is largest where {words(largest)}."
        else:
            sentence += f" The data do not show that {this} depends on {name}."
        sentences.append(sentence)
    return sentences


def methods_sentences(effects: Estimates) -> list[str]:
    subgroups = effects.parts[0].subgroups
    if subgroups is None:
        return []
    name = named(effects.parts[0].study, subgroups.moderator.name)
    sentences = []
    if not effects.options.terms:
        sentences.append(f"Every model held the products of {name} with the treatment and with any mediators in it.")
    if subgroups.moderator.levels:
        sentences.append(f"The effects at each level of {name} were averaged over the covariates of its own people.")
    else:
        slope = subgroups.comparisons[SLOPE]
        sentences += [
            f"The effects at a value of {name} were averaged over everyone's other covariates.",
            f"The change for each unit is the mean slope from {name} = {slope.reference:g} to {slope.value:g}.",
        ]
    sentences.append("Differences, and ratios of ratios, were taken draw by draw.")
    if effects.parts[0].study.roles.candidates and (SLOPE in subgroups.comparisons or len(subgroups.values) == 2):
        which = "slope of" if SLOPE in subgroups.comparisons else "difference in"
        sentences.append(f"The {which} the indirect effect is the index of moderated mediation.")
    return sentences


def assumptions(effects: Estimates) -> list[str]:
    if (subgroups := effects.parts[0].subgroups) is None:
        return []
    name = named(effects.parts[0].study, subgroups.moderator.name)
    return [
        f"The treatment does not change {name}, and these assumptions hold at each of its values. A difference by "
        f"{name} says in whom the effects differ, and not that {name} is the cause."
    ]


def cautions(effects: Estimates) -> list[str]:
    notes = []
    for estimate, subgroups, _ in moderated(effects):
        study, column = estimate.study, subgroups.moderator.name
        name = named(study, column)
        for model in estimate.models:
            if links := unmoderated_links(study, model.terms):
                notes.append(
                    f"The terms for {named(study, model.name)} hold no product of {name} with "
                    f"{all_named(study, links)}, so on that model's "
                    f"scale {'those links are' if len(links) > 1 else 'that link is'} the same at every value of "
                    f"{name} by assumption, not by evidence."
                )
        if subgroups.moderator.levels:
            sizes = {
                label: study.counts[study.columns[column] == code].sum() for label, code in subgroups.values.items()
            }
            if small := [f"{label} ({size:.0f})" for label, size in sizes.items() if size < SMALL_SUBGROUP]:
                notes.append(f"Some levels of {name} have few observations, and so uncertain effects: {listed(small)}.")
        if len(subgroups.values) > 2 and subgroups.moderator.levels:
            notes.append(f"The intervals of the differences by {name} take no account of how many are compared.")
    return list(dict.fromkeys(notes))


def summary_blocks(effects: Estimates) -> list[str]:
    if not is_moderated(effects):
        return []
    closing = "\n".join([*findings(effects), *methods_sentences(effects), *cautions(effects)])
    return [*(f"{words}\n{table_text(grid)}" for words, grid in grids(effects)), closing]


def section(effects: Estimates | None) -> dict[str, Any] | None:
    """For the page."""
    if effects is None or (subgroups := effects.parts[0].subgroups) is None:
        return None
    caption = "Judge moderation by the differences, and not by which subgroup's interval holds zero."
    if not subgroups.moderator.levels:
        caption = "Each band holds the intervals at single values. The points are the values in the table."
    return {
        "moderator": named(effects.parts[0].study, subgroups.moderator.name),
        "method": " ".join(methods_sentences(effects)),
        "caption": f"{caption} {interval_words(effects)}",
        "grids": grids(effects),
    }
