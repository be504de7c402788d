"""Drive Linux's own build system, with the output in a folder apart from the source."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from mountain.base import folders, programs, progress
from mountain.base.errors import MountainError
from mountain.build import cache, process
from mountain.build.architectures import NATIVE, Architecture
from mountain.build.flavours import Flavour

CCACHE_LINKS = Path("/usr/lib/ccache")
_PROGRAMS = {
    "make": "make",
    "gcc": "gcc",
    "ld": "binutils",
    "strip": "binutils",
    "flex": "flex",
    "bison": "bison",
    "bc": "bc",
    "perl": "perl",
    "git": "git",
}
_HEADERS = {"stdio.h": "libc6-dev", "gelf.h": "libelf-dev"}
# For bindeb-pkg, and for what distributions configure: BTF, symbol versions, signing, compression.
_PACKAGING_PROGRAMS = {
    "dpkg-buildpackage": "dpkg-dev",
    "dh_builddeb": "debhelper",
    "depmod": "kmod",
    "xz": "xz-utils",
    **{name: name for name in ("cpio", "openssl", "pahole", "rsync", "zstd")},
}
_PACKAGING_HEADERS = {"openssl/bio.h": "libssl-dev", "elfutils/libdw.h": "libdw-dev"}
_OPTION = re.compile(r"^(?:(CONFIG_\w+)=(.*?)|# (CONFIG_\w+) is not set)\s*$", re.MULTILINE)
_COMPILED = re.compile(r"  (CC|AS) ")


def environment() -> dict[str, str]:
    """Only what is named here reaches kbuild, which obeys ARCH, MAKEFLAGS, KCFLAGS and more."""
    kept = re.compile(r"PATH|HOME|TMPDIR|CCACHE_\w+")
    passed = {name: value for name, value in os.environ.items() if kept.fullmatch(name)}
    if listing := os.environ.get("LSMOD"):  # for localmodconfig, which runs in another folder
        passed["LSMOD"] = str(Path(listing).absolute())
    if os.environ.get("MOUNTAIN_CCACHE") and CCACHE_LINKS.is_dir():
        # CC="ccache gcc" would change each command line, and kbuild would compile everything anew.
        passed["PATH"] = os.pathsep.join([str(CCACHE_LINKS), *os.get_exec_path()])
    return passed | {
        # With these fixed, equal sources give equal images.
        "KBUILD_BUILD_USER": "mountain",
        "KBUILD_BUILD_HOST": "mountain",
        "KBUILD_BUILD_VERSION": "1",
        "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
    }


def require_host(arch: Architecture = NATIVE) -> None:
    """Elsewhere, plain gcc would be given x86-64's code and options."""
    if arch == NATIVE and (machine := platform.machine()) != "x86_64":
        raise MountainError(
            f"the lab and the packages need an x86-64 machine, and this one is {machine}; "
            "for a kernel that runs here, use `mountain patch` on this machine's Linux source"
        )


def require_tools(arch: Architecture = NATIVE, *, packaging: bool = False) -> None:
    """Name everything that is missing at once, so that one apt command is enough."""
    require_host(arch)
    needed = _PROGRAMS | {arch.gcc: arch.gcc_package} | (_PACKAGING_PROGRAMS if packaging else {})
    missing = {name: package for name, package in needed.items() if not programs.find(name)}
    for header, package in (_HEADERS | (_PACKAGING_HEADERS if packaging else {})).items():
        if "gcc" in missing or not _has_header(header):
            missing[header] = package
    if missing:
        raise programs.missing(missing)


def require_plain_cache() -> None:
    if bad := re.search(r"[\s:#$%;'\"\\()&|*?]", str(folders.cache_dir().resolve())):
        raise MountainError(
            f"Linux cannot be built under {folders.cache_dir()}, because of the {bad[0]!r}; "
            "set MOUNTAIN_CACHE_DIR to a plainer path"
        )


def _has_header(header: str) -> bool:
    probe = f"#include <{header}>\n".encode()
    result = subprocess.run(["gcc", "-E", "-"], input=probe, env=environment(), capture_output=True)
    return result.returncode == 0


