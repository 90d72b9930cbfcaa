"""A selected graph and its nomination, in words, tables and JSON."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from medgraph.core.notes import Note
from medgraph.core.phrases import listed
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.neighbourhoods import extended_penalty
from medgraph.discovery.nodewise import NodewiseGraph
from medgraph.discovery.ordered import ChainGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.regression.terms.term import Term
from medgraph.report import array_text, loglinear_text, nomination_text, study_text
from medgraph.report.formats import p_text, paragraphs, records, table_text
from medgraph.report.names import all_named, label_of, named, plain
from medgraph.report.notes import worded
from medgraph.study.study import Study

ROWS_SHOWN = 25
UNDECIDED_EXPLAINED = 3
WEIGHTS_SHOWN = 8
TERMS_SHOWN = 6


def _worded_column(notes: pd.Series) -> list[str | None]:
    return [study_text.reason_words(note) if isinstance(note, Note) else None for note in notes]


def screening(discovery: SelectedGraph) -> pd.DataFrame:
    return discovery.screening.assign(reason=_worded_column(discovery.screening["reason"]))


def robustness(discovery: UndirectedGraph) -> pd.DataFrame:
    return discovery.robustness.assign(obstacle=_worded_column(discovery.robustness["obstacle"]))


def explanation(discovery: SelectedGraph) -> str:
    """Why these are nominated, or why nothing is."""
    if isinstance(discovery, UndirectedGraph):
        return _separation_words(discovery)
    assert isinstance(discovery, ChainGraph)
    study = discovery.study
    treatment, outcome = named(study, study.roles.treatment), named(study, discovery.outcomes[0])
    if not discovery.study.roles.candidates:
        return "No mediator is nominated, as every candidate was set aside."
    words = (
        f"No mediator is nominated: no candidate passed the threshold on both paths, from {treatment} and to {outcome}."
    )
    if discovery.mediators:
        verb, each = ("are", "each") if len(discovery.mediators) > 1 else ("is", "it")
        why = f"{each} differs by {treatment}, and is linked to {outcome}"
        words = f"{all_named(study, discovery.mediators)} {verb} nominated: {why}."
    return f"{words} {nomination_text.possible_words(discovery)}".rstrip()


def _separation_words(discovery: UndirectedGraph) -> str:
    study, roles, obstacle = discovery.study, discovery.study.roles, discovery.nomination.obstacle
    adjusted = all_named(study, [*roles.baseline, *roles.confounders])
    if obstacle is not None:
        given = f"given {adjusted}, " if adjusted else ""
        return f"No mediator is nominated: {given}{worded(obstacle, study)}."
    given = f"Given {adjusted}, " if adjusted else ""
    verb, subject = ("separate", "they are") if len(discovery.mediators) > 1 else ("separates", "it is")
    return (
        f"{given}{all_named(study, discovery.mediators)} {verb} {named(study, roles.treatment)} from "
        f"{all_named(study, discovery.outcomes)}, so {subject} nominated."
    )


def search_lines(discovery: SelectedGraph) -> list[str]:
    """How the graph was selected."""
    if isinstance(discovery, TabularGraph):
        lines = loglinear_text.search_lines(discovery.search)
        if not discovery.finder.stack.is_plain:
            lines.append("The criterion is corrected for any clusters, weights and imputed values; a G² test is not.")
        return lines
    assert isinstance(discovery, ChainGraph | NodewiseGraph)
    settings, roles = discovery.finder.settings, discovery.study.roles
    rule = loglinear_text.criterion_words(settings.criterion)
    if isinstance(discovery, NodewiseGraph):
        line = f"By the undirected method, each variable was regressed on the rest, and its links selected by {rule}."
        disagreement = "Forward and backward search disagree for some variable; the better score is taken."
    else:
        if settings.criterion.rule == "bic" and extended_penalty(discovery.study.n_candidates) > 0:
            rule = f"extended {rule}"
        how = "forward and backward" if settings.direction == "both" else settings.direction
        adjusted = [*roles.baseline, *roles.confounders]
        given = f", adjusting for {all_named(discovery.study, adjusted)}" if adjusted else ""
        line = f"By the ordered method, links were selected {how} by {rule}{given}."
        disagreement = "The two directions disagree on the outcome's model; the better score is taken."
    lines = [line, *nomination_text.rule_lines(discovery), *_form_lines(discovery)]
    return lines if discovery.finding.agree else [*lines, disagreement]


def _term_words(study: Study, terms: Iterable[Term]) -> list[str]:
    words = (
        f"{'a curve in' if len(term.variables) == 1 else 'the product of'} {all_named(study, term.variables)}"
        for term in terms
    )
    return list(dict.fromkeys(words))


def _form_lines(discovery: SelectedGraph) -> list[str]:
    lines, study = [], discovery.study
    if adjusted := _term_words(study, (term for terms in discovery.adjusted_terms.values() for term in terms)):
        if len(adjusted) > TERMS_SHOWN + 1:
            adjusted = [*adjusted[:TERMS_SHOWN], f"{len(adjusted) - TERMS_SHOWN} more terms that --json lists"]
        lines.append(f"The adjustment includes {listed(adjusted)}.")
    return lines + [
        f"The link from {named(study, name)} to {named(study, response)} holds {listed(_term_words(study, terms))}."
        for (name, response), terms in discovery.link_terms.items()
    ]


def _term_names(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(term.name for term in terms))


def evidence_table(discovery: SelectedGraph) -> pd.DataFrame:
    """The screening table as it is shown."""
    table = screening(discovery)
    if isinstance(discovery, TabularGraph):
        table["weight"] = table["weight"].map("{:.2f}".format, na_action="ignore")
    if isinstance(discovery, UndirectedGraph):
        return table.drop(columns=["type", "p_value", "q_value"])
    if not discovery.study.roles.candidates:
        return table[["candidate", "verdict", "reason"]]

    def shown(link: str) -> list[str]:
        pairs = zip(table[f"{link}_margin"], table[f"{link}_p"], strict=True)
        return ["" if pd.isna(p) else f"{margin:+.1f} ({p_text(p)})" for margin, p in pairs]

    links = {"link from treatment": shown("treatment"), "link to outcome": shown("outcome")}
    if nomination_text.is_by_rate(discovery):
        links["q-value"] = nomination_text.q_cells(table)
    return table.assign(**links)[["candidate", *links, "verdict", "reason"]]


def robustness_grid(discovery: UndirectedGraph) -> pd.DataFrame:
    table = discovery.robustness
    table = table.assign(mediators=[plain(all_named(discovery.study, names)) or "none" for names in table["mediators"]])
    grid = table.pivot(index="space", columns="criterion", values="mediators").loc[table["space"].unique()]
    return grid.rename(columns=str.upper).rename_axis(columns=None).reset_index()


def _link_lines(discovery: SelectedGraph) -> list[str]:
    table = evidence_table(discovery)
    table = table[table["verdict"] != "set aside"].drop(columns="reason")
    table["candidate"] = [label_of(discovery.study, name) for name in table["candidate"]]
    if table.empty:
        return []
    lines = [table_text(table.head(ROWS_SHOWN))]
    if len(table) > ROWS_SHOWN:
        where = "tidy() and --json" if discovery.study.prescreen is None else "tidy() and screening.csv"
        lines.append(f"  and {len(table) + discovery.study.n_left_out - ROWS_SHOWN:,} more, which {where} list")
    return [*lines, nomination_text.table_note(discovery)]


def _rival_lines(discovery: TabularGraph) -> list[str]:
    model, weights = discovery.search.model, discovery.weights
    lines = loglinear_text.fit_lines(model, model.is_listable) if discovery.finder.stack.is_plain else []
    lines += loglinear_text.rival_lines(discovery.search)
    weighty = sorted((name for name in weights if weights[name] >= 0.005), key=lambda name: -weights[name])
    if weighty:
        shown = ", ".join(f"{named(discovery.study, name)} {weights[name]:.2f}" for name in weighty[:WEIGHTS_SHOWN])
        lines.append(f"Weight of being nominated: {shown}.")
    return lines


def _detail_lines(discovery: SelectedGraph) -> list[str]:
    if not isinstance(discovery, UndirectedGraph):
        return _link_lines(discovery)
    lines = ["Nominated under each model space and criterion:", table_text(robustness_grid(discovery))]
    if isinstance(discovery, TabularGraph):
        lines = _rival_lines(discovery) + lines
        if (size := len(discovery.nearest_variables)) < len(discovery.finder.table.names):
            lines.append(f"The other spaces were searched on the {size} variables nearest the treatment.")
            if discovery.search.is_wide and discovery.finder.settings.criterion.rule != "aic":
                lines[-1] += " So was the graphical space by AIC."
    return lines


def _ordered_cautions(discovery: ChainGraph, with_power: bool) -> list[str]:
    explained, others = discovery.undecided[:UNDECIDED_EXPLAINED], discovery.undecided[UNDECIDED_EXPLAINED:]
    notes = [
        f"{named(discovery.study, name)} is undecided: {worded(discovery.verdict(name)[1], discovery.study)}. "
        "If you know which, declare the order."
        for name in explained
    ]
    if others:
        notes.append(f"Also undecided: {all_named(discovery.study, others)}.")
    if not discovery.mediators:
        notes += nomination_text.near_miss_lines(discovery)
        notes += nomination_text.detectable_lines(discovery) if with_power else []
    return notes


def search_dependence(discovery: UndirectedGraph) -> list[str]:
    table = discovery.robustness
    answers = table["mediators"].map(frozenset)
    causes = [
        words
        for words, held in (("the model space", "criterion"), ("the criterion", "space"))
        if answers.groupby(table[held]).nunique().max() > 1
    ]
    same = int((answers == frozenset(discovery.mediators)).sum())
    notes = []
    if same < len(table):
        notes.append(
            f"The nomination depends on {listed(causes) or 'how the search is set'}: "
            f"{same} of {len(table)} choices of space and criterion give this answer."
        )
    return notes


def _undirected_cautions(discovery: UndirectedGraph) -> list[str]:
    notes = search_dependence(discovery)
    if discovery.mediators and discovery.study.roles.outcome is None:
        notes.append("An undirected graph does not say which of two variables comes first; only the design can.")
    return notes


def cautions(discovery: SelectedGraph, with_power: bool = True) -> list[str]:
    assert isinstance(discovery, ChainGraph | UndirectedGraph)
    notes = (
        _ordered_cautions(discovery, with_power)
        if isinstance(discovery, ChainGraph)
        else _undirected_cautions(discovery)
    )
    if not discovery.mediators:
        notes.append("Absence of evidence is not evidence of absence: a small trial can miss a real mediator.")
    return notes


def summary(discovery: SelectedGraph) -> str:
    finding = [*search_lines(discovery), explanation(discovery)]
    return paragraphs(study_text.opening(discovery.study), finding, _detail_lines(discovery), cautions(discovery))


def graph_record(discovery: SelectedGraph) -> dict[str, Any]:
    """The part of the JSON that needs no treatment."""
    content = {
        "method": discovery.method_name,
        "study": study_text.record(discovery.study),
        "mediators": list(discovery.mediators),
        **nomination_text.record(discovery),
        "outcomes": list(discovery.outcomes),
        "edges": [list(edge) for edge in discovery.finding.edges],
        "agree": discovery.finding.agree,
        "adjusted_terms": {name: _term_names(terms) for name, terms in discovery.adjusted_terms.items()},
        "link_terms": [
            {"predictor": name, "response": response, "terms": _term_names(terms)}
            for (name, response), terms in discovery.link_terms.items()
        ],
        "decompositions": [[sorted(part) for part in each] for each in discovery.decompositions],
        "screening": records(array_text.top_rows(discovery.study, screening(discovery))),
    }
    if isinstance(discovery, TabularGraph):
        content["search"] = loglinear_text.search_record(discovery.search, with_test=discovery.finder.stack.is_plain)
    return content


def record(discovery: SelectedGraph) -> dict[str, Any]:
    content = graph_record(discovery) | {"explanation": explanation(discovery), "notes": cautions(discovery)}
    if isinstance(discovery, UndirectedGraph):
        content["robustness"] = records(robustness(discovery))
    return content
