"""What each command does. Each returns the text to print."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import medgraph as mg
from medgraph.cli.values import to_arguments
from medgraph.core.errors import MedgraphError
from medgraph.report.folder import foreign_entries
from medgraph.report.study_file import StudyFile, read_study
from medgraph.results import Result, counted, records, table_text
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
    result: Result
    if command in ("sensitivity", "missingness"):
        own = {
            name: arguments.pop(name)
            for name in ("delta", "prior", "center", "feedback", "shift", "column", "arm")
            if name in arguments
        }
        result = (mg.assess_sensitivity if command == "sensitivity" else mg.assess_missingness)(
            mg.mediate(data, **arguments), **own
        )
    elif command == "stability":
        result = mg.assess_stability(data, **{"progress": True, **arguments})
    else:
        result = getattr(mg, {"search": "search_loglinear"}.get(command, command))(data, **arguments)
    return result.to_json() if as_json else result.summary()


def _read(file: Path, given: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    data = mg.read_data(file, sheet=given.pop("sheet", None))
    return data, to_arguments(given, ColumnNames(data.columns))


def _run(file: Path, given: dict[str, Any], as_json: bool) -> str:
    """EffectOptions on the command line override those of a study file."""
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
    result = mg.analyze(data, **{"progress": True, **study.arguments, **arguments})
    if study.fingerprint not in (None, result.study.fingerprint()):
        print(f"Note: the data or the roles differ from those that {file.name} was written for.", file=sys.stderr)
    written = "" if out is None else f"\n\nThe report is {result.save(out, rerun_of=file) / 'report.html'}"
    return result.to_json() if as_json else result.summary() + written


def _demo(given: dict[str, Any], as_json: bool) -> str:
    from medgraph.cli.demo import COMMAND, ROLES, simulated_trial

    folder = Path(given.pop("out", "medgraph-demo"))
    file, content = folder / "simulated_trial.csv", simulated_trial().to_csv(index=False, lineterminator="\n").encode()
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
    table, notes = mg.inspect_data(data, **arguments), data.attrs["notes"]
    if as_json:
        return json.dumps({"rows": len(data), "columns": records(table), "notes": notes}, indent=1)
    refused = table["remark"].str.startswith("refused")
    causes = [remark.removeprefix("refused: ") for remark in table.loc[refused, "remark"]]
    table = table.assign(remark=table["remark"].mask(refused, "refused: see below"))
    table["values"] = [text if len(text) <= 50 else text[:47] + "..." for text in table["values"]]
    return "\n".join(
        [f"{counted(len(data), 'row')}, {counted(data.shape[1], 'column')}.", table_text(table), *notes, *causes]
    )


def _fit(data: pd.DataFrame, arguments: dict[str, Any], as_json: bool) -> str:
    if "generators" not in arguments:
        raise MedgraphError("Give the model's largest terms with --generators, such as --generators A,B B,C.")
    generators, larger = arguments.pop("generators"), arguments.pop("compare", None)
    fit = mg.fit_loglinear(data, generators, **arguments)
    comparison = None if larger is None else fit.compare(mg.fit_loglinear(data, larger, **arguments))
    if as_json:
        return json.dumps(fit.to_dict() | ({"comparison": comparison.to_dict()} if comparison else {}), indent=1)
    return "\n\n".join([fit.summary(), fit.coefficient_text(), *([comparison.summary()] if comparison else [])])
