"""What all figures share: colours, safe labels, and rendering."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart. Shape or text repeats each.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1f2933", "#66727f", "#d5dae0"
SERIES = list(zip([BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY], "os^DvPX*", strict=True))
WIDTH = 7.5  # inches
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
    "svg.fonttype": "none",
    "svg.hashsalt": "medgraph",
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # An SVG leaves the choice of font to its viewer, which will have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def label(text: object, width: int = 80, lines: int = 3) -> str:
    """Wrapped, and with dollar signs kept from starting a formula."""
    wrapped = textwrap.wrap(str(text), width)
    if len(wrapped) > lines:  # long names often differ only at their ends
        wrapped = [*wrapped[: lines - 1], "…" + str(text)[1 - width :]]
    return "\n".join(wrapped).replace("$", r"\$")


def render(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    with styled():
        if (engine := figure.get_layout_engine()) is not None:
            # Settled once. With an engine in place, savefig would draw everything twice.
            engine.execute(figure)
            figure.set_layout_engine(None)
        options: Any = {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": {"compress_level": 3}}
        figure.savefig(stream, format=kind, dpi=200, **options)
    return stream.getvalue()
