"""Find the external programs that a job needs, or say how to install them."""

import os
import shutil
from collections.abc import Mapping

from mountain.errors import MountainError

# An ordinary user's PATH lacks the folders that hold ip, tc and nft.
_ADMIN_PATH = ("/usr/sbin", "/sbin")


def find(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join((*os.get_exec_path(), *_ADMIN_PATH)))


def require(packages: Mapping[str, str]) -> dict[str, str]:
    """Given each program's Debian package, return each program's path."""
    found = {program: path for program in packages if (path := find(program))}
    if missing := [program for program in packages if program not in found]:
        names = " ".join(dict.fromkeys(packages[program] for program in missing))
        raise MountainError(f"missing {', '.join(missing)}; run: sudo apt-get install {names}")
    return found
