"""Show on stderr how a long step is getting on: a bar on a terminal, plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_SECONDS_BETWEEN_LINES = 20


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def step(
    title: str, total: int | None = None, done: float = 0, unit: str = "files"
) -> Iterator[Callable[..., None]]:
    """Yield a function to call for each unit done. The total is an estimate, or unknown."""
    start = last_line = time.monotonic()
    bar = None
    if sys.stderr.isatty():
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        task = bar.add_task(title, total=1 if total else None)
    else:
        say(f"{title}...")

    def advance(units: float = 1) -> None:
        nonlocal done, last_line
        done += units
        share = min(done / total, 0.99) if total else 0
        if bar:
            bar.update(task, completed=share)
        elif (now := time.monotonic()) - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            percent = f", about {share:.0%}" if total else ""
            say(f"{title}: {round(done, 1):g} {unit}{percent}, {now - start:.0f} s")

    with bar or contextlib.nullcontext():
        yield advance
    say(f"{title}: done in {time.monotonic() - start:.0f} s")
