"""Tables in text files: each form gives the clean file's table, or an error that names its place and cause."""

import bz2
import gzip
import pickle
import warnings

import numpy as np
import pytest

import cvxc
from cvxc.base import limits
from cvxc.data.cells import Unreadable
from cvxc.data.files import SUFFIXES, read_one, read_text
from cvxc.data.options import LoadOptions

CLEAN = [[1.5, 2], [3, -4.25]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_one(tmp_path / name, options=LoadOptions(**options))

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
        ("sep=;\nx;y\n1.5;2\n3;-4.25\n", ""),
        ("x|y\n1.5|2\n3|-4.25\n", ""),
        ("# x,y\n1.5,2\n3,-4.25\n", ""),
        ("% Made in May, by hand\n% x y\n1.5 2\n3 -4.25\n", "1 comment"),
        ('# Station; monthly, "dry" air\n#\nx,y\n1.5,2\n# 2,999\n#7,8\n3,-4.25\n# end', "5 comments"),
        ('"Source","An office, in town",""\n\nUpdated,2024-01-05\n\nx,y\n1.5,2\n3,-4.25\n', "1 more row"),
        ("Results, by site, 2020\nx,y\n1.5,2\n3,-4.25\n", "title"),
        ("Results, by site\nx;y\n1,5;2\n3;-4,25\n", "title"),
        ("Trial 3, in May\n\nx  y\n1.5  2\n3  -4.25\n", "title"),
        ("Trial,,\n,x,y\n,1.5,2\n,3,-4.25\n", "title"),
        ("x,y\n1.5,2\n3,-4.25\n\nAll in kg\n", "1 note below"),
        ("x,y\n1.5,2\n3,-4.25\nSource: an office, 2020\n* a guess,\n", "2 notes below"),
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
        ("n,y\na,1\nb,2\nc,7\nAverage,3.3\n", ["line 5", "Average", "footer=1"]),
        ("n,y\na,1\nb,2\nTotal,3\nMean,1.5\n", ["line 4", "Total", "footer=2"]),
        ("n,y\na,1\nb,2\nc\n", ["line 4", "footer=1"]),
        ("x,y\na,b,c\nd,e,f\n", ["line 1", "skip=1"]),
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


@pytest.mark.parametrize("stray", ["x", "12 34", "1_2", "１２", "#DIV/0!", '"1,5"', "about 3", "5%", "$3"])
def test_stray_text_is_an_error_only_when_used(read, stray):
    data = {"D": read(f"x,y\n{stray},1\n2,3\n4,5\n")}
    assert cvxc.solve('output s = sum(D[:, "y"])', data)["s"] == 9
    for use in ("sum(D)", "sum(encode(D))"):
        with pytest.raises(cvxc.CvxError, match=r'not a number: see .*t.csv, row 1, column "x"'):
            cvxc.compile(f"variable t; minimize (t - {use})^2", data)


def test_stray_text_is_never_a_title_or_row_names(read):
    assert isinstance(read("y\nx\n1\n2\n").values[0, 0], Unreadable)
    assert isinstance(read("y\n1 234\n5\n6\n").values[0, 0], Unreadable)
    assert all(isinstance(cell, Unreadable) for cell in read('x,y\n"1,234.5",1\n$7,2\n').values[:, 0])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("x;y\n1,5;2,5;\n3,5;4\n", [[1.5, 2.5], [3.5, 4]]),
        ("x;y, kg\nRoe, J;2;\nDoe, K;4;\n", [["Roe, J", 2], ["Doe, K", 4]]),
        ('x\ty\n"two\nlines"\t2\nb\t4\n', [["two\nlines", 2], ["b", 4]]),
        ("x,y\na;b;c,2,\nd;e,4\n", [["a;b;c", 2], ["d;e", 4]]),
    ],
)
def test_separators_that_split_lines_unevenly(read, content, rows):
    assert read(content).values.tolist() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252"])
@pytest.mark.parametrize("label", ["é", "ÄÖ", "Ölçü", "l’an", "°C", "a–b"])
@pytest.mark.parametrize("above", [0, 100_000])
def test_one_short_label_in_each_encoding(tmp_path, encoding, label, above):
    text = "x,y\n" + "a,1\n" * above + f"{label},2\n"
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t.csv") == text


def test_what_cannot_be_windows_1252_is_detected_and_noted(read):
    table = read("名前,値\n東京都,1\n大阪市,2\n京都,3\n".encode("cp932"))
    assert (table.column_names, table.notes) == (["名前", "値"], ["encoded as cp932"])


def test_numbers_beyond_any_float(read):
    assert read(f"1,{'9' * 5000}\n2,3\n").values.tolist() == [[1, np.inf], [2, 3]]
    assert read(f"n,y\na,1\nb,2\nc,1e{'9' * 30}\n").values[:, 1].tolist() == [1, 2, np.inf]


