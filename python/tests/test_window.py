"""The frame loop, input, controls, the camera and `imshow`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import TIMEOUT, eventually, find_window, offscreen, output_of, python, screen_at, xdotool

import vkcuda


@pytest.fixture
def frames(display: str) -> Iterator[Iterator[vkcuda.Frame]]:
    """Of a window at the screen's corner that has the focus, with the mouse at 380, 280."""
    with vkcuda.Window("under test", (400, 300), device="cpu") as window:
        frames = iter(window)
        next(frames)
        window.show(np.zeros((30, 20)))
        xdotool("windowfocus", "--sync", find_window("under test"), "mousemove", 379, 279, "mousemove", 380, 280)
        until(frames, lambda frame: frame.mouse.position == (380, 280))
        yield frames


def until(frames: Iterator[vkcuda.Frame], holds: Callable[[vkcuda.Frame], Any]) -> vkcuda.Frame:
    for frame in frames:
        if holds(frame):
            return frame
        assert frame.seconds < TIMEOUT
    raise AssertionError("the window has closed")


def test_the_loop_counts_resizes_and_ends() -> None:
    window, seen = offscreen("cpu", (8, 6)), []
    for frame in window:
        seen.append((frame.index, round(frame.seconds * 60), frame.size, window.read_pixels().shape))
        window.resize((4, 2))
        if frame.index == 1:
            window.close()
    assert seen == [(0, 0, (8, 6), (6, 8, 4)), (1, 1, (4, 2), (2, 4, 4))]
    assert window.closed and not list(window)
    with pytest.raises(vkcuda.WindowError, match="closed"):
        window.read_pixels()


def test_controls_are_drawn_and_keep_their_values() -> None:
    window = offscreen("cpu", (320, 240))
    for frame in window:
        frame.text("hello")
        values = frame.slider("a", 1e-5, 1, 0.00123456, log=True), frame.int_slider("b", 2, 9), frame.checkbox("c")
        assert values == (0.00123456, 2, False)
        assert (frame.button("d"), frame.text_field("e", "ß")) == (False, "ß")
        if frame.index == 3:
            assert window.read_pixels()[..., :3].any()
            with pytest.raises(ValueError, match="cannot run from"):
                frame.slider("f", 0, 1, 2)
            break


def test_the_mouse_and_keys(frames: Iterator[vkcuda.Frame]) -> None:
    xdotool("mousemove", 200, 150, "mousedown", 3, "keydown", "w")
    frame = until(frames, lambda frame: frame.pressed("W"))
    assert (frame.keys, frame.typed) == (["w"], "w")
    assert (frame.mouse.position, frame.mouse.pixel) == ((200, 150), (10, 15))
    frame = next(frames)
    assert frame.held("w") and not frame.pressed("w") and frame.mouse.held("right") and not frame.mouse.held()
    xdotool("keyup", "w", "mouseup", 3, "key", "Next")
    assert until(frames, lambda frame: frame.keys).keys == ["pagedown"]
    with pytest.raises(ValueError, match="no key"):
        frame.held("banana")


def test_a_click_moves_a_slider_and_does_not_reach_the_frame(frames: Iterator[vkcuda.Frame]) -> None:
    def slider(frame: vkcuda.Frame) -> float:
        assert not frame.mouse.held()
        return frame.slider("speed", 0, 100)

    start = next(frames).index
    until(frames, lambda frame: slider(frame) or frame.index > start + 5)
    xdotool("mousemove", 75, 62, "click", 1)
    assert 25 < slider(until(frames, slider)) < 75


def test_the_mouse_moves_the_camera(frames: Iterator[vkcuda.Frame]) -> None:
    camera = vkcuda.OrbitCamera()
    assert not camera.update(next(frames))
    xdotool("mousedown", 1, "mousemove", 280, 290, "mouseup", 1, "click", 4)
    until(frames, lambda frame: camera.update(frame) and camera.distance < 3)
    assert_allclose([camera.yaw, camera.pitch, camera.distance], [0.6, 0.06, 2.7])


@pytest.mark.parametrize("up", [(0, 1, 0), (0, 0, 2), (1, 0, 0), (0, -1, 0)])
def test_the_cameras_matrices_agree(up: tuple[float, float, float]) -> None:
    camera, size = vkcuda.OrbitCamera((1, 2, 3), 5, yaw=0.7, pitch=0.4, up=up), (640, 480)
    view = camera.view_matrix()
    assert_allclose(view @ [1, 2, 3, 1], [0, 0, -5, 1], atol=1e-5)
    assert np.linalg.det(view) == pytest.approx(1) and (view[:3, :3] @ up)[1] > 0
    clip = camera.projection_matrix(size) @ view @ [2, 1, 4, 1]
    pixel = camera.intrinsics(size) @ (camera.view_matrix("opencv") @ [2, 1, 4, 1])[:3]
    assert_allclose(pixel[:2] / pixel[2], (clip[:2] / clip[3] * [1, -1] + 1) / 2 * size, atol=1e-2)


def test_show_outside_a_loop_reaches_the_screen(display: str) -> None:
    with vkcuda.Window("no loop", (64, 64), device="cpu") as window:
        window.show(np.full((8, 8, 3), (9, 80, 200), np.uint8))
        eventually(lambda: screen_at(30, 30) == (9, 80, 200))


def test_imshow_runs_by_itself_while_the_gil_is_held(display: str) -> None:
    program = python("""
        import ctypes
        for level in range(200):
            assert vkcuda.imshow(np.full((16, 16, 3), (level, 7, 70), np.uint8), "held")
        ctypes.PyDLL(None).getchar()
        print(vkcuda.imshow(np.zeros((8, 8)), "held"))
        vkcuda.close("held")
        print(vkcuda.imshow(np.zeros((8, 8)), "held"))
    """)
    window = find_window("held")
    eventually(lambda: screen_at(500, 500) == (199, 7, 70))
    xdotool("windowsize", window, 700, 700)
    eventually(lambda: screen_at(690, 690) == (199, 7, 70))
    xdotool("windowfocus", "--sync", window, "key", "Escape")
    eventually(lambda: screen_at(690, 690) != (199, 7, 70))
    assert output_of(program).split() == ["False", "True"]


def test_imshow_goes_on_while_its_window_is_hidden(display: str) -> None:
    try:
        vkcuda.imshow(np.zeros((8, 8)), "hidden")
        xdotool("windowunmap", "--sync", window := find_window("hidden"))
        assert all(vkcuda.imshow(np.full((8, 8 + level % 2), level, np.uint8), "hidden") for level in range(101))
        xdotool("windowmap", window)
        eventually(lambda: screen_at(250, 250) == (100, 100, 100))
    finally:
        vkcuda.close()


def test_imshow_copies_an_image(display: str) -> None:
    image = vkcuda.Image((8, 8))
    try:
        image.write((10, 20, 30, 255))
        vkcuda.imshow(image, "copied")
        image.write(0)
        eventually(lambda: screen_at(250, 250) == (10, 20, 30))
    finally:
        vkcuda.close()
