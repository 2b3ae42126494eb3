"""Tables in text files: each form gives the clean file's table, or an error that names its place and cause."""

import time

import numpy as np
import pytest

import cvxc
from cvxc.data.cells import Unreadable
from cvxc.data.files import SUFFIXES, read_one, read_text

CLEAN = [[1.5, 2], [3, -4.25]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_one(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("x,y\n1.5,2\n3,-4.25\n", ""),
        ("x,y\r1.5,2\r\n3,-4.25", ""),
        ("x;y\n1.5;2\n3;-4.25\n", ""),
        ("x\ty\n1.5\t2\n3\t-4.25\n", ""),
        ("x;y\n1,5;2\n3;-4,25\n", "decimal commas"),
        ("x\ty\n1,5\t2\n3\t-4,25\n", "decimal commas"),
        ("x y\n1,5 2\n3 -4,25\n", "decimal commas"),
        ("  x    y\n  1.5e+00  2\n  3 -4.25 \n", ""),
        ("# x y\n1.5 2\n3 -4.25\n", ""),
        ('"x", "y"\n"1.5", "2"\n 3 ,−4.25\n', ""),
        ("\nx,y,,\n1.5,2,,\n,,,\n  \n3,-4.25,,\n,,,\n", "2 empty rows"),
        (",x,y\n,1.5,2\n,3,-4.25\n", ""),
        ("Trial 3\n\nx,y\n1.5,2\n3,-4.25\n", 'title "Trial 3"'),
        ("Trial;\nMay;\n;\nx;y\n1,5;2\n3;-4,25\n", "1 more row"),
        ("sep=;\nx;y\n1.5;2\n3;-4.25\n", "title"),
        ("x,y\n1.5,2\n3,-4.25\n".encode("utf-8-sig"), ""),
        ("x\ty\r\n1.5\t2\r\n3\t-4.25\r\n".encode("utf-16"), ""),
        ("Données\nx,y\n1.5,2\n3,-4.25\n".encode("cp1252"), "windows-1252"),
    ],
)
def test_forms_of_one_table(read, content, note):
    table = read(content)
    assert (table.values.tolist(), table.column_names, table.row_names) == (CLEAN, ["x", "y"], None)
    assert note in "; ".join(table.notes) if note else not table.notes


@pytest.mark.parametrize(
    "content",
    ["1.5,2\n3,-4.25", "1.5 2\n3 -4.25", "1,5;2\n3;-4,25", "  1.5\t  2\t\n  3\t -4.25\t\n"],
)
def test_no_header(read, content):
    table = read(content)
    assert (table.values.tolist(), table.column_names) == (CLEAN, None)


@pytest.mark.parametrize(
    "content",
    [
        ",x,y\n7,1.5,2\nNA,3,-4.25\n",
        '"";"x";"y"\n"7";1,5;2\n"NA";3;-4,25\n',
        '"x" "y"\n"7" 1.5 2\n"NA" 3 -4.25\n',
        '"x"\t"y"\n"7"\t1.5\t2\n"NA"\t3\t-4.25\n',
    ],
)
def test_row_names_of_r_and_pandas(read, content):
    table = read(content)
    assert (table.values.tolist(), table.column_names, table.row_names) == (CLEAN, ["x", "y"], ["7", "NA"])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("y\n1\n2\n\n", [1, 2]),
        ("y\n1,5\n2\n", [1.5, 2]),
        ('"y"\n1,5\n2,5\n', [1.5, 2.5]),
        ("Trial\n\ny\n1,5\n2\n", [1.5, 2]),
        ('y\n1\n""\nNA\nN/A\nNaN\n""\n', [1, *[np.nan] * 5]),
        ("y\nTRUE\nFalse\n", [True, False]),
    ],
)
def test_single_column(read, content, values):
    table = read(content)
    assert table.column_names == ["y"]
    np.testing.assert_array_equal(table.values, np.c_[values])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("y\n1\n\n2\n", ["line 3", "missing"]),
        ("x,y\n1,2\n3\n4,5\n", ["line 3", "1 cell"]),
        ("x,y\n1,2\n3,4,5\n6,7\n", ["line 3", "3 cells"]),
        ("x,y\n1,2,3\n4,5,6\n", ["line 1", "2 cells"]),
        ("1,2\n3\n4\n", ["line 1"]),
        ("1\t2\n3 4\n", ["line 2", "1 cell"]),
        ("Trial\n1.5,2.5\n3.5,4.5\n", ["line 1"]),
        ("x;y\n1,5;2\n3;4.5\n", ["line 2, column 1", "1,5", "4.5"]),
        ("x;y\n1;1,234\n2;2,500\n", ["line 2, column 2", "1.234 or 1234"]),
        ("x;y\n1;987\n2;1.234\n", ["line 3, column 2", "1.234 or 1234"]),
        ("x,2020\n1,2\n", ["line 1", "header="]),
        ("0,1,2\n4,5,6\n", ["line 1", "header="]),
        (",0,1\n0,5,6\n1,7,8\n", ["line 1", "header="]),
        ("x,,z\n1,2,3\n", ["line 1, column 2", "no name"]),
        ("x,y,x\n1,2,3\n", ["column 3", "repeated"]),
        ("n,y\na,1\nb,2\nTOTAL,3\n", ["line 4", "TOTAL"]),
        (",y\na,1\nb,2\nSum:,3\n", ["line 4", "Sum"]),
        ('x,y\n1,2\n"3,4\n5,6\n', ["line 3", "quotation"]),
        ("x,y\n", ["no rows"]),
        (",,\n \n", ["empty"]),
        (b"\xef\xbb\xbf", ["empty"]),
        ("x,y\n1,2\n".encode("utf-16-le"), ["not a text file"]),
    ],
)
def test_refusals(read, content, words):
    with pytest.raises(cvxc.CvxError) as caught:
        read(content)
    assert all(word in str(caught.value) for word in ["t.csv", *words]), caught.value