def test_labels_stay_text(read):
    assert read("day,y\n2024-01-02,1\n03.01.2024,2\n").values[:, 0].tolist() == ["2024-01-02", "03.01.2024"]
    assert read("city\nNew York\nNa\n").values.tolist() == [["New York"], ["Na"]]
    titles = read("name,y\n1984,0\n" + "".join(f"book {at},1\n" for at in range(20))).values[:, 0]
    assert {type(cell) for cell in titles} == {str}


def test_names_are_normalised_and_match_in_any_case(read):
    data = {"D": read("CAFE\u0301 ,y\n1,2\n", "T.CSV")}
    assert cvxc.solve('output a = D[:, "café"]', data)["a"] == 1


@pytest.mark.parametrize("suffix", [one for one in SUFFIXES if one not in (".bz2", ".xz")])
def test_absent_and_empty_files_and_directories(tmp_path, suffix):
    (tmp_path / f"empty{suffix}").touch()
    (tmp_path / f"directory{suffix}").mkdir()
    for name, cause in (("empty", "is empty"), ("directory", "is a directory"), ("absent", "No such file")):
        for reader in (read_one, read_text):
            with pytest.raises(cvxc.CvxError, match=f"{name}{suffix}.* {cause}"):
                reader(tmp_path / f"{name}{suffix}")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("Mass, kg;Length, cm\n12,5;40,25\n14,75;43,5\n", ["Mass, kg", "Length, cm"], [[12.5, 40.25], [14.75, 43.5]]),
        ("Roe, J\t1,5\nDoe, K\t2,5\n", None, [["Roe, J", 1.5], ["Doe, K", 2.5]]),
        ("tags,n\na;b,1\nc;d,2\n", ["tags", "n"], [["a;b", 1], ["c;d", 2]]),
        (
            'a  b  name\n18.0  3504.\t"one two"\n15.0  3693.\t"x"\n',
            ["a", "b", "name"],
            [[18, 3504, "one two"], [15, 3693, "x"]],
        ),
        ("item name\tv\nItem 1\t5\nItem 2\t6\n", ["item name", "v"], [["Item 1", 5], ["Item 2", 6]]),
        ("day rate\n2020-01-01 1.5\n2020-01-02 2.5\n", ["day", "rate"], [["2020-01-01", 1.5], ["2020-01-02", 2.5]]),
        ("#,name\n1,ant\n2,bee\n", ["#", "name"], [[1, "ant"], [2, "bee"]]),
        ("# of rooms,price\n1,2\n", ["# of rooms", "price"], [[1, 2]]),
        ("colour,n\n#f00,1\n#0a0,2\n", ["colour", "n"], [["#f00", 1], ["#0a0", 2]]),
        ("name,n\nant,1\n# bee,2\ncat,3\n", ["name", "n"], [["ant", 1], ["cat", 3]]),
        ("land,2019,2020\nnorth,1.5,2\n", ["land", "2019", "2020"], [["north", 1.5, 2]]),
        ("mark,n\nAverage,1\nGood,3\nAverage,2\n", ["mark", "n"], [["Average", 1], ["Good", 3], ["Average", 2]]),
        ("strand,n\n+,1\n-,2\n", ["strand", "n"], [["+", 1], ["-", 2]]),
    ],
)
def test_marks_that_could_mean_two_things(read, content, names, rows):
    table = read(content, header=False if names is None else None)
    assert (table.column_names, table.values.tolist(), table.warnings) == (names, rows, [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("2019,2020\n1,2\n", "look like a header"),
        ("1,2,3\n.5,.5,.5\n.1,.2,.3\n", "look like a header"),
        ("n,y\na,1\nb,2\n,3\n", "line 4: the last row is the total"),
        ("n,y\na,1\nb,2\nc,5\nAll,8\n", "the last row is the total"),
        ("n,y\na,1\nb,2\nAverage,7\n", 'labelled "Average"'),
        ("n,y\na,1\nb,2\n#c,7\nd,1\n", 'line 4: "#c" was read as a label'),
    ],
)
def test_doubts_are_warnings(read, content, words):
    with pytest.warns(UserWarning, match=words):
        cvxc.solve("output n = rows(D)", {"D": read(content)})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('made "by\n1,2,3\nx,y\n1.5,2\n3,-4.25\n', "skip=2"),
        ("x,y\n1.5,2\n3,-4.25\nTotal,7\n9\n", "footer=2"),
        ("x:y\n1.5:2\n3:-4.25\n", 'sep=":"'),
        ("x\ty\n1.5\t2\n3\t-4.25\n", 'sep="tab"'),
        ("x;y\n1,500;2\n3;-4,250\n", 'decimal=","'),
        ('x,y\n"1,5",2\n3,"-4,25"\n', 'decimal=","'),
        ("x,y\n1.5,2\n-999.0,1\n3,-4.25\n", 'missing="-999"'),
        ("x,y\n1.5,2\n-9,1\nnil,1\n3,-4.25\n", 'missing=[-9; "nil"]'),
    ],
)
def test_options_settle_a_file_and_are_printed(tmp_path, content, options):
    (tmp_path / "t.csv").write_text(content)
    source = f"""D = load("{(tmp_path / "t.csv").as_posix()}", {options})
    variable Z(2, 2); minimize sum_squares(Z - D[not missing(D[:, "x"]), :])"""
    for text in (source, cvxc.compile(source).reduction()):
        np.testing.assert_allclose(cvxc.solve(text)["Z"], CLEAN, atol=1e-9)


