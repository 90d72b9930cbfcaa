"""The pre-screen of an array, in words, tables and JSON."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.notes import Note
from medgraph.report.notes import worded
from medgraph.study.prescreen import Prescreen
from medgraph.study.study import Study
from medgraph.study.suitability import MOST_MISSING

ROWS_IN_JSON = 100
LEFT_OUT = "not shortlisted"
WHY_LEFT_OUT = "has weaker marginal links than the shortlist"


def description(study: Study) -> list[str]:
    if study.prescreen is None:
        return []
    facts = _counts(study.prescreen)
    line = (
        f"Pre-screen: both links of {facts['tested']:,} numeric candidates were tested one candidate at a time, and "
        f"the {facts['shortlisted']:,} with the strongest went on to discovery. Its thresholds allow for them all."
    )
    if facts["set_aside"]:
        line += f" Set aside as constant or mostly missing: {facts['set_aside']:,} more."
    return [line]


def n_set_aside(study: Study) -> int:
    return 0 if study.prescreen is None else _counts(study.prescreen)["set_aside"]


def stability_words(study: Study) -> str:
    return "" if study.prescreen is None else " Subsamples search the whole study's shortlist."


def record(study: Study) -> dict[str, Any]:
    return {} if study.prescreen is None else {"prescreen": _counts(study.prescreen)}


def _counts(prescreen: Prescreen) -> dict[str, int]:
    return {
        "tested": int(prescreen.is_usable.sum()),
        "shortlisted": int(prescreen.is_shortlisted.sum()),
        "set_aside": int(np.sum(~prescreen.is_usable)),
    }


def top_rows(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """What the JSON holds of a screening table."""
    return table if study.prescreen is None else table.head(ROWS_IN_JSON)


def whole_table(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """The shortlist's screening table, then the rest of the array by p-value, then what was set aside."""
    prescreen = study.prescreen
    if prescreen is None:
        return table
    tests, columns = prescreen.tests, dict[str, Any]()
    for name, link in (("treatment", tests.treatment), ("outcome", tests.outcome)):
        columns |= {f"{name}_statistic": link.statistic, f"{name}_df": link.df, f"{name}_p": link.p}
    rest = pd.DataFrame({"candidate": prescreen.names, "verdict": LEFT_OUT, "reason": WHY_LEFT_OUT, **columns})
    rest = rest.assign(p_value=np.maximum(rest["treatment_p"], rest["outcome_p"]), q_value=1.0)
    shares = tests.missing_share[~prescreen.is_usable]
    distinct, kinds = np.unique(shares, return_inverse=True)
    reasons = np.array([worded(_why_unusable(share)) for share in distinct.tolist()], object)[kinds]
    unusable = pd.DataFrame({"candidate": prescreen.names[~prescreen.is_usable], "verdict": "set aside"})
    is_aside = table["verdict"] == "set aside"
    parts = [
        table[~is_aside],
        rest[prescreen.is_left_out].sort_values("p_value", kind="stable"),
        table[is_aside],
        unusable.assign(reason=reasons),
    ]
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def _why_unusable(missing_share: float) -> Note:
    if missing_share == 1:
        return Note("no_values")
    return Note("mostly_missing", share=missing_share) if missing_share > MOST_MISSING else Note("constant")
