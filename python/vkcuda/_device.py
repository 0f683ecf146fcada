"""Opens each device once, with the CUDA libraries that Python packages have brought."""

import atexit
import contextlib
import os
import sys
import threading
from pathlib import Path
from typing import Literal

from . import _native
from .errors import Error, InvalidInputError

LIBRARY_PATH = "VKCUDA_LIBRARY_PATH"
WHEEL_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_runtime/lib", "nvidia/cuda_nvrtc/lib")


class Device:
    """A GPU, or the CPU back end. Get one from `vkcuda.device`."""

    def __init__(self, native: _native.Device) -> None:
        self._native = native
        self._stream = native.stream
        self.name = native.name
        """As Vulkan gives it."""
        self.index = native.index
        """CUDA's number for the GPU, or None on the CPU back end."""
        self.fallback_reason = native.fallback_reason
        """Why no GPU could be opened, where the CPU back end was taken in its place."""

    def synchronize(self) -> None:
        """Waits for the kernels that this package has launched."""
        self._native.synchronize()

    def __repr__(self) -> str:
        return f"<vkcuda.Device {'cpu' if self.index is None else self.index}: {self.name}>"


DeviceLike = Device | int | Literal["cpu"] | None

_opened: dict[int | str | None, Device] = {}
_opening = threading.Lock()


def device(which: DeviceLike = None) -> Device:
    """The GPU that CUDA numbers `which`, or the CPU back end for "cpu".

    The default is the first GPU, or the CPU back end where there is none. Each is opened once.
    """
    if isinstance(which, Device):
        return which
    if not (which is None or which == "cpu" or isinstance(which, int) and which >= 0):
        raise InvalidInputError(f"there is no device {which!r}", 'pass a GPU\'s number, such as 0, or "cpu"')
    with _opening:
        if which is None and 0 in _opened:
            return _opened[0]
        if which not in _opened:
            opened = Device(_native.Device(which if isinstance(which, int) else None, which == "cpu"))
            _opened[which] = _opened.setdefault("cpu" if opened.index is None else opened.index, opened)
            _opened[which].fallback_reason = opened.fallback_reason
        return _opened[which]


def _add_library_folders() -> None:
    """They come after the user's own folders and before the system's, so that the framework's version is taken."""
    folders = [Path(root, folder).absolute() for root in sys.path for folder in WHEEL_FOLDERS]
    folders += [library.parent for library in Path(sys.prefix, "lib").glob("libnvrtc.so.*")]
    if found := [str(folder) for folder in folders if os.path.isdir(folder)]:
        named = os.environ.get(LIBRARY_PATH, "").split(os.pathsep)
        os.environ[LIBRARY_PATH] = os.pathsep.join(dict.fromkeys(filter(None, named + found)))


@atexit.register
def _finish() -> None:
    """Lets go of the frameworks' tensors while their modules are still whole."""
    for opened in list(_opened.values()):
        with contextlib.suppress(Error):
            opened.synchronize()


_add_library_folders()
