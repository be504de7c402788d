"""Where Mountain's own files are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent


def kernel_dir() -> Path:
    """Our kernel files, patches and configs: inside an installed package, or in the checkout."""
    packaged = _PACKAGE / "kernel"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / "kernel"


def cache_dir() -> Path:
    chosen = os.environ.get("MOUNTAIN_CACHE_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("mountain")
