"""The work file, which is an SQLite database. All SQL on it stands in this module."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic_core import from_json, to_json

from turnlab.codebook import Code, Takes
from turnlab.dialogue import AuditRecord, Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.segment_rows import with_row_segments
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.formats.work.records import (
    Speaker,
    WholeTurn,
    WorkSegment,
    WorkTurn,
    completed,
    ends_of,
)
from turnlab.system.privacy import close_to_strangers
from turnlab.text.searching import searchable

FORMAT_VERSION = 2
SETTLED = "(settled)"
"""Stands for a coder in the labels that overrule those of all others."""
KEEPS_ROWS = "keeps rows"
"""The setting which says that the unit of coding is the input's row or cue, and not the turn."""
FORMER_CODES = "former codes"
"""The setting that lists the number and the former name of each code that was renamed."""
_TEAM = ""
"""Stands for a coder in the records of the team's audit."""
_APPLICATION = 0x74726E6C
_TABLES = """
create table settings (name text primary key, value text not null);
create table acts (
    id integer primary key, name text not null, definition text not null default '',
    roles text not null default '[]',  -- The roles that may have it. If empty, all may.
    origin text,  -- What the first model calls it.
    merged_into integer, is_removed integer not null default 0);
create table dialogues (
    id integer primary key, name text not null, split text not null,
    fields text not null,  -- The dialogue without its turns.
    words text not null,  -- The fingerprint of its words, as they were first read.
    turns integer not null,  -- How many of its turns have any text.
    unique (name, split));
create table turns (
    id integer primary key, dialogue integer not null,
    content text not null,  -- The turn without acts. Any segments are given ones.
    folded text not null,  -- Its text for searching.
    role text, version integer not null default 0);
create index turns_by_dialogue on turns (dialogue);
create index turns_by_role on turns (role);
create table coders (
    name text primary key, edits integer not null default 0,
    focus integer not null default 1,  -- The dialogue that is open.
    generation integer not null default 1,  -- Counts the models that have drafted.
    learner text not null default '{}');
create table labels (  -- The turns that a coder has touched. After an undo, pieces may be null.
    coder text, turn integer, dialogue integer not null, pieces text, version integer not null,
    checked integer not null, flagged integer not null, is_done integer not null,
    made integer not null,  -- The coder's edits before the first of this turn.
    primary key (coder, turn));
create index labels_by_dialogue on labels (coder, dialogue, is_done, checked, flagged);
create table drafts (
    coder text, turn integer, pieces text not null, confidence real not null,
    primary key (coder, turn));
create index drafts_by_confidence on drafts (coder, confidence);
create table drafted (
    coder text, dialogue integer, generation integer not null, primary key (coder, dialogue));
create table audits (
    coder text, turn integer, record text not null, place integer, primary key (coder, turn));
create index audits_by_place on audits (coder, place);
"""
"""The tables of format 1. A new file starts as one of that format, and is migrated like any."""
_MIGRATIONS = {
    2: """
create table if not exists seen (  -- The turns whose drafts a coder has been shown.
    coder text, turn integer, primary key (coder, turn)) without rowid;
create table dimensions (  -- One is part of the codebook as long as it has a code.
    id integer primary key, name text not null, takes text not null,
    origin text not null);
insert into dimensions select 1, 'act', 'one', 'act' where exists (select 1 from acts);
alter table acts add dimension integer not null default 1;
alter table acts add details text not null default '{}';
alter table labels add partly_coded integer not null default 0;
drop index labels_by_dialogue;
create index labels_by_dialogue
    on labels (coder, dialogue, is_done, checked, flagged, partly_coded);
create index labels_by_turn on labels (turn, is_done);
create table assignments (  -- A dialogue that has several coders here is coded blind.
    dialogue integer, coder text, primary key (dialogue, coder)) without rowid;
create index assignments_by_coder on assignments (coder, dialogue);
create table steps (  -- The latest changes of many turns or of all coders' words, for undoing.
    id integer primary key autoincrement, coder text not null, what text not null,
    is_own integer not null,  -- Whether it concerns only its coder, so that no other sees it.
    changes text not null, is_undone integer not null default 0);
update turns set folded = searchable(folded) where folded glob '*[^ -~]*';
create table former_names (name text primary key, coder text not null);
create table given (  -- The states of a dialogue's labels that inputs have brought.
    dialogue integer, labels text, primary key (dialogue, labels)) without rowid;
-- Each coder had an audit of their own. The one with the most answers becomes the team's.
update audits set coder = '' where coder = (
    select coder from audits left join labels using (coder, turn)
    group by coder order by total(is_done and place > 0) desc, min(audits.rowid) limit 1);
"""
}
"""The statements that lead to each format from the one before."""
_IN_COLUMNS = {"code", "definition", "roles", "dimension", "takes"}
"""Any other field of a code is stored in `details`."""
_ASSIGNEES = "from assignments where assignments.dialogue = turns.dialogue"
_KEEPS_ROWS = f"exists (select 1 from settings where name = '{KEEPS_ROWS}' and value = 'true')"
_TURNS = f"""
select turns.*, labels.pieces as labels, coalesce(labels.version, 0) as label_version,
    labels.rowid as label_order, drafts.pieces as drafts, record,
    (select count(*) > 1 {_ASSIGNEES}) as is_double_coded, {_KEEPS_ROWS} as keeps_rows
from turns
left join labels on labels.coder = :coder and labels.turn = turns.id
left join drafts on drafts.coder = :coder and drafts.turn = turns.id
left join audits on audits.coder = :audit and audits.turn = turns.id
"""
_DRAWN = "select turn from audits where coder = :audit and place > 0"
_IS_ANSWERED = "exists (select 1 from labels where labels.turn = audits.turn and is_done)"
_GIVING_WAY = 10
"""An audit turn in a call that another coder has open is offered so many places later."""
_IS_IDLE = "coalesce(role in (select value from json_each(:idle)), 0)"
_WAITING_DRAFTS = f"""select turn from drafts
join turns on id = turn
left join labels using (coder, turn)
where coder = :coder and (labels.pieces is null or partly_coded) and turn not in ({_DRAWN})
    and not {_IS_IDLE} and not exists (select 1 {_ASSIGNEES} and assignments.coder != :coder)"""
