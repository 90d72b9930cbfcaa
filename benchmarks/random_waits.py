"""The wait for `medgraph run`, with default settings, on each of many random studies."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import HERE, Run, command, figure, flags, header, row
from random_studies import random_study
from ratios import one_call
from trials import mixed_trial

from medgraph.cli.main import INTERRUPTED, USER_ERROR

PATIENCE = 300  # seconds; a study that is stopped then still counts, with the time that it had taken
ENDINGS = {USER_ERROR: "refused", INTERRUPTED: "stopped unfinished"}
COLUMNS = ("Number", "Study", "Time, s", "Calls", "CPU, s", "Peak, MB", "Longest stages, s")


class Timed(NamedTuple):
    number: int
    description: str
    run: Run
    stages: dict

    @property
    def ending(self):
        return ENDINGS.get(self.run.status, "crashed") if self.run.status else None


def random(settings):
    call = one_call(settings)
    print(f"\nA call is {call:.1f} s. To repeat one study: random --seed {settings.seed} --study NUMBER")
    _compile_kernels()
    header(*COLUMNS)
    studies = []
    for number in settings.study or range(settings.studies):
        data, arguments, description = random_study(settings.seed, number)
        studies.append(Timed(number, description, *_run(data, arguments)))
        _show(studies[-1], call)
    _summarise(studies, call)


def _compile_kernels():
    """Of the usual families. A rarer kernel's compiling counts against the first study that needs it."""
    data, arguments = mixed_trial(300, 7, np.random.default_rng(0), missing=0.03)
    _run(data, arguments | {"replicates": 5, "draws": 1000})


def _run(data, arguments):
    with tempfile.TemporaryDirectory() as scratch:
        file, record = Path(scratch, "study.csv"), Path(scratch, "stages.json")
        data.to_csv(file, index=False)
        words = ["run", file, *flags(arguments), "--out", Path(scratch, "results"), "--quiet"]
        run = command(sys.executable, HERE / "staged_command.py", record, PATIENCE, *words, may_fail=True)
        stages = json.loads(record.read_text()) if record.exists() else {}
    return run, stages | {"Starting and the rest": run.seconds - sum(stages.values())}


def _longest(stages, most=4):
    return "; ".join(f"{name} {stages[name]:.1f}" for name in sorted(stages, key=stages.get, reverse=True)[:most])


def _show(study, call):
    run, described = study.run, study.description + (f" ({study.ending})" if study.ending else "")
    numbers = run.seconds, run.seconds / call, run.cpu_seconds, run.megabytes
    row(str(study.number), described, *numbers, _longest(study.stages))


def _summarise(studies, call):
    """A study that was refused or crashed has no wait to count."""
    failed = [study for study in studies if study.ending]
    waited = [study for study in studies if study.run.status in (0, INTERRUPTED)]
    if waited:
        waited.sort(key=lambda study: -study.run.seconds)
        header(f"Of {len(waited)} studies", "Time, s", "Calls")
        for name, statistic in {"Median": np.median, "Slowest": max}.items():
            wait = statistic([study.run.seconds for study in waited])
            row(name, wait, wait / call)
        largest = max(studies, key=lambda study: study.run.megabytes)
        print(f"\nThe largest memory is {figure(largest.run.megabytes)} MB, in study {largest.number}. The slowest:")
        header(*COLUMNS)
        for study in waited[:10]:
            _show(study, call)
    print(f"\n{len(failed)} of {len(studies)} studies were refused, crashed or were stopped.")
    for study in failed:
        print(f"\nStudy {study.number} ({study.description}): {study.ending}, with status {study.run.status}")
        print(study.run.printed.strip())
