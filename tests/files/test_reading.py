import gzip
import io
import time
from decimal import Decimal

import numpy as np
import openpyxl
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyarrow import parquet

from mixtura.files import limits

CLEAN = "name,length,width\nab,1.5,1234.25\ncd,-2.5,2000.5\nef,3.125,17\ngh,4.5,1.5\n"
VALUES = [[1.5, 1234.25], [-2.5, 2000.5], [3.125, 17], [4.5, 1.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_DIFFERENTLY = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "decimal commas and exponents": EUROPEAN.replace("1234,25", "1,23425E+03"),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "full-width digits": CLEAN.replace("-2.5", "－２．５").replace("17", "１７"),
    "exponent": CLEAN.replace("1234.25", "1.23425E+3"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sizes, June 2024\n\n" + CLEAN,
    "title with commas": "Sizes, June, 2024, draft\n\n" + CLEAN,
    "details as wide as the table": "Source,a,b\nYear,2024,c\n\n" + CLEAN,
    "spaces before quotes": CLEAN.replace(",length,width", ', "length", "width"'),
    "spaces before all quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "a comma in spaced quotes": CLEAN.replace("\n", ', "x, y"\n'),
    "quotes and spaces from R": '"length" "width"\n' + "".join(f'"r" {a} {b}\n' for a, b in VALUES),
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "quoted title": '"The ""big""\nones"\n' + CLEAN,
    "export details": "# Exported: 2024-01-02\nRows,4\n" + CLEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "group names": "Details,Values,\n" + CLEAN,
    "empty rows": CLEAN.replace("cd", "\n,,\n  \ncd") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "line break in a cell": CLEAN.replace("cd", '"c\nd"'),
    "row names from R": CLEAN.replace("name,", ""),
}


@pytest.mark.parametrize("text", SAVED_DIFFERENTLY.values(), ids=SAVED_DIFFERENTLY)
def test_files_as_people_save_them_read_like_a_clean_one(read, text):
    found = read(text)
    assert found.names == ["length", "width"]
    assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "x\n1,5\n2\n-3,25\n",
        "sep=,\nx\n1.5\n2\n-3.25\n",
        "Flow rates\nx\n1.5\n2\n-3.25\n",
        "Report\n\nx\n1.5\n\n2\n-3.25\n\n",
        "\n\nx\r\n1.5\n2\r\n-3.25",
        "1.5\n2\n-3.25\n",
        "\n1.5\n2\n-3.25\n",
    ],
)
def test_a_single_column(read, text):
    assert_array_equal(read(text).values, [[1.5], [2], [-3.25]])


@pytest.mark.parametrize(
    "cell", ["NA", "#N/A", "#DIV/0!", "1.2.3", "<0.1", "12%", "1.5kg", "1.O5", "about 1.25"]
)
@pytest.mark.parametrize("start", ["", "Oslo,"])
def test_a_bad_first_cell_does_not_vanish_as_a_header(read, cell, start):
    text = "".join(f"{start}{value}\n" for value in [cell, 2.25, 3.75, 4.25])
    with pytest.raises(ValueError, match=r"Line 1 .*--header-row 1 .*--header-row 0"):
        read(text)
    assert read(text, header_row=1).names == [cell]


@pytest.mark.parametrize(
    "name",
    ["Na", "%", "CD4", "PM 2.5", "Ca2", "16S", "Week 1", "Sales 2020", "5-HT", "log10(p)", "#hits"],
)
def test_a_name_may_hold_digits_and_signs(read, name):
    assert read(f"{name}\n1.25\n2.25\n3.75\n").names == [name]


