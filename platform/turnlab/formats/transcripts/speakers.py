"""Finds the lines that name a speaker. Fitting a template isn't enough: a name needs evidence."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from turnlab.formats.layout import Evidence, Layout, Shipped, shipped
from turnlab.formats.rows import fold
from turnlab.formats.transcripts.template import Fit, Signs, compiled
from turnlab.text.tokens import ends_sentence

MOST_WORDS = 6
_LINES_TO_DETECT = 150
"""From the top of a long text, and as many from its middle, which is past any cover sheet."""
_TOP = 10
_FULL_LINE = range(41, 200)
"""In characters. A shorter line wasn't wrapped, and a longer one is a whole paragraph."""
_SLIPS = Layout(template=("{speaker}; {text}", "{speaker} - {text}", "{speaker}\t{text}"))
SOUND = re.compile(
    r"\b(music|applause|laugh\w*|inaudible|unintelligible|silence|noises?|sighs?|coughs?|cheers?"
    r"|crosstalk|pause|chuckles?|blank_audio|sounds?|musik|musique|música)\b|笑|拍手|音楽",
    re.IGNORECASE,
)
ROLE = re.compile(
    r"interview(er|ee|ed by)s?|narrator|moderator|facilitator|respondent|participant|researcher"
    r"|host|guest|therapist|client|doctor|patient|teacher|student|agent|customer|user|assistant"
)
SENTENCE_STARTS = {"so", "and", "but", "well", "okay", "i", "it", "it's", "this", "like", "for"}
ANSWERS = {"yes", "no", "yeah", "oh", "ok", "okay", "right", "well", "mhm", "ja", "nein", "oui"}
ANSWERS |= {"non", "sí", "はい", "うん", "ええ", "そう", "そうですね", "嗯", "对", "好", "네", "да"}
"""These come back on lines of their own, as names do."""
BEFORE_A_TIME = re.compile(r"(.* )?(at|by|after|before|around|about|until|till|from|to|is)")
"""Speech such as `by 9:45` is no name with a time, however often it comes back."""
_NUMBERED = re.compile(
    r"(speaker|spk|sprecher|locuteur|hablante|話者|说话人)[ _]?(\d{1,3}|[a-z]|undefined)", re.I
)
_NAME = re.compile(r"[\w+][^?!;\"]*")
_WRAPPED_NAME = re.compile(r"\[([^][]+)\]|#(\w+)#|[~@][\s\u202f]?(.+)|_([^_]+)_?|([A-Z ]{3,})\.")
LIST_ITEM = re.compile(r"\s*+(?:[-*•]|(\d\d?)[.)])\s++\W{0,3}[^:：*.?!]{1,60}\**[:：](?!\d|//)")
"""An item with a label, as in `- **Costs:** high`."""
_ARROW = re.compile(r"[<>=!-]+")
_DIRECTION = re.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_DATE_IN_HEADING = re.compile(r"\b(19|20)\d\d\b|•")
TIME_MARK = compiled("{timestamp}")
"""A line with only a time, as Google Meet, Rev and Otter write it."""

Labels = dict[int, Fit]
"""The lines that start a turn, by their index."""


class Prefix(NamedTuple):
    """A speaker's name, and where the words start and end in its line."""

    speaker: str
    start: int
    end: int


