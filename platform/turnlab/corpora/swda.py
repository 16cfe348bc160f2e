"""The Switchboard Dialog Act Corpus, in Christopher Potts' CSV form.

Marks of segment ends would give the answer away, so they are removed, as are marks of disfluency
and comments. Tags are merged into the 42 acts of SWBD-DAMSL, and a row tagged `+` joins its
speaker's previous segment. The splits are those of Lee and Dernoncourt (2016). The options
`continuations`, `dashes` and `sounds` give the texts that other papers used.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

import yaml

from turnlab.codebook import Codebook
from turnlab.corpora import spelling
from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import read_columns
from turnlab.dialogue import Dialogue
from turnlab.formats.rows import Row, build_turns

_CONTINUATION = "+"
_UNINTERPRETABLE = "%"
_WHOLE_TAGS = {"qy^d": "qy^d", "qw^d": "qw^d", "b^m": "b^m", "nn^e": "ng", "ny^e": "na"}
_MERGED_TAGS = {
    "qr": "qy",
    "fe": "ba",
    "fx": "sv",
    **dict.fromkeys(("oo", "co", "cc"), "oo_co_cc"),
    **dict.fromkeys(("aap", "am"), "aap_am"),
    **dict.fromkeys(("arp", "nd"), "arp_nd"),
    **dict.fromkeys(("fo", "o", "fw", '"', "by", "bc"), "fo_o_fw_by_bc"),
}
_MARKUP = re.compile(
    r"""
      \*.*                            # a coder's note
    | <<.*?>> | <\+.*?\+>             # a transcriber's comment
    | (?P<sounds> </?\w[\w\ ]*> )     # all that act x has
    | /                               # a segment's end, which would give the answer away
    | \{[A-Z]\s | [{}\[\]+\#()]       # disfluencies, overlaps and doubtful words
    | (?P<dashes> -- | -(?=/) | (?<!\S)-(?!\w) )  # where a segment is broken off or interrupted
    """,
    re.VERBOSE,
)


def damsl_act(tag: str) -> str:
    """Return the act, among SWBD-DAMSL's 42, that a raw tag belongs to, or `+`."""
    tag = re.split("[,;]", tag)[0]
    if tag in _WHOLE_TAGS:
        return _WHOLE_TAGS[tag]
    tag = re.sub(r"[()@*]", "", re.sub(r"(?<=.)\^.*", "", tag))
    return _MERGED_TAGS.get(tag, tag)


def spoken_text(raw: str, kept: Container[str | None] = ("sounds",)) -> str:
    """Remove a row's transcription markup, except for `sounds` or `dashes` that are kept."""
    text = _MARKUP.sub(lambda m: f" {m[0].replace(' ', '_')} " if m.lastgroup in kept else " ", raw)
    # A continuation opens with dashes too. Without sounds, all marks before the first word go, as
    # in the text of Żelasko et al. (2021).
    text = re.sub(r"\A(\s*-+\s)+" if "sounds" in kept else r"\A\W+", "", text)
    return re.sub(r" (?=[,.?!])", "", " ".join(text.split()))


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the corpus's published files."""
    listed = yaml.safe_load(Path(__file__).with_name("swda_splits.yaml").read_bytes())
    splits = {f"sw{number}": split for split, numbers in listed.items() for number in numbers}
    for file in files:
        name = "sw" + file.name.removesuffix(".utt.csv").rpartition("_")[2]
        yield Dialogue(id=name, split=splits.get(name), turns=build_turns(_rows(file, options)))


def _rows(file: SourceFile, options: Mapping[str, str]) -> list[Row]:
    rows: list[Row] = []
    latest: dict[str, Row] = {}
    kept = [markup for markup in ("sounds", "dashes") if options[markup] == "kept"]
    for speaker, tag, raw in read_columns(file, ("caller", "act_tag", "text")):
        row = Row(speaker, spelling.respell(spoken_text(raw, kept), options), damsl_act(tag))
        if row.act == _CONTINUATION:
            begun = latest.get(speaker)
            if begun and options["continuations"] == "joined":
                begun.text = f"{begun.text} {row.text}".strip()
                continue
            row.act = begun.act if begun else _UNINTERPRETABLE
        rows.append(row)
        latest[speaker] = row
    return [row for row in rows if row.text]


CORPUS = NamedCorpus(
    name="swda",
    description="English telephone conversations (SwitchBoard); 42 acts",
    credit="Labelled at the University of Colorado (Jurafsky, Shriberg and Biasca 1997)",
    licence="CC BY-NC-SA 3.0",
    parse=parse,
    patterns=("sw_*.utt.csv",),
    downloads=(
        Download(
            "swda.zip",
            "https://github.com/cgpotts/swda/raw/master/swda.zip",
            "0a08b8dd3992b446c8a920cacf7d246abe1e8a092a1ef7b5a2ed0352de9ccad2",
        ),
    ),
    dialogue_count=1155,
    options={
        "continuations": ("joined", "kept"),
        "dashes": ("dropped", "kept"),
        "sounds": ("kept", "dropped"),
        **spelling.OPTIONS,
    },
    codebook=Codebook.of(yaml.safe_load(Path(__file__).with_name("swda_acts.yaml").read_bytes())),
)
