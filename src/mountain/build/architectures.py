"""The processors that an x86-64 machine can build for, and what each tool calls them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    debian: str
    triplet: str = ""  # of its cross compiler

    @property
    def gcc(self) -> str:
        return f"{self.triplet}-gcc" if self.triplet else "gcc"

    @property
    def gcc_package(self) -> str:
        return f"gcc-{self.triplet}" if self.triplet else "gcc"


NATIVE = Architecture("x86-64", "amd64")
ARM64 = Architecture("arm64", "arm64", "aarch64-linux-gnu")
ARM = Architecture("arm", "armhf", "arm-linux-gnueabihf")
ARCHITECTURES = {each.name: each for each in (NATIVE, ARM64, ARM)}
