"""With mountain=off, the kernel does what one without the patches does."""

from statistics import mean

import pytest

from mountain.build import build_kernel
from mountain.build.flavours import find_flavour
from mountain.build.stock import build_stock
from mountain.lab import catalog, run
from mountain.layout import nat
from mountain.results.stats import goodput_mbit
from mountain.vm.machine import Machine

pytestmark = [pytest.mark.qemu, pytest.mark.full, pytest.mark.each_series]

RUNS = 32  # a run's mean ping has a standard deviation of 1%, on one and the same kernel


def stock_and_off(flavour):
    user_mode = find_flavour(flavour).user_mode
    yield Machine(build_stock(flavour).image, user_mode)
    yield Machine(build_kernel(flavour).image, user_mode, boot_arguments=["mountain=off"])


def test_cubic_on_wan(tmp_path):
    def figures(machine, folder):
        trials = run.run(run.jobs(catalog.load("wan"), ["cubic"], RUNS, seed=1), machine, folder)
        rtts = [[ms for ms in trial.probes[0].delay_ms if ms is not None] for trial in trials]
        return mean(goodput_mbit(trial.flows) for trial in trials), mean(map(mean, rtts))

    machines = stock_and_off("selftest")  # Linux's own tests need the same two kernels
    stock, off = (figures(machine, tmp_path / str(n)) for n, machine in enumerate(machines))
    print(stock, off)
    assert off == pytest.approx(stock, rel=0.01)


def test_instructions_of_nat():
    stock, off = map(nat.instructions_per_packet, stock_and_off("lab"))
    print(stock, off)
    assert off == pytest.approx(stock, rel=0.01)
