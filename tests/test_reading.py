import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest
import rdata
from helpers import HIV, HIV_ROLES, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import medgraph as mg
from medgraph.cli import demo
from medgraph.reading.delimited import SEPARATORS, _likeliest_separator, _only_separator
from medgraph.study.building import build_study

MUSICIAN_ROLES = {
    "treatment": "arm",
    "outcome": "improved",
    "baseline": ["age", "sex", "ghq_high"],
    "candidates": "all",
}
TRIALS = {
    "hiv": (pd.read_csv(HIV).rename(columns=lambda name: name.replace("-", "_")), HIV_ROLES),
    "demo": (mg.simulated_trial(), demo.ROLES),
    "musician": (pd.read_csv(ROOT / "data" / "simulated_musician.csv"), MUSICIAN_ROLES),
}
SEVERITY = {0: "None", 1: "Mild", 2: "Moderate", 3: "Severe"}


def titled_workbook(frame, path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame([["Read me"], ["Trial export"]]).to_excel(writer, sheet_name="Notes", header=False, index=False)
        pd.DataFrame([["Trial results"], ["Exported on 1 May"]]).to_excel(
            writer, sheet_name="Data", header=False, index=False
        )
        frame.to_excel(writer, sheet_name="Data", startrow=3, startcol=1, index=False, na_rep="NA")
        pd.DataFrame([["Source: the trial office"]]).to_excel(
            writer, sheet_name="Data", startrow=len(frame) + 6, startcol=1, header=False, index=False
        )


def as_objects(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))


def edited(edit, encoding="utf-8", **options):
    return lambda frame, path: path.write_bytes(
        edit(frame.to_csv(index=False, lineterminator="\n", **options)).encode(encoding)
    )


def untidy_levels(frame, path):
    frame = frame.copy()
    for name in frame.select_dtypes("str"):
        frame.loc[::7, name] = " " + frame.loc[::7, name].str.upper() + "  "
    frame.to_csv(path, index=False)


WRITERS = {
    "tabs.tsv": edited(str, sep="\t"),
    "semicolons and decimal commas.csv": edited(str, sep=";", decimal=","),
    "quoted decimal commas.csv": edited(str, decimal=","),
    "title.csv": edited(lambda text: "Trial, final export\n\n" + text),
    "title with semicolons.csv": edited(
        lambda text: "Résumé de l'étude, à diffuser;;;\n;;;\n" + text, "cp1252", sep=";", decimal=","
    ),
    "separator line.csv": edited(lambda text: "sep=;\n" + text, sep=";"),
    "empty rows.csv": edited(lambda text: text.replace("\n", "\n\n,,,\n", 3) + ",,,\n  \n"),
    "footnote.csv": edited(lambda text: text + "\nSource: the trial office\n"),
    "header again.csv": edited(lambda text: text + text.split("\n")[0]),
    "spaces.csv": edited(lambda text: text.replace(",", " , ")),
    "trailing separator.csv": edited(lambda text: text.replace("\n", ",\n")),
    "windows.csv": edited(lambda text: text.replace("\n", "\r\n"), "utf-8-sig", na_rep="#N/A"),
    "old mac.csv": edited(lambda text: text.replace("\n", "\r"), na_rep="."),
    "unicode text.txt": edited(str, "utf-16", sep="\t", na_rep="n/a"),
    "capitals.CSV": lambda frame, path: frame.rename(columns=str.swapcase).iloc[:, ::-1].to_csv(path, index=False),
    "row labels.csv": lambda frame, path: frame.to_csv(path),
    "r table.csv": lambda frame, path: frame.to_csv(path, index_label=False, na_rep="NA"),
    "untidy levels.csv": untidy_levels,
    "plain.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "numbers as text.xlsx": lambda frame, path: frame.astype(str).to_excel(path, index=False),
    "titled.xlsx": titled_workbook,
    "spss.sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "stata.dta": lambda frame, path: pyreadstat.write_dta(frame, str(path)),
    "sas.xpt": lambda frame, path: pyreadstat.write_xport(frame, str(path)),
    "arrow.parquet": lambda frame, path: frame.to_parquet(path),
    "r.rds": lambda frame, path: rdata.write_rds(path, as_objects(frame)),
    "r.RData": lambda frame, path: rdata.write_rda(path, {"trial": as_objects(frame), "seed": 1}),
}


