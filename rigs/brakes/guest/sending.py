"""bbr3 and bbr3vanilla through loss, false alarms, ECN marks and pauses."""

import time
from collections.abc import Callable
from typing import Any

from .service import RUN, Brakes
from .wire import Transfer, fresh_line, line, netstat, set_sysctl, shell

MBIT = 8
RTT_MS = 60


def start() -> None:
    Brakes("--bbr3")
    assert (RUN / "brakes.json").exists()


def _each(check: Callable[[Transfer], dict[str, Any]]) -> dict[str, Any]:
    seen = {}
    for control in ("bbr3", "bbr3vanilla"):
        fresh_line("server", MBIT, RTT_MS)
        with Transfer(down=False, control=control) as upload:
            time.sleep(2)
            before, resent = netstat("client"), upload.info("retransmits")
            seen[control] = check(upload) | {"retransmits": upload.info("retransmits") - resent}
            seen[control] |= {name: n - before[name] for name, n in netstat("client").items()}
    return seen


def _line(more: str = "") -> None:
    line("server", MBIT, more, RTT_MS)


def losses() -> dict[str, Any]:
    def check(upload: Transfer) -> dict[str, Any]:
        _line("loss 0.5%")
        seen = {"scattered": upload.watch(3)}
        _line("loss 100%")
        time.sleep(1)
        _line()
        return seen | {"after_outage": upload.watch(after_s=4)}

    return _each(check)


def false_alarm() -> dict[str, Any]:
    """The ACKs are held up for longer than the retransmission timer waits."""

    def check(upload: Transfer) -> dict[str, Any]:
        shell("tc -netns router qdisc replace dev client root netem delay 500ms")
        time.sleep(0.45)
        shell("tc -netns router qdisc change dev client root netem delay 0ms rate 1gbit")
        return {"after": upload.watch(after_s=0.6)}

    return _each(check)


def marks() -> dict[str, Any]:
    def check(upload: Transfer) -> dict[str, Any]:
        _line("loss 30% ecn")
        return {"during": upload.watch(after_s=2), "marked": upload.info("marked")}

    set_sysctl("client", "net.ipv4.tcp_ecn", 1)
    seen = _each(check)
    set_sysctl("client", "net.ipv4.tcp_ecn", 2)
    return seen


def pause() -> dict[str, Any]:
    """It is longer than the time between two ProbeRTTs, and does the work of one."""

    def check(upload: Transfer) -> dict[str, Any]:
        upload.sending.clear()
        time.sleep(8)
        upload.sending.set()
        return {"after": upload.watch(0.4, after_s=RTT_MS / 1000)}

    return _each(check)
