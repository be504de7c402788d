"""Write one description of a package as a .deb, an .rpm, an Arch package or a tarball.

Each format is left to its own tool, all of which Debian has.
"""

import hashlib
import os
import shutil
import tarfile
import tempfile
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mountain.base import programs
from mountain.build import cache, process
from mountain.build.architectures import Architecture

FORMATS = ("deb", "rpm", "archlinux", "tar")
UNITS = "usr/lib/systemd/system"

_MAINTAINER = "Mountain Kernel <mountain@localhost>"
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64", "all": "noarch"}
_LICENCE = "GPL-2.0-only"
_TOOLS = {
    "deb": {"dpkg-deb": "dpkg"},
    "rpm": {"rpmbuild": "rpm"},
    "archlinux": {"bsdtar": "libarchive-tools"},
    "tar": {},
}
_RPM_RELATIONS = {"depends": "Requires", "recommends": "Recommends", "suggests": "Suggests"}
_RPM_SCRIPTS = {"postinst": "%post", "prerm": "%preun", "postrm": "%postun"}
# The files are finished, and may be for another processor, so rpmbuild must leave them alone.
_RPM_MACROS = {
    "__spec_install_post": "%{nil}",
    "debug_package": "%{nil}",
    "_build_id_links": "none",
    "_buildhost": "localhost",
    "use_source_date_epoch_as_buildtime": "1",
}
_ARCH_SCRIPTS = {
    "post_install": "postinst",
    "post_upgrade": "postinst",
    "pre_remove": "prerm",
    "post_remove": "postrm",
}

Files = dict[str, bytes]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    section: str
    summary: str
    description: str
    relations: dict[str, dict[str, list[str]]]  # by format, and then by kind, such as "depends"
    files: Files  # by path, without the first slash
    scripts: Files  # by dpkg's name for each
    changed: int  # the time of every file, in Unix seconds
    links: dict[str, str] = field(default_factory=dict)
    arch: Architecture | None = None  # None for a package that suits every processor


def require_tools(formats: Iterable[str]) -> None:
    programs.require({tool: deb for format in formats for tool, deb in _TOOLS[format].items()})


def write(package: Package, format: str) -> Path:
    """The file is in the cache, and is made only once."""
    require_tools([format])

    def make(result: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="mountain-") as scratch:
            root, made = Path(scratch, "root"), Path(scratch, result.name)
            _stage(package.files, package.links, root, package.changed)
            _WRITERS[format](package, root, made)
            shutil.copyfile(made, result)

    name = _file_name(package, format)
    entry = cache.folder("packages", f"{package.name}-{cache.digest(package, format)}")
    return cache.once(entry / name, make, name)


def _file_name(package: Package, format: str) -> str:
    name, version = package.name, package.version
    machine = _machine(package)
    return {
        "deb": f"{name}_{version}_{_debian_arch(package)}.deb",
        "rpm": f"{name}-{version}-1.{machine}.rpm",
        "archlinux": f"{name}-{version}-1-{machine}.pkg.tar.zst",
        "tar": f"{name}-{version}-{machine}.tar.gz",
    }[format]


def _debian_arch(package: Package) -> str:
    return package.arch.debian if package.arch else "all"


def _machine(package: Package) -> str:
    return _MACHINES[_debian_arch(package)]


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _run(package: Package, command: list[str], folder: Path) -> None:
    environment = os.environ | {"SOURCE_DATE_EPOCH": str(package.changed)}
    process.run(f"packaging {package.name}", command, folder, environment=environment)


def _stage(contents: Files, links: dict[str, str], root: Path, changed: int) -> None:
    for path, data in contents.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
        (root / path).chmod(0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644)
    for path, target in links.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).symlink_to(target)
    for folder, _, _ in os.walk(root):
        Path(folder).chmod(0o755)  # whatever the umask
    for each in (root, *root.rglob("*")):
        os.utime(each, (changed, changed), follow_symlinks=False)


