"""From a dialogue to the decoder's input, and from its path back to character offsets."""

from collections.abc import Sequence

import numpy as np

from turnlab.dialogue import Dialogue, Segment
from turnlab.text.tokens import Tokeniser, starts_word
from turnlab_modules.acts.arrays import Ints
from turnlab_modules.acts.lexicon import Lexicon
from turnlab_modules.acts.viterbi import Transcript

Place = tuple[int, int, int]
"""A token's turn, and its start and end in that turn's text."""


def encode(
    dialogue: Dialogue, tokeniser: Tokeniser, lexicon: Lexicon, cut_inside_words: bool
) -> tuple[Transcript, list[Place]]:
    """Make the decoder's input for a dialogue, and note where each token is in the text."""
    words, may_start, stretch_ends, roles, places = [], [], [], [], []
    for position, turn in enumerate(dialogue.turns):
        given = [(segment.start, segment.end) for segment in turn.segments or []]
        may_cut = lexicon.cuts_turns and not given
        for offset, end in given or [(0, len(turn.text))]:
            text = turn.text[offset:end]
            if not (tokens := tokeniser.tokens(text)):
                continue
            words += lexicon.words([token.form for token in tokens], turn.role)
            may_start.append(True)
            may_start += [
                may_cut and (cut_inside_words or starts_word(text, token.start))
                for token in tokens[1:]
            ]
            places += [(position, offset + token.start, offset + token.end) for token in tokens]
            stretch_ends.append(len(words))
            roles.append(lexicon.role_number(turn.role))
    return Transcript(*map(np.array, (words, may_start, stretch_ends, roles))), places


def with_segments(
    dialogue: Dialogue, places: list[Place], path: Ints, act_names: Sequence[str]
) -> Dialogue:
    """Give the dialogue the segments of a decoded path, whose rows are (first token, act)."""
    segments: list[list[Segment]] = [[] for _ in dialogue.turns]
    stops = [*path[1:, 0].tolist(), len(places)]
    for (first, act), stop in zip(path.tolist(), stops, strict=False):
        (position, start, _), (_, _, end) = places[first], places[stop - 1]
        segments[position].append(Segment(start=start, end=end, act=act_names[act]))
    turns = [
        turn.replace(segments=decoded)
        for turn, decoded in zip(dialogue.turns, segments, strict=True)
    ]
    return dialogue.replace(turns=turns)
