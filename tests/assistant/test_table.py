"""An assistant's table, in the forms that people have it."""

import json
import sqlite3
from pathlib import Path

import openpyxl
import pytest

from turnlab.assistant.database import Database
from turnlab.assistant.domain import Domain
from turnlab.assistant.quantities import number
from turnlab.assistant.replies import Replies
from turnlab.errors import UserError
from turnlab_modules.state.lexicon import Lexicon

ROWS = [
    ["Title", "day", "time", "price", "pool"],
    ["Aqua Fit", "Mon, Wed", "07:00", "£8", "yes"],
    ["Iron Hour", "Wed", "6:30 pm", "£12.50", "no"],
    ["Slow Flow", "mon", "12:15", "n/a", "no"],
    ["Tap Along", "Wed, Mon", "19:00", "£1,200", "no"],
]


def text_file(name, separator=",", above="", rows=ROWS):
    lines = (separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows)
    Path(name).write_text(above + "\n".join(lines) + "\n", "utf-8")
    return name


def workbook():
    book = openpyxl.Workbook()
    for row in [["Our classes"], [], *ROWS[:3], [], *ROWS[3:]]:
        book.active.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def sqlite(*other_tables):
    with sqlite3.connect("t.db") as database:
        database.execute(f'CREATE TABLE "odd "" name" ({", ".join(ROWS[0])})')
        database.executemany('INSERT INTO "odd "" name" VALUES (?, ?, ?, ?, ?)', ROWS[1:])
        for table in other_tables:
            database.execute(f"CREATE TABLE {table} (a, b)")
    database.close()
    return "t.db"


def json_file():
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    records[0] |= {"day": ["Mon", "Wed"], "pool": True}
    Path("t.json").write_text(json.dumps({"classes": records}))
    return "t.json"


@pytest.mark.parametrize(
    "make",
    [
        lambda: text_file("t.csv", ";", "Classes, spring term\n\n"),
        lambda: text_file("t.tsv", "\t"),
        lambda: text_file("t.csv", rows=[*ROWS[:3], [""] * 5, ROWS[0], *ROWS[3:]]),
        lambda: text_file("t.csv", rows=[[str(n - 1) * bool(n), *r] for n, r in enumerate(ROWS)]),
        lambda: text_file("t.csv", rows=[*ROWS, ["Total", "", "", "£1,220.50", ""]]),
        workbook,
        sqlite,
        lambda: sqlite("other") + ':odd " name',
        json_file,
    ],
)
def test_every_form_gives_the_same_rows(make):
    clean, other = Database.read(text_file("clean.csv")), Database.read(make())
    assert (other.name, other.rows) == ("Title", clean.rows)
    assert "price" not in clean.rows[2]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({}, "Aqua Iron Slow Tap"),
        ({"day": "MON"}, "Aqua Slow Tap"),
        ({"day": "Wed", "pool": "no"}, "Iron Tap"),
        ({"day": "Friday"}, ""),
        ({"price": "under 12.50"}, "Aqua"),
        ({"price": "at most 12.50"}, "Aqua Iron"),
        ({"price": "over 100"}, "Tap"),
        ({"price": "between 8 and 12.50"}, "Aqua Iron"),
        ({"price": "between 12.50 and 8"}, "Aqua Iron"),
        ({"time": "between 12:15 and 18:45"}, "Iron Slow"),
        ({"time": "18:30"}, "Iron"),
        ({"time": "after 18:30"}, "Tap"),
        ({"time": "afternoon"}, "Slow"),
    ],
)
def test_searching(wanted, found):
    rows = Database.read(text_file("t.csv")).search(wanted)
    assert " ".join(row["Title"].split()[0] for row in rows) == found


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("no more than 10 pounds", {("price", "at most 10"), ("time", "by 10:00")}),
        ("at 7 pm", {("price", None), ("time", "19:00")}),
        ("after six", {("price", "over 6"), ("time", "after 18:00")}),
        ("£ 100 or more", {("price", "at least 100")}),
        ("under four hundred pounds", {("price", "under 400")}),
        ("two hundred and fifty five", {("price", "255")}),
        ("i cant really go over a thousand", {("price", "at most 1000")}),
        ("one thousand two hundred and one or less", {("price", "at most 1201")}),
        ("fifteen hundred", {("price", "1500")}),
        ("between two hundred and four hundred", {("price", "between 200 and 400")}),
        ("from £ 400 up to £ 600", {("price", "between 400 and 600")}),
        ("change it from 40 to 60", {("price", "40"), ("price", "60")}),
        ("between 6 pm and seven thirty", {("time", "between 18:00 and 19:30")}),
    ],
)
def test_spoken_numbers(said, meant):
    found = Domain.read(text_file("t.csv")).quantities_in(said.split())
    assert {(slot, value) for slot, value, *_ in found} == {pair for pair in meant if pair[1]}


