"""The controls of a window. Each is known by its label, and keeps its value from frame to frame."""

from dataclasses import dataclass

from . import _native


@dataclass
class Control:
    kind: str
    label: str
    number: float = 0.0
    text: str = ""
    limits: tuple[float, float] = (0.0, 1.0)
    is_logarithmic: bool = False


class Panel:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Control] = {}
        self._in_frame: list[Control] = []
        self._is_drawn = True

    def add(self, new: Control) -> Control:
        """Puts a control in this frame, and gives it with the value that it has kept."""
        control = new if new.kind == "text" else self._known.setdefault((new.kind, new.label), new)
        control.limits, control.is_logarithmic = new.limits, new.is_logarithmic
        if not any(other is control for other in self._in_frame):
            self._in_frame.append(control)
            self._is_drawn = False
        return control

    def draw(self, window: _native.Window) -> None:
        if not self._is_drawn:
            for control, values in zip(self._in_frame, window.draw_panel(self._in_frame), strict=False):
                control.number, control.text = values
            self._is_drawn = True

    def end_frame(self, window: _native.Window) -> None:
        self.draw(window)
        self._in_frame.clear()
