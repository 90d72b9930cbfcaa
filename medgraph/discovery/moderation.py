"""With a moderator, each link is tested alone and together with its product with the moderator, and the better counts.

So a link is found where it holds in one subgroup only, or cancels between two, and a link common to all costs no more.
"""

from collections.abc import Sequence

from medgraph.discovery.forms import LinkForms
from medgraph.discovery.neighbourhoods import Evidence, Regressions, Sample
from medgraph.discovery.treatment_links import TreatmentLinks
from medgraph.regression.design import main_term, nested_terms
from medgraph.regression.terms.product import Product
from medgraph.study.study import Study


def with_moderator(forms: LinkForms | None, study: Study) -> LinkForms | None:
    """Each regression holds the treatment's product with the moderator, and a link in full holds the candidate's."""
    roles = study.roles
    if roles.moderator is None or roles.moderator not in roles.baseline:
        return forms
    assert roles.outcome is not None
    forms, moderator = forms or LinkForms(), nested_terms(study, roles.moderator)[0]  # ordinal levels by their rank
    with_arm = Product(main_term(study, roles.treatment), moderator, is_centred=True)
    adjustments = {roles.outcome: (), **forms.adjustments}
    for name in adjustments.keys() - {roles.treatment}:
        adjustments[name] = [*(term for term in adjustments[name] if term.name != with_arm.name), with_arm]
    chosen = forms.extensions.get(roles.outcome, {})
    extensions = {
        name: [*chosen.get(name, ()), Product(nested_terms(study, name)[0], moderator, is_centred=True)]
        for name in roles.candidates
    }
    return LinkForms(adjustments, {**forms.extensions, roles.outcome: extensions})


class ModeratedLinks(TreatmentLinks):
    def __init__(self, shared: Regressions, names: Sequence[str], baseline: Sequence[str], treatment: str) -> None:
        super().__init__(shared, names, baseline, treatment)
        product = shared.adjustment(shared.response_only or "")[-1]
        self.jointly = TreatmentLinks(shared, names, baseline, treatment, products=[product])

    def evidence(self, sample: Sample, exact: bool) -> dict[str, Evidence]:
        alone, jointly = super().evidence(sample, exact), self.jointly.evidence(sample, exact)
        return {name: max(alone[name], jointly[name], key=lambda link: link.margin) for name in alone}
