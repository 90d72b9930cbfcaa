"""A figure as SVG, PNG and PDF. What the three have in common is worked out once."""

import io
import os
import secrets
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib.backends import backend_pdf, backend_svg  # noqa: F401  (once, and not in each drawing process)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from medgraph.report.canvas import DPI, styled

COMMON_LETTERS = frozenset([*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA0, 0x100)), *"\n−–—…\u2019“”≤≥"])
SAVING: dict[str, Any] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}


@styled()
def figure_files(figure: Figure) -> dict[str, bytes]:
    """By kind. The figure is of no further use, as its layout and ticks are fixed."""
    figure.set_dpi(DPI)
    FigureCanvasAgg(figure)  # so that the layout and the PNG share their measurements of text
    _fix_layout(figure)
    texts = [text for text in figure.findobj(Text) if text.get_visible()]
    # A ligature such as "ff" makes a PDF embed its font a second time, which is slow.
    for text in texts:
        text.set_fontfeatures(["-liga"])
    files = {"png": _saved(figure, "png"), "svg": _saved(figure, "svg")}
    _use_small_fonts([text for text in texts if text.get_text()])
    return files | {"pdf": _saved(figure, "pdf")}


def _saved(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=DPI, **SAVING[kind])
    return stream.getvalue()


def _fix_layout(figure: Figure) -> None:
    """Or every drawing would lay the figure out, choose its ticks, and measure them to place titles and labels."""
    every_axis = [axis for axes in figure.axes if axes.axison for axis in (axes.xaxis, axes.yaxis)]
    for axis in every_axis:
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)
    for axis in every_axis:
        axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))


def _use_small_fonts(texts: Sequence[Text]) -> None:
    """A PDF embeds the letters that it uses. Cutting them from a whole font takes longer than drawing the figure."""
    if all(COMMON_LETTERS.issuperset(text.get_text()) for text in texts):
        for text in texts:
            whole = findfont(FontProperties(weight=text.get_fontweight(), style=text.get_fontstyle()))
            text.get_fontproperties().set_file(_small_font(whole))


@cache
def _small_font(whole: str) -> str | None:
    """A copy with only the common letters, kept in matplotlib's cache. A font of the user's choice stays whole."""
    if not Path(whole).is_relative_to(matplotlib.get_data_path()):
        return None
    name = f"medgraph-{matplotlib.__version__}-{len(COMMON_LETTERS)}-{Path(whole).name}"
    small = Path(matplotlib.get_cachedir(), name)
    if not small.exists():
        options = subset.Options(legacy_kern=True, notdef_outline=True, name_IDs=["*"], glyph_names=True)
        options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]  # the kern table has the same spacing
        font, cutter = subset.load_font(whole, options), subset.Subsetter(options)
        cutter.populate(text="".join(COMMON_LETTERS))
        cutter.subset(font)
        draft = small.with_suffix(f".{secrets.token_hex(4)}")  # another process may be writing it too
        try:
            font.save(draft)
            os.replace(draft, small)
        except OSError:
            return None
    return str(small)
