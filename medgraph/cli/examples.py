"""The simulated studies of the manual's worked examples. No real person is in them.

`python -m medgraph.cli.examples` writes them as CSV files. They use RandomState, whose stream is the same in every
version of NumPy, so that everyone gets the numbers that the manual quotes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path("medgraph-examples")


def exercise_trial() -> pd.DataFrame:
    """Exercise lowers blood pressure by 5 mmHg: 3 through weight loss (2.5 kg x 1.2), and 2 directly."""
    rng, size = np.random.RandomState(1), 400
    exercise = rng.permutation(size) % 2
    age, before = rng.normal(58, 9, size), rng.normal(148, 10, size)
    loss = 0.5 + 2.5 * exercise + rng.normal(0, 2.5, size)
    pressure = 50 + 0.6 * before + 0.1 * age - 2 * exercise - 1.2 * loss + rng.normal(0, 6, size)
    return pd.DataFrame({
        "arm": np.where(exercise, "exercise", "usual care"),
        "age": age.round().astype(int),
        "sbp_before": before.round().astype(int),
        "kg_lost": loss.round(1),
        "sbp": pressure.round().astype(int),
    })  # fmt: skip


def coaching_trial() -> pd.DataFrame:
    """Coaching raises the score through practice by 6 points in novices and 1.5 in the experienced, and 2 directly."""
    rng, size = np.random.RandomState(2), 600
    coaching, novice, before = rng.permutation(size) % 2, rng.rand(size) < 0.5, rng.normal(50, 10, size)
    practice = 6 + coaching * np.where(novice, 2, 0.5) + rng.normal(0, 1.5, size)
    score = 10 + 0.5 * before - 3 * novice + 2 * coaching + 3 * practice + rng.normal(0, 7, size)
    return pd.DataFrame({
        "arm": np.where(coaching, "coaching", "control"),
        "experience": np.where(novice, "novice", "experienced"),
        "score_before": before.round().astype(int),
        "practice": practice.round(1),
        "score": score.round().astype(int),
    })  # fmt: skip


def relapse_trial() -> pd.DataFrame:
    """A drug lowers the hazard of relapse, mostly by lowering a marker. The hazard of death depends on age alone."""
    rng, size = np.random.RandomState(3), 800
    drug, age = rng.permutation(size) % 2, rng.normal(66, 8, size)
    marker = 5 - 0.8 * drug + rng.normal(0, 1, size)
    relapse = rng.exponential(size=size) / (0.14 * np.exp(0.6 * (marker - 5) - 0.2 * drug))
    death = rng.exponential(size=size) / (0.05 * np.exp(0.06 * (age - 66)))
    times = np.array([relapse, death, rng.uniform(4, 8, size)])
    return pd.DataFrame({
        "arm": np.where(drug, "drug", "placebo"),
        "age": age.round().astype(int),
        "marker": marker.round(2),
        "years": np.ceil(100 * times.min(axis=0)) / 100,
        "status": np.array(["relapse", "death", "alive"])[times.argmin(axis=0)],
    })  # fmt: skip


def visits_trial() -> pd.DataFrame:
    """Therapy lowers fatigue through sleep by 1.5, 3.0 and 4.1 points at three visits. Tired people drop out more."""
    rng, size = np.random.RandomState(4), 300
    therapy, before = rng.permutation(size) % 2, rng.normal(50, 8, size)
    people = {
        "patient": np.arange(1, size + 1),
        "arm": np.where(therapy, "therapy", "control"),
        "fatigue_before": before.round().astype(int),
    }
    sleep, fatigue, present, visits = rng.normal(6, 0.8, size), before, np.ones(size, bool), []
    for week in (4, 8, 12):
        sleep = 3 + 0.5 * sleep + 0.5 * therapy + rng.normal(0, 0.7, size)
        fatigue = 43 + 0.5 * fatigue - 3 * sleep - therapy + rng.normal(0, 4, size)
        measured = {"week": week, "sleep": sleep.round(1), "fatigue": fatigue.round().astype(int)}
        visits.append(pd.DataFrame(people | measured)[present])
        present = present & (rng.rand(size) > expit(-2.5 + 0.08 * (fatigue - 50)))
    return pd.concat(visits).sort_values(["patient", "week"])


def shift_work_survey() -> pd.DataFrame:
    """Shift work raises glucose by 4 mg/dL: 3 through body mass index (2 x 1.5), and 1 directly.

    Older people work fewer shifts and have higher glucose. The south is oversampled, so its people weigh less.
    """
    rng, districts, size = np.random.RandomState(5), 60, 1200
    district = np.arange(size) * districts // size
    south, age = district >= districts // 2, rng.normal(45, 10, size)
    shifts = rng.rand(size) < expit(-0.6 - 0.04 * (age - 45))
    bmi = 24 + 0.05 * age + 2 * shifts + rng.normal(0, 0.7, districts)[district] + rng.normal(0, 3, size)
    glucose = 42 + 0.3 * age + shifts + 1.5 * bmi + rng.normal(0, 1.5, districts)[district] + rng.normal(0, 7, size)
    return pd.DataFrame({
        "region": np.where(south, "south", "north"),
        "district": district + 1,
        "weight": (np.where(south, 150, 400) * rng.uniform(0.7, 1.3, size)).round(1),
        "age": age.round().astype(int),
        "shift_work": np.where(shifts, "yes", "no"),
        "bmi": bmi.round(1),
        "glucose": glucose.round().astype(int),
    })  # fmt: skip


def protein_trial() -> pd.DataFrame:
    """Of 40 proteins, 7 and 23 each carry 2.4 points of a diet's effect. 12 is only moved, and 31 only predicts."""
    rng, size, count = np.random.RandomState(6), 400, 40
    diet, age = rng.permutation(size) % 2, rng.normal(52, 10, size)
    proteins = {number: rng.normal(0, 1, size) for number in range(1, count + 1)}
    for number in (7, 12, 23):
        proteins[number] += 0.8 * diet
    stiffness = 50 + 0.2 * age - diet - 3 * (proteins[7] + proteins[23] + proteins[31]) + rng.normal(0, 6, size)
    return pd.DataFrame({
        "arm": np.where(diet, "diet", "control"),
        "age": age.round().astype(int),
        "stiffness": stiffness.round(1),
        **{f"protein_{number:02}": values.round(2) for number, values in proteins.items()},
    })  # fmt: skip


STUDIES = {
    "exercise": exercise_trial,
    "coaching": coaching_trial,
    "relapse": relapse_trial,
    "visits": visits_trial,
    "survey": shift_work_survey,
    "proteins": protein_trial,
}


def write_examples() -> None:
    """A file that is there already is kept, since the user may have edited it."""
    FOLDER.mkdir(exist_ok=True)
    for name, simulate in STUDIES.items():
        file = FOLDER / f"{name}.csv"
        if file.exists():
            print(f"Kept {file.as_posix()}, which was there already.")
        else:
            simulate().to_csv(file, index=False, lineterminator="\n")
            print(f"Wrote the simulated study {file.as_posix()}.")


if __name__ == "__main__":
    try:
        write_examples()
    except OSError as error:
        sys.exit(f"medgraph: '{FOLDER}' cannot be written ({error.strerror}). Run this in another folder.")
