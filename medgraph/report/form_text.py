"""The form that each model took, in words and as a table."""

from collections.abc import Iterator, Sequence

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.modelling import has_sandwich, interacting_mediators
from medgraph.regression.model import Model
from medgraph.regression.terms.term import Basis, Term
from medgraph.report import correction_text, survey_text
from medgraph.report.model_names import coefficient_scale, own_shape_words, regression_words
from medgraph.report.names import all_named, named
from medgraph.study.study import Study

COLUMNS = [
    "outcome",
    "mediator",
    "model",
    "family",
    "scale",
    "source",
    "terms",
    "curves",
    "products",
    "by_arm",
    "sandwich",
]


def _models(effects: Estimates) -> Iterator[tuple[Estimate, Model]]:
    return ((estimate, model) for estimate in effects.parts for model in estimate.models)


def source_of(estimate: Estimate, model: Model) -> str:
    """What settled the model's terms: "terms", "adaptive" or "linear"."""
    written = estimate.options.terms or {}
    is_written = model.name in written or (model.role != "confounder" and model.role in written)
    return "terms" if is_written else estimate.options.form


def has_interaction(estimate: Estimate) -> bool:
    return bool(interacting_mediators(estimate.study, estimate.models[-1].terms))


def _curves(terms: Sequence[Term]) -> list[Basis]:
    return [term for term in terms if isinstance(term, Basis) and term.function]


def _products(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if len(term.parts) > 1]


