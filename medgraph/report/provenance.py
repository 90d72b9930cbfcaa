"""What a study file records of an analysis: the file that holds its data, and the choices made for the user."""

from typing import Any

import numpy as np

from medgraph.core.errors import MedgraphError
from medgraph.discovery.shortlist import screened_study
from medgraph.pipeline import Source, Stages
from medgraph.reading.files import read_file
from medgraph.report.study_file import StudyFile
from medgraph.study.choices import types_chosen
from medgraph.study.sampling_design import Groups
from medgraph.study.withholding import withhold


def study_file_of(result: Stages) -> StudyFile:
    study, source = result.study, result.source
    chosen = StudyFile(None, None, study.fingerprint(), dict(result.arguments), types=types_chosen(study))
    if source is None or not (source.is_unedited or _gives_the_study(source, result)):
        return chosen
    return chosen._replace(data=source.path, sheet=source.sheet, encoding=source.encoding)


def _gives_the_study(source: Source, result: Stages) -> bool:
    """pandas carries `attrs` through filters and edits, and files change, so only reading the file again can tell."""
    reading: dict[str, Any] = {} if source.encoding is None else {"encoding": source.encoding}
    try:
        frame = read_file(source.path, source.sheet, **reading)[0]
        again = withhold(screened_study(frame, result.arguments), result.arguments)[0]
    except MedgraphError:
        return False
    study = result.study
    return (
        list(again.variables.items()) == list(study.variables.items())
        and all(np.array_equal(again.columns[name], column, equal_nan=True) for name, column in study.columns.items())
        and again.n_candidates == study.n_candidates
        and np.array_equal(again.counts, study.counts)
        and np.array_equal(again.weights, study.weights)
        and all(np.array_equal(getattr(again, part), getattr(study, part)) for part in Groups._fields)
    )
