"""No saved file holds a participant's text."""

import json
import tomllib
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, linear_trial

import medgraph as mg
from medgraph import pipeline
from medgraph.cli.main import main
from medgraph.core.notes import Note
from medgraph.report.folder import RESULT_FILES, is_among
from medgraph.report.notes import WORDS
from medgraph.study.building import build_study
from medgraph.study.withholding import withhold

MARK = "zqx"  # short, and at the start of each cell, so that no figure's label can cut or wrap it
ROLES = {"treatment": "a", "outcome": "y", "candidates": ["m"], "baseline": ["site"]}


def leaks(folder):
    """A PNG or PDF file shows the same figure as its SVG file."""
    binary = (".png", ".pdf", ".docx")
    texts = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.suffix not in binary}
    with zipfile.ZipFile(folder / "report.docx") as parts:
        texts |= {name: parts.read(name).decode() for name in parts.namelist() if name.endswith(".xml")}
    assert {"report.html", "results.json", "study.toml", "variables.csv", "graph.svg"} <= set(texts)
    assert {file.name for file in folder.iterdir() if not is_among(file.name, RESULT_FILES)} == {".medgraph.json"}
    return [name for name, text in texts.items() if MARK in text.casefold()]


def with_rare(column, rng, n_levels=1):
    cells, rows = np.array(column, object), rng.permutation(len(column))
    for level in range(n_levels):
        cells[rows[4 * level : 4 * level + rng.integers(3, 5)]] = f"{MARK} {'abcdefgh'[level]}"
    return cells


