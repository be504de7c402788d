"""Find and run external programs, or say how to install them."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mountain.base.errors import MountainError

Row = dict[str, Any]

_MESSAGE_LENGTH = 300


def _search_path() -> str:
    """An ordinary user's PATH lacks the folders that hold ip, tc and nft."""
    return os.pathsep.join((*os.get_exec_path(), "/usr/sbin", "/sbin"))


def find(program: str) -> str | None:
    return shutil.which(program, path=_search_path())


def missing(packages: Mapping[str, str]) -> MountainError:
    """Given the Debian package of each thing that is missing."""
    names = " ".join(dict.fromkeys(packages.values()))
    return MountainError(f"missing {', '.join(packages)}; run: sudo apt-get install {names}")


def require(packages: Mapping[str, str]) -> dict[str, str]:
    """Given each program's Debian package, return each program's path."""
    found = {program: path for program in packages if (path := find(program))}
    if lacking := {program: packages[program] for program in packages if program not in found}:
        raise missing(lacking)
    return found


def environment() -> dict[str, str]:
    """Ours, but with messages in English, which can be parsed, and with root's programs."""
    return os.environ | {"LC_ALL": "C", "PATH": _search_path()}


def checked(done: subprocess.CompletedProcess[str]) -> str:
    """What a program printed, or an error with its complaint."""
    if done.returncode:
        reason = " ".join((done.stderr or "see its output above").split())[-_MESSAGE_LENGTH:]
        name, *arguments = map(str, done.args)
        raise MountainError(f"`{' '.join([Path(name).name, *arguments])}` failed: {reason}")
    return done.stdout or ""


def output(
    program: str, *arguments: str | Path, package: str, folder: Path | None = None, stdin: str = ""
) -> str:
    """Run a short job. build.process runs long ones."""
    command = [require({program: package})[program], *arguments]
    return checked(
        subprocess.run(
            command,
            cwd=folder,
            env=environment(),
            input=stdin,
            capture_output=True,
            errors="replace",
        )
    )


def iproute(program: str, *arguments: str) -> str:
    """Run ip or tc."""
    return output(program, *arguments, package="iproute2")


def rows(program: str, *arguments: str, run: Callable[..., str] = iproute) -> list[Row]:
    """The answer of ip or tc."""
    try:
        return list(json.loads(run(program, "-json", *arguments) or "[]"))
    except ValueError as error:
        raise MountainError(f"{program} {' '.join(arguments)}: unreadable output") from error


def last_line(printed: bytes) -> str:
    lines = printed.decode(errors="replace").strip().splitlines()
    return lines[-1].strip()[:_MESSAGE_LENGTH] if lines else "no message"
