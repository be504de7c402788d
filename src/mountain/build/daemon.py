"""mountaind: the one that a package brought, or else one that is built into the cache."""

import os
import platform
from functools import partial
from importlib import metadata
from pathlib import Path

from mountain.base import files, folders, programs, progress, release
from mountain.base.errors import MountainError
from mountain.build import cache, process, roots
from mountain.build.architectures import ARM64, NATIVE, Architecture

PACKAGED = folders.PACKAGE / "mountaind"
# What is linked in, besides the C library.
LIBRARIES = ("libbpf-dev", "libelf-dev", "libzstd-dev", "zlib1g-dev")

_SOURCES = ("daemon", "kernel/files/net/mountain/lib", "kernel/sim/shim.h")
_HEADERS = ("bpf/libbpf.h", "libelf.h", "zstd.h", "zlib.h")
_DEBIAN = f"sudo apt-get install make gcc clang {{bpftool}} {' '.join(LIBRARIES)}"
_INSTALL = {
    "ubuntu": _DEBIAN.format(bpftool="linux-tools-generic"),
    "debian": _DEBIAN.format(bpftool="bpftool"),
    "arch": "sudo pacman -S --needed make gcc clang bpf libbpf libelf zstd zlib",
    "fedora": "sudo dnf install make gcc clang bpftool libbpf-devel elfutils-libelf-devel "
    "libzstd-devel zlib-devel",
}


def own_architecture() -> Architecture:
    return ARM64 if platform.machine() == "aarch64" else NATIVE


def program(arch: Architecture | None = None, *, sanitized: bool = False) -> Path:
    """For this machine unless `arch` says otherwise. Several callers may ask at once."""
    arch = arch or own_architecture()
    if PACKAGED.is_file() and arch == own_architecture() and not sanitized:
        return PACKAGED
    options = [f"VERSION={metadata.version('mountain-kernel')}"]
    if sanitized:
        options.append("SANITIZE=1")
    elif _family() in ("arch", "fedora"):  # they ship no static libbpf
        options.append("STATIC=")
    sources = files.fingerprint(folders.kernel_dir().parent, _SOURCES)
    key = cache.digest(sources, options, arch, release.of_system())
    path = cache.folder("build", f"mountaind-{key}") / "mountaind"
    return cache.once(path, partial(_build, arch, options), f"mountaind for {arch.name}")


def sysroot(arch: Architecture) -> Path:
    """Where LIBRARIES are."""
    return Path("/") if arch == own_architecture() else roots.unpacked(LIBRARIES, arch)


def _family() -> str:
    system = release.of_system()
    names = f"{system.get('ID', '')} {system.get('ID_LIKE', '')}".split()
    return next((name for name in names if name in _INSTALL), "debian")


def _bpftool() -> str | None:
    """Ubuntu's command is a wrapper that fails unless the tools match the running kernel."""
    versions = sorted(Path("/usr/lib/linux-tools").glob("*/bpftool"))
    return str(versions[-1]) if versions else programs.find("bpftool")


def _require_tools() -> None:
    missing = [name for name in ("make", "gcc", "clang") if not programs.find(name)]
    missing += [] if _bpftool() else ["bpftool"]
    missing += [name for name in _HEADERS if not Path("/usr/include", name).exists()]
    if missing:
        raise MountainError(
            f"building mountaind needs {', '.join(missing)}; run: {_INSTALL[_family()]}"
        )


def _build(arch: Architecture, options: list[str], program: Path) -> None:
    _require_tools()
    if arch != own_architecture():
        programs.require({arch.gcc: f"crossbuild-essential-{arch.debian}"})
        options = [*options, f"CC={arch.gcc}", f"LIBRARIES={sysroot(arch)}"]
    # make cannot name files whose paths have spaces, so it is given only relative ones.
    folder = program.parent
    (folder / "daemon").mkdir()
    (folder / "kernel").symlink_to(folders.kernel_dir())
    for child in folders.kernel_dir().with_name("daemon").iterdir():
        (folder / "daemon" / child.name).symlink_to(child)
    command = ["make", f"-j{len(os.sched_getaffinity(0))}", "O=../made", "CC=gcc", *options]
    command.append(f"BPFTOOL={_bpftool()}")
    environment = {"PATH": programs.environment()["PATH"], "TMPDIR": str(folder)}
    with progress.step("Building mountaind"):
        process.run("building mountaind", command, folder / "daemon", environment=environment)
    files.write(program, (folder / "made/mountaind").read_bytes(), 0o755)
