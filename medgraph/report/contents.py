"""The files of a results folder."""

from pathlib import Path

from medgraph.pipeline import Analysis
from medgraph.report.canvas import render
from medgraph.report.page import report_page
from medgraph.report.plots import plot
from medgraph.report.study_file import StudyFile, study_text
from medgraph.report.tables import csv_bytes, csv_tables


def folder_contents(result: Analysis, folder: Path) -> dict[str, bytes]:
    stages = {name: getattr(result, name) for name in ("stability", "effects", "sensitivity", "missingness")}
    figures = {name: plot(stage) for name, stage in {"graph": result, **stages}.items() if stage is not None}
    drawings = {name: render(figure, "svg") for name, figure in figures.items()}
    source = result.source["source"]
    study = StudyFile(
        source and Path(source), result.source["sheet"], result.study.fingerprint(), dict(result.arguments)
    )
    return {
        "report.html": report_page(result, drawings).encode("utf-8"),
        "results.json": result.to_json().encode("utf-8"),
        "study.toml": study_text(study, folder).encode("utf-8"),
        **{f"{name}.csv": csv_bytes(table) for name, table in csv_tables(result).items()},
        **{f"{name}.svg": drawing for name, drawing in drawings.items()},
        **{f"{name}.png": render(figure, "png") for name, figure in figures.items()},
    }
