import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mountain.base.errors import MountainError
from mountain.build import build_kernel, cache, debian, images


@pytest.mark.parametrize("strip", [True, False])
def test_a_kernel_that_is_a_program_still_runs_once_stored(world, strip):
    with cache.locked():
        image = images.store(Path(shutil.which("echo")), "uml", strip=strip)
    assert subprocess.check_output([image, "booted"]) == b"booted\n"
    assert not image.stat().st_mode & 0o222


def test_an_empty_cache_is_not_created(world):
    for action in ("list", "clean"):
        assert json.loads(world.run("cache", action, "--json").stdout)["entries"] == []
    assert not world.cache.exists()


def test_clean_removes_only_ours(world):
    for name in ("build-lab-mine", "source-code", "photos"):
        (world.cache / name).mkdir(parents=True)
        (world.cache / name / "precious").write_text("mine")
    theirs = world.snapshot(world.cache)
    kernel = build_kernel(source=world.linux)
    listed = json.loads(world.run("cache", "list", "--json").stdout)["entries"]
    assert [entry["kind"] for entry in listed] == ["source", "build", "images"]
    assert all(entry["size_bytes"] for entry in listed)

    assert "Would free" in world.run("cache", "clean", "--dry-run").stdout
    assert kernel.image.exists()
    assert json.loads(world.run("cache", "clean", "--json").stdout)["entries"] == listed
    (world.cache / ".mountain.lock").unlink(missing_ok=True)
    assert world.snapshot(world.cache) == theirs
    assert build_kernel(source=world.linux) == kernel


def test_a_folder_with_our_name_is_not_taken_over(world):
    (world.cache / "images-lab").mkdir(parents=True)
    (world.cache / "images-lab/photo").write_text("mine")
    assert "not made by Mountain" in world.refuse("build", "--source", world.linux)


def test_clean_leaves_a_running_build_alone(world):
    kernel = build_kernel(source=world.linux)
    with cache.locked():
        clean = world.spawn("cache", "clean")
        assert "a build is using" in clean.communicate(timeout=60)[1]
    assert clean.returncode == 1
    assert kernel.image.exists()


def test_modules_are_kept_beside_their_image(world):
    world.cache.mkdir(exist_ok=True)
    product, module = world.root / "vmlinux", world.root / "tcp_lossy.ko"
    product.write_text("the kernel")
    module.write_text("the module")
    image = images.store(product, "debug", [module], strip=False)
    kept = {name: path.read_text() for name, path in images.modules_of(image).items()}
    assert kept == {module.name: "the module"}
    assert images.sha256(image).startswith(image.name.removeprefix("vmlinux-"))


def test_what_is_made_once_is_whole_or_absent(world):
    def cut_short(folder):
        (folder / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    path = cache.folder("download", "thing") / "root"
    with pytest.raises(KeyboardInterrupt):
        cache.once(path, cut_short, "a thing")
    assert not list(path.parent.glob("[!.]*"))
    (path.parent / "partial/root/half").mkdir(parents=True)  # as SIGKILL leaves it
    made = []

    def make(folder):
        time.sleep(0.05)
        folder.mkdir()
        made.append(folder)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: cache.once(path, make, "a thing"), range(4))) == {path}
    assert len(made) == 1 and not list(path.iterdir())
    assert [entry.description for entry in cache.entries()] == ["a thing"]


def test_cleaning_refuses_during_a_download_of_the_source(world, monkeypatch):
    def download(series, to):
        with pytest.raises(MountainError, match="a build is using"):
            cache.clean()
        to.touch()

    monkeypatch.setattr(debian, "INSTALLED", world.root)
    monkeypatch.setattr(debian, "_download", download)
    assert debian.tarball("6.12").is_file()
