"""A results folder appears whole or not at all, and never replaces a file that medgraph did not write."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from medgraph.core.errors import MedgraphError, quoted

MANIFEST = ".medgraph.json"  # the files that medgraph wrote, with their digests
# Users are meant to edit this one and run it again; the new copy then holds their edits.
EDITABLE = "study.toml"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def foreign_entries(folder: Path, rerun_of: Path | None = None) -> list[Path]:
    """What a user has added to earlier results. Raises if the folder cannot take new results."""
    if not folder.exists():
        parent = next(parent for parent in folder.resolve().parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise MedgraphError(
                f"The folder '{folder}' cannot be made, as '{parent}' is not a folder that you can write to."
            )
        return []
    if not folder.is_dir():
        raise MedgraphError(f"'{folder}' is a file. Name a new folder for the results.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise MedgraphError(f"The results replace the folder '{folder}' whole, so run from outside it or name another.")
    entries = sorted(entry for entry in folder.iterdir() if entry.name != MANIFEST)
    try:
        written = dict(json.loads((folder / MANIFEST).read_bytes())) if entries else {}
    except (FileNotFoundError, ValueError, TypeError):
        raise MedgraphError(
            f"The folder '{folder}' holds files that medgraph did not write. Name a new or empty one."
        ) from None
    edited = [
        entry.name
        for entry in entries
        if entry.name in written
        and not (entry.is_file() and _digest(entry.read_bytes()) == written[entry.name])
        and not (entry.name == EDITABLE and rerun_of is not None and entry.resolve() == rerun_of.resolve())
    ]
    if edited:
        raise MedgraphError(
            f"In '{folder}', {quoted(edited)} changed after medgraph wrote it. Rename it, or name another folder."
        )
    return [entry for entry in entries if entry.name not in written]


def write_folder(folder: Path, contents: Mapping[str, bytes], rerun_of: Path | None = None) -> None:
    """Build the folder beside its place, with copies of what the user has added, then swap it in."""
    foreign = foreign_entries(folder, rerun_of)
    clashes = [entry.name for entry in foreign if entry.name.casefold() in contents]
    if clashes:
        raise MedgraphError(
            f"'{folder}' holds {quoted(clashes)}, which medgraph did not write. Rename it, or name another folder."
        )
    target = folder.resolve()
    manifest = json.dumps({name: _digest(content) for name, content in contents.items()}, indent=1).encode()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}-", dir=target.parent))
        new, old = scratch / "new", scratch / "old"
        try:
            if target.exists():
                ours = {entry.name for entry in target.iterdir()} - {entry.name for entry in foreign}
                shutil.copytree(
                    target, new, symlinks=True, ignore=lambda place, _: ours if Path(place) == target else ()
                )
            new.mkdir(exist_ok=True)
            for name, content in {**contents, MANIFEST: manifest}.items():
                (new / name).write_bytes(content)
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise MedgraphError(
            f"The results could not be written to '{folder}': {error.strerror or error}. It is unchanged."
        ) from None
