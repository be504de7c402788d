"""Our real files and patches against Debian's Linux."""

import re
import shutil
import time

import pytest

from mountain.build import build_kernel, cache, debian, export, patching, series
from mountain.build.source import Source

pytestmark = pytest.mark.kernel


@pytest.fixture(scope="module")
def real():
    """Our patch set, and a patched tree. Module scope puts this before `world` swaps in fakes."""
    source = Source(debian.tarball())
    with cache.locked():
        source.prepare()
    return series.load(series.series_for(series.linux_version(source.tree))), source.tree


def test_reverse_then_git_am_gives_the_patched_tree(real, world):
    ours, patched = real
    hooked = re.findall(r"^\+\+\+ b/(\S+)", b"".join(ours.patches.values()).decode(), re.MULTILINE)
    names = [*hooked, *ours.files, "Makefile", "Kconfig"]
    tree = world.root / "real"
    for name in (*names, patching.RECORD):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(patched / name, tree / name)

    patching.patch_tree(tree, reverse=True)
    assert not any(b"MOUNTAIN" in path.read_bytes() for path in tree.rglob("*") if path.is_file())
    world.commit_all(tree)
    world.git(tree, "am", "-q", *export.export(ours, world.root / "mails"))
    assert all((tree / name).read_bytes() == (patched / name).read_bytes() for name in names)


@pytest.mark.parametrize("flavour", ["lab", pytest.param("debug", marks=pytest.mark.full)])
def test_the_kernel_builds_and_is_then_cached(flavour):
    kernel = build_kernel(flavour)
    image = kernel.image.read_bytes()
    assert image.startswith(b"\x7fELF")
    assert f"Linux version {kernel.release} ".encode() in image
    assert (b"KernelAddressSanitizer" in image) == (flavour == "debug")
    start = time.process_time()
    assert build_kernel(flavour) == kernel
    assert time.process_time() - start < 0.5
