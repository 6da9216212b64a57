"""The library's progress and notices, on standard error."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from fairtwin.cli.printing import console, inert, tell
from fairtwin.errors import Notice

SECONDS_BETWEEN_LINES = 5
Display = Callable[[str, int, int], None]


@contextmanager
def showing_notices() -> Iterator[None]:
    """Print each distinct notice once, as one line."""
    seen: set[str] = set()
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, Notice):
            usual(message, category, *where, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            tell(f"Notice: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.showwarning = show
        yield


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and elsewhere a line now and then. Print results after the block."""
    log = logging.getLogger("fairtwin")
    level = log.level
    with (_bar if sys.stderr.isatty() else _lines)() as display:
        handler = _Handler(display)
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            yield
        finally:
            log.removeHandler(handler)
            log.setLevel(level)


class _Handler(logging.Handler):
    def __init__(self, display: Display) -> None:
        super().__init__()
        self.display = display

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "progress"):
            self.display(*record.progress)


@contextmanager
def _bar() -> Iterator[Display]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        row = bar.add_task("Working", total=None)

        def display(task: str, done: int, total: int) -> None:
            bar.tasks[0].finished_time = None  # The one row serves every task, and its clock must run on.
            bar.update(row, description=inert(task), completed=done, total=total)

        yield display


@contextmanager
def _lines() -> Iterator[Display]:
    due = 0.0

    def display(task: str, done: int, total: int) -> None:
        nonlocal due
        if done < total and time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            tell(f"{task}: {done / total:.0%}")

    yield display
