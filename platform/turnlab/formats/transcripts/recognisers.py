"""The JSON of speech recognisers. tools.toml describes most, and three need a parser."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)

from turnlab.dialogue import NO_SPEAKER, Dialogue, Hypothesis
from turnlab.formats.reading import Located, ReadOptions, Source, at, text_lines
from turnlab.formats.rows import PAUSE_SECONDS, Row, build_turns
from turnlab.formats.times import seconds
from turnlab.formats.tools import Tool, select
from turnlab.text.tokens import ends_sentence

_UNSPACED = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_UNSET = {"speaker_label": "", "speakerLabel": "", "speaker_tag": 0, "speakerTag": 0}
_TABLE_KEY = re.compile(
    r"speaker.|spk|name|role|author|(.*_)?(acts?|label|intent|tag)\Z|(start|end|begin).|time",
    re.IGNORECASE,
)


def _seconds(value: object) -> object:
    """Google writes `1.5s` or seconds and nanoseconds, and Rev writes `00:00:01,500`."""
    if isinstance(value, dict):
        whole, nanos = (seconds(str(value.get(unit, 0))) for unit in ("seconds", "nanos"))
        return value if whole is None or nanos is None else whole + nanos / 1e9
    return time if isinstance(value, str) and (time := seconds(value)) is not None else value


_Time = Annotated[float | None, BeforeValidator(_seconds)]


def _named(*names: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class _Json(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Piece(_Json):
    """A word or a longer stretch of speech, under the names that the recognisers give its parts."""

    text: str | None = _named("punctuated_word", "word", "text", "transcript", "content", "value")
    speaker: str | None = _named(
        "speaker", "speaker_label", "speakerLabel", "speakerTag", "speaker_tag"
    )
    role: str | None = None
    channel: str | None = _named("channel", "channel_label", "channelTag", "channel_tag")
    start: _Time = _named(
        "start", "start_time", "startTime", "startOffset", "start_offset", "ts", "timestamp"
    )
    end: _Time = _named(
        *("end", "end_time", "endTime", "endOffset", "end_offset", "end_ts", "end_timestamp"),
        *("resultEndTime", "result_end_time", "resultEndOffset", "result_end_offset"),
    )
    duration: _Time = None
    ends_turn: bool | None = None
    type: str | None = None
    confidence: float | None = None
    words: "list[_Piece] | None" = _named("words", "items", "elements")
    alternatives: "list[_Piece]" = []

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_speakers(cls, piece: object) -> object:
        """Google's libraries write an empty label, or the tag 0, where there is no speaker."""
        if isinstance(piece, dict):
            return {k: v for k, v in piece.items() if k not in _UNSET or v != _UNSET[k]}
        return piece

    def row(self, speaker: str | None = None, unit: float = 1) -> Row:
        last = self.end if self.duration is None else (self.start or 0) + self.duration
        start, end = (time and time / unit for time in (self.start, last))
        voice = speaker or self.speaker or NO_SPEAKER
        return Row(voice, self.text or "", start_time=start, end_time=end)


_pieces = TypeAdapter(list[_Piece]).validate_python


def _rows_of_words(
    words: Iterable[_Piece], speaker: str | None = None, unit: float = 1
) -> list[Row]:
    """A row ends with a sentence, at a pause, and where the speaker changes."""
    groups: list[list[Row]] = []
    for word in words:
        row, last = word.row(word.speaker or speaker, unit), groups[-1][-1] if groups else None
        if not (text := row.text.strip()):
            continue
        if last and (word.type == "punctuation" or not any(map(str.isalnum, text))):
            last.text += text
            continue
        is_pause = last and (row.start_time or 0) - (last.end_time or math.inf) >= PAUSE_SECONDS
        if not last or is_pause or row.speaker != last.speaker or ends_sentence(last.text):
            groups.append([])
        elif not (_UNSPACED.match(text) and _UNSPACED.match(last.text[-1])):
            text = f" {text}"
        row.text = text
        groups[-1].append(row)
    for first, *others in groups:
        first.text += "".join(row.text for row in others)
        first.end_time = others[-1].end_time if others else first.end_time
    return [group[0] for group in groups]


def _hypotheses(alternatives: list[_Piece]) -> list[Hypothesis]:
    """A score is the logarithm of the recogniser's confidence."""
    scored = (((piece.text or "").strip(), piece.confidence or 0) for piece in alternatives)
    return [Hypothesis(text=text, score=math.log(p) if p > 0 else None) for text, p in scored]


