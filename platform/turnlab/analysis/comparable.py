"""Decides which acts may be compared: what a blank means, and which acts are independent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

from turnlab.analysis.alignment import AlignedDialogue, Origin, Rating
from turnlab.errors import UserError
from turnlab.formats.reading import Blanks
from turnlab.labels import codes_of, is_composite, label_of

NO_CODE = "(no code)"
_MOST_GAPS = 0.02
"""Blanks in less than this share of the coded rows barely affect kappa."""
_LEAST_ALIKE = 0.95
"""Labels are taken for copies of one person's work if this share of them is the same."""


def with_blanks(dialogues: list[AlignedDialogue], blanks: Blanks | None) -> list[AlignedDialogue]:
    """Return the dialogues with blanks as `blanks` says. If it must be said, raise UserError."""
    # A list of single utterances is coded from top to bottom, as a dialogue is.
    singles = [dialogue for dialogue in dialogues if dialogue.is_single_turn]
    if blanks is None:
        _refuse_gaps([singles, *([d] for d in dialogues if not d.is_single_turn)])
    if blanks != "none":
        return dialogues
    labels = defaultdict[str, set[str]](set)
    for rating in {rating for dialogue in dialogues for rating in dialogue.ratings}:
        for coder, label in rating.acts.items():
            labels[coder].add(label)
    # Readers have dealt with a blank beside a code, so only a coder's wholly blank rows are left.
    nothing = dict.fromkeys(labels, NO_CODE)
    if any(is_composite(label) for given in labels.values() for label in given):
        for coder, given in labels.items():
            nothing[coder] = str(label_of({name: () for one in given for name in codes_of(one)}))

    @cache
    def with_no_code(rating: Rating, people: tuple[str, ...]) -> Rating:
        blank = [c for c in people if c not in rating.origins and c not in rating.pending]
        return replace(
            rating,
            acts=rating.acts | {coder: nothing[coder] for coder in blank},
            origins=rating.origins | dict.fromkeys(blank, Origin.BLIND),
        )

    filled = []
    of_singles = _people(rating for dialogue in singles for rating in dialogue.ratings)
    for dialogue in dialogues:
        people = of_singles if dialogue.is_single_turn else _people(dialogue.ratings)
        if len(people) > 1:
            dialogue = replace(
                dialogue, ratings=[with_no_code(r, people) for r in dialogue.ratings]
            )
        filled.append(dialogue)
    return filled


def independent(rows: Counter[Rating], notes: list[str]) -> dict[Rating, Rating]:
    """Map each rating that two or more gave independently to one with only those coders.

    `rows` counts the rows that have each rating.
    """
    copied, kept, reasons = _copied_labels(rows), {}, Counter[str]()
    for rating in (rating for rating in rows if len(rating.origins) > 1):
        unswayed = {c: o for c, o in rating.origins.items() if o is not Origin.DRAFT_SHOWN}
        plain = sorted(coder for coder, origin in unswayed.items() if origin is Origin.PLAIN)
        coders = unswayed.keys() - {b for a, b in combinations(plain, 2) if (a, b) in copied}
        acts = {coder: act for coder, act in rating.acts.items() if coder in coders}
        if len(rating.inherited) > 1 and (own := _own_codes(acts, rating.inherited)) != acts:
            reasons["inherited"] += rows[rating] if len(own) > 1 else 0
            acts, coders = own, set(own)
        if len(coders) < 2:
            reasons["shown" if len(unswayed) < 2 else "copied"] += rows[rating]
        elif all(unswayed[coder] is Origin.MODEL for coder in coders):
            reasons["drafts"] += rows[rating]
        else:
            cuts = {coder: cut for coder, cut in rating.cuts.items() if coder in coders}
            kept[rating] = replace(rating, acts=acts, cuts=cuts)
    explanations = {
        "shown": "a coder had a draft in view: {:,}. People who see the same drafts agree by "
        "accepting them. To code blind, use `turnlab corpus convert FILE NEW --blind` or "
        "`turnlab label --blind`.",
        "copied": "their acts were in the drafted sheet before it was copied: {:,}. If two people "
        "did choose them, compare their files from before the drafting.",
        "drafts": "they have only drafts, which no person has checked: {:,}. To compare two "
        "models, add --with-drafts.",
    }
    if partly := reasons.pop("inherited", 0):
        notes.append(
            "Rows of which a dimension is left out, as it was coded before the sheet was drafted "
            f"and copied: {partly:,}."
        )
    notes += [f"Rows left out, as {explanations[why].format(n)}" for why, n in reasons.items()]
    return kept


