"""A progress bar on standard error, which becomes plain lines in a log file."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

_SECONDS_BETWEEN_LINES = 10


def spinner(label: str, *, show: bool) -> contextlib.AbstractContextManager[object]:
    """Show a terminal that work of unknown length is going on."""
    console = Console(stderr=True, markup=False)
    return console.status(Text(label)) if show and console.is_terminal else contextlib.nullcontext()


@contextlib.contextmanager
def progress_bar(
    label: str, total: int, done: int, *, show: bool
) -> Iterator[Callable[[int], None]]:
    """Give a function that takes the number of runs just finished."""
    console = Console(stderr=True)
    words = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), words
    bar = Progress(*columns, console=console, disable=not (show and console.is_terminal))
    task = bar.add_task("", total=total)
    start, at_start, last_line = time.monotonic(), done, -math.inf

    def advance(runs: int) -> None:
        nonlocal done, last_line
        done += runs
        now, text = time.monotonic(), f"{label}: {done:,} of {total:,} runs"
        if at_start < done < total:
            left = (now - start) * (total - done) / (done - at_start)
            text += f", {timedelta(seconds=round(left))} left"
        elif done == at_start > 0:
            text += " already stored"
        bar.update(task, completed=done, description=text)
        due = done == total or now - last_line > _SECONDS_BETWEEN_LINES
        if show and due and not console.is_terminal:
            print(text, file=sys.stderr, flush=True)
            last_line = now

    with bar if not bar.disable else contextlib.nullcontext():
        advance(0)
        yield advance
