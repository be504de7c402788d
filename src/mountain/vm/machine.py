"""Boot a kernel, run a script in it, and fail if the kernel complains or goes quiet."""

import contextlib
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mountain.base.errors import MountainError
from mountain.build import images, kbuild
from mountain.build.architectures import NATIVE, Architecture
from mountain.vm import distribution, qemu, tools, userspace

SILENCE_S = 300
_CONSOLE_LINES_SHOWN = 80
_STRICT = ("loglevel=5", "panic=-1", "panic_on_warn=1", "oops=panic")
_COMPLAINT = re.compile(
    r"^\[[ \d.]+\].*(BUG:|WARNING:|Oops|Kernel panic|UBSAN:|detected stall|blocked for more than)"
)


class GuestError(MountainError):
    """The guest did not finish cleanly."""


@dataclass(frozen=True)
class Machine:
    """`image` is a kernel for QEMU or, with `user_mode`, a User-mode Linux program.
    Modules that were built with it are loaded first.

    Virtual time makes figures independent of the host's speed and load, but runs
    one CPU at a time: finding races takes several `cpus` in real time.
    """

    image: Path
    user_mode: bool = False
    cpus: int = 1
    virtual_time: bool = True
    boot_arguments: Sequence[str] = ()
    silence_s: float = SILENCE_S
    qemu_arguments: Sequence[str] = ()
    awaits_power_off: bool = True
    arch: Architecture = NATIVE
    root: Path | None = None  # the guest's programs, if not the usual ones

    @property
    def unpatched(self) -> bool:
        """Is the kernel a distribution's own?"""
        return distribution.modules(self.image) is not None

    def run(
        self,
        script: str,
        work: Path,
        *,
        on_progress: Callable[[float], None] = lambda seconds: None,
        stop: threading.Event | None = None,
    ) -> str:
        """Run `script` under `sh -e` as root, in `work`, and return the console's text."""
        self._prepare(script, work)
        lines, silent = self._console(self._command(work), on_progress, stop)
        _judge(lines, f"the guest was silent for {self.silence_s:g} s" if silent else None)
        return "\n".join(lines)

    def boot(self, initramfs: Path) -> str:
        """Leave a QEMU guest to the init in `initramfs`, and return the console's text.

        No folders are shared, and the caller judges the outcome, which may be a panic.
        """
        return "\n".join(self._console(self._qemu(initramfs))[0])

    def shell(self, script: str, work: Path) -> int:
        """Give the terminal to the guest, and return the script's exit status."""
        self._prepare(f"trap 'echo $? >/run/lab/status' EXIT\n{script}", work)
        subprocess.run(self._command(work), check=False)
        if not (work / "status").exists():
            raise GuestError("the guest stopped before its shell had ended")
        return int((work / "status").read_text())

    def _prepare(self, script: str, work: Path) -> None:
        loading = []
        for name, module in images.modules_of(self.image).items():
            shutil.copyfile(module, work / name)
            loading.append(f"/run/busybox insmod {shlex.quote(name)}")
        if "mountain=off" in self.boot_arguments:
            loading.clear()  # they would refuse
        (work / "run.sh").write_text("\n".join([*loading, script, ""]))

    def _console(
        self,
        command: list[str],
        on_progress: Callable[[float], None] = lambda seconds: None,
        stop: threading.Event | None = None,
    ) -> tuple[list[str], bool]:
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        ) as guest:
            try:
                return self._watch(guest, on_progress, stop or threading.Event())
            finally:
                os.killpg(guest.pid, signal.SIGKILL)

    def _watch(
        self,
        guest: subprocess.Popen[bytes],
        on_progress: Callable[[float], None],
        stop: threading.Event,
    ) -> tuple[list[str], bool]:
        """Collect the console until it closes. Also says whether it fell silent instead."""
        assert guest.stdout
        lines: list[str] = []
        pending = b""
        heard = time.monotonic()
        while time.monotonic() - heard < self.silence_s:
            if stop.is_set():
                raise GuestError("the guest was stopped")
            if not select.select([guest.stdout], [], [], 0.2)[0]:
                continue
            chunk = os.read(guest.stdout.fileno(), 1 << 16)
            *whole, pending = (pending + (chunk or b"\n")).split(b"\n")
            for line in (raw.decode(errors="replace").rstrip() for raw in whole):
                if progress := re.fullmatch(r"mountain-lab: at (\d+)", line):
                    on_progress(int(progress[1]) / 1000)
                elif line:
                    lines.append(line)
            if not chunk or (not self.awaits_power_off and "mountain-lab: exit 0" in lines):
                return lines, False
            heard = time.monotonic()
        return lines, True

    def _command(self, work: Path) -> list[str]:
        if self.user_mode:
            return self._user_mode(work)
        initramfs = tools.initramfs(self.arch, distribution.boot_modules(self.image))
        shares = [("root", self._root(), ",readonly=on"), ("work", str(work), "")]
        if modules := distribution.modules(self.image):
            shares.append(("modules", str(modules), ",readonly=on"))
        return self._qemu(initramfs, *shares)

    def _qemu(self, initramfs: Path, *shares: tuple[str, str, str]) -> list[str]:
        arguments = list(distribution.BOOT_ARGUMENTS) if self.unpatched else []
        arguments += [*qemu.BOARDS[self.arch].boot_arguments, *_STRICT, *self.boot_arguments]
        command = [*qemu.command(self.arch, cpus=self.cpus), "-no-reboot"]
        if self.virtual_time:
            command += ["-icount", "shift=0,sleep=off"]
        if self.virtual_time and self.arch == NATIVE:
            arguments.append("tsc_early_khz=1000000")  # a cycle is an instruction
        command += ["-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"]
        command += ["-kernel", str(self.image), "-initrd", str(initramfs)]
        for tag, path, access in shares:
            options = f"mount_tag={tag},security_model=none,multidevs=remap{access}"
            command += ["-virtfs", f"local,path={path.replace(',', ',,')},{options}"]
        return [*command, *self.qemu_arguments, "-append", " ".join(arguments)]

    def _user_mode(self, work: Path) -> list[str]:
        command = [str(self.image), f"mem={qemu.MEMORY_MB}M", f"initrd={tools.initramfs()}"]
        command += ["con=null", "con0=fd:0,fd:1", f"uml_dir={work}", f'lab_work="{work}"']
        command.append(f'lab_root="{self._root()}"')
        if self.virtual_time:
            # The jitter entropy source would wait for ever for its work to take time.
            command += ["time-travel=inf-cpu", "initcall_blacklist=jent_mod_init"]
        return qemu.tethered(*command, *_STRICT, *self.boot_arguments)

    def _root(self) -> str:
        return str(self.root or userspace.root(self.arch))


