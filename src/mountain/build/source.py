"""Turn a tarball, or a user's tree, into a patched tree of our own in the cache."""

import subprocess
from pathlib import Path

from mountain.base import programs, progress
from mountain.base.errors import MountainError
from mountain.build import cache, mirror, patching, process, series, transaction

_DECOMPRESSORS = {
    ".xz": {"xz": "xz-utils"},
    ".gz": {"gzip": "gzip"},
    ".bz2": {"bzip2": "bzip2"},
    ".zst": {"zstd": "zstd"},
}


def linux_version(origin: Path) -> str:
    """Of a tree or a tarball that Mountain supports, without unpacking anything."""
    if not origin.exists():
        raise MountainError(f"{origin}: no such file or folder")
    version = series.linux_version(origin) if origin.is_dir() else _packed_version(origin)
    series.series_for(version)
    return version


def _packed_version(tarball: Path) -> str:
    programs.require({"tar": "tar", **_DECOMPRESSORS.get(tarball.suffix, {})})
    command = ["tar", "--extract", "--to-stdout", "--force-local", f"--file={tarball}"]
    command += ["--occurrence", "--wildcards", "--no-wildcards-match-slash"]
    for member in ("*/Makefile", "Makefile", "./*/Makefile"):
        done = subprocess.run([*command, member], capture_output=True, errors="replace")
        if version := series.version_in(done.stdout):
            return version
    raise MountainError(f"{tarball} does not hold a Linux source tree")


def discard_superseded() -> None:
    """All that was made from a tarball which has gone or changed. Hold the cache's lock."""
    for entry, name in cache.matching("source-*").items():
        origin, key = Path(name), entry.name.removeprefix("source-")
        is_tree = not origin.is_absolute() or (entry / "manifest.json").exists()
        if not (is_tree or (origin.exists() and _key(origin) == key)):
            for made in (*cache.matching(f"*-*-{key}"), entry):
                cache.discard(made)


def _key(tarball: Path) -> str:
    return cache.digest(cache.identity(tarball))


class Source:
    def __init__(self, origin: Path) -> None:
        if not origin.exists():
            raise MountainError(f"{origin}: no such file or folder")
        self.origin = origin.resolve()
        self._listing: mirror.Listing | None = None
        if self.origin.is_dir():
            series.series_for(series.linux_version(origin))
            self._listing = mirror.scan(self.origin)
            self.key = cache.digest(self.origin)
        else:
            self.key = _key(self.origin)
        self._entry = cache.folder("source", self.key)
        self._stamp = cache.Stamp(self._entry / "patched.stamp")
        self.tree = self._entry / "linux"

        ours = [series.load(name) for name in series.known_series()]
        linux = cache.digest(self._listing)
        self.state = cache.digest(linux, ours)
        # The part of that state which can change a .config.
        kconfigs = [data for name, data in ours[0].files.items() if "Kconfig" in name]
        self.kconfig_state = cache.digest(linux, kconfigs, [each.patches for each in ours])

    def is_ready(self) -> bool:
        return self._stamp.read() == self.state and self.tree.is_dir()

    def prepare(self) -> None:
        """Bring the tree up to date. Hold the cache's lock."""
        if self.is_ready():
            return
        cache.claim(self._entry, str(self.origin))
        self._stamp.clear()
        if self._listing is None:
            plan = patching.plan(cache.once(self.tree, self._unpack))
            transaction.commit(self.tree, plan.contents)
        else:
            plan = patching.plan(self.origin)
            self._copy(self._listing, plan.contents)
        if plan.warning:
            progress.say(f"Warning: {plan.warning}")
        self._stamp.write(self.state)

    def _copy(self, listing: mirror.Listing, overlay: transaction.Contents) -> None:
        total = None if self.tree.is_dir() else len(listing)
        if total:
            self.tree.with_name("manifest.json").unlink(missing_ok=True)
            self.tree.mkdir()
        with progress.step(f"Copying {self.origin.name}", total) as advance:
            mirror.update(self.origin, listing, overlay, self.tree, advance)
        mirror.clean(self.origin, self.tree)

    def _unpack(self, tree: Path) -> None:
        programs.require({"tar": "tar", **_DECOMPRESSORS.get(self.origin.suffix, {})})
        (scratch := tree.with_name("unpacked")).mkdir()
        command = ["tar", "--extract", "--no-same-owner", "--force-local", f"--file={self.origin}"]
        with progress.step(f"Unpacking {self.origin.name}"):
            process.run(f"unpacking {self.origin}", command, scratch)
        children = list(scratch.iterdir())
        top = children[0] if len(children) == 1 else scratch
        try:
            version = series.linux_version(top)
        except MountainError:
            raise MountainError(f"{self.origin} does not hold a Linux source tree") from None
        series.series_for(version)
        top.rename(tree)
