"""An outline as a Word file, with real headings, captions and tables."""

import io
import zipfile
from collections.abc import Iterable
from itertools import zip_longest

from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt
from docx.text.paragraph import Paragraph as WordParagraph

from medgraph.report import typesetting
from medgraph.report.document import Bullets, Figure, Paragraph, Section, Table
from medgraph.report.names import plain
from medgraph.report.outline import Outline, anchor, subsections
from medgraph.report.word_styles import TEXT_WIDTH, add_field, blank_document
from medgraph.report.word_tables import fill_table

TALLEST_FIGURE = Mm(200)  # leaves room for its heading and caption


def report_docx(report: Outline, pictures: Iterable[bytes]) -> bytes:
    """`pictures` gives each figure as PNG, in order. They are asked for last, as they may still be being drawn."""
    writer = _Writer(report)
    writer.paragraph(report.title, "Title")
    writer.paragraph(report.subtitle, "Subtitle")
    for part in report.opening:
        writer.section(part, 1)
    writer.contents(report)
    for part in report.body:
        writer.section(part, 1)
    for (block, holder), picture in zip(writer.holders, pictures, strict=True):
        _add_picture(holder, picture, block.caption)
    properties = writer.document.core_properties
    properties.title = plain(typesetting.typeset(report.title))[:255]
    properties.author, properties.comments = "medgraph", ""
    stream = io.BytesIO()
    writer.document.save(stream)
    return _undated(stream)


class _Writer:
    def __init__(self, report: Outline) -> None:
        self.document, self.numbers = blank_document(), report.numbers()
        self.holders: list[tuple[Figure, WordParagraph]] = []
        self.n_bookmarks = 0

    def paragraph(self, text: str, style: str = "Normal") -> WordParagraph:
        return _write(self.document.add_paragraph(), text, style)

    def section(self, part: Section, level: int) -> None:
        self.bookmark(self.paragraph(self.heading(part), f"Heading{level}"), anchor(part))
        for block, following in zip_longest(part.blocks, part.blocks[1:]):
            match block:
                case Paragraph() | Bullets():
                    self.prose(block, leads_to_figure=isinstance(following, Figure))
                case Table():
                    self.table(block)
                case Figure():
                    self.figure(block)
                case Section():
                    self.section(block, level + 1)

    def prose(self, block: Paragraph | Bullets, leads_to_figure: bool) -> None:
        if isinstance(block, Bullets):
            paragraphs = [self.paragraph(item, "ListBullet") for item in block.items]
        else:
            paragraphs = [self.paragraph(block.text, "Note" if block.is_note else "Normal")]
        if leads_to_figure:  # so that the heading above stays with the figure too
            for paragraph in paragraphs:
                paragraph.paragraph_format.keep_with_next = paragraph.paragraph_format.keep_together = True

    def heading(self, part: Section) -> str:
        return f"{self.numbers.get(anchor(part), '')}  {part.title}".lstrip()

    def bookmark(self, paragraph: WordParagraph, name: str) -> None:
        self.n_bookmarks += 1
        identity = {qn("w:id"): str(self.n_bookmarks)}
        paragraph._p.insert(1, OxmlElement("w:bookmarkStart", identity | {qn("w:name"): name}))
        paragraph._p.append(OxmlElement("w:bookmarkEnd", identity))

    def contents(self, report: Outline) -> None:
        """Links with no page numbers, which only a word processor could work out."""
        self.paragraph("Contents", "Heading1").paragraph_format.page_break_before = True
        for part in report.body:
            for entry in (part, *subsections(part)):
                line = self.paragraph(self.heading(entry), "Contents1" if entry is part else "Contents2")
                link = OxmlElement("w:hyperlink", {qn("w:anchor"): anchor(entry)})
                link.extend([run._r for run in line.runs])
                line._p.append(link)

    def caption(self, block: Table | Figure) -> WordParagraph:
        kind, caption = type(block).__name__, self.paragraph("", "Caption")
        caption.add_run(f"{kind} ").bold = True
        add_field(caption, rf"SEQ {kind} \* ARABIC", self.numbers[anchor(block)], bold=True)
        self.bookmark(caption, anchor(block))
        return _write(caption, f". {block.caption}", "Caption")

    def figure(self, block: Figure) -> None:
        holder = self.paragraph("")
        holder.paragraph_format.keep_with_next, holder.paragraph_format.space_before = True, Pt(10)
        self.holders.append((block, holder))
        self.caption(block)

    def table(self, block: Table) -> None:
        self.caption(block).paragraph_format.keep_with_next = True
        rows = typesetting.set_rows(block)
        fill_table(self.document.add_table(0, len(rows[0])), rows, bool(block.notes))
        if block.notes:
            self.paragraph(" ".join(block.notes), "Note")


def _add_picture(holder: WordParagraph, png: bytes, caption: str) -> None:
    picture = holder.add_run().add_picture(io.BytesIO(png))
    scale = min(1, TEXT_WIDTH / picture.width, TALLEST_FIGURE / picture.height)
    picture.width, picture.height = Emu(int(scale * picture.width)), Emu(int(scale * picture.height))
    picture._inline.docPr.set("descr", plain(typesetting.typeset(caption)))


def _write(paragraph: WordParagraph, text: str, style: str) -> WordParagraph:
    """Styles are set by their ids, as python-docx searches every style for a name."""
    paragraph._p.style = style
    for piece, is_name in typesetting.pieces(text):
        run = paragraph.add_run(piece)
        if is_name:
            run._r.style = "Variable"
    return paragraph


def _undated(stream: io.BytesIO) -> bytes:
    """The archive without the time of writing, so that the same analysis gives the same bytes."""
    undated = io.BytesIO()
    with zipfile.ZipFile(stream) as old, zipfile.ZipFile(undated, "w") as new:
        for name in old.namelist():
            method = zipfile.ZIP_STORED if name.endswith(".png") else zipfile.ZIP_DEFLATED
            new.writestr(zipfile.ZipInfo(name), old.read(name), method)
    return undated.getvalue()
