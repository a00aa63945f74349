"""Rows that are no observations: totals, comments, and rows caught between stray quotes."""

import csv
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mixtura.files import limits

X = np.random.default_rng(0).normal([170, 70], [15, 7], (120, 2)).round(1)
ROWS = [f"p{n},{a},{b}" for n, (a, b) in enumerate(X)]


def table(*rows):
    return "\n".join(["name,height,mass", *rows, ""])


def row(label, values, decimals=1):
    return ",".join([label, *(f"{value:.{decimals}f}" for value in values)])


@pytest.mark.parametrize(
    "footer",
    [
        [row("Summe", X.sum(0))],
        [row("", X.sum(0), 0)],
        [row("x", X.sum(0)), "", "Source: a survey,,"],
        [row("Mittel", X.mean(0), 2), row("Streuung", X.std(0))],
        [row("Mean", X.mean(0), 0), row("SD", X.std(0))],
        [row("Total", X.sum(0) + 300), row("Average", X.mean(0))],
        [f"x,,{X[:, 1].sum():.1f}"],
    ],
)
def test_summaries_are_refused_with_the_option_that_skips_them(read, footer):
    n_footer, text = sum(map(bool, footer)), table(*ROWS, *footer)
    with pytest.raises(ValueError, match=f"line 122 .*--footer-rows {n_footer} "):
        read(text)
    assert_array_equal(read(text, footer_rows=n_footer).values, X)
    assert len(read(text, footer_rows=0).values) == len(X) + n_footer


def test_a_total_is_found_at_the_top_and_above_a_skipped_note(read):
    with pytest.raises(ValueError, match=r"line 2 .*--first-row 3 "):
        read(text := table(row("World", X.sum(0)), *ROWS))
    assert_array_equal(read(text, first_row=3).values, X)
    with pytest.raises(ValueError, match=r"line 3 .*delete that line"):
        read(table(ROWS[0], row("World", X.sum(0)), *ROWS[1:]))
    with pytest.raises(ValueError, match="--footer-rows 2 "):
        read(table(*ROWS, row("x", X.sum(0)), '"A note\nof two lines"'), footer_rows=1)


@pytest.mark.parametrize(
    "lines",
    [[",cm,kg"], ["Who?,How tall?,How heavy?", "{id:Q1},{id:Q2},{id:Q3}"], ["----+----+----"]],
    ids=["units", "survey", "rule"],
)
def test_lines_below_the_header_can_be_skipped_and_the_names_kept(read, lines):
    with pytest.raises(ValueError, match=r"ine 2 .*--first-row"):
        read(text := table(*lines, *ROWS))
    found = read(text, first_row=2 + len(lines))
    assert found.names == ["height", "mass"]
    assert_array_equal(found.values, X)


@pytest.mark.parametrize("header_row", [None, 0, 1])
def test_the_first_row_is_the_one_asked_for(read, header_row):
    text = table(*ROWS)
    assert_array_equal(read(text, first_row=5, header_row=header_row).values, X[3:])
    with pytest.raises(ValueError, match="no rows"):
        read(text, first_row=200, header_row=header_row)


def test_ordinary_rows_are_not_taken_for_summaries(read, size):
    random = np.random.default_rng(1)
    for _ in range(100 if size == "held" else 5):
        shape = random.integers(4, 60), random.integers(1, 4)
        values = (10 * random.lognormal(0, random.uniform(0.1, 2), shape)).round(random.integers(3))
        lines = ["a,b,c"[: 2 * shape[1] - 1], *(",".join(map(str, one)) for one in values)]
        assert len(read("\n".join(lines), ["a", "b", "c"][: shape[1]]).values) == shape[0]


@pytest.mark.parametrize(
    "comments",
    [
        "# exposure,12.5,3\n# gain,1.5,2\n",
        '# the "big ones\n#\n\n',
        "##key=1.5, 2.5, 7, 8\n" * 1500,
        "# a,b,c\n",
    ],
    ids=len,
)
def test_comments_above_the_header_are_skipped(read, comments):
    found = read(comments + table(*ROWS[:3]))
    assert found.names == ["height", "mass"]
    assert_array_equal(found.values, X[:3])


def test_names_may_be_written_as_a_comment(read):
    found = read("# made by a script\n# x y\n1.5 2.5\n3.5 4.5\n")
    assert (found.names, found.values.tolist()) == (["x", "y"], [[1.5, 2.5], [3.5, 4.5]])


@pytest.mark.parametrize(("first", "last"), [(0, 1), (10, 40), (60, 119)])
def test_rows_between_stray_quotes_do_not_vanish(read, first, last):
    rows = list(ROWS)
    rows[first], rows[last] = '"' + rows[first], rows[last].replace(",", '",', 1)
    with pytest.raises(ValueError, match=f"Line {first + 2} .*quotation mark"):
        read(table(*rows))


def test_a_quote_that_is_never_closed_is_named_in_a_long_file(read):
    with pytest.raises(ValueError, match=r"Line 2 .*quotation mark"):
        read(table('"' + ROWS[0], *ROWS * 10))


