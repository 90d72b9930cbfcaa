"""Where `treated` picks one of several arms, discovery sees only that arm and the control."""

from dataclasses import replace

import numpy as np
import pandas as pd

from medgraph.core.notes import Note
from medgraph.study.crossover import is_crossover, n_crossing
from medgraph.study.dependence import FEWEST_OBSERVATIONS
from medgraph.study.study import Study
from medgraph.study.variables import with_levels


def with_note_on_arms(study: Study) -> Study:
    """Decided once on the whole study, so that a part of it, as under `split`, is treated as the note says."""
    if study.roles.treated is None or len(study.treatment.levels) <= 2:
        return study
    pair = _pair(study)
    n_compared = n_crossing(pair) if is_crossover(study) else pair.n_participants
    note = Note("two_arms", n=study.n - pair.n) if n_compared >= FEWEST_OBSERVATIONS else Note("two_arms_too_few")
    return replace(study, notes=(*study.notes, note))


def is_limited(study: Study) -> bool:
    return any(note.kind == "two_arms" for note in study.notes)


def compared_arms(study: Study) -> Study:
    """As if the other arms had never been in the data, except that they still count in the sizes of the strata."""
    return _pair(study).with_roles()


def _pair(study: Study) -> Study:
    (contrast,), name = study.contrasts, study.treatment.name
    variable, arms = with_levels(study.treatment, study.arms(), [int(contrast.control), int(contrast.treated)])
    recoded = replace(
        study,
        variables={**study.variables, name: replace(variable, type="binary")},
        columns={**study.columns, name: arms},
        contrasts=(replace(contrast, control=0, treated=1),),
        missing_counts=pd.DataFrame(),
    )
    return recoded.part(np.where(arms >= 0, study.counts, 0))
