"""What becomes of the user's terms where an estimate models only some of the candidates."""

from collections.abc import Collection

from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.regression.specification import causal_order
from medgraph.regression.written_terms import GROUPS, Written, parse_terms, written_terms
from medgraph.study.study import Study


def parsed_for_any_part(study: Study, given: object) -> dict[str, list[Written]]:
    """Any candidate may be named, as the mediators are not known beforehand."""
    roles = study.roles
    responses = [*roles.confounders, *roles.candidates, *study.set_aside, *roles.outcomes]
    return {} if given is None else parse_terms(given, [roles.treatment, *roles.baseline, *responses], responses)


def kept_terms(study: Study, part: Study, given: object) -> tuple[dict[str, list[str]] | None, list[Note]]:
    """The terms that a part of the study can hold, and a note on the rest."""
    kept, unused, dropped = {}, [], []
    for key, written in parsed_for_any_part(study, given).items():
        if key in GROUPS or key in part.variables:
            kept[key] = [term.text for term in written if term.columns <= set(part.variables)]
            dropped += [term.text for term in written if term.text not in kept[key]]
        else:
            unused.append(key)
    notes = []
    if dropped:
        notes.append(Note("terms_dropped", terms=list(dict.fromkeys(dropped)), mediators=part.roles.candidates))
    if unused:
        notes.append(Note("terms_unused", models=unused, mediators=part.roles.candidates))
    return kept or None, notes


def check_paths_are_open(part: Study, given: object) -> None:
    """Terms that cut a nominated mediator off would report an effect of zero as though the data had shown it."""
    terms, responses = written_terms(part, given), list(causal_order(part))

    def depends(response: str, causes: Collection[str]) -> bool:
        return response not in terms or any(name in causes for term in terms[response] for name in term.variables)

    def reached(cause: str, later: list[str]) -> list[str]:
        names = [cause]
        for response in later:
            if depends(response, names):
                names.append(response)
        return names

    treatment, outcome = part.roles.treatment, responses[-1]
    for name in part.roles.candidates:
        if name not in reached(treatment, responses):
            missing, model = treatment, name
        elif outcome not in reached(name, responses[responses.index(name) + 1 :]):
            missing, model = name, outcome
        else:
            continue
        raise MedgraphError(
            f"'{name}' is nominated as a mediator, but terms leaves '{missing}' out of the model of '{model}', so its "
            "effect would be zero by assumption. Add it to the terms, or use mediate for the model as it stands."
        )
