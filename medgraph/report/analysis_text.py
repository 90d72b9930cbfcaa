"""A whole analysis as the terminal's summary and as JSON."""

from dataclasses import replace
from itertools import compress
from typing import Any

import pandas as pd

from medgraph.core.notes import is_savable
from medgraph.core.version import __version__
from medgraph.discovery.ordered import ChainGraph
from medgraph.pipeline import Stages
from medgraph.report import (
    array_text,
    association_text,
    cohort_text,
    discovery_text,
    effects_text,
    form_text,
    nomination_text,
    opening,
    possible_text,
    reliability_text,
    stability_text,
    study_text,
    sweep_text,
    withheld_text,
)
from medgraph.report.formats import paragraphs, records
from medgraph.report.names import plain_record
from medgraph.report.notes import all_worded
from medgraph.report.verdict import verdict
from medgraph.sensitivity.reliability_sweep import stated_sweep

FORMAT = 1  # of results.json; it rises only when a key changes its meaning


def _data_lines(result: Stages) -> list[str]:
    """For the terminal, which also shows what saved files leave out."""
    withheld = result.withheld
    return [
        *study_text.description(replace(result.study, notes=withheld.notes)),
        *study_text.guessed_control_words(result.study),
        *study_text.set_aside_words(withheld.set_aside, result.study),
        *withheld_text.stand_in_words(withheld),
    ]


def withheld_lines(result: Stages) -> list[str]:
    """What the summary says and the JSON leaves out."""
    withheld = result.withheld
    return [
        *all_worded(note for note in withheld.notes if not is_savable(note)),
        *study_text.set_aside_words({name: why for name, why in withheld.set_aside.items() if not is_savable(why)}),
        *withheld_text.stand_in_words(withheld),
    ]


def _details(result: Stages) -> list[str]:
    """The numbers behind the verdict, which the report gives in its later sections."""
    lines, discovery = [], result.discovery
    if discovery is not None:
        lines += [*discovery_text.search_lines(discovery), discovery_text.explanation(discovery)]
    if isinstance(discovery, ChainGraph) and not discovery.mediators:
        lines += nomination_text.detectable_lines(discovery)
    if result.sensitivity is not None:
        joint = result.sensitivity.tipping_points["effect"] == "nie"
        proviso = "" if result.study.roles.outcomes else f"{association_text.IF_CAUSAL} "
        lines += [proviso + line for line in compress(sweep_text.tipping_words(result.sensitivity), joint)]
    if result.missingness is not None:
        lines += [sweep_text.method_words(result.missingness), *sweep_text.tipping_words(result.missingness)]
    if (effects := result.effects) is not None:
        lines += [effects_text.interval_words(effects), *effects_text.all_handling_notes(effects)]
        lines += [*form_text.summary_lines(effects), effects_text.diagnostics_words(effects)]
    return lines


def summary(result: Stages) -> str:
    sentence, strengths, weaknesses = verdict(result)
    return paragraphs(
        _data_lines(result),
        [opening.title(result)],
        opening.abstract(result),
        ["How far to trust it", sentence, *(f"+ {line}" for line in strengths), *(f"- {line}" for line in weaknesses)],
        ["Details", *_details(result)],
    )


def screening(result: Stages) -> pd.DataFrame:
    if result.discovery is None:
        return pd.DataFrame(columns=["candidate", "type", "verdict", "reason"])
    if result.stability is None:
        return array_text.whole_table(result.discovery.study, discovery_text.screening(result.discovery))
    return stability_text.screening(result.stability)


def record(result: Stages) -> dict[str, Any]:
    discovery = discovery_text.record(result.discovery) if result.discovery else None
    return record_around(result, study_text.record(result.study), discovery)


def record_around(result: Stages, study: dict[str, Any], discovery: dict[str, Any] | None) -> dict[str, Any]:
    """`study` and `discovery` are the records that depend on whether there is a treatment."""
    cohort = cohort_text.cohort_of(result.effects)
    sentence, strengths, weaknesses = verdict(result)
    content = {
        "format": FORMAT,
        "medgraph": __version__,
        "seed": int(result.arguments["seed"]),
        "title": opening.title(result),
        "abstract": opening.abstract(result),
        "verdict": {"sentence": sentence, "strengths": list(strengths), "weaknesses": list(weaknesses)},
        "mediators": list(result.mediators),
        "outcomes": list(result.outcomes),
        "study": study,
        "withheld": {"notes": result.withheld.n_notes, "levels": withheld_text.stand_ins(result.withheld)},
        "discovery": discovery,
        "stability": stability_text.record(result.stability) if result.stability else None,
        "effects": effects_text.record(result.effects) if result.effects else None,
        "possible": possible_text.record(result.possible),
        "cohort": {name: records(table) for name, table in cohort_text.tables(cohort).items()} if cohort else None,
        "sensitivity": sweep_text.record(result.sensitivity) if result.sensitivity else None,
        "missingness": sweep_text.record(result.missingness) if result.missingness else None,
        "reliability": reliability_text.record(stated_sweep(result.effects)),
    }
    return dict(plain_record(content))
