"""Reads and writes ELAN's EAF files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pympi.Elan import Eaf

from turnlab.codebook import Code, Codebook, Dimension
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.dialogue_file import parse_line
from turnlab.formats.reading import Located, ReadOptions, Source, require_small
from turnlab.formats.tables.header import UNCODED, is_standard
from turnlab.formats.tiers.dimensions import RULES
from turnlab.formats.tiers.elan_media import descriptors_of, with_media
from turnlab.formats.tiers.made_up_times import MADE_UP_TIMES, note_on
from turnlab.formats.tiers.reading import COLUMN, SPEECH, Interval, Tier, read_turns
from turnlab.formats.tiers.writing import FIELDS, rules_of, tier_cells, tier_dimensions, timed_rows
from turnlab.formats.xml_text import escape, unescape
from turnlab.labels import NONE, SEPARATOR

_ONE, _SEVERAL = "Symbolic_Association", "Symbolic_Subdivision"
"""The kinds of tier that have one annotation, or any number, for each of their parent's."""


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of an .eaf file."""
    path, source.layout = source.path, "ELAN"
    require_small(path)
    try:
        document = Eaf(str(path), suppress_version_warning=True)
        tiers = [_tier(document, name) for name in document.tiers]
    except OSError:
        raise
    except Exception as error:  # pympi raises nothing narrower.
        line = getattr(error.__context__, "position", (1,))[0]
        raise UserError(f"{path}:{line}: not an EAF file, or a damaged one") from None
    properties = dict(document.properties)
    line, media = properties.get(FIELDS), document.media_descriptors
    dialogue = parse_line(line, str(path)) if line else Dialogue(id=source.name, turns=[])
    dialogue, shift = with_media(dialogue, media, source)
    made_up, rules = properties.get(MADE_UP_TIMES), unescape(properties.get(RULES) or "")
    turns = read_turns(tiers, source, options, made_up, rules, bool(media), shift)
    yield Located(str(path), dialogue.replace(turns=turns))


def _tier(document: Eaf, name: str) -> Tier:
    aligned, references, attributes, _ = document.tiers[name]
    tier = Tier(
        unescape(name),
        unescape(attributes.get("PARTICIPANT", "")),
        unescape(attributes.get("PARENT_REF", "")),
        attributes.get("LINGUISTIC_TYPE_REF", ""),
    )
    reached = 0
    for key, (*slots, text, _) in aligned.items():
        # A time slot that was left unaligned has the time before it.
        start, end = (document.timeslots[slot] for slot in slots)
        start = reached if start is None else start
        reached = start if end is None else end
        tier.intervals.append(Interval(key, float(start), float(reached), unescape(text)))
    tier.references = [(key, to, unescape(text)) for key, (to, text, *_) in references.items()]
    return tier


def write(dialogue: Dialogue, path: Path, codebook: Codebook) -> None:
    """Write a tier for each speaker, with tiers below it that offer the codes to choose from."""
    rows, dimensions = timed_rows(dialogue), tier_dimensions(dialogue, codebook)
    acts = Codebook() if dimensions else codebook.including(dialogue.acts())
    document = _document(dialogue, acts, dimensions)
    first_start = min((start for _, start, _ in rows), default=0)
    document.media_descriptors, shift = descriptors_of(dialogue, first_start)
    rows = [(row, start - shift, end - shift) for row, start, end in rows]
    if note := note_on(rows):
        document.add_property(MADE_UP_TIMES, note)
    for row, start, end in rows:
        speaker = escape(row.speaker) or "?"
        if speaker not in document.tiers:
            document.add_tier(speaker, SPEECH, part=speaker)
        document.add_annotation(speaker, start, end, escape(row.text))
        parent = f"a{document.maxaid}"
        for name, value in tier_cells(row, dimensions).items():
            _add_below(document, speaker, parent, name, value, dimensions.get(name))
    document.add_property("lastUsedAnnotationId", document.maxaid)
    document.to_file(str(path))


def _document(dialogue: Dialogue, acts: Codebook, dimensions: Mapping[str, Dimension]) -> Eaf:
    document = Eaf(author="turnlab")
    document.remove_tier("default")
    document.properties, document.linguistic_types = [], {}
    document.header |= {"MEDIA_FILE": "", "TIME_UNITS": "milliseconds"}
    document.add_property(FIELDS, dialogue.replace(turns=[]).to_line())
    document.add_language("und")
    document.add_linguistic_type(SPEECH)
    _add_type(document, COLUMN, {})
    _add_type(document, "note", {})
    if dimensions:
        document.add_property(RULES, escape(rules_of(dimensions)))
    else:
        _add_type(document, "act", _entries(dict(sorted(acts.items()))))
    for dimension in dimensions.values():
        entries = _entries(dimension.codes)
        if dimension.takes != "one" or dimension.roles:
            entries.setdefault(NONE, "No code applies.")
        entries.setdefault(UNCODED, "Not yet coded.")
        _add_type(document, _type_of(dimension), entries, dimension.takes == "several")
    _add_type(document, "checked", {"no": "", "yes": ""})
    return document


def _entries(codes: Mapping[str, Code]) -> dict[str, str]:
    return {label: ": ".join(filter(None, [c.name, c.definition])) for label, c in codes.items()}


def _type_of(dimension: Dimension) -> str:
    return f"codes of {escape(dimension.name)}"


def _add_type(document: Eaf, kind: str, entries: dict[str, str], is_several: bool = False) -> None:
    """Add a type of tier. `entries` are the values of its vocabulary, with their descriptions."""
    document.add_linguistic_type(kind, _SEVERAL if is_several else _ONE, timealignable=False)
    if entries:
        document.linguistic_types[kind]["CONTROLLED_VOCABULARY_REF"] = kind
        document.add_controlled_vocabulary(kind)
        for number, (value, description) in enumerate(entries.items()):
            entry = (escape(value), "und", escape(description) or None)
            document.add_cv_entry(kind, f"{kind}{number}", [entry])


def _add_below(
    document: Eaf, speaker: str, parent: str, name: str, value: str, dimension: Dimension | None
) -> None:
    if (tier := f"{escape(name)}@{speaker}") not in document.tiers:
        kind = name if name in ("act", "checked") else "note" if is_standard(name) else COLUMN
        document.add_tier(tier, _type_of(dimension) if dimension else kind, speaker, part=speaker)
    # A vocabulary allows one value in an annotation, so each of several codes has its own.
    is_several, previous = dimension and dimension.takes == "several", None
    for part in filter(None, value.split(SEPARATOR) if is_several else [value]):
        # `add_ref_annotation` would search the whole tier, and miss where two touch.
        key = document.generate_annotation_id()
        document.tiers[tier][1][key], previous = (parent, escape(part), previous, None), key
