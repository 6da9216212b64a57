"""The ranges of an .xlsx sheet that are merged down a column. Only the first cell of each stores the value."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

_DOWNWARD = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):\1(\d{1,9})"')
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def merged_down(path: Path, sheet: int) -> list[tuple[int, int, int]]:
    """Each range's column, first row and last row, from 0. Other kinds of workbook give none."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        parts = {name.lower(): name for name in archive.namelist()}  # their case does not count
        if _BOOK not in parts:
            return []
        book, links = (ElementTree.fromstring(archive.read(parts[name])) for name in (_BOOK, _LINKS))
        entry = book.findall(".//{*}sheet")[sheet]
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        found = _DOWNWARD.findall(archive.read(parts[str(PurePosixPath("/xl", target))[1:].lower()]))
    return [(column_number(letters) - 1, int(first) - 1, int(last) - 1) for letters, first, last in found]