@pytest.mark.parametrize("mark", [".", "?", "***", "..", "-", "NULL", "#N/A"])
def test_marks_for_missing(read, mark):
    table = read(f"day,x\na,{mark}\nb,1.5\n")
    assert cvxc.solve('output gaps = 1*missing(D[:, "x"])', {"D": table})["gaps"].tolist() == [1, 0]
    assert table.notes == [f'took "{mark}" for missing']


def test_a_sentinel_is_pointed_out(read):
    assert "missing=-99.99" in read("x,y\n1,315.7\n2,-99.99\n").notes[0]


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["$1,315.75", "-$2", "$-3", "($4.50)"], [1315.75, -2, -3, -4.5]),
        (",", ["$1,200.00", " $-   ", "$5.00"], [1200, 0, 5]),
        (";", ["1.200,50 €", " -   € "], [1200.5, 0]),
        (",", ["-1.25%", "7 %", ".5%"], [-0.0125, 0.07, 0.005]),
        (",", ["1,234", "987", "12,345,678"], [1234, 987, 12345678]),
        (",", ["₹12,34,567", "₹5"], [1234567, 5]),
        (",", ["1.234,5 €", "2 €"], [1234.5, 2]),
        (";", ["1.234,5", "987", "2.000"], [1234.5, 987, 2000]),
        (";", ["1\u202f234,5", "2,5"], [1234.5, 2.5]),
        (";", ["1'234.5", "2.5"], [1234.5, 2.5]),
        (";", ["12,5%", "3%"], [0.125, 0.03]),
        ("\t", ["$1,234", "$987"], [1234, 987]),
    ],
)
def test_amounts_are_numbers_in_arithmetic_and_text_elsewhere(read, separator, cells, values):
    table = read(f"n{separator}x\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells))
    source = f'x = D[:, "x"]; output v = 1*x; output n = sum(x == "{cells[0]}"); output k = cols(onehot(x))'
    found = cvxc.solve(source, {"D": pickle.loads(pickle.dumps(table))})
    assert (found["v"].tolist(), found["n"], found["k"]) == (values, 1, len(cells))
    assert f"took {cells[0]} as {values[0]}" in table.notes


def test_a_word_among_amounts_is_the_cell_that_is_blamed(read):
    with pytest.raises(cvxc.CvxError, match=r'"oops" is not a number: see .*row 2'):
        cvxc.compile('output p = 1*D[:, "x"]', {"D": read('n,x\na,"$1,200.00"\nb,oops\nc,$5.00\n')})


@pytest.mark.parametrize("cells", ["5%|0.05", "$5|€5", "1,234|5678", "1,234|1,5"])
def test_amounts_in_several_forms_are_refused(read, cells):
    table = read("n,x\n" + "".join(f'a,"{cell}"\n' for cell in cells.split("|")))
    with pytest.raises(cvxc.CvxError, match="is not a number"):
        cvxc.compile('variable t; minimize sum_squares(t - D[:, "x"])', {"D": table})


@pytest.mark.parametrize(
    ("name", "pack"), [("t.data", bytes), ("t", bytes), ("t.CSV.GZ", gzip.compress), ("t.bz2", bz2.compress)]
)
def test_other_suffixes(read, name, pack):
    assert read(pack(b"x,y\n1.5,2\n3,-4.25\n"), name).values.tolist() == CLEAN


def test_unpacking_is_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED", limits.Limit(1000, "bytes"))
    with pytest.raises(cvxc.CvxError, match="unpacks to more than the limit"):
        read(gzip.compress(b"1,2\n" * 1000), "t.csv.gz")
    with pytest.raises(cvxc.CvxError, match="damaged"):
        read(gzip.compress(b"1,2\n" * 100)[:-9], "t.csv.gz")


def test_reading_a_file_draws_no_resource_warning(tmp_path):
    (path := tmp_path / "d.csv").write_text("x\n1\n2\n")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert cvxc.solve("output s = sum(D)", {"D": path})["s"] == 3
    assert not caught
