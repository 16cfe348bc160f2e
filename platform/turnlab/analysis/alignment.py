"""Lays several coders' acts side by side, where their rows may be cut differently."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache
from itertools import accumulate, compress, pairwise
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from turnlab.codebook import Codebook
from turnlab.corpora import stream_dialogues
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.acts import Recoding
from turnlab.formats.blinding import keeping_acts
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.coders import coder_names
from turnlab.formats.rows import Row
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.tables.coder_rows import is_unit_id
from turnlab.formats.work.exports import in_units
from turnlab.formats.work.reading import copy_of, renamed_codes
from turnlab.text.fingerprints import words_fingerprint


class Origin(IntEnum):
    """How an act came about."""

    BLIND = auto()
    """A person chose it where the draft was hidden."""
    PLAIN = auto()
    """A person chose it, and nothing says that there was a draft."""
    DRAFT_SHOWN = auto()
    """A person chose or accepted it with a draft in view."""
    MODEL = auto()


@dataclass(frozen=True, eq=False)
class Rating:
    """All coders' labels for a row. Rows that were coded alike share one rating."""

    role: str | None
    acts: dict[str, str]
    """Each coder's act."""
    origins: dict[str, Origin]
    """The origin of each coder's act."""
    cuts: dict[str, bool]
    """Whether each coder has a cut after the row. It is empty at the end of a turn."""
    pending: set[str]
    """The coders who have yet to code the row, as it is a draft in their copy."""
    inherited: dict[str, frozenset[str]]
    """By coder, the dimensions that were coded before the others were drafted for their sheet."""

    @property
    def goes_on(self) -> bool:
        """Whether none of its coders has cut here, so that the next row is the same decision."""
        return self.cuts.keys() == self.acts.keys() and not any(self.cuts.values())

    @property
    def draft_shown_to(self) -> list[str]:
        """The coders who had a draft in view."""
        return [coder for coder, origin in self.origins.items() if origin is Origin.DRAFT_SHOWN]


@dataclass(frozen=True)
class AlignedDialogue:
    """A dialogue that is cut wherever any coder cut it. The lists have an entry for each part."""

    fields: Dialogue
    """The first file's dialogue, without its turns."""
    is_single_turn: bool
    rows: list[Row]
    """The first file's row that holds the part."""
    texts: list[str]
    ratings: list[Rating]


def read_coders(
    sources: Sequence[str], reading: ReadOptions, codebooks: list[Codebook]
) -> dict[str, Iterable[Dialogue]]:
    """Return each source's dialogues under a coder's name, with the acts spelt as in the first.

    The files are read only as their dialogues are iterated, which must be once and in this order.
    Each then adds its codebook to `codebooks`.
    """
    paths, known = list(map(Path, sources)), set[str]()
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError("a file is named twice, and would agree with itself")

    works, renamed = {}, dict[str, str]()
    for path in (path for path in paths if path.suffix.lower() == WORK_ENDING):
        with copy_of(path) as work:
            works[path] = work.coders(), in_units(work)
            renamed |= renamed_codes(work)
    # A sheet that was exported before a code was renamed or merged still has its former name.
    wanted = Recoding(reading.recode)
    today = Recoding({old: wanted.new_name(new) or "" for old, new in renamed.items()})

    def read(source: str, options: ReadOptions, is_work: bool = False) -> Iterator[Dialogue]:
        stream = stream_dialogues([source], replace(options, known_acts=set(known)))
        is_updated = bool(renamed) and not is_work
        for dialogue in map(today.apply, stream) if is_updated else stream:
            known.update(dialogue.acts())
            yield dialogue
        codebooks.append(today.recoded(stream.codebook) if is_updated else stream.codebook)

    files: dict[str, Iterable[Dialogue]] = {}
    for name, source, path in zip(coder_names(paths), sources, paths, strict=True):
        if path not in works:
            files[name] = read(source, reading)
            continue
        coders, whole = works[path]
        for coder in coders:
            own = read(source, replace(reading, columns={"coder": coder}), is_work=True)
            marked = (_from_work(dialogue, is_independent=len(sources) == 1) for dialogue in own)
            files[f"{coder} ({name})" if coder in files else coder] = map(whole, marked)
    return files


def _checked_alone(dialogue: Dialogue) -> Dialogue:
    """Return the dialogue with its drafts as drafts without acts, since they are no person's."""

    def parts(turn: Turn) -> Iterable[Turn]:
        if not (turn.segments and turn.is_draft("segments")):
            return [turn]
        return (
            part
            if part.segments and part.segments[0].act
            else part.replace(draft=True, drafted=None)
            for part in keeping_acts(turn, lambda segment: segment.checked)
        )

    return dialogue.replace(turns=[part for turn in dialogue.turns for part in parts(turn)])


