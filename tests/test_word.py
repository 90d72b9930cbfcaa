"""The Word file and the tables' CSV files, from outlines that are written here. test_report.py has whole analyses."""

import csv
import io
import zipfile

import docx
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from medgraph.report.checklist import BLANK, checklist
from medgraph.report.document import Bullets, Figure, Paragraph, Section, Table
from medgraph.report.names import CLOSE, OPEN
from medgraph.report.outline import Outline
from medgraph.report.page import report_page
from medgraph.report.typesetting import table_csv, typeset
from medgraph.report.word import report_docx


def outline_of(text):
    table = Table("effects", text, pd.DataFrame({text: [text, "  part"], "n": ["-1.5", "-1 (-2 to 0)"]}), [text])
    blocks = [Paragraph(f"of {OPEN}{text}{CLOSE}"), Bullets([text]), table, Figure("paths", text)]
    return Outline(text, text, [], [Section("results", "Results", [Section("effects", text, blocks)])])


def written(text):
    picture = io.BytesIO()
    Image.new("RGB", (900, 3000)).save(picture, "png")
    return report_docx(outline_of(text), [picture.getvalue()])


def test_the_word_file_is_made_of_words_own_parts():
    content = written("Sleep")
    document = docx.Document(io.BytesIO(content))
    styles = {paragraph.text: paragraph.style.name for paragraph in document.paragraphs}
    assert (styles["1  Results"], styles["1.1  Sleep"]) == ("Heading 1", "Heading 2")
    captions = [each._p for each in document.paragraphs if each.style.name == "Caption"]
    assert ["".join(each.xpath(".//w:t/text()")) for each in captions] == ["Table 1. Sleep", "Figure 1. Sleep"]
    assert [run.text for each in document.paragraphs for run in each.runs if run.style.name == "Variable"] == ["Sleep"]
    (table,), (picture,), (page,) = document.tables, document.inline_shapes, document.sections
    assert [bool(row._tr.xpath(".//w:tblHeader")) for row in table.rows] == [True, False, False]
    assert picture._inline.docPr.get("descr") == "Sleep" and picture.height.mm <= 200
    assert (page.page_width.mm, page.page_height.mm) == pytest.approx((210, 297), abs=0.1)
    assert page.footer._element.xpath(".//w:fldSimple/@w:instr") == ["PAGE"]
    body = document.element
    assert set(body.xpath("//w:hyperlink/@w:anchor")) < set(body.xpath("//w:bookmarkStart/@w:name"))
    assert {entry.date_time[0] for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {1980}
    assert written("Sleep") == content


@settings(max_examples=8)
@given(st.text(st.characters(codec="utf-8", exclude_characters=OPEN + CLOSE), max_size=30))
@example("</w:t><b>&amp; {{ 7 * 7 }} \x00\x0b\x1b\r\uffff" + "long" * 80)
def test_any_text_stays_text(text):
    text = f"<{text}>"
    (table,) = docx.Document(io.BytesIO(written(text))).tables
    assert table.cell(1, 0).text == typeset(text)
    page = report_page(outline_of(text), {"paths": b"<svg/>"})
    plain = report_page(outline_of("x"), {"paths": b"<svg/>"})
    assert page.encode().count(b"<") - 2 * page.count('<span class="whole">') == plain.count("<")


def test_only_signs_and_control_characters_are_changed():
    assert typeset("-1 (-.5 to 2e-05), IL-6, 0-10\x00") == "−1 (−.5 to 2e-05), IL-6, 0-10\N{SYMBOL FOR NULL}"
    assert typeset(f"{OPEN}week -1{CLOSE}") == f"{OPEN}week -1{CLOSE}"


def test_a_tables_file_has_readable_numbers_and_no_formula():
    (table,) = outline_of(f"{OPEN}=1+1{CLOSE}").tables
    rows = list(csv.reader(table_csv(table).decode().splitlines()))
    assert rows == [["'=1+1", "n"], ["'=1+1", "-1.5"], ["  part", "'-1 (-2 to 0)"]]


def test_the_checklist_claims_only_what_the_report_holds():
    cells = checklist(outline_of("x")).blocks[-1].cells
    assert len(cells) == 25
    where = {number: place for number, place in enumerate(cells["In this report"], 1) if place}
    assert where == {10: "Figure 1", 18: "Table 1, Figure 1"}
    assert set(cells.loc[cells["In this report"] == "", "For the author to add"]) == {BLANK}
