"""Where a report meets each item of AGReMA, the guideline for reporting mediation analyses (Lee et al., 2021)."""

from typing import NamedTuple

import pandas as pd

from medgraph.report.document import Paragraph, Section, Table
from medgraph.report.outline import Outline, anchor

BLANK = "________"
SENSITIVITY = ("section_sensitivity", "section_missingness", "section_reliability")


class Item(NamedTuple):
    topic: str
    asks: str
    anchors: tuple[str, ...] = ()  # a table's stands for every table whose anchor starts so
    left: str = ""  # what the author must add even where the report has those parts


ITEMS = (
    Item("Title", "Say that this is a mediation analysis", ("title",), "The study's name"),
    Item("Abstract", "Sum up the aims, methods, results and conclusions", ("section_abstract",), "Aims, conclusions"),
    Item("Background and rationale", "Give the theory or evidence for the mechanism"),
    Item("Objectives", "State the aims, and whether they confirm or explore"),
    Item("Study registration", "Cite any protocol or registration, and departures from it"),
    Item("Study design and source of data", "Describe the study that gave the data"),
    Item("Participants", "Give the population, eligibility, setting and dates"),
    Item("Sample size", "Say whether it was planned for this analysis, and how"),
    Item("Effects of interest", "Define the effects", ("section_methods_effects",), "Which were planned"),
    Item("Assumed causal model", "Draw the variables and their paths", ("figure_paths",), "Unmeasured confounders"),
    Item("Causal assumptions", "State what the causal reading rests on", ("section_assumptions",), "Why they hold"),
    Item("Measurement", "Say how and when each variable was measured, and who was blinded"),
    Item("Measurement levels", "Say at which level, such as person or group, each variable was measured"),
    Item("Statistical methods", "Give the models, adjustment, missing data and software", ("section_methods",)),
    Item("Sensitivity analyses", "Describe how the assumptions were probed", ("section_methods_sensitivity",)),
    Item("Ethical approval", "Name the committee, and say how consent was given"),
    Item("Participants analysed", "Give their numbers and baseline features", ("table_flow", "table_baseline")),
    Item(
        "Outcomes and estimates",
        "Give the effects and the paths, with their uncertainty",
        ("table_effects", "table_ratios", "figure_paths"),
    ),
    Item("Sensitivity parameters", "Give the results of the sensitivity analyses", SENSITIVITY),
    Item("Limitations", "Discuss the sources of bias", ("section_verdict",), "Those of the design"),
    Item("Interpretation", "Weigh the effects against their uncertainty and other evidence"),
    Item("Implications", "Say what follows for practice, policy and research"),
    Item("Funding and role of sponsor", "Name the funders and their part"),
    Item("Conflicts of interest", "Declare each author's"),
    Item("Data and code", "Say where readers can get them"),
)


def places(report: Outline) -> dict[str, str]:
    """By anchor, what each part of the report is called in a cross-reference."""
    numbered = {key: f"{key.split('_')[0].capitalize()} {number}" for key, number in report.numbers().items()}
    return {"title": "Heading", **{anchor(part): part.title for part in report.opening}, **numbered}


def checklist(report: Outline) -> Section:
    held, rows = places(report), []
    if not report.subtitle.startswith("Mediation"):
        del held["title"]
    for number, item in enumerate(ITEMS, 1):
        where = [
            place
            for wanted in item.anchors
            for key, place in held.items()
            if key == wanted or (wanted.startswith("table_") and key.startswith(wanted))
        ]
        left = (item.left and f"{item.left}: {BLANK}") if where else BLANK
        rows.append((f"{number}. {item.topic}", item.asks, ", ".join(where), left))
    cells = pd.DataFrame(rows, columns=["Item", "What it asks", "In this report", "For the author to add"])
    introduction = (
        "AGReMA is the guideline for reporting mediation analyses (Lee H, Cashin AG, Lamb SE, et al. JAMA "
        "2021;326:1045-1056). The table paraphrases the 25 items of its long form. A blank marks what this report "
        "does not hold."
    )
    table = Table("checklist", "The AGReMA items, and where each is reported", cells)
    return Section("checklist", "AGReMA checklist", [Paragraph(introduction), table])