def _from_work(dialogue: Dialogue, is_independent: bool) -> Dialogue:
    """On the page, a turn without an act is yet to be coded, and no coder sees another's acts."""

    def marked(turn: Turn) -> Turn:
        if not (turn.segments and turn.segments[0].act):
            # The cuts of a third coder's drafts must not divide the rows that two others share.
            return turn.replace(draft=True, drafted=None, segments=None)
        pairs = zip(turn.segments, turn.drafts_shown(), strict=True)
        segments = [segment.replace(draft_shown=shown) for segment, shown in pairs]
        return turn.replace(segments=segments) if is_independent else turn

    return dialogue.replace(turns=list(map(marked, _checked_alone(dialogue).turns)))


def align(files: Mapping[str, Iterable[Dialogue]], notes: list[str]) -> list[AlignedDialogue]:
    """Return each dialogue once. A file's name stands for a coder that it doesn't name.

    Copies are found by their ids, or else by their words.
    """
    earlier: dict[str, _Copy] = {}
    by_file = {name: _copies(name, dialogues, earlier, notes) for name, dialogues in files.items()}
    groups: list[dict[str, _Copy]] = []
    by_key: dict[object, dict[str, _Copy]] = {}
    for name, copies in _without_ambiguous(by_file, notes).items():
        uses = Counter[str]()
        for copy in copies:
            uses[words := copy.words] += 1
            keys = (copy.own_id, words), (words, uses[words]), (copy.fields.id, "id")
            # A file of single utterances numbers its rows, so there an id says nothing.
            keys_to_try = keys if copy.turns > 1 else keys[not copy.own_id : 2]
            known = (by_key[key] for key in keys_to_try if key in by_key)
            if (found := next((group for group in known if name not in group), None)) is None:
                groups.append(found := {})
            found[name] = copy
            for key in keys:
                by_key.setdefault(key, found)
    ratings: dict[object, Rating] = {}
    if len(files) > 1 and (lone := [group for group in groups if len(group) == 1]):
        if len(lone) == len(groups):  # This raises the error that names the first difference.
            _aligned([copies[0] for copies in by_file.values() if copies], ratings)
        [(name, example)] = lone[0].items()
        notes.append(
            f"Dialogues that match none in another file, by id or by text: {len(lone):,}, such as "
            f"'{example.fields.id}' of {name}."
        )
    return [_aligned(list(group.values()), ratings) for group in groups]


class _Coding(NamedTuple):
    """What one file says of one row."""

    file: str
    role: str | None
    acts: tuple[tuple[str, str, Origin], ...]
    """Each coder, with their act and its origin."""
    is_pending: bool
    """True if the row lacks an act only because its draft hasn't been checked."""
    inherited: frozenset[str] = frozenset()


class _Copy:
    """One file's copy of a dialogue. It is kept as rows, which take far less memory than turns."""

    def __init__(
        self,
        file: str,
        dialogue: Dialogue,
        shared: dict[object, _Coding],
        earlier: dict[str, "_Copy"],
    ) -> None:
        """`shared` has the file's codings so far, and `earlier` the first copy of each id."""
        self.file, self.fields, self.turns = file, dialogue.replace(turns=[]), len(dialogue.turns)
        self.own_id = _own_id(dialogue)
        self.rows: list[Row] = []
        self.codings: list[_Coding] = []
        for turn, rows in zip(dialogue.turns, segment_rows(dialogue), strict=True):
            role, record = turn.evident_role, turn.audit_record
            was_hidden = not record.was_checked if record and record.order else None
            was_drafted = bool(record and record.rank)
            self.rows += rows
            for row in rows:
                is_hidden = row.draft_shown is False if was_hidden is None else was_hidden
                unswayed = Origin.BLIND if is_hidden else Origin.PLAIN
                if row.act and not row.coders:
                    origin = Origin.DRAFT_SHOWN if row.draft_shown else unswayed
                    acts = [(file, row.act, Origin.MODEL if row.draft else origin)]
                else:
                    acts = [
                        (
                            coder,
                            act,
                            Origin.DRAFT_SHOWN if coder in row.draft_shown_to else unswayed,
                        )
                        for coder, act in row.coders.items()
                    ]
                key = role, tuple(acts), not row.act and (row.draft or was_drafted)
                self.codings.append(shared.get(key) or shared.setdefault(key, _Coding(file, *key)))
        first = earlier.setdefault(self.own_id, self) if self.turns > 1 else self
        if is_alike := first.file != file and first.texts == self.texts:
            # These two will be paired, and of the later copy only the codings are then needed.
            self.rows = first.rows
        self.words: str = first.words if is_alike else words_fingerprint(dialogue)

    @property
    def texts(self) -> list[str]:
        return [row.text for row in self.rows]