def test_header_settles_the_first_row(read):
    assert read("0,1\n4,5\n", header=True).column_names == ["0", "1"]
    assert read("0,1\n4,5\n", header=False).values.tolist() == [[0, 1], [4, 5]]
    assert read("a,1\nb,2\n", header=False).values.tolist() == [["a", 1], ["b", 2]]
    assert read(",2020,2021\na,1,2\nb,3,4\n").column_names == ["2020", "2021"]


@pytest.mark.parametrize("stray", ["?", "1 234", "1_2", "１２", "#DIV/0!", '"1,5"', "about 3", "5%"])
def test_stray_text_is_an_error_only_when_used(read, stray):
    data = {"D": read(f"x,y\n{stray},1\n2,3\n4,5\n")}
    assert cvxc.solve('output s = sum(D[:, "y"])', data)["s"] == 9
    for use in ("sum(D)", 'sum(onehot(D[:, "x"]))'):
        with pytest.raises(cvxc.CvxError, match=r'not a number: see .*t.csv, row 1, column "x"'):
            cvxc.compile(f"variable t; minimize (t - {use})^2", data)


def test_stray_text_is_never_a_title_or_row_names(read):
    assert isinstance(read("y\nx\n1\n2\n").values[0, 0], Unreadable)
    assert isinstance(read("y\n1 234\n5\n6\n").values[0, 0], Unreadable)
    assert all(isinstance(cell, Unreadable) for cell in read('x,y\n"1,234.5",1\n$7,2\n').values[:, 0])


def test_labels_stay_text(read):
    assert read("day,y\n2024-01-02,1\n03.01.2024,2\n").values[:, 0].tolist() == ["2024-01-02", "03.01.2024"]
    assert read("city\nNew York\nNa\n").values.tolist() == [["New York"], ["Na"]]
    titles = read("name,y\n1984,0\n" + "".join(f"book {at},1\n" for at in range(20))).values[:, 0]
    assert {type(cell) for cell in titles} == {str}


def test_names_are_normalised_and_match_in_any_case(read):
    data = {"D": read("CAFE\u0301 ,y\n1,2\n", "T.CSV")}
    assert cvxc.solve('output a = D[:, "café"]', data)["a"] == 1


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".xls"])
def test_absent_and_empty_files_and_directories(tmp_path, suffix):
    (tmp_path / f"empty{suffix}").touch()
    (tmp_path / f"directory{suffix}").mkdir()
    for name, cause in (("empty", "is empty"), ("directory", "is a directory"), ("absent", "No such file")):
        for reader in (read_one, read_text):
            with pytest.raises(cvxc.CvxError, match=f"{name}{suffix}.* {cause}"):
                reader(tmp_path / f"{name}{suffix}")


def test_a_large_clean_file_is_quick_and_exact(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 50))
    (tmp_path / "big.csv").write_text("".join(",".join(map(repr, row)) + "\n" for row in values.tolist()) * 100)
    start = time.process_time()
    table = read_one(tmp_path / "big.csv")
    assert time.process_time() - start < 5
    np.testing.assert_array_equal(table.values, np.tile(values, (100, 1)))
