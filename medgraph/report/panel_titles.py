"""The heading of a panel of effects."""

from functools import partial

from medgraph.families.family import Measure
from medgraph.gformula.estimate import Estimate
from medgraph.report.model_names import measure_words
from medgraph.report.names import label_of
from medgraph.report.visit_text import at_last_visit


def panel_title(estimate: Estimate, contrast: str, measure: Measure | None = None) -> str:
    """By default for the headline measure. Only a lone mediator is named, as several have rows of their own."""
    study, mediators = estimate.study, estimate.study.roles.candidates
    words = measure_words(
        estimate.models[-1].family, measure or estimate.headline_measure(contrast), partial(label_of, study)
    )
    source, target = f"{label_of(study, study.roles.treatment)} ({contrast})", f"the {words}{at_last_visit(estimate)}"
    if estimate.options.outcome_is_named:
        title, link = f"Effect of {source} on {target}", "through"
    else:
        title, link = f"Association of {source} with {target}", "split by"
    return f"{title}, {link} {label_of(study, mediators[0])}" if len(mediators) == 1 else title
