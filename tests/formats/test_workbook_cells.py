"""Cells whose stored value isn't what the user typed or sees."""

from datetime import datetime, time, timedelta
from zipfile import ZipFile

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from samples import dialogue, load, marked, save
from turnlab.errors import UserError


def workbook(rows, merged=(), epoch=None):
    """A cell is a value, or a value with its number format."""
    book = Workbook()
    book.epoch = epoch or book.epoch
    for line, row in enumerate(rows, start=1):
        for column, cell in enumerate(row, start=1):
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(line, column, value).number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("calls.xlsx")
    return load("calls.xlsx")


LATE = timedelta(hours=24, minutes=10)


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
@pytest.mark.parametrize(
    ("first", "second", "seconds"),
    [
        # Typed as 23:50 and 24:10, for minutes and seconds.
        ((time(23, 50), "h:mm"), (LATE, "[h]:mm:ss"), [1430, 1450]),
        ((time(23, 50), "hh:mm"), (LATE / timedelta(1), "hh:mm"), [1430, 1450]),
        ((timedelta(hours=5), "[h]:mm"), (timedelta(hours=61), "[h]:mm"), [300, 3660]),
        ((time(23, 50, 5), "h:mm:ss"), (LATE, "[h]:mm:ss"), [85805, 87000]),
        ((time(23, 50, 5), "h:mm:ss"), (LATE / timedelta(1), "[$-F400]h:mm:ss"), [85805, 87000]),
        ((time(0, 0, 5), "mm:ss.0"), (timedelta(2, 1.5), "[h]:mm:ss.0"), [5, 172801.5]),
    ],
)
def test_times_go_on_past_24(first, second, seconds, epoch):
    rows = [["speaker", "text", "start_time"], ["A", "Hello.", first], ["B", "Bye.", second]]
    assert [turn.start_time for turn in workbook(rows, epoch=epoch)[0].turns] == seconds


def test_an_end_time_past_24_follows_the_start_times_and_dates_stay_dates():
    day = datetime(1903, 5, 2), "yyyy-mm-dd"
    rows = [
        ["speaker", "text", "start_time", "end_time", "day"],
        ["A", "Hello.", (time(23, 50), "h:mm"), (LATE, "[h]:mm:ss"), day],
    ]
    [call] = workbook(rows)
    assert (call.turns[0].start_time, call.turns[0].end_time, call.day) == (
        1430,
        1450,
        "1903-05-02",
    )


def test_a_merged_cell_stands_for_all_its_rows_and_merged_words_are_read_once():
    rows = [
        ["speaker", "text", "mood", "act"],
        [None, None, None, None],
        ["A", "No.", "calm", "reject"],
        ["A", "Not today.", None, None],
        [None, "Sorry.", None, None],
        ["B", "A pity.", "sad", "react"],
        [None, None, None, None],
        ["A", "Bye.", None, None],
    ]
    headers = [f"{letter}1:{letter}2" for letter in "ABCD"]
    [call] = workbook(rows, [*headers, "A4:A5", "C3:C5", "D3:D5", "A6:A7", "B6:B7", "D6:D7"])
    first, second, third = call.turns
    assert marked(first) == "No.=reject | Not today.=reject | Sorry.=reject"
    assert [row.columns for row in first.source_rows] == [{"mood": "calm"}]
    assert (marked(second), third.text, third.segments) == ("A pity.=react", "Bye.", None)


def test_each_coder_may_merge_other_rows():
    rows = [
        ["speaker", "text", "Coder 1", "Coder 2"],
        ["A", "One thing.", "tell", "tell"],
        ["B", "Another thing.", None, "tell"],
        ["A", "And you?", "ask", "ask"],
        ["B", "Why?", "ask", None],
    ]
    assert list(workbook(rows, ["C2:C3", "D4:D5"])[0].acts()) == ["tell", "tell", "ask", "ask"]


def test_numbers_are_read_as_their_formats_show_them():
    cells = [(0.125, "0.0%"), (7, "000"), 2.5, 3.0, True, -4, (1e9, "yyyy-mm-dd")]
    [call] = workbook([["speaker", "text"], *(["A", cell] for cell in cells)])
    assert call.turns[0].text == "12.5% 007 2.5 3 TRUE -4 #VALUE!"


def with_rows(xml, prolog=""):
    """A workbook with this XML below its header, as other programs write it."""
    workbook([["speaker", "text"]])
    with ZipFile("calls.xlsx") as plain, ZipFile("other.xlsx", "w") as other:
        for name in plain.namelist():
            part = plain.read(name).decode()
            if "</sheetData>" in part:
                part = prolog + part.replace("</sheetData>", f"{xml}</sheetData>")
            other.writestr(name, part)
    return load("other.xlsx")


def test_cells_without_addresses_in_several_fonts_and_with_shared_formulas():
    speaker = '<c t="str"><f>"A"</f><v>A</v></c>'
    runs = "<r><t>東</t></r><r><rPr/><t>京_x000D_!</t></r><rPh><t>トウキョウ</t></rPh>"
    [call] = with_rows(
        f'<row>{speaker}<c t="inlineStr"><is>{runs}</is></c></row>'
        f'<row r="7">{speaker}<c r="B7"><f t="shared" si="0" ref="B7:B8">-so</f></c></row>'
        f'<row r="8">{speaker}<c r="B8"><f t="shared" si="0"/></c></row>'
    )
    assert call.turns[0].text == "東京\r! =-so =-so"


@pytest.mark.parametrize(
    ("xml", "prolog"),
    [
        ('<row><c t="str"><v>&e;</v></c></row>', '<!DOCTYPE worksheet [<!ENTITY e "A">]>'),
        ('<row><c t="s"><v>99</v></c></row>', ""),
        ('<row><c r="B2"><v>1</v></c><c r="A2"><v>1</v></c></row>', ""),
        ("<row><c>", ""),
    ],
)
def test_a_damaged_sheet_is_refused(xml, prolog):
    with pytest.raises(UserError, match=r"other\.xlsx: not an xlsx workbook"):
        with_rows(xml, prolog)


def test_a_stray_cell_in_the_last_corner_costs_no_memory():
    row = '<row r="2"><c t="str"><v>A</v></c><c t="str"><v>Hi.</v></c></row>'
    [call] = with_rows(f'{row}<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    assert [turn.text for turn in call.turns] == ["Hi."]


def test_a_large_written_workbook_is_the_same_to_another_reader():
    texts = [f"<{number}> & so\non" for number in range(3000)]
    calls = [dialogue(*texts)]
    assert load(save("out.xlsx", calls)) == calls
    sheet = load_workbook("out.xlsx", read_only=True).active
    assert [row[5] for row in sheet.values] == ["text", *texts]
    assert load_workbook("out.xlsx").active.column_dimensions["G"].number_format == "@"