@pytest.mark.parametrize("header", ["", "Sizes,,\n", ",0,1\n", "0,1,2\n"])
def test_no_row_is_mistaken_for_a_header_nor_a_header_for_a_row(read, header):
    rows = "0,1.5,2.5\n1,3.5,4.5\n2,5.5,7.5\n"
    if header == "0,1,2\n":
        rows = rows.replace(",", ".5,", 1).replace("\n1,", "\n1.5,").replace("\n2,", "\n2.5,")
    assert_array_equal(read(header + rows).values[:, -2:], [[1.5, 2.5], [3.5, 4.5], [5.5, 7.5]])


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=3, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([[], ["A title"], ["A title", ""]]),
    st.booleans(),
)
def test_every_digit_survives_any_dialect(read, rows, marks, line_end, titles, has_header):
    rows = [*rows, (0.5, 0.25)]
    delimiter, decimal = marks
    lines = [delimiter.join(map(repr, row)).replace(".", decimal) for row in rows]
    lines = titles + [f"a{delimiter}b"] * has_header + lines
    assert_array_equal(read(line_end.join(lines)).values, rows)


@given(
    st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=4, max_size=4),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([[], ["x"], ["", "A title", "", "x"]]),
    st.sampled_from(["", ",name", ',"a\nb"', ',"a\r\nb"']),
    st.sampled_from([1, 5, 1200]),
)
def test_no_mixture_of_line_ends_loses_a_row(read, ends, start, above, text, run):
    values = np.arange(3 * run) + 0.5
    lines = [line + ",name" * bool(text and line == "x") + ends[3] for line in above]
    lines += [f"{value}{text}{ends[row // run]}" for row, value in enumerate(values)]
    assert_array_equal(read(start + "".join(lines)).values[:, 0], values)


@pytest.mark.parametrize("header", ["", "a b c\n", '"a" "b" "c"\n'])
@pytest.mark.parametrize("decimals", [(1, 1, 1), (0, 2, 0), (2, 0, 0), (0, 0, 1)])
def test_decimal_commas_between_spaces_are_no_delimiter(read, header, decimals):
    draws = np.random.default_rng(0).uniform(1, 99, (3, 40))
    X = np.transpose(list(map(np.round, draws, decimals)))
    rows = "".join(" ".join(f"{x:g}" for x in row) + "\n" for row in X)
    assert_array_equal(read(header + rows.replace(".", ",")).values, X)


def test_numbers_that_were_split_at_their_decimal_commas_are_refused(read):
    rows = "171,3,68,9\n165,0,70,2\n180,4,91,5\n"
    with pytest.raises(ValueError, match=r"2 names above rows of 4 .*semicolons"):
        read("height,mass\n" + rows)
    assert read("height,mass\n" + rows, delimiter=",").values.shape == (3, 4)
    rows_with_names = "a,171,3\nb,165,0\nc,180,4\n"
    with pytest.raises(ValueError, match="2 names above rows of 3 "):
        read("name,height\n" + rows_with_names)
    assert read('"length","width"\n' + rows_with_names).names == ["length", "width"]  # from R
    assert read("Sizes, in June\n" + rows).values.shape == (3, 4)


@pytest.mark.parametrize(("cell", "remedy"), [("2,5", "--decimal"), ("2%", "--exclude")])
def test_numbers_that_start_after_the_first_rows_are_not_dropped_as_text(read, cell, remedy):
    start = "a;b\n" + "".join(f"{n % 7};\n" for n in range(1100))
    with pytest.raises(ValueError, match=f"'b', line 1102 .*{remedy}"):
        read(f"{start}3;{cell}\n")
    assert read(f"{start}3;a note\n").left_out == {"b": "text"}


@pytest.mark.parametrize("cell", ["<0.5", "1.5*", "'1.5", "CHF 2.50"])
def test_numbers_with_signs_are_not_left_out_without_a_warning(read, cell):
    with pytest.warns(UserWarning, match="'b' holds numbers with a unit or a sign"):
        assert read(f"a,b\n1.5,2.5\n2.5,{cell}\n3.5,{cell}\n").names == ["a"]