@contextlib.contextmanager
def work_folder(**programs: Path) -> Iterator[Path]:
    """A temporary folder for a guest to work in, with a copy of each program under its keyword."""
    with tempfile.TemporaryDirectory(prefix="mountain-") as work:
        for name, program in programs.items():
            shutil.copy(program, Path(work, name))
        yield Path(work)


def require_engine(*, user_mode: bool, arch: Architecture = NATIVE) -> None:
    """Fail now, not after a kernel has been built, if a guest could not be started."""
    kbuild.require_host(arch)
    if not user_mode:
        qemu.BOARDS[arch].program()
    tools.initramfs(arch)


def _judge(lines: list[str], silence: str | None) -> None:
    complaints = [number for number, line in enumerate(lines) if _COMPLAINT.search(line)]
    if complaints:
        shown = lines[max(complaints[0] - 5, 0) :][:_CONSOLE_LINES_SHOWN]
        raise GuestError("\n".join(["the kernel complained. Its console:", *shown]))
    if "mountain-lab: exit 0" in lines and not silence:
        return
    for line in lines:
        if line.startswith("mountain-lab: error: "):
            raise GuestError(line.removeprefix("mountain-lab: error: "))
    cause = silence or "the guest did not finish its script"
    raise GuestError("\n".join([f"{cause}. Its console:", *lines[-_CONSOLE_LINES_SHOWN:]]))
