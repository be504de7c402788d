"""Run probes and loads over the wire, under one way of receiving, in virtual time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from mountain.base import sysctl
from mountain.lab.samples import read_counters
from mountain.vm import tools
from mountain.vm.machine import Machine, work_folder
from mountain.vm.network import sysctls
from rigs.receive import wire

# Mountain's other defaults would change the cost of a packet too.
_SAME_FOR_ALL = {"net.core.default_qdisc": "pfifo_fast", sysctl.CONTROL: "cubic"}
# Between runs nobody listens, and the complaints about it would join a flood.
_NO_ICMP = {"net.ipv4.icmp_msgs_per_sec": 0, "net.ipv4.icmp_msgs_burst": 0}


@dataclass(frozen=True)
class Mode:
    boot_arguments: tuple[str, ...] = ()
    script: str = ""


MODES = {
    "softirq": Mode(("mountain=off",)),
    "plain threads": Mode(
        ("mountain=off",), "for nic in eth0 eth1; do echo 1 >/sys/class/net/$nic/threaded; done"
    ),
    "mountain": Mode(),
    "mountain, no budget": Mode(script=sysctls({"net.mountain.napi_budget": 0})),
    "softirq with budget": Mode(("mountain.threaded_napi=0",)),
}


@dataclass(frozen=True)
class Run:
    """`tasks` are the words of guest/main.c."""

    tasks: Sequence[str]
    window_ms: int = 1000


class Sample(msgspec.Struct, frozen=True):
    elapsed_ns: int
    idle_ns: int
    hog_ns: int
    packets_read: int
    packets_unread: int
    ping_ns: list[int]
    ping_seen_ns: list[int]
    wake_ns: list[int]

    @property
    def busy_ns(self) -> int:
        """Of a guest with one CPU. In virtual time it is also the count of instructions."""
        return self.elapsed_ns - self.idle_ns

    @property
    def hog_share(self) -> float:
        return self.hog_ns / self.elapsed_ns

    @property
    def packets_per_s(self) -> float:
        return (self.packets_read + self.packets_unread) * 1e9 / self.elapsed_ns


@dataclass(frozen=True)
class Outcome:
    samples: dict[str, Sample]
    counters: dict[str, int]


def bursty_load() -> list[str]:
    return [f"bursty={seed}" for seed in range(1, 5)]


def two_cpus(machine: Machine) -> Machine:
    """The first takes every interrupt."""
    return replace(machine, cpus=2, boot_arguments=[*machine.boot_arguments, "irqaffinity=0"])


def measure(
    machine: Machine, nic: str, mode: str, runs: Mapping[str, Run], flood: wire.Flood | None = None
) -> Outcome:
    """One boot, and `runs` in turn. A `flood` starts with the first and lasts through all."""
    machine = wire.attach(machine, nic, flood)
    machine = replace(
        machine, boot_arguments=[*machine.boot_arguments, *MODES[mode].boot_arguments]
    )
    script = [sysctls(_SAME_FOR_ALL), MODES[mode].script, wire.setup()]
    script.append(sysctls(_NO_ICMP if flood else {}))
    for number, run in enumerate(runs.values()):
        listen = [replace(flood, seeds=0 if number else flood.seeds).task] if flood else []
        words = " ".join([*run.tasks, *listen])
        script.append(f"./receive {run.window_ms} {words} >{number}.json")
    script.append("[ ! -e /proc/net/mountain ] || /run/busybox cat /proc/net/mountain >counters")
    with work_folder(receive=tools.program(wire.PROGRAM, machine.arch)) as work:
        machine.run("\n".join(script), work)
        samples = {
            run: msgspec.json.decode((work / f"{number}.json").read_bytes(), type=Sample)
            for number, run in enumerate(runs)
        }
        return Outcome(samples, read_counters(work / "counters"))
