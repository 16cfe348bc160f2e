"""CaSiNo: two campers negotiate for supplies, and an utterance may have several strategies.

The clicks that submit, accept or reject a deal are left out. Strategies count towards `prosocial`
and `proself`, as in the paper.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from turnlab.codebook import Code, Codebook
from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import read_json
from turnlab.dialogue import Dialogue, Segment, Split, Turn
from turnlab.labels import ACT, label_of

_SOURCE = (
    "https://raw.githubusercontent.com/kushalchawla/CaSiNo/"
    "2f6ed4a6a55110152a7699fbaa8150d6036314be/data/split"
)
_SPLITS: dict[str, Split] = {
    "casino_train.json": "train",
    "casino_valid.json": "dev",
    "casino_test.json": "test",
}
_BUTTONS = ("Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away")
"""The log has these clicks among the utterances."""
_PROSOCIAL, _PROSELF = "prosocial", "proself"
_STRATEGIES = {
    "small-talk": ("Chats about something other than the deal, or greets.", _PROSOCIAL),
    "showing-empathy": ("Responds with sympathy to the partner's situation.", _PROSOCIAL),
    "promote-coordination": ("Proposes a trade, or urges that both work for a deal.", _PROSOCIAL),
    "no-need": ("Says that they can do without an item.", _PROSOCIAL),
    "elicit-pref": ("Asks which items the partner needs most or least.", _PROSOCIAL),
    "uv-part": ("Argues that the partner doesn't really need an item.", _PROSELF),
    "vouch-fair": ("Appeals to fairness, by calling a deal fair or unfair.", _PROSELF),
    "self-need": ("Gives a personal reason for needing an item.", _PROSELF),
    "other-need": ("Says that others, such as their children, need an item.", _PROSELF),
    "non-strategic": ("Uses none of the strategies.", ""),
}


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """Yield the dialogues in the corpus's published files, coded or not."""
    for file in files:
        split = _SPLITS[PurePosixPath(file.name).name]
        with read_json(file) as records:
            dialogues = [
                Dialogue(id=f"casino-{r['dialogue_id']:04}", split=split, turns=[*_turns(r)])
                for r in records
            ]
        yield from dialogues


def _turns(record: dict[str, Any]) -> Iterator[Turn]:
    """Yield a turn for each utterance, with its speaker's outcomes and traits as fields."""
    annotations = list(record["annotations"])
    for entry in (entry for entry in record["chat_logs"] if entry["text"] not in _BUTTONS):
        speaker, text, segments = entry["id"], entry["text"], None
        if annotations and annotations[0][0] == text:  # A few utterances were left uncoded.
            label = label_of({ACT: filter(None, annotations.pop(0)[1].split(","))})
            segments = [Segment(start=0, end=len(text), act=label)]
        about = record["participant_info"][speaker]
        yield Turn(
            speaker=speaker.removeprefix("mturk_"),
            text=text,
            segments=segments,
            participant=f"{record['dialogue_id']}-{speaker[-1]}",  # type: ignore[call-arg]
            svo=about["personality"]["svo"],
            **about["outcomes"],
        )


CORPUS = NamedCorpus(
    name="casino",
    description="Typed negotiations in English; several strategies on an utterance",
    credit="Collected by Chawla et al. (2021), and coded by three of their experts",
    licence="CC BY 4.0",
    parse=parse,
    patterns=tuple(_SPLITS),
    downloads=tuple(Download(file, f"{_SOURCE}/{file}", None) for file in _SPLITS),
    dialogue_count=1030,
    codebook=Codebook(
        Code(code=code, definition=definition, takes="several", parent=parent)
        for code, (definition, parent) in _STRATEGIES.items()
    ),
)
