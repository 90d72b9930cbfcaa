"""An analysis in words: the finding, how far to trust it, what it assumes, and its methods."""

import platform
from importlib.metadata import version

from medgraph import __version__
from medgraph.gformula import wording
from medgraph.gformula.effects import Effects
from medgraph.missing.pooling import COPIES
from medgraph.pipeline import Analysis
from medgraph.results import counted, listed

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "stanli")


def headline(result: Analysis) -> str:
    discovery, treatment = result.discovery, result.study.roles.treatment
    target = f" on {listed(discovery.outcomes, 4)}" if discovery.outcomes else ""
    if not discovery.mediators:
        return f"No mediator was found for the effect of {treatment}{target}"
    role = "mediators" if len(discovery.mediators) > 1 else "mediator"
    return f"{listed(discovery.mediators)}: the nominated {role} of the effect of {treatment}{target}"


def finding(result: Analysis) -> list[str]:
    lines = [result.discovery.explanation]
    if result.effects is not None:
        lines += [*_effect_sentences(result.effects), wording.interval_words(result.effects)]
    return lines


def _effect_sentences(effects: Effects) -> list[str]:
    sentences = []
    for analysis in effects.analyses:
        roles = analysis.study.roles
        for contrast in analysis.study.contrasts:
            rows = wording.in_order(wording.headline_rows(effects.tidy(), analysis, contrast.label), wording.MAIN[:-1])
            words = wording.analysis.headline_measure(contrast.label).words
            sentence = f"{roles.treatment} ({contrast.label}) changes the {words} by {wording.row_text(rows[0])}."
            if roles.candidates:
                indirect, direct = rows[1], rows[-1]
                sentence += f" Of that, {wording.row_text(indirect)} passes through {listed(roles.candidates)}"
                sentence += f" and {wording.row_text(direct)} takes other paths."
                sentence += "".join(f" {wording.effect_name(row)}: {wording.row_text(row)}." for row in rows[2:-1])
                sentence += " The data leave open that the indirect effect is zero." * (
                    not wording.excludes_zero(indirect)
                )
            sentences.append(sentence)
    return sentences


def trust(result: Analysis) -> list[str]:
    lines = [result.stability.headline()] if result.stability else []
    lines += result.discovery.cautions()
    if result.sensitivity is not None:
        joint = result.sensitivity.tipping_points["effect"] == "nie"
        lines += [line for line, is_joint in zip(result.sensitivity.tipping_words(), joint, strict=True) if is_joint]
    if result.missingness is not None:
        lines += [result.missingness.method_words(), *result.missingness.tipping_words()]
    if result.effects is not None:
        lines += wording.cautions(result.effects)
    return lines


def summary(result: Analysis) -> str:
    discovery = result.discovery
    blocks = [
        [*result.study.describe(), *discovery.set_aside_lines()],
        [*discovery.search_lines(), *finding(result)],
        ["How far to trust it", *(f"- {line}" for line in trust(result))],
        [wording.diagnostics_words(result.effects)] if result.effects else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def assumptions(result: Analysis) -> list[str]:
    study, roles = result.study, result.study.roles
    adjusted = (
        f"beyond {listed(roles.baseline)}" if roles.baseline else "at all, as no baseline variable is adjusted for"
    )
    items = ["The treatment came before the mediators, and the mediators before the outcome."]
    if result.arguments.get("randomized"):
        items.append(
            "The treatment was randomised, as declared, so nothing confounds it with the mediators or the outcome."
        )
    else:
        items.append(
            f"Nothing confounds the treatment with the mediators or the outcome {adjusted}. Randomisation "
            "would ensure this."
        )
    items += [
        f"Nothing confounds the mediators with the outcome {adjusted}. Randomising the treatment does not ensure this.",
        "No confounder of the mediators and the outcome is itself moved by the treatment, unless it is modelled.",
        "Each regression has the right form, every arm could occur at any covariate values, and "
        "measurement error is small.",
        "Participants are independent of one another."
        if study.cluster is not None
        else "Rows are independent. Repeated visits without an id make every interval too narrow.",
    ]
    if result.effects is not None and not result.effects.analyses[0].options.interaction:
        items.append("The treatment and the mediators do not interact on the scale of the outcome's model.")
    if roles.time is not None:
        items.append("Follow-up ends for reasons unrelated to the outcome, given the variables in its model.")
    if len(study.missing_counts):
        items.append(
            "Values are missing at random." if study.incomplete else "The complete rows are like the dropped ones."
        )
    return items


def methods(result: Analysis) -> str:
    study, discovery, effects = result.study, result.discovery, result.effects
    sentences = [f"We analysed {study.size_text()} and screened {counted(len(study.roles.candidates), 'candidate')}."]
    sentences += discovery.search_lines()
    if discovery.method == "ordered":
        sentences.append(
            "A candidate was nominated if the treatment moved it, given the baseline, and it led on to the outcome."
        )
    else:
        sentences.append(
            "Mediators were nominated from the weak decomposition of the selected graph that sets the treatment apart."
        )
    if set(study.incomplete) - {study.roles.outcome if discovery.method == "ordered" else None}:
        sentences.append(f"Discovery pooled {COPIES} imputations by chained equations within arms.")
    if result.stability is not None:
        fraction = result.stability.quoted_fraction
        sentences.append(
            f"Discovery was repeated on {result.stability.replicates[fraction]:,} subsamples of {fraction:.0%} of the "
            "participants, drawn without replacement."
        )
    if effects is not None:
        first = effects.analyses[0]
        models = dict.fromkeys(
            f"{model.name} by {model.family.model_words}" for analysis in effects.analyses for model in analysis.models
        )
        adjusted = (
            f", each given those before it, the treatment and {listed(study.roles.baseline, 50)}"
            if study.roles.baseline
            else ", each given those before it and the treatment"
        )
        priors = "the stated priors" if first.options.priors else "weakly informative priors on standardised variables"
        sentences += [
            f"Effects were estimated by the Bayesian g-formula, modelling {listed(models, 50)}{adjusted}, "
            f"{'with' if first.options.interaction else 'without'} treatment-mediator interaction and with {priors}.",
            "Expected outcomes were averaged over the mediators' distribution and, by the Bayesian "
            "bootstrap, over the covariates.",
            "Differences are posterior means and ratios posterior medians; indirect and direct effects "
            "are the means of those under the two arms.",
            wording.interval_words(effects),
            *effects.notes,
            *dict.fromkeys(note for analysis in effects.analyses for note in wording.handling_notes(analysis)),
            wording.diagnostics_words(effects),
        ]
    sentences += [stage.method_words() for stage in (result.sensitivity, result.missingness) if stage is not None]
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    sentences.append(
        f"We used medgraph {__version__} with seed {result.arguments['seed']} (Python "
        f"{platform.python_version()}, {libraries})."
    )
    return " ".join(sentences)
