"""What all figures share: colours, style and safe labels."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from medgraph.report.names import plain

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart. Shape or text repeats each.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1f2933", "#66727f", "#d5dae0"
SERIES = list(zip([BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY], "os^DvPX*", strict=True))
# Fill and border.
ROLES = {"treatment": ("#dcecf7", BLUE), "mediator": ("#fdeecb", ORANGE), "outcome": ("#d8f1e9", GREEN)}
WIDTH = 7.5  # inches
SMALL = 8.5  # points; the least size of text, which is 7 points at the 160 mm of an A4 page's text
MOST_LINES = 8
DPI = 200
STYLE: Any = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": True,
    "text.usetex": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "xtick.color": INK,
    "ytick.color": INK,
    "pdf.fonttype": 42,  # TrueType, which journals ask for and editors can change
    "svg.fonttype": "none",
    "svg.hashsalt": "medgraph",
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        with styled():
            self.savefig(stream, format="png", dpi=DPI)
        return stream.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # An SVG leaves the choice of font to its viewer, which will have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def label(text: object, width: int = 80, lines: int = 3) -> str:
    """Wrapped, and with dollar signs kept from starting a formula."""
    text = plain(str(text))
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:  # long names often differ only at their ends
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(wrapped).replace("$", r"\$")


def n_lines(text: str) -> int:
    return text.count("\n") + 1


def fitted_label(text: str, inches: float, size: float, bold: bool = False) -> str:
    """A `label` on as many lines as it needs to be no wider than this."""
    text, room = plain(text), inches * 72 / size
    for width in range(min(len(text), int(3 * room)), 1, -1):
        lines = label(text, width, MOST_LINES)
        if all(sum(_advance(letter, bold) for letter in line) <= room for line in lines.split("\n")):
            return lines
    return label(text)


@cache
def _advance(letter: str, bold: bool) -> float:
    """A letter's width, in units of the font's size."""
    font = get_font(findfont(FontProperties(weight="bold" if bold else "normal")))
    if unicodedata.east_asian_width(letter) in "WF" or not font.get_char_index(ord(letter)):
        return 1.2
    font.set_size(100, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100
