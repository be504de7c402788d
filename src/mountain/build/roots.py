"""Debian's packages of any suite or architecture, unpacked into the cache."""

from collections.abc import Sequence
from pathlib import Path

from mountain.base import programs, progress
from mountain.build import apt, cache, process
from mountain.build.architectures import Architecture


def unpacked(packages: Sequence[str], arch: Architecture, suite: str | None = None) -> Path:
    """With their dependencies. None of their scripts is run. By default of the system's suite."""

    def unpack(top: Path) -> None:
        with (
            progress.step(f"Downloading Debian's packages for {arch.name}"),
            apt.archive(top.parent, suite, arch.debian) as archive,
        ):
            extract(archive.download(*packages, dependencies=True), top)
        for name in ("dev", "proc", "run", "sys"):
            (top / name).mkdir(exist_ok=True)
        # From Debian 13 on, packages put everything under /usr.
        for name in ("bin", "lib", "lib64", "sbin"):
            if (top / "usr" / name).exists() and not (top / name).exists():
                (top / name).symlink_to(f"usr/{name}")

    entry = cache.folder("download", f"guest-{arch.name}-{cache.digest(packages, suite)}")
    return cache.once(entry / "root", unpack, f"Debian's packages for {arch.name}")


def extract(packages: Sequence[Path], top: Path) -> None:
    programs.require({"dpkg-deb": "dpkg"})
    for package in packages:
        process.run(
            f"unpacking {package.name}", ["dpkg-deb", "--extract", package, top], top.parent
        )
