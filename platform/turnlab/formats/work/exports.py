"""What leaves a work file for coders to see: rows in the study's unit, and nothing that sways."""

from collections.abc import Callable

from turnlab.dialogue import Dialogue, Turn
from turnlab.formats.work.database import WorkFile
from turnlab.formats.work.records import WorkTurn, with_one_segment


def unfinished(work: WorkFile) -> dict[int, set[str]]:
    """Map each unfinished double-coded dialogue to the coders who have yet to finish it."""
    shared = {number: team for number, team in work.assignments().items() if len(team) > 1}
    waiting: dict[int, set[str]] = {}
    for coder in {coder for team in shared.values() for coder in team}:
        own = [number for number, team in shared.items() if coder in team]
        for call in work.as_coder(coder).progress_by_dialogue(own):
            if call["done"] < call["turns"]:
                waiting.setdefault(call["id"], set()).add(coder)
    return waiting


def waiting_coders(work: WorkFile) -> Callable[[Dialogue], set[str]]:
    """Return a function that names those who have yet to finish a double-coded dialogue."""
    headers = ((work.header(number), coders) for number, coders in unfinished(work).items())
    waiting = {(header.id, header.split): coders for header, coders in headers}
    return lambda dialogue: waiting.get((dialogue.id, dialogue.split), set())


class Export:
    """Changes each turn so that double coding stays blind.

    No drafts of a double-coded dialogue are shown. A `reader` who has yet to finish one gets only
    their own labels of it. If the reader is unknown, it may be any coder but the one whose labels
    are exported, and so the dialogue has no labels until all of those have finished.
    """

    def __init__(self, work: WorkFile, reader: str | None = None, whose: str | None = None) -> None:
        self._work, self._reader, self._codebook = work, reader, work.codebook()
        self.withheld = {
            number
            for number, waiting in unfinished(work).items()
            if (reader in waiting if reader else waiting - {whose})
        }
        """The dialogues whose labels are left out."""
        self.shown: list[int] = []
        """The turns so far that have labels by others than the reader."""

    def __call__(self, turn: WorkTurn) -> WorkTurn:
        if turn.dialogue in self.withheld and self._reader:
            turn = self._work.as_coder(self._reader).turn(turn.id, self._codebook)
        elif turn.dialogue in self.withheld:
            turn = turn._replace(is_touched=False, is_disputed=False)
        if turn.is_double_coded:
            turn = turn.without_drafts() if turn.is_touched else turn._replace(segments=[])
        if turn.coder != self._reader and any(segment.is_begun for segment in turn.segments):
            self.shown.append(turn.id)
        return turn


def in_units(work: WorkFile) -> Callable[[Dialogue], Dialogue]:
    """Return a function that gives an uncoded turn one row in a sheet, as it has on the page.

    It would otherwise fall apart into the rows or cues that it was read from.
    """
    if work.keeps_rows:
        return lambda dialogue: dialogue

    def whole(turn: Turn) -> Turn:
        return with_one_segment(turn) if len(turn.source_rows or ()) > 1 else turn

    return lambda dialogue: dialogue.replace(turns=list(map(whole, dialogue.turns)))
