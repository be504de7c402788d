"""Every series in the configurations that the lab does not use, compiling only Mountain's objects.

With no link, mistakes that a linker would find are looked for among the undefined symbols.
"""

import re
import subprocess

import pytest

from mountain.base import folders
from mountain.build import build_kernel, cache, debian, host_packages, kbuild, series
from mountain.build.flavours import Flavour, find_flavour
from mountain.build.source import Source

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.full,
    pytest.mark.parametrize("name", series.known_series()),
]

ARM = find_flavour("lab-arm")
CLANG = Flavour((), 0, ("ARCH=x86_64", "CC=clang-19"))
# Each part's symbol, and a word in the name of its patch.
PARTS = {
    "BBR3": None,
    "BBR3_VANILLA": None,
    "LOSSY": "lossy",
    "ECMP": "ECMP",
    "RX_BRAKE": "download-brake",
    "NAPI": "threaded-receive",
}
MODULAR = ("BBR3", "BBR3_VANILLA", "LOSSY")
BARE = "NET=y INET=y MODULES=y HIGH_RES_TIMERS=y MOUNTAIN=y IPV6=n NETFILTER=n SMP=n SYSCTL=n"

OURS = re.compile(
    r"mountain|nr_running_not_rt"
    r"|^(bbr3|ecmp|lossy|meter|steer|signs|agenda|dip|verdict|receiver)_"
)
LONG_DIVISION = re.compile(r"__aeabi_u?ldivmod|__u?(div|mod)di3|__bad_")
IPV6_OR_NETFILTER = re.compile(r"_*(nf|ip6|inet6|fib6|rt6)_")


def configured(name, folder, recipe, files, options):
    """Hold the cache's lock. Configurations that share a folder recompile only what differs."""
    source = Source(debian.tarball(name))
    source.prepare()
    entry = cache.folder("build", f"{folder}-{source.key}")
    cache.claim(entry, f"objects for tests, from {source.origin}")
    build = kbuild.Kbuild(source.tree, entry / "out", recipe)
    build.build_dir.mkdir(exist_ok=True)
    fragments = {file: (folders.kernel_dir() / "config" / file).read_text() for file in files}
    lines = (re.sub(r"(.*)=n", r"# \1 is not set", f"CONFIG_{each}") for each in options.split())
    build.configure(fragments | {"test.config": "".join(f"{line}\n" for line in lines)})
    return build


def symbols(build, files, *flags):
    if not files:
        return set()
    command = ["nm", "--format=just-symbols", *flags, *files]
    return set(subprocess.check_output(command, cwd=build.build_dir, text=True).split())


def compiled(name, folder, recipe, files, options, patch=""):
    """Compile our objects and those that the patches named like `patch` touch.

    Returns our built-in symbols, our modules, and the symbols that we take from Linux.
    """
    patches = series.load(name).patches.items()
    hooked = series.hooked_objects(d for n, d in patches if patch is not None and patch in n)
    if "IPV6=n" in options:
        hooked = [each for each in hooked if not each.startswith("net/ipv6/")]
    debian.tarball(name)
    with cache.locked():
        build = configured(name, folder, recipe, files, options)
        build.make("compiling", "KCFLAGS=-Werror", "net/mountain/", *hooked)
        modules = (build.build_dir / "net/mountain/modules.order").read_text().split()
        core = ["net/mountain/built-in.a"]
        modular_hooks = [each for each in hooked if "IPV6=m" in options and "/ipv6/" in each]
        built_in = core + [each for each in hooked if each not in modular_hooks]
        defined = symbols(build, built_in, "--defined-only")
        exported = {
            each.removeprefix("__export_symbol_")
            for each in symbols(build, built_in + modules, "--defined-only")
            if each.startswith("__export_symbol_")
        }
        missing = symbols(build, built_in, "--undefined-only") - defined
        missing |= symbols(build, modules + modular_hooks, "--undefined-only") - exported
        needed = symbols(build, core + modules, "--undefined-only")
    assert not set(filter(OURS.search, missing))
    assert not set(filter(LONG_DIVISION.match, needed))
    return defined, modules, needed


