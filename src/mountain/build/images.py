"""Finished images, named by their content, so that a rebuild never changes one that is in use."""

import hashlib
import os
import shutil
import time
from pathlib import Path

from mountain.build import cache, process

_KEEP_SECONDS = 3 * 24 * 3600


def folder(flavour: str) -> Path:
    return cache.folder("images", flavour)


def store(product: Path, flavour: str, *, strip: bool) -> Path:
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
        shutil.copyfile(product, partial)
    partial.chmod(partial.stat().st_mode & ~0o222)
    key = hashlib.sha256(partial.read_bytes()).hexdigest()[:16]
    return partial.replace(images / f"{product.name}-{key}")


def use(image: Path) -> bool:
    """Put off the image's expiry. False if it is gone."""
    try:
        os.utime(image)
    except OSError:
        return image.is_file()  # someone else's cache, or a read-only one
    return True
