"""Finished images, named by their content, so that a rebuild never changes one that is in use."""

import glob
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from mountain.base import files
from mountain.build import cache, process

_KEEP_SECONDS = 3 * 24 * 3600


def folder(flavour: str) -> Path:
    return cache.folder("images", flavour)


def modules_of(image: Path) -> dict[str, Path]:
    """By their own file names."""
    found = image.parent.glob(f"{glob.escape(image.name)}.*.ko")
    return {path.name.removeprefix(f"{image.name}."): path for path in sorted(found)}


def sha256(image: Path, modules: Iterable[Path] | None = None) -> str:
    """Of an image and its modules: by default, those that are kept beside it."""
    paths = (image, *(modules_of(image).values() if modules is None else modules))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def store(product: Path, flavour: str, modules: Sequence[Path] = (), *, strip: bool) -> Path:
    """Hold the cache's lock."""
    images = folder(flavour)
    cache.claim(images, f"{flavour} kernels")
    for old in images.glob("[!.]*"):
        if time.time() - old.stat().st_mtime > _KEEP_SECONDS:
            old.unlink()

    partial = images / "partial"
    partial.unlink(missing_ok=True)
    if strip:
        process.run("stripping the image", ["strip", "-o", partial, product], images)
    else:
        shutil.copy(product, partial)  # with its mode: user-mode Linux is a program
    partial.chmod(partial.stat().st_mode & ~0o222)
    image = images / f"{product.name}-{sha256(partial, modules)[:16]}"
    for module in modules:
        files.write(Path(f"{image}.{module.name}"), module.read_bytes())
    return partial.replace(image)


def use(image: Path) -> bool:
    """Put off the image's expiry. False if it is gone."""
    try:
        for path in (image, *modules_of(image).values()):
            os.utime(path)
    except OSError:
        return image.is_file()  # someone else's cache, or a read-only one
    return True
