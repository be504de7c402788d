"""Build and boot each architecture with mitigations and the function tracer on."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from layout_bench.tree import Tree
from mountain import programs
from mountain.build import FLAVOURS, Kernel
from mountain.build.flavours import Flavour
from mountain.errors import MountainError
from mountain.lab.vm import Machine
from mountain.layout import builds, caches, compare, hotlist, nat
from mountain.layout.symbols import Image

RECIPES = {
    "x86-64": replace(FLAVOURS["lab"], objects=1100),
    "arm64": Flavour((), 750, ("ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"), "Image"),
    "arm": Flavour((), 750, ("ARCH=arm", "CROSS_COMPILE=arm-linux-gnueabihf-"), "zImage"),
}
_QEMU = {"arm64": ("qemu-system-aarch64", "cortex-a53"), "arm": ("qemu-system-arm", "cortex-a15")}
_BOOT_S = 900

# Every function is patched to call the tracer, and a hot one must show in its log.
_TRACE_ALL = "ftrace=function"
_TRACED = """
/run/busybox mount -t tracefs none /sys/kernel/tracing
echo ip_forward >/sys/kernel/tracing/set_ftrace_filter
echo 'p nf_conntrack_in' >/sys/kernel/tracing/kprobe_events
echo 1 >/sys/kernel/tracing/events/kprobes/enable
echo function >/sys/kernel/tracing/current_tracer
./nat measure
/run/busybox grep -q 'ip_forward <-' /sys/kernel/tracing/trace
/run/busybox grep -q p_nf_conntrack_in /sys/kernel/tracing/trace
/run/busybox grep -q Retpolines /sys/devices/system/cpu/vulnerabilities/spectre_v2
"""


def _boots(name: str, kernel: Kernel) -> tuple[str, bool]:
    if name not in _QEMU:
        machine = Machine(kernel.image, boot_arguments=["spectre_v2=retpoline,generic", "pti=on"])
        with nat.router(machine) as (machine, script, work):
            machine.run(script + _TRACED, work)  # raises if the guest or its kernel complains
        return "forwards with retpolines, the function tracer and a kprobe on", True
    program, cpu = _QEMU[name]
    command = [programs.require({program: "qemu-system-arm"})[program], "-M", "virt", "-cpu", cpu]
    command += ["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"]
    command += ["-kernel", str(kernel.build_dir / "arch" / name / "boot" / RECIPES[name].target)]
    command += ["-append", f"console=ttyAMA0 panic=-1 panic_on_warn=1 {_TRACE_ALL}"]
    console = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_BOOT_S
    ).stdout
    expected = ("Starting tracer 'function'", "No working init found")
    return "boots as far as init with every function traced", all(e in console for e in expected)


def measure(tree: Tree, name: str) -> Iterator[tuple[str, bool]]:
    here = Path(__file__).parent
    options = (here / "common.config").read_text() + (here / f"{name}.config").read_text()

    def build() -> Kernel:
        return builds.as_it_stands(tree.path, name, options, recipe=RECIPES[name])

    kernel = build()
    config = (kernel.build_dir / ".config").read_text().splitlines()
    if lost := [line for line in re.findall(r"^CONFIG_.*", options, re.M) if line not in config]:
        raise MountainError(f"{name}: Kconfig dropped {', '.join(lost)}")
    yield _titled(name, *_boots(name, kernel))

    names, image = hotlist.read(hotlist.shipped()), Image(kernel.image)
    hot = hotlist.listed(image, names)
    align = 32 if "CONFIG_MOUNTAIN_LAYOUT_ALIGN_32=y" in config else 64
    placed = [each for each in hot if image.is_placed(each)]
    aligned = {each.name for each in placed if each.address % align == 0}
    yield _titled(
        name,
        f"{len(placed)} of {len(hot)} hot functions are placed, {len(aligned)} at {align} bytes",
        image.labels["__mountain_hot_start"] % 0x10000 == 0
        and aligned >= {"ip_rcv", "ip_forward", "nf_conntrack_in", "__dev_queue_xmit"},
    )

    tree.pad("kernel/reboot.c")
    tree.pad("net/ipv4/ip_forward.c")
    padded = Image(build().image)
    tree.reset()
    result = compare.compare(image, padded, names, caches.Geometry(0x10000, 1, align))
    moved = [each.function for each in result.changes if each.moved]
    cold_moved = image.functions["inet_create"] != padded.functions["inet_create"]
    yield _titled(
        name,
        f"padding moves cold code, no placed function, and of the others {moved or 'none'}",
        cold_moved and not {each.key for each in placed}.intersection(moved),
    )


def _titled(name: str, text: str, met: bool) -> tuple[str, bool]:
    return f"{name}: {text}", met