@pytest.mark.parametrize("seed", range(6))
def test_marked_text_reaches_no_saved_file(seed, tmp_path, capsys):
    rng, n = np.random.default_rng(seed), 240
    trial = linear_trial(n, seed, through=1).eval("m = m + a")
    words = ["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(n)]
    data = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n),
            "a": np.where(trial["a"], "drug", "placebo"),
            "site": with_rare(rng.choice(["north", "south", "west"], n), rng, 2),
            "twin": with_rare(["single"] * n, rng),
            "m": with_rare(np.where(trial["m"] > 0.8, "good", "poor"), rng),
            "y": with_rare(np.where(trial["y"] > 1, "home", "ward"), rng) if seed % 2 else trial["y"].round(3),
            "unused": rng.choice([f"{MARK} Ann", f"{MARK} ANN", f"{MARK} Bo"], n),  # with a respelling
            "v_name": [f"{MARK} {word}" for word in words],
            "v_comment": with_rare(rng.choice(["fine", "tired"], n), rng, 6),
            "v_scarce": [f"{MARK} {word[0]}" if row < 40 else None for row, word in enumerate(words)],
            "v_same": f"{MARK} same",
            "v_typed": rng.choice([f"{MARK} low", f"{MARK} high"], n),
        }
    )
    flags = (
        f"--treatment a --outcome y --baseline site twin --candidates m v_* --types v_typed=continuous --seed {seed}"
    )
    if seed == 2:
        data["y"] = data["y"].mask(rng.random(n) < 0.1)
    if seed == 3:
        data["site"] = data["site"].mask(rng.random(n) < 0.1)
        flags += " --missing drop --form linear"
    if seed == 4:
        data["y"] = np.where(trial["y"] > 1, "yes", "no")
        flags = flags.replace("--outcome y", "").replace("site twin", "twin").replace("m v_*", "m y v_*")
    gap = "," * (data.shape[1] - 1)
    file, out = tmp_path / "trial.csv", tmp_path / "out"
    file.write_text(f"{MARK} title{gap}\n{data.to_csv(index=False)}{gap}\n{MARK} footer{gap}\n")

    quick = "--replicates 5 --delta 0 --draws 1000 --quiet --n-jobs 1"
    assert main(["run", str(file), *flags.split(), *quick.split(), "--out", str(out)]) == 0
    shown = capsys.readouterr().out
    assert all(f"{MARK} {text}" in shown for text in ("title", "footer", "a' (rare level", "low"))
    assert leaks(out) == []
    assert "rare level 1" in (out / "variables.csv").read_text("utf-8")
    assert "on how the data were read" in (out / "report.html").read_text("utf-8")

    assert main(["run", str(out / "study.toml"), "--json", "--quiet", "--n-jobs", "1"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == json.loads((out / "results.json").read_bytes())
    assert f"{MARK} title" in printed.err and f"'{MARK} a'" in printed.err


def sited(n_rare=4):
    data = linear_trial(200)
    return data.assign(site=[f"{MARK} isle"] * n_rare + ["north", "south"] * 90 + ["south"] * (20 - n_rare))


def hidden(data, **given):
    given = ROLES | given
    return [
        level for column in withhold(build_study(data, given), given)[1].levels.values() for level in column.values()
    ]


def test_five_people_are_enough_and_a_persons_visits_count_once():
    assert hidden(sited(4)) == [f"{MARK} isle"] and hidden(sited(5)) == []
    assert hidden(sited(8).assign(person=np.arange(200) // 2), id="person") == [f"{MARK} isle"]
    assert hidden(sited(10).assign(person=np.arange(200) // 2), id="person") == []
    assert hidden(sited(1).assign(n=5), count="n") == []


@pytest.mark.parametrize(
    "declared",
    [
        {"levels": {"site": ["north", "south", f"{MARK} isle"]}},
        {"treatment": "site", "baseline": [], "control": f"{MARK} Isle"},
        {"treatment": "site", "baseline": [], "treated": f"{MARK} isle"},
        {"candidates": ["site"], "baseline": [], "mediator_value": {"site": f"{MARK} isle"}},
        {"structural_zeros": [{"site": f"{MARK} isle", "a": 1}]},
        {"priors": {"outcome": {"scale": {f"site[{MARK} isle]": 1}}}},
    ],
    ids=" ".join,
)
def test_a_declared_level_keeps_its_name(declared):
    assert hidden(sited(), **declared) == []


def test_a_rare_arm_or_event_is_named_nowhere(tmp_path):
    data = linear_trial(200)
    data["a"] = [f"{MARK} control"] * 4 + ["drug", "pill"] * 98
    data["y"] = np.where(data.index % 50 == 7, f"{MARK} stroke", "none")
    data["late"] = data["z"].where(data.index >= 4)
    data.loc[10:20, "m"] = np.nan
    result = mg.analyze(data, treatment="a", outcome="y", candidates=["m", "late"], form="linear", **QUICK)
    folder = result.save(tmp_path / "out")
    assert leaks(folder) == [] and "absent in the arm a = rare level" in (folder / "screening.csv").read_text("utf-8")
    assert not {"control", "event"} & set(tomllib.loads((folder / "study.toml").read_text("utf-8"))["analysis"])


def test_a_stand_in_changes_no_number_and_takes_no_real_levels_name():
    data = sited().replace({"site": {"north": "rare level 1"}})
    named = {"levels": {"site": ["rare level 1", "south", f"{MARK} isle"]}, "types": {"site": "nominal"}}
    plain, declared = (mg.analyze(data, **ROLES, **QUICK, **more) for more in ({}, named))
    pd.testing.assert_frame_equal(plain.tidy(), declared.tidy())
    assert plain.to_dict()["withheld"]["levels"] == {"site": ["rare level 2"]}
    assert MARK not in plain.to_json() and MARK in declared.to_json()


def test_a_note_of_a_new_kind_is_shown_but_not_saved(tmp_path, monkeypatch):
    def build(data, given):
        note = Note("new_kind", cell=MARK)
        return replace(build_study(data, given), notes=(note,), set_aside={"other": note})

    monkeypatch.setitem(WORDS, "new_kind", lambda cell: f"holds {cell}")
    monkeypatch.setattr(pipeline, "screened_study", build)
    result = mg.analyze(linear_trial(200), **ROLES | {"baseline": []}, **QUICK)
    assert result.summary().count(f"holds {MARK}") == 2
    assert leaks(result.save(tmp_path / "out")) == []


def test_a_refusal_and_a_single_stage_name_the_rare_level():
    with pytest.raises(mg.MedgraphError, match=f"{MARK} isle"):
        mg.analyze(sited(), **ROLES, **QUICK, priors={"outcome": {"scale": {"no such term": 1}}})
    assert f"site: '{MARK} isle'" in mg.discover(sited(), **ROLES).summary()
