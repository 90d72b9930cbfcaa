import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import HIV, linear_trial
from trials import screening_trial

import medgraph as mg
from medgraph.cli.main import main
from medgraph.cli.values import to_arguments
from medgraph.study.roles import ColumnNames

HIV_FLAGS = ["--treatment", "IC", "--baseline", "TIME", "--count", "count"]


def printed_json(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_commands_give_the_functions_numbers(capsys, hiv):
    fit = printed_json(
        capsys,
        "fit",
        HIV,
        "--count",
        "count",
        "--generators",
        "[SSC-W,SSC-F][TIME]",
        "--compare",
        "SSC-W,SSC-F",
        "SSC-W,TIME",
    )
    assert (fit["g2"], fit["comparison"]["df"]) == (pytest.approx(51.86, abs=0.01), 6)
    assert (
        printed_json(capsys, "search", HIV, "--count", "count", "--space", "hierarchical", "--criterion", "2")["model"][
            "df"
        ]
        == 65
    )
    assert printed_json(capsys, "discover", HIV, *HIV_FLAGS)["decompositions"] == [[["IC"], ["SSC-W"], ["SSC-F"]]]
    assert (
        printed_json(capsys, "stability", HIV, *HIV_FLAGS, "--fractions", "0.5,1", "--replicates", "9")["frequencies"][
            1
        ]["frequency"]
        == 1
    )
    assert printed_json(capsys, "inspect", HIV)["columns"][1]["values"] == "0 < 1 < 2"
    flags = [
        *HIV_FLAGS,
        "--mediator",
        "SSC-W",
        "--outcome",
        "SSC-F",
        "--draws",
        "1000",
        "--mediator-value",
        "2",
        "--priors",
        '{"outcome": {"scale": 2}}',
    ]
    expected = mg.mediate(
        hiv,
        treatment="IC",
        baseline="TIME",
        count="count",
        mediator="SSC-W",
        outcome="SSC-F",
        draws=1000,
        mediator_value=2,
        priors={"outcome": {"scale": 2}},
    )
    for command in (["mediate"], ["sensitivity", "--delta", "0"]):
        assert [
            row["upper"] for row in printed_json(capsys, command[0], HIV, *flags, *command[1:])["effects"]
        ] == expected.tidy()["upper"].tolist()


def test_the_missingness_command(capsys, tmp_path):
    data = linear_trial(100)
    data.assign(y=data["y"].mask(data.index < 20, -99)).to_csv(tmp_path / "a.csv", index=False)
    flags = [
        "--treatment",
        "a",
        "--mediator",
        "m",
        "--outcome",
        "y",
        "--missing-codes",
        "-99",
        "--shift",
        "-1",
        "--draws",
        "1000",
    ]
    assert {row["shift"] for row in printed_json(capsys, "missingness", tmp_path / "a.csv", *flags)["effects"]} == {
        -1,
        0,
    }


def test_words_become_arguments():
    given = {
        "baseline": ["age,sex", "weight, kg"],
        "order": ["age,sex", "weight, kg"],
        "types": ["age=count,sex=nominal", "=x=binary"],
        "levels": ["sex=f, m"],
        "missing_codes": ["-99,999", "age="],
        "structural_zeros": ["age=1,sex=m"],
        "offset": ["age"],
    }
    assert to_arguments(given, ColumnNames(["age", "sex", "weight, kg", "=x"])) == {
        "baseline": ["age", "sex", "weight, kg"],
        "order": [["age", "sex"], ["weight, kg"]],
        "types": {"age": "count", "sex": "nominal", "=x": "binary"},
        "levels": {"sex": ["f", "m"]},
        "missing_codes": {"*": ["-99", "999"], "age": []},
        "structural_zeros": [{"age": "1", "sex": "m"}],
        "offset": "age",
    }


@pytest.mark.parametrize(
    ("edit", "flags", "words"),
    [
        (None, [], "There is no file"),
        (lambda data: data, ["--baseline", "TIEM"], "Did you mean 'TIME'"),
        (lambda data: data.assign(IC=1), [], "same in every row"),
        (lambda data: data.assign(count=data["count"] - 1), [], "has -1"),
        (lambda data: data.assign(count=data["count"] / 2), [], "has 26.5"),
        (lambda data: data, ["--draws", "many"], "--draws"),
        (lambda data: data, ["--delta", "big"], "delta"),
        (lambda data: data, ["--levels", "TIME"], "NAME=VALUE"),
        (lambda data: data, ["--split", "0.001"], "split=0.001"),
    ],
)
def test_a_mistake_gives_one_message_exit_2_and_no_folder(hiv, tmp_path, capsys, edit, flags, words):
    if edit:
        edit(hiv).to_csv(tmp_path / "a.csv", index=False)
    assert main(["run", str(tmp_path / "a.csv"), *HIV_FLAGS, *flags, "--out", str(tmp_path / "out")]) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1 and words in printed.err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"] * bool(edit)


def test_a_study_file_can_be_edited_and_run_into_its_own_folder(hiv, tmp_path, capsys):
    out, quick = tmp_path / "out", ["--replicates", "0", "--delta", "--draws", "1000"]
    assert main(["run", str(HIV), *HIV_FLAGS, *quick, "--out", str(out)]) == 0
    study = out / "study.toml"
    study.write_text(study.read_text().replace("seed = 1", "seed = 5"))
    hiv[1:].to_csv(tmp_path / "other.csv", index=False)
    assert main(["run", str(study), "--out", str(out), "--data", str(tmp_path / "other.csv")]) == 0
    assert "differ from those" in capsys.readouterr().err
    assert json.loads((out / "results.json").read_bytes())["seed"] == 5
    study.write_text(study.read_text().replace("format = 2", "format = 3"))
    assert main(["run", str(study)]) == 2 and "upgrade" in capsys.readouterr().err


def test_help_loads_no_numerical_library():
    code = "import sys; from medgraph.cli import main; main.build_parser().format_help(); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_ctrl_c_stops_the_workers_and_writes_nothing(tmp_path):
    screening_trial(300, np.random.default_rng(0)).to_csv(tmp_path / "a.csv", index=False)
    flags = [
        "--treatment",
        "a",
        "--outcome",
        "y",
        "--candidates",
        "all",
        "--replicates",
        "300000",
        "--draws",
        "1000",
        "--n-jobs",
        "2",
        "--out",
        "out",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "medgraph", "run", "a.csv", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        shown = b""
        while not re.search(rb" \d{3,}/", shown):  # the workers have returned their first subsamples
            shown += process.stderr.read1() or pytest.fail(shown.decode())
        os.killpg(process.pid, signal.SIGINT)
        messages = process.communicate(timeout=30)[1].decode()  # ends only when every worker has let go of the pipe
    assert process.returncode == 130 and "stopped" in messages and "Traceback" not in messages
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
