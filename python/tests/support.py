"""Pictures with known pixels, and ways to look at a window."""

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import ImageGrab

import vkcuda

HEIGHT, WIDTH = 19, 37
FLOATS = ["float16", "float32", "float64"]
TIMEOUT = 60


def values(channels: int, dtype: str = "float32", seed: int = 0) -> Any:
    """Height x width x channels. The floats are exact in every type, and run past both ends of the range."""
    random = np.random.default_rng(seed)
    shape = (HEIGHT, WIDTH, channels)
    if dtype in ("uint8", "bool"):
        return random.integers(0, 256 if dtype == "uint8" else 2, shape).astype(dtype)
    return (random.integers(-16, 144, shape) / 128).astype("float32" if dtype == "bfloat16" else dtype)


def expected(picture: Any) -> Any:
    levels = picture if picture.dtype == np.uint8 else np.rint(np.nan_to_num(picture.astype(float)).clip(0, 1) * 255)
    pixels = np.full((*picture.shape[:2], 4), 255, np.uint8)
    pixels[..., : max(picture.shape[2], 3)] = levels
    return pixels


def arrangements(picture: Any, flips: bool = True) -> Iterator[tuple[str, Any, Callable[[Any], Any]]]:
    """Each is a name, a contiguous array, and what makes a view of it that shows as `picture`."""
    planar, padded = picture.transpose(2, 0, 1).copy(), np.pad(picture.repeat(2, 1), ((3, 1), (0, 0), (1, 2)))
    yield "HWC", picture, lambda it: it
    yield "CHW", planar, lambda it: it
    yield "NHWC", picture, lambda it: it[None]
    yield "NCHW", planar, lambda it: it[None]
    yield "CHW over HWC", picture, lambda it: it.swapaxes(0, 2).swapaxes(1, 2)
    yield "transposed", picture.swapaxes(0, 1).copy(), lambda it: it.swapaxes(0, 1)
    yield "sliced", padded, lambda it: it[3:-1, ::2, 1:-2]
    if flips:
        yield "flipped", picture[::-1, ::-1, ::-1].copy(), lambda it: it[::-1, ::-1, ::-1]
    if picture.shape[2] == 1:
        yield "HW", picture, lambda it: it[..., 0]


def offscreen(device: Any, size: tuple[int, int] = (WIDTH, HEIGHT)) -> vkcuda.Window:
    return vkcuda.Window(size=size, offscreen=True, device=device)


def shown(window: vkcuda.Window, array: Any, **options: Any) -> Any:
    window.show(array, **options)
    return window.read_pixels()


def check_every_arrangement(device: Any, dtype: str, adopt: Callable[..., Any], flips: bool = True) -> None:
    """`adopt` takes an array and its view, and gives what to show."""
    with offscreen(device) as window:
        for channels in (1, 3, 4):
            for seed in range(len(list(arrangements(values(channels), flips)))):
                # Another picture each time, so that an image that was not drawn in cannot pass.
                picture = values(channels, dtype, seed)
                name, stored, view = list(arrangements(picture, flips))[seed]
                pixels = shown(window, adopt(stored, view))
                np.testing.assert_array_equal(pixels, expected(picture), f"{name}, {channels} channels")


def python(script: str, **variables: str) -> subprocess.Popen[str]:
    # A shell's background job inherits an ignored Ctrl-C. The alarm ends a program that a test would wait for in vain.
    start = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); signal.alarm({2 * TIMEOUT})\n"
    command = [sys.executable, "-c", start + "import numpy as np, vkcuda\n" + textwrap.dedent(script)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | variables, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def output_of(process: subprocess.Popen[str]) -> str:
    """It must end well, and print no error."""
    try:
        output, errors = process.communicate(timeout=TIMEOUT)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, "")
    return output


def xdotool(*arguments: object) -> str:
    return subprocess.check_output(["xdotool", *map(str, arguments)], text=True, timeout=TIMEOUT).strip()


def find_window(title: str) -> str:
    return xdotool("search", "--sync", "--onlyvisible", "--name", f"^{title}")


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def screen_at(x: int, y: int) -> Any:
    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).getpixel((x, y))
