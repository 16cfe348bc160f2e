"""Renames, merges and removes the coders of a work."""

from turnlab.errors import UserError, unknown
from turnlab.formats.work.database import SETTLED
from turnlab.labelling.audits import note_begun
from turnlab.labelling.work import Work, coder_name


def join(work: Work, name: str) -> str:
    """Add a coder, also under a name that another once had, and return the name as it is stored.

    Someone who types their name in another letter case is the same coder.
    """
    with work.transaction():
        if (name := _usable(name)) not in (known := work.coders()):
            name = next((other for other in known if other.casefold() == name.casefold()), name)
        work.free_name(name)
        work.as_coder(name).join()
    return name


def rename(work: Work, coder: str, name: str) -> str:
    """Give a coder a name that no other has, and return it. The old one still leads to them."""
    with work.transaction():
        require_known(work, coder)
        if (name := _usable(name)) == coder:
            return name
        if name in work.coders():
            raise UserError(f"there is a coder {name} already. If both are one person, merge them.")
        work.as_coder(coder).hand_over(name)
    return name


def merge(work: Work, coder: str, into: str) -> None:
    """Make one coder of two. Of a turn that both have labelled, the fuller labels stay.

    Where both are as full, those of `into` stay.
    """
    with work.transaction():
        require_known(work, coder, into)
        if coder == into:
            raise UserError("choose another coder to merge with")
        note_begun(work)
        work.as_coder(coder).hand_over(into)


def remove(work: Work, coder: str) -> None:
    """Delete another coder, with all their labels. The audit and the settlements stay."""
    with work.transaction():
        require_known(work, coder)
        if coder == work.coder:
            raise UserError("you can't remove yourself. Label as another coder first.")
        note_begun(work)
        work.join()
        work.as_coder(coder).leave(heir=work.coder)


def _usable(typed: str) -> str:
    if (name := coder_name(typed)) == SETTLED:
        raise UserError(
            f"{SETTLED} is reserved for settled disagreements, so no coder can have that name"
        )
    return name


def require_known(work: Work, *names: str) -> None:
    """Raise a user error for a name that is no coder's."""
    coders = work.coders()
    for name in names:
        if name not in coders:
            raise unknown("coder", name, coders)
