"""Workbooks and JSON Lines, read and written."""

import datetime as dt
import json

import pandas as pd
import pytest
import xlsxwriter

from fairtwin.errors import DataError
from fairtwin.io import writers
from fairtwin.io.reading import ReadOptions, read_table
from fairtwin.io.writing import write_table


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return path


def test_a_cell_that_is_merged_down_a_column_fills_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").merge_range("D4:D7", "draft")
        sheet = book.add_worksheet("Pay & grade")
        sheet.write_row("B3", ["sex", "grade", "pay"])
        sheet.write_column("D4", [1, 2, 3, 4, None, 5])
        for cells, value in [("B4:B5", "f"), ("B6:B9", "m"), ("C4:C6", 2.5)]:
            sheet.merge_range(cells, value)
    found = read_table(tmp_path / "a.xlsx", expected=["sex"]).table
    assert values(found) == {"sex": list("ffmmm"), "grade": [2.5, 2.5, 2.5, None, None], "pay": [1, 2, 3, 4, 5]}


def test_text_with_points_between_thousands_is_no_number_cell(tmp_path):
    rows = [["years", "pay"], ["30,1", "50.500"], ["8,9", "37.114"]]
    with pytest.raises(DataError, match="decimals or thousands"):
        read_table(workbook(tmp_path / "a.xlsx", Data=rows))


def test_a_sheet_is_found_and_typed(tmp_path):
    rows = [
        ["Loans"],
        [],
        ["SEX", "zip", "born", "rate", "debt"],
        ["f", "01067", dt.date(2025, 4, 3), 1.23456789012e-7, "?"],
        [],
        ["m ", 10115, None, 2, 0.1234567890123],
    ]
    found = read_table(workbook(tmp_path / "a.xlsx", Notes=[["by", "me"]], Data=rows, Empty=[]), expected=["sex"])
    assert (found.table.index.name, found.table.index.tolist()) == ("row", [5, 7])
    assert values(found.table) == {
        "sex": ["f", "m"],
        "zip": ["01067", "10115"],
        "born": [pd.Timestamp("2025-04-03"), None],
        "rate": [1.23456789012e-7, 2],
        "debt": [None, 0.1234567890123],
    }


def test_several_candidate_sheets_are_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Old=[["a"], [1]], New=[["a"], [2]], Notes=[["b"]])
    with pytest.raises(DataError, match=r"sheets 'Old', 'New'\. Name one with --sheet"):
        read_table(path, expected=["a"])
    assert read_table(path, options=ReadOptions(sheet="new")).table["a"].tolist() == [2]
    with pytest.raises(DataError, match="Did you mean 'New'"):
        read_table(path, options=ReadOptions(sheet="Neww"))


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda sheet: sheet.write_formula("A4", "=1/0", None, "#DIV/0!"), "row 4 has '#ERROR!' in column 'a'"),
        (lambda sheet: sheet.write("A4", "Total"), "row 4 .* row of totals"),
        (lambda sheet: sheet.write("XFD1048576", 1), "reaches the cell XFD1048576"),
    ],
)
def test_faults_in_a_sheet(tmp_path, add, message):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1, 2])
        add(sheet)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["out.xlsx", "out.ndjson"])
def test_formulas_and_long_numbers_are_kept(tmp_path, name):
    frame = pd.DataFrame({"=a": ["=1+1", "{=2}"], "id": [2**60 + 1, 1], "x": [0.5, None]})
    frame["on"] = pd.to_datetime(["2025-04-03 01:02:03", None])
    assert write_table([frame[:1], frame[1:]], tmp_path / name) == 2
    assert values(read_table(tmp_path / name, texts=["id"]).table) == values(frame.astype({"id": str}))


def test_a_full_sheet_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "SHEET_ROWS", 3)
    with pytest.raises(DataError, match="a sheet holds 3 rows"):
        write_table(pd.DataFrame({"a": [1, 2, 3]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_json_lines_keep_their_types(tmp_path):
    rows = [{"a": 1, "zip": "01067", "b": "?", "tags": []}, {"b": 2.5, "a": 2, "ok": True, "tags": ["x"]}]
    (tmp_path / "in.jsonl").write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-16", newline="")
    found = read_table(tmp_path / "in.jsonl", expected=["a", "zip", "b", "ok"], only_expected=True)
    assert found.table.index.tolist() == [1, 3]
    typed = {"a": [1, 2], "zip": ["01067", None], "b": [None, 2.5], "ok": [None, True]}
    assert values(found.table[list(typed)]) == typed
    write_table(found.cells, tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1]) == rows[1] | {"zip": None, "b": "2.5"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 2', "line 2 is not a JSON object"),
        ("[2]", "line 2 is not a JSON object"),
        ('{"a": 2, "a": 3}', "a key comes twice"),
        ('{"A": 2}', "line 2 has the key 'A' where earlier lines have 'a'"),
        ('{"a": "two"}', "line 2 has 'two' in column 'a'"),
        pytest.param(json.dumps(dict.fromkeys(range(5001))), "the limit is 5,000", id="wide"),
    ],
)
def test_faults_in_json_lines(tmp_path, line, message):
    (tmp_path / "in.jsonl").write_text('{"a": 1}\n' + line)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / "in.jsonl")