def _offer(rows: list[Row], alternatives: list[_Piece]) -> None:
    """Alternatives are for a whole stretch of speech, so they fit only if one speaker says it."""
    if (len(alternatives) > 1 or len(rows) == 1) and len({row.speaker for row in rows}) == 1:
        rows[0].text = " ".join(row.text for row in rows)
        rows[0].end_time, rows[0].asr = rows[-1].end_time, _hypotheses(alternatives)
        del rows[1:]


def _by_time(rows: Iterable[Row]) -> list[Row]:
    rows = list(rows)
    has_times = all(row.start_time is not None for row in rows)
    return sorted(rows, key=lambda row: row.start_time or 0) if has_times else rows


def _rows_of_stretches(stretches: list[_Piece], unit: float = 1) -> list[Row]:
    """Where several channels have speech, each is a speaker, and their rows are put in order."""
    heard = [(stretch, next(iter(stretch.alternatives), stretch)) for stretch in stretches]
    heard = [(stretch, best) for stretch, best in heard if best.text or best.words]
    has_channels = len({stretch.channel for stretch, _ in heard}) > 1
    has_turns = any(stretch.ends_turn for stretch in stretches)
    rows, turn = [], 1
    for stretch, best in heard:
        for piece in [stretch, *(best.words or [])] if has_channels else []:
            piece.speaker = f"channel {stretch.channel}"
        found = [] if stretch.text else _rows_of_words(best.words or [], unit=unit)
        if not found:
            found = [row := stretch.row(best.speaker, unit)]
            row.text, row.turn = best.text or "", str(turn) if has_turns else None
            row.role = stretch.role and stretch.role.lower()
        _offer(found, stretch.alternatives)
        rows += found
        turn += bool(stretch.ends_turn)
    return _by_time(rows)


def rows_of(tool: Tool, record: dict[str, Any]) -> list[Row]:
    """Return the rows of a JSON object that this recogniser wrote."""
    if not tool.stretches:
        return _google(record) if tool.name == "Google" else _aws(record)
    stretches = _pieces(select(tool.stretches, record) or [])
    roles = {person.speaker: person.role for person in _pieces(select(tool.people, record) or [])}
    for number, stretch in enumerate(stretches):
        stretch.role = stretch.role or roles.get(stretch.speaker)
        if tool.is_by_channel and stretch.channel is None and stretch.alternatives:
            stretch.channel = str(number)
    return _rows_of_stretches(stretches, tool.per_second)


def note_unread(tool: Tool, record: dict[str, Any], place: str, source: Source) -> None:
    """Note alternatives that no turn got. The record must have been parsed without error."""
    offered = len(select(f"({tool.offered})[].alternatives[1]", record) or [])
    if offered and offered > sum(len(row.asr) > 1 for row in rows_of(tool, record)):
        source.leave_out("alternatives that belong to no single turn", place)


# Whisper and WhisperX: `--output_format json`.


def is_whisper(record: dict[str, Any]) -> bool:
    """Tell whether a JSON object is Whisper's or WhisperX's."""
    cues = record.get("segments")
    if not isinstance(cues, list) or not all(isinstance(cue, dict) for cue in cues):
        return False
    # With other keys, such as an act or a speaker under another name, they are a table's rows.
    names = {name for cue in cues for name in cue}
    is_timed = "start" in names and ("speaker" in names or not any("speaker" in n for n in names))
    is_whisper = is_timed and names & {"words", "tokens", "avg_logprob"}
    return all("text" in cue for cue in cues) and bool(
        is_whisper or not any(map(_TABLE_KEY.match, names))
    )


def whisper(record: dict[str, Any]) -> Iterator[Row]:
    """WhisperX gives each word a speaker, and the speaker may change within a cue."""
    for cue in _pieces(record["segments"]):
        text, reached, starts = cue.text or "", 0, list[tuple[int, _Piece]]()
        for word in cue.words or []:
            spelling = (word.text or "").strip()
            if spelling and (start := text.find(spelling, reached, reached + 200)) >= 0:
                reached = start + len(spelling)
                starts += [(start, word)] if word.speaker else []
        runs = [list(run) for _, run in groupby(starts, lambda found: found[1].speaker)]
        if len(runs) < 2:
            yield cue.row(next(filter(None, (p.speaker for p in [cue, *(cue.words or [])])), None))
            continue
        cuts = [0, *(run[0][0] for run in runs[1:]), len(text)]
        for run, start, end in zip(runs, cuts, cuts[1:], strict=False):
            first, last = run[0][1], run[-1][1]
            yield first.model_copy(update={"text": text[start:end], "end": last.end}).row()


