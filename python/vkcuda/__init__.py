"""Shows PyTorch, CuPy, JAX and NumPy arrays in a window. One that is on the GPU stays there.

    window = vkcuda.Window("training")
    for frame in window:
        window.show(render(frame.mouse))

`imshow` does the same in one line, from inside a loop of your own.
"""

from ._camera import OrbitCamera
from ._device import Device, device
from ._frame import Frame, Mouse
from ._imshow import close, imshow, wait
from ._kernels import Kernel, Module, compile
from ._native import VERSION
from ._resources import Buffer, Image, Texture
from ._window import Window
from .errors import (
    CompileError,
    DeviceLostError,
    Error,
    InvalidInputError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
    WaitTimeoutError,
    WindowError,
)

__version__ = VERSION
__all__ = [
    "Buffer",
    "CompileError",
    "Device",
    "DeviceLostError",
    "Error",
    "Frame",
    "Image",
    "InvalidInputError",
    "Kernel",
    "Module",
    "Mouse",
    "OrbitCamera",
    "OutOfMemoryError",
    "Texture",
    "UnavailableError",
    "UnsupportedError",
    "WaitTimeoutError",
    "Window",
    "WindowError",
    "close",
    "compile",
    "device",
    "imshow",
    "wait",
]
