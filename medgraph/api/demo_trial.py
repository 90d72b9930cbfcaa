"""A simulated trial of therapy for chronic pain. No real person is in it."""

import numpy as np
import pandas as pd

SIZE = 600


def draw_trial() -> pd.DataFrame:
    """Therapy eases pain through sleep and through being active. Steps mirror activity, and nausea is a side effect."""
    rng = np.random.RandomState(1)  # this generator's stream is the same in every version of NumPy
    therapy, female = rng.permutation(SIZE) % 2, rng.rand(SIZE) < 0.65
    age, before, *noise = rng.randn(7, SIZE)
    sleep = 0.6 * therapy - 0.3 * before + noise[0]
    active = rng.logistic(size=SIZE) < 1.3 * therapy - 0.4 * age - 0.6
    mood = np.digitize(noise[1] - 0.3 * before, [-1.2, -0.4, 0.4, 1.2]) + 1
    pain = 48 - 2 * therapy - 4 * sleep - 7 * active - 2.5 * (mood - 3) + 6 * before + 9 * noise[2]
    return pd.DataFrame({
        "patient_id": np.arange(1001, 1001 + SIZE),
        "arm": np.where(therapy, "therapy", "usual care"),
        "age": np.round(54 + 11 * age).astype(int),
        "sex": np.where(female, "female", "male"),
        "pain_before": np.round(55 + 11 * before).astype(int),
        "sleep": np.round(6.2 + 0.9 * sleep, 1),
        "active": np.where(active, "yes", "no"),
        "mood": mood,
        "steps": np.round(5200 + 2200 * active + 1300 * noise[3], -1).astype(int),
        "nausea": np.where(noise[4] + 0.7 * therapy > 1.1, "yes", "no"),
        "pain": np.where(rng.rand(SIZE) < 0.06, np.nan, np.round(pain)),
    })  # fmt: skip
