"""The brakes' names, counters and switch, whether they run in the kernel, as modules or as BPF."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from mountain.base import programs, sysctl
from mountain.base.errors import MountainError

SWITCH = "net.mountain.rx_brake"
OWN_COPY = "/opt/mountain"  # root's, where no package has brought mountaind
OWN_DIGEST = f"{OWN_COPY}/lib/mountain/digest"  # shows that the folder is that copy
PACKAGED = "/usr/bin/mountaind"
RUN = "/run/mountain"
_KERNELS = "/proc/net/mountain"


class Loaded(NamedTuple):
    """What mountaind has put into the kernel."""

    bbr3: str | None  # the name under which it is registered
    download_brake: bool


def loaded(root: Path | None = None) -> Loaded:
    try:
        state = dict(json.loads(_read(f"{RUN}/brakes.json", root)))
    except (ValueError, TypeError):
        state = {}
    return Loaded(state.get("bbr3"), bool(state.get("download_brake")))


def installed(root: Path | None = None) -> Path | None:
    """The mountaind that root may run."""
    name = f"{OWN_COPY}/bin/mountaind" if _read(OWN_DIGEST, root) else PACKAGED
    return path if (path := (root or sysctl.ROOT) / name[1:]).is_file() else None


def counters(root: Path | None = None) -> dict[str, int]:
    text = "\n".join(_read(name, root) for name in (_KERNELS, f"{RUN}/counters"))
    return {name: int(value) for name, value in re.findall(r"(?m)^(\w+) (-?\d+)$", text)}


def maker(control: str, root: Path | None = None) -> str | None:
    """Whose congestion control of this name the kernel has: "ours", "foreign" or nobody's.

    What mountaind has loaded does not count. CachyOS, for one, has another bbr3.
    """
    modules = _read(f"/lib/modules/{sysctl.read('kernel.osrelease', root)}/modules.dep", root)
    line = re.search(rf"(?m)^.*/tcp_{control}\.ko.*", modules)
    of_module = line and ("ours" if "mountain" in line[0] else "foreign")
    available = (sysctl.read(sysctl.AVAILABLE_CONTROLS, root) or "").split()
    if control not in available or control == loaded(root).bbr3:
        return of_module
    if of_module and _read(f"/sys/module/tcp_{control}/initstate", root):
        return of_module
    return "ours" if _read(_KERNELS, root) else "foreign"


def bbr3(root: Path | None = None) -> str | None:
    """The name that selects our bbr3."""
    return loaded(root).bbr3 or ("bbr3" if maker("bbr3", root) == "ours" else None)


def is_bpf(key: str, root: Path | None = None) -> bool:
    return key == SWITCH and loaded(root).download_brake


def read(key: str, root: Path | None = None) -> str | None:
    """Any sysctl, or the switch of mountaind that stands in for it."""
    if is_bpf(key, root):
        return _read(f"{RUN}/rx_brake", root) or None
    return sysctl.read(key, root)


def switches() -> dict[str, str]:
    """The settings that are numbers, and so not lossy's list of destinations."""
    found = sysctl.matching("net.mountain.*") | {SWITCH: read(SWITCH) or ""}
    return {key: value for key, value in found.items() if value.isdigit()}


def write(key: str, value: str) -> None:
    if not is_bpf(key):
        sysctl.write(key, value)
    elif program := installed() or programs.find("mountaind"):
        programs.output(str(program), "--set", f"rx_brake={value}", package="mountain")
    else:
        raise MountainError(f"cannot set {key}, because mountaind is not on the PATH")


def _read(name: str, root: Path | None) -> str:
    try:
        return ((root or sysctl.ROOT) / name[1:]).read_text(errors="replace").strip()
    except OSError:
        return ""
