"""What goes into a packaged kernel's configuration."""

import gzip
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from mountain.base import origin
from mountain.base.errors import MountainError
from mountain.build import FLAVOURS, cache, config, debian, kbuild, kernel_debs
from mountain.build.estimate import estimate
from mountain.build.source import Source, linux_version
from mountain.host import packages
from mountain.host.system import System

CONFIG = 'CONFIG_NET=y\n# CONFIG_TINY is not set\nCONFIG_SYSTEM_TRUSTED_KEYS="debian/certs.pem"\n'
CONFIG += "# CONFIG_MODULE_SIG_ALL is not set\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("config", CONFIG.encode()),
        ("windows", CONFIG.replace("\n", " \r\n").encode("utf-8-sig")),
        ("config.gz", gzip.compress(CONFIG.encode())),
    ],
)
def test_a_configuration_is_read_without_the_distributions_keys(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert config.read(tmp_path / name) == {"CONFIG_NET": "y", "CONFIG_TINY": "n"}


@pytest.mark.parametrize(
    ("name", "data"),
    [("empty", b""), ("wide", CONFIG.encode("utf-16")), ("plain.gz", b"CONFIG_A=y")],
)
def test_what_is_no_configuration(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(MountainError, match="is not a kernel configuration"):
        config.read(tmp_path / name)


def test_what_a_later_linux_has_changed_carries_over(world):
    def merge(fragments, optional):
        """As on 7.3: HYPERV cannot be a module, and the legacy tables have a switch."""
        given = kbuild.options((world.root / ".config").read_text())
        needs = {"HYPERV_STORAGE": "HYPERV", "IP_NF_FILTER": "NETFILTER_XTABLES_LEGACY"}
        lines = ["# CONFIG_HYPERV is not set", "CONFIG_MOUNTAIN=y"]
        for name, needed in needs.items():
            if given.get(f"CONFIG_{needed}") == "y":
                lines += [f"CONFIG_{needed}=y", f"CONFIG_{name}={given[f'CONFIG_{name}']}"]
        (world.root / ".config").write_text("\n".join(lines))

    world.write("config/deb.config", "")
    base = {f"CONFIG_{name}": "m" for name in ("HYPERV", "HYPERV_STORAGE", "IP_NF_FILTER", "ISDN")}
    lost = config.configure(SimpleNamespace(build_dir=world.root, merge=merge), base)
    assert lost == ["CONFIG_ISDN"]
    assert "CONFIG_HYPERV_STORAGE=m" in (world.root / ".config").read_text()


def test_a_kernel_to_install_gets_apts_newest_source(world, monkeypatch):
    installed = world.root / "linux-source-6.12.tar.xz"
    installed.touch()
    monkeypatch.setattr(debian, "INSTALLED", world.root)
    monkeypatch.setattr(debian, "_download", lambda series, to: to.touch())

    def source(candidate):
        monkeypatch.setattr(debian, "source_versions", lambda *_: ("6.12.5-1", candidate))
        tarball, version = debian.newest()
        assert version == (candidate or "6.12.5-1")
        return tarball

    assert source("6.12.5-1") == source(None) == installed
    assert len({installed, source("6.12.6-1"), source("6.12.6-1"), source("6.12.6-2")}) == 3


def test_a_source_package_with_a_longer_name_is_not_taken_for_ours(tmp_path, monkeypatch):
    """Ubuntu has linux-source-6.14.0, and apt tries a name that it lacks as a pattern."""
    status = "Package: linux-source-6.14.0\nStatus: install ok installed\nVersion: 6.14.0-9.9\n"
    (tmp_path / "status").write_text(f"{status}Architecture: all\n")
    (tmp_path / "apt.conf").write_text(f'Dir "{tmp_path}"; Dir::State::status "{tmp_path}/status";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    assert debian.source_versions("6.14.0")[0] == "6.14.0-9.9"
    assert debian.source_versions("6.14") == (None, None)


def test_a_kernel_records_its_source_and_whether_it_was_trimmed(world, monkeypatch):
    def recorded(**request):
        _, base = kernel_debs.inputs(kernel_debs.Request(config=file, **request))
        file.write_text("".join(f"{key}={to}\n" for key, to in base.items()))
        return origin.parse("6.12.5-1-mountain", file.read_text())

    monkeypatch.setattr(kbuild, "require_tools", lambda **_: None)
    monkeypatch.setattr(debian, "newest", lambda series: (world.linux, "6.12.5-2"))
    file = world.root / "config"
    file.write_text('CONFIG_BUILD_SALT="6.12.5+deb13-amd64"\n')
    assert recorded() == origin.Origin("6.12.5-2", localmod=False)
    assert recorded(source=world.linux, localmod=True) == origin.Origin("6.12.5", localmod=True)
    assert recorded() == origin.Origin("6.12.5-2", localmod=True)


@pytest.mark.parametrize(
    ("patched", "locked", "forced"),
    [
        (False, "integrity", "INTEGRITY"),
        (False, "none", "NONE"),
        (True, "integrity", "NONE"),
        (True, "confidentiality", "CONFIDENTIALITY"),
    ],
)
def test_a_source_without_the_lockdown_patch_is_locked_down_anyway(world, patched, locked, forced):
    levels = [f"LOCK_DOWN_KERNEL_FORCE_{each}" for each in ("NONE", "INTEGRITY", "CONFIDENTIALITY")]
    names = [
        "MOUNTAIN",
        "SECURITY",
        "SECURITYFS",
        "SECURITY_LOCKDOWN_LSM",
        "SECURITY_LOCKDOWN_LSM_EARLY",
        *levels,
    ]
    (world.linux / "Kconfig").write_text(" ".join(names + ["LOCK_DOWN_IN_SECURE_BOOT"] * patched))
    world.write("config/deb.config", "")
    base = {"CONFIG_LOCK_DOWN_IN_SECURE_BOOT": "y", "CONFIG_LOCK_DOWN_KERNEL_FORCE_NONE": "y"}
    config.configure(kbuild.Kbuild(world.linux, world.root, FLAVOURS["lab"]), base, locked=locked)
    made = kbuild.options((world.root / ".config").read_text())
    assert [name for name in levels if made.get(f"CONFIG_{name}") == "y"] == [
        f"LOCK_DOWN_KERNEL_FORCE_{forced}"
    ]


@pytest.mark.parametrize(("start", "top"), [("", "linux"), ("", "./linux"), ("linux", ".")])
def test_a_tarballs_version_is_read_without_unpacking(world, start, top):
    subprocess.run(
        ["tar", "-czf", world.root / "l.tar.gz", top], cwd=world.root / start, check=True
    )
    assert linux_version(world.root / "l.tar.gz") == "6.12.5"
    (world.root / "l.tar.gz").write_text("<html>")
    with pytest.raises(MountainError, match="does not hold a Linux"):
        linux_version(world.root / "l.tar.gz")


def test_a_packaged_kernels_configuration_can_be_read(tmp_path):
    (tmp_path / "root/DEBIAN").mkdir(parents=True)
    (tmp_path / "root/DEBIAN/control").write_text(
        "Package: linux-image-1-mountain\nVersion: 1\nArchitecture: all\n"
    )
    (tmp_path / "root/boot").mkdir()
    (tmp_path / "root/boot/config-1-mountain").write_text(CONFIG)
    subprocess.run(["dpkg-deb", "--build", "root", "my mountain.deb"], cwd=tmp_path, check=True)
    image = packages.Offer(System(), [tmp_path]).require("linux-image-1-mountain")
    assert packages.kernel_config(System(), image) == CONFIG


def test_each_point_release_and_hot_list_gets_packages_of_its_own(world, monkeypatch):
    """Even though their configurations are the same."""
    built, hot = [], world.root / "hot.list"
    options = {"CONFIG_MOUNTAIN_LAYOUT_LIST": f'"{hot}"'}
    hot.write_text("net/core/dev.c netif_rx\n")
    monkeypatch.setattr(kernel_debs, "inputs", lambda request: (Source(request.source), options))
    monkeypatch.setattr(
        kernel_debs,
        "configure",
        lambda source, base, **_: kernel_debs.Configured(source, None, base, []),
    )
    monkeypatch.setattr(kernel_debs, "_make_room", lambda ready: None)
    monkeypatch.setattr(
        kernel_debs, "_compile_and_package", lambda ready, entry: built.append(entry.mkdir())
    )
    for name in ("linux-6.12.5.tar", "linux-6.12.6.tar"):
        (world.root / name).touch()
        for _ in range(2):
            kernel_debs.build(kernel_debs.Request(world.root / name))
    assert len(built) == 2
    hot.write_text("net/core/dev.c __dev_queue_xmit\n")
    kernel_debs.build(kernel_debs.Request(world.root / name))
    assert len(built) == 3


@pytest.fixture
def package(world, monkeypatch):
    """Go through a build of Debian's source of some version, and compile nothing."""

    def compile_(ready, entry):
        cache.claim(entry, "packages")
        (ready.kbuild.build_dir / "vmlinux").write_bytes(bytes(3_000_000))

    def package(version):
        monkeypatch.setattr(debian, "source_versions", lambda *_: (None, version))
        kernel_debs.build(kernel_debs.Request(usual_config=lambda: {"CONFIG_NET": "y"}))
        return {entry.path for entry in cache.entries()}

    def download(series, to):
        shutil.make_archive(str(to).removesuffix(".tar.xz"), "xztar", world.root, "linux")

    world.write("config/deb.config", "")
    monkeypatch.setattr(debian, "_download", download)
    monkeypatch.setattr(kbuild, "require_tools", lambda *_, **__: None)
    monkeypatch.setattr(kernel_debs, "_compile_and_package", compile_)
    return package


def test_a_security_update_takes_the_place_of_the_last_one_in_the_cache(world, package):
    for source in (world.linux, world.tarball()):
        world.run("build", "--source", source)
    lab = {entry.path for entry in cache.entries()}
    first, second = package("6.12.5-1"), package("6.12.5-2")
    assert len(first) == len(second) == len(lab) + 4
    assert first & second == lab


def test_a_build_that_would_fill_the_disk_does_not_start(package, monkeypatch):
    def leave(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))

    short = estimate({"CONFIG_NET": "y"}).disk_bytes - 2_000_000
    leave(short)
    with pytest.raises(MountainError, match="MOUNTAIN_CACHE_DIR"):
        package("6.12.5-1")
    leave(10**12)
    package("6.12.5-1")
    leave(short)
    package("6.12.5-1")  # what is compiled already needs no room


@pytest.mark.parametrize(
    "words", ["--localmod", "--deb --flavour lab", "--deb --modules-only --localmod"]
)
def test_options_that_do_not_go_together(world, words):
    assert words.split()[-1].replace("lab", "--flavour") in world.refuse("build", *words.split())


def test_another_machines_module_list_is_found_from_the_build_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LSMOD", "desktop.txt")
    assert kbuild.environment()["LSMOD"] == str(tmp_path / "desktop.txt")


def test_the_estimate_fits_the_build_that_was_measured(monkeypatch):
    """Debian 13's configuration with a desktop's modules, on two cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    options = {f"CONFIG_{n}": "y" if n < 2651 else "m" for n in range(2651 + 4052)}
    cost = estimate(options | {"CONFIG_DEBUG_INFO": "y"}, localmod=True)
    assert cost.objects == pytest.approx(14_400, rel=0.03)
    assert cost.minutes[0] < 150 < cost.minutes[1] < 1.5 * 150
    assert 19.5e9 < cost.disk_bytes < 1.1 * 19.5e9
