"""A toy kernel, linked by the real awk scripts, so that a build takes a fraction of a second."""

import itertools
import subprocess

import pytest
from click.testing import CliRunner

from mountain import paths
from mountain.cli import cli

SCRIPTS = paths.kernel_dir() / "files/net/mountain/layout"
LINKER_SCRIPT = """
SECTIONS {
    . = 0xffffffff81000000;
    .text : {
        __entry_text_start = .; *(.entry.text) __entry_text_end = .;
        . = ALIGN(0x10000);
        __mountain_hot_start = .; INCLUDE hot.lds __mountain_hot_end = .;
        *(.text .text.*) *(.other)
    }
}
"""
SOURCE = """
#define FUNCTION(name, size) void name(void) { asm(".skip " #size ", 0x90"); }
#define COLD(size) FUNCTION(cold, size)
__attribute__((section(".entry.text"))) FUNCTION(entry, 10)
COLD(PADDING)
FUNCTION(transmit, 300)
FUNCTION(receive, 100)
void forward(void) asm("forward.isra.0");
FUNCTION(forward, 200)
__attribute__((section(".other"))) FUNCTION(apart, 10)
"""
HOT = "net/a.c receive\nnet/a.c forward\nnet/a.c transmit\n"


class Toy:
    def __init__(self, folder):
        self.folder = folder
        self.list = folder / "hot.list"
        self.list.write_text(HOT)
        self._numbers = itertools.count()

    def awk(self, script, **variables):
        command = ["awk", "-f", SCRIPTS / "list.awk", "-f", SCRIPTS / script]
        command += [word for pair in variables.items() for word in ("-v", "{}={}".format(*pair))]
        return subprocess.run([*command, self.list], capture_output=True, text=True)

    def link(self, *, stable=True, padding=16, align=64, prefix=0, seed=0):
        order = self.awk("order.awk", align=align, prefix=prefix, seed=seed)
        assert order.returncode == 0, order.stderr
        (self.folder / "hot.lds").write_text(order.stdout if stable else "")
        (self.folder / "toy.lds").write_text(LINKER_SCRIPT)
        image = self.folder / f"vmlinux-{next(self._numbers)}"
        compile_ = ["gcc", "-xc", "-c", "-", "-o", "a.o", "-ffunction-sections"]
        compile_ += [f"-DPADDING={padding}", f"-fpatchable-function-entry={prefix},{prefix}"]
        subprocess.run(compile_, input=SOURCE, text=True, cwd=self.folder, check=True)
        subprocess.run(["ld", "-T", "toy.lds", "-o", image, "a.o"], cwd=self.folder, check=True)
        return image


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


@pytest.fixture
def mountain():
    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