_OWN_SETTINGS = "'blind ' || :coder, 'double-codes ' || :coder"
"""The names of the settings that each coder has."""
_FIRST_DIALOGUE = "coalesce((select min(id) from dialogues), 1)"
_LAST_TURN = """max(coalesce((select max(id) from turns), 0),
    coalesce((select cast(value as integer) from settings where name = 'last turn'), 0))"""
_SEARCHED_AT_ONCE = 1000
_STEPS = "from steps where (coder = :coder or not is_own)"
_MOST_STEPS = 200

Only = Literal["all", "checked", "unchecked", "partly_coded", "flagged", "noted"]
"""Which segments a search is for."""
StorageError = sqlite3.Error
"""What any method may raise if the file is damaged, is locked for too long or has no room."""


class Unavailable(UserError):
    """The file can't be opened now, as on a full disk."""


class CoderState(NamedTuple):
    """Where a coder's work stands."""

    edits: int
    """How many changes the coder's learner may have to learn from."""
    focus: int
    """The dialogue that the coder has open."""
    learner: dict[str, Any]
    """What the coder's learner last reported."""


class Known(NamedTuple):
    """The names by which files and models may call a dimension, or a code that isn't removed."""

    number: int
    name: str
    origin: str | None
    """What it was called when it came in."""
    dimension: int | None = None
    """Only for a code."""


