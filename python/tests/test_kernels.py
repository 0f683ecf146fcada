"""Buffers, images, and kernels on them."""

import ctypes
import gc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import HEIGHT, WIDTH, expected, offscreen, shown, values

import vkcuda

SOURCE = """
#include <vkcuda.cuh>
struct Pair { int whole; float part; };
extern "C" __global__ void mirror(cudaSurfaceObject_t to, cudaTextureObject_t from, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        vkcuda::store2D(to, vkcuda::Format::Rgba8Unorm, x, y,
                        tex2D<float4>(from, 1 - (x + 0.5f) / width, (y + 0.5f) / height));
}
extern "C" __global__ void echo(double* out, signed char a, long long b, float c, double d, short e, Pair f) {
    double all[] = {double(a), double(b), c, d, double(e), double(f.whole), f.part, OFFSET};
    if (threadIdx.x < 8) out[threadIdx.x] = all[threadIdx.x];
}
"""


class Pair(ctypes.Structure):
    _fields_ = [("whole", ctypes.c_int), ("part", ctypes.c_float)]


def test_a_kernel_samples_a_texture_and_writes_a_surface(device: vkcuda.Device) -> None:
    source, target = (vkcuda.Image((WIDTH, HEIGHT), device=device) for _ in range(2))
    source.write(picture := values(4, "uint8"))
    mirror = vkcuda.compile(SOURCE, defines={"OFFSET": 0}, device=device)["mirror"]
    mirror.launch(target, source.texture(smooth=False), WIDTH, HEIGHT, cover=target.size)
    assert_array_equal(target.read(), picture[:, ::-1])
    assert_array_equal(shown(offscreen(device), target), picture[:, ::-1])


def test_arguments_of_every_kind_and_their_refusals(device: vkcuda.Device, tmp_path: Path) -> None:
    (file := tmp_path / "odd name.cu").write_text("\ufeff" + SOURCE, newline="\r\n")
    module = vkcuda.compile(file, defines={"OFFSET": 7.5}, device=device)
    assert sorted(module.names) == ["echo", "mirror"]
    echo, out = module["echo"], vkcuda.Buffer(8, "float64", device=device)
    rest = (2**40, 0.5, 0.1, np.int16(-9), Pair(6, 0.25))
    echo.launch(out, -3, *rest, blocks=1, threads=8)
    assert out.read().tolist() == [-3, 2**40, 0.5, 0.1, -9, 6, 0.25, 7.5]
    for arguments, grid, cause in [
        ((out,), {"cover": 8}, "takes 7 arguments"),
        ((out, 300, *rest), {"cover": 8}, "does not fit"),
        ((out, np.int32(1), *rest), {"cover": 8}, "must have 1 bytes"),
        ((np.zeros(16)[::2], 1, *rest), {"cover": 8}, "not contiguous"),
        ((out, 1, *rest), {}, "one of cover= and blocks="),
        ((out, 1, *rest), {"cover": 0}, "positive sides"),
        ((out, 1, *rest), {"blocks": 1, "threads": 4096}, "limit"),
    ]:
        with pytest.raises(vkcuda.InvalidInputError, match=cause):
            echo.launch(*arguments, **grid)


def test_a_compile_error_has_the_log(device: vkcuda.Device) -> None:
    with pytest.raises(vkcuda.CompileError, match="undeclared_thing"):
        vkcuda.compile("__global__ void f() { undeclared_thing(); }", device=device)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_an_image_keeps_its_texels(dtype: str, channels: int) -> None:
    image = vkcuda.Image((WIDTH, HEIGHT), dtype, channels, device="cpu")
    assert not image.read().any()
    image.write(values(channels, dtype))
    assert_array_equal(image.read(), values(channels, dtype))


def test_numpy_maps_a_buffer_that_outlives_its_name() -> None:
    buffer = vkcuda.Buffer((HEIGHT, WIDTH, 3), device="cpu")
    array = np.from_dlpack(buffer)
    array[:] = values(3)
    assert_array_equal(shown(offscreen("cpu"), buffer), expected(values(3)))
    buffer.write(2)
    del buffer
    gc.collect()
    assert (array == 2).all()


def test_a_buffer_is_mapped_only_after_its_zeroing_and_writes() -> None:
    buffer = vkcuda.Buffer(64 << 20, "uint8", device="cpu")
    array = np.from_dlpack(buffer)
    array[-1] = 7
    assert buffer.read()[-1] == 7
    buffer.write(9)
    assert array[-1] == 9


def test_a_buffer_exports_both_versions_and_no_copy() -> None:
    buffer = vkcuda.Buffer(4, device="cpu")
    assert '"dltensor"' in repr(buffer.__dlpack__())
    assert '"dltensor_versioned"' in repr(buffer.__dlpack__(max_version=(1, 2)))
    with pytest.raises(BufferError):
        buffer.__dlpack__(copy=True)


def test_resources_that_cannot_be_are_refused() -> None:
    for make in [
        lambda: vkcuda.Buffer((-2, -2), device="cpu"),
        lambda: vkcuda.Buffer(4, object, device="cpu"),
        lambda: vkcuda.Buffer(4, device="cpu").write([1, 2, 3]),
        lambda: vkcuda.Image((0, 4), device="cpu"),
        lambda: vkcuda.Image((4, 4), channels=3, device="cpu"),
        lambda: vkcuda.Image((4, 4), "int32", device="cpu"),
        lambda: vkcuda.device(-1),
    ]:
        with pytest.raises(ValueError):
            make()


def test_an_array_that_a_kernel_could_not_change_is_refused() -> None:
    one = vkcuda.compile("__global__ void one(int* out) { *out = 1; }", device="cpu")["one"]
    for array, cause in [(np.frombuffer(bytes(4), np.int32), "read-only"), (np.zeros(1, ">i4"), "does not hold")]:
        with pytest.raises(vkcuda.InvalidInputError, match=cause):
            one.launch(array, blocks=1, threads=1)
