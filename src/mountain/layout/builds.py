"""Kernels that differ from a flavour in a few options, and kernels from a tree as it stands."""

import shutil
from dataclasses import replace
from pathlib import Path

from mountain.base import progress
from mountain.base.errors import MountainError
from mountain.build import Kernel, build_kernel, cache, images, kbuild, mirror, process
from mountain.build.flavours import find_flavour
from mountain.build.series import linux_version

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
        build.start_from(replace(build, build_dir=base.build_dir))
        with progress.step("Configuring"):
            shutil.copyfile(base.build_dir / ".config", build.build_dir / ".config")
            build.merge({"more.config": options})
        build.compile(f"Compiling the {name} kernel")
        image = images.store(build.build_dir / recipe.product, name, build.modules(), strip=False)
    return replace(base, image=image, build_dir=build.build_dir, release=build.release())


def build_of(tree: Path) -> kbuild.Kbuild:
    """Where `as_it_stands` keeps its copy of a tree, and the objects."""
    key = cache.digest("unpatched", tree.resolve())
    source, entry = cache.folder("source", key), cache.folder("build", f"nat-{key}")
    return kbuild.Kbuild(source / "linux", entry / "out", find_flavour("lab"))


def as_it_stands(tree: Path) -> Kernel:
    """Build a copy of any Linux tree, unpatched, with those of the lab's options that it has."""
    linux_version(tree)
    kbuild.require_tools()
    kbuild.require_plain_cache()
    listing, build = mirror.scan(tree), build_of(tree)
    with cache.locked():
        cache.claim(build.source_dir.parent, f"{tree.resolve()}, unpatched")
        cache.claim(build.build_dir.parent, f"nat, from {tree.resolve()}")
        build.source_dir.mkdir(exist_ok=True)
        with progress.step(f"Copying {tree.resolve().name}") as advance:
            mirror.update(tree, listing, {}, build.source_dir, advance)
        try:
            mirror.clean(tree, build.source_dir)
            _configure(build, {path: state for path, state in listing.items() if "Kconfig" in path})
            build.compile("Compiling the nat kernel")
        except MountainError as error:
            if error.args == process.disk_full().args:
                raise
            raise UnbuildableError(str(error)) from error
        image = images.store(build.build_dir / build.flavour.product, "nat", strip=False)
    return Kernel(image, build.release(), "nat", build.source_dir, build.build_dir)


def _configure(build: kbuild.Kbuild, kconfigs: mirror.Listing) -> None:
    fragments = build.flavour.read_fragments()
    if not build.is_configured(state := cache.digest(fragments, kconfigs)):
        with progress.step("Configuring"):
            build.configure(fragments, state, kbuild.options("\n".join(fragments.values())))
