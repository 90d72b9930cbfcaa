"""The study file: where the data are, and every role and option of an analysis, in TOML."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import tomli_w

from medgraph.core.errors import MedgraphError, check_choice, nearest
from medgraph.core.options import MACHINE_OPTIONS
from medgraph.core.version import __version__
from medgraph.study.roles import TYPES

FORMAT = 2
# What an absent entry means in each format that is read, where that is not today's default. TOML cannot store None.
ABSENT: dict[int, dict[str, Any]] = {1: {"form": "linear", "interaction": False}, FORMAT: {}}
SECTIONS = ("format", "medgraph", "data", "analysis", "types")


class StudyFile(NamedTuple):
    data: Path | None
    sheet: str | None
    fingerprint: str | None
    arguments: dict[str, Any]
    encoding: str | None = None
    types: Mapping[str, str] = MappingProxyType({})  # by column, those that medgraph chose
    version: str | None = __version__  # of the medgraph that wrote it
    is_migrated: bool = False  # its form is that of an older format, and not one that the file states


def study_toml(study: StudyFile, folder: Path) -> str:
    """The data's path is relative to the folder that the file will lie in."""
    path = study.data
    if path is not None and path.anchor == folder.anchor:
        path = Path(os.path.relpath(path, folder))
    data = {
        "path": path and path.as_posix(),
        "sheet": study.sheet,
        "encoding": study.encoding,
        "fingerprint": study.fingerprint,
    }
    by_type: dict[str, list[str]] = {}
    for name, kind in study.types.items():
        by_type.setdefault(kind, []).append(name)
    content = {"format": FORMAT, "medgraph": study.version, "data": data, "analysis": study.arguments, "types": by_type}
    command = "medgraph run study.toml --data FILE" if path is None else "medgraph run study.toml"
    return f"# Repeat this analysis with: {command}\n{tomli_w.dumps(_plain(content))}"


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [_plain(item) for item in value] if hasattr(value, "__iter__") else str(value)


def read_study(path: Path) -> StudyFile:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise MedgraphError(f"There is no file '{path}'. Check the name and the folder.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise MedgraphError(f"{path.name} is not valid TOML in UTF-8: {error}.") from None
    if content.get("format") not in list(ABSENT):
        raise MedgraphError(
            f"{path.name} has format {content.get('format')!r}, and this medgraph reads study files of "
            f"format {' or '.join(map(str, ABSENT))}. "
            "If a newer medgraph wrote it, upgrade."
        )
    for section in content:
        if section not in SECTIONS:
            raise MedgraphError(f"{path.name} has an unknown entry '{section}'. {nearest(section, SECTIONS)}")
    data, arguments = content.get("data", {}), content.get("analysis", {})
    if not isinstance(data, dict) or not isinstance(arguments, dict):
        raise MedgraphError(f"In {path.name}, data and analysis must be sections: [data] and [analysis].")
    for option in {*MACHINE_OPTIONS, "data"} & set(arguments):
        raise MedgraphError(f"{path.name} sets {option}, which belongs on the command line. Remove it from the file.")
    source = path.parent / str(data["path"]) if "path" in data else None
    implied = {name: value for name, value in ABSENT[content["format"]].items() if name not in arguments}
    return StudyFile(
        source,
        data.get("sheet"),
        data.get("fingerprint"),
        arguments | implied,
        encoding=data.get("encoding"),
        types=_types_by_column(content.get("types", {}), path),
        version=content.get("medgraph"),
        is_migrated="form" in implied,
    )


def _types_by_column(section: Any, path: Path) -> dict[str, str]:
    if not isinstance(section, dict) or not all(isinstance(names, list) for names in section.values()):
        raise MedgraphError(f'In {path.name}, [types] lists the columns of each type, such as nominal = ["site"].')
    for kind in section:
        check_choice(f"A type in {path.name}", kind, TYPES)
    return {str(name): kind for kind, names in section.items() for name in names}


def migration_words(file: Path, arguments: Mapping[str, Any], overrides: Mapping[str, Any]) -> str | None:
    """For a file from before `form`. `overrides` are the options on the command line."""
    if "form" not in overrides:
        return (
            f'{file.name} has format 1, so it runs with form="linear", which repeats the analysis that it recorded. '
            'Today\'s default differs: form="adaptive" (--form adaptive) takes the curves and products that '
            "the data support."
        )
    if overrides["form"] == "adaptive" and "interaction" not in overrides and arguments["interaction"] is False:
        return (
            f"{file.name} has format 1, and keeps the treatment-mediator interaction out. To let the data decide, as "
            "is today's default, set format = 2 in it and remove any interaction entry."
        )
    return None
