"""The names that a report shows for columns."""

from collections import Counter
from collections.abc import Mapping, Sequence

from medgraph.core.errors import MedgraphError
from medgraph.reading.cells import clean_text
from medgraph.study.roles import ColumnNames


def shown_names(names: ColumnNames, in_file: Mapping[str, str], given: object, used: Sequence[str]) -> dict[str, str]:
    """The user's labels over the file's. A label that several columns share gets each one's name as well."""
    if not isinstance(given, Mapping | None) or not all(isinstance(label, str) for label in (given or {}).values()):
        raise MedgraphError('labels takes text by column, such as {"pain3": "Pain at 3 months"}.')
    labels = {name: in_file[name] for name in used if name in in_file}
    labels |= {names.require(name, "labels"): clean_text(label) for name, label in (given or {}).items()}
    sharing = Counter(labels.get(name) or name for name in dict.fromkeys(used)) if labels else Counter()
    return {
        name: label if sharing[label] <= 1 else f"{label} ({name})"
        for name, label in labels.items()
        if label and label != name
    }
