"""Keep the list of lossy destinations, and give it to the kernel now and at each boot.

No route is involved, and none of our code runs at boot: the system sets one sysctl from a file.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from mountain.base import programs, sysctl
from mountain.base.errors import MountainError
from mountain.host import routes, services
from mountain.host.plan import Plan
from mountain.host.system import System

Prefix = IPv4Network | IPv6Network

LIST = "/etc/mountain/lossy"
_KEY = "net.mountain.lossy_destinations"
_SETTING = "/etc/sysctl.d/70-mountain-lossy.conf"
_MODULE = "/etc/modules-load.d/mountain-lossy.conf"
_HEADING = f"# Written by `mountain lossy` from {LIST}.\n"

# What used to keep the routes up to date. It ran a user's copy of Mountain as root.
_UNITS = "/etc/systemd/system"
_TIMER = "mountain-lossy.timer"
_OLD_UNITS = (
    f"{_UNITS}/timers.target.wants/{_TIMER}",
    f"{_UNITS}/multi-user.target.wants/mountain-lossy.service",
    f"{_UNITS}/{_TIMER}",
    f"{_UNITS}/mountain-lossy.service",
)


@dataclass(frozen=True)
class Destination:
    prefix: str
    active: bool  # the kernel has it


def parse(text: str) -> Prefix:
    try:
        prefix = ip_network(text, strict=False)
        exact = ip_network(text.partition("/")[0]).network_address == prefix.network_address
    except ValueError as error:
        raise MountainError(
            f"{text!r} is not an address or prefix, such as 192.0.2.0/24 or 2001:db8::1"
        ) from error
    if "%" in text or prefix.is_loopback or prefix.is_multicast or prefix.is_link_local:
        raise MountainError(f"{text} is not across a link that lossy could help with")
    if not exact:
        raise MountainError(f"{text} has host bits set; did you mean {prefix}?")
    return prefix


def saved(system: System) -> list[Prefix]:
    lines = (_content(system, LIST) or "").splitlines()
    found = []
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            try:
                found.append(parse(text))
            except MountainError as error:
                raise MountainError(f"{LIST}, line {number}: {error}") from error
    return list(dict.fromkeys(found))


def destinations(system: System) -> list[Destination]:
    active = set(system.sysctl(_KEY).split())
    return [Destination(prefix, prefix in active) for prefix in map(str, saved(system))]


def plan_add(system: System, prefixes: Sequence[Prefix]) -> Plan:
    plan = Plan()
    plan.add("", _require_kernel, system)  # a kernel that takes no list stops all of it
    plan.extend(_plan(system, list(dict.fromkeys([*saved(system), *prefixes])), saves=True))
    return plan


def plan_remove(system: System, prefixes: Sequence[Prefix]) -> Plan:
    before = saved(system)
    for prefix in prefixes:
        if prefix not in before:
            raise MountainError(f"{prefix} was not added; see `mountain lossy list`")
    rest = [prefix for prefix in before if prefix not in prefixes]
    return _plan(system, rest, saves=True, tells_kernel=_takes_a_list(system))


def plan_clear(system: System) -> Plan:
    """Without reading the list, which may be damaged."""
    return _plan(system, [], saves=True)


def plan_apply(system: System) -> Plan:
    return _plan(system, saved(system))


def plan_tidying(system: System) -> Plan:
    """All that can be done with a damaged list."""
    return _plan(system, None)


def old_units(system: System) -> list[str]:
    return [unit for unit in _OLD_UNITS if os.path.lexists(system.path(unit))]


def migrate(system: System) -> None:
    """As `apply`, but an old kernel or a damaged list is left for `status` to report."""
    system.require_root()
    try:
        prefixes = saved(system)
    except MountainError:
        prefixes = None
    _plan(system, prefixes, tells_kernel=_loads(system)).carry_out()


def _plan(
    system: System, prefixes: list[Prefix] | None, *, saves: bool = False, tells_kernel: bool = True
) -> Plan:
    """Take out the old routes and units. Put `prefixes` in force, unless they are unknown."""
    plan, units = Plan(), old_units(system)
    listed = " ".join(map(str, prefixes or ()))
    if f"{_UNITS}/{_TIMER}" in units and system.has_systemd:
        plan.add("", system.call, "systemctl", "stop", _TIMER)
    if saves:  # the list comes first: whatever fails afterwards, `remove` can then undo
        _plan_file(plan, system, LIST, "".join(f"{each}\n" for each in prefixes or ()) or None)
    for unit in units:
        plan.add(f"delete {unit}", system.path(unit).unlink, missing_ok=True)
    if prefixes is not None:
        # The dash lets a kernel without lossy boot with no complaint.
        for name, line in ((_SETTING, f"-{_KEY} = {listed}"), (_MODULE, "tcp_lossy")):
            _plan_file(plan, system, name, f"{_HEADING}{line}\n" if prefixes else None)
    for command in routes.removals():
        plan.add(shlex.join(command), programs.iproute, *command)
    if units:
        plan.add("", services.reload, system)
    if prefixes is not None and tells_kernel and system.sysctl(_KEY) != listed:
        plan.add(f"set {_KEY} = {listed}" if listed else f"empty {_KEY}", _tell, system, listed)
    return plan


def _plan_file(plan: Plan, system: System, name: str, text: str | None) -> None:
    if _content(system, name) == text:
        return
    if text is None:
        plan.add(f"delete {name}", _delete, system, name)
    else:
        plan.add(f"write {name}", system.write, name, text)


def _tell(system: System, listed: str) -> None:
    _require_kernel(system)
    system.set_sysctl(_KEY, f"{listed}\n")


def _takes_a_list(system: System) -> bool:
    return sysctl.path(_KEY, system.root).exists()


def _loads(system: System) -> bool:
    if not _takes_a_list(system):
        system.call("modprobe", "--quiet", "tcp_lossy")
    return _takes_a_list(system)


def _require_kernel(system: System) -> None:
    if _loads(system):
        return
    if "lossy" in system.sysctl(sysctl.AVAILABLE_CONTROLS).split():
        raise MountainError(
            "this kernel's lossy is too old to take a list of destinations; "
            "run `mountain install` again, and reboot"
        )
    raise MountainError(
        "this kernel has no congestion control lossy; boot Mountain, or install its modules"
    )


def _content(system: System, name: str) -> str | None:
    path = system.path(name)
    return path.read_text(errors="replace") if path.exists() else None


def _delete(system: System, name: str) -> None:
    system.path(name).unlink(missing_ok=True)
    folder = system.path(name).parent
    emptied = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
    if emptied and (name == LIST or _is_unowned(system, system.name(folder))):
        folder.rmdir()


def _is_unowned(system: System, folder: str) -> bool:
    """A small Debian 13 has no /etc/sysctl.d until we make it."""
    return system.call("dpkg-query", "--search", folder).returncode == 1
