"""Makes the sheet on which coders settle their disagreements."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from turnlab.analysis.alignment import AlignedDialogue, Origin, Rating
from turnlab.analysis.comparable import NO_CODE
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.formats.rows import build_turns
from turnlab.labels import SEPARATOR, codes_of, label_of

_COLUMNS = ("disagree", "disagree_on")
_UNCODED = Rating(None, {}, {}, {}, set(), {})
IsHidden = Callable[[Dialogue, Collection[str]], bool]
"""Tells from a dialogue and the coders of one of its rows whether to leave out their labels."""


def to_settle(
    dialogues: Sequence[AlignedDialogue], codebook: Codebook, is_hidden: IsHidden
) -> Iterator[Dialogue]:
    """Yield the shared dialogues. Where the coders disagree, their commonest codes are a draft."""
    # An audit counts only with all the dialogues that it was drawn from.
    records = (row.audit_record for dialogue in dialogues for row in dialogue.rows)
    has_audit = any(record and record.order for record in records)
    settled = cache(lambda rating: _settled(rating, codebook))
    for dialogue in dialogues:
        if not (has_audit or any(len(rating.acts) > 1 for rating in dialogue.ratings)):
            continue
        rows = []
        for row, text, rating in zip(dialogue.rows, dialogue.texts, dialogue.ratings, strict=True):
            fields, columns = settled(
                _UNCODED if is_hidden(dialogue.fields, rating.acts) else rating
            )
            others = {name: cell for name, cell in row.columns.items() if name not in _COLUMNS}
            rows.append(replace(row, text=text, columns=columns | others, **fields))
        # A sheet that was settled before may have given its old answer to the dialogue.
        kept = {name: value for name, value in dialogue.fields if name not in _COLUMNS}
        yield Dialogue.model_validate(kept | {"turns": build_turns(rows)})


def _settled(rating: Rating, codebook: Codebook) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the fields of a row with this rating, and its cells that tell of disagreement."""
    coders = {coder: act for coder, act in rating.acts.items() if act != NO_CODE}
    answers = defaultdict[str, dict[str, tuple[str, ...]]](dict)
    for coder, act in rating.acts.items():
        for name, codes in codes_of(act).items():
            answers[name][coder] = codes
    disputed = [name for name, given in answers.items() if len(set(given.values())) > 1]
    is_cut_alike = len(set(rating.cuts.values())) < 2
    disagree = bool(disputed) or not is_cut_alike
    agreed = {
        name: list(next(iter(given.values())))
        for name, given in answers.items()
        if name not in disputed and is_cut_alike
        if any(rating.origins[coder] is not Origin.MODEL for coder in given)
    }
    is_draft = bool(coders) and agreed.keys() != answers.keys()

    if codebook.is_simple:
        votes = Counter(coders.values())
        label = max(votes, key=votes.__getitem__, default=None)
    else:
        coders = {coder: str(label_of(codes_of(act))) for coder, act in coders.items()}
        chosen = {}
        for name, given in answers.items():
            if name in codebook.dimensions and codebook.dimensions[name].takes == "several":
                uses = Counter(code for codes in given.values() for code in codes)
                chosen[name] = tuple(code for code, n in uses.items() if 2 * n >= len(given))
            else:
                cells = Counter(filter(None, given.values()))
                chosen[name] = max(cells, key=cells.__getitem__, default=())
        label = label_of(chosen)

    columns = {"disagree": "yes" if disagree else "no"}
    if len(codebook.dimensions) > 1:
        columns["disagree_on"] = SEPARATOR.join(disputed + ["cuts"] * (not is_cut_alike))
    fields = {
        "act": label,
        "draft": is_draft,
        "checked_codes": agreed if is_draft and agreed else None,
        "coders": coders,
        "draft_shown": disagree or Origin.DRAFT_SHOWN in rating.origins.values() or None,
        "draft_shown_to": rating.draft_shown_to,
    }
    return fields | dict.fromkeys(("confidence", "next_acts", "probabilities", "spacing")), columns
