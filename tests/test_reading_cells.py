"""Numbers, labels, encodings, and columns of odd kinds."""

import datetime
import decimal
import shutil
import subprocess

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest
from helpers import SHARED, linear_trial, needs_shared

import medgraph as mg
from medgraph.reading.cells import clean_column, is_text
from medgraph.reading.frames import refuse_repeated_name, with_clean_names
from medgraph.study.building import build_study

FILES = SHARED / "checks" / "files"


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("45%|7.5 %|0|NA", [45, 7.5, 0, np.nan]),
        ("$1,200|-$5|($30.50)", [1200, -5, -30.5]),
        ("$1,200|$3,400", [1200, 3400]),
        ("1 200,50 €|7,25 €", [1200.5, 7.25]),
        ("72kg|80.5 KG|#REF!", [72, 80.5, np.nan]),
        ("1 year|2 years", [1, 2]),
        ("27.1 kg/m²|30 kg/m2", [27.1, 30]),
        ("5 µg|10 μg", [5, 10]),
        ("120 mm Hg|135 mm Hg", [120, 135]),
        ("36.6°C|38°C", [36.6, 38]),
        ("1,5|2|2,5|3", [1.5, 2, 2.5, 3]),
        ("1,2|0,9|1,1", [1.2, 0.9, 1.1]),
    ],
)
def test_dressed_numbers(cells, numbers):
    np.testing.assert_array_equal(clean_column(pd.Series(cells.split("|")), []), numbers)


@pytest.mark.parametrize(
    "cells",
    [
        "72 kg|160 lb", "5 m|5 ms", "45%|0.45", "$5|€5", "s12|s13", "V3|V4", "1a|2a", "20s|30s", "4th|5th",
        "18-25|26-35", "1-2 days|3-4 days", "0|1|2 or more", "65+|70+", "<0.8|1.2", "<5 mg|7 mg", "1|2|1,2|2,3",
        "1|2|3|3,1", "1,2|1,3", "1,2,3|2", "1 2|2 3", "3 Jan|4 Jan", "01.02.2020|02.02.2020", "1/2|3/4", "8:30|9:00",
        "2020-01|2020-02", "1/2/2020|2/2/2020",
    ],
)  # fmt: skip
def test_what_is_no_number_stays_text(cells):
    assert clean_column(pd.Series(cells.split("|")), []).tolist() == cells.split("|")


def test_a_file_has_one_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("x;y;ticked;n\n1.5;0.25;21,34;1.234\n2.5;7;30;2.000\n")
    data = mg.read_data(tmp_path / "a.csv")
    assert data["n"].tolist() == [1.234, 2] and is_text(clean_column(data["ticked"], []))
    (tmp_path / "a.csv").write_text("x;ticked\n0,5;1,2\n2,5;2\n3;1\n")
    assert mg.read_data(tmp_path / "a.csv").to_dict("list") == {"x": [0.5, 2.5, 3], "ticked": ["1,2", "2", "1"]}


def test_mixed_units_are_pointed_out(tmp_path):
    pd.DataFrame({"n": 1, "w": [f"{60 + k} {'kg' if k else 'lb'}" for k in range(9)]}).to_csv(tmp_path / "a.csv")
    assert "different units: 'lb', 'kg'" in mg.read_data(tmp_path / "a.csv").attrs["notes"][0]


@pytest.mark.parametrize("words", [["Sì", "No"], ["Umeå", "Malmö"], ["5 µg", "10 µg"], ["où", "là"], ["Straße", "Weg"]])
def test_a_few_western_letters(words, tmp_path):
    pd.DataFrame({"n": range(40), "x": words * 20}).to_csv(tmp_path / "a.csv", index=False, encoding="cp1252")
    data = mg.read_data(tmp_path / "a.csv")
    assert data["x"][:2].tolist() == words and "encoding" not in data.attrs


def test_a_named_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("n,x\n1,Łódź\n2,Plzeň\n".encode("cp1250"))
    data = mg.read_data(tmp_path / "a.csv", encoding="cp1250")
    assert data["x"].tolist() == ["Łódź", "Plzeň"] and data.attrs["encoding"] == "cp1250"
    for wrong in ("utf-8", "no such"):
        with pytest.raises(mg.MedgraphError, match="encoding"):
            mg.read_data(tmp_path / "a.csv", encoding=wrong)