def _write_deb(package: Package, root: Path, made: Path) -> None:
    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": _debian_arch(package),
        "Maintainer": _MAINTAINER,
        "Section": package.section,
        "Priority": "optional",
        "Installed-Size": sum(len(data) // 1024 + 1 for data in package.files.values()),
        **{kind.title(): ", ".join(names) for kind, names in package.relations["deb"].items()},
        "Description": f"{package.summary}\n{textwrap.indent(package.description, ' ')}",
    }
    texts = {
        "control": [f"{key}: {value}" for key, value in fields.items()],
        "conffiles": [f"/{path}" for path in package.files if path.startswith("etc/")],
        "md5sums": [
            f"{hashlib.md5(data, usedforsecurity=False).hexdigest()}  {path}"
            for path, data in package.files.items()
        ],
    }
    control = {name: _text(lines) for name, lines in texts.items() if lines}
    _stage(control | package.scripts, {}, root / "DEBIAN", package.changed)
    command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root.name, made.name]
    _run(package, command, root.parent)


def _write_tarball(package: Package, root: Path, made: Path) -> None:
    """What would be in /usr, but for the units: `mountain enable` writes those to /etc."""

    def as_roots(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mtime = package.changed
        return member

    shutil.rmtree((root / UNITS).parent)
    with tarfile.open(made, "w:gz", compresslevel=6) as archive:
        archive.add(root / "usr", f"{package.name}-{package.version}", filter=as_roots)


def _write_rpm(package: Package, root: Path, made: Path) -> None:
    # rpm removes only the folders that a package lists, and the distribution lists the others.
    folders = {folder for path in package.files for folder in Path(path).parents}
    lines = [
        f"Name: {package.name}",
        f"Version: {package.version}",
        "Release: 1",
        f"Summary: {package.summary}",
        f"License: {_LICENCE}",
        f"Packager: {_MAINTAINER}",
        "AutoReqProv: no",
        *(
            f"{_RPM_RELATIONS[kind]}: {', '.join(names)}"
            for kind, names in package.relations["rpm"].items()
        ),
        f"%description\n{package.description}",
        f'%install\nmkdir -p "%{{buildroot}}"\ncp -a "%{{_topdir}}/{root.name}/." "%{{buildroot}}"',
        *(
            f"{_RPM_SCRIPTS[name]}\n{script.decode().replace('%', '%%')}"
            for name, script in package.scripts.items()
        ),
        "%files\n%defattr(-,root,root,-)",
        *(f'%dir "/{folder}"' for folder in sorted(folders) if package.name in folder.parts),
        *(f'"/{path}"' for path in (*package.files, *package.links)),
    ]
    root.with_name("spec").write_bytes(_text(lines))
    macros = _RPM_MACROS | dict.fromkeys(("_topdir", "_rpmdir", "_dbpath"), str(root.parent))
    macros["_build_name_fmt"] = made.name
    command = ["rpmbuild", "-bb", "--nodeps", f"--target={_machine(package)}-linux", "spec"]
    _run(
        package, [*command, *(f"--define={name} {to}" for name, to in macros.items())], root.parent
    )


def _write_arch(package: Package, root: Path, made: Path) -> None:
    """As makepkg does, which refuses to run as root. See PKGINFO(5) and ALPM-MTREE(5)."""
    relations = package.relations["archlinux"]
    fields = {
        "pkgname": [package.name],
        "pkgbase": [package.name],
        "xdata": ["pkgtype=pkg"],
        "pkgver": [f"{package.version}-1"],
        "pkgdesc": [package.summary],
        "builddate": [str(package.changed)],
        "packager": [_MAINTAINER],
        "size": [str(sum(map(len, package.files.values())))],
        "arch": [_machine(package)],
        "license": [_LICENCE],
        "depend": relations["depends"],
        "optdepend": relations["optional"],
    }
    about = {
        ".PKGINFO": _text(f"{key} = {value}" for key, values in fields.items() for value in values),
        ".INSTALL": _text(
            f"{function}() {{\n{package.scripts[name].decode()}}}"
            for function, name in _ARCH_SCRIPTS.items()
        ),
    }
    _stage(about, {}, root, package.changed)
    tar = ["bsdtar", "--uid=0", "--gid=0", "--uname=root", "--gname=root", "--no-xattrs", "-c"]
    listing = "--options=!all,use-set,type,uid,gid,mode,time,size,md5,sha256,link"
    _run(package, [*tar, "-zf", "../mtree", "--format=mtree", listing, *about, "usr"], root)
    _stage({".MTREE": root.with_name("mtree").read_bytes()}, {}, root, package.changed)
    _run(package, [*tar, "--zstd", "-f", f"../{made.name}", *about, ".MTREE", "usr"], root)


_WRITERS = {"deb": _write_deb, "rpm": _write_rpm, "archlinux": _write_arch, "tar": _write_tarball}
