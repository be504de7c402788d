"""Find a key that this machine's Secure Boot trusts, and sign a kernel with it."""

import base64
import contextlib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mountain.base import files, programs
from mountain.base.errors import MountainError
from mountain.host.system import System

_VARIABLES = "/sys/firmware/efi/efivars"
_TRUSTED = (f"{_VARIABLES}/db-*", f"{_VARIABLES}/MokListRT*", "/sys/firmware/efi/mok-*/MokListRT")
_DKMS = ("/var/lib/dkms/mok.key", "/var/lib/dkms/mok.pub")
_SHIM = ("/var/lib/shim-signed/mok/MOK.priv", "/var/lib/shim-signed/mok/MOK.der")
# The OID 1.3.6.1.4.1.2312.16.1.2. shim boots nothing that such a certificate has signed.
_MODULES_ONLY = bytes.fromhex("060a2b060104019208100102")
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END", re.DOTALL)

_HOW_TO_ENROL = f"""\
Enrol one, which takes a reboot and a password of your choice:
  sudo apt-get install dkms mokutil sbsigntool
  sudo test -e {_DKMS[0]} || sudo openssl req -new -x509 -nodes -days 36500 \\
    -subj /CN=Owner -newkey rsa:2048 -keyout {_DKMS[0]} -outform DER -out {_DKMS[1]}
  sudo mokutil --import {_DKMS[1]}
Reboot, choose "Enroll MOK", and run this again. Or turn Secure Boot off in the firmware."""


@dataclass(frozen=True)
class Key:
    private: Path
    certificate: Path  # PEM or DER

    def der(self) -> bytes:
        data = self.certificate.read_bytes()
        try:
            return base64.b64decode(pem[1]) if (pem := _PEM.search(data)) else data
        except ValueError as error:
            raise MountainError(f"{self.certificate} is not a certificate: {error}") from error


def is_enforced(system: System) -> bool:
    def is_set(name: str) -> bool:
        return any(path.read_bytes()[4:] == b"\1" for path in system.glob(f"{_VARIABLES}/{name}-*"))

    return is_set("SecureBoot") and not is_set("MokSBStateRT")


def kernel_key(system: System, given: Key | None) -> Key | None:
    """None if the kernel needs no signature."""
    if not is_enforced(system):
        key = given
    elif given and not _boots(system, given):
        raise MountainError(
            f"Secure Boot is on, and {given.certificate} is not enrolled for kernels; "
            "see `mokutil --import`"
        )
    elif not (key := given or next((k for k in _usual_keys(system) if _boots(system, k)), None)):
        raise MountainError(
            "Secure Boot is on, and would refuse a kernel that you built: no enrolled key was "
            f"found to sign it with. If you have one, give --key and --cert.\n{_HOW_TO_ENROL}"
        )
    if key and not system.has("sbsign"):
        raise programs.missing({"sbsign": "sbsigntool"})
    return key


def require_module_key(system: System) -> None:
    """DKMS signs by itself, but with a key that nobody may have enrolled."""
    files = [system.path("/etc/dkms/framework.conf"), *system.glob("/etc/dkms/framework.conf.d/*")]
    chosen = re.findall(
        r"""(?m)^mok_certificate=["']?([^"'\s]+)""", "\n".join(map(system.read, files))
    )
    keys = [Key(Path(), system.path(chosen[-1]))] if chosen else _usual_keys(system)
    if is_enforced(system) and not any(_is_enrolled(system, key) for key in keys):
        raise MountainError(
            "Secure Boot is on, and would refuse the modules: the key that DKMS signs with is not "
            f"enrolled.\n{_HOW_TO_ENROL}"
        )


def try_key(system: System, key: Key) -> None:
    """Fail now if the key cannot be read or does not belong to its certificate."""
    with tempfile.TemporaryDirectory(prefix="mountain-") as scratch:
        _sign(system, key, system.release, Path(scratch, "signed"))


def sign(system: System, key: Key, release: str) -> None:
    with files.replacing(system.path(f"/boot/vmlinuz-{release}")) as signed:
        _sign(system, key, release, signed)
        system.sync()


def _sign(system: System, key: Key, release: str, output: Path) -> None:
    with tempfile.NamedTemporaryFile("w", prefix="mountain-") as pem:
        body = base64.encodebytes(key.der()).decode()
        pem.write(f"-----BEGIN CERTIFICATE-----\n{body}-----END CERTIFICATE-----\n")
        pem.flush()
        image = system.path(f"/boot/vmlinuz-{release}")
        system.run("sbsign", "--key", key.private, "--cert", pem.name, "--output", output, image)


def _usual_keys(system: System) -> list[Key]:
    return [Key(system.path(private), system.path(public)) for private, public in (_DKMS, _SHIM)]


def _boots(system: System, key: Key) -> bool:
    return _is_enrolled(system, key) and _MODULES_ONLY not in key.der() and key.private.exists()


def _is_enrolled(system: System, key: Key) -> bool:
    for path in (path for pattern in _TRUSTED for path in system.glob(pattern)):
        with contextlib.suppress(OSError):  # some lists are root's alone
            if (der := key.der()) and der in path.read_bytes():
                return True
    return False