def find_labels(
    lines: Sequence[str], layout: Layout | None = None, are_cues: bool = False
) -> tuple[Layout, Labels]:
    """Return the given layout or else the shipped one that fits best, and its labels."""
    if layout and layout.template:
        return layout, labels_in(lines, layout, are_cues)
    speakers = layout.speakers if layout else ()
    sample, best, labels = lines, shipped()["colon"], Labels()
    if (middle := len(lines) // 2) > 2 * _LINES_TO_DETECT:
        sample = [*lines[:_LINES_TO_DETECT], "", *lines[middle : middle + _LINES_TO_DETECT]]
    filled, most, signs = sum(bool(line.strip()) for line in sample), (0, 0), Signs(sample)
    for entry in (entry for entry in shipped().values() if entry.is_detected):
        if entry.evidence == "recurring" and 4 * most[0] >= filled:
            continue  # Names that show only by coming back can't outweigh those.
        possible = {n for t in entry.template for n in signs.holding(compiled(t).signs)}
        if not possible or (3 * len(possible) < most[0] and len(possible) <= len(labels)):
            continue  # Too few lines have its signs, even if they are a chat's and count thrice.
        if not (found := labels_in(sample, entry, are_cues, speakers, guessed_from=signs)):
            continue
        score = _score(found, entry, filled)
        # A layout that reads the same lines and more is the better one, unless those are a chat's.
        is_wider = found.keys() > labels.keys() and score[1] and not is_chat(labels)
        is_narrower = found.keys() < labels.keys()
        if (score > most and not is_narrower) or (is_wider and entry.evidence == "colon"):
            best, labels, most = entry, found, score
        starts_as_chat = is_chat(labels) and min(labels) < _TOP and len(count_uses(labels)) > 1
        is_timed = best.evidence == "any" and all(fit.time is not None for fit in labels.values())
        is_full = best.evidence == "colon" and 2 * len(labels) > filled + 1
        if starts_as_chat or is_full or (is_timed and 2 * len(labels) >= filled):
            break  # None of the others can do better.
    if len(sample) < len(lines):
        labels = labels_in(lines, best, are_cues, speakers)
    if best.evidence == "colon" and not are_cues:
        # A typist may slip, but a regular speaker's name still shows.
        regulars = [name for name, uses in count_uses(labels).items() if uses > 2 and len(name) > 1]
        rest = ["" if index in labels else line for index, line in enumerate(lines)]
        slips = labels_in(rest, _SLIPS, speakers=regulars) if regulars else {}
        labels = dict(sorted((labels | slips).items()))
    return best, labels


def prefixes(
    lines: Sequence[str], layout: Layout | None = None, are_cues: bool = False
) -> list[Prefix | None]:
    """Return for each line the speaker that it names, if any."""
    found: list[Prefix | None] = [None] * len(lines)
    for index, fit in find_labels(lines, layout, are_cues)[1].items():
        span = fit.spans[index].get("text", (len(lines[index]),) * 2)
        found[index] = Prefix(fit.speaker, *span) if fit.speaker else None
    return found


def labels_in(
    lines: Sequence[str],
    layout: Layout,
    are_cues: bool = False,
    speakers: Sequence[str] = (),
    guessed_from: Signs | None = None,
) -> Labels:
    """Return the lines that fit one of a layout's templates, and hold a name.

    `guessed_from` has the lines' signs, where this is one of many layouts that are tried on them.
    """
    fits, unfitted, signs = Labels(), list(lines), guessed_from or Signs(lines)
    for template in map(compiled, layout.template):
        if "text" in template.fields or not are_cues:
            for index, fit in list(template.fits(unfitted, signs)):
                if all(map(unfitted.__getitem__, fit.spans)):
                    name = _bare(fit.speaker)
                    fits[index] = fit if name == fit.speaker else fit._replace(speaker=name)
                    for n in fit.spans:
                        unfitted[n] = ""
    if not fits:
        return fits
    listed, uses = set(map(fold, speakers or layout.speakers)), count_uses(fits)
    titles = tuple(name[:-1] for name in listed if name.endswith("*") and name != "*")
    is_label = None
    labels, below_name = Labels(), -1

    def is_full_name(index: int) -> bool:
        """Among names that stand alone, a new one shows by its place or by a play's capitals."""
        if not labels or fits[index].template.fields != {"speaker"}:
            return False
        above, line, below = [*lines[max(index - 1, 0) : index + 2], "", ""][:3]
        name, last = fits[index].speaker, labels[next(reversed(labels))].speaker
        if name.isupper() and last.isupper() and len(name) > 2:
            return below.upper() != below
        return not above.strip() and line[:1].isalpha() and ends_sentence(below) and " " in name

    for index, fit in sorted(fits.items()):
        name, evidence = fit.speaker, _evidence(fit.template.text)
        if (
            "speaker" not in fit.template.fields
            or fold(name) in listed
            or (fold(name).startswith(titles) and is_written_as_name(name) and _has_words(fit))
        ):
            labels[index] = fit
        elif (listed and "*" not in listed) or _is_sentence(fit):
            continue
        elif evidence == "colon":
            is_label = is_label or _colon_rule(lines, fits, uses, are_cues)
            if _NAME.fullmatch(name) and is_label(index):
                labels[index] = fit
        # Words follow a name. Where a "name" follows one, it is a short answer, such as "Yes".
        elif _is_name(fit, uses[fold(name)] + is_full_name(index), evidence) and (
            index != below_name or evidence == "any"
        ):
            labels[index] = fit
        if index in labels and "text" not in fit.template.fields and evidence != "timed":
            below_name = _next_words(lines, max(fit.spans))
    least = layout.least_names if guessed_from and isinstance(layout, Shipped) else 0
    if len(labels) < least * len(fits):
        return {}
    for index in _unlike_the_others(lines, labels, are_cues):
        if fold(labels[index].speaker) not in listed:
            del labels[index]
    if others := [t for t in map(compiled, layout.template) if t.lines == ("{text}",)]:
        # This template takes every paragraph that has no name, even one with a colon in it.
        named = {n: fit for n, fit in labels.items() if fit.template is not others[0]}
        rest = {n: fit for n, fit in others[0].fits(lines) if not (n and runs_on(lines[n - 1]))}
        taken = {n for fit in named.values() for n in fit.spans}
        return dict(sorted(({n: fit for n, fit in rest.items() if n not in taken} | named).items()))
    return labels


def _unlike_the_others(lines: Sequence[str], labels: Labels, are_cues: bool) -> set[int]:
    """Find the labels that aren't written as this file writes its speakers' names."""
    named = {n: fold(f.speaker) for n, f in labels.items() if f.template.text.startswith("{sp")}
    named = {n: name for n, name in named.items() if name and not labels[n].template.speaker}
    uses, unlike = count_uses(labels), set[int]()
    timed = [n for n, fit in labels.items() if fit.time is not None]
    bold = [n for n in labels if lines[n].startswith("**")]
    inline = {n for n in labels if _has_words(labels[n])}
    alone = labels.keys() - inline
    # What nearly all names have in common, such as a time or bold type, a rare one must have too.
    for usual, most_uses in ((timed, len(labels)), (bold, 2), (alone, 1), (inline, 1)):
        if max(3, 0.75 * len(labels)) <= len(usual) < len(labels):
            known = {fold(labels[n].speaker) for n in usual}
            unlike |= {n for n, x in named.items() if x not in known and uses[x] <= most_uses}
    if sum(fit.speaker.isupper() for fit in labels.values()) >= max(3, 0.75 * len(labels)):
        odd = (n for n, name in named.items() if uses[name] == 1 and not ROLE.search(name))
        unlike |= {n for n in odd if not is_written_as_name(labels[n].speaker) and " " in named[n]}
    # A list's items are turns if their names keep coming back, or if the file is little else.
    items = {n: match for n in named if not are_cues and (match := LIST_ITEM.match(lines[n]))}
    in_list = Counter(named[n] for n in items)
    is_numbered_turn = len(items) == 1 and all(match[1] for match in items.values())
    if items and not is_numbered_turn and len(items) <= 2 * len(in_list):
        others = sum(bool(line.strip()) for line in lines) - len(items)
        if others > max(2, len(items) if len(in_list) < len(items) else len(items) / 4):
            # A numbered line is a turn if its speaker is also named outside the list.
            inside = {name for name, count in in_list.items() if count == uses[name]}
            unlike |= {n for n, match in items.items() if not match[1] or named[n] in inside}
    return unlike


def is_chat(labels: Labels) -> bool:
    """Tell whether these are messages, each with its date or its time of day."""
    return any(fit.template.is_dated for fit in labels.values())


def count_uses(labels: Labels) -> Counter[str]:
    """Count the lines of each name, whatever its letter case."""
    return Counter(map(fold, [fit.speaker for fit in labels.values()]))


def usual_names(labels: Labels) -> dict[str, str]:
    """Map each label to its speaker's usual one.

    `Ana Ruiz` or `Ana Ruiz (AR)`, used once at first, is the `AR` or `Ruiz` of the lines below.
    `Ana (laughing)` is `Ana`, and so is `Ana (Student)` above it, unless one answers the other.
    """
    uses = count_uses(labels)
    names = {fit.speaker: fit.speaker for fit in labels.values() if fit.speaker}
    if is_chat(labels):
        return names
    is_typed = all(fit.time is None for fit in labels.values())  # A tool shortens no name.
    later = {fold(name): name for name in reversed(names)}
    bracketed = Counter(re.split(r"\s?[(\[]", name)[0] for name in names if name[-1] in ")]")
    neighbours = set(map(frozenset, pairwise(fit.speaker for fit in labels.values())))
    for label in names:
        later.pop(fold(label), None)
        words, is_capitalised = label.split(), label.istitle() or label.isupper()
        if match := re.fullmatch(r"(.*\S)\s?[(\[（]([^][()]+)[)\]）]", label):
            last = re.split(r"[\s、]", match[2])[-1]
            if match[2] in names:
                names[label] = match[2]
            elif last in names and last in match[1] and match[1] not in names:
                names[label] = last  # As in `Ana Ruiz (hereafter Ruiz)`.
            elif match[1] in names and match[2].islower() and len(match[2]) > 3:
                names[label] = match[1]
            elif bracketed[match[1]] == 1 and fold(match[1]) in later:
                # `Student (Bo)` and `Ana (2)` may be others, and so may one whom `Ana` answers.
                is_other = ROLE.search(fold(match[1])) or any(map(str.isdigit, match[2]))
                if not is_other and frozenset([label, match[1]]) not in neighbours:
                    names[label] = later[fold(match[1])]
        elif is_typed and uses[fold(label)] == 1 and len(words) > 1 and is_capitalised:
            forms = {fold(form) for form in (words[0], words[-1], "".join(w[0] for w in words))}
            short = [form for form in forms if form in later and uses[form] > 1]
            if len(short) == 1 and words[-1].isalpha() and len(words[-1]) > 1:
                names[label] = later[short[0]]
    return names


def is_written_as_name(name: str) -> bool:
    """Tell whether this is a few words, with capitals at both ends if the script has them."""
    words = name.split()
    is_titled = bool(words) and not (words[0][0].islower() or words[-1][0].islower())
    has_letters = any(map(str.isalpha, name)) or name.startswith("+")
    return is_titled and has_letters and len(words) <= MOST_WORDS and not name.endswith((*",?!…",))


def runs_on(line: str) -> bool:
    """Tell whether a line is full and stops within a sentence, so that the next one goes on."""
    is_cut_off = line.rstrip().endswith((*"-–—…])",))
    return len(line) in _FULL_LINE and not (ends_sentence(line) or is_cut_off)


def _score(labels: Labels, entry: Shipped, filled: int) -> tuple[int, int]:
    """Weigh a layout by its lines of returning or timed speakers, and then by all its lines."""
    uses = count_uses(labels)
    fixed = {compiled(template).speaker for template in entry.template} - {""}
    if not fixed <= {fit.template.speaker for fit in labels.values()}:
        return 0, 0  # Without a `Q.`, an `A.` is an item of a list.
    strong = sum(
        uses[fold(f.speaker)] > 1 or f.time is not None or bool(f.sent) for f in labels.values()
    )
    if not all(map(_NUMBERED.fullmatch, uses)):
        is_talk = len(uses) > 1 or (strong > 1 and entry.least_lines < 0.1)
        # Without a time, a colon or brackets beside them, names show only by coming back.
        is_shown = strong or entry.evidence not in ("short", "recurring")
        if entry.least_lines and not (is_talk and is_shown):
            return 0, 0
        if len(labels) < entry.least_lines * filled:
            return 0, 0
    # A chat's messages may hold pasted lines in any other layout.
    return strong * (3 if is_chat(labels) and len(uses) > 1 else 1), len(labels)


@cache
def _evidence(template: str) -> Evidence:
    """A shipped template has its layout's rule. That of a user's template follows from its form."""
    for entry in shipped().values():
        if template in entry.template and not entry.speakers:
            return entry.evidence
    if compiled(template).is_dated or "time" in compiled(template).fields:
        return "any"
    return "recurring" if compiled(template).lines[0] == "{speaker}" else "colon"


def _is_sentence(fit: Fit) -> bool:
    """Where names end in a full stop, `Yes. I do.` and `Thank you.` fit too."""
    has_stop = "{speaker}. {text}" in fit.template.text
    return has_stop and (fit.speaker.lower() in ANSWERS or not _has_words(fit))


def _words(lines: Sequence[str], index: int, fit: Fit) -> str:
    return lines[index][slice(*fit.spans[index].get("text", (0, 0)))]


def _has_words(fit: Fit) -> bool:
    start, end = fit.spans[min(fit.spans)].get("text", (0, 1))
    return start < end


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    """Take the brackets and other marks off a name."""
    name = _DIRECTION.sub("", name).strip()
    wrapped = _WRAPPED_NAME.fullmatch(name)
    return wrapped[wrapped.lastindex or 0] if wrapped else name


def _is_name(fit: Fit, uses: int, evidence: Evidence) -> bool:
    name, words = fit.speaker, len(fit.speaker.split())
    if _NUMBERED.fullmatch(name):
        return True
    if _ARROW.fullmatch(name) or (BEFORE_A_TIME.fullmatch(name) and not fit.template.is_dated):
        return False
    if evidence == "any" and fit.template.is_dated:  # A notice may quote a title with a colon.
        return not any(mark in name for mark in '"“„«') or (uses > 1 and words <= MOST_WORDS)
    if evidence == "any" and (fit.time is not None or _has_words(fit)):
        return bool(_NAME.match(name)) and (uses > 1 or not _DATE_IN_HEADING.search(name))
    if not _NAME.fullmatch(name) or SOUND.search(name) or any(mark in name for mark in "[]|*"):
        return False
    if not _has_words(fit) and fit.time is None:  # A word in brackets on its own line is a remark.
        return False
    if evidence == "timed":
        if uses == 1:
            return is_written_as_name(name) and not _DATE_IN_HEADING.search(name)
        return is_written_as_name(name) or (words <= 2 and any(map(str.isalpha, name)))
    if uses > 1 and (ROLE.fullmatch(name) or (uses > 2 and evidence == "short" and name.isalpha())):
        return True
    is_short = words <= 4 and is_written_as_name(name) and not ends_sentence(name)
    return is_short and name.lower() not in ANSWERS and (uses > 1 or evidence == "short")


def _colon_rule(
    lines: Sequence[str], fits: Labels, uses: Counter[str], are_cues: bool
) -> Callable[[int], bool]:
    """A name counts if it comes back, or if it is written like one and starts a line afresh."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    recurs = len(uses) < len(fits)
    is_usual = len(fits) > len(filled) / (2 if are_cues else 4)
    is_usual |= not are_cues and (filled[0] in fits or recurs)
    is_lower = fits[min(fits)].speaker.islower()
    is_punctuated = 2 * sum(map(ends_sentence, lines)) > len(fits)
    lower = sum(_words(lines, index, fit)[:1].islower() for index, fit in fits.items())
    is_capitalised = 4 * lower < len(fits)
    # Where nearly every line has a name, as Google Meet writes it, none is a wrapped one.
    others = [lines[index] for index in filled if index not in fits]
    unnamed = len(others) - len(list(TIME_MARK.fits(others)))
    is_unwrapped = recurs and unnamed <= len(filled) / 10

    def is_label(index: int) -> bool:
        fit, line, above = fits[index], lines[index], lines[index - 1] if index else ""
        name = re.sub(r"\s?[(\[][^][()]*[)\]]\Z", "", fit.speaker) or fit.speaker
        words, count = name.split(), uses[fold(fit.speaker)]
        is_titled = not (words[0][0].islower() or words[-1][0].islower())
        if len(words) > MOST_WORDS:
            return False
        if count > max(2, len(filled) / 20) or (name != fit.speaker and uses[fold(name)]):
            return True
        if not (is_titled or len(words) <= 2):
            return False
        if count > 1 or name.isupper() or (is_titled and (fit.time is not None or fit.sent != "")):
            return True
        if not is_titled and words[0].lower() in SENTENCE_STARTS:
            return False
        # Prose goes on in lower case after a colon, whereas this file's turns may not.
        is_prose = recurs and is_capitalised and _words(lines, index, fit)[:1].islower()
        if is_prose and not (is_unwrapped and (is_titled or name.islower())):
            return bool(ROLE.search(name.lower()))
        if is_unwrapped and _indent(line) <= _indent(above):
            return True
        is_wrapped = _indent(line) > _indent(above) or (is_punctuated and runs_on(above))
        starts_afresh = not is_wrapped and (is_titled or is_lower or ends_sentence(above))
        return is_usual and (are_cues or starts_afresh)

    return is_label


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 1000


def _next_words(lines: Sequence[str], index: int) -> int:
    below = range(index + 1, len(lines))
    return next((n for n in below if lines[n].strip() and not TIME_MARK.fit(lines, n)), -1)
