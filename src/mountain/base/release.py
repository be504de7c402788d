"""The names and versions of packages, on which those who build and those who install agree."""

import platform
import re

SUFFIX = "-mountain"  # ends the release of every kernel that we package
PACKAGE = "mountain"  # the commands and mountaind
SETTINGS = "mountain-settings"
DKMS = "mountain-dkms"


def of_system() -> dict[str, str]:
    """The fields of os-release, if there is one."""
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def version_key(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def policy_command(package: str) -> list[str]:
    """Without the option, apt takes a name that it does not know for a regular expression."""
    return ["apt-cache", "policy", package, "-o", "APT::Cmd::Pattern-Only=true"]


def versions(policy: str) -> tuple[str | None, str | None]:
    """From that command's output: the installed version, and the one that apt would fetch."""
    found = dict(re.findall(r"(Installed|Candidate): (\d\S*)", policy))
    return found.get("Installed"), found.get("Candidate")
