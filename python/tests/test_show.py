"""What `show` makes of arrays, on the host and through the kernel."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import FLOATS, HEIGHT, WIDTH, check_every_arrangement, expected, offscreen, shown, values

import vkcuda
from vkcuda import _native

DTYPES = ["uint8", "bool", "bfloat16", *FLOATS]


class BufferView(vkcuda.Buffer):
    """A NumPy view's elements in device memory, which takes them through the kernel on every back end."""

    def __init__(self, device: vkcuda.Device, stored: Any, view: Any, dtype: str | None = None) -> None:
        super().__init__(stored.shape, stored.dtype, device=device)
        self.write(stored)
        self.view = (view.ctypes.data - stored.ctypes.data, view.shape, view.strides, dtype or stored.dtype.name)

    def _tensor(self, streams: list[int] | None = None) -> _native.Tensor:
        if not hasattr(self, "view"):
            return super()._tensor(streams)
        return _native.Tensor.in_buffer(self._native, *self.view, [])


class OnlyDLPack:
    def __init__(self, array: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyLegacyDLPack:
    def __init__(self, array: Any) -> None:
        self.__dlpack__ = lambda stream: array.__dlpack__(stream=stream)
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.fixture(params=["host", "kernel"])
def place(request: pytest.FixtureRequest, device: vkcuda.Device) -> Any:
    return (lambda array: array) if request.param == "host" else lambda array: BufferView(device, array, array)


@pytest.mark.parametrize("dtype", ["uint8", "bool", *FLOATS])
def test_numpy_in_every_arrangement(device: vkcuda.Device, dtype: str) -> None:
    check_every_arrangement(device, dtype, lambda stored, view: view(stored))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_kernel_in_every_arrangement(device: vkcuda.Device, dtype: str) -> None:
    def adopt(stored: Any, view: Any) -> BufferView:
        stored = (stored.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bfloat16" else stored
        return BufferView(device, stored, view(stored), dtype)

    check_every_arrangement(device, dtype, adopt)


@pytest.mark.parametrize("wrap", [OnlyDLPack, OnlyLegacyDLPack])
def test_dlpack_of_either_version(wrap: Any) -> None:
    check_every_arrangement("cpu", "float32", lambda stored, view: wrap(view(stored)))


def test_every_half(device: vkcuda.Device, place: Any) -> None:
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).reshape(256, 256, 1)
    with np.errstate(invalid="ignore"):
        assert_array_equal(shown(offscreen(device, (256, 256)), place(halves)), expected(halves))


def test_every_bfloat16_on_the_host() -> None:
    codes = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1)
    window = offscreen("cpu", (256, 256))
    for _ in window:
        tensor = _native.Tensor(codes, (codes.ctypes.data, False), codes.shape, None, "bfloat16", ())
        window._native.show(_native.Picture(tensor, None, None, None))
        with np.errstate(invalid="ignore"):
            assert_array_equal(window.read_pixels(), expected((codes.astype(np.uint32) << 16).view(np.float32)))
        break


def test_a_range_spares_alpha(device: vkcuda.Device, place: Any) -> None:
    window, picture = offscreen(device), values(4, "float64")
    for low, high in [(-1, 1), (1, 0), (1e12, 1e12 + 4)]:
        scaled = np.dstack([low + picture[..., :3] * (high - low), picture[..., 3:]])
        assert_array_equal(shown(window, place(scaled), range=(low, high)), expected(picture))


def test_colour_maps(device: vkcuda.Device, place: Any) -> None:
    window, ramp = offscreen(device, (256, 1)), np.arange(256, dtype=np.uint8)[None]
    viridis = shown(window, place(ramp), colormap="viridis")[0]
    assert viridis[[0, 255]].tolist() == [[68, 1, 84, 255], [253, 231, 37, 255]]
    assert_array_equal(shown(window, place(ramp), colormap="viridis_r")[0], viridis[::-1])
    red_to_blue = expected(np.dstack([255 - ramp, 0 * ramp, ramp]))
    assert_array_equal(shown(window, place(ramp), colormap=[(1, 0, 0), (0, 0, 1)]), red_to_blue)
    assert_array_equal(shown(window, place(ramp), colormap=lambda x: np.stack([1 - x, 0 * x, x], 1)), red_to_blue)


