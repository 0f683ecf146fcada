"""One frame of a window: its time, its input and its controls."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from . import _native
from ._panel import Control, Panel
from .errors import InvalidInputError

Button = Literal["left", "right", "middle"]
Point = tuple[float, float]
BUTTONS = ("left", "right", "middle")


def _index(button: Button) -> int:
    if button not in BUTTONS:
        raise InvalidInputError(f"there is no button {button!r}", f"pass one of {', '.join(BUTTONS)}")
    return BUTTONS.index(button)


@dataclass(frozen=True)
class Mouse:
    """The mouse at the start of a frame. What the controls take is left out."""

    position: Point
    """Pixels from the window's top left corner."""
    pixel: Point
    """The same place in the last picture that was shown, as column and row. It can lie outside the picture."""
    motion: Point
    """The pixels moved since the frame before."""
    wheel: float
    """The lines scrolled since the frame before. Away from the user is positive."""
    _held: Sequence[bool] = field(repr=False)
    _pressed: Sequence[bool] = field(repr=False)
    _drags: Sequence[Point] = field(repr=False)

    def held(self, button: Button = "left") -> bool:
        """Whether a button is down. A click between two frames counts as down for one."""
        return self._held[_index(button)]

    def pressed(self, button: Button = "left") -> bool:
        """Whether a button has gone down since the frame before."""
        return self._pressed[_index(button)]

    def drag(self, button: Button = "left") -> Point:
        """The part of the motion that was made with a button down."""
        return self._drags[_index(button)]


class Frame:
    """What a window's loop gives for each frame.

    A control appears in each frame that calls for it, and keeps its value under its label.
    """

    index: int
    """From 0."""
    seconds: float
    """Since the first frame. They stand still while the window is hidden."""
    delta: float
    """The seconds since the frame before. Offscreen it is always 1/60."""
    size: tuple[int, int]
    """The window's width and height in pixels."""
    mouse: Mouse
    keys: list[str]
    """The keys that have gone down since the frame before, in order."""
    typed: str
    """The text that has been typed since the frame before."""

    def __init__(self, window: _native.Window, panel: Panel, snapshot: "_native._Snapshot") -> None:
        self._window, self._panel = window, panel
        self.index, self.seconds, self.delta, self.size, mouse, self.keys, self.typed = snapshot
        self.mouse = Mouse(*mouse)

    def pressed(self, key: str) -> bool:
        """Whether a key, such as "w", "space", "left" or "f5", has gone down since the frame before."""
        return self._window.key(key)[0]

    def held(self, key: str) -> bool:
        """Whether a key is down. A tap between two frames counts as down for one."""
        return self._window.key(key)[1]

    def slider(
        self, label: str, low: float = 0.0, high: float = 1.0, start: float | None = None, *, log: bool = False
    ) -> float:
        """A slider, and its value. That is `start` at first, or else `low`."""
        return self._slider("slider", label, (float(low), float(high)), start, log)

    def int_slider(self, label: str, low: int, high: int, start: int | None = None, *, log: bool = False) -> int:
        """A slider for whole numbers from `low` to `high`, both included."""
        return round(self._slider("integer", label, (float(low), float(high)), start, log))

    def _slider(self, kind: str, label: str, limits: Point, start: float | None, log: bool) -> float:
        low, high = limits
        first = low if start is None else float(start)
        if not (math.isfinite(high - low) and low <= first <= high):
            raise InvalidInputError(f"a slider cannot run from {low} to {high} and start at {first}")
        control = self._panel.add(Control(kind, str(label), first, limits=limits, is_logarithmic=bool(log)))
        control.number = min(max(control.number, low), high)
        return control.number

    def checkbox(self, label: str, start: bool = False) -> bool:
        """A check box, and whether it is checked."""
        return bool(self._panel.add(Control("checkbox", str(label), float(start))).number)

    def button(self, label: str) -> bool:
        """A button, and whether it has been clicked since the last call."""
        control = self._panel.add(Control("button", str(label)))
        clicks, control.number = control.number, 0.0
        return bool(clicks)

    def text_field(self, label: str, start: str = "") -> str:
        """A line of text that can be edited, and what it holds."""
        return self._panel.add(Control("field", str(label), text=str(start))).text

    def text(self, text: object) -> None:
        """A line of text among the controls."""
        self._panel.add(Control("text", str(text)))
