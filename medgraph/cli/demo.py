"""The roles of the demo's trial, as keywords and as a command."""

ROLES = {
    "treatment": "arm",
    "outcome": "pain",
    "baseline": ["age", "sex", "pain_before"],
    "candidates": ["sleep", "active", "mood", "steps", "nausea"],
    "randomized": True,
}


COMMAND = " ".join(
    f"--{role}" + ("" if value is True else " " + (" ".join(value) if isinstance(value, list) else str(value)))
    for role, value in ROLES.items()
)
