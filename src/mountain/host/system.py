"""The machine's files and programs. Everything passes through here, so tests can swap the root."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from mountain.base import files, programs, sysctl
from mountain.base.errors import MountainError

STATE = "/var/lib/mountain"


class System:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root

    @property
    def release(self) -> str:
        return self.read("/proc/sys/kernel/osrelease")

    @property
    def boot_arguments(self) -> list[str]:
        return self.read("/proc/cmdline").split()

    @property
    def privileged(self) -> bool:
        return os.geteuid() == 0

    @property
    def has_systemd(self) -> bool:
        return self.path("/run/systemd/system").is_dir()

    def require_root(self) -> None:
        if not self.privileged:
            raise MountainError("this needs root; run it with sudo, or try --dry-run")

    def path(self, name: str | Path) -> Path:
        return self.root / str(name).lstrip("/")

    def name(self, path: Path) -> str:
        return f"/{path.relative_to(self.root)}"

    def glob(self, pattern: str) -> list[Path]:
        return sorted(self.root.glob(pattern.lstrip("/")))

    def read(self, name: str | Path) -> str:
        """A Path is taken as it is. Empty if unreadable, as is much of sysfs much of the time."""
        try:
            path = name if isinstance(name, Path) else self.path(name)
            return path.read_text("utf-8-sig", errors="replace").strip()
        except OSError:
            return ""

    def read_json(self, name: str) -> dict[str, Any]:
        """Our own notes. Damaged ones count as none, for they are read at boot."""
        try:
            return dict(json.loads(self.read(name)))
        except (ValueError, TypeError):
            return {}

    def write(self, name: str, text: str) -> None:
        """All or nothing, also if the power fails."""
        path = self.path(name)
        for folder in reversed(path.parents):
            if not folder.is_dir():
                folder.mkdir()
                folder.chmod(0o755)  # whatever the umask: status reads them without root
        files.write(path, text.encode(), 0o644)

    def sysctl(self, key: str) -> str:
        return sysctl.read(key, self.root) or ""

    def set_sysctl(self, key: str, value: str) -> None:
        sysctl.write(key, value, self.root)

    def free_bytes(self, name: str) -> int:
        return shutil.disk_usage(self.path(name)).free

    def has(self, program: str) -> bool:
        return programs.find(program) is not None

    def is_running(self, pid: object) -> bool:
        """/proc may hide other users' processes."""
        try:
            return isinstance(pid, int) and pid > 0 and os.getpgid(pid) >= 0
        except (OSError, OverflowError):
            return False

    def sync(self) -> None:
        os.sync()

    def call(self, *command: str | Path, shown: bool = False) -> subprocess.CompletedProcess[str]:
        """With `shown`, the program's output goes to our stderr."""
        program = programs.find(str(command[0]))
        if not program:
            return subprocess.CompletedProcess(command, 127, "", f"{command[0]} is not installed")
        return subprocess.run(
            [program, *command[1:]],
            env=programs.environment() | {"DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            stdout=2 if shown else subprocess.PIPE,
            stderr=None if shown else subprocess.PIPE,
            errors="replace",
            umask=0o022,
        )

    def run(self, *command: str | Path, shown: bool = False) -> str:
        return programs.checked(self.call(*command, shown=shown))

    def ask(self, *command: str | Path) -> str:
        """What a query prints, whether or not it succeeds."""
        return self.call(*command).stdout

    def rows(self, program: str, *words: str) -> list[dict[str, Any]]:
        """The answer of ip or tc."""
        try:
            return programs.rows(program, *words, run=self.ask)
        except MountainError:
            return []
