"""Run the system's small tools, such as ip and tc, and hand back what they print."""

import os
import subprocess
from typing import Any

import msgspec

from mountain import programs
from mountain.errors import MountainError


def untranslated() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}


def last_line(output: bytes) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    return lines[-1].strip()[:300] if lines else "no message"


def output(program: str, *arguments: str, package: str = "iproute2") -> str:
    path = programs.require({program: package})[program]
    done = subprocess.run(
        [path, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=untranslated()
    )
    if done.returncode:
        raise MountainError(f"{program} {' '.join(arguments)}: {last_line(done.stderr)}")
    return done.stdout.decode(errors="replace")


def rows(program: str, *arguments: str) -> list[dict[str, Any]]:
    """The JSON output of ip or tc."""
    try:
        return msgspec.json.decode(output(program, "-json", *arguments), type=list[dict[str, Any]])
    except msgspec.DecodeError as error:
        raise MountainError(f"{program} {' '.join(arguments)}: unreadable output") from error
