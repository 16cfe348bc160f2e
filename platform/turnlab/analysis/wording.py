"""What the terminal and the page both say about counts."""

from turnlab.analysis.counting import Counts

_OTHERS = (
    "'Others like them' is for further dialogues from the same source. It also holds the "
    "differences between dialogues, and it decides whether a difference is settled."
)
INTERVALS = {
    "audit": "The intervals are 95% ones. 'These dialogues' holds what checking every row would "
    f"give. {_OTHERS}",
    "labels": f"The shares are exact for these dialogues, and the interval is a 95% one. {_OTHERS}",
    "checked rows": "These are the checked rows alone, and no finding about the drafts.",
}
RESIDUALS = "An adjusted residual beyond ±2 is seldom chance."


def shares_title(counts: Counts, role: str | None) -> str:
    """The title of one role's shares."""
    rows = "checked rows" if counts.basis == "checked rows" else "segments"
    return f"Acts of the {role}, in % of their {rows}" if role else f"Acts, in % of the {rows}"


def interval(low: float | None, high: float | None) -> str:
    """Such as `3.1 to 4.5`, or nothing."""
    return "" if low is None or high is None else f"{low:.1f} to {high:.1f}"


def said_by(role: str | None, act: str) -> str:
    """Such as `client: change`."""
    return f"{role}: {act}" if role else act
