"""Reads the basic transcriptions of EXMARaLDA's Partitur-Editor."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.errors import UserError
from turnlab.formats import xml_text
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.tiers.elan_media import with_media
from turnlab.formats.tiers.reading import SPEECH, Interval, Tier, code_tiers, read_turns
from turnlab.formats.times import seconds
from turnlab.text.tokens import ends_sentence

_ENDS = ("|", ",", ";", ".", "?", "!", "))")
"""They end a word, even where the transcriber has typed no space after them."""


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of an .exb file. Its tiers of the type `t` hold the speech."""
    source.layout = "EXMARaLDA"
    root = xml_text.read(source.path, source.layout, "basic-transcription")
    names = {s.get("id"): s.findtext("abbreviation") or s.get("id") for s in root.iter("speaker")}
    (times, is_timed), tiers = _timeline(root), dict[str, Tier]()
    for element in root.iter("tier"):
        speaker = names.get(element.get("speaker")) or NO_SPEAKER
        tier = Tier(f"{element.get('category', '')}@{speaker}", speaker, parent=speaker)
        if element.get("type") == "t":
            tier = Tier(speaker, speaker, type=SPEECH)
        tier.name += f" ({len(tiers) + 1})" if tier.name in tiers else ""
        tiers[tier.name] = tier
        for number, event in enumerate(element.iter("event")):
            start, end = (times.get(event.get(edge)) for edge in ("start", "end"))
            if start is None or end is None:
                line = event.get(xml_text.LINE)
                raise UserError(f"{source.path}:{line}: this event isn't on the timeline")
            words = (event.text or "") + "".join(child.tail or "" for child in event)
            tier.intervals.append(Interval(f"{len(tiers)} {number}", start, end, words))
    coded = code_tiers([*tiers.values()], source, options)
    for tier in (tier for tier in tiers.values() if tier.type == SPEECH):
        own = (other for other in coded if other.participant in (tier.participant, NO_SPEAKER))
        tier.intervals = _joined(tier.intervals, [i for other in own for i in other.intervals])
    media = [{"MEDIA_URL": f.get("url")} for f in root.iter("referenced-file") if f.get("url")]
    dialogue, _ = with_media(Dialogue(id=source.name, turns=[]), media, source)
    turns = read_turns([*tiers.values()], source, options, None if is_timed else "all", "", False)
    yield Located(str(source.path), dialogue.replace(turns=turns))


def _timeline(root: Element) -> tuple[dict[str | None, float], bool]:
    """Return each point's milliseconds, and whether any are known. The others are interpolated."""
    points = list(root.iter("tli"))
    given = (seconds(point.get("time", "")) for point in points)
    known = [(place, 1000 * time) for place, time in enumerate(given) if time is not None]
    last_place, last_time = known[-1] if known else (-1, 0)
    anchors = [(-1, 0.0), *known, (len(points), last_time + len(points) - last_place)]
    times = {}
    for (first, start), (last, end) in pairwise(anchors):
        for place in range(max(first, 0), last):
            share = (place - first) / (last - first)
            times[points[place].get("id")] = start + share * (end - start)
    return times, len(known) > 1


def _joined(events: list[Interval], codes: list[Interval]) -> list[Interval]:
    """An event ends wherever another speaker's begins, even within a word. So join them again.

    A row ends where a code begins or ends. Outside codes, it ends at a gap and with a sentence.
    """
    starts, ends = sorted(code.start for code in codes), sorted(code.end for code in codes)
    edges, rows = {*starts, *ends}, list[list[Interval]]()
    for event in sorted(events, key=lambda event: event.start):
        last = rows[-1][-1] if rows else None
        is_in_code = bisect_left(starts, event.start) > bisect_left(ends, event.start)
        is_complete = last and (last.end < event.start or ends_sentence(last.text.strip()))
        if not last or edges & {last.end, event.start} or (is_complete and not is_in_code):
            rows.append([])
        rows[-1].append(event)
    # The editor's convention is a space after each word, but converters write none.
    has_spaces = any(event.text.endswith(" ") for event in events)

    def words(row: list[Interval]) -> str:
        texts = (e.text if has_spaces and not e.text.endswith(_ENDS) else f"{e.text} " for e in row)
        return " ".join("".join(texts).split())

    return [row[0]._replace(end=row[-1].end, text=words(row)) for row in rows]
