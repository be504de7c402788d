"""Changes that have nothing to do with forwarding, and incremental builds with them."""

import contextlib
import random
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mountain.build.kbuild import Kbuild
from mountain.layout.symbols import Image, binutil

# From the start of the link to its end, with the section that each function goes to.
# The last two files also hold hot code.
PADDED = {
    "kernel/reboot.c": "",
    "kernel/locking/semaphore.c": "__sched",
    "mm/mmzone.c": "",
    "fs/filesystems.c": "noinstr",
    "lib/bcd.c": "",
    "drivers/tty/tty_baudrate.c": "",
    "net/netfilter/nf_nat_proto.c": "",
    "net/ipv4/ip_forward.c": "",
}
DRIVERS = {
    "watchdog": "CONFIG_WATCHDOG=y\nCONFIG_WATCHDOG_CORE=y\nCONFIG_SOFT_WATCHDOG=y\n",
    "dummy NIC": "CONFIG_DUMMY=y\n",
}


def nops(count: int) -> str:
    return f'asm volatile(".rept {count}; nop; .endr");'


def padding_size(name: str) -> int:
    return random.Random(name).randrange(100, 4000)


def padded(source: Path, name: str) -> str:
    """The file's text, with a function that nothing calls."""
    function = f"static {PADDED[name]} __used void padding(void) {{ {nops(padding_size(name))} }}"
    return f"{(source / name).read_text()}{function}\n"


@dataclass(frozen=True)
class Scratch:
    """A copy of a finished build."""

    kbuild: Kbuild
    origin: Path

    def pad(self, names: Iterable[str]) -> None:
        # kbuild looks for a source file in the build folder first, so the tree needs no copy.
        for name in names:
            (self.kbuild.build_dir / name).write_text(padded(self.kbuild.source_dir, name))

    def enable(self, driver: str) -> None:
        self.kbuild.merge({"driver.config": DRIVERS[driver]})

    def build(self) -> Image:
        self.kbuild.make("compiling", "vmlinux")
        return Image(shutil.copyfile(self.kbuild.build_dir / "vmlinux", self._new_image()))

    def links(self, names: Collection[str]) -> Iterator[Image]:
        """Pad no file, then one more each time, and repeat only the lab kernel's last link.

        That leaves the kallsyms table as it was, which lies behind all code and so moves none.
        """
        self.pad(names)
        changed = [str(Path(name).with_suffix(".o")) for name in names]
        self.kbuild.make("compiling", *changed)
        objects = binutil("ar", "t", "vmlinux.a", folder=self.origin).split()
        objects += [".vmlinux.export.o", "init/version-timestamp.o", ".tmp_vmlinux2.kallsyms.o"]
        for count in range(len(changed) + 1):
            image = self._new_image()
            inputs = [
                self.kbuild.build_dir / each if each in changed[:count] else each
                for each in objects
            ]
            script = "--script=arch/x86/kernel/vmlinux.lds"
            binutil(
                "ld", "-zmax-page-size=0x200000", script, "-o", image, *inputs, folder=self.origin
            )
            yield Image(image)

    def _new_image(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.kbuild.build_dir.parent), "vmlinux")


@contextlib.contextmanager
def scratch(finished: Kbuild) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="mountain-") as folder:
        copy = replace(finished, build_dir=Path(folder, "copy/out"))
        copy.start_from(finished)
        yield Scratch(copy, finished.build_dir)
