"""The files of a results folder."""

from functools import partial
from pathlib import Path

from medgraph.core.processes import can_fork, in_processes
from medgraph.gformula.fitted_paths import fitted_paths
from medgraph.gformula.overlap import overlaps
from medgraph.pipeline import Stages
from medgraph.report import analysis_text, cohort_text, exploration_report, subgroup_text, visit_text
from medgraph.report.candidates_figure import has_many_candidates
from medgraph.report.canvas import render
from medgraph.report.curve_figure import curve_figure
from medgraph.report.fit_figure import fit_figure
from medgraph.report.formats import json_text
from medgraph.report.overlap_figure import overlap_figure
from medgraph.report.page import report_page
from medgraph.report.plots import plot
from medgraph.report.provenance import study_file_of
from medgraph.report.study_file import study_toml
from medgraph.report.subgroup_figure import subgroup_figure
from medgraph.report.tables import csv_bytes, csv_tables
from medgraph.report.tipping_figure import tipping_figure
from medgraph.report.visit_figure import visit_figure
from medgraph.sensitivity.reliability_sweep import stated_sweep


def folder_contents(result: Stages, folder: Path) -> dict[str, bytes]:
    stages = {name: getattr(result, name) for name in ("effects", "stability", "sensitivity", "missingness")}
    shown = {name: partial(plot, stage) for name, stage in stages.items() if stage is not None}
    if result.discovery is not None:
        shown["screening" if has_many_candidates(result.discovery) else "graph"] = partial(plot, result)
    if result.effects is not None:
        shown["fits"] = partial(fit_figure, fitted_paths(result.effects))
        if subgroup_text.is_moderated(result.effects):
            shown["subgroups"] = partial(subgroup_figure, result.effects)
        if len(result.effects.curves):
            shown["curves"] = partial(curve_figure, result.effects)
        if visit_text.panels(result.effects):
            shown["visits"] = partial(visit_figure, result.effects)
    if result.sensitivity is not None and len(result.sensitivity.by_rho):
        shown["tipping"] = partial(tipping_figure, result.sensitivity)
    if sweep := stated_sweep(result.effects):
        shown["reliability"] = partial(plot, sweep)
    if cohort := cohort_text.cohort_of(result.effects):
        overlaps(cohort)  # fitted once, before the processes part
        shown["overlap"] = partial(overlap_figure, cohort)

    record, tables_of, page = analysis_text.record, csv_tables, report_page
    if not result.study.has_treatment:
        record, tables_of, page = (
            exploration_report.record,
            exploration_report.csv_tables,
            exploration_report.report_page,
        )

    def draw(name: str) -> tuple[bytes, bytes]:
        figure = shown[name]()
        return render(figure, "svg"), render(figure, "png")

    with in_processes(draw, list(shown), result.n_jobs if can_fork() else 1) as drawn:
        numbers = json_text(record(result)).encode("utf-8")
        tables = {f"{name}.csv": csv_bytes(table) for name, table in tables_of(result).items()}
        pictures = dict(zip(shown, drawn, strict=True))
    drawings = {name: svg for name, (svg, _) in pictures.items()}
    return {
        "report.html": page(result, drawings).encode("utf-8"),
        "results.json": numbers,
        "study.toml": study_toml(study_file_of(result), folder).encode("utf-8"),
        **tables,
        **{f"{name}.svg": drawing for name, drawing in drawings.items()},
        **{f"{name}.png": png for name, (_, png) in pictures.items()},
    }
