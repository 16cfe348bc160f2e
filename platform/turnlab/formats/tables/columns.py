"""The rules that tell what a table's columns hold, where their names alone don't say.

Each rule looks at a `Table`, and either answers one question about it or passes. `complete` asks
the questions, and for each takes the answer of the first rule that has one. A rule that finds two
readings plausible raises a `Doubt` with both.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, compress, groupby, pairwise, permutations
from statistics import median

from turnlab.errors import UserError
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.rows import fold, looks_like_ids
from turnlab.formats.tables.advice import Doubt
from turnlab.formats.tables.code_columns import CodeLayout
from turnlab.formats.tables.column_profile import (
    IN_ANNOTATION,
    Column,
    Table,
    agreement,
    follows_from,
)
from turnlab.formats.tables.header import SpeakerColumn, listed_columns
from turnlab.formats.tables.named_cells import find_names
from turnlab.formats.tables.names import IDS, WORDS, key, numbered_exchanges, speakers_of_columns

_RIVAL = 0.25
"""A column with this share of the wordiest one's running text may as well hold the speech."""
_MOSTLY_NEW, _HARDLY_NEW = 0.5, 0.1
"""Shares of the cells that differ from the one above: speech has more, and a title has fewer."""
_LEAST_TURNOVER = 0.05
"""The share of rows at which the speaker changes, even in a lecture."""
_OWNER = 0.5
"""A column that changes less than this share as often as the roles do can't hold the speakers."""
_ECHO = 0.2
"""A column of context repeats the speech of the row above in at least this share of rows."""
_CODERS_AGREE = 0.25
"""Coders give at least this share of rows the same code. Two schemes hardly ever do."""
_STRAY_CODES = 0.1
"""The share of a role's codes that may stand in other speakers' rows."""
_SECONDS_A_CHARACTER = (0.02, 0.6)
"""The fastest and the slowest speech."""
_MOST_COMPARED = 30
_NAMES_CODING = re.compile(rf"(\w+ )?{WORDS['coding'].pattern}|annotation")
_SNAKE_CASE = re.compile(r"(?!speaker|spk|user)[a-z]+(_[a-z]{2,})+")
_JOINED_WORDS = re.compile(r"[^\W\d_]{2,}([-_][^\W\d_]+)+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d")
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*")

Rule = Callable[[Table], Iterable[Column]]


def complete(table: Table, source: Source, options: ReadOptions) -> None:
    """Complete the header of a table that has one."""
    header, layout = table.header, CodeLayout(table, source, options)
    layout.by_codebook()
    if not header.is_draft:
        _release_misnamed(table)
        _release_owner(table)
        _find_exchange(table)
        _find_ids_within_owners(table)
        _ask(table, "text", _whole_dialogues, _likely_text, _only_running_text, _history)
    if "text" not in header.standard:
        raise _no_text(table)
    if header.exchange:
        _give_acts_to_speakers(table)
    elif not header.is_draft:
        if not _lists_turns(table):
            _refuse_wordless_text(table)
            if "role" not in header.standard:
                _ask(table, "speaker", _intents_or_names, _users_or_their_chats)
                _ask(table, "speaker", _likely_speakers, _named_for_speakers)
        if not (header.acts or header.codes):
            _ask(table, "act", _likely_acts)
            # Beside another model's drafts, a column that looks like codes may be that model's.
            if not options.draft_columns:
                _ask_for_acts(table, _agreeing_coders, _codes_by_role, _only_codes)
        _add_other_roles_acts(table)
        layout.by_content()
        _find_times(table, table.likely("start_time")[:1], table.likely("end_time")[:1])
        _refuse_ids_as_speakers(table)
        _ask(table, "speaker", _speakers_by_content)
    _tell_coders_from_roles(table)
    layout.finish()


