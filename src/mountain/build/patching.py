"""Apply Mountain to a Linux tree, or take it out.

The hooks are tried on scratch copies of the few files that they touch: first whatever Mountain the
tree holds comes out, then the current one goes in. So applying, repeating, upgrading and reversing
are one procedure, and a user's other edits to those files stay.
"""

import hashlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mountain.base.errors import MountainError
from mountain.build import series, transaction
from mountain.build.git import complaint, git

RECORD = ".mountain-patch.json"
# Point releases often change a line near a hook. Of the three lines of context that a patch has on
# each side, two must match. With only one, a hook can land in the wrong function.
CONTEXT_LINES = 2
_APPLY = ("apply", "--whitespace=nowarn", f"-C{CONTEXT_LINES}")


class _Record(msgspec.Struct):
    """Enough to take this Mountain out again when a later one is installed."""

    files: dict[str, str]  # the SHA-256 of each
    patches: dict[str, bytes]


@dataclass(frozen=True)
class Edits:
    version: str
    series: str
    contents: transaction.Contents  # of every path that Mountain has or had a part in

    @property
    def warning(self) -> str | None:
        return series.untested_warning(self.version, self.series)


@dataclass(frozen=True)
class Outcome:
    version: str
    series: str
    warning: str | None
    changes: dict[str, str]  # "add", "change" or "remove", by path


def plan(tree: Path, *, reverse: bool = False) -> Edits:
    """Only reads the tree."""
    version = series.linux_version(tree)
    old = _read_record(tree)
    if reverse and old:  # needs no patches of ours, so it outlives support for the series
        ours = series.PatchSet(version.rpartition(".")[0], {}, {})
    else:
        ours = series.load(series.series_for(version))
    new = _Record({name: _hash(data) for name, data in ours.files.items()}, ours.patches)

    try:
        contents = _plan_hooks(tree, old, new, reverse)
    except MountainError as error:
        if warning := series.untested_warning(version, ours.series):
            raise MountainError(f"{warning}, but {error}") from error
        raise
    for name in sorted({*new.files, *(old.files if old else ())}):
        present = transaction.read(tree, name)
        harmless = (new.files.get(name), old and old.files.get(name))
        if present is not None and _hash(present) not in harmless:
            raise MountainError(
                f"{tree / name} has changes that are not Mountain's; move it away and try again"
            )
        contents[name] = None if reverse else ours.files.get(name)
    contents[RECORD] = None if reverse else msgspec.json.encode(new) + b"\n"
    return Edits(version, ours.series, contents)


def patch_tree(tree: Path, *, reverse: bool = False, dry_run: bool = False) -> Outcome:
    series.linux_version(tree)
    with transaction.exclusive(tree):
        wanted = plan(tree, reverse=reverse)
        changes = {
            name: "remove" if data is None else "change" if (tree / name).exists() else "add"
            for name, data in sorted(transaction.differences(tree, wanted.contents).items())
            if name != RECORD
        }
        if not dry_run:
            transaction.commit(tree, wanted.contents)
    return Outcome(wanted.version, wanted.series, None if reverse else wanted.warning, changes)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read_record(tree: Path) -> _Record | None:
    data = transaction.read(tree, RECORD)
    try:
        return None if data is None else msgspec.json.decode(data, type=_Record)
    except msgspec.DecodeError as error:
        raise MountainError(f"{tree / RECORD} is damaged ({error}); delete it") from error


def _plan_hooks(
    tree: Path, old: _Record | None, new: _Record, reverse: bool
) -> dict[str, bytes | None]:
    names = series.hooked([*new.patches.values(), *(old.patches.values() if old else ())])
    with tempfile.TemporaryDirectory(prefix="mountain-") as temporary:
        scratch = Path(temporary)

        def snapshot() -> dict[str, bytes | None]:
            return {name: transaction.read(scratch, name) for name in names}

        transaction.commit(scratch, {name: transaction.read(tree, name) for name in names})
        # The record may be missing (git am) or out of date (git checkout), so look at the files.
        previous = old or new
        stuck = _take_out(scratch, previous.patches)
        if stuck and old:
            _take_out(scratch, new.patches)
        bare = snapshot()
        if stuck and (old or reverse):
            # A hook that would not come out is either absent or edited. Only if absent does it fit.
            _put_in(scratch, previous.patches, f"was edited in {tree}; undo that edit first")
            transaction.commit(scratch, bare)
        if reverse:
            return bare
        advice = "try the newest Mountain with the newest point release of that Linux"
        _put_in(scratch, new.patches, f"does not fit {tree}, which is unchanged; {advice}")
        return snapshot()


def _take_out(scratch: Path, patches: Mapping[str, bytes]) -> list[str]:
    """Reverse the patches that can be reversed, and name the others."""
    return [
        name
        for name, patch in reversed(list(patches.items()))
        if git(scratch, *_APPLY, "--reverse", stdin=patch).returncode
    ]


def _put_in(scratch: Path, patches: Mapping[str, bytes], trouble: str) -> None:
    for name, patch in patches.items():
        result = git(scratch, *_APPLY, stdin=patch)
        if result.returncode:
            raise MountainError(f"the hook {name} {trouble} ({complaint(result)})")
