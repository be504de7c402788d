"""The cache: folders that carry our label, in a place that may hold other things too."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from mountain.base import folders, progress
from mountain.base.errors import MountainError
from mountain.build.transaction import uninterrupted

_LABEL = ".mountain-entry"
_LOCK = ".mountain.lock"
_KINDS = ("download", "source", "build", "images", "packages")


@dataclass(frozen=True)
class Entry:
    path: Path
    kind: str
    description: str
    size_bytes: int


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def identity(path: Path) -> tuple[str, int, int]:
    """Stands for a file's content where reading all of it would take too long."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def folder(kind: str, key: str) -> Path:
    return folders.cache_dir().resolve() / f"{kind}-{key}"


def is_entry(path: Path) -> bool:
    return (path / _LABEL).is_file()


def claim(path: Path, description: str) -> None:
    """Make an entry if it does not exist. Hold the lock."""
    if is_entry(path):
        return
    if path.exists() and any(path.iterdir()):
        raise MountainError(f"{path} was not made by Mountain; move it away")
    path.mkdir(exist_ok=True)
    (path / _LABEL).write_text(description, errors="replace")


@contextlib.contextmanager
def locked(*, wait: bool = True) -> Iterator[None]:
    """One writer at a time: a build uses every core, so a second one would gain nothing."""
    root = folders.cache_dir()
    root.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(root / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if not wait:
            raise MountainError(f"a build is using {root}; try again when it is over") from None
        progress.say("Waiting for another build to finish...")
        lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()


def once(path: Path, make: Callable[[Path], object], description: str | None = None) -> Path:
    """A file or folder that is made if it is missing, whole or not at all.

    `make` is given its name in an empty folder. With a `description`, the folder above `path`
    becomes an entry. Only that folder is locked, so nobody waits for a kernel's build.
    """
    if not path.exists():
        above = path.parent.resolve()
        above.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(above.with_name(f".{above.name}.lock")):
            if description:
                claim(above, description)
            if not path.exists():
                remove(scratch := above / "partial")
                scratch.mkdir()
                try:
                    make(scratch / path.name)
                    (scratch / path.name).rename(path)
                finally:
                    remove(scratch)
    return path


@dataclass(frozen=True)
class Stamp:
    """Says which inputs a finished step had. It is cleared before the step starts again."""

    path: Path

    def read(self) -> str:
        try:
            return self.path.read_text()
        except FileNotFoundError:
            return ""

    def write(self, value: str) -> None:
        self.path.write_text(value)

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)


def matching(pattern: str) -> dict[Path, str]:
    """Entries, with their descriptions."""
    return {
        label.parent: label.read_text(errors="replace")
        for label in sorted(folders.cache_dir().glob(f"{pattern}/{_LABEL}"))
        if not label.parent.is_symlink()
    }


def entries() -> list[Entry]:
    return [
        Entry(path, kind, description, size(path))
        for kind in _KINDS
        for path, description in matching(f"{kind}-*").items()
    ]


def clean() -> list[Entry]:
    if not any(folders.cache_dir().glob(f"*/{_LABEL}")):
        return []
    with locked(wait=False):
        found = entries()
        for entry in found:
            discard(entry.path)
        return found


def discard(entry: Path) -> None:
    """Stamps go first and the label last: cut short, the rest is ours and looks unfinished."""
    for child in sorted(entry.iterdir(), key=lambda path: path.suffix != ".stamp"):
        if child.name != _LABEL:
            remove(child)
    with uninterrupted():
        remove(entry)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Renamed first, so that half a tree is never taken for a whole one.
        doomed = path.with_name(f"{path.name}.{os.getpid()}.trash")
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink(missing_ok=True)


def size(path: Path) -> int:
    total = 0
    with contextlib.suppress(FileNotFoundError), os.scandir(path) as children:
        for child in children:
            with contextlib.suppress(FileNotFoundError):  # a build may be running
                total += child.stat(follow_symlinks=False).st_blocks * 512
                if child.is_dir(follow_symlinks=False):
                    total += size(Path(child.path))
    return total
