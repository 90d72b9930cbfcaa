"""Which stage is running, shown on standard error once a call has lasted a second.

A public function opens `showing`. Any layer below may then open a `stage`, with no argument passed down to it. A stage
in another thread or process does nothing, so workers are silent.
"""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TextIO

# In seconds.
DELAY = 1.0
TICK = 0.2
FIRST_LOGGED, LONGEST_GAP = 2.0, 60.0  # a log gets a line each time that the wait has doubled


@dataclass
class Stage:
    name: str
    total: int = 0
    done: int = 0
    began: float = field(default_factory=time.perf_counter)
    inner_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def is_counting(self) -> bool:
        """A stage may have other work left after its last step."""
        return self.done < self.total


class Line:
    """The open stages as one line of text. A thread keeps its time moving while the work says nothing."""

    def __init__(self, stages: list[Stage], stream: TextIO, call_began: float) -> None:
        self.stages, self.stream, self.call_began = stages, stream, call_began
        self.is_terminal, self.next_logged = _is_terminal(stream), FIRST_LOGGED

    def start(self) -> None:
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._tick, name="medgraph progress", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()

    def _tick(self) -> None:
        redraw = None
        with suppress(OSError, ValueError):  # a closed stream must not cost the analysis
            while not self.stopping.wait(TICK):
                stages = self.stages.copy()
                if not stages or time.perf_counter() - self.call_began < DELAY:
                    continue
                lasting = [stages[0], *(each for each in stages[1:] if each.seconds >= DELAY)]
                from tqdm import tqdm  # only its static methods, as a bar would start a thread that never ends

                seconds = lasting[0].seconds
                if self.is_terminal:
                    redraw = redraw or tqdm.status_printer(self.stream)
                    redraw(_worded(lasting, _width(self.stream) - 1))
                elif seconds >= self.next_logged:
                    print(_worded(lasting, None), file=self.stream, flush=True)
                    self.next_logged = seconds + min(seconds, LONGEST_GAP)
            if redraw:
                redraw("")
                print(end="\r", file=self.stream, flush=True)


def _worded(stages: list[Stage], width: int | None) -> str:
    """Such as "Effects: sampling 3/12 [00:07]". The time is the outermost stage's."""
    from tqdm import tqdm

    names = [f"{each.name} {each.done}/{each.total}" if each.is_counting else each.name for each in stages]
    text, last = f"{': '.join(names)} [{tqdm.format_interval(stages[0].seconds)}]", stages[-1]
    if width and last.is_counting and last.done:
        layout = "{desc} |{bar:20}| {remaining} left"
        text = tqdm.format_meter(last.done, last.total, last.seconds, prefix=text, ascii=" #", bar_format=layout)
    return text[:width]


def _is_terminal(stream: TextIO) -> bool:
    try:
        return stream.isatty()
    except AttributeError, ValueError:
        return False


def _width(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except AttributeError, OSError:
        return 80


def _worker() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


@dataclass
class Watch:
    """The stages of one call."""

    is_shown: bool
    owner: tuple[int, int] = field(default_factory=_worker)
    stages: list[Stage] = field(default_factory=list)  # those that are open, the outermost first
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    line: Line | None = None
    began: float = field(default_factory=time.perf_counter)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


def _own_watch() -> Watch | None:
    """A forked worker has a copy of its parent's, which is not its own."""
    watch = _watch.get()
    return watch if watch and watch.owner == _worker() else None


@contextmanager
def showing(progress: bool | None) -> Iterator[dict[str, float]]:
    """None keeps an enclosing block's choice. With no such block, it shows the main thread's stages on a terminal.

    Gives each stage's seconds as it ends, less those of the stages within it, under a name like "Effects: sampling".
    """
    watch = _own_watch() or Watch(_is_in_front())
    token, was_shown = _watch.set(watch), watch.is_shown
    watch.is_shown = was_shown if progress is None else bool(progress)
    try:
        yield watch.seconds
    finally:
        watch.is_shown = was_shown
        _watch.reset(token)


def _is_in_front() -> bool:
    """A user's own threads and processes would write over one another."""
    from multiprocessing import parent_process

    return _is_terminal(sys.stderr) and threading.current_thread() is threading.main_thread() and not parent_process()


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A block, or as a decorator a function, that may take a while. An inner stage's name is in lower case."""
    opened, watch = Stage(name), _own_watch()
    if watch is None:
        yield
        return
    line = Line(watch.stages, sys.stderr, watch.began) if watch.is_shown and not watch.line and sys.stderr else None
    if line:
        line.start()
        watch.line = line
    watch.stages.append(opened)
    try:
        yield
    finally:
        seconds = opened.seconds
        watch.seconds[": ".join(each.name for each in watch.stages)] += seconds - opened.inner_seconds
        watch.stages.pop()
        if watch.stages:
            watch.stages[-1].inner_seconds += seconds
        if line:
            watch.line = None
            line.stop()


def count_to(total: int) -> Stage:
    """The innermost stage, which now has so many steps. Add to its `done` as they end."""
    watch = _own_watch()
    counted = watch.stages[-1] if watch and watch.stages else Stage("")
    counted.done, counted.total = 0, total
    return counted


def counting[Item](items: Collection[Item]) -> Iterator[Item]:
    """The items, as the steps of the innermost stage."""
    counted = count_to(len(items))
    for item in items:
        yield item
        counted.done += 1


def is_ticking() -> bool:
    """Whether one of this process's threads is only this call's line."""
    watch = _own_watch()
    return bool(watch and watch.line and watch.line.thread.is_alive())


@contextmanager
def paused() -> Iterator[None]:
    """With the line's thread ended, so that a fork copies no lock that it holds."""
    watch = _own_watch()
    line = watch.line if watch else None
    if line:
        line.stop()
    try:
        yield
    finally:
        if line:
            line.start()
