"""A flavour's kernel without Mountain, to compare with and to load Mountain's modules into."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mountain import paths
from mountain.build import cache, debian, images, kbuild, patching, progress
from mountain.build.builder import Kernel
from mountain.build.flavours import find_flavour
from mountain.build.source import Source

_OUR_OPTION = re.compile(r"^.*CONFIG_MOUNTAIN.*$", re.MULTILINE)


def build_stock(flavour: str, modules: Sequence[str] = ()) -> Kernel:
    """From Debian's source. `modules` are Kconfig symbols of Mountain's, built out of the tree."""
    recipe = replace(find_flavour(flavour), modules=True)
    fragments = {
        name: _OUR_OPTION.sub("", (paths.kernel_dir() / "config" / name).read_text())
        for name in recipe.fragments
    }
    kbuild.require_plain_cache()
    kbuild.require_tools()
    source = Source(debian.tarball())
    entry = cache.folder("build", f"stock-{flavour}-{source.key}")
    build = kbuild.Kbuild(entry / "linux", entry / "out", recipe)
    with cache.locked():
        source.prepare()
        cache.claim(entry, f"{flavour} without Mountain, from {source.origin}")
        if not build.source_dir.is_dir():
            _unpatch(source.tree, build.source_dir)
        built, state = cache.Stamp(entry / "built.stamp"), cache.digest(fragments)
        if built.read() != state:
            build.build_dir.mkdir(exist_ok=True)
            build.configure(fragments)
            build.compile(f"Compiling the {flavour} kernel without Mountain")
            built.write(state)
        ours = _build_modules(build, source.tree, modules) if modules else []
        image = images.store(build.build_dir / recipe.product, "stock", ours, strip=recipe.strip)
    return Kernel(image, build.release(), flavour, build.source_dir, build.build_dir)


def _unpatch(patched: Path, tree: Path) -> None:
    """Patching replaces files and never writes into them, so the two trees can share the rest."""
    partial = tree.with_name("partial")
    cache.remove(partial)
    shutil.copytree(patched, partial, symlinks=True, copy_function=os.link)
    patching.patch_tree(partial, reverse=True)
    partial.rename(tree)


def _build_modules(build: kbuild.Kbuild, patched: Path, symbols: Sequence[str]) -> list[Path]:
    folder = build.build_dir.with_name("modules")
    cache.remove(folder)
    shutil.copytree(patched / "net/mountain", folder)
    with progress.step("Compiling Mountain's modules"):
        build.make("compiling", f"M={folder}", *(f"{name}=m" for name in symbols), "modules")
    return sorted(folder.glob("*.ko"))