def _own_codes(acts: dict[str, str], inherited: dict[str, frozenset[str]]) -> dict[str, str]:
    """Leave a dimension that several coders' sheets came with to the first of them alone.

    Their codes in it have no say, or else only the disagreements would be left.
    """
    own, seen = {}, set[str]()
    for coder, act in acts.items():
        codes = codes_of(act)
        came = codes.keys() & inherited.get(coder, ())
        if label := label_of({name: codes[name] for name in codes.keys() - (came & seen)}):
            own[coder] = label if came & seen else act
        seen |= came
    return own


def _people(ratings: Iterable[Rating]) -> tuple[str, ...]:
    """Return the coders who are no models."""
    origins = (pair for rating in dict.fromkeys(ratings) for pair in rating.origins.items())
    return tuple(dict.fromkeys(coder for coder, origin in origins if origin is not Origin.MODEL))


def _refuse_gaps(lists: Sequence[Sequence[AlignedDialogue]]) -> None:
    """Ask about rows that one person coded, and that another passed over between rows of theirs.

    If the first has a code for every row, the scheme has one for everything, and they were skipped.
    Each of `lists` holds dialogues that were coded in one go.
    """
    gaps, lone, coded = list[str](), 0, 0
    for dialogues in lists:
        ratings = [rating for dialogue in dialogues for rating in dialogue.ratings]
        if len(people := set(_people(ratings))) < 2:
            continue
        coders = {rating: rating.origins.keys() & people for rating in set(ratings)}
        coded += sum(bool(coders[rating]) for rating in ratings)
        if all(len(found) != 1 for found in coders.values()):
            continue
        rows = {p: [n for n, rating in enumerate(ratings) if p in coders[rating]] for p in people}
        texts = (text for dialogue in dialogues for text in dialogue.texts)
        for number, (rating, text) in enumerate(zip(ratings, texts, strict=True)):
            if len(coders[rating]) == 1:
                lone += 1
                others = (rows[other] for other in people - coders[rating] - rating.pending)
                is_passed_over = any(theirs[0] < number < theirs[-1] for theirs in others)
                if is_passed_over and len(rows[min(coders[rating])]) < len(ratings):
                    gaps.append(text)
    if len(gaps) > _MOST_GAPS * coded:
        raise UserError(
            f"{lone:,} of the {coded:,} coded rows have a code from one coder only, such as "
            f"{gaps[0][:60]!r}. If an empty cell means that no code applies, that is "
            "disagreement: add --blanks none. If it means that the coder skipped the row, add "
            "--blanks skip."
        )


def _copied_labels(rows: Counter[Rating]) -> set[tuple[str, str]]:
    """Return the pairs of coders whose sheets of drafts both came with one person's labels."""
    with_drafts = {c for r in rows for c in (*r.pending, *r.draft_shown_to, *r.inherited)}
    shared, alike = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for rating, times in rows.items():
        plain = (c for c, o in rating.origins.items() if o is Origin.PLAIN and c in with_drafts)
        for one, other in combinations(sorted(plain), 2):
            shared[one, other] += times
            alike[one, other] += times * (rating.acts[one] == rating.acts[other])
    return {pair for pair, count in shared.items() if alike[pair] >= _LEAST_ALIKE * count}
