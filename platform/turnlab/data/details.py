"""Keeps a response model from repeating one caller's details to another."""

import logging
from collections import Counter
from collections.abc import Sequence

import regex

from turnlab.assistant.generation import is_generated
from turnlab.dialogue import Dialogue, Turn
from turnlab.text.tokens import ends_sentence, has_unspaced_script

log = logging.getLogger(__name__)

_PIECE = regex.compile(
    r"(?P<placeholder><\w[\w -]*>)"
    r"|(?P<email>[\w.+-]++@[\w-]+(?:\.[\w-]+)+)"
    r"|(?P<link>https?://\S*[\w/])"
    r"|(?P<number>[+#(]?[A-Za-z]*+\d(?:[A-Za-z\d]|[ ()./:,-]{1,2}(?=\d)|-(?=[A-Z]))*+)"
    r"|(?P<name>[\p{L}\p{M}]+(?:['’-][\p{L}\p{M}]+)*)"
)
_REPEATED = regex.compile(r"<(name|number)>(?: <\1>)+")
_NO_NAME = regex.compile(
    r"i['’](?:ll|m|d|ve)|ok(?:ay)?|alright(?:y)?|ye(?:s|ah|p)|yup|no(?:pe)?|sure|well|oh|oops|wow"
    r"|hello|hi|hey|welcome|(?:good)?bye|thanks|cheers|please|sorry|apologies|congrat(?:ulation)?s"
    r"|great|good|fine|perfect|excellent|awesome|wonderful|fantastic|cool|right|done|understood"
    r"|absolutely|certainly|definitely|exactly|indeed|actually|sadly|(?:un)?fortunately"
    r"|alternatively|additionally|currently|finally|however|otherwise|meanwhile|anyway|also"
    r"|first|next|then|now|today|tomorrow"
)
"""English words that have a capital where a name might stand, as in "Alright, it is booked".

A corpus can't tell these from a name that opens a reply, so they are listed.
"""
_LEAST_CALLS = 3
_LEAST_SHARE = {"name": 0.05, "number": 0.2, "email": 0.2, "link": 0.05}
"""A detail in fewer calls than this is a caller's own. A firm's name occurs in many."""


def without_details(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """Put placeholders in the system's templates for what only a few calls have.

    That is any such number, e-mail address or link, and any such word that looks like a name.
    """
    logged = [dialogue for dialogue in dialogues if not is_generated(dialogue)]
    calls, plain = Counter[str](), Counter[str]()
    for dialogue in logged:
        said = _pieces([turn.wording for turn in dialogue.turns if not turn.is_users])
        calls.update({piece.lower() for piece in said})
        plain.update(
            piece for piece in said | _pieces([t.text for t in dialogue.turns]) if piece.islower()
        )
    hidden = Counter[str]()

    def masked(turn: Turn, callers_words: set[str]) -> Turn:
        text, has_case = (
            turn.wording,
            turn.wording not in (turn.wording.lower(), turn.wording.upper()),
        )

        def replacement(match: regex.Match[str]) -> str:
            kind, piece, key = str(match.lastgroup), match[0], match[0].lower()
            if kind == "placeholder" or calls[key] >= max(
                _LEAST_CALLS, _LEAST_SHARE[kind] * len(logged)
            ):
                return str(piece)
            if kind == "name":
                if _NO_NAME.fullmatch(key):
                    return str(piece)
                is_first = not (before := text[: match.start()]).strip() or ends_sentence(before)
                is_addressed = text[match.end() : match.end() + 1] == "," or key in callers_words
                is_capital = has_case and piece[0].isupper() and len(piece) > 1 and not plain[key]
                is_rare = calls[key] < _LEAST_CALLS and plain[key] < _LEAST_CALLS
                # Without capitals to go by, a rare word is taken for a name if the caller said it.
                is_echo = is_rare and key in callers_words and not has_unspaced_script(piece)
                if not (
                    (is_capital and (is_addressed or not is_first))
                    or (is_echo and len(logged) > 20)
                ):
                    return str(piece)
            hidden[kind] += 1
            return f"<{kind}>"

        template = _PIECE.sub(replacement, text)
        return turn if template == text else turn.replace(template=_REPEATED.sub(r"<\1>", template))

    def private(dialogue: Dialogue) -> Dialogue:
        words = {piece.lower() for piece in _pieces([t.text for t in dialogue.turns if t.is_users])}
        return dialogue.replace(
            turns=[t if t.is_users else masked(t, words) for t in dialogue.turns]
        )

    result = [dialogue if is_generated(dialogue) else private(dialogue) for dialogue in dialogues]
    if hidden:
        log.info(
            "In the replies that the model learns, placeholders replace individual callers' "
            "details: %s. The true replies still have them, so scores such as BLEU may be lower. "
            "--data.keep_details true keeps the details.",
            ", ".join(f"{count:,} <{kind}>" for kind, count in hidden.most_common()),
        )
    return result


def _pieces(texts: Sequence[str]) -> set[str]:
    return {match[0] for text in texts for match in _PIECE.finditer(text)}
