"""The result of `analyze`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from medgraph.api.discovery import Discovery, Stability
from medgraph.api.effects import Effects
from medgraph.api.result import Result
from medgraph.api.sweeps import Missingness, Sensitivity
from medgraph.core.progress import showing, stage
from medgraph.gformula.effects import COLUMNS, keyed_table, shown
from medgraph.pipeline import Stages
from medgraph.report import analysis_text
from medgraph.report.names import plain, plain_record


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """The result of every stage. One that had nothing to work on, or was switched off, is None."""

    computed: Stages

    @property
    def discovery(self) -> Discovery | None:
        """The selected graph and its mediators, unless they were named."""
        return None if self.computed.discovery is None else Discovery(self.computed.discovery)

    @property
    def mediators(self) -> tuple[str, ...]:
        """Those that were named or nominated."""
        return self.computed.mediators

    @property
    def stability(self) -> Stability | None:
        """How often subsamples agree."""
        return None if self.computed.stability is None else Stability(self.computed.stability)

    @property
    def effects(self) -> Effects | None:
        """The effects of the mediators, or with none, the total effect."""
        return None if self.computed.effects is None else Effects(self.computed.effects)

    @property
    def possible(self) -> Effects | None:
        """The effects of the possible mediators, each from its own fit. They are never in `effects` or `tidy()`."""
        return None if self.computed.possible is None else Effects(self.computed.possible)

    @property
    def sensitivity(self) -> Sensitivity | None:
        """The effects with a hidden confounder."""
        return None if self.computed.sensitivity is None else Sensitivity(self.computed.sensitivity)

    @property
    def missingness(self) -> Missingness | None:
        """The effects with the missing values shifted."""
        return None if self.computed.missingness is None else Missingness(self.computed.missingness)

    @property
    def screening(self) -> pd.DataFrame:
        """One row for every candidate: its evidence, its stability and its verdict."""
        return analysis_text.screening(self.computed)

    def tidy(self) -> pd.DataFrame:
        """The effects."""
        return shown(keyed_table([], COLUMNS)) if self.effects is None else self.effects.tidy()

    def summary(self) -> str:
        return plain(analysis_text.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds and `run --json` prints. Unlike `summary()`, it has no participant's text."""
        return dict(plain_record(analysis_text.record(self.computed)))

    def save(self, folder: str | os.PathLike[str], *, rerun_of: Path | None = None) -> Path:
        """Write the report, its figures and tables, results.json and study.toml.

        The folder appears whole or not at all, and holds no participant's text. The study file names the data's file
        only if reading that again gives the data that were analysed.

        Earlier results in it are replaced, unless one was edited. `rerun_of` is a study file that may have been.
        Progress is shown as it was for `analyze`.
        """
        from medgraph.report.contents import folder_contents
        from medgraph.report.folder import check_folder, write_folder

        place = Path(folder).expanduser()
        check_folder(place, (), rerun_of)  # before the figures are drawn
        with showing(self.computed.progress), stage("Writing the report"):
            write_folder(place, folder_contents(self.computed, place.resolve()), rerun_of)
        return place
