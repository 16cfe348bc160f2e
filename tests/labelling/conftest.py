from pathlib import Path

import pytest

from turnlab.labelling.work import Work
from work_files import prepare


@pytest.fixture
def opened():
    """Opens calls.turnlab for a coder, with any dialogues added."""
    works = []

    def open_work(dialogues=(), coder="Ana", model="none", **options):
        works.append(work := Work.open(Path("calls.turnlab"), coder, create=True))
        prepare(work, dialogues, model, **options)
        return work

    yield open_work
    for work in works:
        work.close()
