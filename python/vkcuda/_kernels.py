"""Compiles and launches CUDA kernels."""

import ctypes
import os
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _device, _native
from ._device import Device, DeviceLike
from ._resources import Buffer, Image, Texture
from ._tensors import as_tensor, needs_copy
from .errors import InvalidInputError

Extent = int | Sequence[int]


class Kernel:
    """A `__global__` function of a `Module`."""

    def __init__(self, native: _native.Kernel, name: str, device: Device) -> None:
        self.name = name
        self.device = device
        self._native = native
        self._sizes = native.parameter_sizes

    def launch(
        self,
        *arguments: Any,
        cover: Extent | None = None,
        blocks: Extent | None = None,
        threads: Extent | None = None,
        shared_bytes: int = 0,
    ) -> None:
        """Runs the kernel in `blocks` blocks, or with at least one thread for each point of `cover`.

        An Image is passed as a surface, a Texture as a texture, and a Buffer or a contiguous tensor as a pointer. An
        int or a float takes its parameter's size, so write 1.0 for a float. NumPy scalars, ctypes values and bytes are
        passed as they are. The number and sizes of the arguments are checked; their types and the kernel's own bounds
        cannot be.
        """
        extent = blocks if cover is None else cover
        if extent is None or (cover is not None and blocks is not None):
            raise InvalidInputError("a launch needs one of cover= and blocks=", "pass cover=(width, height)")
        grid = _three_sides(extent)
        block = _three_sides(threads if threads is not None else 256 if grid[1:] == [1, 1] else (32, 8))
        if cover is not None:
            grid = [-(-side // step) for side, step in zip(grid, block, strict=True)]
        if len(arguments) != len(self._sizes):
            raise InvalidInputError(f"the kernel {self.name} takes {len(self._sizes)} arguments, not {len(arguments)}")
        packed = [self._pack(value, size) for value, size in zip(arguments, self._sizes, strict=True)]
        self._native.launch(grid, block, shared_bytes, packed)

    def _pack(self, value: Any, size: int) -> bytes | _native.Tensor | _native.Image | tuple[_native.Image, bool]:
        match value:
            case Image():
                return value._native
            case Texture():
                return value.image._native, value.smooth
            case Buffer():
                return value._tensor()
            case np.generic():
                return value.tobytes()
            case bytes() | ctypes.Structure() | ctypes.Array() | ctypes._SimpleCData():
                return bytes(value)
            case int() if size <= 8 and -(1 << 8 * size - 1) <= value < 1 << 8 * size:
                return value.to_bytes(size, "little", signed=value < 0)
            case float() if size in (2, 4, 8):
                return struct.pack({2: "e", 4: "f", 8: "d"}[size], value)
            case int() | float():
                raise InvalidInputError(f"{value} does not fit a parameter of {size} bytes of the kernel {self.name}")
            case np.ndarray() if not value.flags.writeable:
                raise InvalidInputError("a kernel could write to this array, which is read-only", "pass a copy")
        if needs_copy(value):
            raise InvalidInputError("this array's memory does not hold its values as they are", "pass a plain copy")
        return as_tensor(value, self.device)


def _three_sides(extent: Extent) -> list[int]:
    sides = list(extent) if isinstance(extent, Sequence) else [extent]
    if not 1 <= len(sides) <= 3 or not all(1 <= side < 2**32 for side in sides):
        raise InvalidInputError(f"{extent} is not one to three positive sides", "pass x, (x, y) or (x, y, z)")
    return sides + [1] * (3 - len(sides))


class Module:
    """Compiled source. `module["name"]` gives a kernel, or an instance of a template such as "blur<3>"."""

    def __init__(self, native: _native.Module, device: Device) -> None:
        self.device = device
        self._native = native

    @property
    def names(self) -> list[str]:
        """The names of its kernels."""
        return self._native.names

    def __getitem__(self, name: str) -> Kernel:
        return Kernel(self._native.kernel(name), name, self.device)


def compile(
    source: str | os.PathLike[str],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    options: Sequence[str] = (),
    device: DeviceLike = None,
) -> Module:
    """Compiles CUDA C++, given as text or as a `pathlib.Path`. It can include <vkcuda.cuh>. `options` are NVRTC's."""
    opened = _device.device(device)
    macros = [(name, str(int(it) if isinstance(it, bool) else it)) for name, it in (defines or {}).items()]
    return Module(_native.Module(opened._native, source, macros, include_dirs, options), opened)
