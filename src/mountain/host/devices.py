"""Network devices: their qdiscs, and whether they receive in threads."""

from dataclasses import dataclass

from mountain.host.system import System


@dataclass(frozen=True)
class Queues:
    device: str
    kinds: set[str]
    packets: int
    configured: bool  # what the kernel attaches by itself has no handle, and cannot be tuned


def hardware(system: System) -> list[str]:
    return [path.parent.name for path in system.glob("/sys/class/net/*/device/")]


def wireless(system: System) -> list[str]:
    return [path.parent.name for path in system.glob("/sys/class/net/*/phy80211/")]


def threaded(system: System) -> list[str]:
    return [name for name in hardware(system) if attribute(system, name, "threaded") == "1"]


def attribute(system: System, device: str, name: str) -> str:
    return system.read(f"/sys/class/net/{device}/{name}")


def set_threaded(system: System, device: str, on: bool) -> None:
    system.path(f"/sys/class/net/{device}/threaded").write_text(str(int(on)))


def forwards(system: System) -> bool:
    switches = system.glob("/proc/sys/net/ipv[46]/conf/*/forwarding")
    return any(system.read(path) not in ("", "0") for path in switches)


def queues(system: System) -> list[Queues]:
    rows = system.rows("tc", "-statistics", "qdisc", "show")
    egress = [row for row in rows if row["kind"] not in ("ingress", "clsact")]
    found = []
    for device in dict.fromkeys(row["dev"] for row in egress):
        tree = [row for row in egress if row["dev"] == device]
        leaves = [row for row in tree if row["kind"] != "mq"]
        packets = sum(row.get("packets", 0) for row in leaves)
        configured = any(row["handle"] != "0:" for row in tree)
        found.append(Queues(device, {row["kind"] for row in leaves}, packets, configured))
    return found


def with_default_qdisc(system: System, kind: str) -> list[str]:
    """Devices on which the kernel put this qdisc, and nobody has touched it since."""
    return [
        each.device
        for each in queues(system)
        if each.kinds == {kind} and not each.configured
        if not system.ask("tc", "filter", "show", "dev", each.device).strip()
    ]


def renew_qdisc(system: System, device: str) -> None:
    """Deleting a root makes the kernel attach today's default, which still looks untouched."""
    kind = system.sysctl("net.core.default_qdisc")
    system.run("tc", "qdisc", "replace", "dev", device, "root", "handle", "1:", kind)
    system.run("tc", "qdisc", "delete", "dev", device, "root")
