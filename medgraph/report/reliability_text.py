"""The effects over a range of reliabilities, in words, tables and JSON."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import headline_rows, in_order
from medgraph.gformula.effects import shown
from medgraph.report import correction_text
from medgraph.report.effects_text import effect_name, headline_words, mediators_named, row_text
from medgraph.report.formats import records, table_text
from medgraph.report.names import all_named, label_of, named
from medgraph.report.sweep_text import grids
from medgraph.sensitivity.reliability_sweep import ReliabilitySweep


def axis_words(sweep: ReliabilitySweep) -> str:
    names = (label_of(sweep.effects.parts[0].study, name) for name, error in sweep.errors.items() if error == 1)
    return f"Reliability of {listed(names, 3)}"


def method_words(sweep: ReliabilitySweep) -> str:
    values = sweep.table["reliability"]
    words = (
        f"The effects were computed again with the r{axis_words(sweep)[1:]} from {values.min():g} to "
        f"{values.max():g}, where 1 means no error and no correction."
    )
    if others := [name for name, error in sweep.errors.items() if error < 1]:
        words += f" The error in {all_named(sweep.effects.parts[0].study, others)} was varied in proportion."
    if sweep.too_low:
        words += f" At {max(sweep.too_low):g} and below, error could be all the variance that the models leave."
    return words


def range_words(sweep: ReliabilitySweep) -> list[str]:
    """For each contrast, the indirect and direct effects at the two ends of the range."""
    lines, parts = [], sweep.effects.parts
    low, high = sweep.table["reliability"].agg(["min", "max"])
    for estimate in parts:
        roles = estimate.study.roles
        for contrast in estimate.study.contrasts if set(roles.candidates) & set(sweep.errors) else ():
            rows = headline_rows(sweep.table, estimate, contrast.label)
            top, bottom = (in_order(rows[rows["reliability"] == end], ("nie", "nde")) for end in (high, low))
            which = ""
            if len(parts) > 1 or len(estimate.study.contrasts) > 1:
                words = headline_words(estimate, contrast.label)
                which = f" on the {words} ({contrast.label}) through {all_named(estimate.study, roles.candidates)}"
            lines.append(
                f"As the reliability falls from {high:g} to {low:g}, the indirect effect{which} goes from "
                f"{row_text(top[0])} to {row_text(bottom[0])}, and the direct effect from {row_text(top[1])} to "
                f"{row_text(bottom[1])}."
            )
    return lines


def tipping_words(sweep: ReliabilitySweep) -> list[str]:
    points, lines, study = sweep.tipping_points, [], sweep.effects.parts[0].study
    several = len(sweep.effects.parts) > 1 or points["contrast"].nunique() > 1
    for row in points[points["reliability"].notna()].itertuples():
        through = mediators_named(study, row.mediator)
        which = f" ({named(study, row.outcome)}, {row.contrast}, through {through})" if several else ""
        change = "reaches or passes zero" if row.excludes_zero else "does not"
        at_first = "excludes" if row.excludes_zero else "holds"
        lines.append(
            f"{effect_name(row, study)}{which}: the uncorrected interval {at_first} zero, but at a reliability of "
            f"{row.reliability:g} it {change}."
        )
    return lines


def trust_lines(sweep: ReliabilitySweep) -> list[str]:
    return [*range_words(sweep), *tipping_words(sweep), *correction_text.cautions(sweep.effects)]


def summary(sweep: ReliabilitySweep) -> str:
    blocks = [f"{heading}, by reliability\n{table_text(grid)}" for heading, grid in grids(sweep)]
    closing = [method_words(sweep), *trust_lines(sweep), *correction_text.coefficient_notes(sweep.effects)]
    return "\n\n".join([*blocks, "\n".join(closing)])


def table(sweep: ReliabilitySweep) -> pd.DataFrame:
    return shown(sweep.table[sweep.columns(details=True)])


def record(sweep: ReliabilitySweep | None) -> dict[str, Any] | None:
    if sweep is None:
        return None
    return {
        "stated": sweep.effects.reliability,
        "too_low": list(sweep.too_low),
        "effects": records(table(sweep)),
        "tipping_points": records(sweep.tipping_points),
        "notes": [method_words(sweep), *trust_lines(sweep)],
    }


def section(sweep: ReliabilitySweep | None) -> dict[str, Any] | None:
    """For the page."""
    if sweep is None:
        return None
    return {
        "method": " ".join([*correction_text.summary_lines(sweep.effects), method_words(sweep)]),
        "grids": grids(sweep),
        "findings": trust_lines(sweep),
    }
