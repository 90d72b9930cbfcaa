"""What a stage has to tell the reader, as a value. `report/notes.py` puts it into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Note:
    """A kind, and the facts that its wording needs: `Note("dropped_incomplete", n=12)`."""

    kind: str
    facts: Mapping[str, Any]

    def __init__(self, kind: str, /, **facts: Any) -> None:
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "facts", facts)
