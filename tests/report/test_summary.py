import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from mixtura.report.summary import Grid, Note, Summary, number, percent


@given(st.floats(-1e30, 1e30), st.floats(1e-6, 1))
def test_a_number_keeps_the_digits_that_matter(value, fraction):
    resolution = max(abs(value) * fraction, 1e-30)
    assert float(number(value, resolution)) == pytest.approx(value, abs=resolution / 100)


def test_a_tiny_share_is_not_shown_as_zero():
    assert [percent(share) for share in (0.5, 0.0123, 2e-5)] == ["50.0%", "1.2%", "0.0020%"]


@given(st.text(max_size=20))
def test_no_text_reaches_the_terminal_or_the_page_as_a_command(text):
    text = f"\x1b]0;<i>{text}"
    summary = Summary.of(text, [Note(text), Grid(text, [text], [[text]])])
    assert summary.replace("\n", "").isprintable()
    assert "<i>" not in summary._repr_html_()


def test_a_wide_table_is_folded_and_stays_aligned():
    header = ["row", *(f"列{j}名前" for j in range(20))]
    lines = Summary.of("", [Grid("", header, [["0", *map(str, range(100, 120))]])]).splitlines()
    lines = [line for line in lines if line]
    widths = [cell_len(line) for line in lines]
    assert max(widths) <= 100
    assert widths[0::3] == widths[2::3]
    assert [cell for line in lines[2::3] for cell in line.split()[1:]] == [
        *map(str, range(100, 120))
    ]
