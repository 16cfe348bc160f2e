"""Fills a work file as `turnlab label` does, without starting its server."""

from turnlab.codebook import Codebook
from turnlab.formats.batch import Batch
from turnlab.labelling.first_model import choose_first_model
from turnlab.labelling.opening import take_in


def prepare(work, dialogues, model=None, given_segments=False, codebook=None):
    listed = dialogues.codebook if isinstance(dialogues, Batch) else Codebook()
    take_in(work, dialogues, listed, codebook, given_segments)
    return choose_first_model(work, model)
