"""What `show` and `imshow` take."""

from typing import Any, Literal

from . import _native
from ._colormaps import Colormap, colour_table
from ._device import Device
from ._resources import Buffer, Image
from ._tensors import as_tensor
from .errors import InvalidInputError

Layout = Literal["HW", "HWC", "CHW"]


def as_picture(
    array: Any, device: Device, layout: Layout | None, range: tuple[float, float] | None, colormap: Colormap | None
) -> _native.Picture | _native.Image:
    if isinstance(array, Image):
        if not (layout is None and range is None and colormap is None):
            raise InvalidInputError("an Image is shown as it is", "leave out layout=, range= and colormap=")
        if array.device is not device:
            raise InvalidInputError("the image is on another device", "pass the same device= to both")
        return array._native
    tensor = array._tensor() if isinstance(array, Buffer) else as_tensor(array, device)
    return _native.Picture(tensor, layout, range, None if colormap is None else colour_table(colormap))