def options(text: str) -> dict[str, str]:
    return {name or unset: value if name else "n" for name, value, unset in _OPTION.findall(text)}


@dataclass(frozen=True)
class Kbuild:
    source_dir: Path
    build_dir: Path
    flavour: Flavour

    def make(self, job: str, *arguments: str, on_line: Callable[[str], None] | None = None) -> None:
        jobs = len(os.sched_getaffinity(0))
        command = ["make", "-C", str(self.source_dir), f"O={self.build_dir}", f"-j{jobs}"]
        self._run(job, [*command, *self.flavour.make_arguments, *arguments], on_line)

    @property
    def _configured(self) -> cache.Stamp:
        return cache.Stamp(self.build_dir.with_name("configured.stamp"))

    def is_configured(self, state: str) -> bool:
        return self._configured.read() == state and (self.build_dir / ".config").exists()

    def configure(
        self, fragments: Mapping[str, str], state: str = "", optional: Collection[str] = ()
    ) -> None:
        """From tinyconfig. `state` stands for all that decides the outcome."""
        self._configured.clear()
        self.build_dir.mkdir(exist_ok=True)
        self.make("configuring", "tinyconfig")
        self.merge(fragments, optional)
        self._configured.write(state)

    def start_from(self, origin: "Kbuild") -> None:
        """Take its files, unless this has some. Sources that differ must be newer than those."""

        def copy(out: Path) -> None:
            with progress.step("Copying the compiled files"):
                shutil.copytree(origin.build_dir, out, symlinks=True)
            # kbuild repeats each command that has changed. Only tools/ names the build folder.
            moved = out / "tools" if origin.source_dir == self.source_dir else out
            for record in moved.rglob(".*.cmd"):
                text = record.read_text().replace(str(origin.build_dir), str(self.build_dir))
                record.write_text(text.replace(str(origin.source_dir), str(self.source_dir)))

        cache.once(self.build_dir, copy)

    def merge(self, fragments: Mapping[str, str], optional: Collection[str] = ()) -> None:
        """Lay fragments over the present .config, and fail unless all but `optional` hold."""
        # merge_config.sh splits paths at spaces, so it gets copies with plain names.
        for name, text in fragments.items():
            (self.build_dir / name).write_text(text)
        merge = self.source_dir / "scripts/kconfig/merge_config.sh"
        self._run("configuring", ["sh", str(merge), "-m", ".config", *fragments])
        self.make("configuring", "olddefconfig")

        wanted = options("\n".join(fragments.values()))
        wanted = {key: to for key, to in wanted.items() if key not in optional}
        actual = options((self.build_dir / ".config").read_text())
        if lost := [f"{key}={to}" for key, to in wanted.items() if actual.get(key, "n") != to]:
            raise MountainError(
                f"Kconfig dropped {', '.join(lost)}: not in this Linux, or a dependency is unmet"
            )

    def compile(self, title: str) -> None:
        cold = not (self.build_dir / self.flavour.product).exists()
        total = self.flavour.objects if cold else None
        done = sum(1 for _ in self.build_dir.rglob("*.o")) if cold else 0
        warnings = []
        with progress.step(title, total, done) as advance:

            def watch(line: str) -> None:
                if _COMPILED.match(line):
                    advance()
                elif "warning:" in line.lower():
                    warnings.append(line.rstrip())

            modules = ["modules"] if self.flavour.modules else []
            self.make("compiling", self.flavour.target, *modules, on_line=watch)
        for warning in warnings:
            progress.say(warning)

    def modules(self) -> list[Path]:
        if not self.flavour.modules:
            return []
        objects = (self.build_dir / "modules.order").read_text().split()
        return [(self.build_dir / name).with_suffix(".ko") for name in objects]

    def release(self) -> str:
        return (self.build_dir / "include/config/kernel.release").read_text().strip()

    def _run(
        self, job: str, command: list[str], on_line: Callable[[str], None] | None = None
    ) -> None:
        log = self.build_dir / "build.log"
        process.run(
            job, command, self.build_dir, environment=environment(), log=log, on_line=on_line
        )
