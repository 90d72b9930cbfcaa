"""The quick way to a figure's files, against matplotlib's plain `savefig`."""

import io
import re
import zlib

import numpy as np
import pytest
from PIL import Image

from medgraph.report.canvas import DPI, Picture, styled
from medgraph.report.figure_files import figure_files


@styled()
def figure_of(title):
    figure = Picture(figsize=(4, 2), dpi=DPI, layout="constrained")
    figure.subplots(subplot_kw={"title": title, "xlabel": "AVERAGE Toys, Yes."}).plot([-3, 1], [1e7, 3e7])
    return figure


@styled()
def plainly(figure, kind):
    stream = io.BytesIO()
    figure.savefig(stream, format=kind)
    return stream.getvalue()


def set_text(pdf):
    """The letters, with the kerning between them."""
    streams = re.findall(rb"FlateDecode[^>]*>>\nstream\n(.*?)\nendstream", pdf, re.DOTALL)
    return re.findall(rb"\[ \(.*?\] TJ", b"".join(map(zlib.decompress, streams)), re.DOTALL)


@pytest.mark.parametrize("title", ["Größe ≥ 3 µg", "Боль, β"])
def test_the_files_show_what_savefig_does(title):
    files, plain = figure_files(figure_of(title)), figure_of(title)
    ours, theirs = (np.array(Image.open(io.BytesIO(png))) for png in (files["png"], plainly(plain, "png")))
    assert np.array_equal(ours, theirs)
    plain.set_layout_engine("none")
    assert set_text(files["pdf"]) == set_text(plainly(plain, "pdf")) != []
    assert b"/FontFile2" in files["pdf"] and b"medgraph-" not in files["pdf"] + files["svg"]
