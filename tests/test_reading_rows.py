"""Every participant's row is read, and no other."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import medgraph as mg


def trial(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"P{number:03}" for number in range(n)],
            "arm": rng.choice(["drug", "placebo"], n),
            "age": rng.integers(20, 80, n),
            "sleep": rng.normal(7, 1, n).round(1),
            "pain": rng.normal(40, 15, n).round(2),
            "fell": rng.integers(0, 2, n),
        }
    )


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="a.csv"):
        (tmp_path / name).write_text(text if isinstance(text, str) else text.to_csv(index=False), "utf-8")
        return mg.read_data(tmp_path / name)

    return read_text


def same(found, expected):
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False)


def summary(frame, statistic, label, column="id"):
    row = frame.select_dtypes("number").agg(statistic).round(2).astype(object)
    row[column] = label
    return row.to_frame().T


@pytest.mark.parametrize("statistic", ["sum", "mean", "std", "count", "median", "max"])
@pytest.mark.parametrize("place", [0, 25, 60])
@pytest.mark.parametrize("numbered", [False, True])
def test_a_summary_goes_under_any_name_and_in_any_place(statistic, place, numbered, read):
    frame = trial().assign(id=range(60)) if numbered else trial()
    data = read(pd.concat([frame[:place], summary(frame, statistic, "Yhteensä"), frame[place:]])[frame.columns])
    same(data, frame)
    assert "Yhteensä" in data.attrs["notes"][0]


@pytest.mark.parametrize("label", [None, "Everyone"])
@pytest.mark.parametrize("statistics", [["sum"], ["mean"], ["count", "mean", "std"]])
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_summary_needs_no_label_and_no_id(label, statistics, separator, read):
    frame = trial().drop(columns="id")
    frame.loc[[3, 40, 59], "sleep"] = np.nan
    whole = pd.concat([frame, *(summary(frame, statistic, label, "arm") for statistic in statistics)])
    same(read(whole.to_csv(index=False, sep=separator)), frame)


def test_a_total_among_numbers_alone(read):
    frame = trial().select_dtypes("number")
    same(read(pd.concat([frame, frame.sum().round(2).to_frame().T])), frame)


def test_the_whole_of_a_description_goes(read):
    frame = trial()
    same(read(pd.concat([frame, frame.describe().round(2).reset_index(names="id")])), frame)


@pytest.mark.parametrize("column", ["id", "arm"])
def test_summaries_of_groups(column, read):
    frame = trial().sort_values("arm")
    groups = [group for _, group in frame.groupby("arm")]
    parts = [part for group in groups for part in (group, summary(group, "sum", "Zwischensumme", column))]
    same(read(pd.concat([*parts, summary(frame, "sum", "Gesamt", column)])), frame)
    means = [summary(group, "mean", f"Moyenne {group.arm.iloc[0]}", column) for group in groups]
    same(read(pd.concat([trial(), *means])), trial())


@pytest.mark.parametrize("seed", range(60))
def test_no_participant_is_taken_for_a_summary(seed, read):
    rng = np.random.default_rng(seed)
    n = rng.choice([8, 15, 40, 200])
    frame = trial(n, seed).assign(
        name=[f"{rng.choice(['Ann', 'Bo'])}{chr(97 + row % 26)}" for row in range(n - 1)] + ["Max"],
        rating=rng.choice(["Good", "Poor", "Average"], n, p=[0.49, 0.49, 0.02]),
        visits=rng.poisson(0.5, n),
        cost=rng.lognormal(3, 2, n).round(),
    )
    frame = frame[rng.permutation(frame.columns)[: rng.integers(3, 10)]]
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.05])).dropna(how="all")
    assert len(read(frame)) == len(frame)


@pytest.mark.parametrize(
    "rows",
    [
        ["Response ID,Group,How old are you?,1. Hours of sleep,Pain (0 to 100),Did you fall?"],
        ["Who,Group,Age,Sleep,Pain,Fall", ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(6))],
        [",,(years),h,mm,"],
    ],
)
def test_further_header_rows(rows, read):
    header, *body = trial().to_csv(index=False).splitlines()
    same(read("\n".join([header, *rows, *body])), trial())


def test_a_first_participant_who_refused_is_no_header(read):
    frame = trial().astype(object)
    frame.iloc[0, 2:] = "refused"
    assert len(read(frame)) == 60


@pytest.mark.parametrize("gap", ["", ","])
@pytest.mark.parametrize("row", [1, 9, 62])
def test_side_notes(gap, row, read):
    lines = [*trial().to_csv(index=False).splitlines(), ",,,,,", ",,,,,"]
    text = "\n".join(line + gap + (",mean age,50.2" if place == row else ",,") for place, line in enumerate(lines))
    same(read(text), trial())


@pytest.mark.parametrize("seed", range(40))
def test_no_row_is_lost_to_stray_quotes(seed, read):
    rng = np.random.default_rng(seed)
    frame, separator = trial(rng.choice([30, 300]), seed), rng.choice([",", ";", "\t"])
    remarks = ["fine", '"feels better', '5 ft 3"', '"', "'90s", "it's", '"so" he said', '"a ""b']
    frame.insert(rng.integers(7), "note", rng.choice(remarks, len(frame), p=[0.79, *[0.03] * 7]))
    text = "\n".join(separator.join(map(str, row)) for row in [frame.columns, *frame.to_numpy()])
    same(read(text).drop(columns="note"), frame.drop(columns="note"))


@pytest.mark.parametrize("place", [0, 3, 6])
def test_quoted_line_breaks_stay_in_their_cell(place, read):
    frame = trial()
    frame.insert(place, "note", ['Slept, "well",\nthen, on day 2, a, b, c, d, fell\n\nagain', "fine", "a\r\nb"] * 20)
    data = read(frame)
    same(data.drop(columns="note"), trial())
    assert data["note"][0].endswith("fell again") and data.attrs["notes"] == []


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("decimal", [".", ","])
def test_spaces_as_r_writes_them(labels, decimal, read):
    frame = trial().replace("placebo", "usual care")
    text = frame.to_csv(sep=" ", index=labels, index_label=False, decimal=decimal)
    same(read(text, "a.txt")[frame.columns], frame)
    with pytest.raises(mg.MedgraphError, match="line 62 has fewer cells"):
        read(text + "P9 drug 40 7 1\n", "a.txt")


def test_aligned_columns(read):
    same(read(trial().to_string(index=False), "a.txt"), trial())


def test_a_packed_file(tmp_path):
    (tmp_path / "v1.2.csv.gz").write_bytes(gzip.compress(trial().to_csv(index=False).encode()))
    same(mg.read_data(tmp_path / "v1.2.csv.gz"), trial())


def test_merged_cells_hidden_sheets_and_covers(tmp_path):
    frame = trial().sort_values("arm")
    n_drug = sum(frame.arm == "drug")
    book = openpyxl.Workbook()
    for row in [["Trial"], list(frame.columns), *frame.to_numpy().tolist(), ["Source: the trial office"]]:
        book.active.append(row)
    for cells in ["A1:F1", f"B3:B{n_drug + 2}", f"B{n_drug + 3}:B62", "A63:F63"]:
        book.active.merge_cells(cells)
    hidden, cover = book.create_sheet("lists"), book.create_sheet("cover")
    hidden.sheet_state = "hidden"
    for row in [["Author:", "Us"], ["Date:", "May"]]:
        hidden.append([cell.strip(":") for cell in row])
        cover.append(row)
    book.save(tmp_path / "a.xlsx")
    same(mg.read_data(tmp_path / "a.xlsx"), frame)
    assert mg.read_data(tmp_path / "a.xlsx", sheet="lists").shape == (1, 2)


@pytest.mark.parametrize("seed", range(100))
def test_an_odd_id_among_coarse_answers_is_a_participant(seed, read):
    """Such a row often equals the rounded mean, or the minimum, of some few others."""
    rng = np.random.default_rng(seed)
    n, width = rng.choice([10, 20, 50, 150]), rng.integers(2, 7)
    frame = pd.DataFrame(rng.integers(0, rng.choice([2, 3, 6, 11]), (n, width))).add_prefix("q")
    frame = frame.mask(rng.random(frame.shape) < 0.04).assign(site=rng.choice(list("ABC"), n, p=[0.5, 0.47, 0.03]))
    frame.insert(0, "id", np.where(rng.random(n) < 0.04, "pilot", np.arange(n).astype(str)))
    assert len(read(frame)) == n


def test_a_table_pasted_from_a_terminal(read):
    frame = trial().drop(columns="id")
    same(read("```\n" + frame.to_csv(index=False).replace("drug", "\x1b[32mdrug\x1b[0m", 1) + "```\n"), frame)
