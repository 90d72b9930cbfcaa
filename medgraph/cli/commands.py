"""What each command does. Each returns the text to print."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import medgraph as mg
from medgraph.api.keywords import keywords_of
from medgraph.cli.demo import COMMAND, ROLES
from medgraph.cli.parser import COMMANDS
from medgraph.cli.values import to_arguments
from medgraph.core.errors import MedgraphError
from medgraph.report.folder import foreign_entries
from medgraph.report.formats import records
from medgraph.report.study_file import StudyFile, migration_words, read_study
from medgraph.report.study_text import column_summary, column_table
from medgraph.study.inspection import profile_columns
from medgraph.study.roles import ColumnNames


def execute(command: str, given: dict[str, Any]) -> str:
    as_json = given.pop("json", False)
    if command == "demo":
        return _demo(given, as_json)
    file = Path(given.pop("file"))
    if command == "run":
        return _run(file, given, as_json)
    data, arguments = _read(file, given)
    if command == "inspect":
        return _inspect(data, arguments, as_json)
    if command == "fit":
        return _fit(data, arguments, as_json)
    if command == "stability":
        arguments.setdefault("progress", True)
    first, *later = COMMANDS[command].calls
    result = first(data, **{name: arguments.pop(name) for name in keywords_of(first) if name in arguments})
    for function in later:  # it takes the result so far, and the options that are left
        result = function(result, **arguments)
    return result.to_json() if as_json else result.summary()


def _read(file: Path, given: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    data = mg.read_data(file, sheet=given.pop("sheet", None))
    return data, to_arguments(given, ColumnNames(data.columns))


def _run(file: Path, given: dict[str, Any], as_json: bool) -> str:
    """Options on the command line override those of a study file."""
    is_study = file.suffix.lower() == ".toml"
    if "data" in given and not is_study:
        raise MedgraphError("--data goes with a study file. Give the data file alone.")
    study = read_study(file) if is_study else StudyFile(file, None, None, {})
    source, out = given.pop("data", study.data), given.pop("out", None)
    if source is None:
        raise MedgraphError(f"{file.name} does not say where the data are. Give their file with --data.")
    if out is not None:
        foreign_entries(Path(out), file)  # a folder that will be refused is refused before the work
    data, arguments = _read(Path(source), {"sheet": study.sheet if source == study.data else None, **given})
    if study.is_migrated and (words := migration_words(file, study.arguments, arguments)):
        print(f"Note: {words}", file=sys.stderr)
    result = mg.analyze(data, **{"progress": True, **study.arguments, **arguments})
    if study.fingerprint not in (None, result.computed.study.fingerprint()):
        print(f"Note: the data or the roles differ from those that {file.name} was written for.", file=sys.stderr)
    written = "" if out is None else f"\n\nThe report is {result.save(out, rerun_of=file) / 'report.html'}"
    return result.to_json() if as_json else result.summary() + written


def _demo(given: dict[str, Any], as_json: bool) -> str:
    folder = Path(given.pop("out", "medgraph-demo"))
    file = folder / "simulated_trial.csv"
    content = mg.simulated_trial().to_csv(index=False, lineterminator="\n").encode()
    if file.exists() and file.read_bytes() != content:
        raise MedgraphError(f"'{file}' is there already, and is not the demo's. Name another folder with --out.")
    foreign_entries(folder / "results")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    output = _run(file, {**ROLES, **given, "out": folder / "results"}, as_json)
    opening = "This trial is simulated: its true mediators are sleep and active. The same run by hand:"
    opening += f"\n  medgraph run {file} {COMMAND}"
    return output if as_json else f"{opening}\n\n{output}"


def _inspect(data: pd.DataFrame, arguments: dict[str, Any], as_json: bool) -> str:
    profiles, notes = profile_columns(data, arguments), data.attrs["notes"]
    if as_json:
        return json.dumps({"rows": len(data), "columns": records(column_table(profiles)), "notes": notes}, indent=1)
    return column_summary(profiles, len(data), notes)


def _fit(data: pd.DataFrame, arguments: dict[str, Any], as_json: bool) -> str:
    from medgraph.report.loglinear_text import coefficient_text  # other commands do without its libraries

    if "generators" not in arguments:
        raise MedgraphError("Give the model's largest terms with --generators, such as --generators A,B B,C.")
    generators, larger = arguments.pop("generators"), arguments.pop("compare", None)
    fit = mg.fit_loglinear(data, generators, **arguments)
    comparison = None if larger is None else fit.compare(mg.fit_loglinear(data, larger, **arguments))
    if as_json:
        return json.dumps(fit.to_dict() | ({"comparison": comparison.to_dict()} if comparison else {}), indent=1)
    return "\n\n".join([fit.summary(), coefficient_text(fit.computed), *([comparison.summary()] if comparison else [])])