def spss(tmp_path, codes, labels=None, measure="unknown"):
    options = {"variable_value_labels": labels and {"x": labels}, "variable_measure": {"x": measure}}
    pyreadstat.write_sav(pd.DataFrame({"x": codes}), str(tmp_path / "a.sav"), **options)
    return mg.read_data(tmp_path / "a.sav")


@pytest.mark.parametrize(
    ("labels", "missing"),
    [
        ({1: "Low", 2: "Mid", 3: "High", 8: "Don't know", 9: "9. Refused"}, [8, 9]),
        ({1: "Agree", 2: "Don't know", 3: "Disagree", 9: "No answer"}, [9]),
        ({1: "Yes", 2: "No", 3: "DK/NA"}, [3]),
        ({0: "Not applicable", 1: "Yes", 2: "No"}, [0]),
        ({-1: "Missing: left the panel", 0: "No", 1: "Yes"}, [-1]),
        ({1: "Sound", 2: "Filled", 3: "Missing teeth"}, []),
        ({1: "Improved", 2: "Stable", 3: "Declined"}, []),
        ({-1: "Declined", 0: "Stable", 1: "Improved"}, []),
        ({1: "Accepted", 2: "Refused"}, []),
        ({-1: "Against", 0: "Don't know", 1: "For"}, []),
    ],
)
def test_labels_that_say_missing(labels, missing, tmp_path):
    data = spss(tmp_path, list(labels), labels)
    assert [code for code, cell in zip(labels, data["x"], strict=True) if pd.isna(cell)] == missing
    assert data.attrs["codes"]["x"] == {label: code for code, label in labels.items() if code not in missing}
    assert any("missing values" in note for note in data.attrs["notes"]) == bool(missing)


def test_a_labelled_code_among_measurements(tmp_path):
    ages = spss(tmp_path, [-8, 99, *range(20, 40)], {-8: "En osaa sanoa", 99: "99 or older"})["x"]
    assert (ages.isna().sum(), ages.max()) == (1, 99)


def test_a_declared_level_holds(tmp_path):
    for labels, levels in [(None, [1, 2, 3]), ({1: "York"}, ["York", "2", "3"])]:
        data = spss(tmp_path, [3, 1, 2], labels, "nominal")
        assert data["x"].dtype == pd.CategoricalDtype(levels) and data.attrs["measures"] == {"x": "nominal"}
    assert spss(tmp_path, range(12), None, "ordinal")["x"].cat.ordered
    assert spss(tmp_path, [1, 2, 3], None, "scale").attrs["measures"] == {"x": "scale"}
    assert spss(tmp_path, ["l", "", "h"], {"l": "Low", "h": "High"})["x"].cat.codes.tolist() == [0, -1, 1]


@pytest.mark.parametrize("kind", ["sav", "por", "dta", "xport"])
def test_dates_stay_dates(kind, tmp_path):
    path = tmp_path / f"a.{kind.replace('xport', 'xpt')}"
    frame = pd.DataFrame({"X": [1.5, 2.5], "DAY": [datetime.date(2020, 5, 1), datetime.date(1950, 1, 2)]})
    getattr(pyreadstat, f"write_{kind}")(frame, str(path))
    data = mg.read_data(path)
    assert data["X"].tolist() == [1.5, 2.5] and data["DAY"].dt.date.tolist() == frame["DAY"].tolist()


def test_transport_files(tmp_path):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": ["Umeå", "Lund"]}), str(path), column_labels=["Dose (ug)"])
    content = path.read_bytes()
    path.write_bytes(content.replace(b"(ug)", b"(\xb5g)"))
    assert mg.read_data(path)["x"].tolist() == ["Umeå", "Lund"]
    path.write_bytes(content + content[240:])
    with pytest.raises(mg.MedgraphError, match="several tables"):
        mg.read_data(path)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_odd_columns_and_objects_from_r(tmp_path):
    script = """
        d <- data.frame(a = c(1L, NA, 3L), a = c(TRUE, NA, FALSE), f = addNA(factor(c("u", NA, "v"))),
                        check.names = FALSE)
        d <- cbind(d, z = scale(1:3), big = 1:3 * 2^-1074)
        class(d[[5]]) <- "integer64"
        d[[6]] <- I(list(1, sum, "a")); d[[7]] <- matrix(1:6, 3)
        names(d) <- c("a", "a", "f", "z", "big", "list", "matrix")
        helper <- function(x) x
        save(d, helper, file = "a.RData")
    """
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True)
    data = mg.read_data(tmp_path / "a.RData")
    assert list(data) == ["a (column 1)", "a (column 2)", "f", "z", "big"] and data.isna().sum().sum() == 3
    assert (data["z"].tolist(), data["big"].tolist()) == ([-1, 0, 1], [1, 2, 3])


