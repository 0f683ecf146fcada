"""Windows that run by themselves, for a look at an array from inside any loop."""

import atexit
import contextlib
import math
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
    if title in _viewers:
        viewer, device = _viewers[title]
        if not viewer.is_open():
            return False
        viewer.show(as_picture(array, device, layout, range, colormap))
        return True
    device = array.device if isinstance(array, Buffer | Image) else _device.device(gpu_of(array))
    picture = as_picture(array, device, layout, range, colormap)
    width, height = picture.size if isinstance(picture, _native.Picture) else array.size
    zoom = min(math.ceil(SMALLEST_LONG_SIDE / max(width, height)), LARGEST_SIZE[0] / width, LARGEST_SIZE[1] / height)
    size = [max(round(side * zoom), 32) for side in (width, height)]
    viewer = _native.Viewer(device._native, title, size, zoom <= 1)
    _viewers[title] = viewer, device
    viewer.show(picture)
    return True


def wait() -> None:
    """Waits until the user has closed every window of `imshow`. Without this they close when the program ends."""
    for viewer, _ in list(_viewers.values()):
        viewer.wait()


def close(title: str | None = None) -> None:
    """Closes and forgets the window of `imshow` that has this title, or all of them."""
    for name in list(_viewers):
        if title in (None, name):
            _viewers.pop(name)[0].close()


@atexit.register
def _close_all() -> None:
    for title in list(_viewers):
        with contextlib.suppress(Error):
            close(title)
