"""Run trials, a guest on each core, and save each as it finishes."""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from mountain import results
from mountain.base import programs, progress
from mountain.base.errors import MountainError
from mountain.build import images
from mountain.build.architectures import NATIVE, Architecture
from mountain.lab import arms, bpf, calls, plan, quic, samples, shaper
from mountain.lab.scenario import Line, Scenario
from mountain.lab.timeline import own_timelines, timelines
from mountain.vm import tools
from mountain.vm.machine import GuestError, Machine, work_folder

_SAVE_LOG = "trap '/run/busybox dmesg -s 67108864 >kernel.log' EXIT"


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    scenario: Scenario
    arm: str
    repeat: int
    seed: int  # the same for every arm of a repeat

    def __str__(self) -> str:
        return f"{self.name}, {self.arm}, repeat {self.repeat}"


def jobs(
    scenarios: dict[str, Scenario], chosen_arms: Sequence[str], repeats: int, seed: int
) -> list[Job]:
    """Every trial of a run, repeat by repeat, so that a run cut short still compares its arms."""
    for scenario in scenarios.values():
        # A bad trace or arm should not wait for a kernel to be built.
        timelines(scenario, seed)
        for host in scenario.own_links:
            own_timelines(scenario, host, seed)
        for arm in chosen_arms or scenario.arms:
            arms.apply(scenario, arms.resolve(scenario, arm))
    return [
        Job(name, scenario, arm, repeat, seed + repeat - 1)
        for repeat in range(1, repeats + 1)
        for name, scenario in scenarios.items()
        for arm in dict.fromkeys(chosen_arms or scenario.arms)
    ]


def require_programs(todo: Sequence[Job], arch: Architecture = NATIVE) -> None:
    needed = {"ip": "iproute2", "tc": "iproute2", "ethtool": "ethtool"}
    scenarios = (arms.apply(job.scenario, arms.resolve(job.scenario, job.arm)) for job in todo)
    if any(each.link.nat or each.path or each.home for each in scenarios):
        needed["nft"] = "nftables"
    if arch == NATIVE:
        programs.require(needed)
    tools.program("agent", arch)
    if any(arms.resolve(job.scenario, job.arm).shaper for job in todo):
        shaper.mountaind(arch)
    if any(flow.protocol == "quic" for job in todo for flow in job.scenario.flow):
        quic.commands()


def run(
    todo: Sequence[Job],
    machine: Machine,
    folder: Path,
    *,
    parallel: int | None = None,
    keep_logs: bool = False,
) -> list[results.Trial]:
    """Trials that the folder already holds for this kernel and these settings are not rerun."""
    for job in todo:
        if machine.user_mode and _limited_by_cpu(job.scenario):
            raise MountainError(f"{job.name} is limited by the CPU, which only QEMU's lab counts")
    image_hash = fingerprint(machine)
    settings = {job: _settings(job, machine, image_hash) for job in todo}
    done = {job: trial for job in todo if (trial := _earlier(job, settings[job], folder))}
    folder.mkdir(parents=True, exist_ok=True)  # fail now, not after the first trial
    stop = threading.Event()

    def run_one(job: Job) -> results.Trial:
        with work_folder() as work:
            prelude = _SAVE_LOG if keep_logs else ""
            trial = measure(job, machine, work, prelude=prelude, stop=stop, advance=advance)
            if keep_logs:
                path = results.trial_path(folder, job.name, job.arm, job.repeat)
                shutil.copyfile(work / "kernel.log", path.with_suffix(".log"))
        trial.settings = settings[job]
        results.save_trial(folder, trial)
        return trial

    pool = ThreadPoolExecutor(parallel or len(os.sched_getaffinity(0)))
    progress.say(f"The results go into {folder}")
    with progress.step(f"Running {len(todo)} trials", len(todo), len(done), "trials") as advance:
        try:
            futures = {pool.submit(run_one, job): job for job in todo if job not in done}
            for future in as_completed(futures):
                done[futures[future]] = future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [done[job] for job in todo]


