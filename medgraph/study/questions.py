"""The questions about one file, gathered so that the user can answer them all in one more try."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from medgraph.core.errors import MedgraphError


class Questions(list[str]):
    def ask(self, question: str | None) -> None:
        if question is not None and question not in self:
            self.append(question)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """An error within the block joins the list, and the work goes on after the block."""
        try:
            yield
        except MedgraphError as error:
            self.ask(str(error))

    def raise_any(self) -> None:
        if len(self) == 1:
            raise MedgraphError(self[0])
        if self:
            lines = [f"{number}. {question}" for number, question in enumerate(self, 1)]
            raise MedgraphError("\n".join([f"There are {len(self)} questions about these data.", *lines]))


def answer(option: str, column: str, value: str | list[object]) -> str:
    """A setting for one column, as a keyword and as a command option."""
    words = value if isinstance(value, str) else ",".join(map(str, value))
    keyword = json.dumps({column: value}, ensure_ascii=False, default=str)
    return f'{option}={keyword} (--{option.replace("_", "-")} "{column}={words}")'
