"""Find the routes that `mountain lossy add` used to make.

Each of those copied a next hop, and so could take its destination out of a VPN.
"""

from mountain.base import programs

_PROTOCOL = "77"
_METRIC = {4: 0, 6: 1}


def removals() -> list[list[str]]:
    found = []
    for version, metric in _METRIC.items():
        ip = ["ip", f"-{version}"]
        for route in programs.rows(*ip, "-Numeric", "route", "show"):
            if _is_ours(route) and route.get("metric", 0) == metric:
                words = [route["dst"], "proto", _PROTOCOL, "metric", str(metric)]
                found.append([*ip, "route", "delete", *words])
    return found


def _is_ours(route: programs.Row) -> bool:
    """The protocol number is unassigned, so another program may use it too."""
    return str(route.get("protocol")) == _PROTOCOL and any(
        metrics.get("congestion") == "lossy" for metrics in route.get("metrics", ())
    )
