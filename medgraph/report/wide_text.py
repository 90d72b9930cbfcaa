"""The search of wide graphs, in words."""

from medgraph.core.phrases import counted
from medgraph.graphs.masks import edges_of
from medgraph.loglinear.search.selection import TableSearch
from medgraph.loglinear.search.wide import MOST_EXACT_VARIABLES
from medgraph.loglinear.solution import Unsolved


def search_lines(search: TableSearch, rule: str) -> list[str]:
    rule = "extended BIC" if search.space.criterion.rule == "bic" else rule
    edges = counted(len(edges_of(search.trace.ends.chosen)), "edge")
    return [
        f"A search of graphical models by {rule} selects a graph with {edges}.",
        f"With over {MOST_EXACT_VARIABLES} variables, models are not fitted one by one: a pseudo-likelihood proposes "
        "edges, and each must hold within the strata of its neighbours (Mantel-Haenszel).",
    ]


def unfitted_line(solution: Unsolved) -> str:
    return (
        f"G², AIC and the coefficients are not computed: the graph joins {solution.n_joined} variables in one piece "
        "whose table is too large to fit."
    )


def missed_lines(search: TableSearch) -> list[str]:
    if not search.missed_edges:
        return []
    one, other = (search.space.table.names[place] for place in search.missed_edges[0])
    return [
        f"This graph probably lacks edges: {one} and {other}, for one, are not joined, yet stay associated given their "
        'neighbours. A decomposable model cannot hold a cycle without its chords; space="graphical" can.'
    ]
