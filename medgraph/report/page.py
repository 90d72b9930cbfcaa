"""The HTML report: one file, with its figures inside it."""

import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.gformula.effect_rows import MAIN
from medgraph.gformula.effects import Estimates
from medgraph.loglinear.search.selection import TableSearch
from medgraph.pipeline import Stages
from medgraph.report import (
    analysis_text,
    array_text,
    association_text,
    cohort_text,
    competing_text,
    discovery_text,
    effects_text,
    form_text,
    loglinear_text,
    nomination_text,
    reliability_text,
    stability_text,
    study_text,
    subgroup_text,
    sweep_text,
    tipping_text,
    visit_text,
    withheld_text,
)
from medgraph.report.formats import interval_text, percent
from medgraph.report.tables import participants_table
from medgraph.sensitivity.delta_sweep import DeltaSweep
from medgraph.sensitivity.reliability_sweep import stated_sweep
from medgraph.sensitivity.shift_sweep import ShiftSweep
from medgraph.stability.frequencies import Frequencies
from medgraph.study.study import Study

MOST_SCREENED = 60
CAUSAL = "These are causal effects only under the assumptions listed below."


def rendered(template: str, drawings: Mapping[str, bytes], **parts: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files("medgraph.report") / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["cells"] = _cells
    figures = {name: _inline(name, drawing) for name, drawing in drawings.items()}
    return environment.get_template(template).render(figures=figures, **parts)


def report_page(result: Stages, drawings: Mapping[str, bytes]) -> str:
    is_causal = bool(result.study.roles.outcomes)
    return rendered(
        "report.html",
        drawings,
        is_causal=is_causal,
        proviso=CAUSAL if is_causal else association_text.NOT_CAUSAL,
        size=study_text.size(result.study),
        description=[
            *study_text.description(result.study, with_missing=False),
            *withheld_text.omission_words(result.withheld),
        ],
        missing=study_text.missing_by_arm(result.study),
        discovery=_discovery(result.discovery, result.stability) if result.discovery else None,
        stability=stability_text.headline(result.stability) if result.stability else None,
        headline=analysis_text.headline(result),
        finding=analysis_text.finding(result),
        trust=analysis_text.trust(result),
        assumptions=analysis_text.assumptions(result),
        methods=analysis_text.methods(result),
        participants=participants_table(result),
        effects=_effects(result.effects) if result.effects else None,
        subgroups=subgroup_text.section(result.effects),
        cohort=_cohort(cohort) if (cohort := cohort_text.cohort_of(result.effects)) else None,
        delta_caption=sweep_text.delta_caption(result.sensitivity) if result.sensitivity else None,
        sensitivity=_sweep(result.sensitivity) if result.sensitivity else None,
        tipping=_tipping(result.sensitivity) if result.sensitivity else None,
        missingness=_sweep(result.missingness) if result.missingness else None,
        reliability=reliability_text.section(stated_sweep(result.effects)),
    )


def _cells(table: pd.DataFrame) -> list[list[str]]:
    """A line may break before an interval or a p-value, but not within it."""

    def kept_whole(cell: object) -> str:
        return re.sub(r"\((\S+ to \S+|p . \S+)\)", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), str(cell))

    return [list(map(kept_whole, row)) for row in table.astype(object).fillna("").to_numpy()]


def _inline(name: str, drawing: bytes) -> Markup:
    """matplotlib has escaped the text. Its ids get the figure's name, as several figures share the page."""
    svg = drawing.decode("utf-8")
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return Markup(re.sub(r"<[^>]+>", lambda tag: re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", tag[0]), svg))


def _discovery(discovery: SelectedGraph, stability: Frequencies | None) -> dict[str, Any]:
    screening = discovery_text.evidence_table(discovery).head(MOST_SCREENED)
    if stability is not None:
        shares = [stability.frequency("mediator", name) for name in screening["candidate"]]
        screening.insert(
            screening.columns.get_loc("verdict"),
            "nominated in subsamples",
            ["" if share is None else f"{share:.0%}" for share in shares],
        )
    return {
        "search": " ".join(discovery_text.search_lines(discovery)),
        "is_ordered": discovery.method_name == "ordered",
        "rule": nomination_text.table_note(discovery),
        "screening": screening,
        "unscreened": len(discovery.screening) + array_text.n_unlisted(discovery.study) - len(screening),
        "robustness": discovery_text.robustness_grid(discovery) if isinstance(discovery, UndirectedGraph) else None,
        "rivals": rivals(discovery.search) if isinstance(discovery, TabularGraph) else None,
    }


def rivals(search: TableSearch) -> dict[str, Any]:
    return {"among": loglinear_text.rivals_words(search), "table": loglinear_text.rival_table(search)}


def _cohort(study: Study) -> dict[str, Any]:
    return {
        "method": cohort_text.method_words(study),
        "findings": cohort_text.findings(study),
        "balance": cohort_text.balance_grid(study),
    }


def _sweep(sweep: DeltaSweep | ShiftSweep) -> dict[str, Any]:
    return {
        "method": sweep_text.method_words(sweep),
        "grids": sweep_text.grids(sweep),
        "tipping": sweep_text.tipping_words(sweep),
    }


def _tipping(sweep: DeltaSweep) -> dict[str, Any]:
    return {
        "definitions": tipping_text.definitions(sweep),
        "grid": tipping_text.grid(sweep),
        "relation": " ".join([tipping_text.RELATION, *tipping_text.relation_sentences(sweep)]),
    }


def _effects(effects: Estimates) -> dict[str, Any]:
    grids = [
        (
            effects_text.title(estimate, contrast.label),
            effects_text.effect_grid(
                effects, estimate, contrast.label, (*MAIN, *effects_text.BY_ARM, "proportion_mediated")
            ),
            effects_text.held_at(estimate),
        )
        for estimate in effects.parts
        for contrast in estimate.study.contrasts
    ]
    coefficients, checks = effects.coefficients(), effects.predictive_checks
    return {
        "grids": grids,
        "curves": competing_text.curves_caption(effects),
        "by_visit": visit_text.grids(effects),
        "models": form_text.page_lines(effects),
        "scales": " ".join(form_text.coefficient_notes(effects)),
        "intervals": effects_text.interval_words(effects),
        "grid_intervals": effects_text.interval_words(effects, with_plain=True),
        "sampling": effects_text.diagnostics_words(effects),
        "diagnostics": effects_text.diagnostics_grid(effects),
        "coefficients": pd.DataFrame(
            {
                "model": (coefficients["model"] + " " + coefficients["equation"]).str.strip(),
                "term": coefficients["term"],
                f"estimate ({percent(effects.options.interval)} interval)": [
                    effects_text.row_text(row) for row in coefficients.itertuples()
                ],
            }
        ).drop_duplicates(),
        "checks": pd.DataFrame(
            {
                **checks[["model", "arm", "statistic"]],
                "observed": checks["observed"].map("{:.3g}".format),
                "simulated (95% range)": [
                    interval_text(row.replicated, row.lower, row.upper) for row in checks.itertuples()
                ],
            }
        ),
    }
