"""The files of a results folder."""

from collections.abc import Callable
from itertools import tee
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from medgraph.core.processes import can_fork, in_processes
from medgraph.core.progress import counting
from medgraph.gformula.fitted_paths import fitted_paths
from medgraph.pipeline import Stages
from medgraph.report import analysis_text, cohort_text, exploration_report, outline_mediation
from medgraph.report.curve_figure import curve_figure
from medgraph.report.figure_files import figure_files
from medgraph.report.fit_figure import PATHS_A_PAGE, fit_figure
from medgraph.report.formats import json_text
from medgraph.report.outline import anchor
from medgraph.report.overlap_figure import overlap_figure
from medgraph.report.path_figure import path_figure
from medgraph.report.plots import plot
from medgraph.report.provenance import study_file_of
from medgraph.report.study_file import study_toml
from medgraph.report.subgroup_figure import subgroup_figure
from medgraph.report.tables import csv_bytes, csv_tables
from medgraph.report.tipping_figure import tipping_figure
from medgraph.report.typesetting import table_csv
from medgraph.report.visit_figure import visit_figure
from medgraph.sensitivity.reliability_sweep import stated_sweep


def folder_contents(result: Stages, folder: Path) -> dict[str, bytes]:
    if result.study.has_treatment:
        report, record, tables_of = outline_mediation.outline(result), analysis_text.record, csv_tables
    else:
        report = exploration_report.outline(result)
        record, tables_of = exploration_report.record, exploration_report.csv_tables
    names = [figure.key for figure in report.figures]

    def draw(name: str) -> dict[str, bytes]:
        return figure_files(_figure(result, name))

    with in_processes(draw, names, result.n_jobs if can_fork() else 1) as drawn:
        from medgraph.report.page import report_page  # their libraries load while the figures are drawn
        from medgraph.report.word import report_docx

        numbers = json_text(record(result)).encode("utf-8")
        tables = {f"{name}.csv": csv_bytes(table) for name, table in tables_of(result).items()}
        tables |= {f"{anchor(table)}.csv": table_csv(table) for table in report.tables}
        for_word, for_folder = tee(files for _, files in zip(counting(names), drawn, strict=True))
        word = report_docx(report, (files["png"] for files in for_word))
        pictures = dict(zip(names, for_folder, strict=True))
    return {
        "report.html": report_page(report, {name: files["svg"] for name, files in pictures.items()}).encode("utf-8"),
        "report.docx": word,
        "results.json": numbers,
        "study.toml": study_toml(study_file_of(result), folder).encode("utf-8"),
        **tables,
        **{f"{name}.{kind}": content for name, files in pictures.items() for kind, content in files.items()},
    }


def _figure(result: Stages, name: str) -> Figure:
    """The outline names only figures whose stages ran."""
    stages: Any = result
    cohort: Any = cohort_text.cohort_of(result.effects)
    drawers: dict[str, Callable[[], Figure]] = {
        "paths": lambda: path_figure(result),
        "graph": lambda: plot(result),
        "screening": lambda: plot(result),
        "fits": lambda: fit_figure(fitted_paths(stages.effects, PATHS_A_PAGE), result.study),
        "subgroups": lambda: subgroup_figure(stages.effects),
        "curves": lambda: curve_figure(stages.effects),
        "visits": lambda: visit_figure(stages.effects),
        "tipping": lambda: tipping_figure(stages.sensitivity),
        "reliability": lambda: plot(stated_sweep(result.effects)),
        "overlap": lambda: overlap_figure(cohort),
    }
    return drawers[name]() if name in drawers else plot(getattr(result, name))
