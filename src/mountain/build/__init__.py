"""Find Linux, patch it, configure it, compile it and keep the result."""

from mountain.build.builder import Kernel, build_kernel
from mountain.build.flavours import FLAVOURS

__all__ = ["FLAVOURS", "Kernel", "build_kernel"]
