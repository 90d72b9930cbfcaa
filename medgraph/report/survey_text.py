"""Weights, strata and clusters, in words and JSON."""

from collections.abc import Callable
from typing import Any

import numpy as np

from medgraph.core.phrases import counted, listed
from medgraph.report.names import named
from medgraph.study.sampling_variance import design_freedom
from medgraph.study.study import Study

SURVEY_WORDS: dict[str, Callable[..., str]] = {
    "zero_weights": lambda n, name: f"Left out {counted(n, 'observation')} where the weight {name} is zero.",
    "numbered_within": lambda name, outer: (
        f"Values of {name} recur in more than one {outer}, so they are taken as numbered anew in each. "
        f"If one {name} really spans several, the intervals may be too narrow: leave {outer} out."
    ),
    "lonely_strata": lambda n, unit: (
        f"{_strata(n)} {'has' if n == 1 else 'have'} only one {unit}. Such a {unit} is compared with the whole "
        "sample and not with its own stratum, which widens the intervals."
    ),
    "strata_pooled": lambda name, is_adjusted: (
        f"The strata ({name}) are small and adjusted for, so the variance does not allow for them a second time."
        if is_adjusted
        else f"Whole clusters were assigned within small strata ({name}), which the variance leaves out, so the "
        f"intervals may be wider than they need be. To gain from the strata, give {name} as baseline too."
    ),
}


def _strata(n: int) -> str:
    return f"{n:,} {'stratum' if n == 1 else 'strata'}"


def _n_strata(study: Study) -> int | None:
    return None if study.stratum is None else len(np.unique(study.stratum))


def design_lines(study: Study) -> list[str]:
    """For the description of the data."""
    roles, lines = study.roles, []
    if study.sampling_weights is not None:
        each = " Each observation that a row counts has the row's weight." if roles.count else ""
        lines.append(
            f"Weights: {named(study, str(roles.weights))}; the largest is "
            f"{study.sampling_weights.max():,.1f} times their mean, and "
            f"Kish's effective size is {study.effective_people:,.0f}.{each}"
        )
    elif roles.weights is not None:
        lines.append(f"The weights ({named(study, str(roles.weights))}) are all equal, so the analysis is unweighted.")
    if n_strata := _n_strata(study):
        lines.append(
            f"Strata: {n_strata:,} values of {named(study, str(roles.strata))}, which leave the design "
            f"{counted(design_freedom(study), 'degree')} of freedom."
        )
    return lines


def units_sentences(study: Study) -> list[str]:
    """Whom the effects describe, and what the intervals take as independent."""
    roles, sentences = study.roles, []
    if study.sampling_weights is not None:
        sentences.append(
            f"The models and the averages are weighted by {named(study, str(roles.weights))}, so the effects "
            "describe the population that was sampled."
        )
    within = "" if study.stratum is None else f", within strata ({named(study, str(roles.strata))})"
    if study.has_clusters:
        sentences.append(
            f"Intervals count clusters ({named(study, str(roles.cluster))}) as the independent units{within}."
        )
    elif study.cluster is not None:
        sentences.append(
            f"Intervals count participants ({named(study, str(roles.id))}) as the independent units{within}."
        )
    elif within:
        sentences.append(f"Intervals count observations as the independent units{within}.")
    return sentences


def sandwich_sentence(study: Study) -> str:
    parts = {"the weights": study.sampling_weights, "the strata": study.stratum, "clustering": study.cluster}
    allowed = listed([name for name, part in parts.items() if part is not None])
    kind = "HC2" if study.cluster is None else "CR2"
    return f"Intervals are sandwich-corrected for {allowed} ({kind}; degrees of freedom of Bell and McCaffrey, 2002)."


def imputation_sources(study: Study) -> list[str]:
    roles, sources = study.roles, []
    if study.cluster is not None:
        unit = roles.cluster if study.person is None else roles.id
        sources.append(f"the other rows of the same {named(study, str(unit))}")
    if study.sampling_weights is not None or study.stratum is not None:
        sources.append("the sampling design")
    return sources


def assumptions(study: Study) -> list[str]:
    if study.has_clusters:
        items = ["Clusters are independent of one another, and nobody's treatment or mediators affect anyone else."]
    elif study.cluster is not None or study.visits:
        items = ["Participants are independent of one another."]
    else:
        items = ["Rows are independent. Repeated visits without an id make every interval too narrow."]
    if study.sampling_weights is not None:
        items.append("The weights make the sample stand for the population, and are taken as known, not as estimated.")
    return items


def record(study: Study) -> dict[str, Any]:
    return {
        "weighted": study.sampling_weights is not None,
        "effective_size": round(study.effective_people, 1),
        "clusters": study.n_participants if study.has_clusters else None,
        "strata": _n_strata(study),
        "degrees_of_freedom": design_freedom(study),
    }