def read_whisper_table(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read Whisper's TSV, which quotes nothing and counts milliseconds."""
    rows, source.layout = [], "Whisper's TSV"
    for number, line in enumerate(text_lines(source.path, options.encoding), start=1):
        if number > 1 and line.strip():
            with at(f"{source.path}:{number}"):
                cells = zip(("start", "end", "text"), line.split("\t", 2), strict=False)
                rows.append(_Piece.model_validate(dict(cells)))
    is_whole = all(time is None or time.is_integer() for r in rows for time in (r.start, r.end))
    spoken = (row.row(unit=1000 if is_whole else 1) for row in rows)
    with at(place := f"{source.path}:1"):
        dialogue = to_dialogue(spoken, source.name, options)
    yield Located(place, dialogue)


# Amazon Transcribe's developer guide: the outputs of diarization, channel identification and
# alternative transcriptions.


class _AwsLabels(_Json):
    parts: list[_Piece] = _named("segments", "channels", default=[])


class _AwsResults(_Json):
    transcripts: list[_Piece]
    items: list[_Piece] = []
    speaker_labels: _AwsLabels | None = None
    channel_labels: _AwsLabels | None = None
    segments: list[_Piece] = []


def _aws(record: dict[str, Any]) -> list[Row]:
    results = _AwsResults.model_validate(record["results"])
    speaking = results.speaker_labels.parts if results.speaker_labels else []
    speakers = {w.start: w.speaker or part.speaker for part in speaking for w in part.words or []}
    channels = results.channel_labels.parts if results.channel_labels else []
    tracks = {part.channel: part.words or [] for part in channels} or {None: results.items}
    stretches = sorted(results.segments, key=lambda stretch: stretch.start or 0)
    rows = []
    for channel, items in tracks.items():
        by_stretch: dict[int, list[_Piece]] = {}
        number = -1
        for item in items:
            item.text = item.alternatives[0].text if item.alternatives else item.text
            item.speaker = channel if len(tracks) > 1 else item.speaker or speakers.get(item.start)
            if item.start is not None and len(tracks) == 1:
                number = bisect_right(stretches, item.start, key=lambda s: s.start or 0) - 1
            by_stretch.setdefault(number, []).append(item)
        for number, words in by_stretch.items():
            found = _rows_of_words(words)
            _offer(found, stretches[number].alternatives if number >= 0 else [])
            rows += found
    return _by_time(rows) or [whole.row() for whole in results.transcripts]


# Google Cloud Speech-to-Text, versions 1 and 2.


def _google(record: dict[str, Any]) -> list[Row]:
    results = [result for result in _pieces(record["results"]) if result.alternatives]
    spoken = [result for result in results if result.alternatives[0].text]
    has_channels = len({result.channel for result in spoken}) > 1
    results = spoken if has_channels else _with_speakers_once(results)
    reached: dict[str | None, float | None] = {}
    for result in results:  # It has only an end, and starts where the one before it ended.
        result.channel = result.channel if has_channels else None
        result.start = reached.get(result.channel, result.end and 0)
        reached[result.channel] = result.end
    return _rows_of_stretches(results)


def _with_speakers_once(results: list[_Piece]) -> list[_Piece]:
    """In version 1 the last result repeats all the words, and only there they have speakers."""
    if len(results) < 2:
        return results
    *earlier, last = (result.alternatives[0] for result in results)
    words, before = last.words or [], [word for best in earlier for word in best.words or []]
    firsts = {(some[0].text, some[0].start) for some in (before, words) if some}
    is_repeat = len(firsts) == 1 and len(words) >= len(before) > 0
    if not (words and words[0].speaker and (is_repeat or not last.text)):
        return results
    if [word.text for word in before] != [word.text for word in words]:
        return results[-1:]
    for word, repeated in zip(before, words, strict=True):
        word.speaker = repeated.speaker
    return results[:-1]


def to_dialogue(rows: Iterable[Row], name: str, options: ReadOptions) -> Dialogue:
    """Return the dialogue of a recogniser's rows. If any has alternatives, all turns get `asr`."""
    spoken = [row for row in rows if row.text.strip()]
    has_alternatives = any(len(row.asr) > 1 for row in spoken)
    for row in spoken:
        is_offered = row.asr and row.asr[0].text
        best = row.asr if is_offered else [Hypothesis(text=row.text.strip())]
        row.asr = best if has_alternatives else []
    return Dialogue(id=name, turns=build_turns(spoken, options.given_segments))
