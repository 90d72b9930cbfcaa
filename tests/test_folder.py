"""Where results can be written, and that a failure loses nothing."""

import errno
import os
from pathlib import Path

import pytest
from helpers import HIV

import medgraph as mg
from medgraph.cli.main import main
from medgraph.report.folder import MANIFEST, RESULT_FILES, check_folder, write_folder

OLD, NEW = {"a.csv": b"old", "b.csv": b"old"}, {"a.csv": b"new", "c.csv": b"new"}


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir() if path.name != MANIFEST}


def intercept(monkeypatch, method, before):
    real = getattr(Path, method)

    def intercepted(path, *arguments, **keywords):
        before(path, *arguments, **keywords)
        return real(path, *arguments, **keywords)

    monkeypatch.setattr(Path, method, intercepted)


def test_a_mount_point_under_a_read_only_parent_takes_results_twice(tmp_path, monkeypatch):
    out = tmp_path / "out"
    (out / "lost+found").mkdir(parents=True)

    def only_within(*paths, **_):
        if not all(out in path.parents for path in paths):
            raise OSError(errno.EBUSY, "Device or resource busy")

    intercept(monkeypatch, "rename", only_within)
    intercept(monkeypatch, "mkdir", only_within)
    monkeypatch.chdir(out)
    for files in (OLD, NEW):
        check_folder(Path(), files)
        write_folder(Path(), files)
        assert contents(out) == files | {"lost+found": False}


@pytest.mark.parametrize("name", [".DS_Store", "._report.html", "Thumbs.db", "desktop.ini", ".gitkeep"])
def test_litter_is_left_where_it_lies(tmp_path, name):
    (tmp_path / name).write_bytes(b"litter")
    write_folder(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {name: b"litter"}


@pytest.mark.parametrize("is_done", [False, True])
@pytest.mark.parametrize("call", range(1, 7))
def test_ctrl_c_before_or_after_any_move_restores_the_folder(tmp_path, monkeypatch, call, is_done):
    write_folder(tmp_path, OLD)
    (tmp_path / "mine.txt").write_bytes(b"mine")
    manifest, calls = (tmp_path / MANIFEST).read_bytes(), []

    def failing(origin, destination):
        calls.append(origin)
        if len(calls) == call:
            if is_done:
                os.rename(origin, destination)
            raise KeyboardInterrupt

    intercept(monkeypatch, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {"mine.txt": b"mine"} and (tmp_path / MANIFEST).read_bytes() == manifest


def test_earlier_results_that_cannot_be_put_back_are_kept_and_located(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD)

    def failing(origin, _):
        if origin.name != "a.csv" or origin.parent != tmp_path:
            raise OSError(errno.EIO, "Input/output error")

    intercept(monkeypatch, "rename", failing)
    with pytest.raises(mg.MedgraphError, match="The rest of those are in") as raised:
        write_folder(tmp_path, NEW)
    assert contents(Path(str(raised.value).split("'")[-2])) == {"a.csv": b"old"}


def test_no_folder_on_the_way_is_private(tmp_path, monkeypatch):
    """Windows gives a folder of mode 0o700, as mkdtemp makes, an access list that its files keep."""
    modes, real = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: (modes.append(mode), real(path, mode)))
    for files in (OLD, NEW):
        write_folder(tmp_path / "out", files)
    assert set(modes) == {0o777}


@pytest.mark.parametrize("case", ["read-only", "under a file", "too long", "clash", "home"])
def test_a_folder_is_refused_before_the_work(case, tmp_path, monkeypatch, capsys):
    def refusing(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    write_folder(tmp_path / "out", OLD)
    (tmp_path / "out" / "overlap.csv").write_text("mine")
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    if case == "read-only":
        intercept(monkeypatch, "mkdir", refusing)
    out = {"read-only": "new", "under a file": "out/a.csv/new", "too long": "x" * 300, "clash": "out", "home": "~"}
    monkeypatch.setattr(mg, "read_data", lambda *_: pytest.fail("the work began"))
    assert main(["run", str(HIV), "--treatment", "IC", "--out", out[case]]) == 2
    assert "Name a" in capsys.readouterr().err.replace("name a", "Name a")


@pytest.mark.parametrize("name", ["report.docx", "paths.pdf", "table_effects.csv", "table_effects_2.csv"])
def test_a_reports_file_is_replaced_only_if_medgraph_wrote_it(tmp_path, name):
    write_folder(tmp_path, {name: b"old"})
    (tmp_path / "table_1.csv").write_bytes(b"mine")
    check_folder(tmp_path, RESULT_FILES)
    write_folder(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"table_1.csv": b"mine"}
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(mg.MedgraphError, match="did not write"):
        check_folder(tmp_path, RESULT_FILES)
