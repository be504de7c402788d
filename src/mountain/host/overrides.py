"""Which sysctls has the administrator chosen? The profile leaves those alone."""

import re
from fnmatch import fnmatchcase

from mountain.host.system import System

# /usr/lib/sysctl.d is the distribution's, and Debian 13 names fq_codel there.
_FILES = (
    *("/usr/local/lib/sysctl.d/*.conf", "/run/sysctl.d/*.conf", "/etc/sysctl.d/*.conf"),
    "/etc/sysctl.conf",
)
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*-?[ \t]*/?([^#;=\s]+)[ \t]*=")


def owner(system: System, key: str) -> str | None:
    """Where the key is set, if anywhere. A file's place in the alphabet does not matter."""
    for path in reversed([path for pattern in _FILES for path in system.glob(pattern)]):
        for pattern in _ASSIGNMENT.findall(system.read(path)):
            if fnmatchcase(key, pattern.replace("/", ".")):
                return system.name(path)
    if any(word.replace("/", ".").startswith(f"sysctl.{key}=") for word in system.boot_arguments):
        return "the kernel's command line"
    return None
