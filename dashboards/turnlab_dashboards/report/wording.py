"""How the report names scores and shows figures."""

from collections.abc import Sequence
from statistics import fmean, stdev

from turnlab.metrics.scorer import as_loss

_SCORES = {"seger": "SegER", "segdaer": "SegDAER", "accuracy": "accuracy"}
SPREAD = "± is the sample standard deviation over seeds"


def score_name(score: str) -> str:
    """A score's name as papers print it, such as `SegDAER`."""
    return _SCORES.get(score, score.upper() if score.isalnum() else score)


def metric_name(metric: str) -> str:
    """A metric's name for a heading, such as `test ASR CER` for `test_asr/cer`."""
    part, _, score = metric.partition("/")
    return f"{part.replace('_asr', ' ASR')} {score_name(score)}"


def better(score: str) -> str:
    """Say whether a lower or a higher score is better."""
    return "lower is better" if as_loss(score, 1) > 0 else "higher is better"


def figure(value: float | None) -> str:
    """Format a score with one decimal, or a missing one as empty text."""
    return "" if value is None else f"{value:z.1f}"


def with_spread(values: Sequence[float]) -> str:
    """Format the mean of some scores, with their standard deviation if there are several."""
    if not values:
        return ""
    return figure(fmean(values)) + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