def test_arrays_as_numpy_really_has_them() -> None:
    window, picture = offscreen("cpu"), values(3)
    unaligned = np.frombuffer(b"\0" + picture.tobytes(), np.float32, offset=1).reshape(picture.shape)
    for array in (
        unaligned,
        picture.astype(">f4"),
        np.asfortranarray(picture),
        np.broadcast_to(picture[0], picture.shape),
    ):
        assert_array_equal(shown(window, array), expected(np.array(array)))


def test_an_array_can_change_at_once(device: vkcuda.Device) -> None:
    window, picture = offscreen(device), values(3)
    window.show(picture)
    picture[:] = 0
    assert_array_equal(window.read_pixels(), expected(values(3)))


def test_a_layout_settles_an_ambiguous_shape() -> None:
    array = values(4)[:3, :5]
    with pytest.raises(ValueError, match='layout="CHW" or layout="HWC"'):
        offscreen("cpu").show(array)
    assert_array_equal(shown(offscreen("cpu", (5, 3)), array, layout="HWC"), expected(array))
    assert_array_equal(shown(offscreen("cpu", (4, 5)), array, layout="CHW"), expected(array.transpose(1, 2, 0)))


def test_a_picture_keeps_its_shape_between_bars() -> None:
    window = vkcuda.Window(size=(8, 2), offscreen=True, smooth=False, device="cpu")
    assert shown(window, np.array([[0.2, 1.0]]))[1, :, 0].tolist() == [0, 0, 51, 51, 255, 255, 0, 0]


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (np.zeros(5), {}, "not a picture"),
        (np.float32(1), {}, "not a picture"),
        (np.zeros((5, 6, 2)), {}, "not a picture"),
        (np.zeros((2, 3, 5, 6)), {}, "batch of several"),
        (np.zeros((0, 6)), {}, "no elements"),
        (np.zeros((1, 16385)), {}, "limit of 16384"),
        (np.zeros((5, 6), np.int64), {}, "cannot be of int64"),
        (np.zeros((5, 6), object), {}, "not a type of number"),
        (np.zeros((5, 6, 3)), {"layout": "CHW"}, "is not CHW"),
        (np.zeros((5, 6)), {"layout": "WH"}, "no layout"),
        (np.zeros((5, 6)), {"range": (1, 1)}, "empty or not finite"),
        (np.zeros((5, 6)), {"range": (0, np.nan)}, "empty or not finite"),
        (np.zeros((5, 6)), {"colormap": "nope"}, "no colour map"),
        (np.zeros((5, 6)), {"colormap": [(0, 0, 0), (255, 0, 0)]}, "not a list of colours"),
        (np.zeros((5, 6, 3)), {"colormap": "magma"}, "for one channel"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_picture(array: Any, options: dict[str, Any], cause: str) -> None:
    window = offscreen("cpu")
    window.show(values(3))
    with pytest.raises(vkcuda.InvalidInputError, match=cause) as raised:
        window.show(array, **options)
    assert raised.value.remedy
    assert_array_equal(window.read_pixels(), expected(values(3)))


def test_what_is_no_array_is_a_type_error() -> None:
    with pytest.raises(TypeError, match="str is not an array"):
        offscreen("cpu").show("cat.png")


@pytest.mark.parametrize(
    ("offset", "strides", "cause"),
    [
        (4, None, "does not fit its buffer"),
        (0, (20, 4), "does not fit its buffer"),
        (0, (-16, 4), "leave the address space"),
        (0, (2**62, 4), "leave the address space"),
        (0, (16,), "do not fit"),
        (0, (14, 4), "not aligned"),
    ],
)
def test_a_view_cannot_leave_its_memory(offset: int, strides: Any, cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        _native.Tensor.in_buffer(vkcuda.Buffer(16, device="cpu")._native, offset, (4, 4), strides, "float32", [])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "on a GPU"),
        ({"data": (0, False)}, "has no memory"),
        ({"data": (4098, False)}, "not aligned"),
        ({"typestr": ">f4"}, "big-endian"),
        ({"mask": object()}, "mask"),
    ],
)
def test_the_cuda_array_interface_is_checked(fields: dict[str, Any], cause: str) -> None:
    interface = {"shape": (HEIGHT, WIDTH), "typestr": "<f4", "data": (4096, False), "version": 3} | fields
    with pytest.raises(vkcuda.Error, match=cause):
        offscreen("cpu").show(SimpleNamespace(__cuda_array_interface__=interface))