def complete_by_position(table: Table) -> None:
    """Complete a table without a header: speakers stand before the text, and acts after it."""
    header = table.header
    _ask(table, "text", _whole_dialogues, Table.by_wordiness)
    if not (text := table.holding("text")):
        raise _no_text(table)
    if "text" not in table.named and any(column.has_sentences for column in table.free()):
        table.release("text")
        raise _no_text(table)
    if table.is_open("speaker") and (names := find_names(text.filled)).has_calls:
        header.speakers_in_text, header.has_calls, header.has_acts_in_text = names
    if header.exchange or header.has_calls:
        return
    times = [c for c in table.free() if c.is_clock or (c.is_time and c.is_distinct)]
    times = [column for column in times if not column.is_whole] or times[-2:]
    _find_times(table, times[:1], times[1:2])
    _ask(table, "speaker", _speakers_before_text)
    if not header.acts:
        after = (c for c in table.free() if c.number > text.number and not c.is_clock)
        undated = (column for column in after if not any(map(_DATE.match, column.values)))
        table.take("act", (column for column in undated if column.may_hold_codes))
    table.take("dialogue", (c for c in table.free() if c.number < text.number and c.is_grouping))
    _tell_coders_from_roles(table)


def hinted_acts(table: Table) -> Column | None:
    """Return a column that may hold acts, by its name or because two others agree with it."""
    columns = _code_columns(table)
    if named := [column for column in columns if column.says("codes")]:
        return min(named, key=lambda column: column.says("drafts"))
    columns = [c for c in columns[:_MOST_COMPARED] if c.has_letters and len(c.values) > 1]
    columns = [column for column in columns if not column.is_speech]
    shares = defaultdict[Column, list[float]](list)
    for one, other in permutations(reversed(columns), 2):
        if (share := agreement(one, other)) >= 2 * _CODERS_AGREE:
            shares[one].append(share)
    agreed = (column for column in shares if len(shares[column]) > 1)
    return max(agreed, key=lambda column: sum(shares[column]), default=None)


def _ask(table: Table, meaning: str, *rules: Rule) -> None:
    for rule in rules:
        if table.is_open(meaning):
            table.take(meaning, rule(table))


def _ask_for_acts(table: Table, *rules: Rule) -> None:
    """Acts may fill several columns, so a rule's whole answer is taken."""
    answers = (list(rule(table)) for rule in rules if table.is_open("act"))
    if len(columns := next(filter(None, answers), [])) > 1:
        table.header.acts = sorted(column.number for column in columns)
    else:
        table.take("act", columns)


# Which column holds the text?


def _release_misnamed(table: Table) -> None:
    """Free a column whose usual name misleads, unless the user has named it.

    `utterance` may number the rows and `transcript` hold a title, beside a column of speech.
    `dialogue` may hold the words, as in a film script, and `participant` that person's answers.
    """
    wordiest = next(iter(table.by_wordiness()), None)
    most = wordiest.prose if wordiest else 0
    if (text := table.holding("text")) and wordiest and most and wordiest.changes > _MOSTLY_NEW:
        is_label = not text.has_letters or (text.is_category and not text.is_short)
        is_title = len(text.filled) > 3 and text.changes < _HARDLY_NEW
        is_title &= text.prose < _RIVAL * most
        if is_title or (is_label and text.filled and not text.prose):
            table.release("text")
    if (ids := table.holding("dialogue")) and table.is_open("text"):
        is_script = ids.changes > _MOSTLY_NEW and ids.prose > most
        if is_script or find_names(ids.filled).has_calls:
            table.release("dialogue")
    if (people := table.holding("speaker")) and table.is_open("text") and people.is_speech:
        table.release("speaker")


def _release_owner(table: Table) -> None:
    """`participant` may say whose session it is, while roles take turns within its rows."""
    people = table.holding("speaker")
    if people and "speaker" not in people.words:
        roles = [c for c in table.columns if c.names_roles and c.takes_turns]
        if any(people.changes < _OWNER * column.changes for column in roles):
            table.release("speaker")


