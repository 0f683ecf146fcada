"""Buffers and images in memory that CUDA and Vulkan share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _device, _native
from ._device import DeviceLike
from ._tensors import DLPACK_CPU, DLPACK_CUDA, LEGACY_STREAM, current_streams
from .errors import InvalidInputError


def check_size(size: Sequence[int]) -> tuple[int, int]:
    if len(size) != 2 or not all(1 <= side < 2**32 for side in size):
        raise InvalidInputError(f"{size} is not a size", "pass (width, height) in pixels")
    return size[0], size[1]


def _to_bytes(values: npt.ArrayLike, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """As NumPy assigns to an array: with its broadcasting, and its errors for what does not fit."""
    array = np.empty(shape, dtype)
    array[...] = values
    return array.tobytes()


class Buffer:
    """A zeroed array in device memory, which `from_dlpack` of PyTorch, CuPy or NumPy maps to write in place.

    Each use by this package runs in order with PyTorch's and CuPy's current streams, as one of their own operations
    would. The memory lives for as long as the buffer or any tensor that maps it.
    """

    def __init__(self, shape: int | Sequence[int], dtype: npt.DTypeLike = "float32", *, device: DeviceLike = None):
        self.shape = tuple(map(int, np.atleast_1d(shape)))
        self.dtype = np.dtype(np.dtype(dtype).name)
        self.device = _device.device(device)
        size = math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape, default=1) < 1 or not 0 < size < 2**63:
            raise InvalidInputError(f"a buffer cannot have the shape {self.shape}", "give it at least one element")
        self._native = _native.Buffer(self.device._native, size)
        self._tensor([])

    def read(self) -> npt.NDArray[Any]:
        """Waits for the work on the buffer, and gives a copy in host memory."""
        return np.frombuffer(self._native.read(current_streams(self.device)), self.dtype).reshape(self.shape)

    def write(self, values: npt.ArrayLike) -> None:
        """Replaces every element with values from host memory."""
        self._native.write(_to_bytes(values, self.shape, self.dtype), current_streams(self.device))

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self.device.index is None else (DLPACK_CUDA, self.device.index)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a Buffer can only be mapped where it is: use read() for a copy")
        streams = [] if self.device.index is None or stream == -1 else [stream or LEGACY_STREAM]
        return _native.Buffer.export(self._tensor(streams), max_version is not None and max_version[0] >= 1)

    def _tensor(self, streams: list[int] | None = None) -> _native.Tensor:
        streams = current_streams(self.device) if streams is None else streams
        return _native.Tensor.in_buffer(self._native, 0, self.shape, None, self.dtype.name, streams)

    def __repr__(self) -> str:
        return f"vkcuda.Buffer({self.shape}, {self.dtype.name!r})"


class Image:
    """A zeroed picture of `size` (width, height). A kernel gets it as a surface, and a window shows it with no copy.

    It has 1, 2 or 4 channels of uint8, float16 or float32.
    """

    def __init__(
        self, size: Sequence[int], dtype: npt.DTypeLike = "uint8", channels: int = 4, *, device: DeviceLike = None
    ) -> None:
        self.size = check_size(size)
        self.shape = (size[1], size[0], channels)
        self.dtype = np.dtype(np.dtype(dtype).name)
        self.device = _device.device(device)
        self._native = _native.Image(self.device._native, self.size, channels, self.dtype.name)

    def texture(self, *, smooth: bool = True) -> "Texture":
        """The image as a kernel's `cudaTextureObject_t`, with coordinates from 0 to 1."""
        return Texture(self, smooth)

    def read(self) -> npt.NDArray[Any]:
        """Waits for the work on the image, and gives it as height x width x channels in host memory."""
        return np.frombuffer(self._native.read(), self.dtype).reshape(self.shape)

    def write(self, values: npt.ArrayLike) -> None:
        """Replaces every texel with height x width x channels from host memory."""
        self._native.write(_to_bytes(values, self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"vkcuda.Image({self.size}, {self.dtype.name!r}, {self.shape[2]})"


@dataclass(frozen=True)
class Texture:
    """An image for a kernel to sample, with linear filtering if it is `smooth`."""

    image: Image
    smooth: bool
