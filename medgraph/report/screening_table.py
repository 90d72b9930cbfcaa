"""Every candidate's verdict, with the sign and size of its two paths."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from medgraph.core.notes import Note
from medgraph.core.phrases import counted, listed
from medgraph.discovery.joint_tests import FALSE_DISCOVERY_RATE
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.ordered import VERDICTS, ChainGraph
from medgraph.discovery.path_slopes import Slope, path_slopes
from medgraph.discovery.tabular import TabularGraph
from medgraph.pipeline import Stages
from medgraph.report.document import Table
from medgraph.report.formats import p_text
from medgraph.report.names import all_named, label_of, named
from medgraph.report.study_text import reason_words
from medgraph.report.table_cells import NO_VALUE, arm_heading, capitalised, number, table_of
from medgraph.study.study import Study

MOST_SCREENED = 60
MOST_EXPLAINED = 8
MOST_NEIGHBOURS = 6
ORDER = (*VERDICTS[:2], "outcome", *VERDICTS[2:])
MEANINGS = {
    "mediator": "nominated",
    "possible mediator": "p < 0.05 on both paths, but short of the threshold",
    "outcome": "the treatment reaches it only through the mediators",
    "undecided": "linked to the treatment, but the data cannot say whether it carries the effect",
    "moved by treatment only": "no clear link onwards",
    "prognostic only": "linked to the outcome, but not clearly to the treatment",
    "unrelated": "no path through it was found",
}
# Reasons that the two paths in a row do not show.
EXPLAINED = ("declared_route", "undeclared_route", "within_chance")
SCALES = {
    "continuous": "standard deviations (SDs)",
    "binary": "log odds",
    "ordinal": "log odds of a higher level",
    "count": "log rate",
    "survival": "log hazard",
}


def screening_tables(result: Stages) -> list[Table]:
    graph = result.discovery
    if graph is None or not graph.study.has_treatment:
        return []
    study, table = graph.study, graph.screening
    tested = table[table["verdict"] != "set aside"]
    tested = tested.sort_values("verdict", key=lambda verdicts: verdicts.map(ORDER.index), kind="stable")
    shown = list(tested.head(MOST_SCREENED).itertuples())
    if not shown:
        rows = [[label_of(study, name), "Not tested", reason_words(why)] for name, why in study.set_aside.items()]
        notes = list(_omissions(study, 0)) if len(rows) > MOST_SCREENED else []
        heads = ["Candidate", "Verdict", "Reason"]
        return [table_of("screening", "Candidate mediators", heads, rows[:MOST_SCREENED], notes)] if rows else []

    names = [str(row.candidate) for row in shown]
    slopes = path_slopes(graph, names)
    columns = {
        "Candidate": [label_of(study, name) for name in names],
        "Verdict": [capitalised(str(row.verdict)) for row in shown],
        "Treatment to candidate": _path_cells([slopes[name].from_treatment for name in names], shown, "treatment_p"),
        "Candidate to outcome": _path_cells([slopes[name].to_outcome for name in names], shown, "outcome_p"),
    }
    meanings = (f"{verdict.capitalize()}: {MEANINGS[verdict]}." for verdict in dict.fromkeys(r.verdict for r in shown))
    notes = [" ".join(meanings), *_scale_notes(graph, names)]
    if any(slope and slope.varies for pair in slopes.values() for slope in pair):
        notes.append(
            '"Varies" marks a link that no one slope describes: it is curved, differs between groups, or involves '
            "unordered levels. Any number beside it is the best straight line."
        )
    if isinstance(graph, ChainGraph):
        columns["Joint p (q)"] = [f"{_p_cell(row.p_value)} ({_p_cell(row.q_value)})" for row in shown]
        notes += _test_notes(graph, shown)
    else:
        columns["Joined to"] = [_neighbours(graph, name) for name in names]
        notes.append(
            "The verdicts come from an undirected graph, which gives no p-value for a path. The slopes describe it, "
            "and did not select it."
        )
        if isinstance(graph, TabularGraph):
            weights = [f"{named(study, name)} {w:.2f}" for name in names if (w := graph.weights.get(name, 0)) >= 0.005]
            notes.append(f"Weight of the rival models that nominate each: {listed(weights)}." if weights else "")
    if stability := result.stability:
        shares = (stability.frequency("mediator", name) for name in names)
        columns["Stability"] = [NO_VALUE if share is None else f"{share:.0%}" for share in shares]
        notes.append(
            f"Stability is the share of random subsamples, each {stability.quoted_fraction:.0%} of the data, in which "
            "the candidate was nominated. It is not a share of the effect."
        )
    notes += _omissions(study, len(tested) - len(shown))
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return [table_of("screening", "Screening of the candidate mediators", list(columns), rows, notes)]


def _p_cell(p: Any) -> str:
    return NO_VALUE if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _path_cells(slopes: Sequence[Slope | None], rows: Sequence[Any], p_column: str) -> list[str]:
    cells = []
    for slope, row in zip(slopes, rows, strict=True):
        text = NO_VALUE
        if slope is not None:
            text = " / ".join(("+" if round(value, 2) > 0 else "") + number(value, 2) for value in slope.values)
            text = f"varies, {text}".removesuffix(", ") if slope.varies else text
        cells.append(f"{text} ({p_text(getattr(row, p_column))})" if hasattr(row, p_column) else text)
    return cells


def _neighbours(graph: SelectedGraph, name: str) -> str:
    return listed((label_of(graph.study, other) for other in graph.graph[name]), MOST_NEIGHBOURS) or "nothing"


def _scale_notes(graph: SelectedGraph, names: Sequence[str]) -> Iterator[str]:
    study = graph.study
    types = {study.variables[name].type for name in names}
    scales = [
        words + (f" if it is {kind}" if len(types) > 1 else "") for kind, words in SCALES.items() if kind in types
    ]
    arms = [arm_heading(study, arm) for arm in range(len(study.treatment.levels))]
    compared = f"{' / '.join(arms[1:])} vs {arms[0]}" if arms else study.contrasts[0].label
    given = ", given the baseline variables" if study.roles.baseline else ""
    scale = f", in {listed(scales)}" if scales else ""
    yield f"Treatment to candidate is the difference in the candidate ({compared}){scale}{given}."
    if graph.outcomes:
        outcome = study.variables[graph.outcomes[0]]
        scale = f", in {SCALES[outcome.type]}" if outcome.type in SCALES else ""
        scale += f" of {named(study, outcome.name)} = {outcome.event}" if outcome.type in ("binary", "survival") else ""
        yield (
            f"Candidate to outcome is the change in {named(study, outcome.name)}{scale}, for one SD more of the "
            "candidate, given the treatment, the variables adjusted for and the other selected candidates."
        )
    if binary := [study.variables[name] for name in names if study.variables[name].type == "binary"]:
        steps = (f"{named(study, each.name)} {each.event} vs {each.levels[0]}" for each in binary)
        yield f"For a binary candidate, both paths compare its two levels: {listed(steps, MOST_EXPLAINED)}."
    if study.visits:
        yield "Visits are pooled. Each path is that of the latest, previous or older values, whichever shows it best."


def _test_notes(graph: ChainGraph, rows: Sequence[Any]) -> Iterator[str]:
    rule = (
        f"A candidate is nominated when q is at most {FALSE_DISCOVERY_RATE}."
        if graph.finder.is_by_rate
        else "Nomination is by the selection criterion, and not by p or q."
    )
    yield (
        "The joint p tests both paths, and is the weaker one's p-value after any correction for sample size, visits "
        f"or subgroups. q is the false discovery rate at which the candidate would be nominated. {rule}"
    )
    special = [row for row in rows if isinstance(row.reason, Note) and row.reason.kind in EXPLAINED]
    for row in special[:MOST_EXPLAINED]:
        yield f"{named(graph.study, row.candidate)}: {reason_words(row.reason)}."
    if len(special) > MOST_EXPLAINED:
        yield "screening.csv gives the reason for every verdict."


def _omissions(study: Study, n_cut: int) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in study.set_aside.items():
        by_reason.setdefault(reason_words(reason), []).append(name)
    for words, names in list(by_reason.items())[:MOST_EXPLAINED]:
        yield f"Not tested: {all_named(study, names)}{', each of which' if len(names) > 1 else ', which'} {words}."
    if n_others := sum(map(len, list(by_reason.values())[MOST_EXPLAINED:])):
        yield f"Not tested, for reasons that screening.csv gives: {counted(n_others, 'more candidate')}."
    if study.prescreen is not None and (n_unusable := int((~study.prescreen.is_usable).sum())):
        yield f"Not tested, being constant or mostly missing: {counted(n_unusable, 'column')} of the array."
    if n_hidden := n_cut + study.n_left_out:
        early = f", of which the pre-screen did not shortlist {study.n_left_out:,}" if study.n_left_out else ""
        yield f"Not shown: {counted(n_hidden, 'more tested candidate')}{early}. screening.csv lists them all."
