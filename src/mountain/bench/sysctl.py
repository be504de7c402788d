"""Read and write the sysctls of this network namespace."""

import os
from pathlib import Path

from mountain.errors import MountainError

ROOT = Path("/proc/sys")
CONTROL = "net.ipv4.tcp_congestion_control"
AVAILABLE_CONTROLS = "net.ipv4.tcp_available_congestion_control"
ALLOWED_CONTROLS = "net.ipv4.tcp_allowed_congestion_control"


def _path(key: str) -> Path:
    return ROOT / key.replace(".", "/")


def read(key: str) -> str | None:
    try:
        return " ".join(_path(key).read_text().split())
    except OSError:
        return None


def matching(pattern: str) -> dict[str, str]:
    """The readable sysctls whose names fit a glob."""
    paths = sorted(ROOT.glob(pattern.replace(".", "/")))
    keys = (".".join(path.relative_to(ROOT).parts) for path in paths)
    return {key: value for key in keys if (value := read(key)) is not None}


def writable(key: str) -> bool:
    return os.access(_path(key), os.W_OK)


def write(key: str, value: str) -> None:
    try:
        _path(key).write_text(f"{value}\n")
    except OSError as error:
        raise MountainError(f"cannot set {key} to {value}: {error.strerror}") from error