class WorkFile:
    """A connection to a work file. Labels and drafts are its `coder`'s, and the audit the team's.

    Dialogues, turns and acts have numbers that start at 1. Only one thread may use it at a time.
    """

    def __init__(self, connection: sqlite3.Connection, coder: str, audit: str = _TEAM) -> None:
        self._connection, self.coder, self._audit = connection, coder, audit

    @classmethod
    def open(cls, path: Path, coder: str = "", create: bool = False) -> Self:
        """Open a work file. With `create`, make or migrate it, and prepare it for labelling.

        A coder who has been renamed or merged is found by their former name too.
        """
        work = cls(_connect(path, create), coder)
        if coder and work._value("pragma user_version") == FORMAT_VERSION:
            work.coder = work._value("select coder from former_names where name = :coder") or coder
        return work

    def close(self) -> None:
        """Close the connection, as the end of a `with` block does."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def as_coder(self, coder: str) -> Self:
        """Return another coder's view, on the same connection."""
        return type(self)(self._connection, coder, self._audit)

    def with_own_audit(self) -> Self:
        """Return a view with the audit that the coder drew in format 1, if it isn't the team's."""
        has_own = self._value("select 1 from audits where coder = :coder limit 1")
        return type(self)(self._connection, self.coder, self.coder if has_own else _TEAM)

    def transaction(self, writes: bool = True) -> AbstractContextManager[None]:
        """Make all of a block's changes or none, and let it read one state of the file."""
        return _transaction(self._connection, writes)

    @contextmanager
    def snapshot(self) -> Iterator[Self]:
        """Yield a temporary copy for a long read, since no edit is saved while the file is read.

        The copy has today's format, so reading leaves a file of an earlier format as it is.
        """
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            self._connection.backup(copy)
            copy.row_factory = sqlite3.Row
            _migrate(copy)
            yield type(self)(copy, self.coder)

    # Settings

    def setting(self, name: str, default: Any = None) -> Any:
        """Return a setting's value, or `default` if it was never set."""
        stored = self._value("select value from settings where name = :name", name=name)
        return default if stored is None else json.loads(stored)

    def set_setting(self, name: str, value: object) -> None:
        """Store a JSON value that all coders share."""
        self._run("replace into settings values (:name, :text)", name=name, text=json.dumps(value))

    @property
    def keeps_rows(self) -> bool:
        """Whether each row or cue of the input is a segment. If not, coding starts from turns."""
        return bool(self.setting(KEEPS_ROWS))

    # Coders

    def coders(self) -> list[str]:
        """Return all who have opened the work, the one with the most checked segments first."""
        return self._column(
            """select name from coders left join labels on coder = name
            where name != :settled group by name order by total(checked) desc, coders.rowid""",
            settled=SETTLED,
        )

    def coder_names(self) -> list[str]:
        """Return all who have labels to keep up, `SETTLED` among them, in no particular order."""
        return self._column("select name from coders")

    def join(self) -> None:
        """Add the coder to the work, unless they are in it."""
        self._run(f"insert or ignore into coders (name, focus) values (:coder, {_FIRST_DIALOGUE})")

    def hand_over(self, heir: str) -> None:
        """Give all that is the coder's to another, who may be new. Their name then leads there."""
        if heir not in self.coder_names():
            self.as_coder(heir)._delete_own()  # A learner may have written after its coder left.
        # Of two coders' labels of one turn, the fuller ones stay. A higher version tells open tabs.
        for statement in f"""
            update labels set version = version + 1 + (
                select version from labels as other where coder = :heir and turn = labels.turn)
            where coder = :coder and turn in (select turn from labels where coder = :heir);
            delete from labels where coder = :heir and exists (
                select 1 from labels as other where coder = :coder and turn = labels.turn
                and (is_done, checked + partly_coded, pieces is not null)
                    > (labels.is_done, labels.checked + labels.partly_coded,
                        labels.pieces is not null));
            update or ignore labels set coder = :heir where coder = :coder;
            update or ignore assignments set coder = :heir where coder = :coder;
            update or ignore seen set coder = :heir where coder = :coder;
            update or ignore drafts set coder = :heir where coder = :coder;
            update audits set coder = :heir
            where coder = :coder and not exists (select 1 from audits where coder = :heir);
            update drafted set coder = :heir
            where coder = :coder and not exists (select 1 from coders where name = :heir);
            update or ignore settings set name = substr(name, 1, instr(name, ' ')) || :heir
            where name in ({_OWN_SETTINGS});
            update or ignore coders set name = :heir where name = :coder;
            update former_names set coder = :heir where coder = :coder;
            replace into former_names values (:coder, :heir)""".split(";\n"):
            self._run(statement, heir=heir)
        self.free_name(heir)
        self._delete_own()
        self.count_edit_for_all()

    def leave(self, heir: str) -> None:
        """Delete the coder and their labels. `heir` gets their drafts where it has none."""
        self._run("update or ignore drafts set coder = :heir where coder = :coder", heir=heir)
        self._run("delete from former_names where coder = :coder")
        self._delete_own()
        self.count_edit_for_all()

    def _delete_own(self) -> None:
        for table in ("labels", "seen", "drafts", "drafted", "audits", "assignments"):
            self._run(f"delete from {table} where coder = :coder")
        self._run(f"delete from settings where name in ({_OWN_SETTINGS})")
        self._run("delete from coders where name = :coder")
        self._run("delete from steps")  # They know the labels by their coders' names.

    def free_name(self, name: str) -> None:
        """Let a former name no longer lead to the coder who had it."""
        self._run("delete from former_names where name = :name", name=name)

    def count_team_edits(self) -> int:
        """Return a number that changes with any coder's labels."""
        return int(self._value("select total(edits) from coders"))

    def count_shared_turns(self, other: str) -> int:
        """Count the turns that both this coder and another have labelled."""
        query = """select count(*) from labels join labels as other using (turn)
            where labels.coder = :coder and labels.checked + labels.partly_coded
                and other.coder = :other and other.checked + other.partly_coded"""
        return int(self._value(query, other=other))

    def shared_turns(self) -> list[int]:
        """Return the turns that have two coders or a settlement, those of the audit first."""
        query = f"""select turn from labels where checked + partly_coded
            group by turn having count(*) > 1 or max(coder = :settled)
            order by turn not in ({_DRAWN}), turn"""
        return self._column(query, settled=SETTLED)

    def coder_state(self) -> CoderState:
        """Return where the coder's work stands. A new coder joins the work by this."""
        if not (rows := self._run("select edits, focus, learner from coders where name = :coder")):
            self.join()
            return self.coder_state()
        [(edits, focus, learner)] = rows
        return CoderState(edits, focus, json.loads(learner))

    def count_edit(self) -> None:
        """Tell the coder's learner that there is a change to learn from."""
        self._run("update coders set edits = edits + 1 where name = :coder")

    def count_edit_for_all(self) -> None:
        """Tell all coders' learners that there is a change to learn from."""
        self._run("update coders set edits = edits + 1")

    def set_focus(self, dialogue: int) -> None:
        """Record which dialogue the coder has open."""
        self._run("update coders set focus = :n where name = :coder", n=dialogue)

    def set_learner_state(self, state: dict[str, Any]) -> None:
        """Store what the coder's learner reports."""
        self._run("update coders set learner = :text where name = :coder", text=json.dumps(state))

    def reset_learners(self) -> None:
        """Outdate all coders' drafts, and forget what their learners have reported."""
        self._run("update coders set generation = generation + 1, learner = '{}'")

    # Assignments

    def assignments(self) -> dict[int, list[str]]:
        """Map each dialogue that is assigned to its coders."""
        query = "select dialogue, json_group_array(coder) from assignments group by dialogue"
        return {dialogue: json.loads(coders) for dialogue, coders in self._run(query)}

    def assign(self, dialogue: int, coders: Sequence[str]) -> None:
        """Make these the coders of a dialogue. With none, it is no longer assigned."""
        self._run("delete from assignments where dialogue = :n", n=dialogue)
        query = "insert into assignments select distinct :n, value from json_each(:coders)"
        self._run(query, n=dialogue, coders=json.dumps(coders))
        # An input's drafts are stored as the first coder's, and must help the others too.
        query = """insert or ignore into drafts select value, turn, pieces, confidence
            from json_each(:coders), drafts where coder in (select name from coders)
                and turn in (select id from turns where dialogue = :n)"""
        self._run(query, n=dialogue, coders=json.dumps(coders))

    def count_assigned(self) -> int:
        """Count the dialogues that are assigned to the coder."""
        return int(self._value("select count(*) from assignments where coder = :coder"))

    def own_dialogues(self, start: int, count: int) -> list[int]:
        """Return the coder's dialogues after `start` or, with a negative count, before it.

        The nearest comes first. A coder to whom nothing is assigned has all dialogues.
        """
        own = "select dialogue as id from assignments where coder = :coder"
        own = own if self._value(f"{own} limit 1") else "select id from dialogues"
        side = "id > :start order by id" if count > 0 else "id < :start order by id desc"
        query = f"select id from ({own}) where {side} limit :n"
        return self._column(query, start=start, n=abs(count))

    def dialogue_sizes(self) -> dict[int, tuple[str, int]]:
        """Map each dialogue to its name, and to the number of its turns that have any text."""
        rows = self._run("select id, name, turns from dialogues order by id")
        return {number: (name, turns) for number, name, turns in rows}

    def seen_dialogues(self) -> set[int]:
        """Return the dialogues in which the coder has been shown a draft."""
        query = "select distinct dialogue from seen join turns on id = turn where coder = :coder"
        return set(self._column(query))

    def labelled_turns_by_dialogue(self) -> dict[int, int]:
        """Count the turns outside the audit that the coder has labelled in each dialogue."""
        query = f"""select dialogue, count(*) from labels where coder = :coder
            and checked + partly_coded and turn not in ({_DRAWN}) group by dialogue"""
        return {row[0]: row[1] for row in self._run(query)}

    # The codebook

    def codebook(self) -> NumberedCodebook:
        """Return the codes as they are now, in the order in which they were added."""
        rows = self._run(
            """select acts.*, dimensions.name as dimension_name, takes
            from acts join dimensions on dimensions.id = dimension order by dimension, acts.id"""
        )
        live = [row for row in rows if not (row["is_removed"] or row["merged_into"])]
        codes = {
            row["id"]: Code(
                code=row["name"],
                definition=row["definition"],
                roles=from_json(row["roles"]),
                dimension=row["dimension_name"],
                takes=row["takes"],
                **from_json(row["details"]),
            )
            for row in live
        }
        merged_into = {row["id"]: row["merged_into"] for row in rows if row["merged_into"]}
        return NumberedCodebook(codes, merged_into, {row["id"]: row["dimension"] for row in live})

    def known_dimensions(self) -> list[Known]:
        """Return the names of all dimensions, also of those that have no code left."""
        return [Known(*row) for row in self._run("select id, name, origin from dimensions")]

    def put_dimension(self, number: int | None, name: str, takes: Takes) -> int:
        """Change a dimension or, without a number, add one. Return its number."""
        query = """insert into dimensions values (:n, :name, :takes, :name)
            on conflict do update set name = :name, takes = :takes returning id"""
        return int(self._value(query, n=number, name=name, takes=takes))

    def count_acts(self) -> int:
        """Count the acts that are neither merged nor removed."""
        return int(
            self._value("select count(*) from acts where not is_removed and merged_into is null")
        )

    def known_acts(self) -> list[Known]:
        """Return the names of the codes that aren't removed. Some may have been merged."""
        query = "select id, name, origin, dimension from acts where not is_removed order by id"
        return [Known(*row) for row in self._run(query)]

    def put_act(self, number: int | None, code: Code, dimension: int) -> int:
        """Change a code or, without a number, add one. Return its number."""
        query = """insert into acts (id, name, definition, roles, dimension, details)
            values (:n, :name, :text, :roles, :dimension, :details)
            on conflict do update set name = :name, definition = :text, roles = :roles,
                dimension = :dimension, details = :details
            returning id"""
        stored: int = self._value(
            query,
            n=number,
            name=code.code,
            text=code.definition,
            roles=json.dumps(code.roles),
            dimension=dimension,
            details=code.model_dump_json(exclude=_IN_COLUMNS, exclude_defaults=True),
        )
        return stored

    def note_origin(self, act: int, label: str) -> None:
        """Record what the input or the first model calls an act, unless that is known."""
        self._run("update acts set origin = coalesce(origin, :l) where id = :n", l=label, n=act)

    def merge_act(self, act: int, into: int) -> None:
        """Let one act's number stand for another act, and tell all coders' learners."""
        self._run("update acts set merged_into = :into where id = :n", into=into, n=act)
        self.count_edit_for_all()

    def remove_act(self, act: int) -> None:
        """Take an act out of the codebook. Its number is never used again."""
        self._run("update acts set is_removed = 1 where id = :n", n=act)

    def restore_act(self, act: int) -> None:
        """Bring back an act that was removed or merged."""
        self._run("update acts set is_removed = 0, merged_into = null where id = :n", n=act)

    def act_uses(self, by_all_coders: bool = False) -> Counter[int]:
        """Count the segments to which a person has given each code."""
        query = """select pieces from labels
            where checked + partly_coded and coder = coalesce(:whose, coder)"""
        columns = self._column(query, whose=None if by_all_coders else self.coder)
        codebook, uses = self.codebook(), Counter[int]()
        for fields in (fields for column in columns for fields in from_json(column)):
            stored = [fields.get("act")] if fields.get("checked") else []
            stored += (number for found in fields.get("codes", {}).values() for number in found)
            uses.update({number for number in map(codebook.current_number, stored) if number})
        return uses

    # Dialogues

    def count_dialogues(self) -> int:
        """Count the dialogues."""
        return int(self._value("select count(*) from dialogues"))

    def last_dialogue(self) -> int:
        """Return the highest number of a dialogue. Removed ones leave gaps below it."""
        return int(self._value("select max(id) from dialogues") or 0)

    def dialogue_numbers(self) -> list[int]:
        """Return the numbers of all dialogues, in order."""
        return self._column("select id from dialogues order by id")

    def header(self, dialogue: int) -> Dialogue:
        """Return a dialogue without its turns."""
        if not (fields := self._value("select fields from dialogues where id = :n", n=dialogue)):
            raise UserError(f"there is no call {dialogue}")
        return Dialogue.model_validate_json(fields)

    def find_dialogue(self, dialogue: Dialogue) -> tuple[int, str] | None:
        """Return the number and the fingerprint of the dialogue with the same ID and split."""
        query = "select id, words from dialogues where name = :name and split = :split"
        rows = self._run(query, name=dialogue.id, split=dialogue.split or "")
        return (rows[0]["id"], rows[0]["words"]) if rows else None

    def utterance_fingerprints(self) -> list[str]:
        """Return the fingerprint of each dialogue that has only one turn."""
        return self._column("select words from dialogues where turns = 1")

    def add_dialogue(self, dialogue: Dialogue, fingerprint: str) -> int:
        """Add a dialogue and return its number. Its turns are added by `add_turn`."""
        number: int = self._value(
            "insert into dialogues values (null, :name, :split, :fields, :words, :n) returning id",
            name=dialogue.id,
            split=dialogue.split or "",
            fields=dialogue.replace(turns=[]).to_line(),
            words=fingerprint,
            n=sum(bool(turn.text.strip()) for turn in dialogue.turns),
        )
        return number

    def remove_dialogues(self, numbers: Sequence[int]) -> None:
        """Delete dialogues with all coders' labels, within a transaction. That can't be undone."""
        for number in numbers:
            name, turns = self.header(number).id, "select id from turns where dialogue = :n"
            if self.is_in_audit_frame(number):
                raise UserError(f"the audit was drawn from '{name}' too, so that call must stay")
            self._reserve_turn_numbers()
            for table in ("labels", "drafts", "seen"):
                whose = "coder in (select name from coders)"  # So the index is used.
                self._run(f"delete from {table} where {whose} and turn in ({turns})", n=number)
            for table in ("turns", "drafted", "given", "assignments"):
                self._run(f"delete from {table} where dialogue = :n", n=number)
            self._run("delete from dialogues where id = :n", n=number)
        self._run("delete from steps")
        self._run(
            f"""update coders set focus = {_FIRST_DIALOGUE}
            where focus not in (select id from dialogues)"""
        )
        self.count_edit_for_all()

    def _reserve_turn_numbers(self) -> None:
        """Keep a new turn from getting a deleted one's number, by which a tab may still call it."""
        self.set_setting("last turn", self._value(f"select {_LAST_TURN}"))

    def given_labels(self, dialogue: int) -> list[str]:
        """Return the fingerprints that `note_given_labels` has recorded for a dialogue."""
        return self._column("select labels from given where dialogue = :n", n=dialogue)

    def note_given_labels(self, dialogue: int, fingerprint: str) -> None:
        """Record that an input with these labels has been dealt with."""
        query = "insert or ignore into given values (:n, :labels)"
        self._run(query, n=dialogue, labels=fingerprint)

    def set_header(self, number: int, dialogue: Dialogue) -> None:
        """Replace a stored dialogue's fields, but not its turns."""
        query = "update dialogues set fields = :fields where id = :n and fields != :fields"
        self._run(query, fields=dialogue.replace(turns=[]).to_line(), n=number)

    def progress_by_dialogue(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """Return each call's `id`, `name`, `turns`, turns `done`, `flagged` and `double_coded`."""
        listed, among = json.dumps(numbers), "in (select value from json_each(:listed))"
        query = f"""select id, name, turns, total(is_done) as done, total(flagged) as flagged,
                (select count(*) > 1 from assignments where dialogue = id) as double_coded
            from dialogues left join labels on coder = :coder and dialogue = id
            where id {among} group by id"""
        calls = {row["id"]: dict(row) for row in self._run(query, listed=listed)}
        if idle := self.idle_roles():
            query = f"""select turns.dialogue from turns
                left join labels on coder = :coder and turn = id
                where turns.dialogue {among}
                    and folded != '' and not coalesce(is_done, 0) and {_IS_IDLE}"""
            for number in self._column(query, listed=listed, idle=json.dumps(idle)):
                calls[number]["done"] += 1
        return list(calls.values())

    # Turns

    def count_turns(self) -> int:
        """Count the turns that have any text."""
        return int(self._value("select total(turns) from dialogues"))

    def roles(self) -> list[str | None]:
        """Return each role that a turn has, and None if a turn has none."""
        return self._column("select distinct role from turns")

    def idle_roles(self) -> list[str]:
        """Return the roles to which no dimension applies, so that their turns need no coding."""
        codebook = self.codebook()
        roles = [] if codebook.is_simple else self.roles()
        return [role for role in roles if role and not codebook.asked(role)]

    def role_of(self, stored: WorkTurn, segment: WorkSegment) -> str | None:
        """Return the role of whoever said a segment of a turn."""
        if not segment.speaker:
            return stored.role
        query = """select role from turns
            where dialogue = :n and json_extract(content, '$.speaker') = :speaker limit 1"""
        role: str | None = self._value(query, n=stored.dialogue, speaker=segment.speaker)
        return role

    def turn(self, number: int, codebook: NumberedCodebook | None = None) -> WorkTurn:
        """Return a turn. Its segments have the acts of `codebook`, or else are as stored."""
        if not (rows := self._run(f"{_TURNS} where turns.id = :n", n=number)):
            raise UserError(f"there is no turn {number}. It may have been deleted or joined.")
        return self._work_turn(rows[0], codebook)

    def updated(
        self, stored: WorkTurn, segments: Sequence[WorkSegment], codebook: NumberedCodebook
    ) -> list[WorkSegment]:
        """Return segments of a turn as the codebook has them."""
        return [codebook.updated(s, self.role_of(stored, s)) for s in segments]

    def turns(self, dialogue: int, codebook: NumberedCodebook | None = None) -> list[WorkTurn]:
        """Return a dialogue's turns in order, each as `turn` does."""
        rows = self._run(f"{_TURNS} where turns.dialogue = :n order by turns.id", n=dialogue)
        return [self._work_turn(row, codebook) for row in rows]

    def search_turns(
        self, word: str, only: Only, after: int, backwards: bool = False
    ) -> Iterator[WorkTurn]:
        """Yield the turns after or before a given one that may have a segment of the wanted kind.

        They all have this `searchable` word in them.
        """
        kind = {
            "all": "",
            "checked": "and labels.checked + partly_coded",
            "unchecked": "and not coalesce(is_done, 0)",
            "partly_coded": "and partly_coded",
            "flagged": "and labels.flagged",
            "noted": """and instr(labels.pieces, '"note":')""",
        }[only]
        query = f"""{_TURNS} where turns.id >= :low and turns.id < :high and instr(folded, :word)
            {kind} order by turns.id"""
        codebook, end = self.codebook(), (self._value("select max(id) from turns") or 0) + 1
        first, end = (1, min(after, end)) if backwards else (after + 1, end)
        step = -1 if backwards else 1
        # It reads the file in short stretches, between which edits can be saved.
        for low in range(first, end, _SEARCHED_AT_ONCE)[::step]:
            rows = self._run(query, low=low, high=min(low + _SEARCHED_AT_ONCE, end), word=word)
            yield from (self._work_turn(row, codebook) for row in rows[::step])

    def speakers(self) -> dict[str, int]:
        """Map each speaker's name to the number of dialogues that have it."""
        query = """select json_extract(content, '$.speaker') as speaker, count(distinct dialogue)
            from turns group by speaker order by 2 desc, 1"""
        return {row[0]: row[1] for row in self._run(query)}

    def text_versions(self, dialogue: int) -> dict[int, int]:
        """Map each turn of a dialogue to the number of times that its text was edited."""
        rows = self._run("select id, version from turns where dialogue = :n", n=dialogue)
        return {row["id"]: row["version"] for row in rows}

    def add_turn(self, dialogue: int, turn: Turn) -> int:
        """Append a turn that has no acts to a dialogue, and return its number."""
        number: int = self._value(
            f"""insert into turns values ({_LAST_TURN} + 1, :dialogue, :content, :folded, :role, 0)
            returning id""",
            dialogue=dialogue,
            content=turn.model_dump_json(exclude_defaults=True),
            folded=searchable(turn.text),
            role=turn.evident_role,
        )
        return number

    def set_role(self, dialogue: int, speaker: str, role: str) -> bool:
        """Give a role to all turns of one speaker in a dialogue, and tell whether any lacked it."""
        query = """update turns set role = :role, content = json_set(content, '$.role', :role)
            where dialogue = :n and +role is not :role
                and json_extract(content, '$.speaker') = :speaker returning id"""
        return bool(self._run(query, n=dialogue, role=role, speaker=speaker))

    def speaking(self, dialogue: int) -> dict[int, Speaker]:
        """Map each turn of a dialogue to its speaker."""
        query = """select id, json_extract(content, '$.speaker'), json_extract(content, '$.role')
            from turns where dialogue = :n order by id"""
        return {turn: Speaker(*fields) for turn, *fields in self._run(query, n=dialogue)}

    def set_speaker(self, turn: int, speaker: Speaker) -> None:
        """Give a turn another speaker. Its text and labels stay."""
        query = """update turns set role = :evident,
            content = json_patch(content, json_object('speaker', :name, 'role', :role))
            where id = :n"""
        self._run(query, n=turn, evident=speaker.evident_role, **speaker._asdict())

    def whole_turn(self, number: int) -> WholeTurn | None:
        """Return a turn with all coders' labels and drafts as they are stored, if it is there."""
        if not (rows := self._run("select * from turns where id = :n", n=number)):
            return None
        turn = Turn.model_validate_json(rows[0]["content"])
        query = """select coder, pieces from {} where coder in (select name from coders)
            and turn = :n and pieces is not null"""
        labels, drafts = (
            {who: _decode(text, turn.text) for who, text in self._run(query.format(of), n=number)}
            for of in ("labels", "drafts")
        )
        return WholeTurn(rows[0]["dialogue"], rows[0]["version"], turn, labels, drafts)

    def put_whole_turn(self, number: int, new: WholeTurn | None) -> None:
        """Replace a turn for all coders, delete it, or bring a deleted one back."""
        old = self.whole_turn(number)
        for coder in old.labels.keys() - (new.labels if new else ()) if old else ():
            self.as_coder(coder).put_labels(number, [])  # The row recalls who labelled it first.
        for coder in old.drafts if old else ():
            self.as_coder(coder)._run(
                "delete from drafts where coder = :coder and turn = :n", n=number
            )
        if new is None:
            self._reserve_turn_numbers()
            self._run("delete from turns where id = :n", n=number)
        else:
            self._run(
                "replace into turns values (:n, :dialogue, :content, :folded, :role, :version)",
                n=number,
                dialogue=new.dialogue,
                content=new.turn.model_dump_json(exclude_defaults=True),
                folded=searchable(new.turn.text),
                role=new.turn.evident_role,
                version=max(new.version, old.version if old else 0) + 1,
            )
            for coder, segments in new.labels.items():
                self.as_coder(coder).put_labels(number, segments)
            for coder, segments in new.drafts.items():
                self.as_coder(coder).put_drafts(number, segments)
        if (only := old or new) and not (old and new):
            query = "update dialogues set turns = turns + :change where id = :n"
            self._run(query, n=only.dialogue, change=1 if new else -1)

    # Labels

    def label_totals(self) -> tuple[int, int]:
        """Count the checked segments, and the turns of which every segment is checked."""
        query = "select total(checked), total(is_done) from labels where coder = :coder"
        [(segments, turns)] = self._run(query)
        return int(segments), int(turns)

    def count_partly_coded(self) -> int:
        """Count the segments that are coded in some of their dimensions, but not in all."""
        return int(self._value("select total(partly_coded) from labels where coder = :coder"))

    def put_labels(self, turn: int, segments: Sequence[WorkSegment]) -> None:
        """Store the coder's segments of a turn. With none, the turn goes back to the model."""
        self._run(
            """insert into labels
            select :coder, id, dialogue, :pieces, 1, :checked, :flagged, :is_done,
                (select edits from coders where name = :coder), :partly
            from turns where id = :turn
            on conflict do update set pieces = :pieces, version = version + 1, checked = :checked,
                flagged = :flagged, is_done = :is_done, partly_coded = :partly""",
            turn=turn,
            pieces=_encode(segments) if segments else None,
            checked=sum(segment.checked for segment in segments),
            partly=sum(segment.is_partly_coded for segment in segments),
            flagged=sum(segment.flagged for segment in segments),
            is_done=bool(segments) and all(segment.checked for segment in segments),
        )

    def labelled_dialogues(self) -> list[int]:
        """Return the dialogues that have a checked or partly coded segment."""
        return self._column(
            "select distinct dialogue from labels where coder = :coder and checked + partly_coded"
        )

    def touched_turns(self, dialogue: int | None = None) -> Iterator[WorkTurn]:
        """Yield the turns that the coder has touched, in one dialogue or in all, as stored."""
        query = "select distinct dialogue from labels where coder = :coder"
        for number in [dialogue] if dialogue else self._column(query):
            query = f"{_TURNS} where turns.dialogue = :n and labels.pieces is not null"
            yield from (self._work_turn(row, None) for row in self._run(query, n=number))

    def corrected_turns(self, dialogue: int) -> list[WorkTurn]:
        """Return a dialogue's turns in which the coder has changed a speaker, as stored."""
        query = f"""{_TURNS} where turns.dialogue = :n and instr(labels.pieces, '"speaker":')"""
        return [self._work_turn(row, None) for row in self._run(query, n=dialogue)]

    def labels_outside_audit(self) -> dict[int, int]:
        """Map each such turn to its number of labelled segments, in the order of labelling."""
        rows = self._run(
            f"""select turn, checked + partly_coded as n from labels
            where coder = :coder and n and turn not in ({_DRAWN}) order by made, turn"""
        )
        return {row["turn"]: row["n"] for row in rows}

    # Drafts

    def put_drafts(self, turn: int, segments: Sequence[WorkSegment]) -> None:
        """Store a model's segments of a turn. They show only where the coder has none."""
        self._run(
            "replace into drafts values (:coder, :turn, :pieces, :confidence)",
            turn=turn,
            pieces=_encode([s.replace(note=None) if s.note else s for s in segments]),
            confidence=min(segment.confidence or 0 for segment in segments),
        )

    def outdate_drafts(self) -> None:
        """Record that the coder has a new model, which has yet to draft each dialogue."""
        self._run("update coders set generation = generation + 1 where name = :coder")

    def outdate_dialogue(self, dialogue: int) -> None:
        """Have all coders' models draft a dialogue anew."""
        query = "delete from drafted where coder in (select name from coders) and dialogue = :n"
        self._run(query, n=dialogue)

    def mark_drafted(self, dialogue: int) -> None:
        """Record that the coder's newest model has drafted a dialogue."""
        query = "replace into drafted select name, :n, generation from coders where name = :coder"
        self._run(query, n=dialogue)

    def outdated_dialogues(self, most: int) -> dict[int, int]:
        """Map dialogues that lack the newest drafts to their numbers of turns.

        The open one and the next come first, and then those with the oldest drafts.
        """
        query = """select id, turns from dialogues
            join coders on coders.name = :coder
            left join drafted on coder = :coder and dialogue = id
            where coalesce(drafted.generation, 0) < coders.generation
            order by id not in (focus, :following),
                coalesce(drafted.generation, 0), id < focus, id
            limit :n"""
        [following] = self.own_dialogues(self.coder_state().focus, 1) or [0]
        return {row["id"]: row["turns"] for row in self._run(query, n=most, following=following)}

    def has_drafted_all(self) -> bool:
        """Whether one of the coder's models, of whatever age, has been through each dialogue."""
        query = """select 1 from dialogues
            where id not in (select dialogue from drafted where coder = :coder) limit 1"""
        return not self._value(query)

    def count_undrafted(self) -> int:
        """Count the turns with text outside the audit that no coder has drafted or done."""
        query = f"""select count(*) from turns where folded != '' and id not in ({_DRAWN})
            and id not in (select turn from drafts where coder in (select name from coders))
            and id not in (select turn from labels where is_done)"""
        return int(self._value(query))

    def random_drafts(self, most: int) -> list[int]:
        """Return untouched or partly coded turns, in a fixed, shuffled order.

        None is in the audit, or in a dialogue that is assigned to another coder.
        """
        order = "(turn * turn % 1000003 * 7919 + turn * 104729) % 1000003"
        query = f"{_WAITING_DRAFTS} order by {order} limit :n"
        return self._column(query, n=most, idle=json.dumps(self.idle_roles()))

    def doubtful_drafts(self, role: str | None, most: int) -> list[int]:
        """Return the same kind of turns for one role, the least confident first."""
        query = f"{_WAITING_DRAFTS} and role is :role order by confidence limit :n"
        return self._column(query, role=role, n=most, idle=json.dumps(self.idle_roles()))

    def seen_among(self, turns: Sequence[int]) -> set[int]:
        """Return those of the turns whose drafts the coder has been shown."""
        query = """select value from json_each(:turns)
            where exists (select 1 from seen where coder = :coder and turn = value)"""
        return set(self._column(query, turns=json.dumps(turns)))

    def note_seen(self, turns: Sequence[int]) -> None:
        """Record that the coder is shown these turns' drafts, so no label of them is blind."""
        if turns and not self.seen_among(turns).issuperset(turns):  # Most calls need no write.
            query = "insert or ignore into seen select :coder, value from json_each(:turns)"
            self._run(query, turns=json.dumps(turns))

    # Steps to undo

    def add_step(self, what: str, changes: str, is_own: bool) -> int:
        """Record a change of the coder's and return its number. The oldest ones are forgotten."""
        query = "insert into steps values (null, :coder, :what, :is_own, :changes, 0) returning id"
        number: int = self._value(query, what=what, is_own=is_own, changes=changes)
        self._run("delete from steps where id <= :n", n=number - _MOST_STEPS)
        return number

    def steps(self) -> list[dict[str, Any]]:
        """Return the `id`, `coder`, `what` and `is_undone` of the coder's and the shared steps."""
        rows = self._run(f"select id, coder, what, is_undone {_STEPS} order by id desc")
        return list(map(dict, rows))

    def step_changes(self, number: int, is_undone: bool) -> str | None:
        """Return what a step has changed, if it is still recorded and in this state."""
        query = f"select changes {_STEPS} and id = :n and is_undone = :is_undone"
        changes: str | None = self._value(query, n=number, is_undone=is_undone)
        return changes

    def turn_step(self, number: int, changes: str) -> None:
        """Record that a step was undone or done again, by these changes."""
        query = "update steps set changes = :changes, is_undone = not is_undone where id = :n"
        self._run(query, n=number, changes=changes)

    # The audit

    def put_audit_record(self, turn: int, record: AuditRecord) -> None:
        """Store a turn's record, which must name acts by their numbers."""
        query = "replace into audits values (:audit, :turn, :record, :place)"
        text = record.model_dump_json(exclude_defaults=True)
        self._run(query, turn=turn, record=text, place=record.order)

    def is_in_audit_frame(self, dialogue: int) -> bool:
        """Whether an audit was drawn from the dialogue's turns, even if it took none of them."""
        query = """select 1 from audits where coder in (select name from coders union select '')
            and turn in (select id from turns where dialogue = :n) limit 1"""
        return bool(self._value(query, n=dialogue))

    def count_audit_records(self) -> int:
        """Count the turns that the audit was drawn from, whether or not they were drawn."""
        return int(self._value("select count(*) from audits where coder = :audit"))

    def audit_totals(self) -> tuple[int, int]:
        """Count the turns that were drawn for the audit, and those that some coder has done."""
        query = f"select count(*), total({_IS_ANSWERED}) from audits where coder = :audit"
        [(turns, done)] = self._run(f"{query} and place > 0")
        return turns, int(done)

    def count_answers_after_gap(self) -> int:
        """Count the audit's turns that are done, but come after one of their draw that isn't."""
        query = f"""with drawn as (
                select json_extract(record, '$.draw') as draw, place, {_IS_ANSWERED} as is_answered
                from audits where coder = :audit and place > 0)
            select count(*) from drawn join (
                select draw, min(place) as gap from drawn where not is_answered group by draw
            ) using (draw) where is_answered and place > gap"""
        return int(self._value(query))

    def drawn_turns(self) -> dict[int, AuditRecord]:
        """Map the audit's turns to their records, in its order of checking."""
        query = "select turn, record from audits where coder = :audit and place > 0 order by place"
        return {turn: AuditRecord.model_validate_json(text) for turn, text in self._run(query)}

    def stratum_sizes(self) -> dict[tuple[str, int | None], int]:
        """Map the name of a draw and the number of a stratum to the turns that it has."""
        query = """select json_extract(record, '$.draw') as draw,
                json_extract(record, '$.stratum') as stratum, count(*)
            from audits where coder = :audit group by draw, stratum"""
        return {(draw, stratum): turns for draw, stratum, turns in self._run(query)}

    def has_touched_audit(self) -> bool:
        """Whether any coder has edited a turn of the audit, even if they have undone that."""
        return bool(self._value(f"select 1 from labels where turn in ({_DRAWN}) limit 1"))

    def delete_audit(self) -> None:
        """Delete all records of the audit. The labels of its turns stay."""
        self._run("delete from audits where coder = :audit")

    def audited_dialogues(self) -> list[int]:
        """Return the dialogues that have a turn of the audit."""
        return self._column(f"select distinct dialogue from turns where id in ({_DRAWN})")

    @property
    def double_codes(self) -> bool:
        """Whether the coder labels all of the audit, and not only what the others have left."""
        return bool(self.setting(f"double-codes {self.coder}"))

    def set_double_codes(self, double_codes: bool) -> None:
        """Offer the coder the audit's turns that others have done too, or no longer."""
        self.set_setting(f"double-codes {self.coder}", double_codes)

    def open_audit_turns(self, most: int) -> list[int]:
        """Return the audit's turns that wait for this coder, in about its order of checking.

        Two who split the audit at the same time are led to different turns.
        """
        query = f"""select turn from audits join turns on id = turn
            where coder = :audit and place > 0 and not exists (
                select 1 from labels where turn = id and is_done and (coder = :coder or :splits))
            order by place + {_GIVING_WAY} * (:splits and dialogue in (
                select focus from coders where name != :coder and name in (
                    select coder from labels where turn in ({_DRAWN})) and name != :settled)), place
            limit :n"""
        return self._column(query, n=most, splits=not self.double_codes, settled=SETTLED)

    def forget_seen(self, turns: Sequence[int]) -> None:
        """Count the drafts of these turns as never shown to any coder."""
        query = "delete from seen where turn in (select value from json_each(:turns))"
        self._run(query, turns=json.dumps(turns))

    def _run(self, statement: str, **values: object) -> list[sqlite3.Row]:
        """Execute a statement, with this view's `:coder` and `:audit`, and return its rows."""
        names = {"coder": self.coder, "audit": self._audit}
        return self._connection.execute(statement, {**names, **values}).fetchall()

    def _column(self, statement: str, **values: object) -> list[Any]:
        return [row[0] for row in self._run(statement, **values)]

    def _value(self, statement: str, **values: object) -> Any:
        return next(iter(self._column(statement, **values)), None)

    def _work_turn(self, row: sqlite3.Row, codebook: NumberedCodebook | None) -> WorkTurn:
        turn, role = Turn.model_validate_json(row["content"]), row["role"]
        if row["keeps_rows"] and turn.text.strip():
            turn = with_row_segments(turn)
        stored = WorkTurn(
            id=row["id"],
            dialogue=row["dialogue"],
            turn=turn,
            role=role,
            coder=self.coder,
            segments=_decode(row["labels"] or row["drafts"] or "[]", turn.text),
            is_touched=row["labels"] is not None,
            text_version=row["version"],
            label_version=row["label_version"],
            audit_record=row["record"] and AuditRecord.model_validate_json(row["record"]),
            label_order=row["label_order"],
            is_double_coded=bool(row["is_double_coded"]),
        )
        if codebook is None:
            return stored
        segments = self.updated(stored, stored.segments, codebook)
        if codebook.is_simple:
            is_open = stored.audit_order is None and not all(segment.act for segment in segments)
        else:
            is_open = not all(segment.checked for segment in segments)
        if is_open and row["labels"] and row["drafts"]:
            drafts = self.updated(stored, _decode(row["drafts"], turn.text), codebook)
            segments = self.updated(stored, completed(segments, drafts), codebook)
        return stored._replace(segments=segments)


def _encode(segments: Sequence[WorkSegment]) -> str:
    """Return the JSON of a `pieces` column, which has each segment's `end` in place of its text."""
    fields = (segment.model_dump(exclude={"text"}, exclude_defaults=True) for segment in segments)
    return to_json(
        [{"end": e, **f} for e, f in zip(ends_of(segments), fields, strict=True)]
    ).decode()


def _decode(column: str, text: str) -> list[WorkSegment]:
    segments, start = [], 0
    for fields in from_json(column):
        fields["text"], start = text[start : fields["end"]], fields["end"]
        segments.append(WorkSegment.model_validate(fields))
    return segments


def _connect(path: Path, create: bool) -> sqlite3.Connection:
    """Connect so that each transaction is on the disk, in that one file, by the time it ends."""
    with ExitStack() as on_failure:
        try:
            if create and not path.exists():
                path.touch(0o600)
            path.stat()  # SQLite would create a missing file. Its URIs can't name a network drive.
            # FastAPI may open, use and close a request's connection in three different threads.
            database = sqlite3.connect(
                path.absolute(), timeout=30, isolation_level=None, check_same_thread=False
            )
            on_failure.callback(database.close)
            database.row_factory = sqlite3.Row
            database.execute("pragma synchronous = extra")
            database.execute("pragma secure_delete = on")  # Free pages must keep no removed words.
            if create:
                _create_tables(database)
            _require_known_format(database, path)
            if create:
                _migrate(database)
            has_log = database.execute("pragma journal_mode").fetchone()[0] == "wal"
            if create or has_log:
                _make_private(path)
            if has_log:
                _leave_log(database)
        except (sqlite3.Error, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise Unavailable(f"{path}: can't be opened as a work file: {reason}") from None
        on_failure.pop_all()
    return database


def _create_tables(database: sqlite3.Connection) -> None:
    with _transaction(database, writes=True):
        if not database.execute("select * from sqlite_master").fetchone():
            for statement in _TABLES.split(";\n"):
                database.execute(statement)
            database.execute(f"pragma application_id = {_APPLICATION}")
            database.execute("pragma user_version = 1")


def _migrate(database: sqlite3.Connection) -> None:
    """Bring a file to today's format in one transaction, so that a kill leaves it as it was."""
    if database.execute("pragma user_version").fetchone()[0] == FORMAT_VERSION:
        return
    database.create_function("searchable", 1, searchable)
    with _transaction(database, writes=True):
        [version] = database.execute(
            "pragma user_version"
        ).fetchone()  # Another may have been first.
        for later in range(version + 1, FORMAT_VERSION + 1):
            for statement in _MIGRATIONS[later].split(";\n"):
                database.execute(statement)
            database.execute(f"pragma user_version = {later}")


def _require_known_format(database: sqlite3.Connection, path: Path) -> None:
    [[application, version]] = database.execute(
        "select * from pragma_application_id, pragma_user_version"
    )
    if application != _APPLICATION:
        raise UserError(f"{path}: is no work file of turnlab")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path}: has format version {version}, and this turnlab reads up to {FORMAT_VERSION}"
        )


def _make_private(path: Path) -> None:
    """Close the file to all but a team's group. Its later journals get the same permissions."""
    for ending in ("", "-journal", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            close_to_strangers(Path(f"{path.resolve()}{ending}"))


def _leave_log(database: sqlite3.Connection) -> None:
    """Move an older file's write-ahead log into it. A log is unsafe on shared or synced disks."""
    # It fails while another program has the file open. The file stays whole, and is tried again.
    with suppress(sqlite3.OperationalError):
        database.execute("pragma journal_mode = delete")


@contextmanager
def _transaction(database: sqlite3.Connection, writes: bool) -> Iterator[None]:
    if database.in_transaction:  # The outer block commits or undoes all.
        yield
        return
    database.execute("begin immediate" if writes else "begin")
    with database:
        yield