def _find_exchange(table: Table) -> None:
    """Each speaker may have a column, as with `student_text` and `teacher_text`.

    In a table of intents, a column of responses only describes each intent.
    """
    header, text = table.header, table.holding("text")
    people = table.holding("speaker")
    # Beside `Question` and `Answer`, `participant` says whose interview it is.
    is_owner = people and people.says("owners") and not (text or "speaker" in table.named)
    has_rows = (people and not is_owner) or table.holding("role")
    has_intents = any("intent" in column.words for column in table.likely("act"))
    has_intents |= bool(text and table.holding("act"))
    if header.exchange or "text" in table.named or has_rows:
        return
    unused = [c for c in table.columns if c is text or c.number not in header.taken]
    rounds = numbered_exchanges([column.name for column in unused])  # Later ones may be empty.
    worded = [column for column in unused if column.prose or column.name in rounds]
    speakers = speakers_of_columns([c.name for c in worded]) or _prompt_and_reply(worded, text)
    chosen = [column for column in worded if column.name in speakers]
    is_list = has_intents and not table.holding("dialogue")
    if is_list and not all(column.says("roles") for column in chosen):
        return
    if any(column in chosen for column in ([text] if text else table.by_wordiness()[:1])):
        numbers = {column.name: column.number for column in chosen}
        header.exchange = [SpeakerColumn(numbers[name], who) for name, who in speakers.items()]
        header.standard["text"] = header.exchange[0].number
        header.standard.pop("speaker", None)


def _prompt_and_reply(worded: list[Column], text: Column | None) -> dict[str, str]:
    """One column is named like a message, and one after it like the reply to that."""
    spoken = [column for column in worded if not column.says("commentary")]
    replies = [c for c in spoken if c.says("replies") and (c.is_speech or c.is_distinct)]
    prompts = [c for c in spoken if c is text or (c.says("prompts") and not c.says("replies"))]
    if len(prompts) == len(replies) == 1 and prompts[0].number < replies[0].number:
        return {prompts[0].name: "user", replies[0].name: "assistant"}
    return {}


def _whole_dialogues(table: Table) -> list[Column]:
    """One column alone has a whole dialogue in each cell, with a name before each turn."""
    worded = table.by_wordiness() + [column for column in table.free() if column.is_nested]
    found = [c for c in worded if c.prose and find_names(c.filled).has_calls]
    return found if len(found) == 1 and table.is_open("speaker") else []


def _likely_text(table: Table) -> list[Column]:
    """A column has a likely name, and no other has far more running text."""
    most = max((column.prose for column in table.by_wordiness()), default=0)
    return [c for c in table.likely("text") if c.has_letters and c.prose >= _RIVAL * most]


def _only_running_text(table: Table) -> list[Column]:
    """One column alone has running text, and some name shows that this is a transcript."""
    if len(rivals := _rivals(table)) != 1 or not rivals[0].prose:
        return []
    header, others = table.header, (c for c in table.free() if c is not rivals[0])
    has_company = bool(header.codes or header.standard.keys() & {"speaker", "role", "act"})
    has_company = has_company or any(c.says("codes") or c.says("speakers") for c in others)
    has_company = has_company or any(c.takes_turns for c in table.likely("speaker"))
    return rivals if has_company or rivals[0].says("text") else []


def _history(table: Table) -> list[Column]:
    """Failing all else, a column such as `conversation_history` has whole dialogues."""
    found = [c for c in table.free() if c.says("text") and find_names(c.filled).has_calls]
    return found if len(found) == 1 and table.is_open("speaker") else []


def _rivals(table: Table) -> list[Column]:
    """Return the columns with about as much running text as any, less those that echo another."""

    def echoes(column: Column, other: Column) -> bool:
        same = sum(a == b != "" for a, b in zip(column.cells[1:], other.cells, strict=False))
        return column is not other and same > _ECHO * len(column.cells)

    worded = table.by_wordiness()
    rivals = worded[:1] + [c for c in worded[1:] if c.prose > _RIVAL * worded[0].prose]
    return [c for c in rivals if not any(echoes(c, other) for other in rivals)] or rivals


