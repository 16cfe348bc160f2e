"""The AMI Meeting Corpus: design meetings of four people, in the XML of the NITE toolkit.

Segments without words or without an act are left out. The unseen meetings are the test split.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from turnlab.codebook import Codebook
from turnlab.corpora import spelling
from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.dialogue import Dialogue, Split
from turnlab.errors import UserError
from turnlab.formats.rows import Row, build_turns

_NITE = "{http://nite.sourceforge.net/}"
_ID = re.compile(r"id\(([^)]+)\)")
_ACTS = {
    "bck": "backchannel",
    "stl": "stall",
    "fra": "fragment",
    "inf": "inform",
    "sug": "suggest",
    "ass": "assess",
    "el.inf": "elicit inform",
    "el.sug": "elicit offer or suggestion",
    "el.ass": "elicit assessment",
    "el.und": "elicit comment on understanding",
    "off": "offer",
    "und": "comment on understanding",
    "be.pos": "be positive",
    "be.neg": "be negative",
    "oth": "other",
}


class _Timed(NamedTuple):
    start: float
    row: Row


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The meetings that have acts. Overlapping segments stand in the order of their starts."""
    by_name = {PurePosixPath(file.name).name: file for file in files}
    acts = {e.get(f"{_NITE}id"): e.get("name") for e in _xml(by_name["da-types.xml"]).iter()}
    splits = {
        m.get("observation"): _split(m) for m in _xml(by_name["meetings.xml"]).iter("meeting")
    }
    meetings: dict[str, list[_Timed]] = defaultdict(list)
    for name in sorted(name for name in by_name if name.endswith(".dialog-act.xml")):
        meeting, speaker, *_ = name.split(".")
        try:
            words = _xml(by_name[f"{meeting}.{speaker}.words.xml"])
            meetings[meeting] += _rows(speaker, _xml(by_name[name]), words, acts, options)
        except (KeyError, IndexError) as error:
            raise UserError(
                f"{by_name[name].name}: not in the corpus's format ({error!r})"
            ) from None
    for meeting, rows in meetings.items():
        rows.sort(key=lambda timed: timed.start)
        turns = build_turns(timed.row for timed in rows)
        yield Dialogue(id=meeting, split=splits.get(meeting), turns=turns)


def _xml(file: SourceFile) -> Element:
    try:
        root: Element = fromstring(file.text)
    except ParseError as error:
        raise UserError(f"{file.name}:{error.position[0]}: not valid XML") from None
    return root


def _split(meeting: Element) -> Split:
    if meeting.get("visibility") == "unseen":
        return "test"
    return "dev" if meeting.get("seen_type") == "development" else "train"


def _rows(
    speaker: str,
    segments: Element,
    words: Element,
    acts: Mapping[str | None, str | None],
    options: Mapping[str, str],
) -> Iterator[_Timed]:
    """One speaker's segments, but for those that have no act or are only a sound."""
    places, start = {word.get(f"{_NITE}id"): n for n, word in enumerate(words)}, 0.0
    for segment in segments.iter("dact"):
        pointer, child = segment.find(f"{_NITE}pointer"), segment.find(f"{_NITE}child")
        if pointer is None or child is None:
            continue
        ids, act = _ID.findall(child.attrib["href"]), acts[_ID.findall(pointer.attrib["href"])[0]]
        spoken = [w for w in words[places[ids[0]] : places[ids[-1]] + 1] if w.tag == "w"]
        text = "".join(("" if w.get("punc") else " ") + (w.text or "") for w in spoken)
        # The transcribers wrote letters as in T_V_.
        text = spelling.respell(text.lstrip(".,?! ").replace("_", ""), options)
        if text and act in _ACTS:
            start = float(spoken[0].get("starttime", start))
            yield _Timed(start, Row(speaker, text, act))


CORPUS = NamedCorpus(
    name="ami",
    description="English meetings, four speakers; 15 acts",
    credit="Labelled by the AMI Consortium (Carletta et al. 2005)",
    licence="CC BY 4.0",
    parse=parse,
    patterns=(
        "dialogueActs/*.dialog-act.xml",
        "words/*.words.xml",
        "ontologies/da-types.xml",
        "corpusResources/meetings.xml",
    ),
    downloads=(
        Download(
            "ami.zip",
            "https://groups.inf.ed.ac.uk/ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip",
            None,
        ),
    ),
    dialogue_count=139,
    options=spelling.OPTIONS,
    codebook=Codebook.of(_ACTS),
)
