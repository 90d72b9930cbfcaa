"""What the searches of every model space share: their constraints, their starts, and the form of their answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.graphs.masks import Generators, cliques, edges_of, mask_of, maximal, members, within
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.scoring import Scorer
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.table import Table

LARGEST_ENUMERATED_TABLE = 20_000


class Ends(NamedTuple):
    """Where the two directions stopped (the same model twice if only one ran), and the better of the two."""

    forward: Generators
    backward: Generators
    chosen: Generators


class Step(NamedTuple):
    direction: str
    term: int
    change: float  # in the criterion; with tests, the p-value


class Trace(NamedTuple):
    ends: Ends
    steps: Sequence[Step]
    notes: Sequence[Note] = ()


class Space(ABC):
    """A search, set up once for a table and then run on any counts of its cells."""

    most_enumerated: ClassVar[int]  # variables
    releases_lock: ClassVar[bool] = False

    def __init__(
        self,
        table: Table,
        settings: SearchSettings,
        inflation: Floats | None = None,
        ties: Sequence[int] = (),
        distinct_share: float = 1.0,
    ) -> None:
        """`inflation` divides each pair's evidence. `ties` are terms that structural zeros force in."""
        self.table, self.settings, self.criterion = table, settings, settings.criterion
        size, self.distinct_share = len(table.variables), distinct_share
        self.inflation = np.ones((size, size)) if inflation is None else inflation
        self.mean_inflation = (
            1.0 if inflation is None or size < 2 else float(inflation[np.triu_indices(size, 1)].mean())
        )
        self.forbidden = set(self._edges(settings.forbidden, "forbidden"))
        self.required = maximal(
            [*self._edges(settings.required, "required"), *ties, *(1 << place for place in range(size))]
        )
        for edge in sorted(self.forbidden):
            if within(edge, self.required):
                raise MedgraphError(f"The edge {self.term_name(edge)} is both required and forbidden. Leave one out.")
        if settings.direction == "exhaustive" and size > self.most_enumerated:
            raise MedgraphError(
                f"An exhaustive search of the {settings.space} space takes at most {self.most_enumerated} variables, "
                f'not {size}. Use direction="both".'
            )
        self.forward = settings.direction in ("forward", "both")
        self.backward = settings.direction in ("backward", "both")
        self.from_forward = self.backward and self.why_not_from_saturated is not None

    def _edges(self, pairs: object, role: str) -> list[int]:
        names, edges = ColumnNames(self.table.names), []
        for pair in as_list(pairs):
            ends = names.require_all(pair, f"a {role} edge") if not isinstance(pair, str) else ()
            if len(ends) != 2:
                raise MedgraphError(f'{role} is a list of pairs of variables, such as [("a", "b")], not {pair!r}.')
            edges.append(mask_of(map(self.table.names.index, ends)))
        return edges

    def adjacency(self, terms: Iterable[int]) -> Flags:
        graph = np.zeros((len(self.table.variables),) * 2, bool)
        for one, other in edges_of(terms):
            graph[one, other] = graph[other, one] = True
        return graph

    def term_name(self, term: int) -> str:
        return ":".join(sorted(self.table.names[place] for place in members(term)))

    @property
    def why_not_from_saturated(self) -> Note | None:
        if math.prod(self.table.shape) > min(self.table.n, limits.TABLE_CELLS):
            return Note("saturated_too_sparse")
        return None

    @property
    def start_notes(self) -> list[Note]:
        return [Note("backward_from_forward", why=self.why_not_from_saturated)] if self.from_forward else []

    @property
    def allowed_graph(self) -> Generators:
        singles = [1 << place for place in range(len(self.table.variables))]
        return cliques(
            [*singles, *(edge for pair in combinations(singles, 2) if (edge := sum(pair)) not in self.forbidden)]
        )

    def penalty(self, n: float) -> float:
        return self.criterion.penalty(n * self.distinct_share)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(Margins(self.table))

    def score(self, model: Generators, scorer: Scorer) -> float:
        """The criterion, up to a constant."""
        log_lik, size = scorer(model)
        return -2 * log_lik / self.mean_inflation + self.penalty(scorer.n) * size

    def admits(self, model: Generators) -> bool:
        order = self.settings.max_order
        return (
            all(within(term, model) for term in self.required)
            and not any(within(edge, model) for edge in self.forbidden)
            and (order is None or all(term.bit_count() <= order for term in model))
        )

    @property
    def is_enumerable(self) -> bool:
        return (
            len(self.table.variables) <= self.most_enumerated
            and math.prod(self.table.shape) <= LARGEST_ENUMERATED_TABLE
        )

    @cached_property
    def models(self) -> list[Generators]:
        every = self.every_model()
        unconstrained = not self.forbidden and not edges_of(self.required) and self.settings.max_order is None
        return every if unconstrained else list(filter(self.admits, every))

    def run(self, counts: Floats) -> tuple[list[Ends], Ints]:
        """The distinct answers for these rows of counts, and each row's place among them."""
        if self.settings.direction != "exhaustive":
            return self.climb_all(counts)
        return [self._best(Scorer(Margins(self.table, row))) for row in counts], np.arange(len(counts))

    def trace(self) -> Trace:
        """The search on the table's own counts, with its steps."""
        return Trace(self._best(self.scorer), ()) if self.settings.direction == "exhaustive" else self.climb_traced()

    def _best(self, scorer: Scorer) -> Ends:
        best = min(self.models, key=lambda model: round(self.score(model, scorer), 7))
        return Ends(best, best, best)

    @abstractmethod
    def every_model(self) -> list[Generators]: ...

    @abstractmethod
    def climb_all(self, counts: Floats) -> tuple[list[Ends], Ints]: ...

    @abstractmethod
    def climb_traced(self) -> Trace: ...

    @abstractmethod
    def rivals_met(self) -> list[Generators]:
        """Good models that the traced search stopped at, passed through, or was one move from."""
