"""Results are written whole or not at all, and never replace a file that medgraph did not write."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from medgraph.core.errors import MedgraphError, quoted

MANIFEST = ".medgraph.json"  # the files that medgraph wrote, with their digests
# Users are meant to edit this one and run it again; the new copy then holds their edits.
EDITABLE = "study.toml"
FIGURES = (
    "graph", "stability", "effects", "fits", "overlap", "sensitivity", "tipping", "missingness", "reliability",
    "subgroups", "curves", "visits", "screening", "paths",
)  # fmt: skip
FIGURE_KINDS = ("svg", "png", "pdf")
TABLES = (
    "variables", "screening", "missing", "edges", "robustness", "steps", "rivals", "stability", "effects", "four_way",
    "unadjusted", "forms", "coefficients", "diagnostics", "predictive_check", "balance", "overlap", "sensitivity",
    "sensitivity_tipping_points", "sensitivity_by_rho", "missingness", "missingness_tipping_points", "reliability",
    "curves", "decompositions", "possible_effects",
)  # fmt: skip
# The numbered tables of the report. Several of one kind add to its name.
REPORT_TABLES = (
    "flow", "baseline", "missing", "balance", "arm_means", "effects", "ratios", "four_way", "possible", "subgroups",
    "visits", "screening", "robustness", "rivals", "tipping", "sensitivity", "missingness", "reliability",
    "diagnostics", "predictive_check", "coefficients", "checklist", "edges", "decompositions",
)  # fmt: skip
# Patterns for every file that an analysis may write, for a check before it is known which it will.
RESULT_FILES = frozenset(
    ["report.html", "report.docx", "results.json", EDITABLE]
    + [f"table_{name}{more}.csv" for name in REPORT_TABLES for more in ("", "_*")]
    + [f"{name}.csv" for name in TABLES]
    + [f"{name}.{kind}" for name in FIGURES for kind in FIGURE_KINDS]
)
# What systems leave in a folder or at the top of a volume, besides names that start with a dot.
LITTER = ("thumbs.db", "desktop.ini", "icon\r", "lost+found", "$recycle.bin", "system volume information", "@eadir")


def check_folder(folder: Path, names: Collection[str], rerun_of: Path | None = None) -> None:
    """Raises if the folder cannot take results with these names."""
    place = folder
    try:
        _earlier_results(folder, names, rerun_of)
        target = folder.resolve()
        place = next((place for place in (target, *target.parents) if _exists(place)), target)
        _new_scratch(place).rmdir()  # os.access does not see Windows' access lists, or a network share's rules
    except OSError as error:
        raise MedgraphError(
            f"The results cannot be written to '{folder}', as '{place}' is not a folder that you can write to "
            f"({error.strerror or error}). Name another."
        ) from None


def write_folder(folder: Path, contents: Mapping[str, bytes], rerun_of: Path | None = None) -> None:
    manifest = json.dumps({name: _digest(content) for name, content in contents.items()}, indent=1).encode()
    # The manifest arrives first and leaves last, so even after a power cut it describes the files beside it.
    files, target = {MANIFEST: manifest, **contents}, folder.resolve()
    try:
        earlier = _earlier_results(folder, contents, rerun_of)
        if _exists(target):
            _replace_within(target, files, earlier)
        else:
            _create(target, files)
    except OSError as error:
        raise MedgraphError(
            f"The results could not be written to '{folder}': {error.strerror or error}. It is unchanged."
        ) from None


def is_among(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name.casefold(), pattern) for pattern in patterns)


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, this raises where it cannot tell, as for a name that is too long."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _earlier_results(folder: Path, names: Collection[str], rerun_of: Path | None) -> list[str]:
    """The files of medgraph's that new results replace, the manifest last. Raises if anything else would be lost."""
    if not _exists(folder):
        return []
    if not folder.is_dir():
        raise MedgraphError(f"'{folder}' is a file. Name a new folder for the results.")
    entries = sorted(
        entry for entry in folder.iterdir() if not entry.name.startswith(".") and entry.name.casefold() not in LITTER
    )
    try:
        written = dict(json.loads((folder / MANIFEST).read_bytes())) if entries else {}
    except FileNotFoundError, ValueError, TypeError:
        raise MedgraphError(
            f"The folder '{folder}' holds files that medgraph did not write. Name a new or empty one."
        ) from None
    ours = [entry for entry in entries if entry.name in written]
    edited = [
        entry.name
        for entry in ours
        if not (entry.is_file() and _digest(entry.read_bytes()) == written[entry.name])
        and not (entry.name == EDITABLE and rerun_of is not None and entry.resolve() == rerun_of.resolve())
    ]
    if edited:
        raise MedgraphError(
            f"In '{folder}', {quoted(edited)} changed after medgraph wrote it. Rename it, or name another folder."
        )
    clashes = [entry.name for entry in entries if entry not in ours and is_among(entry.name, names)]
    if clashes:
        raise MedgraphError(
            f"'{folder}' holds {quoted(clashes)}, which medgraph did not write. Rename it, or name another folder."
        )
    return [entry.name for entry in (*ours, folder / MANIFEST) if _exists(entry)]


def _new_scratch(parent: Path) -> Path:
    """Not mkdtemp: on Windows, files made in its owner-only folder keep that access when they are moved out."""
    scratch = parent / f".medgraph-{secrets.token_hex(4)}"
    scratch.mkdir()
    return scratch


def _create(target: Path, files: Mapping[str, bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    new = _new_scratch(target.parent)
    try:
        for name, content in files.items():
            (new / name).write_bytes(content)
        new.rename(target)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _replace_within(target: Path, files: Mapping[str, bytes], earlier: list[str]) -> None:
    """Only files move, since the folder may be a mount point or have a parent that cannot be written."""
    scratch = _new_scratch(target)
    new, old = scratch / "new", scratch / "old"
    moves = [(target / name, old / name) for name in earlier] + [(new / name, target / name) for name in files]
    begun = []
    try:
        new.mkdir()
        old.mkdir()
        for name, content in files.items():
            (new / name).write_bytes(content)
        for origin, destination in moves:
            begun.append((origin, destination))
            origin.rename(destination)
    except BaseException:  # Ctrl-C too
        _undo(begun, old)
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    shutil.rmtree(scratch, ignore_errors=True)


def _undo(moves: list[tuple[Path, Path]], old: Path) -> None:
    try:
        for origin, destination in reversed(moves):
            if not _exists(origin):  # the last move may not have happened
                destination.rename(origin)
    except OSError as error:
        raise MedgraphError(
            f"The results could not be written, nor the earlier ones all put back: {error.strerror or error}. "
            f"The rest of those are in '{old}'."
        ) from None