def test_a_row_that_starts_with_a_hash_is_no_comment(read):
    assert read("#ff0000,1.5\nblue,2.5\n").values.tolist() == [[1.5], [2.5]]


def test_inches_and_cells_of_several_lines_are_no_stray_quotes(read):
    names = ['6" pipe', '"first line, with commas, more\nsecond ""line""\r\n"', "x"] * 40
    assert_array_equal(read(table(*map(row, names, X))).values, X)


def test_the_limit_on_a_line_counts_characters(read):
    long = "é" * (limits.LINE_LENGTH - 20)
    assert_array_equal(read(table(*ROWS[:-1], row(long, X[-1]))).values, X)
    with pytest.raises(ValueError, match=r"Line 1202 .*longer than the limit"):
        read(table(*ROWS * 10, row(long + "é" * 20, X[-1])))


def test_one_number_or_two_is_not_guessed(read):
    with pytest.raises(ValueError, match=r"--decimal comma.*--delimiter"):
        read("69,1\n66,2\n73,6\n")
    assert read("69,1\n66,2\n73,6\n", decimal=",").values[0] == 69.1
    assert read("69,1\n66,2\n73,6\n", delimiter=",").values.shape == (3, 2)
    with pytest.raises(ValueError, match=r"--decimal comma.*--delimiter ' '"):
        read(spaced := "net sales\n1 200,1\n7 199,5\n3 198,9\n")
    assert read(spaced, decimal=",").values[0] == 1200.1
    assert read(spaced, delimiter=" ").values[0].tolist() == [1, 200.1]


@pytest.mark.parametrize("cell", ["Flat 3, 12, High St\nLeeds, 44, UK", "[1,2,3,\n4,5,6,\n7,8,9]"])
def test_addresses_and_lists_of_several_lines_are_no_stray_quotes(read, cell):
    assert_array_equal(read(table(*(row(f'"{cell}"', values) for values in X))).values, X)


def test_a_note_may_end_with_a_line_break_and_short_rows_hide_no_stray_quote(read):
    rows = [f"{a},{b}" for a, b in X]
    noted = [f'{one},"a note\n"' for one in rows]
    assert_array_equal(read("\n".join(["a,b,note", *noted])).values, X)
    rows[10], rows[40] = rows[10] + ',"six', rows[40] + ',inches"'
    with pytest.raises(ValueError, match=r"Line 12 .*quotation mark"):
        read("\n".join(["a,b,note", *rows]))


@pytest.mark.parametrize(
    "cell", ["1\n2\n3\n4\n5", "Rooms\n12, 14\n7, 9", "a,1\nb", "one 1\n" * 1500], ids=len
)
@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("delimiter", ",;")
def test_a_cell_of_several_lines_that_a_writer_quoted_is_read(read, cell, position, delimiter):
    rows = [["x"], *X[:, :1].tolist()]
    notes = {0: "note", 5: "Seen twice,\nthen lost", 6: "Sold\nin May", 7: "One\nleft", 8: cell}
    for number, cells in enumerate(rows):
        cells.insert(position, notes.get(number, "plain"))
    csv.writer(saved := io.StringIO(), delimiter=delimiter).writerows(rows)
    assert_array_equal(read(saved.getvalue()).values, X[:, :1])


@pytest.mark.parametrize("cell", ["1\n2\n3\n4\n5", "Rooms\n12, 14\n7, 9"], ids=len)
def test_a_lone_cell_of_numbers_or_prose_hides_no_rows(read, cell):
    lines = [f"{x},plain" if n != 9 else f'{x},"{cell}"' for n, x in enumerate(X[:, 0])]
    assert_array_equal(read("\n".join(["x,note", *lines])).values, X[:, :1])


@pytest.mark.parametrize("space", ["", " "])
def test_ditto_marks_do_not_halve_a_table(read, space):
    rows = [f"{a},{space}{b},{'Oslo' if n % 10 < 2 else chr(34)}" for n, (a, b) in enumerate(X)]
    with pytest.raises(ValueError, match=r"Line 4 .*quotation mark"):
        read("\n".join(['"a","b","town"', *rows]))


def test_lines_are_counted_across_sections(read):
    rows = [row('"a\r\nb"' if n % 3 else "c", x) + "\n" * (n % 7 == 0) for n, x in enumerate(X)]
    text = table(*rows[:100], "d,oops,1.5", *rows[100:])
    line = 1 + len(text.partition("d,oops")[0].splitlines())
    with pytest.raises(ValueError, match=f"line {line} .*'oops'"):
        read(text)


@pytest.mark.parametrize(("note", "names"), [("ok", ("a", "b")), ("NA", None)])
def test_a_blank_between_spaces_does_not_move_later_cells_up(read, note, names):
    lines = ["a b c note", *(f"{i}.5 5{i}.5 90{i}.5 {note}" for i in range(30))]
    lines[8] = "7.5 57.5 907.5"
    assert read("\n".join(lines), names).values[7, 1] == 57.5
    lines[8] = f"7.5      907.5 {note}"
    with pytest.raises(ValueError, match=r"Line 9 .* has 3 cells where the table has 4"):
        read("\n".join(lines), names)
