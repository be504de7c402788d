"""A scratch copy of patched Linux, and the changes that the benchmark makes to it."""

import os
import random
import shutil

from mountain.build import cache, debian
from mountain.build.git import complaint, git
from mountain.build.source import Source
from mountain.errors import MountainError

# From the start of the link to its end. ip_forward.c and nf_nat_proto.c also hold hot code.
PADDED = (
    "kernel/reboot.c",
    "mm/mmzone.c",
    "fs/filesystems.c",
    "lib/bcd.c",
    "drivers/tty/tty_baudrate.c",
    "net/core/utils.c",
    "net/netfilter/nf_nat_proto.c",
    "net/ipv4/ip_forward.c",
)
DRIVERS = {
    "watchdog": "CONFIG_WATCHDOG=y\nCONFIG_WATCHDOG_CORE=y\nCONFIG_SOFT_WATCHDOG=y\n",
    "dummy NIC": "CONFIG_DUMMY=y\n",
}
PLANTED_IN = "net/ipv4/ip_forward.c"


def _nops(count: int) -> str:
    return f'asm volatile(".rept {count}; nop; .endr");'


class Tree:
    def __init__(self) -> None:
        source = Source(debian.tarball())
        entry = cache.folder("source", "layout-bench")
        self.path = entry / "linux"
        with cache.locked():
            source.prepare()
            cache.claim(entry, "scripts/bench-layout's scratch tree")
            cache.remove(self.path)
            shutil.copytree(source.tree, self.path, symlinks=True, copy_function=os.link)
        self.git("init", "-q")
        self.git("add", "--force", *PADDED)
        self.base = self.commit("Start")

    def git(self, *arguments: str, **variables: str) -> str:
        identity = ("-c", "user.name=bench-layout", "-c", "user.email=bench@example.org")
        done = git(self.path, *identity, *arguments, **variables)
        if done.returncode:
            raise MountainError(f"git {arguments[0]} failed: {complaint(done)}")
        return done.stdout.decode().strip()

    def commit(self, subject: str) -> str:
        self.git("commit", "-qam", subject)
        return self.git("rev-parse", "HEAD")

    def reset(self) -> None:
        self.git("reset", "-q", "--hard", self.base)

    def pad(self, name: str) -> str:
        """Add a function that nothing calls."""
        size = random.Random(name).randrange(100, 4000)
        cold = f"static void __used padding(void) {{ {_nops(size)} }}\n"
        self._write(name, (self.path / name).read_text() + cold)
        self.commit(f"Pad {name}")
        return f"{size:,} bytes in {name}"

    def slow_down(self, instructions: int) -> str:
        """Make each call of ip_forward() longer."""
        text = (self.path / PLANTED_IN).read_text()
        first = "\tif (skb->pkt_type != PACKET_HOST)\n"
        self._write(PLANTED_IN, text.replace(first, f"\t{_nops(instructions)}\n{first}"))
        return self.commit("Waste instructions")

    def _write(self, name: str, text: str) -> None:
        (self.path / name).unlink()  # it may be a hard link into the lab's source
        (self.path / name).write_text(text)
