"""The HTML report: one file, with its figures inside it."""

import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from medgraph.discovery.tabular import TabularDiscovery
from medgraph.discovery.undirected import UndirectedDiscovery
from medgraph.gformula import wording
from medgraph.gformula.effects import Effects
from medgraph.pipeline import Analysis
from medgraph.report import narrative
from medgraph.report.tables import participants_table
from medgraph.results import interval_text

MOST_SCREENED = 60
BY_ARM = ("nie_control", "nie_treated", "nde_control", "nde_treated", "cde", "proportion_mediated")


def report_page(result: Analysis, drawings: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cells"] = _cells
    template = environment.from_string((files("medgraph.report") / "report.html").read_text("utf-8"))
    discovery, stability = result.discovery, result.stability
    screening = discovery.evidence_table().head(MOST_SCREENED)
    if stability is not None:
        shares = [stability.frequency("mediator", name) for name in screening["candidate"]]
        screening.insert(
            screening.columns.get_loc("verdict"),
            "nominated in subsamples",
            ["" if share is None else f"{share:.0%}" for share in shares],
        )
    return template.render(
        result=result,
        headline=narrative.headline(result),
        finding=narrative.finding(result),
        trust=narrative.trust(result),
        assumptions=narrative.assumptions(result),
        methods=narrative.methods(result),
        participants=participants_table(result),
        screening=screening,
        unscreened=len(discovery.tidy()) - len(screening),
        robustness=discovery.robustness_grid() if isinstance(discovery, UndirectedDiscovery) else None,
        rivals=discovery.search.rival_table() if isinstance(discovery, TabularDiscovery) else None,
        effects=_effects(result.effects) if result.effects else None,
        sensitivity=result.sensitivity.grids() if result.sensitivity else [],
        shifts=result.missingness.grids() if result.missingness else [],
        figures={name: _inline(name, drawing) for name, drawing in drawings.items()},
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


def _effects(effects: Effects) -> dict[str, Any]:
    grids = [
        (
            wording.title(analysis, contrast.label),
            wording.effect_grid(effects, analysis, contrast.label, (*wording.MAIN, *BY_ARM)),
            wording.held_at(analysis),
        )
        for analysis in effects.analyses
        for contrast in analysis.study.contrasts
    ]
    diagnostics, coefficients, checks = effects.diagnostics, effects.coefficients(), effects.predictive_check()
    return {
        "grids": grids,
        "intervals": wording.interval_words(effects),
        "sampling": wording.diagnostics_words(effects),
        "diagnostics": pd.DataFrame(
            {
                "model": diagnostics["model"],
                "method": diagnostics["method"],
                "R-hat": diagnostics["r_hat"].map("{:.3f}".format),
                "effective size": diagnostics["ess"].map("{:,.0f}".format),
                "divergences": diagnostics["divergences"],
            }
        ),
        "coefficients": pd.DataFrame(
            {
                "model": (coefficients["model"] + " " + coefficients["equation"]).str.strip(),
                "term": coefficients["term"],
                "estimate (interval)": [wording.row_text(row) for row in coefficients.itertuples()],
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
