"""Ten unrelated changes, each built with and without the stable layout."""

import gzip
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from layout_bench.tree import DRIVERS, PADDED, Tree
from mountain.layout import builds, caches, compare, hotlist, nat, trace
from mountain.layout.symbols import Image, binutil

CACHE = caches.Geometry(32 * 1024, 4, 64)
WAY_64K = caches.Geometry(64 * 1024, 1, 64)


def _changes(tree: Tree) -> Iterator[tuple[str, str]]:
    """Each comes on top of the others. Yields its name, and the options that are now on."""
    yield "none", ""
    for name in PADDED:
        yield tree.pad(name), ""
    options = ""
    for name, more in DRIVERS.items():
        options += more
        yield f"{name} driver", options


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


def measure(tree: Tree) -> Iterator[tuple[str, bool]]:
    names = hotlist.read(hotlist.shipped())
    history: dict[str, list[Image]] = {"without": [], "with": []}
    traces: dict[str, list[trace.Trace]] = {"without": [], "with": []}
    moved: dict[str, list[int]] = {"without": [], "with": []}
    missed: dict[str, list[float]] = {"without": [], "with": []}
    click.echo("\n| Change | Moved, without | with | Modelled misses, without | with |")
    click.echo("|---|--:|--:|--:|--:|")
    for change, options in _changes(tree):
        plain = builds.as_it_stands(tree.path, "nat", options)
        more = options + builds.stable_options()
        stable = builds.as_it_stands(tree.path, "stable", more, start_from=plain)
        for side, kernel in (("without", plain), ("with", stable)):
            image, before = Image(kernel.image), history[side][-1:]
            history[side].append(image)
            result = compare.compare(*before or [image], image, names, WAY_64K)
            moved[side].append(result.moved)
            if not (fitting := [each for each in traces[side] if each.fits(image)]):
                traces[side] += (fitting := [trace.record(image)])
            missed[side].append(caches.misses(fitting[0], image, CACHE) / nat.BURST_PACKETS)
        cells = [f"{each[-1]}" for each in moved.values()]
        cells += [f"{each[-1]:.2f}" for each in missed.values()]
        click.echo(f"| {change} | {' | '.join(cells)} |")
    tree.reset()

    for side, images in history.items():
        ends = {image.labels["__static_call_text_end"] for image in images}
        yield f"{side} the option, the 11 builds have {len(ends)} sizes of text", len(ends) == 11
    yield (
        f"{sum(moved['with'])} moves of {result.compared} hot functions; none allowed "
        f"({sum(moved['without']):,} without the option)",
        not any(moved["with"]),
    )

    first = traces["with"][0]
    softirq = trace.record(first.image, ["mountain=off"])
    placed = list(filter(first.image.is_placed, hotlist.listed(first.image, names)))
    for mode, each in (("threaded", first), ("mountain=off", softirq)):
        share, count = hotlist.coverage(each, placed), each.instructions().total()
        yield f"the list covers {share:.2%} of {count:,} instructions, {mode}; 95%", share >= 0.95

    spread = {side: max(each) / min(each) - 1 for side, each in missed.items()}
    yield (
        f"modelled misses vary by {spread['with']:.2%}; under 1% ({spread['without']:.1%} without "
        f"the option; traces taken: {len(traces['with'])} and {len(traces['without'])})",
        spread["with"] < 0.01,
    )
    worst, median = max(missed["with"]), statistics.median(missed["without"])
    yield (
        f"at most {worst:.2f} modelled misses; {median:.2f} is the median without",
        worst <= median,
    )

    before_sizes, after_sizes = (_sizes(images[0]) for images in history.values())
    for kind, size in before_sizes.items():
        growth = after_sizes[kind] / size - 1
        yield f"{kind}, {size:,} bytes, grows by {growth:.2%}; at most 1%", growth <= 0.01
