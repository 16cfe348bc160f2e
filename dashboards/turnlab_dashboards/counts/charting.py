"""Draws the findings with Matplotlib, once for the page, the Word file and the figures' files."""

import logging
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from io import BytesIO
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from turnlab.analysis import wording
from turnlab.analysis.counting import MOST_COMPARED_GROUPS, CountedDimension, Counts, Share
from turnlab.analysis.wording import RESIDUALS, code_name, said_by
from turnlab.labelling.wording import for_page
from turnlab.training.figures.svg import COLOURS, GREY
from turnlab_dashboards.counts.tables import CO_OCCURRENCE, FREQUENCIES, REGRESSION, SEQUENCES

log = logging.getLogger(__name__)

WIDTH = 6.3
"""In inches: the text of a page."""
_MOST_CHARTS = 16
"""Of each kind. The tables have the rest."""
_MOST_ROWS, _MOST_MAPPED, _MOST_NUMBERED = 40, 60, 16
_MARKERS = "osD^vPX*"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,  # A code's name may have dollar signs.
    "svg.fonttype": "none",  # Text stays text, which an editor can change.
    "svg.hashsalt": "turnlab",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_DRAWING = threading.Lock()
"""Matplotlib's settings are global, and a server draws in several threads."""


@dataclass(frozen=True)
class Chart:
    """A figure with its caption."""

    section: str
    title: str
    note: str
    draw: Callable[[], Figure]
    fonts: Sequence[str] = ()
    """The further families that its letters need."""

    def picture(self, format: str) -> bytes:
        """Return it as `svg`, or as `png` at 300 dots an inch."""
        families: dict[Any, Any] = {"font.family": ["sans-serif", "DejaVu Sans", *self.fonts]}
        with _DRAWING, mpl.rc_context(), warnings.catch_warnings():
            mpl.rcdefaults()
            mpl.rcParams.update(_STYLE | families)
            warnings.filterwarnings("ignore", "Glyph")  # `charts` has said so, and only once.
            metadata = {"Date": None} if format == "svg" else {}
            self.draw().savefig(picture := BytesIO(), format=format, dpi=300, metadata=metadata)
        return picture.getvalue()

    def inline_svg(self) -> str:
        """Return it as an element for a page."""
        text = self.picture("svg").decode()
        return text[text.index("<svg") :]


def charts(counts: Counts) -> list[Chart]:
    """Return the figures, in the order of the tables."""
    kinds = _frequencies, _slopes, _co_occurrences, _sequences
    found = [chart for kind in kinds for chart in islice(kind(counts), _MOST_CHARTS)]
    names = {name for s in counts.shares for name in (s.act, s.role, s.group, s.dimension)}
    letters = "".join(filter(None, [*names, counts.by, counts.outcome]))
    fonts = _fonts_for(frozenset(letters)) if found else []
    return [replace(chart, fonts=fonts) for chart in found]


def write(found: Sequence[Chart], folder: Path) -> None:
    """Write each figure as PNG and SVG under its number in the Word file, and list the captions."""
    captions = []
    for number, chart in enumerate(found, start=1):
        for format in ("png", "svg"):
            (folder / f"figure-{number}.{format}").write_bytes(chart.picture(format))
        captions.append(f"Figure {number}. {chart.title}. {chart.note}\n")
    (folder / "captions.txt").write_text("\n".join(captions), "utf-8")


def remove_surplus(found: Sequence[Chart], folder: Path) -> None:
    """Remove the further figures of an earlier count, which would pass for this one's."""
    for path in folder.iterdir():
        named = re.fullmatch(r"figure-(\d+)\.(png|svg)", path.name)
        if named and int(named[1]) > len(found):
            path.unlink()


def printable(text: str) -> str:
    """Return a text without the control characters that XML forbids."""
    return _NOT_IN_XML.sub(" ", text)


@cache
def _fonts_for(letters: frozenset[str]) -> list[str]:
    """Return installed families for the letters that Matplotlib's own font lacks."""

    def covered(path: str) -> set[str]:
        with suppress(OSError, RuntimeError):  # Any system has some font that FreeType can't read.
            font = FT2Font(path)
            # A font of last resort has a box for every letter, and one of bitmaps has fixed sizes.
            if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
                return {letter for letter in lacking if font.get_char_index(ord(letter))}
        return set()

    lacking = {letter for letter in letters if letter.isprintable() and not letter.isascii()}
    if lacking:
        lacking -= covered(font_manager.findfont("DejaVu Sans"))
    families = []
    # Matplotlib's list of fonts is cached, so it would lack one that was installed for this.
    paths = font_manager.findSystemFonts() if lacking else []
    paths.sort(key=lambda path: ("sans" not in path.lower(), "regular" not in path.lower(), path))
    coverage = {path: found for path in paths if (found := covered(path))}
    while best := max(coverage, key=lambda path: len(coverage[path] & lacking), default=None):
        if found := coverage.pop(best) & lacking:
            with suppress(NotImplementedError, RuntimeError):
                font_manager.fontManager.addfont(best)
                families.append(FT2Font(best).family_name)
                lacking -= found
    if lacking:
        log.warning(
            "warning: no installed font has %s, so the PNG figures show boxes there. Install one, "
            "such as Noto Sans for that script.",
            " ".join(sorted(lacking)[:10]),
        )
    return families


