"""Debian's own kernels, unpatched, made ready for a guest to boot."""

import lzma
import re
import shutil
import struct
from functools import partial
from pathlib import Path

from mountain.base import programs, progress
from mountain.base.errors import MountainError
from mountain.base.release import version_key
from mountain.build import apt, cache, process, roots
from mountain.build.architectures import NATIVE, Architecture

SUITES = {
    "6.1": "bookworm",
    "6.12": "trixie",
    "6.18": "trixie-backports",
    "7.3": "trixie-backports",
}

BOOT_ARGUMENTS = (
    "lab_modules=1",
    "lockdown=integrity",  # as under Secure Boot
    # These only save time.
    "cryptomgr.notests",
    "initcall_blacklist=jent_mod_init,trace_eval_init,init_kprobe_trace,tracer_init_tracefs",
)
# Loaded by the initramfs: what mounts the guest's root, and congestion controls, because only
# the first network namespace can have those loaded on demand.
_AT_BOOT = ("virtio_pci", "9pnet_virtio", "9p", "tcp_bbr", "tcp_hybla", "tcp_veno")
# The rest of those that a guest could have a use for load on demand.
_KEPT = re.compile(
    r"kernel/(crypto|lib|fs/(9p|netfs|fscache)|drivers/virtio|drivers/net/(ppp|slip))/.*"
    r"|kernel/net/(802|9p|bridge|core|ipv4|ipv6|llc|netfilter|sched|xfrm)/.*"
    r"|kernel/drivers/net/[^/]*"
)


def image(version: str, arch: Architecture = NATIVE) -> Path:
    """The newest that Debian had of that version of Linux when it was first asked for."""
    if version not in SUITES:
        raise MountainError(f"no Debian kernel {version!r}; the choices are {', '.join(SUITES)}")
    entry = cache.folder("download", f"debian-{version}-{arch.name}")
    title = f"Debian's Linux {version} for {arch.name}"
    return cache.once(entry / "kernel", partial(_fetch, version, arch), title) / "debian-image"


def modules(image: Path) -> Path | None:
    """What belongs in /lib/modules, if `image` is one of these kernels."""
    return image.with_name("modules") if image.name == "debian-image" else None


def boot_modules(image: Path) -> list[Path]:
    """In the order in which they load."""
    if not (top := modules(image)):
        return []
    (folder,) = top.iterdir()
    return [folder / name for name in _with_dependencies(folder, _AT_BOOT)]


def _fetch(version: str, arch: Architecture, kernel: Path) -> None:
    downloading = progress.step(f"Downloading Debian's Linux {version}")
    with downloading, apt.archive(kernel.parent, SUITES[version], arch.debian) as archive:
        names = archive.run("listing kernels", "apt-cache", "pkgnames", "linux-").split()
        pattern = rf"linux-image-({re.escape(version)}\.[\d.-]+(?:\+deb\d+)?-{arch.debian})"
        releases = [found[1] for name in names if (found := re.fullmatch(pattern, name))]
        if not releases:
            raise MountainError(f"Debian's {archive.suite} no longer has Linux {version}")
        release = max(releases, key=version_key)
        # From 6.19 on, the image and the modules are packages of their own.
        split = [f"linux-binary-{release}", f"linux-modules-{release}"]
        packages = archive.download(*(split if split[0] in names else [f"linux-image-{release}"]))
        roots.extract(packages, top := archive.folder / "root")
        _keep_modules(next(top.glob(f"**/lib/modules/{release}")), kernel / "modules" / release)
        packed = next(path for path in top.rglob("vmlinuz*") if not path.is_symlink())
        if arch == NATIVE:
            _unpack_image(packed, kernel / "debian-image")
        else:
            packed.rename(kernel / "debian-image")


def _unpack_image(packed: Path, target: Path) -> None:
    """An emulated CPU would spend seconds of each boot on this."""
    data = packed.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)  # Linux's x86 boot protocol
    start = (data[0x1F1] + 1) * 512 + offset
    payload = data[start : start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        target.write_bytes(lzma.decompress(payload))
    else:
        packed.write_bytes(payload)
        programs.output("zstd", "--decompress", packed, "-o", target, package="zstd")


def _keep_modules(source: Path, target: Path) -> None:
    """Uncompressed, since busybox loads them."""
    target.mkdir(parents=True)
    for listing in source.glob("modules.*"):
        shutil.copy(listing, target)
    for path in source.rglob("*.ko*"):
        name = str(path.relative_to(source))
        if _KEPT.fullmatch(name):
            kept = target / name.removesuffix(".xz")
            kept.parent.mkdir(parents=True, exist_ok=True)
            data = path.read_bytes()
            kept.write_bytes(lzma.decompress(data) if path.suffix == ".xz" else data)
    root = source.with_name("depmod")
    (root / "lib").mkdir(parents=True)
    (root / "lib/modules").symlink_to(target.parent)
    depmod = programs.require({"depmod": "kmod"})["depmod"]
    process.run("indexing the modules", [depmod, "--basedir", root, target.name], target)


def _with_dependencies(folder: Path, names: tuple[str, ...]) -> list[str]:
    """A name that has no file is built in."""
    lines = [line.split() for line in (folder / "modules.dep").read_text().splitlines()]
    needs = {Path(own).stem: [*reversed(rest), own.rstrip(":")] for own, *rest in lines}
    return list(dict.fromkeys(path for name in names for path in needs.get(name, ())))
