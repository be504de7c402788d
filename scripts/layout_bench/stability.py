"""Ten unrelated changes, each built with and without the stable layout."""

import gzip
import itertools
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click

from layout_bench import changes
from mountain.build import FLAVOURS, Kernel, build_kernel, progress
from mountain.build.kbuild import Kbuild
from mountain.errors import MountainError
from mountain.layout import builds, caches, compare, hotlist, nat, trace
from mountain.layout.symbols import Image, binutil

CACHE = caches.Geometry(32 * 1024, 4, 64)
WAY_64K = caches.Geometry(64 * 1024, 1, 64)


@dataclass
class Series:
    """The first build and one for each change, which comes on top of the others."""

    images: list[Image] = field(default_factory=list)
    traces: list[trace.Trace] = field(default_factory=list)
    misses: list[float] = field(default_factory=list)

    def add(self, image: Image) -> None:
        """A trace is replayed at another build's addresses if that runs the same instructions."""
        self.images.append(image)
        if not (fitting := next((each for each in self.traces if each.fits(image)), None)):
            self.traces.append(fitting := trace.record(image))
        self.misses.append(caches.misses(fitting, image, CACHE) / nat.BURST_PACKETS)


def _series(kernel: Kernel, title: str) -> Series:
    series = Series()
    series.add(Image(kernel.build_dir))
    with changes.scratch(Kbuild(kernel.source_dir, kernel.build_dir, FLAVOURS["lab"])) as copy:
        with progress.step(f"Padding {title}"):
            unchanged, *padded = copy.links(changes.PADDED)
        if unchanged.functions != series.images[0].functions:
            raise MountainError("a link alone does not put the functions where kbuild does")
        for image in padded:
            series.add(image)
        for driver in changes.DRIVERS:
            with progress.step(f"Adding the {driver} driver {title}"):
                copy.enable(driver)
                image = copy.build()
            series.add(image)
    return series


def _sizes(image: Image) -> dict[str, int]:
    """x86-64 pads its text to 2 MiB, which would hide any growth from the file's size."""
    text, data = map(int, binutil("size", image.path).splitlines()[1].split()[:2])
    labels = image.labels
    hidden = labels["__entry_text_start"] - labels["__static_call_text_end"]
    hidden += labels["_etext"] - labels["__entry_text_end"]
    with tempfile.TemporaryDirectory(prefix="mountain-") as scratch:
        binutil("strip", "-o", Path(scratch, "vmlinux"), image.path)
        content = Path(scratch, "vmlinux").read_bytes()
    return {
        "code and data": text + data - hidden,
        "stripped file": len(content),
        "gzipped": len(gzip.compress(content, 6)),
    }


def measure() -> Iterator[tuple[str, bool]]:
    names = hotlist.read(hotlist.shipped())
    stable = _series(builds.with_layout("lab", None), "with the option")
    plain = _series(build_kernel("lab"), "without the option")
    moves, plain_moves = (
        [compare.compare(a, b, names, WAY_64K) for a, b in itertools.pairwise(each.images)]
        for each in (stable, plain)
    )
    labels = [
        f"{changes.padding_size(name):,} bytes in {name} {section}".strip()
        for name, section in changes.PADDED.items()
    ] + [f"{name} driver" for name in changes.DRIVERS]
    click.echo("| Change | Moved, without | with | Modelled misses, without | with |")
    click.echo("|---|--:|--:|--:|--:|")
    click.echo(f"| None | | | {plain.misses[0]:.2f} | {stable.misses[0]:.2f} |")
    for row in zip(labels, plain_moves, moves, plain.misses[1:], stable.misses[1:], strict=True):
        click.echo("| {} | {.moved} | {.moved} | {:.2f} | {:.2f} |".format(*row))

    # Were a change lost on its way into the build, nothing would move either.
    layouts = {tuple(image.functions.values()) for image in stable.images}
    yield f"with the option, the 11 builds have {len(layouts)} layouts", len(layouts) == 11
    moved = sum(each.moved for each in moves)
    yield (
        f"{moved} moves of {moves[0].compared} hot functions; none allowed "
        f"({sum(each.moved for each in plain_moves):,} without the option)",
        not moved,
    )

    first = stable.traces[0]
    softirq = trace.record(first.image, ["mountain=off"])
    placed = list(filter(first.image.is_placed, hotlist.listed(first.image, names)))
    for mode, each in (("threaded", first), ("mountain=off", softirq)):
        share, count = hotlist.coverage(each, placed), each.instructions().total()
        yield f"the list covers {share:.2%} of {count:,} instructions, {mode}; 95%", share >= 0.95

    spread, plain_spread = (max(each.misses) / min(each.misses) - 1 for each in (stable, plain))
    yield (
        f"modelled misses vary by {spread:.2%}; under 1% ({plain_spread:.1%} without the option; "
        f"traces taken: {len(stable.traces)} and {len(plain.traces)})",
        spread < 0.01,
    )
    worst, median = max(stable.misses), statistics.median(plain.misses)
    yield f"at most {worst:.2f} modelled misses; the median without, {median:.2f}", worst <= median

    after = _sizes(stable.images[0])
    for kind, size in _sizes(plain.images[0]).items():
        growth = after[kind] / size - 1
        yield f"{kind}, {size:,} bytes, grows by {growth:.2%}; at most 1%", growth <= 0.01
