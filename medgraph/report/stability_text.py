"""The frequencies from subsamples, in words, tables and JSON."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.phrases import listed
from medgraph.report import array_text, discovery_text, study_text
from medgraph.report.formats import paragraphs, records, table_text
from medgraph.report.names import all_named, named
from medgraph.stability.frequencies import DISAGREEMENT, OFTEN, STABLE, Frequencies

FRACTIONS_SHOWN = 9
NAMES_SHOWN = 12


def screening(stability: Frequencies) -> pd.DataFrame:
    """Discovery's screening table, with how often each candidate is nominated at the quoted fraction."""
    table = discovery_text.screening(stability.discovery)
    shares = np.array([stability.frequency("mediator", name) for name in table["candidate"]], float)
    return array_text.whole_table(stability.discovery.study, table.assign(stability=shares))


def subsample_words(stability: Frequencies) -> str:
    fraction = stability.quoted_fraction
    share = "half" if fraction == 0.5 else f"{fraction:.0%} of"
    study = stability.discovery.study
    units = "clusters" if study.has_clusters else "data" if study.cluster is None else "participants"
    return f"In {stability.replicates[fraction]:,} subsamples of {share} the {units}"


def headline(stability: Frequencies) -> str:
    where, mediators = subsample_words(stability), stability.discovery.mediators
    shares = {
        name: stability.frequency("mediator", name) or 0.0
        for name in stability.leading("mediator", mediators, max(3, len(mediators)))
    }
    if not shares:
        return f"{where}, no candidate is nominated as often as 10% of the time."
    study = stability.discovery.study
    each = [f"{named(study, name)} in {share:.0%}" for name, share in shares.items()]
    weak = [name for name in mediators if shares[name] < STABLE]
    caution = f" Below {STABLE:.0%} a nomination is fragile, as for {all_named(study, weak)}." if weak else ""
    return f"{where}, the search nominates {listed(each)} of them.{caution}{array_text.stability_words(study)}"


def curve_text(stability: Frequencies) -> str:
    finding = stability.discovery.finding
    shown = np.unique(np.linspace(0, len(stability.fractions) - 1, FRACTIONS_SHOWN).round().astype(int))
    keys = [
        ("model", finding.model),
        *(("mediator", name) for name in stability.leading("mediator", finding.mediators, NAMES_SHOWN)),
        *(("edge", name) for name in stability.doubtful_edges(NAMES_SHOWN)),
        ("disagreement", DISAGREEMENT),
    ]
    labels = {"model": "the selected model", "disagreement": "the two directions disagree"}
    rows = [
        [labels.get(kind, f"{kind} {name}"), *(f"{share:.2f}" for share in stability.curves[kind, name][shown])]
        for kind, name in keys
    ]
    table = pd.DataFrame(rows, columns=["fraction", *(f"{stability.fractions[place]:g}" for place in shown)])
    return table_text(table)


def summary(stability: Frequencies) -> str:
    discovery = stability.discovery
    opening = [
        *study_text.opening(discovery.study),
        *discovery_text.search_lines(discovery),
        discovery_text.explanation(discovery),
    ]
    return paragraphs(opening, [curve_text(stability)], [headline(stability)])


def record(stability: Frequencies) -> dict[str, Any]:
    table = stability.table()
    if stability.discovery.study.prescreen is not None:  # stability.csv has the many that are seldom selected
        is_often = table.groupby(["kind", "name"])["frequency"].transform("max") >= OFTEN
        table = table[is_often | table["name"].isin(stability.discovery.mediators)]
    return {
        "model": stability.discovery.finding.model,
        "mediators": list(stability.discovery.mediators),
        "subsamples": [{"fraction": fraction, "replicates": size} for fraction, size in stability.replicates.items()],
        "frequencies": records(table),
    }