def test_spaces_in_a_cell_between_commas_are_no_delimiter(read):
    found = read("1,2020-01-02 10:30,5\n7,2020-01-03 11:00,6\n4,2020-01-05 09:15,2\n")
    assert found.values.tolist() == [[1, 5], [7, 6], [4, 2]]


@pytest.mark.parametrize("mark", ".,")
def test_three_decimals_before_an_exponent_are_no_thousands(read, mark):
    found = read("a;b\n3.910E+01;5\n1.250E-02;7\n".replace(".", mark))
    assert found.values[:, 0].tolist() == [39.1, 0.0125]


def test_a_column_of_codes_that_are_mostly_digits_names_the_option_that_drops_it(read):
    text = "family,x\n1,1.5\n1,2.5\n2A,3.5\n"
    with pytest.raises(ValueError, match=r"'family', line 4 .*--exclude"):
        read(text)
    assert read(text, exclude="family").names == ["x"]


def test_a_column_that_ends_early_may_give_the_decimal_mark(read):
    assert_array_equal(read("a;b\n1;2,5\n" + "3;\n" * 50).values[0], [1, 2.5])


def test_a_long_run_of_missing_values_does_not_hide_the_layout(read):
    assert_array_equal(read("1,5;2\n" + "NA;NA\n" * 50).values[0], [1.5, 2])


@pytest.mark.parametrize("spelling", ["", " ", "NA", "n/a", "#N/A", "NaN", "null", "-", "?", "."])
def test_missing_values(read, spelling):
    assert_array_equal(read(CLEAN.replace("1.5,", spelling + ",")).values[0], [np.nan, 1234.25])


@pytest.mark.parametrize("cell", ["oops", "#DIV/0!", "1_2", "(2.5)", "<0.1", "1.2.3"])
@pytest.mark.parametrize("row", [0, 1, 2999])
def test_a_bad_cell_is_named_with_its_column_and_line(read, cell, row):
    lines = [f"{index / 4},{index / 8}" for index in range(3000)]
    lines[row] = f"0.5,{cell}"
    with pytest.raises(ValueError, match=f"Column 'b', line {row + 4} ") as error:
        read("Title\n\na,b\n" + "\n".join(lines))
    assert repr(cell) in str(error.value)


