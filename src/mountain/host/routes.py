"""Routes that give a destination the congestion control lossy.

Ours copy the next hop of the route that the destination would take without
them, and carry their own protocol number. No other route is ever changed.
"""

import json
import subprocess
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any

from mountain import programs
from mountain.errors import MountainError

Prefix = IPv4Network | IPv6Network
Route = dict[str, Any]

PROTOCOL = "77"  # unassigned in /etc/iproute2/rt_protos
_UNICAST = "1"
# The least metric of each family: for IPv6, 0 stands for 1024.
_FIRST_METRIC = {4: 0, 6: 1}
_COPIED_METRICS = ("mtu", "advmss", "window", "initcwnd", "initrwnd", "hoplimit")


@dataclass(frozen=True)
class Table:
    """The main routing table of one IP version."""

    version: int
    routes: list[Route]

    @classmethod
    def read(cls, version: int) -> "Table":
        listing = run(["ip", f"-{version}", "-json", "-Numeric", "route", "show"])
        return cls(version, json.loads(listing or "[]"))

    def destination(self, route: Route) -> Prefix:
        default = "0.0.0.0/0" if self.version == 4 else "::/0"
        return ip_network(default if route["dst"] == "default" else route["dst"])

    def ours(self) -> list[Prefix]:
        return [self.destination(route) for route in self.routes if _is_ours(route)]

    def others(self) -> list[Route]:
        return [r for r in self.routes if not (_is_ours(r) or "from" in r or "tos" in r)]

    def additions(self, prefix: Prefix) -> dict[Prefix, list[str]]:
        """The routes, with their commands, that lead where this prefix does now, with lossy."""
        covering = [r for r in self.others() if _within(prefix, self.destination(r))]
        if not covering:
            raise MountainError(f"the main routing table has no route to all of {prefix}")
        best = min(covering, key=lambda r: (-self.destination(r).prefixlen, r.get("metric", 0)))
        if best.get("type", _UNICAST) not in (_UNICAST, "unicast"):
            raise MountainError(f"{prefix} is not reachable: its route {best['dst']} rejects it")
        if self._is_tied(prefix) and prefix.prefixlen == prefix.max_prefixlen:
            raise MountainError(
                f"{prefix} has a route of its own that none can outrank; "
                "raise its metric, or add `congctl lossy` to it"
            )
        parts: list[Prefix] = [*prefix.subnets()] if self._is_tied(prefix) else [prefix]
        # A part that has its own route is outside this prefix's route already.
        taken = {self.destination(r) for r in self.others()} - {prefix}
        words = [*_path(best), "congctl", "lossy", *_hops(best)]
        return {part: self._command("replace", part) + words for part in parts if part not in taken}

    def removal(self, prefix: Prefix) -> list[str]:
        return self._command("delete", prefix)

    def _command(self, verb: str, prefix: Prefix) -> list[str]:
        metric = str(_FIRST_METRIC[self.version])
        words = [verb, str(prefix), "proto", PROTOCOL, "metric", metric]
        return ["ip", f"-{self.version}", "route", *words]

    def _is_tied(self, prefix: Prefix) -> bool:
        """A route with the least metric can be outranked only by its two halves."""
        return any(
            self.destination(r) == prefix and r.get("metric", 0) <= _FIRST_METRIC[self.version]
            for r in self.others()
        )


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


def run(command: list[str]) -> str:
    program = programs.require({"ip": "iproute2"})["ip"]
    done = subprocess.run([program, *command[1:]], capture_output=True, text=True)
    if done.returncode:
        raise MountainError(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
    return done.stdout


def _is_ours(route: Route) -> bool:
    return str(route.get("protocol")) == PROTOCOL


def _within(inner: Prefix, outer: Prefix) -> bool:
    return inner.prefixlen >= outer.prefixlen and inner.network_address in outer


def _path(route: Route) -> list[str]:
    words = ["src", route["prefsrc"]] if "prefsrc" in route else []
    for metrics in route.get("metrics", ()):
        words += [w for key in _COPIED_METRICS if key in metrics for w in (key, str(metrics[key]))]
    return words


def _hops(route: Route) -> list[str]:
    if "nhid" in route:
        return ["nhid", str(route["nhid"])]
    if "nexthops" in route:
        return [
            word
            for hop in route["nexthops"]
            for word in ("nexthop", *_hop(hop), "weight", str(hop.get("weight", 1)))
        ]
    return _hop(route)


def _hop(hop: Route) -> list[str]:
    if "encap" in hop:
        raise MountainError("this destination's route is a tunnel; add `congctl lossy` to it")
    words = ["via", hop["gateway"]] if "gateway" in hop else []
    if "via" in hop:
        words = ["via", hop["via"]["family"], hop["via"]["host"]]
    return [*words, "dev", hop["dev"], *(["onlink"] if "onlink" in hop.get("flags", ()) else [])]