def _label(text: object, width: int = 32) -> str:
    """Wrap a name to two lines. A wide letter, as in Chinese, counts as two."""
    name = " ".join(printable(str(text)).split())
    width = width // 2 if any(east_asian_width(letter) == "W" for letter in name) else width
    return textwrap.fill(name, width, max_lines=2, placeholder="…")


def _dot_plot(names: Sequence[str], series: int, axis: str) -> tuple[Figure, Any]:
    """Return a figure with a row for each name, and room in it for so many marks."""
    row = max(0.14 * series + 0.12, 0.3)
    figure = Figure((WIDTH, min(0.9 + row * len(names), 8)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), list(map(_label, names)))
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=_label(axis, 90))
    axes.tick_params("y", length=0)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    return figure, axes


def _frequencies(counts: Counts) -> Iterator[Chart]:
    dimensions, units = {d.name: d for d in counts.dimensions}, wording.units_noun(counts.unit)
    for (name, role), found in groupby(counts.shares, lambda share: (share.dimension, share.role)):
        shares = [share for _, share in wording.in_tree_order(list(found))]
        groups = sorted({share.group for share in shares}, key=lambda group: group or "")
        shown = groups[:MOST_COMPARED_GROUPS]
        codes = list(dict.fromkeys(share.act for share in shares))
        most = min(_MOST_ROWS, 2 * _MOST_ROWS // len(shown))
        by_size = dict.fromkeys(s.act for s in sorted(shares, key=lambda share: -share.share))
        kept = set(islice(by_size, most))
        note = {
            "audit": f"Thick lines are 95% CIs for these dialogues, and thin ones for new {units}.",
            "labels": f"Lines are 95% CIs that generalise to new {units}.",
        }.get(basis := dimensions[name].basis, wording.on_intervals(counts, basis))
        note += " Parent codes are in bold." * any(share.is_parent for share in shares)
        note += f" It shows the first {len(shown)} groups." * (len(shown) < len(groups))
        note += f" It shows the {most} commonest codes." * (most < len(codes))
        title = "Frequencies of " + (f"the {role}'s codes" if role else "codes")
        title += f" in {name}" * (len(dimensions) > 1) + f", by {counts.by}" * bool(counts.by)
        shares = [share for share in shares if share.act in kept and share.group in shown]
        draw = partial(_draw_shares, shares, shown, dimensions[name], counts.by)
        yield Chart(FREQUENCIES, title, note, draw)


def _draw_shares(
    shares: list[Share], groups: list[str | None], dimension: CountedDimension, by: str | None
) -> Figure:
    is_parent = {share.act: share.is_parent for share in shares}
    figure, axes = _dot_plot(codes := list(is_parent), len(groups), "Percentage of segments")
    for label, is_bold in zip(axes.get_yticklabels(), is_parent.values(), strict=True):
        label.set_fontweight("bold" if is_bold else "normal")
    marks = []
    for number, group in enumerate(groups):
        own, colour = [s for s in shares if s.group == group], (*COLOURS, GREY)[number]
        rows = [codes.index(s.act) + 0.7 * ((number + 0.5) / len(groups) - 0.5) for s in own]
        limits = np.array([(s.others_low, s.others_high, s.low, s.high) for s in own], float).T
        if dimension.basis != "checked rows":
            axes.hlines(rows, *limits[:2], color=colour, linewidth=1)
        if dimension.basis == "audit":
            axes.hlines(rows, *limits[2:], color=colour, linewidth=2.8)
        style = {"color": colour, "markeredgecolor": "white", "markersize": 7, "clip_on": False}
        marks += axes.plot([s.share for s in own], rows, _MARKERS[number], **style)
    axes.set_xlim(0, min(axes.get_xlim()[1], 100))
    if by:
        labels, title = [_label(group, 20) for group in groups], _label(by, 20)
        figure.legend(marks, labels, title=title, loc="outside right upper", frameon=False)
        figure.set_figheight(max(figure.get_figheight(), 0.6 + 0.3 * len(groups)))
    return figure


def _slopes(counts: Counts) -> Iterator[Chart]:
    slopes = counts.slopes[:_MOST_ROWS]

    def draw() -> Figure:
        names = [said_by(s.role, code_name(counts, s.dimension, s.act)) for s in slopes]
        figure, axes = _dot_plot(names, 1, f"Change in {counts.outcome} per percentage point")
        rows = range(len(slopes))
        axes.axvline(0, color="black", linewidth=0.8)
        axes.hlines(rows, [s.low for s in slopes], [s.high for s in slopes], color=COLOURS[0])
        axes.plot([s.slope for s in slopes], rows, "o", color=COLOURS[0], markersize=5)
        return figure

    if slopes:
        note = f"Lines are 95% CIs that generalise to new {wording.units_noun(counts.unit)}."
        note += f" It shows the first {len(slopes)} codes." * (len(slopes) < len(counts.slopes))
        yield Chart(REGRESSION, f"Slopes of {counts.outcome} on each code's percentage", note, draw)


def _co_occurrences(counts: Counts) -> Iterator[Chart]:
    for (group, role, one, other), found in groupby(
        counts.co_occurrences, lambda p: (p.group, p.role, p.dimension, p.other_dimension)
    ):
        cells = {(p.act, p.other_act): (p.share, p.count) for p in found if p.count}
        if one == other:
            cells |= {(second, first): cell for (first, second), cell in cells.items()}
        if _is_worth_a_map(cells):
            title = "Co-occurrence of " + (f"the {role}'s codes" if role else "codes")
            title += f" in {' and '.join(dict.fromkeys([one, other]))}" * (
                len(counts.dimensions) > 1
            )
            axes = (one, other) if len(counts.dimensions) > 1 else ("Code", "Code")
            note = "Each number counts the segments that have both codes."
            draw = partial(_draw_map, cells, axes, is_residual=False)
            yield Chart(CO_OCCURRENCE, title + f" ({group})" * bool(group), note, draw)


def _sequences(counts: Counts) -> Iterator[Chart]:
    for (group, role, next_role, one, other), found in groupby(
        counts.sequences, lambda p: (p.group, p.role, p.next_role, p.dimension, p.next_dimension)
    ):
        pairs = list(found)
        cells = {(p.act, p.next_act): (p.residual or 0, float(p.count)) for p in pairs}
        if _is_worth_a_map(cells) and any(pair.residual is not None for pair in pairs):
            roles = f" from {role} to {next_role}" * bool(role and next_role)
            axes = (
                said_by(role, code_name(counts, one, "antecedent")),
                said_by(next_role, code_name(counts, other, "consequent")),
            )
            note = f"Numbers are observed counts. {RESIDUALS} {for_page(counts.sequence_note)}"
            draw = partial(_draw_map, cells, axes, is_residual=True)
            yield Chart(
                SEQUENCES, f"Lag-1 sequences{roles}" + f" ({group})" * bool(group), note, draw
            )


def _is_worth_a_map(pairs: Iterable[tuple[str, str]]) -> bool:
    sizes = [len(set(side)) for side in zip(*pairs, strict=True)]
    return bool(sizes) and min(sizes) > 1 and max(sizes) <= _MOST_MAPPED


def _draw_map(
    cells: dict[tuple[str, str], tuple[float, float]], titles: tuple[str, str], is_residual: bool
) -> Figure:
    """Draw a heat map. Each cell has the value that colours it, and the count that it shows."""
    rows, columns = (sorted(set(side)) for side in zip(*cells, strict=True))
    values = np.array([[cells.get((row, column), (0,))[0] for column in columns] for row in rows])
    size = max(len(rows), len(columns))
    figure = Figure((WIDTH, min(max(1.8 + 0.28 * len(rows), 3.4), 7)), layout="constrained")
    axes, stops = figure.subplots(), [(0.0, "white"), (1, COLOURS[0])]
    if is_residual:  # Residuals within ±2 stay white.
        stops = [(0, COLOURS[1]), (0.4, "white"), (0.6, "white"), (1, COLOURS[0])]
    low, high = (-10, 10) if is_residual else (0, values.max())
    colours = LinearSegmentedColormap.from_list("counts", stops)
    image = axes.imshow(values, colours, aspect="auto", interpolation="none", vmin=low, vmax=high)
    figure.colorbar(image, label="Adjusted residual" if is_residual else "% of segments")
    axes.set_yticks(range(len(rows)), [_label(name, 24) for name in rows])
    axes.set_xticks(
        range(len(columns)),
        [_label(name, 24) for name in columns],
        rotation=45 if size < 30 else 90,
        ha="right",
        rotation_mode="anchor",
    )
    axes.tick_params(labelsize=min(9, 300 / size))
    axes.set(xlabel=_label(titles[1], 60), ylabel=_label(titles[0], 24))
    axes.spines[:].set(visible=True, color=GREY)
    for (row, column), (value, count) in cells.items() if size <= _MOST_NUMBERED else ():
        axes.text(
            columns.index(column),
            rows.index(row),
            f"{count:,.0f}",
            color="white" if abs(value) > 0.7 * high else "black",
            ha="center",
            va="center",
            fontsize=min(9, 100 / size),
            in_layout=False,
        )
    return figure