def fingerprint(machine: Machine) -> str:
    """Of the kernel, and of the brakes if they are not in it."""
    image_hash = images.sha256(machine.image)
    if not machine.unpatched:
        return image_hash
    both = image_hash + images.sha256(shaper.mountaind(machine.arch))
    return hashlib.sha256(both.encode()).hexdigest()


def _limited_by_cpu(scenario: Scenario) -> bool:
    def limits(line: Line | None) -> bool:
        return bool(line and (line.up.shaped or line.down.shaped or line.rtt_ms))

    links = [scenario.link_of(name) for name in scenario.path] or [scenario.link]
    unlimited = not all(map(limits, links)) and any(
        flow.endless and not any(limits(scenario.host[h].link) for h in (flow.client, flow.server))
        for flow in scenario.flow
    )
    return bool(scenario.cpu_load) or unlimited


def _settings(job: Job, machine: Machine, image_hash: str) -> dict[str, Any]:
    arm = arms.resolve(job.scenario, job.arm)
    settings = {
        "scenario": msgspec.structs.replace(job.scenario, expect=[]),
        "arm": arm,
        "engine": "uml" if machine.user_mode else "qemu",
        "image_sha256": image_hash,
        "boot_arguments": machine.boot_arguments,
        **shaper.settings(arm, machine.arch),
    }
    return msgspec.json.decode(msgspec.json.encode(settings), type=dict[str, Any])


def _earlier(job: Job, settings: dict[str, Any], folder: Path) -> results.Trial | None:
    path = results.trial_path(folder, job.name, job.arm, job.repeat)
    if not path.exists():
        return None
    trial = results.load_trial(path)
    if (trial.settings, trial.seed) != (settings, job.seed):
        raise MountainError(
            f"{path} was measured with another kernel, shaper, scenario or seed; "
            "choose another --out"
        )
    return trial


def measure(
    job: Job,
    machine: Machine,
    work: Path,
    *,
    prelude: str = "",
    stop: threading.Event | None = None,
    advance: Callable[[float], None] = lambda trials: None,
) -> results.Trial:
    """One trial, in the folder `work`. `prelude` is shell to run just before its traffic."""
    started = datetime.now(UTC).isoformat()  # first: a later report orders the arms by it
    arm = arms.resolve(job.scenario, job.arm)
    scenario = arms.apply(job.scenario, arm)
    streams = plan.streams(scenario, job.seed)
    shutil.copy(tools.program("agent", machine.arch), work / "agent")
    if arm.shaper:
        shaper.install(work, machine.arch)
    script = plan.prepare(work, scenario, arm, job.seed, prelude=prelude)
    script = bpf.around(script, machine, work, scenario, arm)
    shown = 0.0

    def reach(at_s: float) -> None:
        nonlocal shown
        before, shown = shown, min(at_s / scenario.duration_s, 1)
        advance(shown - before)

    try:
        # A shaper that remembers the line has met it in the boot before.
        for _ in range(1 + arm.shaper_remembers):
            machine.run(f"uname -r >release\n{script}", work, on_progress=reach, stop=stop)
    except GuestError as error:
        raise GuestError(f"{job}: {error}") from error
    reach(scenario.duration_s)
    probes, flows = samples.read(work / "samples", streams, scenario, job.seed)
    return results.Trial(
        origin="lab",
        scenario=job.name,
        arm=job.arm,
        repeat=job.repeat,
        started=started,
        duration_s=scenario.duration_s,
        kernel=(work / "release").read_text().strip(),
        seed=job.seed,
        probes=probes,
        flows=flows,
        calls=calls.read(work, scenario, job.seed) if scenario.calls else [],
        counters=samples.read_counters(work / "counters"),
        logs=shaper.logs(work),
    )
