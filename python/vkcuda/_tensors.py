"""Finds where a framework's array lies, and on which CUDA streams it is used."""

import functools
import sys
from typing import Any

import numpy as np

from . import _native
from ._device import Device
from .errors import InvalidInputError

# DLPack and CUDA's array interface number the legacy default stream as the driver does, and forbid 0.
LEGACY_STREAM = 1
DLPACK_CPU, DLPACK_CUDA, DLPACK_CUDA_MANAGED = 1, 2, 13


def as_tensor(array: Any, device: Device) -> _native.Tensor:
    """The array itself, with no wait. Only a JAX array on a GPU is copied, and one that `needs_copy`."""
    if isinstance(array, np.ndarray | np.generic):
        return _from_numpy(array)
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return _from_torch(torch, array)
    # Of the two protocols, only the array interface tells which stream is CuPy's current one.
    is_cupy = (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray)
    if hasattr(array, "__dlpack__") and not is_cupy:
        return _from_dlpack(array, device)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _from_cuda_interface(array, interface)
    if hasattr(array, "__array_interface__") or hasattr(array, "__array__"):
        return _from_numpy(array)
    raise TypeError(f"a {type(array).__name__} is not an array: it has neither DLPack nor an array interface")


def needs_copy(array: Any) -> bool:
    """Whether its bytes are swapped, or it is a view that PyTorch has yet to negate."""
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return bool(array.is_neg())
    return isinstance(array, np.ndarray) and not array.dtype.isnative


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that the array is on, if it tells."""
    kind, index = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (DLPACK_CPU, 0)
    return int(index) if kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else None


def current_streams(device: Device) -> list[int]:
    """The streams on which this thread's frameworks would now run their work."""
    if device.index is None:
        return []
    streams = {LEGACY_STREAM}
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.add(torch.cuda.current_stream(device.index).cuda_stream or LEGACY_STREAM)
    if cupy := sys.modules.get("cupy"):
        with cupy.cuda.Device(device.index):
            streams.add(cupy.cuda.get_current_stream().ptr or LEGACY_STREAM)
    return list(streams)


@functools.lru_cache(maxsize=64)
def _dtype_name(dtype: Any) -> str:
    """NumPy takes microseconds to make a name."""
    return str(np.dtype(dtype).name)


def _from_numpy(array: Any) -> _native.Tensor:
    array = np.asarray(array)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return _native.Tensor(array, (array.ctypes.data, False), array.shape, array.strides, _dtype_name(array.dtype), ())


def _from_torch(torch: Any, tensor: Any) -> _native.Tensor:
    # `__dlpack__` would refuse a tensor that needs gradients, and take longer than all the rest of `show`.
    capsule = torch.utils.dlpack.to_dlpack(tensor.detach().resolve_neg())
    if not tensor.is_cuda:
        return _native.Tensor.from_dlpack(capsule, ())
    stream = torch.cuda.current_stream(tensor.get_device()).cuda_stream
    return _native.Tensor.from_dlpack(capsule, (stream or LEGACY_STREAM,))


def _from_dlpack(array: Any, device: Device) -> _native.Tensor:
    # The producer makes our stream wait for its own. Which that is, DLPack does not tell.
    stream = None if gpu_of(array) is None else device._stream
    if stream is not None and (jax := sys.modules.get("jax")) and isinstance(array, jax.Array):
        # XLA refuses to donate an array for as long as we hold it.
        array = array.copy()
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    return _native.Tensor.from_dlpack(capsule, () if stream is None else (LEGACY_STREAM,))


def _from_cuda_interface(array: Any, interface: dict[str, Any]) -> _native.Tensor:
    if interface.get("mask") is not None:
        raise InvalidInputError("the array has a mask", "fill in its masked elements")
    typestr = interface["typestr"]
    if typestr.startswith(">"):
        raise InvalidInputError("the array is big-endian", "convert it to the machine's byte order")
    # The interface has no letter for bfloat16.
    dtype = _dtype_name(getattr(array, "dtype", typestr) if typestr[1] == "V" else typestr)
    place, stream = (interface["data"][0], True), interface.get("stream") or LEGACY_STREAM
    return _native.Tensor(array, place, interface["shape"], interface.get("strides"), dtype, (stream,))
