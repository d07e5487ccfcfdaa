"""Bars and Lines as inline SVG.

Text stays text, so the browser supplies the fonts and the page's style sheet the ink.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from unicodedata import east_asian_width

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from auditor.exhibits import Bars, Lines
from auditor.report.text import printable
from auditor.wording import percent

# After Okabe and Ito: distinct to colour-blind readers, and visible on light and dark pages.
PALETTE = ("#2f83c5", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a8f98", "#c9bd2a")
MOST_BARS = 30
_DASHES = ("solid", "dashed", "dotted", "dashdot")
_LABEL_WIDTH = 34  # In Latin letters.
_WIDTH = 7.0  # Inches. Margins are worked out here, as a layout engine would double the time.
_NARROW = 4.3  # For a phone, on which a wide chart's text would shrink with it.
_GREY = "#8a8f98"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "auditor",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.axisbelow": True,
    "grid.color": _GREY,
    "grid.alpha": 0.25,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
    "xtick.major.pad": 6,
}


@dataclass
class Chart:
    svg: str
    legend: list[tuple[str, str, str]]  # Name, colour and dash of each series.
    note: str = ""


def bar_chart(bars: Bars, is_narrow: bool = False) -> Chart:
    shown = _bars_to_show(bars)
    labels = [_shortened(bars.labels[index], _LABEL_WIDTH // (1 + is_narrow)) for index in shown]
    legend = [(name, colour, "solid") for name, colour in zip(bars.series, cycle(PALETTE))]
    thickness = 0.72 / max(len(legend), 1)
    left = 0.2 + 0.082 * max(map(_width, labels), default=0)
    height = 0.6 + max(len(shown), 1) * (0.13 + 0.15 * len(legend))
    with _axes(is_narrow, height, left, right=0.65) as axes:
        for number, (name, colour, _) in enumerate(legend):
            values = _finite(bars.series[name])[shown]
            places = np.arange(len(shown)) + (number - (len(legend) - 1) / 2) * thickness
            axes.barh(places, np.nan_to_num(values), thickness * 0.9, color=colour)
            ends = np.fmax(values, 0)
            if number == 0 and len(bars.intervals):
                low, high = _finite(bars.intervals)[shown].T
                axes.hlines(places, low, high, color=_GREY, linewidth=1.6, gid="interval")
                ends = np.fmax(ends, high)
            for value, end, place in zip(values, ends, places, strict=True):
                text = _number(value, bars.percent)
                axes.annotate(text, (end, place), (4, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(shown)), labels)
        axes.set(ylim=(max(len(shown), 1) - 0.4, -0.6), xlabel=printable(bars.axis))
        whole = all((_finite(values) % 1 == 0).all() for values in bars.series.values())
        _label_ticks(axes.xaxis, bars.percent, whole and not bars.percent)
        axes.grid(axis="x")
        svg = _svg(axes)
    note = f"Showing {len(shown)} of {len(bars.labels):,}: the highest and the lowest."
    return Chart(svg, legend, note if len(shown) < len(bars.labels) else "")


def line_chart(lines: Lines, is_narrow: bool = False) -> Chart:
    legend = list(zip(lines.series, cycle(PALETTE), cycle(_DASHES)))
    x = _finite(lines.x)
    series = {name: _finite(values) for name, values in lines.series.items()}
    log_y = lines.log_y and any((values > 0).any() for values in series.values())
    left_out = 0
    with _axes(is_narrow, 2.9, left=0.85, right=0.25) as axes:
        for name, colour, dash in legend:
            y = np.where(series[name] > 0, series[name], np.nan) if log_y else series[name]
            left_out += int(np.isnan(y).sum())
            marker = "o" if len(y) <= 30 else ""
            axes.plot(x[: len(y)], y, color=colour, ls=dash, lw=1.8, marker=marker, ms=3.5)
        axes.set(xlabel=printable(lines.x_axis), ylabel=printable(lines.y_axis))
        _label_ticks(axes.xaxis, False, whole=bool((x % 1 == 0).all()))
        _label_ticks(axes.yaxis, lines.percent, whole=False)
        low, high = axes.dataLim.intervaly
        if log_y and high > 10 * low:  # Within one decade, a log axis would have no ticks.
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(lambda value, _: _number(value, lines.percent))
            axes.yaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y")
        svg = _svg(axes)
    note = f"Not drawn, being {'zero or ' if log_y else ''}not finite: {left_out:,} of the values."
    return Chart(svg, legend, note if left_out else "")


def _bars_to_show(bars: Bars) -> np.ndarray:
    """Both extremes, in the check's order: either end may be the one that matters."""
    if len(bars.labels) <= MOST_BARS:
        return np.arange(len(bars.labels))
    order = np.argsort(sum(np.nan_to_num(_finite(values)) for values in bars.series.values()))
    return np.sort(np.r_[order[: MOST_BARS // 2], order[-MOST_BARS // 2 :]])


@contextmanager
def _axes(is_narrow: bool, height: float, left: float, right: float) -> Iterator[Axes]:
    """The user's own matplotlib settings neither apply here nor change."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        width = _NARROW if is_narrow else _WIDTH
        axes = Figure((width, height)).add_axes(
            (left / width, 0.5 / height, 1 - (left + right) / width, 1 - 0.6 / height)
        )
        axes.set_frame_on(False)
        yield axes


def _svg(axes: Axes) -> str:
    buffer = io.StringIO()
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", transparent=True, metadata=no_metadata)
    svg = buffer.getvalue()
    # Every chart numbers its groups alike, and ids must be unique within the page.
    return re.sub('<g id="', '<g class="', svg[svg.index("<svg") :])


def _label_ticks(axis: Axis, as_percent: bool, whole: bool) -> None:
    axis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        lambda value, _: f"{value * 100:.4g}%" if as_percent else f"{round(value, 14):,.6g}"
    )


def _number(value: float, as_percent: bool) -> str:
    if np.isnan(value):
        return "n/a"
    if as_percent:
        return percent(value)
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def _finite(values: object) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    return np.where(np.isfinite(array), array, np.nan)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _shortened(label: str, most: int) -> str:
    """Cuts the middle, as layers and classes often differ only at their ends."""
    text = printable(label).replace("\n", " ")
    if _width(text) <= most:
        return text
    keep = len(text) * most // _width(text) // 2 - 1
    return f"{text[:keep]}…{text[-keep:]}"
