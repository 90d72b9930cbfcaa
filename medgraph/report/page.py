"""An outline as an HTML page: one file, with its figures inside it and no script."""

import re
from collections.abc import Mapping
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from medgraph.report import typesetting
from medgraph.report.checklist import places
from medgraph.report.outline import Outline, anchor, subsections

PHONE_WIDTH = 36  # characters of a table's type that fit across a phone
# A browser may break a line within these, as in 1e-05 and 0-10.
_DASHED_NUMBER = re.compile(r"(?<![\w.])\d[\d.]{0,12}e?[-–+]\d[\d.]{0,12}")


def report_page(report: Outline, drawings: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    anchors = {place: key for key, place in places(report).items()}
    environment.filters |= {
        "text": _text,
        "bare": lambda text: "".join(piece for piece, _ in typesetting.pieces(text)),
        "kind": lambda block: type(block).__name__,
        "anchor": anchor,
        "subsections": subsections,
        "rows": typesetting.set_rows,
        "steps": typesetting.indent,
        "stacking": _stacking,
        "links": lambda cell: Markup(", ").join(
            Markup('<a href="#{}">{}</a>').format(anchors[place], place) for place in cell.split(", ") if place
        ),
    }
    template = environment.from_string((files("medgraph.report") / "report.html").read_text("utf-8"))
    figures = {name: _inline(name, drawing) for name, drawing in drawings.items()}
    return template.render(report=report, numbers=report.numbers(), figures=figures)


def _text(text: str) -> Markup:
    parts = []
    for piece, is_name in typesetting.pieces(text):
        safe = _DASHED_NUMBER.sub(r'<span class="whole">\g<0></span>', str(escape(piece)))
        parts.append(f"<var>{safe}</var>" if is_name else safe)
    return Markup("".join(parts))


def _stacking(rows: list[list[str]]) -> str:
    """The class that says where a table is too wide, so that each row becomes a card."""
    width = sum(typesetting.least_widths(rows))
    return "cards" if width > typesetting.PRINTED_WIDTH else "phone-cards" if width > PHONE_WIDTH else "narrow"


def _inline(name: str, drawing: bytes) -> Markup:
    """matplotlib has escaped the text. Its ids get the figure's name, as several figures share the page."""
    svg = drawing.decode("utf-8")
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return Markup(re.sub(r"<[^>]+>", lambda tag: re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", tag[0]), svg))