def test_lines_are_counted_as_an_editor_counts_them(read):
    with pytest.raises(ValueError, match=r"line 7 .*'x'"):
        read('n,a\n"b\nc",1.5\n\n,\nd,2.5\ne,x\nf,3.5\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "no numeric column"),
        ("a;b\n1,234;5\n2,345;7\n", "--decimal"),
        ("a;b\n1.234;5\n2.345;7\n", "--decimal"),
        ("a\tb\n1.091\t5\n487\t7\n", "--decimal"),
        ("a;b\n1,5;2.5\n2,5;3.5\n3,5;4\n", "--decimal"),
        ("2020,2021\n1.5,2.5\n3.5,4.5\n", "--header-row"),
        ("oops,2.5\n1.5,2.5\n3.5,4.5\n", "Line 1 .*--header-row"),
        ("x\noops\n1.5\n2.5\n", "line 2 .*'oops'"),
        (CLEAN + "ij,1.5,2.5,3.5\n", "Line 6 .* 4 cells"),
        (CLEAN + "ij,1.\n", "Line 6 .* 2 cells"),
        (CLEAN + "Source: a survey\n", "--footer-rows"),
        (CLEAN.replace("cd", '"cd'), "Line 3 .* quotation mark"),
        (CLEAN.replace("ab", "é").encode("cp1252"), "--encoding"),
        ((CLEAN + "ab,1,2\n" * 5000 + "é,1,2").encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
        (b"PAR1\x15" + bytes(100), "cannot be read"),
        (b"PK\x03\x04" + bytes(100), "cannot be read"),
        (b"\x93NUMPY\x01", "cannot be read"),
        ("1" * (limits.LINE_LENGTH + 1), "longer than the limit"),
        ("1.5," * limits.FILE_COLUMNS + "1\n", "limit is 20,000"),
        (("1.5," * limits.FITTED_COLUMNS + "1.5\n") * 3, "limit is 2,000"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_what_is_unclear_or_broken_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read(content)
    assert "\n" not in str(error.value)


def test_options_settle_what_is_unclear(read):
    assert read("a;b\n1,234;5\n2,345;7\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1,234;5\n2,345;7\n", decimal=".").values[0, 0] == 1234
    assert read("2020,2021\n1.5,2.5\n", header_row=1).names == ["2020", "2021"]
    assert read("2020,2021\n1.5,2.5\n", header_row=0).values[0, 0] == 2020
    assert_array_equal(read(CLEAN + "Source: a survey\n\n", footer_rows=1).values, VALUES)
    assert_array_equal(read(CLEAN.replace(",", ":"), delimiter=":").values, VALUES)
    assert_array_equal(read(CLEAN.encode("utf-16"), encoding="utf-16").values, VALUES)
    assert read("é\n1.5\n".encode("cp1252"), encoding="cp1252").names == ["é"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def saved_array(array):
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


def test_other_formats(read):
    polars.read_csv(CLEAN.encode()).write_parquet(typed := io.BytesIO())
    sheet = workbook(notes=[["Read me"]], sizes=[["Sizes"], [], ["length", "width"], *VALUES])
    fields = np.array([tuple(row) for row in VALUES], dtype=[("length", ">f4"), ("width", "f8")])
    arrays = [saved_array(np.array(VALUES)), saved_array(fields)]
    for content in [gzip.compress(CLEAN.encode()), typed.getvalue(), sheet, *arrays]:
        assert_array_equal(read(content).values, VALUES)


def test_a_parquet_page_that_fails_its_checksum_is_refused(read):
    settings = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    parquet.write_table(pyarrow.table({"x": [1.5, 2.5]}), saved := io.BytesIO(), **settings)
    damaged = saved.getvalue().replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())
    with pytest.raises(ValueError, match="cannot be read"):
        read(damaged)


def test_typed_columns_of_every_kind_of_number(read):
    columns = [
        [1, None],
        pyarrow.array([0.5, 1.5], "float32"),
        [Decimal("1.10"), None],
        ["2,5", ""],
    ]
    names = ["a.b", "A.B", "price", "text"]
    parquet.write_table(pyarrow.table(columns, names), saved := io.BytesIO())
    expected = np.array([[1, 0.5, 1.1, 2.5], [np.nan, 1.5, np.nan, np.nan]])
    assert_array_equal(read(saved.getvalue()).values, expected)
    assert_array_equal(read(saved.getvalue(), ["A.B", "a.b"]).values, expected[:, [1, 0]])
    mixed = read(saved.getvalue(), ["text", "A.B", "price", "a.b"])
    assert_array_equal(mixed.values, expected[:, [3, 1, 2, 0]])
    bad = pyarrow.table({"a": ["1.5"] * 30 + ["x"], "b": [0.5] * 31})
    parquet.write_table(bad, saved := io.BytesIO())
    with pytest.raises(ValueError, match=r"Column 'a', row 31 .*'x'"):
        read(saved.getvalue())
    words = saved_array(np.array([["1.5", "a"], ["NA", "b"]]))
    assert_array_equal(read(words).values, [[1.5], [np.nan]])


def test_spreadsheet_errors_and_sheets(read):
    content = workbook(one=[["x"], [1.5], ["#DIV/0!"], [2.5]], two=[["y"], [7.5]])
    with pytest.raises(ValueError, match=r"'one' and 'two'.*--sheet"):
        read(content)
    with pytest.raises(ValueError, match=r"line 3 .*#DIV/0!"):
        read(content, sheet="one")
    assert read(content, sheet="TWO").values == 7.5


def test_an_array_of_objects_is_not_unpickled(read):
    with pytest.raises(ValueError, match="cannot be read as an array"):
        read(saved_array(np.array([time.time], dtype=object)))


def test_names_of_files_and_columns_are_only_text(read):
    read("x\n9.5\n", file="it's 1.csv")
    name = '"); DROP TABLE t; -- {source}'
    quoted = name.replace('"', '""')
    found = read(f'"{quoted}"\n1.5\n', [name], file="it's [1].csv")
    assert (found.names, found.values.tolist()) == ([name], [[1.5]])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5%", "-3%", "0", "NA"], [12.5, -3, 0, np.nan]),
        (["12,5 %", "3\u00a0%"], [12.5, 3]),
        (["$6,910.00", "-$2.50", "$-1", "($3.00)", "$ (4)", "5"], [6910, -2.5, -1, -3, -4, 5]),
        (["1.234,50 €", "-2,00 €"], [1234.5, -2]),
        (["2.5-", "1.5", "1,200.5-", "-"], [-2.5, 1.5, -1200.5, np.nan]),
        ([" $ -   ", " $ 2.50 ", " $ -   ", "-"], [0, 2.5, 0, np.nan]),
        ([" -   € ", "2,50 €", "-1,00 €"], [0, 2.5, -1]),
        (["R$ 1,50", "R$ 2"], [1.5, 2]),
        (["(2.9)", "1.5", "(1,200.5)"], [-2.9, 1.5, -1200.5]),
    ],
)
@pytest.mark.parametrize("header", ["", "name\tx\n"])
def test_percentages_and_money(read, header, cells, values):
    assert_array_equal(read(header + "".join(f"a\t{c}\n" for c in cells)).values[:, 0], values)


@pytest.mark.parametrize("cells", ["12% 13% 0.5", "0.1 0.2 13%", "$1 $2 €3", "-1.5 (2.5) (3.5)"])
def test_signs_that_disagree_are_refused(read, cells):
    with pytest.raises(ValueError, match="not written like the rest"):
        read("\n".join(["x", *cells.split()]))


def test_percentages_above_plain_numbers_are_names(read):
    assert read("5%,95%\n1.5,2.5\n3.5,4.5\n").names == ["5%", "95%"]


def test_typed_numbers_need_no_decimal_mark(read):
    assert_array_equal(read(workbook(one=[["x"], [1.126], [487]])).values, [[1.126], [487]])
    assert_array_equal(read(workbook(one=[["x"], [1.126], ["2,5"]])).values, [[1.126], [2.5]])
    wide = pyarrow.array([Decimal("1.5")], pyarrow.decimal256(40, 4))
    parquet.write_table(pyarrow.table({"x": wide}), saved := io.BytesIO())
    assert read(saved.getvalue()).values == 1.5


def test_a_delimiter_of_several_bytes(read):
    assert_array_equal(read(CLEAN.replace(",", "§"), delimiter="§").values, VALUES)


@pytest.mark.parametrize("cell", ["1;2;3;4;5;6;7;8;9;10;11;12;13", "x|1234567|7654321|1111111|y"])
def test_a_list_of_numbers_in_a_cell_does_not_give_the_delimiter(read, cell):
    text = "name,length,width\n" + "".join(f"{cell},{a},{b}\n" for a, b in VALUES)
    assert_array_equal(read(text).values, VALUES)


@pytest.mark.parametrize("names", ["2020,2021", "400.5,401,401.5,402,402.5,403", "9,8,7,6,5,4"])
def test_years_and_wavelengths_are_not_taken_for_the_first_row(read, names):
    X = np.random.default_rng(0).integers(100, size=(20, names.count(",") + 1))
    text = f"sample,{names}\n" + "".join(f"s,{','.join(map(str, row))}\n" for row in X)
    with pytest.raises(ValueError, match="--header-row 1 for names"):
        read(text)
    assert_array_equal(read(text, header_row=1).values, X)
