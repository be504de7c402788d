"""The kinds of kernel that can be built. All of them share one patched source tree."""

from dataclasses import dataclass

from mountain.errors import MountainError


@dataclass(frozen=True)
class Flavour:
    fragments: tuple[str, ...]  # in kernel/config, merged in order over tinyconfig
    objects: int  # roughly how many a cold build compiles; only the progress bar uses it
    make_arguments: tuple[str, ...] = ("ARCH=x86_64",)
    target: str = "vmlinux"
    product: str = "vmlinux"  # the image, relative to the build folder
    strip: bool = True
    modules: bool = False  # build them too, and keep them beside the image

    @property
    def user_mode(self) -> bool:
        """Whether the image is a program that runs by itself, not a kernel for QEMU."""
        return "ARCH=um" in self.make_arguments


_LAB = ("lab.config", "qemu.config", "mountain.config")

FLAVOURS = {
    "lab": Flavour(_LAB, objects=1290),
    "debug": Flavour((*_LAB, "protocols.config", "debug.config"), objects=1800, modules=True),
    "uml": Flavour(
        ("lab.config", "uml.config", "protocols.config", "mountain.config"),
        objects=970,
        make_arguments=("ARCH=um",),
    ),
}


def find_flavour(name: str) -> Flavour:
    if name not in FLAVOURS:
        raise MountainError(f"no flavour named {name!r}; choose from {', '.join(FLAVOURS)}")
    return FLAVOURS[name]