def _no_text(table: Table) -> Doubt:
    """Offer each column that may hold the text, and the two wordiest as an exchange."""
    rivals = [column for column in _rivals(table) if column.prose]
    rivals.sort(key=lambda column: (not column.says("text"), -len(column.filled), -column.prose))
    choices = [{"text": column.title} for column in rivals[:2]]
    worded = [c for c in (*table.by_wordiness(), *table.free()) if c.prose and not c.is_nested]
    pair = sorted(list(dict.fromkeys(worded))[:2], key=lambda column: column.number)
    if len(pair) == 2 and "role" not in table.header.standard:
        choices.append({"text": "+".join(column.title for column in pair)})
    problem = f"{table.place}: no column is named text. {listed_columns(table.header.names)}"
    if lists := next((column for column in table.columns if column.is_nested), None):
        problem += f" If '{lists.name}' lists the turns, save the table as JSON with those lists."
    return Doubt(problem if rivals else f"{problem} None of them holds running text.", *choices)


def _lists_turns(table: Table) -> bool:
    """Tell whether each cell of text is a list of turns, which then have the speakers."""
    text = table.columns[table.header.standard["text"]]
    is_open = table.is_open("speaker") and not table.holding("role")
    return text.is_nested and is_open and find_names(text.filled).has_calls


def _refuse_wordless_text(table: Table) -> None:
    """A column with a usual name for text may hold the rows' numbers, or JSON."""
    if not (text := table.holding("text")) or "text" in table.named:
        return
    steps = sum(a is not None and b == a + 1 for a, b in pairwise(text.times))
    are_numbers = not text.has_letters and steps > max(2, len(text.cells) / 2)
    if are_numbers or text.is_nested:
        holds = "numbers the rows" if are_numbers else "holds lists or objects"
        problem = f"{table.place}: '{text.name}' {holds}, and no column is named text."
        raise Doubt(problem, *_no_text(table).choices)


# Which columns tell the dialogues apart? dialogue_ids.py has the rules that need all the rows.


def _find_ids_within_owners(table: Table) -> None:
    """Each season may number its episodes from 1, and each client their sessions."""
    named = (column for column in table.free() if IDS["sure"].fullmatch(key(column.name)))
    if "dialogue" in table.named or not (ids := table.holding("dialogue") or next(named, None)):
        return
    for owner in (c for c in table.free() if c.says("owners") and not c.is_speech):
        pairs = [pair for pair, _ in groupby(zip(owner.filled_down, ids.filled_down, strict=True))]
        is_nested = len(ids.values) < len(set(pairs)) == len(pairs) <= len(ids.cells) / 2
        if is_nested and not owner.names_roles and 1 < len(owner.values) == owner.runs:
            table.header.ids = [owner.number, ids.number]
            table.take("dialogue", [ids])
            return


# Which column holds the speakers?


def _intents_or_names(table: Table) -> list[Column]:
    """In a list of utterances, a column `name` may have the name of each one's intent."""
    column = next(iter(table.likely("speaker")), None)
    if not column or key(column.name) != "name" or column.names_roles:
        return []
    is_list = not table.header.standard.keys() & {"dialogue", "start_time"}
    lacks_acts = table.is_open("act") and not table.likely("act")
    joined = [value for value in column.values if _JOINED_WORDS.fullmatch(value)]
    # Anne-Marie and Jean-Luc are people.
    are_joined = len(joined) > 2 or any(map(str.islower, joined))
    are_intents = column.is_sorted or (are_joined and len(joined) > len(column.values) / 2)
    if is_list and lacks_acts and are_intents:
        problem = f"{table.place}: '{column.name}' may hold intents or speakers."
        raise Doubt(problem, {"act": column.title}, {"speaker": column.title})
    return []


