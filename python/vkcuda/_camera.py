"""A camera that the mouse moves around a point."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import numpy.typing as npt

from ._frame import Frame
from .errors import InvalidInputError

Matrix = npt.NDArray[np.float32]
Vector = npt.NDArray[np.float64]

RADIANS_A_PIXEL = 0.006
ZOOM_A_LINE = 0.9
STEEPEST = math.radians(89)


@dataclass
class OrbitCamera:
    """Looks at `target` from `distance`. The left button turns it, the other two move it, and the wheel zooms.

    Angles are in radians, but for `fov`, the vertical field of view in degrees. With no yaw or pitch, and y up, it
    looks along -z. Matrices are for column vectors.
    """

    target: tuple[float, float, float] = (0.0, 0.0, 0.0)
    distance: float = 3.0
    yaw: float = 0.0
    pitch: float = 0.0
    fov: float = 50.0
    up: tuple[float, float, float] = (0.0, 1.0, 0.0)

    def update(self, frame: Frame) -> bool:
        """Follows the frame's mouse, and gives whether the camera has moved."""
        mouse = frame.mouse
        turn, shift = mouse.drag("left"), np.add(mouse.drag("right"), mouse.drag("middle"))
        if not (any(turn) or shift.any() or mouse.wheel):
            return False
        self.yaw -= turn[0] * RADIANS_A_PIXEL
        self.pitch = min(max(self.pitch + turn[1] * RADIANS_A_PIXEL, -STEEPEST), STEEPEST)
        right, up, _ = self._axes()
        step = self.distance / self._focal_length(frame.size[1])
        self.target = tuple((self.target + step * (shift[1] * up - shift[0] * right)).tolist())
        self.distance *= ZOOM_A_LINE**mouse.wheel
        return True

    @property
    def position(self) -> Matrix:
        """Where the camera is."""
        return np.asarray(self.target + self.distance * self._axes()[2], np.float32)

    def view_matrix(self, convention: Literal["opengl", "opencv"] = "opengl") -> Matrix:
        """4x4, from the world to the camera: OpenGL's looks along -z with y up, and OpenCV's along z with y down."""
        if convention not in ("opengl", "opencv"):
            raise InvalidInputError(f"there is no convention {convention!r}", 'pass "opengl" or "opencv"')
        matrix = np.eye(4, dtype=np.float32)
        matrix[:3, :3] = self._axes() * ([[1], [-1], [-1]] if convention == "opencv" else 1)
        matrix[:3, 3] = -matrix[:3, :3] @ self.position
        return matrix

    def projection_matrix(self, size: tuple[int, int], near: float = 0.01, far: float = 1000.0) -> Matrix:
        """4x4, OpenGL's perspective for a picture of `size` (width, height), with depths from -1 to 1."""
        focal = self._focal_length(size[1])
        depth = [0, 0, (far + near) / (near - far), 2 * far * near / (near - far)]
        rows = [[2 * focal / size[0], 0, 0, 0], [0, 2 * focal / size[1], 0, 0], depth, [0, 0, -1, 0]]
        return np.array(rows, np.float32)

    def intrinsics(self, size: tuple[int, int]) -> Matrix:
        """3x3, from OpenCV's camera to the pixels of a picture of `size` (width, height)."""
        focal = self._focal_length(size[1])
        return np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]], np.float32)

    def _focal_length(self, height: int) -> float:
        return height / 2 / math.tan(math.radians(self.fov) / 2)

    def _axes(self) -> Vector:
        """The camera's right, up and back, as rows."""
        pole = np.divide(self.up, np.linalg.norm(self.up))
        east = np.eye(3)[0 if abs(pole[0]) < 0.9 else 1]
        east -= pole * (pole @ east)
        east /= np.linalg.norm(east)
        right = math.cos(self.yaw) * east + math.sin(self.yaw) * np.cross(pole, east)
        back = math.cos(self.pitch) * np.cross(right, pole) + math.sin(self.pitch) * pole
        return np.stack([right, np.cross(back, right), back])
