"""Make what a guest needs besides its kernel: the initramfs and the traffic agent."""

import hashlib
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from mountain.base import folders, programs
from mountain.base.errors import MountainError
from mountain.base.folders import cache_dir
from mountain.build import cache
from mountain.build.architectures import NATIVE, Architecture
from mountain.vm import unpacked, userspace

_INIT = Path(__file__).with_name("init.sh")
_PROGRAMS = folders.PACKAGE / "lab/guest"


def initramfs(arch: Architecture = NATIVE, modules: Sequence[Path] = ()) -> Path:
    """It loads `modules`, in that order."""
    found = programs.require({"cpio": "cpio", "ldd": "libc-bin"})
    if arch == NATIVE:
        busybox = unpacked.program("busybox", "busybox-static")
    else:
        busybox = userspace.root(arch) / "bin/busybox"

    def pack(target: Path) -> None:
        if subprocess.run([found["ldd"], busybox], capture_output=True).returncode == 0:
            raise MountainError(
                f"the lab needs a statically linked busybox, which {busybox} is not"
            )
        contents = {"bin/busybox": busybox, "init": _INIT}
        contents |= {f"{number:02}-{module.name}": module for number, module in enumerate(modules)}
        folder = target.parent
        (folder / "bin").mkdir()
        for name, source in contents.items():
            shutil.copy(source, folder / name)
        (folder / "init").chmod(0o755)
        options = ("-o", "-H", "newc", "-R", "0:0", "-O", target)
        listing = "\n".join(["bin", *contents, ""])
        programs.output("cpio", *options, package="cpio", folder=folder, stdin=listing)

    return _cached("initramfs", [busybox, _INIT, *modules], pack)


def program(name: str | Path, arch: Architecture = NATIVE) -> Path:
    """Compiled from the folder of that name in lab/guest, or from any folder given whole."""
    package = "build-essential" if arch == NATIVE else f"crossbuild-essential-{arch.debian}"
    sources = sorted((_PROGRAMS / name).glob("*.[ch]"))

    def compile_(target: Path) -> None:
        units = [source for source in sources if source.suffix == ".c"]
        programs.output(arch.gcc, "-O2", "-Wall", "-pthread", "-o", target, *units, package=package)

    return _cached(f"{Path(name).name}-{arch.name}", sources, compile_)


def _cached(name: str, inputs: list[Path], make: Callable[[Path], None]) -> Path:
    key = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:16]
    return cache.once(cache_dir() / "guest" / f"{name}-{key}", make)