def _users_or_their_chats(table: Table) -> list[Column]:
    """A column such as `user_id`, whose values never come back, may say whose chat it is."""
    ids = [column for column in table.likely("speaker") if column.says("ids")]
    is_alone = ids == table.likely("speaker") and set(_taking_turns(table)) <= set(ids)
    is_plain = table.is_open("dialogue") and table.is_open("act") and not table.likely("act")
    if ids and ids[0].is_grouping and is_alone and is_plain:
        problem = f"{table.place}: '{ids[0].name}' may tell dialogues or speakers apart."
        raise Doubt(problem, {"dialogue": ids[0].title}, {"speaker": ids[0].title})
    return []


def _likely_speakers(table: Table) -> list[Column]:
    """A column has a likely name, and values that come back."""
    return [column for column in table.likely("speaker") if _may_speak(column, table)]


def _named_for_speakers(table: Table) -> list[Column]:
    """A column's name has a word for speakers, as `Chat sender` has. Names come before ids."""
    named = [c for c in table.free() if c.says("speakers") and _may_speak(c, table)]
    named = [c for c in named if not (c.says("properties") or c.says("commentary"))]
    # One that never comes back may name whose interview it is, while others take the turns.
    text = table.columns[table.header.standard["text"]]
    if named and (find_names(text.filled).speakers or _taking_turns(table)):
        named = [column for column in named if column.runs > len(column.values)]
    is_list = table.likely("act") and not table.holding("dialogue")
    return [] if is_list else sorted(named, key=lambda c: ("name" not in c.words, c.says("ids")))


def _may_speak(column: Column, table: Table) -> bool:
    may_recur = column.is_category or table.holding("dialogue")
    is_lively = column.changes >= _LEAST_TURNOVER and not looks_like_ids(column.filled)
    return column.takes_turns or bool(may_recur and is_lively and not column.is_clock)


def _refuse_ids_as_speakers(table: Table) -> None:
    speakers = table.holding("speaker")
    if speakers and "speaker" not in table.named and looks_like_ids(speakers.filled):
        raise Doubt(
            f"{table.place}: nearly every row has a new speaker, so '{speakers.name}' looks like "
            "an id.",
            *({"speaker": column.title} for column in _taking_turns(table)[:1]),
            {"speaker": ""},
            {"speaker": speakers.title},
        )


def _speakers_by_content(table: Table) -> list[Column]:
    """Names stand in the text, or one column has roles. Any other that takes turns is doubtful."""
    header, text, acts = table.header, table.holding("text"), table.holding("act")
    if table.holding("role") or not text:
        return []
    header.speakers_in_text, header.has_calls, header.has_acts_in_text = find_names(text.filled)
    found = _taking_turns(table)
    if header.speakers_in_text or not found or (acts and "intent" in acts.words):
        return []
    if [column for column in table.free() if column.names_roles] == found[:1]:
        return found
    choices = [{"speaker": column.title} for column in found[:2]]
    # Words in lower case are likelier to be categories, so a reading without speakers comes first.
    choices.insert(0 if all(map(str.islower, found[0].values)) else 2, {"speaker": ""})
    raise Doubt(f"{table.place}: no column is named speaker.", *choices)


def _taking_turns(table: Table) -> list[Column]:
    """Return the columns whose values take turns as speakers do, the likeliest first."""
    acts, ids = table.holding("act"), table.holding("dialogue")
    flags = [column for column in table.free() if column.values == {"0", "1"}]

    def is_something_else(column: Column) -> bool:
        # Yes and No are nobody's names, and several columns of 0 and 1 are a code each.
        is_answer = column.is_yes_or_no or (len(flags) > 1 and column in flags)
        return (
            (is_answer and not column.says("people"))
            or any(map(column.says, ("commentary", "no_speakers", "codes", "coders", "sent")))
            or (column.says("properties") and not column.names_roles)
            or (column.says("ids") and column.runs == len(column.values))
            or column.is_speech
            or bool(column.prose and column.is_distinct and len(column.cells) > 2)
            or any(map(_FRACTION.fullmatch, column.values))
            or any(follows_from(column, other) for other in (acts, ids) if other)
        )

    found = [c for c in table.free() if c.name and c.takes_turns and not is_something_else(c)]
    return sorted(found, key=lambda column: (not column.has_letters, len(column.values)))


