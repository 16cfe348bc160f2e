"""How many segments a turn of some length has (after Tamarit et al. 2009).

The number is geometric, with a mean for each length. Each further segment then costs the same, so
the search needs no count in its states and stays exact.
"""

from collections.abc import Sequence

import numpy as np

from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.lexicon import LabelledSegment
from turnlab_modules.acts.viterbi import Network, Transcript

_LONGEST = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128])
"""The longest turn, in tokens, of each length class. The last class has no limit."""
_CLASSES = len(_LONGEST) + 1


def log_another(segments: Sequence[LabelledSegment]) -> Floats:
    """Estimate, for each length class, the log probability that a turn has one more segment."""
    turns = np.cumsum([segment.opens_turn for segment in segments]) - 1
    classes = np.searchsorted(_LONGEST, np.bincount(turns, [len(s.forms) for s in segments]))
    lasts, every = (
        np.bincount(members, minlength=_CLASSES) for members in (classes, classes[turns])
    )
    log_probs: Floats = np.log((every - lasts + 0.5) / (every + 1))
    return log_probs


def charged(network: Network, transcript: Transcript, costs: Floats) -> tuple[Network, Transcript]:
    """Add to each segment's score the entry of `costs` for its turn's length class.

    The decoder already adds a role's `permit` to each segment, so each class becomes a role.
    """
    classes = np.searchsorted(_LONGEST, np.diff(transcript.stretch_ends, prepend=0))
    permit = (network.permit[:, None] + costs[:, None]).reshape(-1, network.permit.shape[1])
    roles = transcript.roles * _CLASSES + classes
    return network._replace(permit=permit), transcript._replace(roles=roles)
