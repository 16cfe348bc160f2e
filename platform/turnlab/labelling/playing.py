"""The sound of a segment, for the page to play."""

from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.sound_links import links_of
from turnlab.labelling.work import Work
from turnlab.speech.settings import require_engine

_MARGIN = 0.15
_LONGEST = 600
"""Both in seconds."""


def sound_of(work: Work, turn_number: int, start: int, end: int) -> bytes:
    """A WAV file with these characters of a turn, or with the rows or the turn that hold them."""
    query = "select content, fields from turns join dialogues on dialogue = dialogues.id"
    if not (row := work.query(f"{query} where turns.id = :n", n=turn_number).fetchone()):
        raise UserError(f"there is no turn {turn_number}")
    turn, links = (
        Turn.model_validate_json(row["content"]),
        links_of(Dialogue.model_validate_json(row["fields"])),
    )
    if not links:
        raise UserError("this call has no recording. Put one beside its transcript, with its name.")
    if missing := [link.path for link in links if not link.path.is_file()]:
        raise UserError(f"the recording is no longer at {missing[0]}")
    rows = [r for r in turn.source_rows or [] if r.start < end and start < r.end and r.end_time]
    first, last = (rows[0], rows[-1]) if rows else (turn, turn)
    begins, ends = turn.times_of(start, end) or (first.start_time, last.end_time)
    if begins is None or ends is None or ends < begins:
        raise UserError("this turn has no times, so it can't be found in the recording")
    require_engine("playing a recording")
    from turnlab.speech.sound import clip

    return clip(links, max(begins - _MARGIN, 0), min(ends, begins + _LONGEST) + _MARGIN)
