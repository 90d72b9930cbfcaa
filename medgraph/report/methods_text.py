"""The methods section, in sentences that can go into a manuscript."""

import platform
from importlib.metadata import version

from medgraph.core.phrases import counted, listed
from medgraph.core.version import __version__
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.ordered import ChainGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.families.normal import DEFAULT_RESIDUAL_SCALE
from medgraph.gformula.effects import Estimates
from medgraph.missing.pooling import COPIES
from medgraph.pipeline import Stages
from medgraph.posterior.priors import DEPARTURE_SD, INTERCEPT_SD, SLOPE_SD, SPARSE_SD
from medgraph.report import (
    array_text,
    association_text,
    cohort_text,
    competing_text,
    crossover_text,
    discovery_text,
    effects_text,
    exploration_text,
    form_text,
    nomination_text,
    reliability_text,
    study_text,
    subgroup_text,
    survey_text,
    sweep_text,
    visit_text,
)
from medgraph.report.document import Bullets, Paragraph, Section
from medgraph.report.names import all_named, named
from medgraph.report.notes import all_worded
from medgraph.sensitivity.reliability_sweep import stated_sweep

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "stanli")
_HAZARDS = "Log baseline hazards had normal priors with SD 5, centred on the crude rate."
# By the family's name, as families/*.stan has them.
FAMILY_PRIORS = {
    "normal": f"Standardised residual SDs had half-normal priors with scale {DEFAULT_RESIDUAL_SCALE:g}.",
    "cumulative": "The cut points of ordinal models had normal priors with mean 0 and SD 5.",
    "negative_binomial": "The log shape of a negative binomial model had a normal prior with mean 1 and SD 2.5.",
    "transformation": "The parameters of a transformation had normal priors with mean 0 and SD 2.5.",
    **dict.fromkeys(["piecewise_exponential", "interval_censored", "early_and_late", "competing_hazards"], _HAZARDS),
}


def methods_section(result: Stages) -> Section:
    effects = result.effects
    parts = [("methods_data", "Data and selection of variables", _data(result) + _subsamples(result))]
    if effects is not None:
        parts += [
            ("methods_effects", "Estimation", _estimation(result, effects)),
            ("methods_models", "Models", form_text.methods_sentences(effects)),
            ("methods_priors", "Priors and computation", [*_priors(effects), *_computation(effects)]),
            ("methods_missing", "Missing values and sampling design", _handling(effects)),
            ("methods_sensitivity", "Sensitivity analyses", _sensitivity(result)),
        ]
    sections = [Section(key, title, [Paragraph(" ".join(sentences))]) for key, title, sentences in parts if sentences]
    sections.append(Section("assumptions", "Assumptions", [Bullets(_assumptions(result))]))
    sections.append(Section("methods_software", "Software", [Paragraph(_software(result))]))
    return Section("methods", "Methods", sections)


def _data(result: Stages) -> list[str]:
    study, discovery = result.study, result.discovery
    if isinstance(discovery, UndirectedGraph) and not study.has_treatment:
        return exploration_text.methods(discovery)
    if discovery is not None:
        return _discovery(result, discovery)
    which = "mediators ({}) were" if len(result.mediators) > 1 else "mediator ({}) was"
    return [
        f"We analysed {study_text.size(study)}. The {which.format(all_named(study, result.mediators, 25))} named, and "
        "not selected from the data by this analysis."
    ]


def _discovery(result: Stages, discovery: SelectedGraph) -> list[str]:
    study = result.study
    sentences = [
        f"We analysed {study_text.size(study)} and screened {counted(study.n_candidates, 'candidate')} for mediation "
        "with a graphical model, in which a link joins two variables that stay associated given the others (after "
        "Dobra, Buhikire and Voss, 2019)."
    ]
    sentences += all_worded((note for note in study.notes if note.kind in ("excluded", "two_arms")), study)
    sentences += [*array_text.description(study), *discovery_text.search_lines(discovery)]
    sentences += _criterion_sentences(sentences)
    if isinstance(discovery, ChainGraph):
        sentences += nomination_text.method_sentences(discovery)
        sentences += [] if discovery.mediators else nomination_text.detectable_lines(discovery)
    else:
        sentences.append(
            "We nominated the smallest set of variables, all linked to one another, through which every path from the "
            "treatment to the rest of the graph passes (a weak decomposition)."
        )
        sentences.append(discovery_text.explanation(discovery))
    if set(study.incomplete) - {study.roles.outcome if isinstance(discovery, ChainGraph) else None}:
        sentences.append(f"The search pooled {COPIES} imputations, made by chained equations within arms.")
    return sentences


def _criterion_sentences(before: list[str]) -> list[str]:
    return [
        f"{short} is {name} information criterion, which weighs a model's fit against its size."
        for short, name in (("AIC", "Akaike's"), ("BIC", "the Bayesian"))
        if any(short in sentence for sentence in before)
    ]


def _subsamples(result: Stages) -> list[str]:
    if result.stability is None:
        return []
    fraction = result.stability.quoted_fraction
    return [
        f"To judge its stability, we repeated the search on {result.stability.replicates[fraction]:,} subsamples of "
        f"{fraction:.0%} of the {'clusters' if result.study.has_clusters else 'participants'}, drawn without "
        "replacement (Meinshausen and Bühlmann, 2010)."
    ]


