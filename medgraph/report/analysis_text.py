"""A whole analysis in words and JSON: the finding, how far to trust it, what it assumes, and its methods."""

import platform
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from typing import Any

import pandas as pd

from medgraph.core.notes import is_savable
from medgraph.core.phrases import counted, listed
from medgraph.core.version import __version__
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.ordered import ChainGraph
from medgraph.missing.pooling import COPIES
from medgraph.pipeline import Stages
from medgraph.report import (
    array_text,
    association_text,
    cohort_text,
    competing_text,
    crossover_text,
    discovery_text,
    effects_text,
    form_text,
    nomination_text,
    opening,
    possible_text,
    reliability_text,
    stability_text,
    study_text,
    subgroup_text,
    survey_text,
    sweep_text,
    visit_text,
    withheld_text,
)
from medgraph.report.formats import paragraphs, records
from medgraph.report.names import plain_record
from medgraph.report.notes import all_worded
from medgraph.report.verdict import verdict
from medgraph.sensitivity.reliability_sweep import stated_sweep

FORMAT = 1  # of results.json; it rises only when a key changes its meaning
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "stanli")


def headline(result: Stages) -> str:
    return opening.title(result)


def finding(result: Stages) -> list[str]:
    return opening.abstract(result)


def trust(result: Stages) -> list[str]:
    lines = [stability_text.headline(result.stability)] if result.stability else []
    lines += discovery_text.cautions(result.discovery) if result.discovery else []
    if result.sensitivity is not None:
        joint = result.sensitivity.tipping_points["effect"] == "nie"
        proviso = "" if result.study.roles.outcomes else f"{association_text.IF_CAUSAL} "
        lines += [
            proviso + line
            for line, is_joint in zip(sweep_text.tipping_words(result.sensitivity), joint, strict=True)
            if is_joint
        ]
    if result.missingness is not None:
        lines += [sweep_text.method_words(result.missingness), *sweep_text.tipping_words(result.missingness)]
    if sweep := stated_sweep(result.effects):
        lines += reliability_text.trust_lines(sweep)
    if result.effects is not None:
        lines += [*effects_text.cautions(result.effects), *subgroup_text.cautions(result.effects)]
    return lines + all_worded(result.notes)


def _data_lines(result: Stages) -> list[str]:
    """For the terminal, which also shows what saved files leave out."""
    withheld = result.withheld
    return [
        *study_text.description(replace(result.study, notes=withheld.notes)),
        *study_text.set_aside_words(withheld.set_aside),
        *withheld_text.stand_in_words(withheld),
    ]


def withheld_lines(result: Stages) -> list[str]:
    """What the summary says and the JSON leaves out."""
    withheld = result.withheld
    return [
        *all_worded(note for note in withheld.notes if not is_savable(note)),
        *study_text.set_aside_words({name: why for name, why in withheld.set_aside.items() if not is_savable(why)}),
        *withheld_text.stand_in_words(withheld),
    ]


def _details(result: Stages) -> list[str]:
    """The numbers behind the verdict, which the report gives in its later sections."""
    lines, discovery = [], result.discovery
    if discovery is not None:
        lines += [*discovery_text.search_lines(discovery), discovery_text.explanation(discovery)]
    if isinstance(discovery, ChainGraph) and not discovery.mediators:
        lines += nomination_text.detectable_lines(discovery)
    if result.sensitivity is not None:
        joint = result.sensitivity.tipping_points["effect"] == "nie"
        proviso = "" if result.study.roles.outcomes else f"{association_text.IF_CAUSAL} "
        lines += [proviso + line for line in compress(sweep_text.tipping_words(result.sensitivity), joint)]
    if result.missingness is not None:
        lines += [sweep_text.method_words(result.missingness), *sweep_text.tipping_words(result.missingness)]
    if (effects := result.effects) is not None:
        lines += [effects_text.interval_words(effects), *effects_text.all_handling_notes(effects)]
        lines += [*form_text.summary_lines(effects), effects_text.diagnostics_words(effects)]
    return lines


def summary(result: Stages) -> str:
    sentence, strengths, weaknesses = verdict(result)
    return paragraphs(
        _data_lines(result),
        [opening.title(result)],
        opening.abstract(result),
        ["How far to trust it", sentence, *(f"+ {line}" for line in strengths), *(f"- {line}" for line in weaknesses)],
        ["Details", *_details(result)],
    )


def screening(result: Stages) -> pd.DataFrame:
    if result.discovery is None:
        return pd.DataFrame(columns=["candidate", "type", "verdict", "reason"])
    if result.stability is None:
        return array_text.whole_table(result.discovery.study, discovery_text.screening(result.discovery))
    return stability_text.screening(result.stability)


def record(result: Stages) -> dict[str, Any]:
    discovery = discovery_text.record(result.discovery) if result.discovery else None
    return record_around(result, study_text.record(result.study), discovery)


