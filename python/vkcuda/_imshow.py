"""Windows that run by themselves, for a look at an array from inside any loop."""

import atexit
import contextlib
import math
import os
import threading
from typing import Any

from . import _device, _native
from ._colormaps import Colormap
from ._device import Device
from ._pictures import Layout, as_picture
from ._resources import Buffer, Image
from ._tensors import gpu_of
from .errors import Error

SMALLEST_LONG_SIDE = 512
LARGEST_SIZE = (1600, 900)

_viewers: dict[str, tuple[_native.Viewer, Device]] = {}
_opening = threading.RLock()
_is_exiting = False


def imshow(
    array: Any,
    title: str = "vkcuda",
    *,
    layout: Layout | None = None,
    range: tuple[float, float] | None = None,
    colormap: Colormap | None = None,
) -> bool:
    """Shows an array, as `Window.show` takes it, in the window with this title. The first call opens that.

    It never waits for the display, which shows the newest picture whenever it is ready for one. Once the user has
    closed the window it does nothing and returns False, until `close` has forgotten the title.
    """
    if opened := _viewers.get(title):
        viewer, device = opened
        if not viewer.is_open():
            return False
        viewer.show(as_picture(array, device, layout, range, colormap))
        return True
    with _opening:
        if _is_exiting:
            return False
        if title in _viewers:
            return imshow(array, title, layout=layout, range=range, colormap=colormap)
        device = array.device if isinstance(array, Buffer | Image) else _device.device(gpu_of(array))
        picture = as_picture(array, device, layout, range, colormap)
        viewer = _open(title, device, *(picture.size if isinstance(picture, _native.Picture) else array.size))
        _viewers[title] = viewer, device
        viewer.show(picture)
    return True


def _open(title: str, device: Device, width: int, height: int) -> _native.Viewer:
    zoom = min(math.ceil(SMALLEST_LONG_SIDE / max(width, height)), LARGEST_SIZE[0] / width, LARGEST_SIZE[1] / height)
    size = [max(round(side * zoom), 32) for side in (width, height)]
    return _native.Viewer(device._native, title, size, zoom <= 1)


def wait() -> None:
    """Waits until the user has closed every window of `imshow`. Without this they close when the program ends."""
    for viewer, _ in list(_viewers.values()):
        viewer.wait()


def close(title: str | None = None) -> None:
    """Closes and forgets the window of `imshow` that has this title, or all of them."""
    for name in list(_viewers):
        if title in (None, name):
            _viewers.pop(name)[0].close()


def _forget_other_threads() -> None:
    """A forked child lacks the thread that may have been opening a window."""
    global _opening
    _opening = threading.RLock()


os.register_at_fork(after_in_child=_forget_other_threads)


@atexit.register
def _close_all() -> None:
    global _is_exiting
    # A daemon thread would otherwise open its window again, and nobody would close that.
    with _opening:
        _is_exiting = True
    for title in list(_viewers):
        with contextlib.suppress(Error):
            close(title)
