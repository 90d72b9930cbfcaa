"""The correction for measurement error, in words. Each list is empty where nothing was corrected."""

from medgraph.core.phrases import listed
from medgraph.gformula.effects import Estimates
from medgraph.report.names import all_named, named


def _with_error(effects: Estimates) -> dict[str, float]:
    """The reliabilities, by each mediator's name in a sentence."""
    return {named(effects.parts[0].study, name): share for name, share in effects.reliability.items() if share < 1}


def summary_lines(effects: Estimates) -> list[str]:
    if not (shares := _with_error(effects)):
        return []
    stated = listed((f"{name} (reliability {share:g})" for name, share in shares.items()), 50)
    return [f"The effects are corrected for measurement error in {stated}. The total effect needs no correction."]


def coefficient_notes(effects: Estimates) -> list[str]:
    if not (shares := _with_error(effects)):
        return []
    return [f"The coefficients and fitted paths are those of the observed scores of {listed(shares)}, uncorrected."]


def methods_sentences(effects: Estimates) -> list[str]:
    if not _with_error(effects):
        return []
    return [
        *summary_lines(effects),
        "We used regression calibration within the g-formula, with an error variance of one less the reliability, "
        "times the mediator's variance in the whole study. The intervals hold the sampling error of the calibration, "
        "and take the reliability as known.",
    ]


def assumptions(effects: Estimates) -> list[str]:
    if not (shares := _with_error(effects)):
        return []
    return [
        f"The stated reliability of {listed(shares)} holds in this study. The error is added to the true score, is as "
        "large in every arm, and is unrelated to the true score, to the other variables and to their errors."
    ]


def cautions(effects: Estimates) -> list[str]:
    names = [name for name, share in effects.reliability.items() if share < 1]
    parts = (part for each in effects.parts for model in each.models for term in model.terms for part in term.parts)
    if not (
        curved := dict.fromkeys(part.variable.name for part in parts if part.function and part.variable.name in names)
    ):
        return []
    return [
        f"With a curve in {all_named(effects.parts[0].study, curved)}, the correction for error is approximate. "
        "Error alone can bend the path of "
        'a skewed score, and the correction then falls short. If the true path is straight, use form="linear".'
    ]
