"""Keep the list of lossy destinations, and make routes and boot units follow it."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mountain.errors import MountainError
from mountain.host import profile, routes
from mountain.host.routes import Prefix, Table
from mountain.host.system import System

LIST = Path("/etc/mountain/lossy")
_UNITS = Path("/etc/systemd/system")
_SERVICE = _UNITS / "mountain-lossy.service"
_TIMER = _UNITS / "mountain-lossy.timer"
_ENABLED = (
    (_UNITS / "multi-user.target.wants" / _SERVICE.name, _SERVICE),
    (_UNITS / "timers.target.wants" / _TIMER.name, _TIMER),
)
_AVAILABLE = Path("/proc/sys/net/ipv4/tcp_available_congestion_control")

_SERVICE_TEXT = """\
[Unit]
Description=Mountain: routes for lossy destinations
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""
_TIMER_TEXT = """\
[Unit]
Description=Mountain: make lossy routes follow the gateway

[Timer]
OnActiveSec=1min
OnUnitInactiveSec=1min
AccuracySec=10s

[Install]
WantedBy=timers.target
"""


@dataclass
class Plan:
    """What a command changes. A file's content is text, a link's target, or None to delete it."""

    commands: list[list[str]] = field(default_factory=list)
    files: dict[Path, str | Path | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def describe(self) -> list[str]:
        return [shlex.join(command) for command in self.commands] + [
            f"{'delete' if content is None else 'write'} {path}"
            for path, content in self.files.items()
        ]


@dataclass(frozen=True)
class Destination:
    prefix: str
    active: bool  # its routes are in place


def saved() -> list[Prefix]:
    lines = LIST.read_text(errors="replace").splitlines() if LIST.exists() else []
    found = []
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            try:
                found.append(routes.parse(text))
            except MountainError as error:
                raise MountainError(f"{LIST}, line {number}: {error}") from error
    return list(dict.fromkeys(found))


def destinations() -> list[Destination]:
    def is_active(prefix: Prefix) -> bool:
        table = Table.read(prefix.version)
        try:
            return set(table.additions(prefix)) <= set(table.ours())
        except MountainError:
            return False

    return [Destination(str(prefix), is_active(prefix)) for prefix in saved()]


def plan_add(prefixes: Sequence[Prefix]) -> Plan:
    for prefix in prefixes:
        Table.read(prefix.version).additions(prefix)  # refuse now what could not be routed
    plan = _plan(list(dict.fromkeys([*saved(), *prefixes])))
    if not _has_systemd():
        plan.warnings.append("systemd is not running: run `mountain lossy apply` at each boot")
    return plan


def plan_remove(prefixes: Sequence[Prefix]) -> Plan:
    before = saved()
    for prefix in prefixes:
        if prefix not in before:
            raise MountainError(f"{prefix} was not added; see `mountain lossy list`")
    return _plan([prefix for prefix in before if prefix not in prefixes])


def plan_clear() -> Plan:
    """Without reading the list, which may be damaged."""
    return _plan([])


def plan_apply() -> Plan:
    return _plan_routes(saved())


def carry_out(plan: Plan) -> None:
    if os.geteuid() != 0:
        raise MountainError("changing routes needs root; run this with sudo, or try --dry-run")
    if any("congctl" in command for command in plan.commands):
        _require_lossy()
    if plan.files.get(_TIMER, "") is None:
        _systemctl("stop", _TIMER.name)
    # The list comes first: whatever fails afterwards, `remove` can then undo.
    for path, content in plan.files.items():
        _put(path, content)
    for command in plan.commands:
        routes.run(command)
    if _SERVICE in plan.files or _TIMER in plan.files:
        _systemctl("daemon-reload")
    if plan.files.get(_TIMER):
        _systemctl("start", _TIMER.name)


def _plan(prefixes: list[Prefix]) -> Plan:
    plan = _plan_routes(prefixes)
    wanted: dict[Path, str | Path] = {
        LIST: "".join(f"{prefix}\n" for prefix in prefixes),
        _SERVICE: _SERVICE_TEXT.format(command=_boot_command()),
        _TIMER: _TIMER_TEXT,
        **dict(_ENABLED),
    }
    for path, content in wanted.items():
        if _content(path) != (content if prefixes else None):
            plan.files[path] = content if prefixes else None
    return plan


def _plan_routes(prefixes: list[Prefix]) -> Plan:
    plan = Plan()
    for version in (4, 6):
        table = Table.read(version)
        wanted: dict[Prefix, list[str]] = {}
        for prefix in (prefix for prefix in prefixes if prefix.version == version):
            try:
                wanted |= table.additions(prefix)
            except MountainError as error:
                plan.warnings.append(str(error))
        plan.commands += [table.removal(prefix) for prefix in table.ours() if prefix not in wanted]
        plan.commands += wanted.values()
    return plan


def _boot_command() -> str:
    """The settings package's copy if there is one: it is root's, and outlasts a checkout."""
    if Path(profile.HOOK).exists():
        return "/usr/bin/python3 -I -m mountain lossy apply --quiet"
    python = sys.executable.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{python}" -m mountain lossy apply --quiet'


def _require_lossy() -> None:
    if "lossy" not in _AVAILABLE.read_text().split():
        System().call("modprobe", "--quiet", "tcp_lossy")
    if "lossy" not in _AVAILABLE.read_text().split():
        raise MountainError(
            "this kernel has no congestion control lossy; boot Mountain, or install its modules"
        )


def _content(path: Path) -> str | Path | None:
    if path.is_symlink():
        return path.readlink()
    return path.read_text(errors="replace") if path.exists() else None


def _put(path: Path, content: str | Path | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        if path == LIST and not any(path.parent.iterdir()):
            path.parent.rmdir()
        return
    if isinstance(content, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(content)
    else:
        System().write(str(path), content)


def _has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir() and bool(shutil.which("systemctl"))


def _systemctl(*words: str) -> None:
    if _has_systemd():
        done = System().call("systemctl", *words)
        if done.returncode and words[0] != "stop":
            reason = " ".join(done.stderr.split())
            raise MountainError(f"`systemctl {' '.join(words)}` failed: {reason}")
