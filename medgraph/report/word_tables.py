"""A table's rows in Word's XML. They are written as text, as python-docx takes ten times as long to add each cell."""

from html import escape

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Emu, Pt
from docx.table import Table as WordTable

from medgraph.report import typesetting
from medgraph.report.names import plain
from medgraph.report.word_styles import TABLE_POINTS, TEXT_WIDTH

MOST_ROWS_KEPT_TOGETHER = 16
CHARACTER_WIDTH = 0.62  # as a share of the type's size, with room for a wider font than Arial
WIDEST_WISH = 45  # characters; a longer cell is expected to wrap
SMALLEST_POINTS = 5
_OPEN_TEXT = '<w:t xml:space="preserve">'
_BREAKS = str.maketrans({"\t": f"</w:t><w:tab/>{_OPEN_TEXT}", "\n": f"</w:t><w:br/>{_OPEN_TEXT}"})


def fill_table(table: WordTable, rows: list[list[str]], has_notes: bool) -> None:
    """`table` has its columns and no rows. The first row is the header."""
    widths, points = _column_widths(rows)
    table._tbl.tblStyle_val, table.autofit = "JournalTable", False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    lines = []
    for place, texts in enumerate(rows):
        is_heading, is_last = place == 0 or not any(texts[1:]), place == len(rows) - 1
        stays = has_notes if is_last else is_heading or len(rows) <= MOST_ROWS_KEPT_TOGETHER
        header = "<w:tblHeader/>" if place == 0 else ""
        cells = [
            _cell(text, width, points, is_bold=is_heading and place > 0, stays_with_next=stays)
            for text, width in zip(texts, widths, strict=True)
        ]
        lines.append(f"<w:tr><w:trPr><w:cantSplit/>{header}</w:trPr>{''.join(cells)}</w:tr>")
    table._tbl.extend(parse_xml(f"<w:tbl {nsdecls('w')}>{''.join(lines)}</w:tbl>"))


def _cell(text: str, width: Emu, points: float, is_bold: bool, stays_with_next: bool) -> str:
    layout = '<w:pStyle w:val="TableText"/>' + ("<w:keepNext/>" if stays_with_next else "")
    if steps := typesetting.indent(text):
        layout += f'<w:ind w:left="{Pt(points * steps).twips}"/>'
    font = ("<w:b/>" if is_bold else "") + (f'<w:sz w:val="{int(2 * points)}"/>' if points < TABLE_POINTS else "")
    runs = "".join(
        _run(piece, f'<w:rStyle w:val="Variable"/>{font}' if is_name else font)
        for piece, is_name in typesetting.pieces(text.lstrip(" "))
    )
    size = f'<w:tcW w:type="dxa" w:w="{width.twips}"/>'
    return f"<w:tc><w:tcPr>{size}</w:tcPr><w:p><w:pPr>{layout}</w:pPr>{runs}</w:p></w:tc>"


def _run(text: str, font: str) -> str:
    settings = f"<w:rPr>{font}</w:rPr>" if font else ""
    return f"<w:r>{settings}{_OPEN_TEXT}{escape(text).translate(_BREAKS)}</w:t></w:r>"


def _column_widths(rows: list[list[str]]) -> tuple[list[Emu], float]:
    """Each column gets room for its longest word, in smaller type if need be, and shares the rest by its need."""
    least = typesetting.least_widths(rows)
    fitting = int(2 * TEXT_WIDTH.pt / (CHARACTER_WIDTH * sum(least))) / 2  # Word's sizes go in half points
    points = max(SMALLEST_POINTS, min(TABLE_POINTS, fitting))
    spare = max(0, TEXT_WIDTH.pt / (CHARACTER_WIDTH * points) - sum(least))
    wishes = [
        max(1, min(WIDEST_WISH, max(len(plain(cell)) for cell in column)) + typesetting.GUTTER - width)
        for column, width in zip(zip(*rows, strict=True), least, strict=True)
    ]
    widths = [width + spare * wish / sum(wishes) for width, wish in zip(least, wishes, strict=True)]
    return [Emu(int(TEXT_WIDTH * width / sum(widths))) for width in widths], points