def essence(data, roles):
    """All that a result can depend on."""
    study = build_study(data, {role: value for role, value in roles.items() if role != "randomized"})
    variables = [(name.casefold(), variable.type, variable.levels) for name, variable in study.variables.items()]
    return (
        variables,
        [np.nan_to_num(study.values(name), nan=-7).round(10).tolist() for name in study.columns],
        study.weights.tolist(),
    )


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.parametrize("name", WRITERS)
def test_every_way_of_saving_gives_the_same_study(trial, name, tmp_path):
    frame, roles = TRIALS[trial]
    WRITERS[name](frame, tmp_path / name)
    assert essence(mg.read_data(tmp_path / name), roles) == essence(frame, roles)


def test_polars_frames_are_taken_with_their_enums():
    frame, roles = TRIALS["demo"]
    assert essence(polars.from_pandas(frame), roles) == essence(frame, roles)
    graded = polars.DataFrame({"grade": ["low", "high", "mid"]}, {"grade": polars.Enum(["low", "mid", "high"])})
    assert mg.inspect_data(graded)["values"].item() == "low < mid < high"


def test_spss_labels_order_and_missing_codes(tmp_path):
    frame = pd.DataFrame({"pain": [3, 0, 1, 2, 9], "site": [1, 2, 3, 1, 2], "score": [0, 4, 10, 7, -99]})
    labels = {
        "pain": SEVERITY | {9: "Refused"},
        "site": {1: "York", 2: "Bath", 3: "Hull"},
        "score": {0: "none", 10: "worst"},
    }
    pyreadstat.write_sav(
        frame,
        str(tmp_path / "a.sav"),
        variable_value_labels=labels,
        missing_ranges={"pain": [9], "score": [-99]},
        variable_measure={"pain": "ordinal", "site": "nominal", "score": "scale"},
    )
    table = mg.inspect_data(mg.read_data(tmp_path / "a.sav"))
    assert table["values"].tolist() == ["None < Mild < Moderate < Severe", "York, Bath, Hull", "0 < 4 < 7 < 10"]
    assert table["missing"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("name", ["a.dta", "a.parquet"])
def test_level_order_is_kept(name, tmp_path):
    frame = pd.DataFrame(
        {"pain": pd.Categorical.from_codes([3, 0, 1, 2, -1], pd.Index(SEVERITY.values(), dtype=object), ordered=True)}
    )
    path = tmp_path / name
    frame.to_stata(path, write_index=False) if name == "a.dta" else frame.to_parquet(path)
    assert mg.inspect_data(mg.read_data(path))[["values", "missing"]].iloc[0].tolist() == [
        "None < Mild < Moderate < Severe",
        1,
    ]


def test_a_tibble_saved_by_r():
    table = mg.inspect_data(mg.read_data(ROOT / "tests" / "files" / "from_r.rds"))
    assert table["values"].tolist() == ["None < Mild < Moderate < Severe", "1 < 3 < 4 < 5", "", "never, daily"]
    assert table["missing"].tolist() == [1, 1, 0, 1] and "dates" in table["remark"][2]


def read_text(text, tmp_path, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return mg.read_data(tmp_path / "a.csv")


def test_none_plus_and_minus_and_genotypes_are_real_levels(tmp_path):
    data = read_text("pain,test,gene,score\nNone,+,AA,1\nMild,-,Aa,-\nNA,-,aa,3\n", tmp_path)
    assert data.isna().sum().tolist() == [1, 0, 0, 1]
    assert (data["pain"][0], data["gene"].nunique()) == ("None", 3)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["amélioré", "dégradé"]),
        ("cp1251", ["улучшение", "ухудшение"]),
        ("shift_jis", ["改善した", "悪化した"]),
    ],
)
def test_legacy_encodings(encoding, words, tmp_path):
    assert set(
        read_text("n,state\n" + "".join(f"{n},{words[n % 2]}\n" for n in range(30)), tmp_path, encoding)["state"]
    ) == set(words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;1.234\n2,25;2.000\n", [1234, 2000]),
        ("a;b\n1.5;1.234\n2.25;2.000\n", [1.234, 2]),
        ("a;b\n1,5;1,234\n2,25;2,000\n", [1.234, 2]),
        ('a,b\n1.5,"1,234"\n2.25,"2,000"\n', [1234, 2000]),
        ('a,b\n1,"1,234.5"\n2,7\n', [1234.5, 7]),
        ("a;b\n1;1.234,5\n2;7\n", [1234.5, 7]),
    ],
)
def test_the_other_columns_settle_a_doubtful_mark(text, expected, tmp_path):
    assert read_text(text, tmp_path)["b"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\tb\n1\t1,234\n2\t2,000\n", "decimals or thousands"),
        ("a,b\n1,2\n2,3\n3,4\n4,about 5\n", "'about 5'"),
        ("a,b\n1,20\n2,31\n3,44\n4,-99\n", "-99, far outside"),
        ("a,b\n1,20\n2,31\n3,44\n4,999\n", "missing_codes"),
    ],
)
def test_a_doubtful_column_is_refused_with_its_cause(text, words, tmp_path):
    first, second = mg.inspect_data(read_text(text, tmp_path))["remark"]
    assert first == "" and second.startswith("refused") and "'b'" in second and words in second


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a;b\n1;1.234\n2;2.000\n", "decimals or thousands"),
        ("1,2\n3,4\n5,6\n", "Add a header"),
        ("a,b,c,d\n" + "1,2,3,4\n" * 20 + "1,2,5,3,4\n", "more cells"),
        ("a,b,c,d\n" + "1,2,3,4\n" * 300 + "1,2,5,3,4,6,7\n", "more cells|Expected"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(text, words, tmp_path):
    with pytest.raises(mg.MedgraphError, match=words):
        read_text(text, tmp_path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.sav", "a.dta", "a.sas7bdat", "a.parquet", "a.rds", "a.docx"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_text("not really")
    with pytest.raises(mg.MedgraphError, match=name):
        mg.read_data(tmp_path / name)


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for size in (2, 3):
            pd.DataFrame({"a": range(size), "b": 1}).to_excel(writer, sheet_name=f"visit {size}", index=False)
    with pytest.raises(mg.MedgraphError, match="'visit 2', 'visit 3'"):
        mg.read_data(tmp_path / "a.xlsx")
    assert len(mg.read_data(tmp_path / "a.xlsx", sheet="visit 3")) == 3


@given(
    st.integers(0, 10**6),
    st.sampled_from([",", ";", "\t", "|"]),
    st.integers(2, 6),
    st.sampled_from(["", "A title\n", "Title\nBy, us\n\n"]),
)
def test_no_row_is_lost_whatever_is_missing(tmp_path_factory, seed, separator, n_columns, title):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            f"c{place}": rng.choice(["yes", "no, never"], 30) if rng.random() < 0.4 else rng.normal(size=30).round(2)
            for place in range(n_columns)
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.2).dropna(how="all", ignore_index=True)
    title = title.replace(",", "" if n_columns < 4 else ",")
    data = read_text(title + frame.to_csv(index=False, sep=separator), tmp_path_factory.mktemp("any"))
    pd.testing.assert_frame_equal(data, frame, check_dtype=False)


@settings(max_examples=40)
@given(st.sampled_from(SEPARATORS), st.integers(2, 4), st.data())
def test_a_lone_separator_is_the_one_that_clevercsv_finds(separator, width, data):
    cells = st.sampled_from(["1", "2.5", "-3", "", "no", "two words", "2020-01-02", "12:30"])
    rows = data.draw(st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=6))
    sample = "".join(separator.join(row) + "\n" for row in ["abcd"[:width], *rows])
    assert _only_separator(sample) == _likeliest_separator(sample) == separator
    assert _only_separator(sample + "x\n") is _only_separator(sample + ",;") is None
