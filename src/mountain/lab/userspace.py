"""The root of a guest that cannot run this machine's programs: a few of Debian's, unpacked."""

from pathlib import Path

from mountain import programs
from mountain.build import apt, cache, process, progress
from mountain.build.architectures import NATIVE, Architecture

# What scenarios and `lab shell` run.
_PACKAGES = (
    *("busybox-static", "dash", "bash", "coreutils", "grep", "netbase"),
    *("iproute2", "ethtool", "nftables", "iputils-ping"),
)


def root(arch: Architecture) -> Path:
    if arch == NATIVE:
        return Path("/")
    entry = cache.folder("download", f"guest-{arch.name}-{cache.digest(_PACKAGES)}")
    if not (entry / "root").is_dir():
        with cache.locked():
            if not (entry / "root").is_dir():
                cache.claim(entry, f"Debian's programs for an {arch.name} guest")
                with progress.step(f"Downloading programs for the {arch.name} guest"):
                    _unpack(arch, entry)
    return entry / "root"


def _unpack(arch: Architecture, entry: Path) -> None:
    programs.require({"dpkg-deb": "dpkg"})
    with apt.archive(entry, architecture=arch.debian) as archive:
        top = archive.folder / "root"
        for package in archive.download(*_PACKAGES, dependencies=True):
            process.run(f"unpacking {package.name}", ["dpkg-deb", "--extract", package, top], entry)
        for name in ("dev", "proc", "run", "sys"):
            (top / name).mkdir(exist_ok=True)
        # From Debian 13 on, packages put everything under /usr.
        for name in ("bin", "lib", "sbin"):
            if not (top / name).exists():
                (top / name).symlink_to(f"usr/{name}")
        top.rename(entry / "root")
