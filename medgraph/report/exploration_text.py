"""A graph with no treatment, in words, tables and JSON. `stability` is None where no subsamples were drawn."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.notes import Note
from medgraph.core.phrases import counted, listed
from medgraph.discovery.method import edge_name
from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.graphs.decomposition import MOST_DECOMPOSITIONS
from medgraph.missing.pooling import COPIES
from medgraph.report import discovery_text, loglinear_text, stability_text, study_text
from medgraph.report.formats import p_text, paragraphs, records, table_text
from medgraph.report.names import all_named, named, plain
from medgraph.report.notes import worded
from medgraph.stability.frequencies import STABLE, Frequencies
from medgraph.study.no_treatment import NONE_IS_NAMED
from medgraph.study.study import Study

EDGES_SHOWN = 25
PAIRS_NAMED = 5
SEPARATORS_NAMED = 6
OFTEN = 0.3  # a pair with no edge is mentioned if subsamples join it this often
WEAK_P = 0.05  # such an edge may be required, or only a chord that a decomposable model needs
MISFIT_P = 0.01
VERDICT = "A hypothesis only: these are associations, and do not show what causes what."
EDGE_LEGEND = (
    "Strength runs from 0 to 1, like the size of a partial correlation. The test is of leaving the edge out, and takes "
    "no account of the selection."
)


def _note_words(note: Note) -> str:
    if note.kind == "ineligible":  # its usual words go on to compare the arms
        return f"Left out {counted(note.facts['n'], 'observation')} where {note.facts['name']} is no."
    return worded(note)


def description(study: Study, with_missing: bool = True) -> list[str]:
    return [*study_text.description(replace(study, notes=()), with_missing), *map(_note_words, study.notes)]


def missing_table(study: Study) -> pd.DataFrame:
    return study.missing_counts.drop(columns="arm", errors="ignore")


def edges(graph: UndirectedGraph, stability: Frequencies | None = None) -> pd.DataFrame:
    table = graph.associations.copy()
    if stability is not None:
        names = map(edge_name, zip(table["from"], table["to"], strict=True))
        table["stability"] = np.array([stability.frequency("edge", name) for name in names], float)
    return table


def edge_grid(graph: UndirectedGraph, stability: Frequencies | None = None) -> pd.DataFrame:
    """The edges as they are shown."""
    table = edges(graph, stability)
    cells = {
        "edge": list(map(plain, _edge_words(graph, _pairs(table)))),
        "strength": table["strength"].map("{:.2f}".format, na_action="ignore"),
        "test": [
            "not tested" if pd.isna(p) else f"G² = {statistic:.1f} on {df:.0f} df, {p_text(p)}"
            for statistic, df, p in zip(table["statistic"], table["df"], table["p_value"], strict=True)
        ],
    }
    if graph.criterion.rule != "bic":
        cells["kept by BIC"] = ["yes" if is_kept else "no" for is_kept in table["kept_by_bic"]]
    if stability is not None:
        cells["in subsamples"] = table["stability"].map("{:.0%}".format)
    return pd.DataFrame(cells)


def _pairs(table: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(table["from"], table["to"], strict=True))


def _edge_words(graph: UndirectedGraph, pairs: Iterable[Iterable[str]]) -> list[str]:
    return [" -- ".join(named(graph.study, name) for name in sorted(pair)) for pair in pairs]


def variables(graph: UndirectedGraph) -> pd.DataFrame:
    """One row for every candidate: whether it is associated, isolated or set aside."""
    return discovery_text.screening(graph)


def decompositions(graph: UndirectedGraph) -> pd.DataFrame:
    rows = [[", ".join(sorted(part)) for part in each] for each in graph.decompositions]
    return pd.DataFrame(rows, columns=["part", "separator", "rest"])


def decomposition_grid(graph: UndirectedGraph) -> pd.DataFrame:
    rows = [
        [plain(all_named(graph.study, sorted(part), 8)) or "nothing" for part in each] for each in graph.decompositions
    ]
    return pd.DataFrame(rows, columns=["this part", "is separated by", "from the rest"])


def _searched_edges(graph: UndirectedGraph) -> pd.DataFrame:
    """Those that have no end in the baseline."""
    table = graph.associations
    return table[table[["from", "to"]].isin(graph.study.roles.candidates).all(axis=1)]


def headline(graph: UndirectedGraph) -> str:
    n_edges, among = len(_searched_edges(graph)), counted(len(graph.study.roles.candidates), "variable")
    return f"{counted(n_edges, 'association')} among {among}" if n_edges else f"No association was found among {among}"


def finding(graph: UndirectedGraph) -> list[str]:
    roles, table = graph.study.roles, _searched_edges(graph)
    given = f"Given {listed([*(named(graph.study, name) for name in roles.baseline), 'the other variables'])}"
    if table.empty:
        return [f"{given}, no pair was found to be associated."]
    pairs = [f"{named(graph.study, one)} with {named(graph.study, other)}" for one, other in _pairs(table)]
    count = f"{counted(len(pairs), 'pair')} {'are' if len(pairs) > 1 else 'is'} associated"
    which = ". The clearest are" if len(pairs) > PAIRS_NAMED else ":"
    lines = [f"{given}, {count}{which} {listed(pairs[:PAIRS_NAMED])}.", *_separation_lines(graph)]
    if weak := _edge_words(graph, _pairs(table[table["p_value"] > WEAK_P])):
        lines[0] += f" The evidence is weak (p > {WEAK_P}) for {listed(weak, 8)}."
    if isolated := graph.isolated:
        beyond = " beyond the baseline" if roles.baseline else ""
        lines.append(
            f"{all_named(graph.study, isolated)} {'are' if len(isolated) > 1 else 'is'} isolated: "
            f"no association{beyond} was found."
        )
    return lines


def _separation_lines(graph: UndirectedGraph) -> list[str]:
    """Isolated variables are apart from everything, and have their own sentence."""
    isolated, sentences, told = frozenset(graph.isolated), [], set()
    for part, separator, rest in graph.decompositions:
        sides = frozenset([part - isolated, rest - isolated])
        if not all(sides) or sides in told:
            continue
        told.add(sides)
        one, other = (all_named(graph.study, sorted(side - isolated), 6) for side in (part, rest))
        if separator:
            verb = "separate" if len(separator) > 1 else "separates"
            sentences.append(f"{all_named(graph.study, sorted(separator))} {verb} {one} from {other}.")
        else:
            sentences.append(f"No path joins {one} to {other}.")
    if not sentences:
        return ["No complete set of variables separates the associated ones, so they form one piece."]
    meaning = "Where a set separates two groups, the model takes them as independent at equal values of that set"
    meaning += " and of the baseline." if graph.study.roles.baseline else "."
    more = ["The decompositions list more."] if len(sentences) > SEPARATORS_NAMED else []
    return [" ".join([*sentences[:SEPARATORS_NAMED], *more]), meaning]


def _shares(names: Iterable[str], stability: Frequencies) -> str:
    show = partial(named, stability.discovery.study)
    return listed(
        (f"{' -- '.join(map(show, name.split(' -- ')))} ({stability.frequency('edge', name):.0%})" for name in names), 8
    )


def stability_words(stability: Frequencies) -> str:
    selected = list(map(edge_name, stability.discovery.finding.edges))
    shares = {name: stability.frequency(kind, name) or 0.0 for kind, name in stability.curves if kind == "edge"}
    fragile = sorted((name for name in selected if shares[name] < STABLE), key=lambda name: shares[name])
    rivals = sorted((name for name in shares.keys() - selected if shares[name] >= OFTEN), key=lambda n: (-shares[n], n))
    where = stability_text.subsample_words(stability)
    if selected:
        n_stable = len(selected) - len(fragile)
        words = (
            f"{where}, {n_stable:,} of the {counted(len(selected), 'edge')} {'is' if n_stable == 1 else 'are'} "
            f"selected at least {STABLE:.0%} of the time."
        )
    else:
        words = f"{where}, {counted(sum(share >= STABLE for share in shares.values()), 'edge')} would count as stable."
    if fragile:
        words += f" Fragile: {_shares(fragile, stability)}."
    if rivals:
        words += f" Not in the graph, but often selected: {_shares(rivals, stability)}."
    return words


def _table_cautions(graph: TabularGraph) -> list[str]:
    model, notes = graph.search.model, []
    if added := graph.added_by_aic:
        notes.append(
            f"A search by AIC (--criterion aic) adds {listed(_edge_words(graph, added), 8)}. It finds weaker "
            "associations, but also joins up to one unrelated pair in six."
        )
    if graph.finder.stack.is_plain and model.is_listable and model.df and model.goodness_of_fit.p_value < MISFIT_P:
        notes.append(f"The model fits poorly ({p_text(model.goodness_of_fit.p_value)}), so it lacks some association.")
    return notes


def cautions(graph: UndirectedGraph) -> list[str]:
    table, notes = graph.associations, _table_cautions(graph) if isinstance(graph, TabularGraph) else []
    if doubtful := _edge_words(graph, _pairs(table[~table["kept_by_bic"]])):
        notes.append(f"A search by BIC leaves out {listed(doubtful, 8)}.")
    if untested := _edge_words(graph, _pairs(table[table["p_value"].isna()])):
        notes.append(f"Not tested, for structural zeros or a table too large to refit: {listed(untested, 8)}.")
    if len(graph.decompositions) == MOST_DECOMPOSITIONS:
        notes.append(f"At most {MOST_DECOMPOSITIONS} decompositions are listed.")
    return [
        *notes,
        "An edge is an association, not a cause: the data cannot say which of two variables comes first.",
        "A missing edge does not prove independence: a small study can miss a weak association.",
    ]


def trust(graph: UndirectedGraph, stability: Frequencies | None) -> list[str]:
    return [*([stability_words(stability)] if stability else []), *cautions(graph)]


def assumptions(graph: UndirectedGraph) -> list[str]:
    study = graph.study
    units = "Clusters" if study.has_clusters else "Rows" if study.cluster is None else "Participants"
    items = [
        f"{units} are independent of one another.",
        "The graph is of these variables alone. One that is left out can explain an edge, and one that is put in can "
        "make an edge between two of its causes.",
    ]
    if not isinstance(graph, TabularGraph):
        items.append("Each regression has the right form. An association that shows only in a product can be missed.")
    if study.sampling_weights is not None:
        items.append("The weights make the sample stand for the population.")
    if len(study.missing_counts):
        items.append(
            "Values are missing at random." if study.incomplete else "The complete rows are like the dropped ones."
        )
    return items


def methods(graph: UndirectedGraph) -> list[str]:
    study = graph.study
    given = f", given {all_named(study, study.roles.baseline)}" if study.roles.baseline else ""
    sentences = [
        f"We analysed {study_text.size(study)}, and selected an undirected graph of "
        f"{counted(len(study.roles.candidates), 'variable')}{given}.",
        *discovery_text.search_lines(graph),
        "Each edge was tested by the likelihood ratio of leaving it out"
        + ("." if isinstance(graph, TabularGraph) else ", in the regression of the end that shows it more clearly."),
    ]
    if study.has_design:
        sentences.append(
            "The criterion and the tests were corrected for the design, to first order (Rao and Scott, 1984)."
        )
    if study.incomplete:
        sentences.append(f"The search pooled {COPIES} imputations by chained equations.")
    return [*sentences, "The graph was decomposed at its complete minimal separators (Leimer, 1993)."]


def _edge_lines(graph: UndirectedGraph, stability: Frequencies | None) -> list[str]:
    grid = edge_grid(graph, stability)
    if grid.empty:
        return []
    more = [f"  and {len(grid) - EDGES_SHOWN:,} more, which --json lists"] if len(grid) > EDGES_SHOWN else []
    return [table_text(grid.head(EDGES_SHOWN)), *more, EDGE_LEGEND]


def summary(graph: UndirectedGraph, stability: Frequencies | None = None, opening: list[str] | None = None) -> str:
    """For the terminal, which alone reminds those who only forgot to name a treatment."""
    study, search = graph.study, discovery_text.search_lines(graph)
    if opening is None:
        opening = [*description(study), *study_text.cautions_on_columns(study)]
    if isinstance(graph, TabularGraph) and graph.finder.stack.is_plain:
        search += loglinear_text.fit_lines(graph.search.model, graph.search.model.is_listable)
    return paragraphs(
        [NONE_IS_NAMED],
        opening,
        search,
        finding(graph),
        _edge_lines(graph, stability),
        ["How far to trust it", VERDICT, *(f"- {line}" for line in trust(graph, stability))],
    )


def study_record(study: Study) -> dict[str, Any]:
    content = {key: value for key, value in study_text.record(study).items() if key not in ("arms", "contrasts")}
    return content | {"missing": records(missing_table(study)), "notes": list(map(_note_words, study.notes))}


def record(graph: UndirectedGraph, stability: Frequencies | None = None) -> dict[str, Any]:
    return {
        **discovery_text.graph_record(graph),
        "study": study_record(graph.study),
        "explanation": " ".join(finding(graph)),
        "associations": records(edges(graph, stability)),
        "isolated": list(graph.isolated),
        "notes": cautions(graph),
    }
