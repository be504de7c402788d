"""Debian's Linux source, from the system or fetched without root."""

import os
import tempfile
from functools import partial
from pathlib import Path

from mountain.base import origin, programs, progress, release
from mountain.base.errors import MountainError
from mountain.build import apt, cache, process, roots
from mountain.build import series as known

INSTALLED = Path("/usr/src")
# The series that are in neither Debian 12 nor 13 themselves.
_SUITES = {"7.3": "trixie-backports"}
# Debian 12 has 6.12 only as an update, and a minimal system has no source for updates.
_UPDATES = "bookworm-security"


def default_series() -> str:
    return os.environ.get("MOUNTAIN_SERIES") or known.known_series()[0]


def series_to_install(running_release: str) -> str:
    """The running kernel's own if Mountain has it, so that an upgrade is never a step back."""
    own = origin.series_of(running_release)
    chosen = os.environ.get("MOUNTAIN_SERIES")
    return chosen or (own if own in known.known_series() else default_series())


def tarball(series: str | None = None) -> Path:
    """For the lab. Unless a series is asked for, $MOUNTAIN_SOURCE takes the place of Debian's."""
    if not series and (own := os.environ.get("MOUNTAIN_SOURCE")):
        return Path(own).expanduser()
    series = known.require(series or default_series())
    installed = _installed(series)
    return installed if installed.is_file() else _fetched(series, _package(series))


def newest(series: str | None = None) -> tuple[Path, str | None]:
    """A tarball and its package's version. A kernel to install must lack no fix that apt knows."""
    series = known.require(series or default_series())
    installed, candidate = source_versions(series)
    if series in _SUITES or not (candidate or _installed(series).is_file()):
        with apt.archive(Path(tempfile.gettempdir()), _foreign_suite(series)) as archive:
            candidate = archive.candidate(_package(series))
    if candidate in (None, installed) and _installed(series).is_file():
        return _installed(series), installed
    return _fetched(series, f"{_package(series)}-{cache.digest(candidate)}"), candidate


def discard_others(source: Path) -> None:
    """What `newest` fetched of this series before it fetched this one. Hold the cache's lock."""
    if source.parent.match("download-linux-source-*-*"):
        for entry in cache.matching(f"{source.parent.name.rpartition('-')[0]}-*"):
            if not entry.samefile(source.parent):
                cache.discard(entry)


def version_of(source: Path) -> str | None:
    """Of the package that a tarball in /usr/src came with."""
    for series in known.known_series():
        if source.resolve() == _installed(series).resolve():
            return source_versions(series)[0]
    return None


def source_versions(series: str) -> tuple[str | None, str | None]:
    """The source package's installed version, and the one that apt would fetch."""
    try:
        policy = programs.output(*release.policy_command(_package(series)), package="apt")
    except MountainError:
        return None, None
    return release.versions(policy)


def _package(series: str) -> str:
    return f"linux-source-{series}"


def _installed(series: str) -> Path:
    return INSTALLED / f"{_package(series)}.tar.xz"


def _foreign_suite(series: str) -> str | None:
    """Where to look for a series, unless the system's own sources have it."""
    if series in _SUITES:
        return _SUITES[series]
    return None if source_versions(series)[1] else _UPDATES


def _fetched(series: str, key: str) -> Path:
    path = cache.folder("download", key) / _installed(series).name
    if path.exists():
        return path
    with cache.locked():  # or `cache clean`, or another build, could discard it half-way
        return cache.once(path, partial(_download, series), f"Debian's {_package(series)}")


def _download(series: str, destination: Path) -> None:
    package, scratch = _package(series), destination.parent
    if not (programs.find("apt-get") and programs.find("dpkg-deb")):
        raise MountainError(f"cannot fetch {package} without apt. {apt.OWN_SOURCE}")
    with progress.step(f"Downloading {package}"):
        if suite := _foreign_suite(series):
            with apt.archive(scratch, suite) as archive:
                archive.download(package)[0].replace(scratch / "source.deb")
        else:
            job = f"fetching {package} (run `sudo apt-get update`, or use --source)"
            process.run(job, ["apt-get", "download", package], scratch)
        roots.extract(list(scratch.glob("*.deb")), scratch)
    (scratch / "usr/src" / destination.name).replace(destination)