def _copies(
    file: str, dialogues: Iterable[Dialogue], earlier: dict[str, _Copy], notes: list[str]
) -> list[_Copy]:
    """Read one file. Its drafts count as a model's acts only if it has nothing else."""
    shared: dict[object, _Coding] = {}
    read: list[_Copy | str] = []
    drafts, has_checked = 0, False
    inherited, completed = list[frozenset[str]](), Counter[str]()
    for dialogue in dialogues:
        drafted = [turn for turn in dialogue.turns if turn.is_draft("segments")]
        drafts += sum(bool(turn.label) for turn in drafted)
        has_checked = has_checked or any(
            turn.label and (turn.is_partly_checked or not turn.is_draft("segments"))
            for turn in dialogue.turns
        )
        given = [
            {n for s in turn.segments or [] for n in s.checked_codes or ()} for turn in drafted
        ]
        completed.update(name for names in given for name in names)
        inherited.append(frozenset().union(*given))
        has_checked = has_checked or bool(completed)
        # What drafts mean is known only at the file's end. Until then they wait as compact text.
        read.append(dialogue.to_line() if drafted else _Copy(file, dialogue, shared, earlier))
    if drafts and has_checked:
        # Two people's copies of one sheet would agree on all the drafts that neither has seen.
        notes.append(f"Only the checked rows of {file} count, not its {drafts:,} drafted turns.")
    elif drafts:
        notes.append(f"Drafts count as the acts of {file}: {drafts:,} turns.")

    def from_line(line: str) -> _Copy:
        dialogue = Dialogue.model_validate_json(line)
        dialogue = _checked_alone(dialogue) if drafts and has_checked else dialogue
        return _Copy(file, dialogue, shared, earlier)

    copies = [from_line(entry) if isinstance(entry, str) else entry for entry in read]
    if completed:
        # A checked row no longer says which codes it came with, so the drafts around it tell.
        usual = {name for name, turns in completed.items() if turns > drafts / 2}
        marked = cache(lambda coding, names: coding._replace(inherited=names | usual))
        for copy, names in zip(copies, inherited, strict=True):
            copy.codings = [marked(coding, names) for coding in copy.codings]
    return copies


def _own_id(dialogue: Dialogue) -> str:
    """Return the split and id. For a single utterance, return what a column of ids says, if any."""
    if len(dialogue.turns) != 1:
        return f"{dialogue.split} {dialogue.id}"
    columns = (row.columns for row in dialogue.turns[0].source_rows or [])
    return next((cell for row in columns for name, cell in row.items() if is_unit_id(name)), "")


def _without_ambiguous(files: dict[str, list[_Copy]], notes: list[str]) -> dict[str, list[_Copy]]:
    """Single utterances with the same words are told apart by their ids, or by a shared order."""
    singles = [[copy for copy in copies if copy.turns == 1] for copies in files.values()]
    orders = {tuple(copy.words for copy in utterances) for utterances in singles}
    if len(orders) == 1 or all(copy.own_id for utterances in singles for copy in utterances):
        return files
    repeated = {words for order in orders for words, n in Counter(order).items() if n > 1}
    if repeated:
        notes.append(
            f"Texts left out, as they are repeated and the files' rows differ: {len(repeated):,}. "
            "A column named id would tell them apart."
        )
    return {
        name: [copy for copy in copies if copy.turns > 1 or copy.words not in repeated]
        for name, copies in files.items()
    }


