"""What the report says where the treatment varies within a participant."""

from medgraph.report.names import named
from medgraph.study.crossover import is_crossover, n_crossing
from medgraph.study.study import Study


def finding(study: Study) -> list[str]:
    if study.person is None or not is_crossover(study):
        return []
    roles = study.roles
    return [
        f"{named(study, roles.treatment)} varies within {n_crossing(study):,} of the {study.person.max() + 1:,} "
        f"participants ({named(study, str(roles.id))}), so people are compared with themselves, and their lasting "
        "traits do not pass for effects."
    ]


def cautions(study: Study) -> list[str]:
    if not is_crossover(study):
        return []
    period = (
        "No period is named; if the rows have an order in time, give it as visit (--visit)."
        if study.roles.visit is None
        else f"The periods are given by {named(study, study.roles.visit)}, which is adjusted for."
    )
    notes = [f"Comparing people with themselves assumes no carry-over from one period to the next. {period}"]

    def any_discrete(names: tuple[str, ...]) -> bool:
        return any(study.variables[name].type != "continuous" for name in names)

    if any_discrete(study.roles.candidates) and any_discrete(study.roles.outcomes):
        notes.append(
            "Where neither a mediator nor the outcome is continuous, the comparison within people is approximate, "
            "and a strong trait can move an effect by about a tenth of its size."
        )
    return notes


def methods(study: Study) -> list[str]:
    if not is_crossover(study):
        return []
    return [
        "As the treatment varied within participants, each model also held the participant's mean of each of its "
        "terms (Mundlak, 1978), and those means were held fixed in every counterfactual."
    ]


def assumptions(study: Study) -> list[str]:
    if not is_crossover(study):
        return []
    return [
        "There is no carry-over: a period's treatment, mediators and outcome do not affect those of a later period.",
        "A participant's lasting traits may confound, as people are compared with themselves, but only by shifting "
        "each model's linear predictor. What is assumed of confounding applies to what changes between periods.",
    ]
