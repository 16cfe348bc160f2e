"""Draws the few kinds of chart that runs log, as SVG files of a few kilobytes.

MLflow's UI shows them as they are. Plotly, which draws the report, would need a browser to make a
picture, or else 5 MB of script in each file.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#A8AFB8"
_CHARACTER_WIDTH = 7
"""A generous width in pixels. The viewer chooses the font, so text can't be measured."""
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Axis:
    """An axis from `low` to `high`, with a label at each of its ticks."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]
    is_log: bool = False

    @classmethod
    def of_numbers(cls, title: str, values: Sequence[float], is_log: bool = False) -> "Axis":
        """Return an axis around the values, with round ticks. Whole numbers get whole ticks."""
        low, high = min(values), max(values)
        if is_log and high >= 10 * low:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            factors = (1, 2, 5) if high <= 100 * low else (1,)
            ticks = [f * 10.0**p for p in powers[:: 1 + len(powers) // 8] for f in factors]
        else:
            rough = (high - low or abs(high) or 1) / 6
            if all(isinstance(value, int) for value in values):
                rough = max(rough, 1)
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
            ticks = [n * step for n in range(math.ceil(low / step), int(high // step) + 2)]
        inside = [tick for tick in ticks if low - 1e-12 <= tick <= high + 1e-12] or [low]
        return cls(title, low, high, {tick: f"{tick:g}" for tick in inside}, is_log)

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> "Axis":
        """Return an axis on which the names stand at 0, 1, 2 and so on."""
        return cls(title, -0.5, len(names) - 0.5, dict(enumerate(map(_shortened, names))))

    def place(self, value: float) -> float:
        """Return a value's place from 0 to 1, with room for a marker at either end."""
        scale = math.log if self.is_log else float
        extent = scale(self.high) - scale(self.low)
        return 0.03 + 0.94 * (scale(value) - scale(self.low)) / extent if extent else 0.5


class Series(NamedTuple):
    """Points in one colour. A series with a name stands in the legend."""

    name: str
    colour: str
    points: Sequence[tuple[float, float]]
    style: Literal["dots", "crosses", "steps", "bars"] = "dots"


class Panel(NamedTuple):
    """One pair of axes, and what is drawn on them."""

    x: Axis
    y: Axis
    series: Sequence[Series]


def draw(title: str, panels: Sequence[Panel], width: int, height: int, columns: int = 1) -> str:
    """Return the SVG of panels in a grid, each with a plotting area of that size in pixels."""
    legend = {s.name: s for panel in panels for s in panel.series if s.name and s.points}
    left = 45 + _width_of([label for panel in panels for label in panel.y.ticks.values()])
    lines = title.splitlines()
    top, cell_width, cell_height = 25 + 20 * len(lines), left + width + 25, height + 65
    right = cell_width * min(columns, len(panels))
    size = {
        "width": max(
            right + 35 + _width_of(list(map(_shortened, legend))), left + _width_of(lines) * 1.2
        ),
        "height": top + cell_height * math.ceil(len(panels) / columns),
    }
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", style="font: 12px sans-serif")
    svg.attrib |= {name: f"{pixels:.0f}" for name, pixels in size.items()}
    svg.set("viewBox", f"0 0 {svg.get('width')} {svg.get('height')}")
    _add(svg, "rect", fill="white", width="100%", height="100%")
    for number, line in enumerate(lines):
        _add(svg, "text", line, x=left, y=25 + 20 * number, font_size=14)
    for number, panel in enumerate(panels):
        row, column = divmod(number, columns)
        corner = f"translate({left + column * cell_width} {top + row * cell_height})"
        _draw_panel(_add(svg, "g", transform=corner), panel, width, height)
    for number, series in enumerate(legend.values()):
        y = top + 10 + 20 * number
        sample = [(right - 6, y), (right + 6, y)] if series.style == "steps" else [(right, y)]
        _draw_series(svg, series, sample, right)
        _add(svg, "text", _shortened(series.name), x=right + 12, y=y + 4)
    return tostring(svg, encoding="unicode")


def _draw_panel(group: Element, panel: Panel, width: int, height: int) -> None:
    x_axis, y_axis, all_series = panel
    is_crowded = _width_of(list(x_axis.ticks.values())) * len(x_axis.ticks) > 1.2 * width
    for number, (value, label) in enumerate(x_axis.ticks.items()):
        x, y = width * x_axis.place(value), height + 16 + 13 * (is_crowded and number % 2)
        _add(group, "line", x1=x, x2=x, y2=height, stroke="#E9EDF1")
        _add(group, "text", label, x=x, y=y, text_anchor="middle")
    for value, label in y_axis.ticks.items():
        level = height * (1 - y_axis.place(value))
        _add(group, "line", y1=level, y2=level, x2=width, stroke="#E9EDF1")
        _add(group, "text", label, x=-6, y=level + 4, text_anchor="end")
    _add(group, "rect", width=width, height=height, fill="none", stroke=GREY)
    _add(group, "text", x_axis.title, x=width / 2, y=height + 44, text_anchor="middle")
    turned = f"translate({-18 - _width_of(list(y_axis.ticks.values()))} {height / 2}) rotate(-90)"
    _add(group, "text", y_axis.title, transform=turned, text_anchor="middle")
    for series in all_series:
        pixels = [
            (width * x_axis.place(x), height * (1 - y_axis.place(y))) for x, y in series.points
        ]
        _draw_series(group, series, pixels, width * x_axis.place(x_axis.low))


def _draw_series(
    parent: Element, series: Series, pixels: Sequence[tuple[float, float]], bars_start: float
) -> None:
    """Draw a series as one path. A dot is a line of no length with round ends."""
    template, thickness = {
        "dots": ("M{x:.1f} {y:.1f}h0", 7),
        "crosses": ("M{x:.1f} {y:.1f}m-3 -3l6 6m0 -6l-6 6", 1.5),
        "steps": ("H{x:.1f}V{y:.1f}", 2),
        "bars": ("M{start:.1f} {y:.1f}H{x:.1f}", 18),
    }[series.style]
    if pixels:
        path = "M{:.1f} {:.1f}".format(*pixels[0])
        path += "".join(template.format(x=x, y=y, start=bars_start) for x, y in pixels)
        ends = "butt" if series.style == "bars" else "round"
        stroke = {"stroke": series.colour, "stroke_width": thickness, "stroke_linecap": ends}
        _add(parent, "path", "", d=path, fill="none", **stroke)


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    written = {
        name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    element = SubElement(parent, tag, written)
    # XML has no way to hold most control characters.
    element.text = "".join(c if c >= " " and c not in "\ufffe\uffff" else " " for c in text)
    return element


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _width_of(labels: Sequence[str]) -> int:
    """Estimate the widest label's width. Chinese and the like take two places a character."""
    places = (
        len(label) + sum(east_asian_width(c) in ("W", "F") for c in label) for label in labels
    )
    return _CHARACTER_WIDTH * max(places, default=0)