def _estimation(result: Stages, effects: Estimates) -> list[str]:
    study, is_causal = result.study, bool(result.study.roles.outcomes)
    how = (
        "the Bayesian g-formula (Robins, 1986; Yimer et al., 2023), which fits a regression for each mediator and for "
        "the outcome, and predicts from them the mean outcome under each setting of the treatment and the mediators."
    )
    sentences = [
        f"Effects were estimated by {how}" if is_causal else f"{association_text.METHOD} We split them by {how}"
    ]
    if is_causal and result.mediators:
        sentences.append(
            "The indirect effect is the change in the mean outcome when the mediators move from their distribution "
            "under the control to that under the treatment, with the treatment held fixed. The direct effect is that "
            "of the treatment with the mediators' distribution held fixed."
        )
    sentences += [
        *visit_text.methods_sentences(study, was_screened=result.discovery is not None),
        *crossover_text.methods(study),
        *effects_text.path_methods(effects),
        *competing_text.methods(study),
        "Predictions were averaged over the covariates by the Bayesian bootstrap (Rubin, 1981).",
        f"Differences are posterior means{' (medians of heavy-tailed draws)' if effects.medians else ''}, and ratios "
        "are posterior medians.",
    ]
    if result.mediators:
        kind = "effects" if is_causal else "parts"
        sentences.append(f"The indirect and direct {kind} are each the mean of those under the two arms.")
    sentences += [*subgroup_text.methods_sentences(effects), effects_text.interval_words(effects)]
    if effects.level != effects.options.interval:
        sentences.append("Widening for selection follows Benjamini and Yekutieli (2005).")
    return sentences + all_worded(effects.notes, study)


def _priors(effects: Estimates) -> list[str]:
    models = [model for estimate in effects.parts for model in estimate.models]
    sentences = []
    if given := effects.options.priors:
        whose = listed(named(effects.parts[0].study, str(name)) for name in given)
        sentences.append(
            f"The analyst gave priors for the models of {whose}, which study.toml records. What follows applies to "
            "every parameter that was given none."
        )
    sentences.append(
        f"Priors were weakly informative. With the variables standardised, slopes had normal priors with mean 0 and "
        f"SD {SLOPE_SD:g}, and intercepts had normal priors with mean 0 and SD {INTERCEPT_SD:g}."
    )
    sentences += dict.fromkeys(FAMILY_PRIORS[each.family.name] for each in models if each.family.name in FAMILY_PRIORS)
    if any(model.arm_labels or model.moderator for model in models):
        sentences.append(
            "Where groups had their own spread, cut points or baseline hazard, the differences between them had "
            f"normal priors with mean 0 and SD {DEPARTURE_SD:g}."
        )
    if any(model.selected and len(model.family.sparse_equations) for model in models):
        sentences.append(f"For a rare cause, curves and products were held at zero by a prior with SD {SPARSE_SD:g}.")
    return sentences


def _computation(effects: Estimates) -> list[str]:
    fits, sentences = effects.diagnostics, []
    is_weighted = fits["pareto_k"].notna()
    if is_weighted.any():
        sentences.append(
            f"{'Posteriors' if is_weighted.all() else 'Some posteriors'} were drawn from a Laplace approximation, "
            "corrected by Pareto-smoothed importance sampling (Vehtari et al., 2024), which is reliable where its "
            f"diagnostic, Pareto k, is under 0.5. The largest k was {fits['pareto_k'].max():z.2f}."
        )
    if not is_weighted.all():
        sentences.append(
            f"{'The others' if is_weighted.any() else 'Posteriors'} were drawn by the No-U-Turn sampler (NUTS; Hoffman "
            "and Gelman, 2014), whose chains agree where R-hat is at most 1.01. The largest R-hat was "
            f"{fits['r_hat'].max():.3f}, and there were no divergences."
        )
    size = f"{fits['draws'].min():,} draws, and the smallest effective sample size was {fits['ess'].min():,.0f}"
    return [*sentences, f"Each model had at least {size}."]


def _handling(effects: Estimates) -> list[str]:
    cohort = cohort_text.cohort_of(effects)
    return effects_text.all_handling_notes(effects) + ([cohort_text.method_words(cohort)] if cohort else [])


def _sensitivity(result: Stages) -> list[str]:
    sentences = []
    if (sweep := result.sensitivity) is not None:
        if len(sweep.by_rho):
            sentences.append(
                "A hidden confounder of mediator and outcome would correlate the errors of their models. We found the "
                "correlation (rho) at which each indirect effect, and its interval, would reach zero (Imai, Keele and "
                "Yamamoto, 2010)."
            )
        if sweep.tipping_points["e_value"].notna().any():
            sentences.append("For ratios, we computed E-values (Smith and VanderWeele, 2019).")
        sentences += [
            "We also refitted the models with a simulated confounder, whose plausible size is set by a number, delta.",
            sweep_text.method_words(sweep),
        ]
    if result.missingness is not None:
        sentences += [
            "We repeated the analysis with values that are missing not at random.",
            sweep_text.method_words(result.missingness),
        ]
    if stated := stated_sweep(result.effects):
        sentences.append(reliability_text.method_words(stated))
    return sentences


def _software(result: Stages) -> str:
    libraries = listed(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"We used medgraph {__version__} with seed {result.arguments['seed']}, on Python {platform.python_version()} "
        f"with {libraries}."
    )


def _assumptions(result: Stages) -> list[str]:
    study, roles = result.study, result.study.roles
    if isinstance(result.discovery, UndirectedGraph) and not study.has_treatment:
        return exploration_text.assumptions(result.discovery)
    adjusted = (
        f"beyond {all_named(study, roles.baseline)}"
        if roles.baseline
        else "at all, as no baseline variable is adjusted for"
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
