"""Competing events and counterfactual curves, in words."""

from medgraph.core.phrases import listed
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.gformula.cause_links import linked_causes
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.report.formats import percent
from medgraph.report.names import named
from medgraph.study.study import Study


def link_sentences(estimate: Estimate) -> list[str]:
    """Which causes the mediators act on."""
    family, sentences = estimate.models[-1].family, []
    if not isinstance(family, CompetingHazards):
        return []
    for mediator, causes in linked_causes(estimate).items():
        name = named(estimate.study, mediator)
        hazards = listed(f"{named(estimate.study, family.variable.name)} = {cause}" for cause in causes)
        if not causes:
            sentences.append(f"{name} is not clearly linked to the rate of any one cause.")
        elif family.causes[0] in causes:
            sentences.append(f"{name} is linked to the rate of {hazards}.")
        else:
            sentences.append(
                f"{name} is linked to the rate of {hazards}, but not clearly to the event's own. It can still change "
                "the event's risk, by changing how long people are at risk."
            )
    return sentences


def methods(study: Study) -> list[str]:
    if not any(study.variables[name].competing for name in study.roles.outcomes):
        return []
    return [
        "Each cause had its own hazard (Prentice et al., 1978), and a risk is that cause's cumulative incidence, "
        "with the competing events left to happen. "
        "A link to any cause's hazard counted as a link to the outcome. In sensitivity analyses, a "
        "hidden confounder or a shift in missing outcomes acted on the event's hazard alone, and the error correlation "
        "refers to its subdistribution hazard."
    ]


def assumptions(study: Study) -> list[str]:
    return [
        f"Nothing hidden confounds the treatment or the mediators with the competing causes of {named(study, name)} "
        "either. An effect on the event's risk includes what passes through them: preventing one leaves more people "
        "at risk."
        for name in study.roles.outcomes
        if study.variables[name].competing
    ]


def curves_caption(effects: Estimates) -> str:
    return (
        "Cumulative incidence in each counterfactual world. Y(a,b) is the outcome under arm a with the mediators as "
        "under arm b, where 0 is the control and 1 the treated. From Y(0,0) to Y(1,0) is a direct effect, and from "
        f"Y(1,0) to Y(1,1) an indirect one. Bands are pointwise {percent(effects.level)} intervals. "
        "Any points are the arms' unadjusted Kaplan-Meier estimates, or with competing events Aalen-Johansen ones."
    )
