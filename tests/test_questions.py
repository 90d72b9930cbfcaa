"""Each kind of question: when it is asked, when it is not, and that its answer lets the user go on."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from helpers import linear_trial, random_table

import medgraph as mg
from medgraph.report.notes import all_worded
from medgraph.study.building import build_study
from medgraph.study.table import build_table

N = 240
TIMED = {"outcome": "status", "time": "t"}


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    return linear_trial(N).assign(t=rng.uniform(1, 30, N).round(1), status=rng.integers(0, 2, N))


def study(data, **changes):
    return build_study(data, {"treatment": "a", "outcome": "y", "baseline": ["z"], "candidates": "m"} | changes)


def question(data, **changes):
    with pytest.raises(mg.MedgraphError) as raised:
        study(data, **changes)
    return str(raised.value)


def spellings(codes, labels):
    words = np.array(labels)[codes]
    return [words, pd.Categorical(words, labels), pd.Categorical(words, labels[::-1])]


@pytest.mark.parametrize(
    "arms",
    [
        ["Routine care", "Exercise + routine care"],
        ["Placebo + metformin", "Drug + metformin"],
        ["Waiting list", "Self-control training"],
        ["Sham acupuncture", "Acupuncture"],
        ["Warfarin", "Aspirin plus warfarin"],
        ["Unvaccinated", "Vaccinated"],
        ["Standard dose", "High dose"],
        ["CBT", "CBT + standard dose of lithium"],
        ["No booklet", "Booklet"],
        ["Treatment as usual", "No-smoking advice"],
    ],
)
def test_the_control_is_the_same_however_the_labels_are_held(data, arms):
    for column in spellings(data["a"], arms):
        assert study(data.assign(a=column)).fingerprint() == study(data).fingerprint()


@pytest.mark.parametrize(
    "arms",
    [
        ["Waitlist", "Usual care"],
        ["CBT", "CBT + placebo"],
        ["Standard dose", "Non-drug therapy"],
        ["Oxygen", "Non-invasive ventilation"],
        ["Leaflet", "Blood pressure control"],
    ],
)
def test_two_possible_controls_are_asked_about(data, arms):
    for column in spellings(data["a"], arms):
        assert "--control" in question(data.assign(a=column))
        for reply in ({"control": arms[0]}, {"treated": arms[1]}, {"levels": {"a": arms}}):
            assert study(data.assign(a=column), **reply).fingerprint() == study(data).fingerprint()


@pytest.mark.parametrize(
    "labels",
    [
        ["Alive", "Deceased"],
        ["Censored", "Uncensored"],
        ["Alive", "Not alive"],
        ["Relapse-free", "Relapse"],
        ["Survived", "Did not survive"],
        ["No event", "Event"],
        ["N", "Y"],
    ],
)
def test_the_event_is_the_same_however_the_labels_are_held(data, labels):
    for column, roles in itertools.product(spellings(data["status"], labels), [TIMED, {"outcome": "status"}]):
        assert study(data.assign(status=column), **roles).fingerprint() == study(data, **roles).fingerprint()


@pytest.mark.parametrize(
    ("name", "labels"),
    [("isCensored", [1, 0]), ("alive", ["yes", "no"]), ("state", [2, 1]), ("state", ["Home", "Admitted"])],
)
def test_an_unsettled_status_is_asked_about(data, name, labels):
    for column in spellings(data["status"], labels):
        own, roles = data.assign(**{name: column}), TIMED | {"outcome": name}
        assert "--event" in question(own, **roles)
        assert study(own, **roles, event=labels[1]).fingerprint() == study(data, **TIMED).fingerprint()


@pytest.mark.parametrize("name", ["a", "z", "m", "t", "status"])
def test_a_code_is_asked_about_in_any_role(data, name):
    coded, blank = (data.assign(**{name: data[name].mask(data.index < 6, value)}) for value in (-7777, np.nan))
    assert f'--missing-codes "{name}=-7777"' in question(coded, **TIMED)
    assert study(coded, **TIMED, missing_codes={name: [-7777]}).fingerprint() == study(blank, **TIMED).fingerprint()


def test_a_column_can_hold_both_a_code_and_a_real_extreme(data):
    data.loc[:3, "m"], data.loc[4, "m"] = -99, 400
    assert '"m=-99,only"' in question(data, missing_codes=[-99])
    assert np.nanmax(study(data, missing_codes={"m": [-99, "only"]}).columns["m"]) == 400


def test_a_few_doubtful_columns_in_a_wide_pattern_are_set_aside(data):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 200))).add_prefix("g")
    genes.loc[0, "g7"] = 500
    assert list(study(data.join(genes), candidates="g*").set_aside) == ["g7"]
    assert "'g7' holds 500" in question(data.join(genes), candidates=["g7", "g*"])
    assert "200 questions" in question(data.join(genes.mask(data["z"] > 1.5, -99, axis=0)), candidates="g*")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{value / 10}" for value in range(5, 30)] + ["< 0.5"] * 40, "at a limit"),
        ([f"{value / 10}" for value in range(5, 30)] + ["BLQ"], "at a limit"),
        (["1", "2", "4", "1;2", "1;2;4"], "several answers"),
        (
            [", ".join(own) for k in (1, 2) for own in itertools.combinations(["bus", "car", "foot", "rail"], k)],
            "several",
        ),
        ([f"{day}/03/2024" for day in range(1, 29)], "dates"),
        ([f"{day} Mar 2024" for day in range(1, 29)], "dates"),
        (list(range(20240301, 20240329)), "dates"),
    ],
)
def test_text_that_is_neither_numbers_nor_levels(data, cells, cause):
    own = data.assign(z=np.resize(cells, N))
    assert cause in question(own) and "missing" not in question(own)
    assert study(own, types={"z": "nominal"}).variables["z"].type == "nominal"


def test_bands_are_levels(data):
    assert study(data.assign(z=np.resize(["<10k", "10k-20k", "20k-30k", ">30k"], N))).variables["z"].type == "nominal"
    assert study(data.assign(z=np.resize(["<18", "18-39", "40-64", "65+"], N))).variables["z"].type == "nominal"


def test_numbered_categories_are_known_by_name_or_by_their_jumps(data):
    rng = np.random.default_rng(1)
    code = rng.integers(1, 16, N)
    jumpy = data.assign(y=data["y"] + rng.normal(0, 1.2, 16)[code])
    for own, name in [(data, "TrialCentre"), (data, "gp_id"), (jumpy, "q4")]:
        assert f'--types "{name}=nominal"' in question(own.assign(**{name: code}), baseline=name)
        for kind in ("nominal", "continuous"):
            assert study(own.assign(**{name: code}), baseline=name, types={name: kind}).variables[name].type == kind
    curved, stepped = data.assign(y=data["y"] + (code - 8) ** 2), data.assign(y=data["y"] + 3 * (code > 6))
    for own, name in [(data, "days_in_hospital"), (jumpy, "age"), (curved, "q4"), (stepped, "q4")]:
        assert study(own.assign(**{name: code}), baseline=name).variables[name].type == "continuous"


def test_what_the_file_declares_holds(data):
    labels = ["0 calm", *map(str, range(1, 10)), "10 frantic"]
    code = np.arange(N) % 11
    data = data.assign(z=code, m=pd.Categorical.from_codes(code, labels))
    data.attrs = {"codes": {"m": dict(zip(labels, range(11), strict=True))}, "measures": {"z": "nominal"}}
    assert [study(data).variables[name].type for name in "zm"] == ["nominal", "continuous"]
    assert np.nanmax(study(data, missing_codes={"m": [10]}).columns["m"]) == 9
    for kind in ("ordinal", "nominal", "count", "continuous"):
        assert [study(data, types={"z": kind, "m": kind}).variables[name].type for name in "zm"] == [kind, kind]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("label", ["Insgesamt", None])
@pytest.mark.parametrize("sums", [["v0 v1"], [""], ["v0 v1", "v0", ""], ["v0", "v1", "v2"], "all"])
def test_margins_are_known_by_their_sums(seed, label, sums):
    table, names = random_table(seed, (2, 3, 2)), ["v0", "v1", "v2"]
    if sums == "all":
        sums = [" ".join(own) for size in range(3) for own in itertools.combinations(names, size)]
    parts = [table.assign(**{name: label for name in names if name not in kept}) for kept in sums]
    margins = [part.groupby(names, dropna=False, as_index=False).sum() for part in parts]
    both = pd.concat([own.astype(dict.fromkeys(names, object)) for own in (table, *margins)]).sample(
        frac=1, random_state=1
    )
    for used in (names, names[:2]):
        assert (
            build_table(both, used, "count", {}).counts.tolist()
            == build_table(table, used, "count", {}).counts.tolist()
        )
    assert (
        study(both, treatment="v0", candidates="v1", outcome="v2", baseline=None, count="count").n
        == table["count"].sum()
    )


def test_real_tables_keep_every_row():
    for seed, mean in itertools.product(range(40), [1, 30, 50_000]):
        table = random_table(seed, (3, 3, 3), mean).rename(columns={"count": "weight"})
        assert build_table(table, None, "weight", {}).n == table["weight"].sum()


@pytest.mark.parametrize(
    "foot", [lambda d: d.agg(["sum"]), lambda d: d.agg(["mean", "std"]).round(2), lambda d: d.describe()]
)
def test_summary_rows_in_a_frame_are_left_out(data, foot):
    for summary in (foot(data), foot(data).assign(a="Overall")):
        found = study(pd.concat([data, summary]))
        assert found.fingerprint() == study(data).fingerprint() and "summaries" in all_worded(found.notes)[0]


@pytest.mark.parametrize("per_arm", [2, 3, 8])
def test_a_few_groups_that_each_lie_in_one_arm(data, per_arm):
    own = data.assign(k=data["a"] * per_arm + data.index % per_arm)
    assert "Is 'k'" in question(own) and "--no-id" in question(own)
    assert study(own, id=False).fingerprint() == study(data).fingerprint()


def test_columns_that_restate_the_arm_are_no_groups(data):
    arm, sex = data["a"], data.index % 2
    own = data.assign(label=arm.map({0: "x", 1: "w"}), visits=arm * (1 + data.index % 6), sex=sex, cell=2 * arm + sex)
    assert study(own.assign(score=5 * arm + data.index % 5)).fingerprint() == study(data).fingerprint()


def test_survival_rows_for_each_visit(data):
    visits = data.assign(who=data.index, visit=[[1, 2, 3]] * N).explode("visit")
    counting = visits.assign(t=visits["t"] * visits["visit"] / 3, status=visits["status"] * (visits["visit"] == 3))
    for own in (visits, counting):
        assert "each visit" in question(own, **TIMED, id="who") and "each visit" in question(own, **TIMED)
        assert study(own.assign(last=own["visit"] == 3), **TIMED, id="who", eligible="last").n == N
    assert study(data.assign(home=data.index // 3), **TIMED, id="home").n_participants == N / 3


def test_records_that_are_not_whole(data):
    assert "were censored" in question(data.assign(t=data["t"] * data["status"]), **TIMED)
    assert "marks only events" in question(data.assign(status=data["status"].replace(0, np.nan)), **TIMED)
    even = data.index % 2 == 0
    assert "same row" in question(data.assign(m=data["m"].where(even), y=data["y"].mask(even)), missing="drop")


@pytest.mark.parametrize("name", ["pweight", "factor"])
def test_survey_weights_are_not_counts(data, name):
    data[name] = np.random.default_rng(0).integers(200, 4000, N)
    for own in (data, (data[["a", "z", "m", "y"]] > 0).join(data[name])):
        assert "survey weights" in question(own, count=name)
        assert study(own, count=name, types={name: "count"}).n == data[name].sum()


def test_unused_and_arrow_columns_change_nothing(data):
    odd = {
        "id": [[1]] * N,
        "site": [{"x": 1}] * N,
        "seen": pd.date_range("2020", periods=N),
        "nested": pd.array([[1, 2]] * N, pd.ArrowDtype(pa.list_(pa.int64()))),
        "empty": pd.array([None] * N, pd.ArrowDtype(pa.null())),
        "Total": np.inf,
        "wave": 1j,
    }
    arms = pd.array(
        pa.array(np.where(data["a"], "drug", "placebo")).dictionary_encode(),
        pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())),
    )
    own = data.convert_dtypes(dtype_backend="pyarrow").assign(**odd, a=arms, once=1)
    assert study(own).fingerprint() == study(own, count="once").fingerprint() == study(data).fingerprint()
    assert set(study(own.drop(columns="Total"), candidates="all").set_aside) == {*odd, "once"} - {"Total"}
    assert len(mg.inspect_data(own)) == own.shape[1]


def test_one_message_holds_every_question_and_one_more_try_is_enough(data):
    own = data.assign(
        a=np.where(data["a"], "Waitlist", "Usual care"),
        m=data["m"].round(2).astype(object).mask(data.index < 3, "refused").mask(data.index > N - 6, 999),
        clinic=data.index % 12,
        status=data["status"] + 1,
        t=data["t"].mask(data.index % 50 == 0, -9),
    )
    roles = TIMED | {"baseline": ["z", "clinic"]}
    message = question(own, **roles)
    assert "6 questions" in message and '"m=refused,999"' in message
    for remark in mg.inspect_data(own).set_index("column").loc[["clinic", "t"], "remark"]:
        assert remark.removeprefix("refused: ") in message
    codes = {"m": ["refused", 999], "t": [-9]}
    found = study(own, **roles, control="Usual care", event=2, types={"clinic": "nominal"}, missing_codes=codes)
    assert found.n == N


def test_declaring_what_was_used_gives_the_same_study(data):
    own = data.assign(
        a=np.array(["low", "placebo", "high"])[data.index % 3], m=data.index % 5, status=data["status"] > 0
    )
    first = study(own, **TIMED)
    used = {"control": "placebo", "event": True, "types": {name: v.type for name, v in first.variables.items()}}
    again = study(own, **TIMED, **used)
    assert (again.fingerprint(), again.variables) == (first.fingerprint(), first.variables)
    assert "'m' holds 98" in question(own.assign(m=own["m"].mask(own.index < 9, 98)), **TIMED, **used)


@pytest.mark.parametrize("doses", [("0 mg", "5 mg", "10 mg"), ("0 mg", "2.5 mg", "5 mg")])
def test_doses_are_arms_and_can_be_named_as_the_file_writes_them(data, doses):
    data["a"] = np.resize(doses, N)
    amounts = tuple(float(dose.split()[0]) for dose in doses)
    assert study(data).treatment.levels == amounts
    assert study(data, control=doses[1]).treatment.levels[0] == amounts[1]
    assert study(data, levels={"a": doses[::-1]}).treatment.levels == amounts[::-1]
    [contrast] = study(data, control="1 mg", treated="4 mg", types={"a": "continuous"}).contrasts
    assert (contrast.control, contrast.treated) == (1, 4)


def test_a_repeated_name_matters_only_when_it_is_used(data):
    doubled = pd.concat([data, data[["t"]]], axis=1)
    assert study(doubled).fingerprint() == study(data).fingerprint()
    assert "More than one column is named 't'" in question(doubled, baseline=["t"])


def test_points_that_mark_thousands_are_asked_about(data):
    costs = np.random.default_rng(1).lognormal(6.5, 0.6, N).round()
    misread = data.assign(y=np.where(costs >= 1000, costs / 1000, costs))
    assert "seem to mark thousands" in question(misread)
    assert np.array_equal(np.sort(study(misread, missing_codes={"y": []}).columns["y"]), np.sort(misread["y"]))
    with_imputed_means = data.assign(y=np.where(data.index < 20, 723.456, costs.clip(max=999)))
    assert study(with_imputed_means).n == N


@pytest.mark.parametrize("zeros", [1, 6, 40])
def test_zeros_under_blood_pressures_are_asked_about(data, zeros):
    data["m"] = np.random.default_rng(2).normal(125, 17, N).round() * (data.index >= zeros)
    assert '"m=0"' in question(data)


@pytest.mark.parametrize("name", ["a", "status"])
def test_a_few_minus_ones_in_a_yes_or_no_are_asked_about(data, name):
    assert f'"{name}=-1"' in question(data.assign(**{name: data[name].mask(data.index < 5, -1)}), outcome="status")


def test_a_third_level_of_a_yes_or_no_outcome_is_asked_about(data):
    data["y"] = np.where(data.index < 9, "Unknown", np.where(data["status"], "Yes", "No"))
    assert "y=Unknown" in question(data)
    assert study(data, missing_codes={"y": ["Unknown"]}).variables["y"].levels == ("No", "Yes")
    assert len(study(data, types={"y": "nominal"}).variables["y"].levels) == 3


def test_a_code_labelled_as_a_detection_limit_is_not_missing(data, tmp_path):
    data["m"] = (data["m"] + 10).mask(data.index < 12, -1)
    pyreadstat.write_sav(data, tmp_path / "trial.sav", variable_value_labels={"m": {-1: "Below detection limit"}})
    assert "values at a limit" in question(mg.read_data(tmp_path / "trial.sav"))
