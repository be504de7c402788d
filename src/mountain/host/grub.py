"""Choose what GRUB boots, through two variables in its environment block.

/etc/grub.d/01_mountain reads them: one names the default entry, the other an entry to boot once.
GRUB_DEFAULT and saved_entry are never touched, so clearing the two puts everything back.
"""

import re
import shutil
from pathlib import Path

from mountain.errors import MountainError
from mountain.host import packages
from mountain.host.system import System, version_key

_MENU = "/boot/grub/grub.cfg"
_ENVIRONMENT = "/boot/grub/grubenv"
_SCRIPT = "/etc/grub.d/01_mountain"
_DEFAULT = "mountain_default"
_TRIAL = "mountain_trial"
_ENTRY = r"gnulinux-([^'>\s]+)-advanced-[^'>\s]*"
_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-*"
# GRUB overwrites the block in place, which checksums and copy-on-write do not allow.
_WRITABLE = ("ext2", "ext3", "ext4", "vfat", "xfs")


def absence(system: System) -> str | None:
    """Why it is not Debian's GRUB that boots this machine, if it is not."""
    for variable in system.glob(_LOADER_INFO):
        loader = variable.read_bytes()[4:].decode("utf-16-le", "replace").strip("\0")
        if not loader.startswith("GRUB"):
            return f"this machine was booted by {loader}"
    if not (system.path(_MENU).exists() and system.has("update-grub")):
        return "GRUB is not installed"
    if not any(word.startswith("BOOT_IMAGE=") for word in system.boot_arguments):
        return "this machine was not booted by GRUB"
    return None


def obstacle(system: System) -> str | None:
    """Why GRUB could not boot an entry just once, if it could not."""
    if reason := absence(system):
        return reason
    folder = Path(system.name(system.path(_ENVIRONMENT).resolve().parent))
    device, kind = "", "an unknown file system"
    depth = 0
    for fields in map(str.split, system.read("/proc/self/mountinfo").splitlines()):
        if folder.is_relative_to(fields[4]) and len(fields[4]) >= depth:
            depth, device, kind = len(fields[4]), fields[2], fields[fields.index("-") + 1]
    block = system.path(f"/sys/dev/block/{device}").resolve()
    if kind in _WRITABLE:
        if (block / "dm").is_dir():
            kind = "LVM or an encrypted volume"
        elif (block / "md").is_dir() or (block.parent / "md").is_dir():
            kind = "RAID"
        else:
            return None
    return f"{folder} is on {kind}, where GRUB cannot write down that it has tried a kernel"


def entries(system: System) -> dict[str, str]:
    """Each release's menu entry, as `default` names it. Reading the menu may need root."""
    section = system.read(_MENU).partition("### BEGIN /etc/grub.d/10_linux ###")[2]
    section = section.partition("### END")[0]
    submenu = re.search(r"'(gnulinux-advanced-[^']*)'", section)
    prefix = f"{submenu[1]}>" if submenu else ""
    return {match[2]: prefix + match[1] for match in re.finditer(f"'({_ENTRY})'", section)}


def default(system: System) -> str | None:
    return _release(system, _DEFAULT)


def next_trial(system: System) -> str | None:
    return _release(system, _TRIAL)


def own_default(system: System) -> str | None:
    """The administrator's GRUB_DEFAULT, unless it is the usual first entry."""
    files = [system.path("/etc/default/grub"), *system.glob("/etc/default/grub.d/*.cfg")]
    text = "\n".join(map(system.read, files))
    found = re.findall(r"(?m)^\s*(?:export )?GRUB_DEFAULT=([^#\n]*)", text)
    values = [value.strip("\"' ") for value in found]
    return values[-1] if values and values[-1] not in ("", "0") else None


def pin(system: System, release: str) -> None:
    if _DEFAULT not in system.read(_MENU):
        system.run("update-grub", shown=True)
    if _DEFAULT not in system.read(_MENU):
        raise MountainError(
            f"update-grub did not use {_SCRIPT}; it comes with {packages.SETTINGS}, "
            "and must be executable"
        )
    _set(system, f"{_DEFAULT}={_entry(system, release)}")


def boot_once(system: System, release: str) -> None:
    _set(system, f"{_TRIAL}={_entry(system, release)}")


def cancel_trial(system: System) -> None:
    _set(system, f"{_TRIAL}=")


def follow(system: System, installed: str | None = None) -> None:
    """Keep the default on a kernel that exists, and never hold back the distribution's updates."""
    pinned, menu = default(system), entries(system)
    if not (pinned and menu):
        return
    stock = sorted((each for each in menu if not packages.is_mountain(each)), key=version_key)
    if pinned not in menu:
        pinned = stock[-1] if stock else system.release
    elif installed in stock and pinned in stock:
        pinned = max(pinned, installed or "", key=version_key)
    if _variable(system, _DEFAULT) != _entry(system, pinned):
        pin(system, pinned)


def _entry(system: System, release: str) -> str:
    if entry := entries(system).get(release):
        return entry
    raise MountainError(f"{_MENU} has no entry for {release}; run update-grub")


def _variable(system: System, name: str) -> str:
    match = re.search(rf"(?m)^{name}=(.*)", system.read(_ENVIRONMENT))
    return match[1] if match else ""


def _release(system: System, name: str) -> str | None:
    match = re.search(f"{_ENTRY}$", _variable(system, name))
    return match[1] if match else None


def _set(system: System, assignment: str) -> None:
    """On a copy, for grub-editenv empties its file first, and a power cut would lose the pin."""
    block = system.path(_ENVIRONMENT).resolve()
    copy = block.with_name("grubenv.mountain")
    try:
        if block.exists():
            shutil.copy(block, copy)
        system.run("grub-editenv", copy, "set", assignment)
        # What GRUB is sent to must be on the disk first, and GRUB does not read journals.
        system.sync()
        copy.replace(block)
    finally:
        copy.unlink(missing_ok=True)
    system.sync()
