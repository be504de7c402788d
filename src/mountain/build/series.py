"""Recognise a Linux tree, and load the files and patches that suit its version."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mountain.base import folders
from mountain.base.errors import MountainError
from mountain.base.release import version_key

NAME = re.compile(r"\d+\.\d+")
_INCLUDED_BY = {"kernel/sched/idle.c": "kernel/sched/build_policy.c"}
# What editors and a stray kbuild leave among our files.
_LITTER = re.compile(r"^\.(?!kunitconfig$|gitignore$)|^#|~$|\.(o|a|ko|orig|rej)$")


@dataclass(frozen=True)
class PatchSet:
    series: str
    files: dict[str, bytes]  # by path in the Linux tree
    patches: dict[str, bytes]  # by file name, in the order they apply


def hooked(patches: Iterable[bytes]) -> list[str]:
    """The files of Linux that these patches change."""
    found = re.findall(rb"^(?:--- a|\+\+\+ b)/(\S+)", b"".join(patches), re.MULTILINE)
    return sorted({name.decode() for name in found})


def hooked_objects(patches: Iterable[bytes]) -> list[str]:
    """What kbuild compiles those files into."""
    names = (_INCLUDED_BY.get(name, name) for name in hooked(patches))
    return [name.removesuffix(".c") + ".o" for name in names if name.endswith(".c")]


def known_series() -> list[str]:
    """Oldest first."""
    names = (path.name for path in (folders.kernel_dir() / "patches").iterdir() if path.is_dir())
    return sorted((name for name in names if NAME.fullmatch(name)), key=version_key)


def linux_version(tree: Path) -> str:
    if not tree.is_dir():
        raise MountainError(f"{tree}: no such folder")
    makefile = tree / "Makefile"
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    if not (version := version_in(text)) or not (tree / "Kconfig").is_file():
        raise MountainError(f"{tree} is not the top of a Linux source tree")
    return version


def version_in(makefile: str) -> str | None:
    fields = dict(re.findall(r"^(VERSION|PATCHLEVEL|SUBLEVEL) *= *(\d+)", makefile, re.MULTILINE))
    return "{VERSION}.{PATCHLEVEL}.{SUBLEVEL}".format_map(fields) if len(fields) == 3 else None


def series_for(version: str) -> str:
    """The version's own series or, between two known ones, the nearer."""

    def position(version: str) -> tuple[int, int]:
        major, minor, *_ = version_key(version)
        return major, minor

    def distance(series: str) -> int:
        # Linux starts a new major number after about twenty releases.
        major, minor = position(series)
        return abs((major - wanted[0]) * 20 + minor - wanted[1])

    known, wanted = known_series(), position(version)
    if not position(known[0]) <= wanted <= position(known[-1]):
        raise MountainError(
            f"Linux {version} is not supported; Mountain has patches for {', '.join(known)}"
        )
    return min(known, key=lambda series: (position(series) != wanted, distance(series)))


def untested_warning(version: str, series: str) -> str | None:
    if version.startswith(f"{series}."):
        return None
    return f"Linux {version} is untested; using the patches for {series}"


def require(series: str) -> str:
    if series not in (known := known_series()):
        raise MountainError(f"no series {series}; Mountain has patches for {', '.join(known)}")
    return series


def load(series: str) -> PatchSet:
    require(series)
    root = folders.kernel_dir() / "files"
    files = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted(root.rglob("*"))
        if path.is_file() and not _LITTER.search(path.name)
    }
    patches = sorted((folders.kernel_dir() / "patches" / series).glob("[!.]*.patch"))
    return PatchSet(series, files, {path.name: path.read_bytes() for path in patches})