def _speakers_before_text(table: Table) -> list[Column]:
    """Without a header, a column before the text has speakers, unless it may have acts."""

    def may_speak(column: Column) -> bool:
        if any(map(_SNAKE_CASE.fullmatch, column.values)):  # Intents are named so.
            return False
        if column.is_sorted and not column.names_roles:
            return False
        comes_back = column.is_category and len(column.values) < min(column.runs, _MOST_COMPARED)
        return column.takes_turns or (column.has_letters and (comes_back or len(column.values) < 3))

    before = [c for c in table.free() if c.number < table.header.standard["text"] and c.values]
    before = [column for column in before if not column.has_sentences]
    if speakers := list(filter(may_speak, before)):
        return sorted(speakers, key=lambda c: (not c.takes_turns, not c.has_letters))
    for column in (c for c in before if c.is_category and (c.has_letters or not c.is_distinct)):
        raise Doubt(
            f"{table.place}: this table has no header, and its {column.name} may hold speakers "
            "or acts.",
            {"speaker": str(column.number + 1)},
            {"speaker": "", "act": str(column.number + 1)},
        )
    return []


# Which columns hold the acts?


def _code_columns(table: Table) -> list[Column]:
    """Return the free columns that neither their names nor their cells rule out as codes."""
    found = (c for c in table.free() if c.may_hold_codes or key(c.name) == "intent")
    found = (c for c in found if c.values and not (c.says("no_acts") or c.is_yes_or_no))
    return [column for column in found if not _labels_dialogues(column, table)]


def _labels_dialogues(column: Column, table: Table) -> bool:
    """A label that is the same in all rows of each dialogue describes the dialogue."""
    ids = table.holding("dialogue")
    return bool(ids and len(ids.values) > 1 and follows_from(column, ids))


def _likely_acts(table: Table) -> list[Column]:
    return [column for column in table.likely("act") if not _labels_dialogues(column, table)]


def _agreeing_coders(table: Table) -> set[Column]:
    """Columns that are named for codes or coders often agree. A model is no coder."""
    named = [c for c in _code_columns(table) if c.says("codes") or c.says("coders")]
    pairs = combinations([c for c in named if not c.says("drafts")][:_MOST_COMPARED], 2)
    return {column for pair in pairs if agreement(*pair) >= _CODERS_AGREE for column in pair}


def _codes_by_role(table: Table) -> list[Column]:
    """Columns that are named for codes each label the rows of speakers of their own."""
    named = [c for c in _code_columns(table) if c.says("codes") and not c.says("drafts")]
    return _each_for_own_speakers(table, named)


def _only_codes(table: Table) -> list[Column]:
    """One column alone is named for acts or for coding. In a list of utterances, any code does."""
    codes = [c for c in _code_columns(table) if c.says("codes") and not c.says("drafts")]
    coding = [
        column
        for column in codes
        if _NAMES_CODING.fullmatch(column.words) or column.name.startswith(IN_ANNOTATION)
        if column.changes > _HARDLY_NEW
    ]
    if not table.header.standard.keys() & {"speaker", "role", "dialogue"}:
        coding = [column for column in codes if not column.says("posts")]
    found = [column for column in codes if column.says("acts")] or coding
    return found if len(found) == 1 else []


def _add_other_roles_acts(table: Table) -> None:
    """Beside `Tag`, which only the teacher's rows fill, `StudentTag` labels the others."""
    if (acts := table.holding("act")) and "act" not in table.named:
        alike = [c for c in _code_columns(table) if c.words.endswith(f" {acts.words}")]
        if acts in (columns := _each_for_own_speakers(table, [acts, *alike])):
            table.release("act")
            table.header.acts = sorted(column.number for column in columns)


