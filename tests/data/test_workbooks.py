import datetime

import numpy as np
import openpyxl
import pytest

import cvxc
from cvxc.data.files import read_one

ROWS = [["x", "y"], [0.1, 2], [1e-20, "4"]]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "b.XLSX")
    return folder / "b.XLSX"


def test_title_margins_and_notes(tmp_path):
    rows = [[], [None, "Trial"], [], *([None, *row] for row in ROWS)]
    table = read_one(workbook(tmp_path, notes=[["Read me"]], data=rows, blank=[]))
    assert (table.values.tolist(), table.column_names) == ([[0.1, 2], [1e-20, 4]], ["x", "y"])
    assert table.notes == ['sheet "data"', 'skipped the title "Trial"']


def test_several_sheets(tmp_path):
    path = workbook(tmp_path, first=ROWS, second=[[5], [6]])
    with pytest.raises(cvxc.CvxError, match=r'(?s)"first" and "second".*sheet='):
        read_one(path)
    for sheet in ("2", '"Second"'):
        assert cvxc.solve(f'output s = sum(load("{path.as_posix()}", sheet={sheet}))')["s"] == 11
    for sheet in (0, 3, "third"):
        with pytest.raises(cvxc.CvxError, match="has no sheet"):
            read_one(path, sheet=sheet)


def test_kinds_of_cell(tmp_path):
    table = read_one(workbook(tmp_path, a=[["day", "ill", "n"], [datetime.date(2024, 1, 2), True, 3]]))
    assert table.values.tolist() == [["2024-01-02", 1, 3]]


def test_an_error_at_the_end_of_a_single_column_is_missing(tmp_path):
    np.testing.assert_array_equal(read_one(workbook(tmp_path, a=[["y"], [1], ["#DIV/0!"]])).values, [[1], [np.nan]])


def test_errors_count_rows_and_columns_as_the_sheet_does(tmp_path):
    with pytest.raises(cvxc.CvxError, match="row 2, column 3"):
        read_one(workbook(tmp_path, a=[[], [None, "x", "x"], [None, 1, 2]]))


def test_a_far_cell_is_over_the_limit(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD100000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(cvxc.CvxError, match=r"far\.xlsx.*limit"):
        read_one(tmp_path / "far.xlsx")


def test_truncated(tmp_path):
    path = workbook(tmp_path, a=ROWS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(cvxc.CvxError, match=r"b\.XLSX.*damaged"):
        read_one(path)