def bare(name, chosen, patch=""):
    """On 32-bit arm, without IPv6, netfilter, SMP or sysctls."""
    parts = " ".join(f"MOUNTAIN_{part}={chosen.get(part, 'n')}" for part in PARTS)
    defined, modules, needed = compiled(name, "bare", ARM, ["arm.config"], f"{BARE} {parts}", patch)
    assert not set(filter(IPV6_OR_NETFILTER.match, needed))
    return defined, modules


def test_every_part_with_little_else(name):
    _, modules = bare(name, {part: "m" if part in MODULAR else "y" for part in PARTS})
    assert len(modules) == len(MODULAR) + 1


def test_no_part(name):
    defined, modules = bare(name, {})
    assert "mountain_is_off" in defined
    assert not modules


@pytest.mark.parametrize(
    ("part", "state"), [*((part, "m") for part in MODULAR), *((part, "y") for part in PARTS)]
)
def test_a_part_alone(name, part, state):
    _, modules = bare(name, {part: state}, PARTS[part])
    module = f"net/mountain/tcp_{part.lower().replace('_', '')}.o"
    assert (module in modules) == (state == "m")


def test_every_part_on_32_bits(name):
    defined, _, _ = compiled(name, "arm", ARM, ARM.fragments, "", "threaded-receive")
    assert "__mountain_ecmp_select6" in defined


def test_real_time_with_clang_and_all_that_can_be_a_module(name):
    options = "EXPERT=y SMP=y JUMP_LABEL=y PREEMPT_RT=y MOUNTAIN_KUNIT_TEST=n "
    options += "NF_CONNTRACK=m NF_NAT=m NF_TABLES=n NF_TABLES_INET=n NFT_CT=n NFT_NAT=n NFT_MASQ=n "
    options += " ".join(f"MOUNTAIN_{part}=m" for part in MODULAR)
    options += " IPV6=m BRIDGE=m" if name == "6.12" else ""
    _, modules, _ = compiled(name, "clang", CLANG, ["lab.config", "mountain.config"], options)
    assert len(modules) == len(MODULAR) + 1


def test_the_dkms_package_builds_on_a_kernel_without_mountain(name, tmp_path):
    """modpost checks the modules against what a whole kernel exports."""
    exports = (build_kernel("uml", series=name).build_dir / "vmlinux.symvers").read_text()
    subprocess.run(["dpkg-deb", "--extract", host_packages.dkms(), tmp_path], check=True)
    (sources,) = tmp_path.glob("usr/src/*")
    (tmp_path / "mountain" / sources.name.removeprefix("mountain-")).mkdir(parents=True)
    top = sources.rename(next(tmp_path.glob("mountain/*")) / "build")
    recipe = find_flavour("uml")
    with cache.locked():
        options = "MOUNTAIN=n MOUNTAIN_KUNIT_TEST=n"
        build = configured(name, "stock", recipe, recipe.fragments, options)
        build.make("preparing", "modules_prepare")
        stock = [line for line in exports.splitlines() if not OURS.search(line.split()[1])]
        (build.build_dir / "Module.symvers").write_text("".join(f"{line}\n" for line in stock))
        script = '. ./dkms.conf; eval "$MAKE" ARCH=um >&2; echo "${BUILT_MODULE_NAME[@]}"'
        variables = {"kernel_source_dir": str(build.build_dir), "dkms_tree": str(tmp_path)}
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=top,
            env=kbuild.environment() | variables,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower()
    assert {path.stem for path in top.rglob("*.ko")} == set(done.stdout.split())
    assert not any("include/net/mountain" in path.read_text() for path in top.rglob(".*.o.cmd"))
