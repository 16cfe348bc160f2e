"""The work file on the disk: who may read it, where it may lie, and files of earlier releases."""

import ast
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import turnlab as api
import turnlab_dashboards
from coding import study
from samples import load
from turnlab.formats import read_dialogues
from turnlab.formats.work.reading import read_codebook
from turnlab.labelling import finding
from turnlab.labelling.work import Work
from work_files import prepare

EARLIER = Path(__file__).with_name("earlier")
DRAFTS = study(3, 4)[1]
needs_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


def modes():
    return {path.name: path.stat().st_mode & 0o777 for path in Path().glob("calls.turnlab*")}


def has_log(name="calls.turnlab"):
    """Bytes 18 and 19 of an SQLite file are 2 in WAL mode, and else 1."""
    return Path(name).read_bytes()[18:20] != b"\1\1"


def earlier_work(name):
    """A work file as the first release made it, with all of its content still in the log."""
    database = sqlite3.connect(name)
    database.executescript(
        f"""pragma application_id = {0x74726E6C}; pragma user_version = 1;
        pragma journal_mode = wal; {(EARLIER / "work.sql").read_text("utf-8")}"""
    )
    return database


def labels(dialogues):
    return [(t.text, t.segments, t.draft, t.is_audited) for d in dialogues for t in d.turns]


def test_all_sql_on_the_work_file_stands_in_one_module():
    platform, dashboards = Path(api.__file__).parent, Path(turnlab_dashboards.__file__).parent
    statement = re.compile(
        r"\s*(select\s.*\sfrom|(insert|replace)\s.*into|update \w+ set|delete from|pragma)\s",
        re.DOTALL | re.IGNORECASE,
    )

    def uses_sql(node):
        match node:
            case ast.Constant(str(text)):
                return statement.match(text)
            case ast.alias(name) | ast.ImportFrom(name) | ast.Attribute(attr=name):
                return name in ("sqlite3", "execute", "_connection", "_run", "_column", "_value")
        return False

    folders = (platform / "formats" / "work", platform / "labelling", dashboards / "label")
    files = [file for folder in folders for file in folder.rglob("*.py")]
    found = [file for file in files if any(map(uses_sql, ast.walk(ast.parse(file.read_bytes()))))]
    assert found == [platform / "formats" / "work" / "database.py"]


@needs_modes
def test_the_file_and_its_journal_are_private_whatever_the_umask(opened):
    usual = os.umask(0)
    try:
        work = opened(DRAFTS)
        with work.transaction():
            work.set_setting("some", "change")
            assert modes() == {"calls.turnlab": 0o600, "calls.turnlab-journal": 0o600}
    finally:
        os.umask(usual)
    Path("calls.turnlab").chmod(0o660)
    Work.open(Path("calls.turnlab"), "Ana", create=True).close()
    assert modes() == {"calls.turnlab": 0o660}
    Path("calls.turnlab").chmod(0o644)
    opened()
    assert modes() == {"calls.turnlab": 0o600}


def test_a_copy_of_the_one_file_has_every_saved_edit(opened):
    opened(DRAFTS)
    assert (has_log(), [*modes()]) == (False, ["calls.turnlab"])
    shutil.copy("calls.turnlab", "synced.turnlab")
    assert labels(load("synced.turnlab")) == labels(DRAFTS)


def test_an_earlier_file_opens_whole_after_a_crash_and_loses_its_log(turnlab):
    with closing(earlier_work("running.turnlab")):
        for ending in ("", "-wal"):
            shutil.copyfile(f"running.turnlab{ending}", f"calls.turnlab{ending}")
    assert has_log()
    assert labels(load("calls.turnlab")) == labels(load(EARLIER / "work.jsonl"))
    assert (has_log(), [*modes()]) == (False, ["calls.turnlab"])
    assert sys.platform == "win32" or modes() == {"calls.turnlab": 0o600}
    assert api.count("calls.turnlab").shares == api.count(EARLIER / "work.jsonl").shares
    with Work.open(Path("calls.turnlab"), "Ana", create=True) as work:
        prepare(work, [])
        assert work.call(1)["turns"][0]["segments"][0]["checked"]


