"""The simulated studies of the worked examples."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from medgraph.cli.examples import FOLDER, STUDIES, write_examples


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_study_is_written_and_has_a_page():
    write_examples()
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "examples").glob("*.md"))
    for name, simulate in STUDIES.items():
        file = FOLDER / f"{name}.csv"
        assert np.array_equal(pd.read_csv(file), simulate())
        assert f"medgraph run {file.as_posix()} " in pages


def test_a_file_that_the_user_edited_is_kept(capsys):
    FOLDER.mkdir()
    (FOLDER / "exercise.csv").write_text("mine")
    write_examples()
    assert (FOLDER / "exercise.csv").read_text() == "mine"
    assert "Kept medgraph-examples/exercise.csv" in capsys.readouterr().out