def record_around(result: Stages, study: dict[str, Any], discovery: dict[str, Any] | None) -> dict[str, Any]:
    """`study` and `discovery` are the records that depend on whether there is a treatment."""
    cohort = cohort_text.cohort_of(result.effects)
    sentence, strengths, weaknesses = verdict(result)
    content = {
        "format": FORMAT,
        "medgraph": __version__,
        "seed": int(result.arguments["seed"]),
        "title": opening.title(result),
        "abstract": opening.abstract(result),
        "verdict": {"sentence": sentence, "strengths": list(strengths), "weaknesses": list(weaknesses)},
        "mediators": list(result.mediators),
        "outcomes": list(result.outcomes),
        "study": study,
        "withheld": {"notes": result.withheld.n_notes, "levels": withheld_text.stand_ins(result.withheld)},
        "discovery": discovery,
        "stability": stability_text.record(result.stability) if result.stability else None,
        "effects": effects_text.record(result.effects) if result.effects else None,
        "possible": possible_text.record(result.possible),
        "cohort": {name: records(table) for name, table in cohort_text.tables(cohort).items()} if cohort else None,
        "sensitivity": sweep_text.record(result.sensitivity) if result.sensitivity else None,
        "missingness": sweep_text.record(result.missingness) if result.missingness else None,
        "reliability": reliability_text.record(stated_sweep(result.effects)),
    }
    return dict(plain_record(content))


def assumptions(result: Stages) -> list[str]:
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
        "Every arm could occur at any covariate values, and measurement error is small, unless it is corrected for.",
        *survey_text.assumptions(study),
    ]
    items += (
        ["Each regression has the right form."] if result.effects is None else form_text.assumptions(result.effects)
    )
    items += crossover_text.assumptions(study)
    items += subgroup_text.assumptions(result.effects) if result.effects else []
    items += visit_text.assumptions(study)
    if roles.times:
        items.append("Follow-up ends for reasons unrelated to the outcome, given the variables in its model.")
    items += competing_text.assumptions(study)
    if len(study.missing_counts):
        items.append(
            "Values are missing at random." if study.incomplete else "The complete rows are like the dropped ones."
        )
    return items


def _discovery_methods(result: Stages, discovery: SelectedGraph) -> list[str]:
    study = result.study
    sentences = [f"We analysed {study_text.size(study)} and screened {counted(study.n_candidates, 'candidate')}."]
    sentences += all_worded(note for note in study.notes if note.kind in ("excluded", "two_arms"))
    sentences += discovery_text.search_lines(discovery)
    if discovery.method_name == "ordered":
        sentences += nomination_text.method_sentences(discovery)
    else:
        sentences.append(
            "Mediators were nominated from the weak decomposition of the selected graph that sets the treatment apart."
        )
    if set(study.incomplete) - {study.roles.outcome if discovery.method_name == "ordered" else None}:
        sentences.append(f"Discovery pooled {COPIES} imputations by chained equations within arms.")
    return sentences + subsample_methods(result)


def subsample_methods(result: Stages) -> list[str]:
    if result.stability is None:
        return []
    fraction = result.stability.quoted_fraction
    return [
        f"Discovery was repeated on {result.stability.replicates[fraction]:,} subsamples of {fraction:.0%} of the "
        f"{'clusters' if result.study.has_clusters else 'participants'}, drawn without replacement."
    ]


def methods(result: Stages) -> str:
    study, discovery, effects = result.study, result.discovery, result.effects
    if discovery is None:
        sentences = [
            f"We analysed {study_text.size(study)}. The mediators ({listed(result.mediators, 25)}) were named, and not "
            "selected from the data by this analysis."
        ]
    else:
        sentences = _discovery_methods(result, discovery)
    if effects is not None:
        first = effects.parts[0]
        priors = "the stated priors" if first.options.priors else "weakly informative priors on standardised variables"
        how = f"Effects were estimated by the Bayesian g-formula, with {priors}."
        if not study.roles.outcomes:
            how = f"{association_text.METHOD} Each was split into parts by the Bayesian g-formula, with {priors}."
        sentences += [
            how,
            *visit_text.methods_sentences(study, was_screened=discovery is not None),
            *form_text.methods_sentences(effects),
            *crossover_text.methods(study),
            *effects_text.path_methods(effects),
            *competing_text.methods(study),
            "Expected outcomes were averaged over the mediators' distribution and, by the Bayesian "
            "bootstrap, over the covariates.",
            f"Differences are posterior means{' (medians of heavy-tailed draws)' if effects.medians else ''} "
            "and ratios posterior medians; indirect and direct "
            f"{'effects' if study.roles.outcomes else 'parts'} are the means of those under the two arms.",
            *subgroup_text.methods_sentences(effects),
            effects_text.interval_words(effects),
            *all_worded(effects.notes),
            *dict.fromkeys(note for estimate in effects.parts for note in effects_text.handling_notes(estimate)),
            effects_text.diagnostics_words(effects),
        ]
    if cohort := cohort_text.cohort_of(effects):
        sentences.append(cohort_text.method_words(cohort))
    sentences += [
        sweep_text.method_words(stage) for stage in (result.sensitivity, result.missingness) if stage is not None
    ]
    if result.sensitivity is not None:
        sentences.append(
            "We also found the correlation between the errors of the mediators' and the outcome's models at which each "
            "indirect effect, and its interval, would reach zero (Imai, Keele and Yamamoto, 2010)."
        )
    if sweep := stated_sweep(effects):
        sentences.append(reliability_text.method_words(sweep))
    return " ".join([*sentences, software_words(result)])


def software_words(result: Stages) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"We used medgraph {__version__} with seed {result.arguments['seed']} (Python "
        f"{platform.python_version()}, {libraries})."
    )
