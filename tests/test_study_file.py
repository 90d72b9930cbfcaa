"""A study file points only at the data that were analysed, and repeats the choices that were made."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, linear_trial

import medgraph as mg
from medgraph.cli.main import main
from medgraph.report.provenance import study_file_of
from medgraph.report.study_file import read_study, study_toml

ROLES = {"treatment": "a", "outcome": "y", "candidates": ["m", "v*"], "baseline": ["z"], **QUICK}


@pytest.fixture
def file(tmp_path):
    data = linear_trial(200, through=1).round(3)
    data = data.assign(
        a=np.where(data["a"], "drug", "placebo"),
        y=np.where(data["y"] > 0.5, "yes", "no"),
        v_score=np.arange(200) % 5,
        v_same=1,
        unused=np.arange(200),
    )
    data.to_csv(tmp_path / "trial.csv", index=False)
    return tmp_path / "trial.csv"


def written(result, folder):
    path = folder / "study.toml"
    path.write_text(study_toml(study_file_of(result.computed), folder), "utf-8")
    return path


def rerun(capsys, *words):
    assert main(["run", *map(str, words), "--json", "--quiet"]) == 0
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


@pytest.mark.parametrize(
    ("edit", "is_the_files"),
    [
        (lambda data: data, True),
        (lambda data: data[::-1].drop(columns="unused"), True),
        (lambda data: data[data["z"] > -1], False),
        (lambda data: data.assign(m=data["m"] + 1e-9), False),
        (lambda data: data.replace({"a": {"drug": "active"}}), False),
        (lambda data: data.assign(v_new=data["z"] ** 3), False),
        (lambda data: data.drop(columns="v_score"), False),
    ],
)
def test_the_path_is_stored_only_if_the_file_holds_what_was_analysed(file, edit, is_the_files):
    data = edit(mg.read_data(file))
    assert data.attrs["source"] == str(file.resolve())
    assert read_study(written(mg.analyze(data, **ROLES), file.parent)).data == (file if is_the_files else None)


def test_a_file_that_changed_or_went_before_saving_is_not_named(file):
    result = mg.analyze(mg.read_data(file), **ROLES)
    pd.read_csv(file)[1:].to_csv(file, index=False)
    assert study_file_of(result.computed).data is None
    file.unlink()
    assert study_file_of(result.computed).data is None


def test_a_subgroups_study_file_asks_for_its_data(file, tmp_path, capsys):
    subgroup = mg.read_data(file).query("z > -1")
    result = mg.analyze(subgroup, **ROLES)
    study = result.save(tmp_path / "out") / "study.toml"
    assert main(["run", str(study), "--out", str(study.parent)]) == 2
    assert "to_parquet" in (said := capsys.readouterr().err) and "--data" in said
    subgroup.to_parquet(tmp_path / "analysed.parquet")
    assert rerun(capsys, study, "--data", tmp_path / "analysed.parquet") == (json.loads(result.to_json()), "")


def test_the_control_the_event_and_the_types_are_stored(file, capsys):
    result = mg.analyze(mg.read_data(file), **ROLES)
    study = written(result, file.parent)
    stored = tomllib.loads(study.read_text("utf-8"))
    assert (stored["analysis"]["control"], stored["analysis"]["event"]) == ("placebo", "yes")
    assert stored["types"] == {"binary": ["a", "y"], "continuous": ["z", "m"], "ordinal": ["v_score"]}
    assert rerun(capsys, study) == (json.loads(result.to_json()), "")

    # Another outcome has no use for this one's event.
    assert rerun(capsys, study, "--outcome", "z", "--baseline", "v_score")[0]["outcomes"] == ["z"]


@pytest.mark.parametrize("case", ["dose", "three arms", "true and false", "dropped rows", "narrowed outcome"])
def test_what_is_stored_gives_the_same_numbers(case, tmp_path, capsys):
    data, options = linear_trial(200, through=1), {}
    if case == "dose":
        data["a"] = data["a"] + np.random.default_rng(0).standard_normal(200)
    elif case == "three arms":
        data["a"] = data["a"] * (1 + data.index % 2)
    elif case == "true and false":
        data = data.assign(a=data["a"] == 1, y=data["y"] > 0.5)
    else:
        data["y"] = np.where(data.index < 10, 2 if case == "narrowed outcome" else 1, data["y"] > 0.5)
        data, options = data.assign(m=data["m"].where(data.index >= 10)), {"missing": "drop"}
    data.to_parquet(tmp_path / "a.parquet")
    result = mg.analyze(mg.read_data(tmp_path / "a.parquet"), **ROLES | {"candidates": ["m"]}, **options)
    study = written(result, tmp_path)
    stored = read_study(study).arguments
    assert "control" in stored and ("event" in stored) == (case in ("true and false", "dropped rows"))
    assert rerun(capsys, study) == (json.loads(result.to_json()), "")


def test_a_recorded_type_holds_where_it_can(file, tmp_path, capsys):
    study = written(mg.analyze(mg.read_data(file), **ROLES), tmp_path)
    data = pd.read_csv(file)
    data.assign(v_score=data.index % 13).to_csv(tmp_path / "wider.csv", index=False)
    found, said = rerun(capsys, study, "--data", tmp_path / "wider.csv")
    assert "v_score stays ordinal" in said
    assert {each["name"]: each["type"] for each in found["study"]["variables"]}["v_score"] == "ordinal"

    data.assign(v_score=[f"word {row}" for row in data.index]).to_csv(tmp_path / "words.csv", index=False)
    assert "v_score" in rerun(capsys, study, "--data", tmp_path / "words.csv")[0]["study"]["set_aside"]


def test_a_rerun_says_when_the_version_differs(file, capsys):
    study = written(mg.analyze(mg.read_data(file), **ROLES), file.parent)
    study.write_text(study.read_text().replace(f'medgraph = "{mg.__version__}"', 'medgraph = "0.0.1"'))
    assert f"medgraph 0.0.1 wrote study.toml, and this is medgraph {mg.__version__}" in rerun(capsys, study)[1]


def test_the_encoding_goes_from_the_frame_to_the_study_file_and_back(file, monkeypatch, capsys):
    asked, read_data = [], mg.read_data

    def reader(path, encoding):
        asked.append(encoding)
        data = read_data(path)
        data.attrs["encoding"] = encoding
        return data

    monkeypatch.setattr(mg, "read_data", reader)
    study = file.parent / "s.toml"
    roles = 'treatment = "a"\noutcome = "y"\ncandidates = ["m"]\nreplicates = 0\ndelta = []\ndraws = 1000'
    study.write_text(f'format = 2\n[data]\npath = "trial.csv"\nencoding = "cp1252"\n[analysis]\n{roles}')
    rerun(capsys, study, "--out", file.parent / "out")
    assert asked == ["cp1252"] and read_study(file.parent / "out" / "study.toml").encoding == "cp1252"


@pytest.mark.parametrize(("section", "words"), [('z = "continuous"', "lists the columns"), ('real = ["z"]', "'real'")])
def test_a_wrong_section_of_types_is_refused(tmp_path, section, words):
    (tmp_path / "s.toml").write_text(f"format = 2\n[types]\n{section}")
    with pytest.raises(mg.MedgraphError, match=words):
        read_study(tmp_path / "s.toml")
