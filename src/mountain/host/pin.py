"""Which kernel comes first in GRUB's menu.

It is the Mountain kernel that last passed its trial, until a stock kernel has fixes that it lacks.
Where none has passed, it is the newest stock kernel, as it would be without Mountain.
"""

import json
from dataclasses import asdict, dataclass

from mountain.base import origin
from mountain.base.release import version_key
from mountain.host import choices, grub, packages, stock, updates
from mountain.host.plan import Plan
from mountain.host.system import STATE, System

HOLD = "/etc/mountain/hold"  # while this file exists, no stock kernel takes over
_RECORD = f"{STATE}/passed.json"


@dataclass(frozen=True)
class Passed:
    release: str
    newest_stock: str  # the version that the machine had at the time


def displaced(system: System) -> str | None:
    """The Mountain kernel that has given way to a stock one."""
    passed, pinned = _load(system), grub.default(system)
    return passed.release if passed and pinned and not packages.is_mountain(pinned) else None


def choice(system: System, release: str) -> str:
    """This kernel, or the stock one that it has to give way to."""
    if not packages.is_mountain(release):
        return release
    return _first(system, _record(system, release), stock.kernels(system), held=is_held(system))


def usual(system: System, others: list[stock.Kernel]) -> str:
    """The one of these that would come first without Mountain."""
    own = grub.own_first(system)
    return own if own in (each.release for each in others) else others[-1].release


def rival(system: System, built: origin.Origin) -> str | None:
    """The stock kernel that one from this source would give way to at once, unless held."""
    newer = [each.release for each in stock.kernels(system) if built.lacks(each.version)]
    return newer[-1] if newer else None


def is_held(system: System) -> bool:
    return system.path(HOLD).exists()


def plan_hold(system: System, *, on: bool) -> Plan:
    return Plan() if on == is_held(system) else choices.plan_file(system, HOLD, "" if on else None)


def plan_passed(system: System, release: str, hold: bool | None) -> Plan:
    """Setting or ending a hold does not forget the stock updates since the kernel first passed."""
    plan, others = Plan(), stock.kernels(system)
    passed = _passing(release, others) if hold is None else _record(system, release)
    first = _first(system, passed, others, held=is_held(system) if hold is None else hold)
    if not grub.is_pinned(system, first):
        plan.add(f"make {first} the default kernel", _pass, system, passed, first)
    elif _load(system) != passed:
        plan.add(f"note that {release} works", _pass, system, passed, first)
    plan.outcome.append(
        f"{release} is the default kernel." if first == release else _gave_way(release, first)
    )
    return plan


def follow(system: System, arriving: str | None = None, *, on_trial: bool = False) -> None:
    """After kernels have come or gone. A trial keeps the stock kernel that is known to work."""
    pinned, menu = grub.default(system), grub.entries(system)
    if not (pinned and menu):
        return
    others = [each for each in stock.kernels(system, arriving) if each.release in menu]
    passed = _load(system)
    if (
        packages.is_mountain(pinned)
        and pinned in menu
        and not (passed and passed.release == pinned)
    ):
        passed = _passing(pinned, [each for each in others if each.release != arriving])
        _save(system, passed)
    if passed:
        pinned = _first(system, passed, others, held=is_held(system))
    else:
        _forget(system)
        if others and not (on_trial and pinned in menu):
            pinned = usual(system, others)
        elif pinned not in menu:  # one that dpkg has yet to finish, rather than one on trial
            pinned = next((each for each in menu if not packages.is_mountain(each)), system.release)
    grub.pin(system, pinned)


def leave(system: System, release: str) -> None:
    """Pin a stock kernel for good."""
    _forget(system)
    grub.pin(system, release)


def notices(system: System) -> list[str]:
    """What apt and `status` say of security updates."""
    release = displaced(system)
    found = [_gave_way(release, grub.default(system)), *overruled(system)] if release else []
    return found + updates.notices(system, release)


def overruled(system: System) -> list[str]:
    """What to say if the pin does not decide what GRUB starts."""
    if not (chosen := grub.own_default(system)):
        return []
    text = f"GRUB starts the entry that you chose, {chosen}, whichever kernel is the default."
    if grub.counts_kernels(system, chosen):
        text += " That position may now hold another kernel: name the entry by its title instead."
    return [text]


def _gave_way(release: str, first: str | None) -> str:
    return (
        f"{first} has fixes that {release} lacks, so it is the default kernel until you rebuild "
        "Mountain. `sudo mountain confirm --hold` keeps Mountain the default without them."
    )


def _first(system: System, passed: Passed, others: list[stock.Kernel], *, held: bool) -> str:
    """The kernel that has passed, or the stock one that it gives way to."""
    if held or not others:
        return passed.release
    built, newest = packages.origin_of(system, passed.release), others[-1]
    newer = [each.release for each in others if built.lacks(each.version)]
    # Fixes cannot be compared across series, nor with Ubuntu's versions, which all end in .0.
    # There, an update to the stock kernel counts, unless apt shows that our source has had none.
    series = origin.series_of(built.version)
    comparable = origin.series_of(newest.version) == series and any(
        version_key(origin.upstream(newest.version))[2:]
    )
    if not comparable and origin.order(newest.version) > origin.order(passed.newest_stock):
        offered = updates.offered(system, series)
        if not offered or (built.lacks(offered) and not newer):
            return newest.release
    return newer[-1] if newer else passed.release


def _passing(release: str, others: list[stock.Kernel]) -> Passed:
    return Passed(release, others[-1].version if others else "")


def _record(system: System, release: str) -> Passed:
    """As it was noted, or as if the kernel passed now."""
    noted = _load(system)
    return noted if noted and noted.release == release else _passing(release, stock.kernels(system))


def _pass(system: System, passed: Passed, first: str) -> None:
    _save(system, passed)
    grub.pin(system, first)


def _load(system: System) -> Passed | None:
    record = system.read_json(_RECORD)
    passed = Passed(str(record.get("release")), str(record.get("newest_stock", "")))
    return passed if passed.release in packages.kernels(system) else None


def _forget(system: System) -> None:
    system.path(_RECORD).unlink(missing_ok=True)


def _save(system: System, passed: Passed) -> None:
    system.write(_RECORD, json.dumps(asdict(passed), indent=2) + "\n")