def form_table(effects: Estimates) -> pd.DataFrame:
    def names(terms: Sequence[Term]) -> str:
        return " + ".join(term.name for term in terms)

    rows = [
        (
            estimate.models[-1].name,
            ", ".join(estimate.study.roles.candidates),
            model.name,
            model.family.name,
            coefficient_scale(model.family),
            source_of(estimate, model),
            names(model.terms),
            names(_curves(model.terms)),
            names(_products(model.terms)),
            own_shape_words(model.family) if model.arm_labels else "",
            has_sandwich(model, estimate.study, estimate.options),
        )
        for estimate, model in _models(effects)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _part_words(study: Study, part: Basis) -> str:
    name = named(study, part.variable.name)
    if part.function == "spline":
        return f"the curve in {name}"
    return name if part.name == part.variable.name else part.name


def model_words(estimate: Estimate, model: Model) -> str:
    """Such as "linear regression, with a curve in age and the product of arm and sleep"."""
    study, words, features = estimate.study, regression_words(model.family), []
    if model.arm_labels:
        words = words.removeprefix("proportional ")
    if source_of(estimate, model) == "terms":
        given = [term.name for term in model.terms if term not in model.person_means]
        words += f" on the given terms ({', '.join(given) or 'none'})"
    else:
        if curves := list(dict.fromkeys(term.variable.name for term in _curves(model.terms))):
            features.append(f"{'curves' if len(curves) > 1 else 'a curve'} in {all_named(study, curves, 50)}")
        if products := list(
            dict.fromkeys(
                " by ".join(_part_words(study, part) for part in term.parts) for term in _products(model.terms)
            )
        ):
            features.append(f"the product{'s' if len(products) > 1 else ''} {listed(products, 50)}")
        if not features:
            features.append("no curve or product")
    if model.arm_labels:
        crossing = ", so that the arms' hazards may cross" if model.family.variable.type == "survival" else ""
        features.append(f"each arm's own {own_shape_words(model.family)}{crossing}")
    if model.moderator:
        features.append(
            f"its own {own_shape_words(model.family)} at each level of {named(study, model.moderator.name)}"
        )
    return f"{words}, with {', and '.join(features)}" if features else words


def _model_lines(effects: Estimates) -> list[str]:
    lines = []
    for estimate, model in _models(effects):
        name, mediators = named(estimate.study, model.name), estimate.study.roles.candidates
        if model.role == "outcome" and len({part.study.roles.candidates for part in effects.parts}) > 1:
            name += f" given {all_named(estimate.study, mediators)}"
        lines.append(f"{name}: {model_words(estimate, model)}")
    return list(dict.fromkeys(lines))


def _heading(effects: Estimates) -> str:
    if any(source_of(*pair) == "adaptive" for pair in _models(effects)):
        return "Models, with the curves and products that the data support"
    return "Models"


def summary_lines(effects: Estimates) -> list[str]:
    notes = [*scale_notes(effects), *sandwich_words(effects), *correction_text.summary_lines(effects)]
    return [f"{_heading(effects)}:", *(f"  {line}." for line in _model_lines(effects)), *notes]


def page_lines(effects: Estimates) -> list[str]:
    notes = [*scale_notes(effects), *sandwich_words(effects), *correction_text.coefficient_notes(effects)]
    return [*(f"{line}." for line in _model_lines(effects)), *notes]


def scale_notes(effects: Estimates) -> list[str]:
    """What the less usual families mean for a reader of the results."""

    def having(has: str, value: bool = True) -> list[str]:
        models = (model for _, model in _models(effects) if getattr(model.family, has, None) is value)
        return list(dict.fromkeys(named(effects.parts[0].study, model.name) for model in models))

    notes = []
    if any(model.selected for _, model in _models(effects)):
        notes.append("Curves and products are added leniently, to guard against bias. They are not findings.")
    if names := having("is_latent"):
        notes.append(
            f"A transformation model takes a rising function of its variable ({listed(names)}) to be normal. Its "
            "coefficients are on that latent normal scale, in residual SDs; the effects are in the outcome's own units."
        )
    if names := having("is_latent", False):
        notes.append(
            f"A transformation model takes a rising function of its variable ({listed(names)}) to be normal. Its "
            "coefficients, and the priors on them, are converted to approximate average slopes in the data's units."
        )
    if effects.options.priors and any(model.selected for _, model in _models(effects)):
        notes.append(
            "A prior on a variable's term holds for its average slope. The added curves and products keep the default "
            'prior; terms or form="linear" leaves them out.'
        )
    if names := having("at_visits"):
        notes.append(
            f"The times of {listed(names)} look like those of visits, so each event is placed between its visit and "
            "the one before. The mean time free of the event is that of the true time, interpolated between visits, "
            "whereas the plain difference between arms takes the times as recorded."
        )
    return notes


def coefficient_notes(effects: Estimates) -> list[str]:
    scales: dict[str, dict[str, None]] = {}
    for estimate, model in _models(effects):
        scales.setdefault(coefficient_scale(model.family), {})[named(estimate.study, model.name)] = None
    notes = [f"Scales: {'; '.join(f'{scale} for {listed(names)}' for scale, names in scales.items())}."]
    if any(_products(model.selected) for _, model in _models(effects)):
        notes.append(
            "A product that the data chose is of centred variables, so each one's own term is its average slope."
        )
    if any(term.function == "spline" for _, model in _models(effects) for term in _curves(model.terms)):
        notes.append("A spline's columns add a curve to the straight line, whose coefficient stays the average slope.")
    return notes + correction_text.coefficient_notes(effects)


def sandwich_words(effects: Estimates) -> list[str]:
    study = effects.parts[0].study
    if study.has_design:
        return [survey_text.sandwich_sentence(study)]
    names = dict.fromkeys(
        model.name for estimate, model in _models(effects) if has_sandwich(model, estimate.study, estimate.options)
    )
    if not names:
        return []
    return [f"Intervals are sandwich-corrected (HC2) for unequal spread in {all_named(study, names)}."]


def methods_sentences(effects: Estimates) -> list[str]:
    roles, pairs = effects.parts[0].study.roles, list(_models(effects))
    sources = {source_of(*pair) for pair in pairs}
    sentences = []
    if sources != {"terms"}:
        which = "Each model whose terms were not given" if "terms" in sources else "Each model"
        baseline = [named(effects.parts[0].study, name) for name in roles.baseline]
        held = listed(["the treatment", "the variables modelled before it", *baseline], 52)
        sentences.append(f"{which} held {held}.")
    if "adaptive" in sources:
        sentences.append(
            "Curves (natural cubic splines, or the square of a skewed covariate) and products of variables were added "
            "where they improved a penalised likelihood; the intervals take the chosen terms as given."
        )
    sentences += dict.fromkeys(
        f"We modelled {named(estimate.study, model.name)} by {model_words(estimate, model)}."
        for estimate, model in pairs
    )
    if roles.candidates:
        interacts = any(map(has_interaction, effects.parts))
        sentences.append(
            f"We fitted the outcome's model {'with' if interacts else 'without'} treatment-mediator interaction."
        )
    return [*sentences, *scale_notes(effects), *sandwich_words(effects), *correction_text.methods_sentences(effects)]


def assumptions(effects: Estimates) -> list[str]:
    pairs = list(_models(effects))
    items = [
        f"The model of {named(estimate.study, model.name)} has the right form: {model_words(estimate, model)}."
        for estimate, model in pairs
    ]
    if any(source_of(*pair) == "adaptive" for pair in pairs):
        items.append("Curves and products too weak for these data to show are small enough to leave out.")
    if effects.parts[0].study.roles.candidates and not any(map(has_interaction, effects.parts)):
        items.append("The treatment and the mediators do not interact on the scale of the outcome's model.")
    return list(dict.fromkeys(items)) + correction_text.assumptions(effects)


def omissions(estimate: Estimate) -> list[str]:
    """Cautions on what the user's terms leave out."""
    roles, notes = estimate.study.roles, []
    earlier = [roles.treatment, *roles.baseline]
    for model in estimate.models:
        if absent := [name for name in earlier if name not in model.predictors]:
            notes.append(
                f"The terms for {named(estimate.study, model.name)} leave out {all_named(estimate.study, absent)}, so "
                "any direct link from "
                f"{'them' if len(absent) > 1 else 'it'} is zero by assumption, not by evidence."
            )
        earlier.append(model.name)
    return notes