@pytest.mark.parametrize(
    ("cell", "amount"),
    [
        ("1.250,50 €", 1250.5),
        ("1.250 €", 1250),
        ("EUR 1 250", 1250),
        ("£1,250.50", 1250.5),
        ("12,50", 12.5),
        ("£1.459", 1.459),
        ("0.125 €", 0.125),
        ("0,125", 0.125),
        ("1.250 kg", 1.25),
        ("45 min", 45),
        ("1, 2", None),
        ("0113 496 0101", None),
        ("3.4.2021", None),
    ],
)
def test_amounts_as_countries_write_them(cell, amount):
    assert number(cell) == amount


def bikes(*cells):
    names = ["name", "colour", "year", "electric"]
    rows = [dict(zip(names, (f"Bike {n}", *row), strict=True)) for n, row in enumerate(cells)]
    return Database("bikes", names, "name", rows)


BIKES = bikes(
    ("Blue/White", "2015", "Y"),
    ("Blue", "2021", "no"),
    ("White", "2019", "yes"),
    ("Blue", "2020", "no"),
)


def test_cells_with_a_slash_or_another_spelling_of_yes_are_found():
    assert BIKES.search({"colour": "white"}) == BIKES.search({"electric": "yes"}) == BIKES.rows[::2]


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("no, I want an electric one", ("electric", "Y")),
        ("not dear, and electric", ("electric", "Y")),
        ("I don't want an electric one", ("electric", "no")),
        ("non-electric", ("electric", "no")),
        ("without electirc", ("electric", "no")),
        ("twenty twenty one or newer", ("year", "at least 2021")),
        ("2019 or older", ("year", "at most 2019")),
        ("up to 600", None),
    ],
)
def test_the_words_around_a_value_decide_what_it_means(said, meant):
    lexicon = Lexicon({"electric": [], "year": []}, [], Domain(BIKES))
    assert {mention.candidate for mention in lexicon.parse(said).mentions} == {meant} - {None}


def test_new_rows_must_keep_a_column_of_numbers():
    with pytest.raises(UserError, match="searches 'year' by number, and the table has text there"):
        Domain(BIKES).with_rows_of(bikes(("Red", "last year", "no")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "t.csv:1: a table needs a header and rows"),
        ("name,day\n", "t.csv:1: no row stands below the header"),
        ("name,Day,day\nA,b,c\n", "t.csv:1: two columns are named 'Day'"),
        ("name,day\nA,Mon\n,Tue\n", "t.csv:3: the row has no name"),
        ("name,day\nA,Mon\nB,Mon\nC,Tue,Wed\n", "t.csv:4: a cell has no column name"),
        ("kind,day\na,Mon\na,Mon\n", "no column names the rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(content, cause):
    Path("t.csv").write_text(content)
    with pytest.raises(UserError, match=cause):
        Database.read("t.csv")


def test_an_sqlite_file_with_several_tables_needs_one_named():
    with pytest.raises(UserError, match=r"Name one as in t\.db:TABLE"):
        Database.read(sqlite("other"))


@pytest.mark.parametrize(
    ("wording", "cause"),
    [
        ("synonyms: {dya: {Mon: [monday]}}", "unknown column 'dya'. Did you mean 'day'"),
        ("synonyms: {day: {Fri: [friday]}}", "unknown day 'Fri'"),
        ("replies: {ofer: Hi}", "Did you mean 'offer'"),
        ("replies: {offer: Try it on <day>.}", "it lacks <Title>"),
        ("replies: {offer: <Title> runs on Wed.}", "it spells out 'Wed'"),
        ("replies: {no_match: We have nothing.}", "it needs a placeholder for each value"),
        ("replies: {greet: 'Hi, <Title>!'}", "it can't have placeholders"),
        ("replies: [", "w.yaml:1: not valid YAML"),
    ],
)
def test_a_wording_that_could_be_false_is_refused(wording, cause):
    Path("w.yaml").write_text(wording)
    with pytest.raises(UserError, match=cause):
        Replies(Domain.read(text_file("t.csv"), "w.yaml"))
