"""Tables that hold no transcript, such as an assistant's database."""

from pathlib import Path

import pytest

from turnlab.errors import UserError
from turnlab.formats.tables.plain_table import read_table


def test_a_row_that_lacks_a_cell_is_refused_and_a_remark_left_out():
    Path("t.csv").write_text("name,year,price,\nKiln,2019,,\nChecked in May\nWheel,2021,90\n")
    _, rows = read_table("t.csv", "utf-8")
    assert [cells["price"] for _, cells in rows] == ["", "90"]
    Path("t.csv").write_text("name,year,price\nKiln,2019,400\nWheel,90\n")
    with pytest.raises(UserError, match=r"t\.csv:3: the row has 2 cells, and the header 3"):
        read_table("t.csv", "utf-8")
