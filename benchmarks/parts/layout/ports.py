"""Build and boot each architecture with mitigations and the function tracer on."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.figures import Figure, figure
from benchmarks.parts.layout import changes
from mountain.base.errors import MountainError
from mountain.build import cache, debian, process
from mountain.build.architectures import ARCHITECTURES, ARM, ARM64
from mountain.build.flavours import Flavour
from mountain.build.kbuild import Kbuild
from mountain.build.source import Source
from mountain.layout import caches, compare, hotlist, trace
from mountain.layout.router import router
from mountain.layout.symbols import Image
from mountain.vm.machine import Machine, work_folder

_HERE = Path(__file__).parent
RECIPES = {
    "x86-64": Flavour((), 1020),
    "arm64": Flavour((), 700, ("ARCH=arm64", f"CROSS_COMPILE={ARM64.triplet}-"), "Image"),
    "arm": Flavour((), 700, ("ARCH=arm", f"CROSS_COMPILE={ARM.triplet}-"), "zImage"),
}
_CPUS = {"arm64": "max,pauth-impdef=on", "arm": "max"}
_ARM_ARGUMENTS = ["loglevel=7", "nf_conntrack.enable_hooks=1", "ftrace_dump_on_oops"]
_BOOT_S = 1800
# The unwinder has to find its way through these placed functions.
_STACK = ("nf_conntrack_in", "nf_hook_slow", "__napi_poll")

# Each call site of the tracer is checked as the kernel starts.
_TRACER = ["ftrace=function", "ftrace_filter=nf_conntrack_in", "trace_options=func_stack_trace"]
_MITIGATIONS = ["spectre_v2=retpoline,generic", "retbleed=force,stuff", "pti=on"]
_X86_CHECKS = """
/run/busybox mount -t tracefs none /sys/kernel/tracing
cd /sys/kernel/tracing
echo 'p ip_forward' >kprobe_events
echo 1 >events/kprobes/enable
(cd /run/lab && ./nat measure)
echo 0 >tracing_on
/run/busybox cat trace /sys/devices/system/cpu/vulnerabilities/*
"""


def _build(name: str) -> Kbuild:
    source = Source(debian.tarball())
    entry = cache.folder("build", f"layout-{name}-{source.key}")
    build = Kbuild(source.tree, entry / "out", RECIPES[name])
    with cache.locked():
        source.prepare()
        cache.claim(entry, f"the layout benchmark's {name} kernel")
        build.build_dir.mkdir(exist_ok=True)
        build.configure({f: (_HERE / f).read_text() for f in ("common.config", f"{name}.config")})
        build.compile(f"Compiling for {name}")
    return build


def _boot_x86(image: Image) -> str:
    machine = Machine(image.path, boot_arguments=[*_MITIGATIONS, *_TRACER, "trace_buf_size=32K"])
    with router(machine) as (machine, script, work):
        return machine.run(script + _X86_CHECKS, work)  # raises if the kernel complains


def _boot_arm(name: str, build: Kbuild) -> str:
    machine = Machine(
        build.build_dir / "arch" / name / "boot" / build.flavour.target,
        arch=ARCHITECTURES[name],
        virtual_time=False,
        boot_arguments=[*_ARM_ARGUMENTS, *_TRACER],
        qemu_arguments=["-cpu", _CPUS[name]],
        silence_s=_BOOT_S,
    )
    with work_folder() as work:
        gcc = [machine.arch.gcc, "-O2", "-static", "-nostdlib", "-ffreestanding"]
        process.run("compiling init", [*gcc, "-o", "init", _HERE / "init.c"], work)
        process.run("packing init", ["sh", "-c", "echo init | cpio -oH newc >initrd"], work)
        return machine.boot(work / "initrd")


def measure(name: str, bench: Bench) -> Iterator[Figure]:
    build = _build(name)
    image = Image(build.build_dir)
    names = hotlist.read(hotlist.shipped(image))
    hot = hotlist.listed(image, names)
    placed = [each for each in hot if image.is_placed(each)]

    if name in _CPUS:
        console = _boot_arm(name, build)
        expected = ["exitcode=0x00002a00"]
    else:
        console = _boot_x86(image)
        expected = ["Retpolines", "Stuffing", "p_ip_forward"]
    (build.build_dir / "console.log").write_text(console)
    expected += ["nf_conntrack_in <-", *(f"=> {function}" for function in _STACK)]
    if lacking := [each for each in expected if each not in console]:
        raise MountainError(f"{build.build_dir}/console.log lacks {lacking}")

    align = 32 if "MOUNTAIN_LAYOUT_ALIGN_32=y" in (_HERE / f"{name}.config").read_text() else 64
    aligned = {each.name for each in placed if each.address % align == 0}
    key_functions = {"ip_rcv_core", "ip_forward", "nf_conntrack_in", "__dev_queue_xmit"}
    if image.labels["__mountain_hot_start"] % 0x10000 or key_functions - aligned:
        raise MountainError(f"the hot code of {image.path} is not aligned")
    yield figure(name, "Listed functions in the kernel", len(hot))
    yield figure(name, "Those that are placed", len(placed))
    if name not in _CPUS:
        traced = trace.record(image, _MITIGATIONS[:1])
        fixed = hotlist.coverage(traced, filter(image.is_placed, image.functions.values()))
        yield figure(
            name, "Instructions that the list covers, %", 100 * hotlist.coverage(traced, placed)
        )
        yield figure(name, "The same with the placed thunks, %", 100 * fixed, min=95)

    with changes.scratch(build) as copy:
        copy.pad(changes.PADDED)
        padded = copy.build()
        log = (copy.kbuild.build_dir / "build.log").read_text().splitlines()
    warnings = [line for line in log if "warning:" in line.lower() and "stable layout" not in line]
    if warnings:
        raise MountainError(f"the link warns: {warnings[0]}")
    if image.functions["inet_create"] == padded.functions["inet_create"]:
        raise MountainError("the padding moved no cold code, so it shows nothing")
    result = compare.compare(image, padded, names, caches.Geometry(0x10000, 1, align))
    yield figure(name, "Hot functions that the padding moves", result.moved, max=0)