def _each_for_own_speakers(table: Table, codes: list[Column]) -> list[Column]:
    if not (voices := table.holding("role") or table.holding("speaker")):
        return []
    labelled = {column: Counter(compress(voices.cells, column.coded)) for column in codes}
    chosen, others = [], Counter[str]()
    for column, own in sorted(labelled.items(), key=lambda pair: -pair[1].total()):
        is_apart = sum(others[speaker] for speaker in own) <= _STRAY_CODES * others.total()
        is_apart |= (own & others).total() <= _STRAY_CODES * own.total()
        if is_apart and 0 < own.total() < len(voices.cells):
            chosen.append(column)
            others += own
    return chosen if len(chosen) > 1 else []


def _give_acts_to_speakers(table: Table) -> None:
    """In an exchange, a column of acts that names a speaker is theirs."""
    header = table.header
    _ask(table, "act", _likely_acts)
    columns = [table.columns[number] for number in header.acts] or _code_columns(table)
    columns += filter(None, [table.holding("act")])
    turns = Counter(own.speaker for own in header.exchange)
    for place, own in enumerate(header.exchange):
        if turns[own.speaker] > 1:  # One cell can't label several of a row's turns.
            continue
        named = [c for c in columns if f" {fold(own.speaker)} " in f" {c.words} "]
        named = [c for c in named if c.number in header.taken or c.says("codes")]
        if len(named) == 1 and (named[0].number in header.taken or "act" not in table.named):
            header.exchange[place] = own._replace(acts=named[0].number)
    if any(own.acts is not None for own in header.exchange):
        header.acts = []
        header.standard.pop("act", None)


def _tell_coders_from_roles(table: Table) -> None:
    """Several columns of acts are coders' if they agree, or label most rows together."""
    header = table.header
    if not (columns := [table.columns[number] for number in header.acts]):
        return
    filled = [[*compress(columns, row)] for row in zip(*(c.coded for c in columns), strict=True)]
    header.has_coders = any(agreement(*pair) >= _CODERS_AGREE for pair in combinations(columns, 2))
    if not header.has_coders and sum(len(row) > 1 for row in filled) > sum(map(bool, filled)) / 2:
        shared = Counter(value for c in columns for value in set(map(fold, c.values)))
        if max(shared.values()) < 2:
            raise UserError(
                f"{table.place}: '{columns[0].name}' and '{columns[1].name}' label the same "
                "rows with different acts. Name one of them, or leave out --takes one."
            )
        header.has_coders = True
    if voices := table.holding("speaker") or table.holding("role"):
        pairs = zip(voices.cells, filled, strict=True)
        uses = Counter((voice, row[0].number) for voice, row in pairs if len(row) == 1)
        header.usual_acts = dict(pair for pair, _ in reversed(uses.most_common()))


# Which columns hold the times?


def _find_times(table: Table, starts: Sequence[Column], ends: Sequence[Column]) -> None:
    """Whole numbers may be seconds, milliseconds or offsets. The pace of speech tells."""
    text, start = table.holding("text"), table.holding("start_time") or next(iter(starts), None)
    if not (start and start.is_time and text):
        return
    ends = [column for column in ends if column.is_time]
    if start.is_whole:
        rows = zip(start.times, ends[0].times if ends else [], text.cells, strict=False)
        paces = [(b - a) / max(len(t), 1) for a, b, t in rows if a is not None and b is not None]
        pace, (fastest, slowest) = median(paces or [0]), _SECONDS_A_CHARACTER
        in_milliseconds = fastest < pace / 1000 < slowest
        if not (in_milliseconds or fastest < pace < slowest):
            return
        table.header.in_milliseconds = in_milliseconds and table.is_open("start_time")
    table.take("start_time", [start])
    table.take("end_time", ends)
