"""What each command does. Each returns the text to print."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import medgraph as mg
from medgraph.api.keywords import keywords_of
from medgraph.api.result import Result
from medgraph.cli.demo import COMMAND, ROLES
from medgraph.cli.parser import COMMANDS
from medgraph.cli.rerun import rerun_arguments
from medgraph.cli.values import to_arguments
from medgraph.core.errors import MedgraphError
from medgraph.core.options import ShiftOptions
from medgraph.core.progress import showing, stage
from medgraph.report.folder import RESULT_FILES, check_folder
from medgraph.report.formats import records
from medgraph.report.study_file import StudyFile, read_study
from medgraph.report.study_text import column_summary, column_table
from medgraph.study.building import build_study
from medgraph.study.inspection import profile_columns
from medgraph.study.roles import ColumnNames


def execute(command: str, given: dict[str, Any]) -> str:
    with showing(given.pop("progress", True)):
        return _execute(command, given)


def _execute(command: str, given: dict[str, Any]) -> str:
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
    if command == "missingness":
        _check_shift(data, arguments)
    first, *later = COMMANDS[command].calls
    result = first(data, **{name: arguments.pop(name) for name in keywords_of(first) if name in arguments})
    for function in later:  # it takes the result so far, and the options that are left
        result = function(result, **arguments)
    return _printed(result, as_json)


@stage("Writing the summary")
def _printed(result: Result, as_json: bool) -> str:
    return result.to_json() if as_json else result.summary()


@stage("Checking the data")
def _check_shift(data: pd.DataFrame, arguments: dict[str, Any]) -> None:
    """A shift that cannot apply is refused before the effects are fitted."""
    from medgraph.sensitivity.shift_sweep import check_shift  # other commands do without its libraries

    if arguments.get("mediator") and "outcome" in arguments:  # or else mediate says what to name
        study = build_study(data, arguments)
        if study.roles.candidates:
            check_shift(study, ShiftOptions.among(arguments))


def _read(file: Path, given: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    reading = {name: given.pop(name, None) for name in ("sheet", "encoding")}
    data = mg.read_data(file, **{name: value for name, value in reading.items() if value is not None})
    return data, to_arguments(given, ColumnNames(data.columns.tolist()))


def _run(file: Path, given: dict[str, Any], as_json: bool) -> str:
    """Options on the command line override those of a study file."""
    from medgraph.report.analysis_text import withheld_lines  # other commands do without the stages' libraries

    is_study = file.suffix.lower() == ".toml"
    if "data" in given and not is_study:
        raise MedgraphError("--data goes with a study file. Give the data file alone.")
    study = read_study(file) if is_study else StudyFile(file, None, None, {})
    source, out = given.pop("data", study.data), given.pop("out", None)
    if source is None:
        raise MedgraphError(
            f"{file.name} names no data file, as no file held just the data that were analysed: they may have been "
            'filtered or edited in Python. Save that table, for example with data.to_parquet("analysed.parquet"), '
            "and give its file with --data."
        )
    if out is not None:
        check_folder(Path(out).expanduser(), RESULT_FILES, file)
    stored = {"sheet": study.sheet, "encoding": study.encoding} if source == study.data else {}
    data, overrides = _read(Path(source), stored | given)
    with stage("Checking the data"):
        arguments, notes = rerun_arguments(study, file, data, overrides)
    _tell(notes)
    result = mg.analyze(data, **arguments)
    stages = result.computed
    if stages.source is not None:  # nothing has touched the frame, so saving need not read the file again
        stages = replace(stages, source=replace(stages.source, is_unedited=True))
    if study.fingerprint not in (None, stages.study.fingerprint()):
        _tell([f"the data or the roles differ from those that {file.name} was written for."])
    if as_json:
        _tell(withheld_lines(stages))
    result = replace(result, computed=stages)
    written = "" if out is None else f"\n\nThe report is {result.save(out, rerun_of=file) / 'report.html'}"
    return _printed(result, as_json) + ("" if as_json else written)


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def _demo(given: dict[str, Any], as_json: bool) -> str:
    folder = Path(given.pop("out", "medgraph-demo")).expanduser()
    file = folder / "simulated_trial.csv"
    content = mg.simulated_trial().to_csv(index=False, lineterminator="\n").encode()
    check_folder(folder / "results", RESULT_FILES)
    if file.exists() and file.read_bytes() != content:
        raise MedgraphError(f"'{file}' is there already, and is not the demo's. Name another folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    output = _run(file, {**ROLES, "outcome": [ROLES["outcome"]], **given, "out": folder / "results"}, as_json)
    opening = "This trial is simulated: its true mediators are sleep and active. The same run by hand:"
    opening += f"\n  medgraph run {file} {COMMAND}"
    return output if as_json else f"{opening}\n\n{output}"


@stage("Checking the data")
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