def _aligned(copies: list[_Copy], known: dict[object, Rating]) -> AlignedDialogue:
    """Lay a dialogue's copies side by side. `known` holds the ratings so far, to be reused."""
    first = copies[0]
    rows, texts = first.rows, first.texts
    if all(texts) and all(other.texts == texts for other in copies[1:]):
        codings = list(zip(*(copy.codings for copy in copies), strict=True))
        cuts = [(True,) * len(copies)] * len(rows)
    else:
        placed = _placed_alike(copies)
        edges = sorted({edge for copy in placed for edge in copy.edges})
        texts, rows, codings, cuts = [], [], [], []
        for (start, end), text in zip(pairwise(edges), placed[0].texts(edges), strict=True):
            numbers = [(copy, copy.row_at(start)) for copy in placed]
            row = placed[0].rows[numbers[0][1]]
            coded = tuple([copy.codings[number] for copy, number in numbers])
            if codings and codings[-1] == coded and _is_nobodys_cut(coded, cuts[-1]):
                text, row = f"{texts.pop()} {text}", replace(rows.pop(), end_time=row.end_time)
                del codings[-1], cuts[-1]
            texts.append(text)
            rows.append(row)
            codings.append(coded)
            cuts.append(tuple([copy.edges[number + 1] == end for copy, number in numbers]))
    turns, ratings = [*(row.turn for row in rows), None], []
    for (turn, next_turn), coded, cut in zip(pairwise(turns), codings, cuts, strict=True):
        key = coded, cut if turn == next_turn or not all(cut) else ()
        ratings.append(known.get(key) or known.setdefault(key, _rating(*key)))
    return AlignedDialogue(first.fields, first.turns == 1, rows, texts, ratings)


def _is_nobodys_cut(codings: Sequence[_Coding], cuts: Sequence[bool]) -> bool:
    """Whether a coded row is cut here only in the copies of those who have yet to code it."""
    cutting = list(compress(codings, cuts))
    return any(c.acts for c in codings) and all(c.is_pending and not c.acts for c in cutting)


def _rating(codings: Sequence[_Coding], cuts: Sequence[bool]) -> Rating:
    """Join the files' codings of a row. `cuts` has a value for each file, or none at all."""
    role = next((coding.role for coding in codings if coding.role), None)
    pending = {coding.file for coding in codings if coding.is_pending}
    rating = Rating(role, {}, {}, {}, pending, {})
    for number, coding in enumerate(codings):
        for coder, act, origin in coding.acts:
            name = f"{coder} ({coding.file})" if coder in rating.acts else coder
            rating.acts[name], rating.origins[name] = act, origin
            if coding.inherited and coder == coding.file:  # Named coders' columns are their own.
                rating.inherited[name] = coding.inherited
            if cuts:
                rating.cuts[name] = cuts[number]
    return rating


class _PlacedCopy:
    """A copy's rows, placed by the number of characters before them that `counted` keeps."""

    def __init__(self, copy: _Copy, counted: Callable[[str], str]) -> None:
        self.copy, self._counted = copy, counted
        parts = [counted(row.text) for row in copy.rows]
        self.rows = list(compress(copy.rows, parts))
        self.codings = list(compress(copy.codings, parts))
        self.edges = list(accumulate(map(len, filter(None, parts)), initial=0))
        letters = "".join(parts)
        # A character at a time, so that none becomes two or depends on its neighbours.
        self.letters = (
            letters.lower() if letters.isascii() else "".join(c.lower()[0] for c in letters)
        )

    def row_at(self, letter: int) -> int:
        return min(bisect_right(self.edges, letter), len(self.rows)) - 1

    def texts(self, edges: list[int]) -> Iterator[str]:
        """Yield the rows' texts, cut at these further edges too."""
        for row, (first, last) in zip(self.rows, pairwise(self.edges), strict=True):
            starts = []
            if inner := edges[bisect_right(edges, first) : bisect_left(edges, last)]:
                offsets = [at for at, character in enumerate(row.text) if self._counted(character)]
                starts = [offsets[edge - first] for edge in inner]
            for start, end in pairwise([0, *starts, len(row.text)]):
                yield row.text[start:end].strip()


def _placed_alike(copies: list[_Copy]) -> list[_PlacedCopy]:
    """Place the copies by the characters that they share. Other words raise UserError."""
    # Punctuation counts where the copies share it, so that a row such as `?` is compared too.
    for counted in (_without_spaces, _letters_and_digits):
        first, *others = placed = [_PlacedCopy(copy, counted) for copy in copies]
        if not (differing := [other for other in others if other.letters != first.letters]):
            return placed
    at = Prefix.similarity(first.letters, differing[0].letters)
    texts = [
        f"'{one.copy.fields.id}' of {one.copy.file} has "
        + (
            f"{one.rows[one.row_at(at)].text[:80]!r} in its row {one.row_at(at) + 1}"
            if at < len(one.letters)
            else "no more rows"
        )
        for one in (first, differing[0])
    ]
    raise UserError(
        f"the coders' texts differ: {texts[0]}, where {texts[1]}. Acts can be compared only "
        "on the same words, so make the texts alike, and leave uncoded rows in without an act. "
        "Case, punctuation and cuts may differ."
    )


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text))
