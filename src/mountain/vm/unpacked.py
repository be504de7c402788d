"""Packages that only guests use, unpacked into the cache because installing them would do harm.

busybox-static would replace busybox and rebuild the initramfs, and servers would start listening.
"""

import os
import platform
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from mountain.base import programs, progress
from mountain.base.errors import MountainError
from mountain.base.folders import cache_dir
from mountain.build import cache, process, roots

_PROGRAM_FOLDERS = ("usr/sbin", "usr/bin", "sbin", "bin")


def root(package: str) -> Path:
    """Where the package's files are: / if it is installed or there is no apt, or else the cache."""
    if not all(map(programs.find, ("apt-get", "dpkg-deb", "dpkg-query"))) or _is_installed(package):
        return Path("/")
    # They use the system's libraries, so another release needs its own.
    release = cache.digest(platform.freedesktop_os_release())
    return cache.once(cache_dir() / "guest" / f"{package}-{release}", partial(_unpack, package))


def program(name: str, package: str) -> Path:
    top = root(package)
    for folder in _PROGRAM_FOLDERS:
        if (top / folder / name).is_file():
            return top / folder / name
    return Path(programs.require({name: package})[name])


def command(name: str, package: str) -> list[str]:
    """Runs the program with the libraries that came with it, which the system lacks."""
    top, path = root(package), str(program(name, package))
    if top == Path("/"):
        return [path]
    folders = (str(folder) for lib in ("lib", "usr/lib") for folder in top.glob(f"{lib}/*-linux-*"))
    libraries = os.pathsep.join(folders)
    return ["env", f"LD_LIBRARY_PATH={libraries}", path] if libraries else [path]


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", package]
    return "installed" in subprocess.run(query, capture_output=True, text=True).stdout.split()


def _unpack(package: str, top: Path) -> None:
    """None of the packages' scripts is run, and nothing needs root."""
    folder, job = top.parent, f"fetching {package}"
    with progress.step(f"Unpacking {package} for the lab's guests"):
        try:
            simulate = ["apt-get", "install", "--simulate", "--no-install-recommends", package]
            plan = process.run(job, simulate, folder)
            # Another C library would not suit the system's loader.
            libraries = re.findall(r"^Inst (lib(?!c6 )\S+) ", plan, re.MULTILINE)
            process.run(job, ["apt-get", "download", package, *libraries], folder)
        except MountainError as error:
            raise MountainError(f"{error}; `sudo apt-get update` may help") from error
        roots.extract(sorted(folder.glob("*.deb")), top)


if __name__ == "__main__":
    try:
        for wanted in sys.argv[1:]:
            root(wanted)
    except (MountainError, OSError) as failure:
        sys.exit(f"Error: {failure}")
