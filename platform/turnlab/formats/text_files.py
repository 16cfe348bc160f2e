"""Files of text whose ending doesn't settle their format: the first lines tell which it is."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice

from turnlab.formats import conll, intents
from turnlab.formats.layout import shipped
from turnlab.formats.reading import (
    Located,
    ReadOptions,
    Source,
    split_lines,
    text_lines,
    whole_text,
    without_colours,
)
from turnlab.formats.tables import delimited
from turnlab.formats.tables.header import WITHIN_ROWS
from turnlab.formats.transcripts import plain_text, recognisers, subtitles
from turnlab.formats.transcripts.speakers import labels_in

_BREAK = re.compile(r"<br ?/?>\s?\s?\Z")
"""As Markdown may end a line."""
_TEXTGRID = re.compile(r'File type = "ooTextFile')


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read a .txt file as subtitles, a table, IOB tags, or a transcript in any other layout."""
    top = _top(source, options)
    if not (options.format or options.has_template):
        if top and _TEXTGRID.match(top[0]):
            from turnlab.formats.tiers import textgrid  # Its library takes time.

            return textgrid.read(source, options)
        if located := _in_fixed_layout(top, source, options):
            return located
    return read_lines(split_lines(whole_text(source.path, options.encoding)), source, options)


def read_table(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read a .csv or .tsv file. Whisper's tables and IOB files may end in .tsv too."""
    may_be_other = source.path.suffix.lower() == ".tsv" and not options.format
    located = may_be_other and _in_fixed_layout(_top(source, options), source, options)
    lines = partial(text_lines, source.path, options.encoding)
    return located or delimited.read(lines, source, options)


def read_lines(lines: list[str], source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues in the lines of a text or Word file."""
    lines = [_BREAK.sub("", line) if "<br" in line else line for line in without_colours(lines)]
    top = [line[:10_000] for line in lines[:WITHIN_ROWS]]
    if options.has_template and not top[0].startswith("WEBVTT"):
        return plain_text.read_lines(lines, source, options)
    if subtitles.has_cues(top):
        return subtitles.read_lines(lines, source, options)
    if top[0].startswith("__label__"):
        return intents.read_fasttext(lines, source)
    if _is_table(top, options):
        return delimited.read(lambda: (f"{line}\n" for line in lines), source, options)
    return plain_text.read_lines(lines, source, options)


def _top(source: Source, options: ReadOptions) -> list[str]:
    with closing(text_lines(source.path, options.encoding)) as lines:
        return [line[:10_000] for line in islice(lines, WITHIN_ROWS)]


def _in_fixed_layout(
    top: list[str], source: Source, options: ReadOptions
) -> Iterator[Located] | None:
    if top and top[0].split() == ["start", "end", "text"]:
        return recognisers.read_whisper_table(source, options)
    if not subtitles.has_cues(top) and conll.is_tagged(source.path, options.encoding):
        return conll.read(source, options)
    return None


def _is_table(top: list[str], options: ReadOptions) -> bool:
    filled = [line for line in top if line.strip()]
    if delimited.locate_header(filled[:3], options, needs_speaker=True):
        return True
    if len(filled) < 2 or delimited.even_separator(filled, "\t|") is None:
        return False
    layouts = (shipped()[name] for name in ("colon", "irc", "zoom-chat", "whatsapp"))
    return all(2 * len(labels_in(filled, layout)) <= len(filled) for layout in layouts)
