"""The empty Word document that a report is written into: its paper, its styles and its page numbers."""

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

TEXT_WIDTH = Mm(170)
TABLE_POINTS = 8.5
# By style: the size of its type, and the space before and after, in points.
SIZES = {
    "Normal": (10.5, 0, 6), "Title": (17, 0, 8), "Subtitle": (10.5, 0, 6), "Heading 1": (14, 16, 4),
    "Heading 2": (12, 12, 3), "Heading 3": (10.5, 10, 3), "Caption": (9.5, 10, 5), "Note": (8.5, 3, 3),
    "Table Text": (TABLE_POINTS, 1.5, 1.5), "Contents 1": (10.5, 2, 0), "Contents 2": (10.5, 0, 0),
}  # fmt: skip
_RULE = 'w:val="single" w:sz="8" w:color="000000"'
_TABLE_STYLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="JournalTable">
<w:name w:val="Journal Table"/><w:basedOn w:val="TableNormal"/>
<w:tblPr><w:tblBorders><w:top {_RULE}/><w:bottom {_RULE}/><w:insideH w:val="single" w:sz="2" w:color="D5DAE0"/>
</w:tblBorders><w:tblCellMar><w:left w:w="40" w:type="dxa"/><w:right w:w="80" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr><w:tcPr><w:tcBorders><w:bottom {_RULE}/></w:tcBorders></w:tcPr>
</w:tblStylePr></w:style>"""


def blank_document() -> Document:
    document = docx.Document()
    styles, page = document.styles, document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    for name, (size, before, after) in SIZES.items():
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        style = styles[name]
        style.element.get_or_add_rPr()._remove_rFonts()  # the template's theme would outrank a named font
        style.font.name, style.font.size, style.font.color.rgb = "Arial", Pt(size), RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.05
    styles["Caption"].font.bold = styles["Subtitle"].font.italic = False
    styles["Caption"].paragraph_format.keep_together = True
    styles["Contents 2"].paragraph_format.left_indent = Mm(6)
    styles.add_style("Variable", WD_STYLE_TYPE.CHARACTER).font.italic = True
    styles.element.append(parse_xml(_TABLE_STYLE))
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    add_field(footer, "PAGE", "1")
    return document


def add_field(paragraph: Paragraph, instruction: str, shown: str, bold: bool | None = None) -> None:
    """A number that Word keeps up to date."""
    run, field = paragraph.add_run(shown), OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    run.bold = bold
    paragraph._p.append(field)
    field.append(run._r)
