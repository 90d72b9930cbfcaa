"""A whole report, apart from how it is set: the one source of the page, the Word file and the tables' CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from medgraph.report.document import Block, Figure, Section, Table


class Outline(NamedTuple):
    subtitle: str
    title: str
    opening: Sequence[Section]  # the first screen, before the contents
    body: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        return [block for block in walk([*self.opening, *self.body]) if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [block for block in walk([*self.opening, *self.body]) if isinstance(block, Figure)]

    def numbers(self) -> dict[str, str]:
        """By anchor, the number of each table and figure, and of the body's sections down to the second level."""
        numbers = {anchor(table): str(number) for number, table in enumerate(self.tables, 1)}
        numbers |= {anchor(figure): str(number) for number, figure in enumerate(self.figures, 1)}
        for number, part in enumerate(self.body, 1):
            numbers[anchor(part)] = str(number)
            numbers |= {anchor(inner): f"{number}.{place}" for place, inner in enumerate(subsections(part), 1)}
        return numbers


def anchor(block: Section | Table | Figure) -> str:
    return f"{type(block).__name__.lower()}_{block.key}"


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def subsections(part: Section) -> list[Section]:
    return [block for block in part.blocks if isinstance(block, Section)]


def section(key: str, title: str, blocks: Iterable[Block]) -> list[Section]:
    """The section without its empty blocks, or no section if none is left."""
    kept = [block for block in blocks if (len(block.cells) if isinstance(block, Table) else block[0])]
    return [Section(key, title, kept)] if kept else []
