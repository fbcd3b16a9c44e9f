"""Edits to the XML of one worksheet.

Saving through openpyxl would drop the values of formulas, and the charts, shapes and other
parts that it does not model. Here every other part of the workbook is copied as it is.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from copy import deepcopy
from io import BytesIO
from itertools import islice
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow.compute as pc
from lxml import etree
from lxml.etree import _Element as Element
from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from rankfill.core.errors import RankfillError
from rankfill.files.grid import parse_numbers
from rankfill.files.sheet import Edits, Sheet, Texts, coded, flags
from rankfill.files.spelling import spelling_of
from rankfill.files.writing import MAX_WORKSHEET_ROWS

_STYLE_SAMPLE_ROWS = 200
_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_PARSER = etree.XMLParser(resolve_entities=False)
_FORMULA = re.compile(rb"[<:]f[ >]")
_CALCULATION_CHAIN = re.compile(rb"<[^<>]*calcChain[^<>]*/>")


def first_uncalculated(xml: bytes) -> str | None:
    """The first cell with a formula but no value, which would otherwise look like a gap."""
    if _FORMULA.search(xml):
        for formula in etree.fromstring(xml, _PARSER).iter(f"{_MAIN}f"):
            cell = next(formula.iterancestors())
            if not cell.findtext(f"{_MAIN}v") and cell.get("t") != "str":
                return cell.get("r", "without an address")
    return None


def edit_workbook(sheet: Sheet, data: bytes, part: str, edits: Edits) -> bytes:
    source, file = ZipFile(BytesIO(data)), BytesIO()
    worksheet = _Worksheet(sheet.name, source.read(part))
    numbers = _as_stored(edits.texts, edits.decimal)
    lines, cols = sheet.lines[edits.rows].tolist(), edits.cols.tolist()
    for line, col, number in zip(lines, cols, numbers, strict=True):
        worksheet.put(line, col + 1, number)
    if edits.added:
        worksheet.append(sheet, edits)

    with ZipFile(file, "w", ZIP_DEFLATED) as target:
        for member in source.namelist():
            content = worksheet.to_bytes() if member == part else source.read(member)
            if member.endswith("/workbook.xml"):
                content = _recalculating(content)
            # This cache lists the cells with formulas, and Excel builds it again if it is absent.
            if member.endswith(("[Content_Types].xml", "workbook.xml.rels")):
                content = _CALCULATION_CHAIN.sub(b"", content)
            if not member.endswith("/calcChain.xml"):
                target.writestr(member, content)
    return file.getvalue()


def _as_stored(numbers: Texts, decimal: str) -> list[float | str]:
    """Only numbers that are stored as text have decimal commas or units, and fills follow suit."""
    if decimal == ",":
        return numbers.to_pylist()
    stored = parse_numbers(numbers, decimal).tolist()
    for at in np.flatnonzero(flags(pc.match_substring_regex(numbers, r"\D$"))).tolist():
        if spelling_of(text := numbers[at].as_py()).quantity:
            stored[at] = text
    return stored


def _recalculating(xml: bytes) -> bytes:
    """Formulas that read the gaps have stale values until they are calculated again."""
    book = etree.fromstring(xml, _PARSER)
    for settings in book.iter(f"{_MAIN}calcPr"):
        settings.set("fullCalcOnLoad", "1")
    return etree.tostring(book, xml_declaration=True, encoding="UTF-8", standalone=True)


class _Worksheet:
    def __init__(self, name: str, xml: bytes) -> None:
        self.name = name
        self.root = etree.fromstring(xml, _PARSER)
        self.body = next(self.root.iter(f"{_MAIN}sheetData"))
        self.rows: dict[int, Element] = {}
        line = 0
        for row in self.body:
            line = int(row.get("r", line + 1))
            self.rows[line] = row
        self.line, self.cols = 0, list[int]()
        self.styles: dict[int, str] = {}

    def put(self, line: int, col: int, value: float | str) -> None:
        cell = self._cell(line, col)
        if (formula := cell.find(f"{_MAIN}f")) is not None:
            self._release(formula, cell.attrib["r"])
        cell[:] = []
        if isinstance(value, str):
            # An inline string is never taken for a formula.
            cell.set("t", "inlineStr")
            etree.SubElement(etree.SubElement(cell, f"{_MAIN}is"), f"{_MAIN}t").text = value
        else:
            cell.set("t", "n")
            etree.SubElement(cell, f"{_MAIN}v").text = repr(value).removesuffix(".0")

    def append(self, sheet: Sheet, edits: Edits) -> None:
        """Add rows below the last that has a cell."""
        first = int(sheet.lines[-1]) + 1
        last = first + edits.n_added - 1
        if last > MAX_WORKSHEET_ROWS:
            raise RankfillError(
                f"{self.name} would be past a worksheet's {MAX_WORKSHEET_ROWS:,} rows"
            )
        for line in range(first, last + 1):
            if line not in self.rows:
                self.rows[line] = etree.Element(f"{_MAIN}row", r=str(line))
                self.rows[line - 1].addnext(self.rows[line])
        columns: list[Sequence[float | str | Element | None]] = [
            _as_stored(texts, edits.decimal)
            if col in edits.added_numbers
            else self._originals(sheet, col, texts)
            for col, texts in enumerate(edits.added)
        ]
        for line, values in enumerate(zip(*columns, strict=True), first):
            for col, value in enumerate(values, 1):
                if isinstance(value, float | str):
                    self.put(line, col, value)
                elif value is not None:
                    cell = self._cell(line, col)
                    cell.attrib.update({k: v for k, v in value.items() if k in ("s", "t")})
                    cell[:] = [deepcopy(part) for part in value if part.tag != f"{_MAIN}f"]
        for size in self.root.iter(f"{_MAIN}dimension"):
            *_, width, height = range_boundaries(size.attrib["ref"])
            size.set("ref", f"A1:{get_column_letter(max(width, len(columns)))}{max(height, last)}")

    def to_bytes(self) -> bytes:
        return etree.tostring(self.root, xml_declaration=True, encoding="UTF-8", standalone=True)

    def _originals(self, sheet: Sheet, col: int, texts: Texts) -> list[Element | None]:
        """A cell to copy for each text, so that a year stays a number and a date a date."""
        labels, codes = coded(sheet.column(col, np.arange(len(sheet.lines))))
        lines = sheet.lines[np.unique(codes, return_index=True)[1]].tolist()
        cells = {t: self._cell(line, col + 1) for t, line in zip(labels, lines, strict=True) if t}
        return [cells.get(text) for text in texts.to_pylist()]

    def _cell(self, line: int, col: int) -> Element:
        """The cell, made if need be in the style of its column's numbers."""
        row = self.rows[line]
        if line != self.line:
            self.line, self.cols = line, _addressed(row, line)
            row.attrib.pop("spans", "")
        at = bisect_left(self.cols, col)
        if self.cols[at : at + 1] != [col]:
            self.cols.insert(at, col)
            row.insert(at, etree.Element(f"{_MAIN}c", r=f"{get_column_letter(col)}{line}"))
            if style := self._number_style(col):
                row[at].set("s", style)
        return row[at]

    def _number_style(self, col: int) -> str:
        """So that a fill of 0.05 shows as 5% in a column of percentages."""
        if not self.styles:
            self.styles[0] = ""
            for line in islice(self.rows, _STYLE_SAMPLE_ROWS):
                for at, cell in zip(
                    _addressed(self.rows[line], line), self.rows[line], strict=False
                ):
                    if cell.get("t", "n") == "n" and len(cell):
                        self.styles[at] = cell.get("s", "")
        return self.styles.get(col, "")

    def _release(self, formula: Element, address: str) -> None:
        """Before a formula gives way to a number, write it out in the cells that share it."""
        if formula.get("t") == "array" and ":" in formula.get("ref", ""):
            raise RankfillError(
                f"{self.name}, cell {address}: a gap lies in an array formula; "
                "paste it as values, or write the result as CSV"
            )
        if formula.get("t") == "shared" and formula.text:
            translator = Translator(f"={formula.text}", address)
            for other in self.body.iterfind(f".//{_MAIN}f[@si='{int(formula.attrib['si'])}']"):
                other.text = translator.translate_formula(next(other.iterancestors()).get("r"))[1:]
                other.attrib.clear()


def _addressed(row: Element, line: int) -> list[int]:
    """The column of each cell, counted from 1. A cell with no address is given its own."""
    cols = [0]
    for cell in row.iterfind(f"{_MAIN}c"):
        if "r" not in cell.attrib:
            cell.set("r", f"{get_column_letter(cols[-1] + 1)}{line}")
        cols.append(coordinate_to_tuple(cell.attrib["r"])[1])
    return cols[1:]