def format_1(name):
    """A file of format 1 as later releases left it: without a log, and with drafts seen."""
    with closing(earlier_work(name)) as database:
        database.executescript(
            """pragma journal_mode = delete;
            create table seen (coder text, turn integer, primary key (coder, turn)) without rowid;
            insert into seen values ('Ana', 5)"""
        )
    return Path(name)


def content(path):
    """The file's format, and its rows in the columns that format 1 has."""
    widths = {"acts": 7, "labels": 9}
    tables = "settings acts dialogues turns coders labels drafts drafted audits seen"
    columns = {"audits": "turn, record, place"}  # The audit is no longer one coder's.
    with closing(sqlite3.connect(path)) as database:
        return database.execute("pragma user_version").fetchone()[0], {
            table: [
                row[: widths.get(table)]
                for row in database.execute(f"select {columns.get(table, '*')} from {table}")
            ]
            for table in tables.split()
        }


def test_reading_leaves_format_1_as_it_is_and_labelling_migrates_it_whole():
    path = format_1("calls.turnlab")
    untouched, (_, rows), dialogues = path.read_bytes(), content(path), load(path)
    codebook = read_codebook(path)
    assert labels(dialogues) == labels(load(EARLIER / "work.jsonl"))
    assert path.read_bytes() == untouched
    Work.open(path, "Ana", create=True).close()
    assert (content(path), load(path), read_codebook(path)) == ((2, rows), dialogues, codebook)


def test_a_kill_at_any_step_of_the_migration_loses_nothing(monkeypatch):
    path, connect, copies = format_1("calls.turnlab"), sqlite3.connect, []
    before = content(path)

    def copy_what_is_on_the_disk(statement):
        copies.append(Path(f"killed-{len(copies)}.turnlab"))
        for file in Path().glob("calls.turnlab*"):
            shutil.copy(file, file.name.replace(path.name, copies[-1].name))

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("pragma cache_size = 1")  # So changes reach the file before the commit.
        database.set_trace_callback(copy_what_is_on_the_disk)
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", traced)
        Work.open(path, "Ana", create=True).close()
    assert any(Path(f"{copy}-journal").exists() for copy in copies)
    for copy in copies:
        assert content(copy)[1] == before[1]
        Work.open(copy, "Ana", create=True).close()
        assert content(copy) == (2, before[1])


def test_an_earlier_file_opens_while_its_server_still_runs():
    with closing(earlier_work("calls.turnlab")):
        assert labels(load("calls.turnlab")) == labels(load(EARLIER / "work.jsonl"))
        assert sys.platform == "win32" or set(modes().values()) == {0o600}
    load("calls.turnlab")
    assert not has_log()


def test_a_file_opens_by_a_path_that_names_a_server(monkeypatch):
    """As a URI, such a path has a host, which SQLite refuses."""
    here = Path("calls #1?.turnlab" if sys.platform != "win32" else "calls #1.turnlab").absolute()
    remote = Path(f"//?/{here}" if sys.platform == "win32" else f"/{here}")
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server/share/{path.name}")
    with Work.open(remote, "Ana", create=True) as work:
        prepare(work, DRAFTS, "none")
    assert labels(load(remote)) == labels(load(here)) == labels(DRAFTS)


def test_a_missing_file_is_not_made_by_reading_it(turnlab):
    assert "can't be opened" in turnlab("agree", "none.turnlab").refusal
    assert not Path("none.turnlab").exists()


def test_a_command_that_reads_slowly_holds_up_no_edit_and_sees_one_state(opened):
    work = opened(DRAFTS)
    work._run("pragma busy_timeout = 0")
    reading = read_dialogues([Path("calls.turnlab")])
    first = next(reading)
    work._run("delete from drafts")
    assert labels([first, *reading]) == labels(DRAFTS)


def test_a_work_of_the_first_release_is_searched_without_regard_to_accents():
    with closing(earlier_work("old.turnlab")) as database, database:
        database.execute(
            """insert into turns select null, dialogue, '{"speaker": "A", "text": "Un Café"}',
            'un café', null, 0 from turns order by id desc limit 1"""
        )
    with Work.open(Path("old.turnlab"), "Ana", create=True) as work:
        [place], _ = finding.search(work, finding.Query(words="CAFE", whole=True))
    assert place.text == "Un Café"