def test_unused_columns_never_matter():
    frame, roles = linear_trial(), {"treatment": "a", "outcome": "y", "candidates": ["m"]}
    cells = [[1, 2], {"k": 1}, b"\xff", np.arange(2), datetime.date.max, decimal.Decimal(1), 1j]
    odd = pd.DataFrame([cells] * len(frame), columns=["tags", "tags", "", None, " ", 7, ("x", "y")])
    expected = build_study(frame, roles).fingerprint()
    assert build_study(pd.concat([frame, odd], axis=1), roles).fingerprint() == expected
    assert build_study(frame.set_index("a"), roles).fingerprint() == expected
    assert build_study(polars.from_pandas(frame).with_columns(tags=[1, 2]).lazy(), roles).fingerprint() == expected
    assert len(mg.inspect_data(odd)) == len(cells)


def test_arrow_columns():
    frame = mg.simulated_trial().assign(flag=[True, None, False] * 200)
    arrow = frame.convert_dtypes(dtype_backend="pyarrow")
    pd.testing.assert_frame_equal(mg.inspect_data(arrow), mg.inspect_data(frame))
    assert isinstance(arrow["arm"].dtype, pd.ArrowDtype) and with_clean_names(arrow) is not arrow


def test_a_repeated_name_cannot_be_used(tmp_path):
    (tmp_path / "a.csv").write_text("a,a\n1,2\n")
    data = mg.read_data(tmp_path / "a.csv")
    assert "More than one column" in data.attrs["notes"][0]
    with pytest.raises(mg.MedgraphError, match=r"'a \(column 1\)', 'a \(column 2\)'"):
        mg.discover(data, treatment="a")
    with pytest.raises(mg.MedgraphError, match="More than one column"):
        refuse_repeated_name("a", data.columns)


@needs_shared
@pytest.mark.parametrize(
    ("file", "column", "values", "missing"),
    [
        ("nrs.dta", "x", "0 to 10", 0),
        ("age_labelled_dk.dta", "x", "20 to 55", 4),
        ("age_labelled_missing.sav", "x", "20 to 55", 4),
        ("nominal_nolabel.sav", "x", "1, 2, 3, 4", 0),
        ("nominal10_partlabel.sav", "x", "site1, site2, site3", 0),
        ("str_blank.sav", "x", "Low, Mid, High", 10),
        ("hadley.sas7bdat", "gender", "Female, Male", 1),
        ("i64.rds", "x", "1 to 12", 0),
        ("haven_chr.rds", "x", "Male, Female", 0),
        ("scaled.rds", "x", "-1.525 to 1.525", 0),
        ("addNA.rds", "x", "a, b, c", 1),
        ("surv.rds", "y", "-0.84 to 1.6", 0),
        ("datetime.sav", "date", "", 0),
        ("with_fn.RData", "y", "-0.84 to 1.6", 0),
        ("latinlabel.xpt", "y", "-2.71 to 2.12", 0),
        ("merged.xlsx", "x", "placebo, drug", 0),
        ("hidden.xlsx", "x", "0, 1", 0),
        ("cover.xlsx", "x", "0, 1", 0),
        ("indexed.parquet", "arm", "0, 1", 0),
        ("errs.csv", "x", "1.5 to 3.5", 16),
        ("space.txt", "x", "1 < 2 < 3 < 4", 0),
        ("cp1252_mu.csv", "x", "5 µg, 10 µg", 0),
        ("cp1252_sv.csv", "x", "Malmö, Umeå", 0),
        ("cp1252_it.csv", "x", "No, Sì", 0),
    ],
)
def test_files_from_other_programs(file, column, values, missing):
    found = mg.inspect_data(mg.read_data(FILES / file)[[column]]).iloc[0]
    assert found["values"].startswith(values) and found["missing"] == missing


@needs_shared
@pytest.mark.parametrize(("file", "cure"), [("with_glm.RData", "saveRDS"), ("twomembers.xpt", "file of its own")])
def test_files_that_are_refused_with_a_cure(file, cure):
    with pytest.raises(mg.MedgraphError, match=cure):
        mg.read_data(FILES / file)
