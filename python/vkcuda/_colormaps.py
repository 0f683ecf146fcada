"""Colour maps, as tables of 256 RGBA colours."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from .errors import InvalidInputError

Colormap = str | Callable[[Any], npt.ArrayLike] | npt.ArrayLike

# Evenly spaced colours of the maps that Matplotlib has under these names.
STOPS = {
    "gray": "000000 ffffff",
    "viridis": "440154 470f62 481c6e 482878 463480 423f85 3e4a89 3a548c 355e8d 31688e 2d718e 297a8e 26838e 228c8d "
    "1f958c 1f9d89 21a685 29af80 35b779 45bf70 58c765 6cce59 83d44b 9bd93c b4dd2c cde11d e6e419 fde725",
    "magma": "000004 040414 0d0a28 180f3e 251255 351069 450f76 54137d 631980 721f81 802582 8f2a81 9f2f7f ae347c "
    "be3977 cd3f71 db476a e75263 f1605d f7715c fb835f fd9567 fea672 feb87e fec98d fdda9c fdecad fcfdbf",
    "inferno": "000004 050415 0e092b 1b0c41 2b0b56 3b0964 4b0c6b 5a116e 69176e 781c6d 87216a 962766 a52d60 b43359 "
    "c23b50 cf4446 da4e3c e55b31 ed6925 f47819 f8890c fb9a06 fcac10 fbbe24 f7d13c f3e35a f2f380 fcffa4",
    "plasma": "0d0887 250591 360499 46039f 5601a4 6500a7 7301a8 8104a7 8f0da4 9c179e a82297 b32c8e bd3785 c7427d "
    "cf4c74 d8576c df6263 e66d5b ed7953 f2854b f79143 fa9e3b fdac33 feba2c fdc926 fad924 f5e826 f0f921",
    "turbo": "30123b 3b2e7c 4248b0 4662d7 477af2 4392fe 35aaf9 25c0e6 19d5ce 1ae4b6 2ef09d 4df97d 72fe5e 95fe45 "
    "affa37 c8ef34 dde037 efce3a faba39 fea330 fc8725 f66b19 eb510e dd3c08 ca2a04 b41b01 990e01 7a0403",
}


def colour_table(colormap: Colormap) -> bytes:
    if isinstance(colormap, str):
        return _named(colormap)
    return _interpolate(colormap(np.linspace(0, 1, 256)) if callable(colormap) else colormap)


@functools.cache
def _named(name: str) -> bytes:
    stops = STOPS.get(name.removesuffix("_r"))
    if stops is None:
        remedy = f"pass one of {', '.join(STOPS)}, a Matplotlib colour map, or a list of colours"
        raise InvalidInputError(f"there is no colour map {name!r}", remedy)
    colours = np.frombuffer(bytes.fromhex(stops), np.uint8).reshape(-1, 3)
    return _interpolate(colours[::-1] if name.endswith("_r") else colours)


def _interpolate(stops: Any) -> bytes:
    colours = np.asarray(stops)
    colours = colours / (255 if colours.dtype == np.uint8 else 1)
    is_list = colours.ndim == 2 and len(colours) >= 2 and colours.shape[1] in (3, 4)
    if not is_list or not ((colours >= 0) & (colours <= 1)).all():
        raise InvalidInputError("the colour map is not a list of colours", "pass two or more, as RGB from 0 to 1")
    table = np.ones((256, 4))
    for channel, values in enumerate(colours.T):
        table[:, channel] = np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(values)), values)
    return np.rint(table * 255).astype(np.uint8).tobytes()
