"""The shortcuts in saving a report."""

from trials import family_trial

import medgraph as mg
from medgraph.report.figure_files import figure_files


def cases(rng):
    """The shortcut, the case, its work, and what replaces which name to switch the shortcut off."""
    data, roles = family_trial("continuous", "continuous", 300, rng)
    effects = mg.mediate(data, **roles, form="linear", n_jobs=1)
    whole = {"medgraph.report.figure_files._small_font": lambda whole: None}
    yield "PDF letters cut from a small font", "a forest plot's files", lambda: figure_files(effects.plot()), whole
