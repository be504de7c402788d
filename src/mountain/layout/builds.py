"""Kernels that differ from a flavour in a few options, and kernels from a tree as it stands."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mountain import paths
from mountain.build import Kernel, build_kernel, cache, images, kbuild, mirror, process, progress
from mountain.build.flavours import Flavour, find_flavour
from mountain.build.series import linux_version
from mountain.errors import MountainError

MAX_SEED = 1_000_000_000


class UnbuildableError(MountainError):
    """The fault lies with the tree, not with this machine."""


def stable_options(shuffle: int | None = None) -> str:
    return f"CONFIG_MOUNTAIN_STABLE_LAYOUT=y\nCONFIG_MOUNTAIN_LAYOUT_SHUFFLE={shuffle or 0}\n"


def with_layout(flavour: str, source: Path | None, shuffle: int | None = None) -> Kernel:
    if find_flavour(flavour).user_mode:
        raise MountainError(f"the {flavour} flavour is a program, and has no stable layout")
    return derive(build_kernel(flavour, source), "layout", stable_options(shuffle))


def derive(base: Kernel, name: str, options: str) -> Kernel:
    """`base` with more options, in a copy of its build folder. The image keeps its symbols."""
    recipe = find_flavour(base.flavour)
    entry = cache.folder("build", f"{name}-{cache.digest(base.build_dir)}")
    build = kbuild.Kbuild(base.source_dir, entry / "out", recipe)
    with cache.locked():
        cache.claim(entry, f"{name}, from {base.build_dir}")
        _start_from(base.build_dir, build.build_dir)
        _configure(build, _fragments(recipe, options), (base.build_dir / ".config").read_text())
        build.compile(f"Compiling the {name} kernel")
        image = images.store(build.build_dir / recipe.product, name, build.modules(), strip=False)
    return replace(base, image=image, build_dir=build.build_dir, release=build.release())


def as_it_stands(
    tree: Path,
    name: str = "nat",
    options: str = "",
    *,
    recipe: Flavour | None = None,
    start_from: Kernel | None = None,
) -> Kernel:
    """Build a copy of any Linux tree, unpatched, with those of the lab's options that it has."""
    linux_version(tree)
    kbuild.require_tools()
    if paths.cache_dir().resolve().is_relative_to(tree.resolve()):
        raise MountainError(f"the cache is inside {tree}; set MOUNTAIN_CACHE_DIR")
    recipe = recipe or find_flavour("lab")
    key = cache.digest("unpatched", tree.resolve())
    source, entry = cache.folder("source", key), cache.folder("build", f"{name}-{key}")
    build = kbuild.Kbuild(source / "linux", entry / "out", recipe)
    with cache.locked():
        cache.claim(source, f"{tree.resolve()}, unpatched")
        cache.claim(entry, f"{name}, from {tree.resolve()}")
        listing = mirror.scan(tree)
        build.source_dir.mkdir(exist_ok=True)
        with progress.step(f"Copying {tree.resolve().name}") as advance:
            mirror.update(tree, listing, {}, build.source_dir, advance)
        if start_from:
            _start_from(start_from.build_dir, build.build_dir)
        kconfigs = {path: state for path, state in listing.items() if "Kconfig" in path}
        try:
            if ".config" in listing or (tree / "include/config").is_dir():
                clean = ["make", "mrproper"]
                process.run("cleaning", clean, build.source_dir, environment=kbuild.environment())
            _configure(build, _fragments(recipe, options), kconfigs, strict=False)
            build.compile(f"Compiling the {name} kernel")
        except MountainError as error:
            if error.args == process.disk_full().args:
                raise
            raise UnbuildableError(str(error)) from error
        image = images.store(build.build_dir / recipe.product, name, strip=False)
    return Kernel(image, build.release(), name, build.source_dir, build.build_dir)


def _fragments(recipe: Flavour, options: str) -> dict[str, str]:
    folder = paths.kernel_dir() / "config"
    return {name: (folder / name).read_text() for name in recipe.fragments} | {
        "more.config": options
    }


def _configure(
    build: kbuild.Kbuild, fragments: Mapping[str, str], kconfigs: object, *, strict: bool = True
) -> None:
    stamp = cache.Stamp(build.build_dir.with_name("configured.stamp"))
    state = cache.digest(fragments, kconfigs)
    if stamp.read() != state or not (build.build_dir / ".config").exists():
        stamp.clear()
        build.build_dir.mkdir(exist_ok=True)
        with progress.step("Configuring"):
            if strict:
                build.configure(fragments)
            else:
                build.make("configuring", "tinyconfig")
                with (build.build_dir / ".config").open("a") as config:
                    config.writelines(fragments.values())
                build.make("configuring", "olddefconfig")
        stamp.write(state)


def _start_from(origin: Path, build_dir: Path) -> None:
    if build_dir.exists():
        return
    partial = build_dir.with_name("partial")
    cache.remove(partial)
    with progress.step("Copying the compiled files"):
        shutil.copytree(origin, partial, symlinks=True)
    # Only tools/ records absolute paths. Were objtool rebuilt, every object would be too.
    for record in (partial / "tools").rglob(".*.cmd"):
        record.write_text(record.read_text().replace(str(origin), str(build_dir)))
    partial.rename(build_dir)
