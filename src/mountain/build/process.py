"""Run a long job so that no part of it outlives us, and explain its failure."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mountain.base import folders
from mountain.base.errors import MountainError
from mountain.build.transaction import uninterrupted

_GRACE_SECONDS = 5
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
# Not a file's name, such as error.o.
_ERROR = re.compile(r"\berror\b(?![./-]\w)|undefined reference|\*\*\*|^(E|tar|xz): ", re.IGNORECASE)


def disk_full() -> MountainError:
    return MountainError(
        f"the disk is full under {folders.cache_dir()}; free some space, "
        "run `mountain cache clean`, or point MOUNTAIN_CACHE_DIR at another disk"
    )


def run(
    job: str,
    command: Sequence[str | Path],
    folder: Path,
    *,
    environment: Mapping[str, str] | None = None,
    log: Path | None = None,
    on_line: Callable[[str], None] | None = None,
) -> str:
    """Returns all that it printed."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**(environment or os.environ), "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                if on_line:
                    on_line(line)
            process.wait()
        except BaseException:
            _stop(process)
            raise
    output = "".join(lines)
    if process.returncode and _DISK_FULL.search(output):
        raise disk_full()
    if log:
        log.write_text(output)
    if process.returncode:
        last = lines[-1] if lines else f"exit status {process.returncode}"
        reason = next(filter(_ERROR.search, lines), last).strip()
        raise MountainError(f"{job} failed: {reason}" + (f" (see {log})" if log else ""))
    return output


def _stop(process: subprocess.Popen[str]) -> None:
    """Ask first: on SIGTERM make deletes half-written objects, which would look up to date."""
    with uninterrupted(), contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)  # raises once the whole group is gone
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
