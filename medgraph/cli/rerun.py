"""The arguments of a run: those of its study file, with the command line's laid over them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from medgraph.core.errors import MedgraphError
from medgraph.core.phrases import listed
from medgraph.core.version import __version__
from medgraph.discovery.shortlist import screened_study
from medgraph.report.study_file import StudyFile, migration_words
from medgraph.study.choices import types_chosen
from medgraph.study.inspection import profile_columns
from medgraph.study.roles import ColumnNames, as_list

# The entries that name a level of each role's column.
LEVELS_OF = {"treatment": ("control", "treated"), "outcome": ("event", "censored")}


def rerun_arguments(
    study: StudyFile, file: Path, data: pd.DataFrame, overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The keywords for `analyze`, and what to tell the user before it starts."""
    notes = []
    if study.version not in (None, __version__):
        notes.append(
            f"medgraph {study.version} wrote {file.name}, and this is medgraph {__version__}, so numbers may differ."
        )
    if study.is_migrated and (words := migration_words(file, study.arguments, overrides)):
        notes.append(words)
    names = ColumnNames(data.columns.tolist())
    arguments = {**_still_meant(study.arguments, overrides, names), **overrides}
    if kept := _types_to_keep(study.types, data, arguments):
        arguments["types"] = {**arguments.get("types", {}), **kept}
        notes.append(
            f"as [types] in {file.name} records, {listed(f'{name} stays {kind}' for name, kind in kept.items())}, "
            "though medgraph would now choose otherwise. To change that, use --types."
        )
    return arguments, notes


def _still_meant(stored: Mapping[str, Any], overrides: Mapping[str, Any], names: ColumnNames) -> dict[str, Any]:
    """One column's control or event says nothing about the column that takes its role."""

    def found(columns: Any) -> list[str | None]:
        return [names.find(name) for name in as_list(columns)]

    stale = {
        entry
        for role, entries in LEVELS_OF.items()
        if role in overrides and role in stored and found(overrides[role]) != found(stored[role])
        for entry in entries
    }
    return {name: value for name, value in stored.items() if name not in stale}


def _types_to_keep(recorded: Mapping[str, str], data: pd.DataFrame, arguments: Mapping[str, Any]) -> dict[str, str]:
    """The recorded types that medgraph would not choose again, and that their columns can still take.

    Only these are declared, since a declaration also turns off checks, such as that for an identifier.
    """
    if not recorded:
        return {}
    try:
        study = screened_study(data, arguments)
    except MedgraphError:  # analyze refuses it too, once it has checked the keywords' spelling
        return {}
    changed = {name: recorded[name] for name, kind in types_chosen(study).items() if recorded.get(name, kind) != kind}
    if not changed:
        return {}
    codes = {name: own for name, own in study.roles.missing_codes.items() if name in changed or name == "*"}
    profiles = profile_columns(data[list(changed)], {"types": changed, "missing_codes": codes})
    types = {each.name: each.variable.type for each in profiles if each.variable is not None}
    return {name: kind for name, kind in changed.items() if types.get(name) == kind}
