"""A small chart as inline SVG. report.css colours its marks by their class."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 360, 280
LEFT, RIGHT, TOP, BOTTOM = 62, 342, 10, 236
"""The edges of the plotting area."""

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    """Values and their labels. The minimum and maximum are the axis limits."""
    scale: Callable[[float], float] = float

    def to_pixel(self, value: float, start: float, end: float) -> float:
        """Map `value`, clamped to the axis limits, onto the pixel range `start` to `end`."""
        minimum, maximum = min(self.ticks), max(self.ticks)
        low, scaled, high = map(self.scale, (minimum, min(max(value, minimum), maximum), maximum))
        return round(start + (end - start) * (scaled - low) / (high - low), 1)


def compute_ticks(low: float, high: float) -> list[float]:
    """Return about five round values that span `low` to `high`, which must differ."""
    rough = (high - low) / 6
    unit = 10 ** math.floor(math.log10(rough))
    step = next(multiple * unit for multiple in (1, 2, 5, 10) if multiple * unit >= rough)
    return [count * step for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


class Plot:
    def __init__(self, x: Axis, y: Axis) -> None:
        self._x, self._y = x, y
        self._marks = [
            f'<text class="title" x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 6}">{escape(x.title)}</text>',
            f'<text class="title" transform="translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)">{escape(y.title)}</text>',
        ]
        for value, label in x.ticks.items():
            self.draw_line([(value, -math.inf), (value, math.inf)], "grid")
            self._marks.append(f'<text x="{x.to_pixel(value, LEFT, RIGHT)}" y="{BOTTOM + 16}">{escape(label)}</text>')
        for value, label in y.ticks.items():
            self.draw_line([(-math.inf, value), (math.inf, value)], "grid")
            height = y.to_pixel(value, BOTTOM, TOP) + 4
            self._marks.append(f'<text class="side" x="{LEFT - 6}" y="{height}">{escape(label)}</text>')

    def draw_line(self, points: Iterable[Point], style: str) -> None:
        path = " ".join("{},{}".format(*self._to_pixels(point)) for point in points)
        self._marks.append(f'<polyline class="{style}" points="{path}"/>')

    def draw_dot(self, point: Point, style: str) -> None:
        self._marks.append('<circle class="{}" cx="{}" cy="{}" r="3"/>'.format(style, *self._to_pixels(point)))

    def to_svg(self) -> str:
        label = escape(f"{self._y.title} against {self._x.title}")
        return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{label}">{"".join(self._marks)}</svg>'

    def _to_pixels(self, point: Point) -> Point:
        return self._x.to_pixel(point[0], LEFT, RIGHT), self._y.to_pixel(point[1], BOTTOM, TOP)
